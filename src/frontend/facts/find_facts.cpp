#include "frontend/facts/find_facts.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <deque>
#include <set>

#include "frontend/access/walk.hpp"
#include "frontend/builtins.hpp"
#include "frontend/facts/variable_uses.hpp"
#include "frontend/tree/element_type.hpp"

namespace clfit::frontend {
namespace {

class KernelFactFinder {
 public:
  explicit KernelFactFinder(const KernelSites& sites)
      : sites_(sites), uses_(*sites.unit, *sites.kernel), may_run_(sites.unit->nodes.size()) {}

  KernelFacts find() && {
    const tree::Function& kernel = *sites_.kernel;
    facts_.name = kernel.name;
    facts_.where = sites_.unit->where(kernel.location);
    facts_.from_source = true;
    facts_.required_local_size = kernel.required_local_size;
    Call start{&kernel, {}, {}};
    for (const tree::Variable* variable : kernel.parameters) {
      if (variable->type->kind == Type::Kind::image) start.images[variable->index] = facts_.parameters.size();
      facts_.parameters.push_back(describe(*variable));
    }
    for (const tree::Function* function : uses_.functions()) note_declarations(*function);
    for (pending_.push_back(start); !pending_.empty(); pending_.pop_front()) walk(pending_.front());
    for (const AccessSite& site : sites_.sites) {
      if (may_run_[site.node->index]) note_site(site);
    }
    for (Parameter& parameter : facts_.parameters) {
      if (may_see_addresses_ && parameter.kind == ParameterKind::pointer)
        parameter.reinterpreted = std::max(parameter.reinterpreted, Seen::maybe);
    }
    return std::move(facts_);
  }

 private:
  using Node = tree::Node;
  using Type = tree::Type;

  /// A function, with what is known of its arguments.
  struct Call {
    const tree::Function* function = nullptr;
    VariableUses::Arguments constants;
    std::map<std::uint32_t, std::size_t> images;  ///< The kernel's parameter, by Variable::index.
  };

  static bool has_same_bytes(const Type& a, const Type& b) {
    return a.kind == b.kind && a.size_bytes == b.size_bytes && a.count == b.count &&
           number_kind_of(a) == number_kind_of(b) &&
           (a.kind != Type::Kind::record || a.spelling == b.spelling);
  }

  static bool holds_f64(const Type* type) {
    while (type->element != nullptr) type = type->element;
    return number_kind_of(*type) == TypeKind::f64;
  }

  /// Returns the type that the pointer behind an access points to.
  static const Type& pointee_of(const AccessSite& site) {
    const Node* place = site.object;
    if (place == nullptr) {
      const Node& pointer = *site.node->children[site.argument];
      if (pointer.kind != Node::Kind::address_of) return innermost(*pointer.type->element);
      place = pointer.children[0];
    }
    while (const Node* enclosing = enclosing_object(*place)) place = enclosing;
    return innermost(*place->type);
  }

  Parameter describe(const tree::Variable& variable) {
    const Type& type = *variable.type;
    Parameter parameter;
    parameter.name = variable.name;
    parameter.type = element_type_of(variable);
    if (type.kind == Type::Kind::pointer) {
      parameter.kind = ParameterKind::pointer;
      parameter.space = type.space.value_or(AddressSpace::global);
      parameter.is_const = type.points_to_const || parameter.space == AddressSpace::constant;
    } else if (type.kind == Type::Kind::image) {
      parameter.kind = ParameterKind::image;
      parameter.space = AddressSpace::global;
    } else if (type.kind != Type::Kind::other) {
      parameter.kind = type.kind == Type::Kind::sampler ? ParameterKind::sampler : ParameterKind::value;
    }
    if (parameter.space == AddressSpace::local) add_group_dependence("uses local memory");
    const bool is_used = uses_.use_of(variable) != VariableUses::Use::none;
    const bool is_hidden = parameter.space == AddressSpace::local || parameter.kind == ParameterKind::other ||
                           (parameter.kind == ParameterKind::pointer &&
                            sites_.needs_whole_array.at(facts_.parameters.size()).has_value());
    const Seen unseen = is_used && is_hidden ? Seen::maybe : Seen::no;
    parameter.reads = is_used && parameter.kind == ParameterKind::value ? Seen::yes : unseen;
    parameter.writes = parameter.space == AddressSpace::constant ? Seen::no : unseen;
    parameter.reinterpreted = unseen;
    parameter.may_overwrite = parameter.writes != Seen::no;
    return parameter;
  }

  void add_group_dependence(std::string reason) {
    auto& reasons = facts_.group_dependence;
    if (std::ranges::find(reasons, reason) == reasons.end()) reasons.push_back(std::move(reason));
  }

  /// These facts hold for code that never runs too, since the compiler still sees it.
  void note_declarations(const tree::Function& function) {
    const auto note_type = [&](const Type* type) { facts_.names_f64 = facts_.names_f64 || holds_f64(type); };
    note_type(function.result);
    for (const tree::Variable* parameter : function.parameters) note_type(parameter->type);
    for (const Node* part : post_order(*function.body)) {
      const Node& node = *part;
      // An implicit conversion has the span of its operand.
      const bool is_written_cast = (node.kind == Node::Kind::cast || node.kind == Node::Kind::bit_cast) &&
                                   node.span.begin != node.children[0]->span.begin;
      if (is_written_cast || node.kind == Node::Kind::compound_literal ||
          (node.kind == Node::Kind::call && node.name.starts_with("convert_")))
        note_type(node.type);
      if (node.kind != Node::Kind::declaration) continue;
      for (const Node* declared : node.children) {
        const tree::Variable& variable = *declared->variable;
        note_type(variable.type);
        if (variable.space != AddressSpace::local || uses_.use_of(variable) == VariableUses::Use::none)
          continue;
        facts_.declared_local_bytes += variable.type->size_bytes;
        add_group_dependence("uses local memory");
      }
    }
  }

  /// Returns the child that a constant condition keeps from running, if there is one.
  [[nodiscard]] const Node* dead_child_of(const Node& node, const Call& call) const {
    const bool is_or = node.op == tree::Operator::logical_or;
    const bool is_logical =
        (is_or || node.op == tree::Operator::logical_and) && node.type->kind != Type::Kind::vector;
    if (!is_logical && node.kind != Node::Kind::if_else && node.kind != Node::Kind::conditional)
      return nullptr;
    const std::optional<std::int64_t> condition = uses_.constant_of(*node.children[0], call.constants);
    if (!condition || (is_logical && (*condition != 0) != is_or)) return nullptr;
    const Node* dead = node.children[is_logical || *condition == 0 ? 1 : 2];
    if (dead == nullptr) return nullptr;
    const bool has_label = std::ranges::any_of(post_order(*dead), [](const Node* inner) {
      return inner->kind == Node::Kind::label || inner->kind == Node::Kind::case_label ||
             inner->kind == Node::Kind::default_label;
    });
    return has_label ? nullptr : dead;
  }

  void walk(const Call& call) {
    std::vector<const Node*> pending{call.function->body};
    while (!pending.empty()) {
      const Node& node = *pending.back();
      pending.pop_back();
      ++step_count_;
      may_run_[node.index] = true;
      if (node.kind == Node::Kind::assembly) add_group_dependence("has inline assembly");
      if (node.kind == Node::Kind::cast && node.type->kind == Type::Kind::pointer) note_pointer_cast(node);
      may_see_addresses_ = may_see_addresses_ || may_show_address(node);
      if (is_builtin_call(node)) note_builtin(node, call);
      if (node.kind != Node::Kind::declaration) pass_arguments(node, call);
      const Node* dead = dead_child_of(node, call);
      const auto first = static_cast<std::ptrdiff_t>(pending.size());
      for_each_part(node, [&](const Node& part) {
        if (&part != dead) pending.push_back(&part);
      });
      std::reverse(pending.begin() + first, pending.end());
    }
  }

  /// It does not look into nested records.
  static bool may_hold_pointer(const Type& type) {
    return innermost(type).kind == Type::Kind::pointer ||
           std::ranges::any_of(innermost(type).members, [](const tree::Member& member) {
             const Type::Kind kind = innermost(*member.type).kind;
             return kind == Type::Kind::pointer || kind == Type::Kind::record;
           });
  }

  /// Whether the bits of a pointer may become a number here: by a cast, or in a union.
  static bool may_show_address(const Node& node) {
    if (node.kind == Node::Kind::member)
      return node.children[0]->type->is_union && may_hold_pointer(*node.children[0]->type);
    if ((node.kind != Node::Kind::cast && node.kind != Node::Kind::bit_cast) ||
        !is_pointer(*node.children[0]))
      return false;
    const Type& from = *node.children[0]->type;
    if (is_pointer(node))
      return !has_same_bytes(*from.element, *node.type->element) && may_hold_pointer(*from.element);
    return node.type->kind != Type::Kind::boolean && node.type->kind != Type::Kind::none;
  }

  void note_pointer_cast(const Node& cast) {
    const Type& from = *cast.children[0]->type;
    if (from.kind == Type::Kind::pointer && from.space != AddressSpace::private_memory &&
        from.space != AddressSpace::local && !has_same_bytes(*from.element, *cast.type->element))
      casts_pointers_ = true;
  }

  /// Returns the kernel's parameter that an expression names, if that is an image.
  static std::optional<std::size_t> image_in(const Node* node, const Call& call) {
    if (node == nullptr || node->kind != Node::Kind::load || node->children[0]->variable == nullptr)
      return std::nullopt;
    const auto found = call.images.find(node->children[0]->variable->index);
    return found != call.images.end() ? std::optional(found->second) : std::nullopt;
  }

  /// A function is walked once for each set of constants and images that it is given. After too many steps,
  /// it is walked only once without them, and once for each image.
  void pass_arguments(const Node& node, const Call& caller) {
    constexpr std::size_t max_steps = 1'000'000;
    if (node.function == nullptr) {
      for (const Node* child : node.children) {
        if (const auto image = image_in(child, caller)) note_image(node, facts_.parameters[*image]);
      }
      return;
    }
    const bool has_steps = step_count_ < max_steps && pending_.size() < max_steps / 100;
    const auto add = [&](const Call& call) {
      if (walked_.emplace(call.function->index, call.constants, call.images).second) pending_.push_back(call);
    };
    Call call{node.function, {}, {}};
    for (std::size_t at = 0; at < std::min(node.children.size(), call.function->parameters.size()); ++at) {
      const std::uint32_t index = call.function->parameters[at]->index;
      const std::optional<std::size_t> image = image_in(node.children[at], caller);
      if (image && !has_steps) add({call.function, {}, {{index, *image}}});
      if (!has_steps) continue;
      if (image) call.images[index] = *image;
      if (const auto value = uses_.constant_of(*node.children[at], caller.constants))
        call.constants[index] = *value;
    }
    add(call);
  }

  static void note_image(const Node& user, Parameter& image) {
    const Builtin builtin = user.kind == Node::Kind::call ? classify_builtin(user.name) : Builtin::unknown;
    if (builtin == Builtin::no_access) return;
    const bool is_read = builtin == Builtin::image_read;
    const bool is_write = builtin == Builtin::image_write;
    if (!is_write) image.reads = std::max(image.reads, is_read ? Seen::yes : Seen::maybe);
    if (!is_read) image.writes = std::max(image.writes, is_write ? Seen::yes : Seen::maybe);
    image.may_overwrite = image.writes != Seen::no;
  }

  void note_builtin(const Node& node, const Call& call) {
    using enum Builtin;
    const Builtin builtin = classify_builtin(node.name);
    if (depends_on_group_shape(builtin)) add_group_dependence("calls " + node.name);
    if (builtin == group_id || builtin == num_groups || builtin == group_function)
      facts_.knows_its_group = true;
    if (builtin == global_size || builtin == num_groups || builtin == global_linear_id)
      facts_.needs_global_size = true;
    if (!is_work_item_function(builtin)) return;
    const auto dimension = takes_dimension(builtin) && node.children.size() == 1
                               ? uses_.constant_of(*node.children[0], call.constants)
                               : std::nullopt;
    if (!dimension) {
      facts_.adapts_to_dimensions = true;
    } else if (*dimension >= 0 && *dimension < 3) {
      std::string& text = (asks_for_id(builtin) ? facts_.id_calls : facts_.size_calls).at(*dimension);
      if (text.empty()) text = fmt::format("{}({})", node.name, *dimension);
    }
  }

  void note_site(const AccessSite& site) {
    const Type& accessed = pointee_of(site);
    for (const std::size_t index : site.parameters) {
      Parameter& parameter = facts_.parameters[index];
      if (site.reads) parameter.reads = Seen::yes;
      if (site.writes) parameter.writes = Seen::yes;
      if (site.writes && (!site.reads || is_atomic_exchange(site.node->name))) parameter.may_overwrite = true;
      // The address of a member has another type without a cast.
      const Type& declared = innermost(*sites_.kernel->parameters[index]->type->element);
      if (!has_same_bytes(accessed, declared) && (declared.kind != Type::Kind::record || casts_pointers_))
        parameter.reinterpreted = Seen::yes;
    }
  }

  const KernelSites& sites_;
  VariableUses uses_;
  KernelFacts facts_;
  std::vector<bool> may_run_;  ///< By Node::index.
  std::deque<Call> pending_;
  std::set<std::tuple<std::uint32_t, VariableUses::Arguments, std::map<std::uint32_t, std::size_t>>> walked_;
  std::size_t step_count_ = 0;
  bool casts_pointers_ = false;
  bool may_see_addresses_ = false;
};

}  // namespace

KernelFacts find_facts(const KernelSites& sites) { return KernelFactFinder(sites).find(); }

std::vector<KernelFacts> find_facts(const tree::Unit& unit) {
  std::vector<KernelFacts> facts;
  for (const tree::Function& function : unit.functions) {
    if (function.is_kernel) facts.push_back(find_facts(find_sites(unit, function)));
  }
  return facts;
}

}  // namespace clfit::frontend
