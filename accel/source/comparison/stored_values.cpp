#include "accel/source/comparison/stored_values.hpp"

#include <algorithm>
#include <array>
#include <map>
#include <optional>
#include <set>
#include <string_view>
#include <unordered_set>
#include <utility>

#include "frontend/access/walk.hpp"
#include "frontend/builtins.hpp"

namespace clfit::accel {
namespace {

using frontend::Builtin;

/// Says where a value may have come from, with these bits.
using Origins = unsigned;
namespace origin {
constexpr Origins arithmetic = 1;
constexpr Origins inexact_function = 2;
constexpr Origins integer_bits = 4;
constexpr Origins atomic_order = 8;
constexpr Origins exchanged_sum = 16;  ///< A loop of compare-and-exchange adds floats in any order.
}  // namespace origin

bool is_floating(const tree::Type* type) {
  if (type != nullptr && type->kind == tree::Type::Kind::vector) type = type->element;
  return type != nullptr && type->kind == tree::Type::Kind::floating;
}

bool is_aggregate(const tree::Type* type) {
  return type != nullptr && (type->kind == tree::Type::Kind::record || type->kind == tree::Type::Kind::array);
}

Origins after_arithmetic(Origins operands, bool is_exact) {
  return (operands & ~origin::integer_bits) | origin::arithmetic | (is_exact ? 0 : origin::inexact_function);
}

/// The result of a built-in function of floating-point type.
Origins after_function(Origins arguments, std::string_view name) {
  constexpr auto moving = std::to_array<std::string_view>({"select", "shuffle", "shuffle2"});
  constexpr auto exact = std::to_array<std::string_view>(
      {"bitselect", "ceil",  "clamp", "copysign", "fabs", "fdim", "floor", "fma",  "fmax", "fmin",
       "fmod",      "ldexp", "max",   "min",      "nan",  "rint", "round", "sign", "step", "trunc"});
  const Builtin builtin = frontend::classify_builtin(name);
  if (builtin == Builtin::vector_load || std::ranges::count(moving, name) != 0) return arguments;
  return after_arithmetic(arguments, builtin == Builtin::convert || std::ranges::count(exact, name) != 0);
}

/// The position of the child that decides which statements run or which operands are evaluated.
std::optional<std::size_t> condition_of(const tree::Node& node) {
  using enum tree::Node::Kind;
  if (node.kind == do_loop || node.kind == for_loop) return 1;
  const bool is_lazy = node.op == tree::Operator::logical_and || node.op == tree::Operator::logical_or;
  const bool branches =
      node.kind == if_else || node.kind == while_loop || node.kind == switch_on || node.kind == conditional;
  return is_lazy || branches ? std::optional<std::size_t>(0) : std::nullopt;
}

class OriginFinder {
 public:
  explicit OriginFinder(const frontend::KernelSites& sites)
      : sites_(sites), buffers_(sites.kernel->parameters.size()) {
    for (const frontend::AccessSite& site : sites.sites) site_at_[{site.node, site.argument}] = &site;
    for (const tree::Function* function : sites.functions) {
      unused_.merge(frontend::unused_values(*function));
      for (const tree::Node* node : frontend::post_order(*function->body)) {
        nodes_.emplace_back(function, node);
        if (node->kind == tree::Node::Kind::address_of) addressed_.insert(variable_of(*node->children[0]));
      }
    }
    while (std::exchange(has_changed_, false)) {
      for (const auto& [function, node] : nodes_) add(values_[node], visit(*function, *node));
    }
  }

  [[nodiscard]] std::vector<StoredValues> stored_values() const {
    std::vector<StoredValues> all;
    for (const Origins origins : buffers_) {
      const auto has = [&](Origins bit) { return (origins & bit) != 0; };
      all.push_back({has(origin::exchanged_sum)      ? Leeway::rounding
                     : has(origin::integer_bits)     ? Leeway::none
                     : has(origin::inexact_function) ? Leeway::rounding
                     : has(origin::arithmetic)       ? Leeway::special_values
                                                     : Leeway::none,
                     has(origin::atomic_order) ? sites_.unit->where(ordered_atomic_) : ""});
    }
    return all;
  }

 private:
  /// The variable that an lvalue is, or is a part of. It is null for one that a pointer leads to.
  static const tree::Variable* variable_of(const tree::Node& lvalue) {
    const tree::Node* whole = &lvalue;
    while (const tree::Node* outer = frontend::enclosing_object(*whole)) whole = outer;
    return whole->kind == tree::Node::Kind::variable ? whole->variable : nullptr;
  }

  void add(Origins& place, Origins more) {
    has_changed_ |= (more & ~place) != 0;
    place |= more;
  }

  Origins& place_of(const tree::Variable* variable) {
    return variable == nullptr || addressed_.contains(variable) ? other_memory_ : variables_[variable];
  }

  /// What an access may reach, or a built-in function through its pointer at `argument`.
  std::vector<Origins*> places_of(const tree::Node& node, std::size_t argument) {
    const auto site = site_at_.find({&node, argument});
    if (site == site_at_.end())
      return {&place_of(frontend::is_access(node) ? variable_of(*node.children[0]) : nullptr)};
    std::vector<Origins*> places;
    for (const std::size_t parameter : site->second->parameters) places.push_back(&buffers_[parameter]);
    if (site->second->may_reach_others) places.push_back(&other_memory_);
    return places;
  }

  Origins read(const tree::Node& node, std::size_t argument = 0) {
    Origins origins = 0;
    for (const Origins* place : places_of(node, argument)) origins |= *place;
    return origins;
  }

  /// `type` is that of what is stored. An integer may reach a float through a union or a cast pointer.
  void write(const tree::Node& node, std::size_t argument, const tree::Type* type, Origins origins) {
    if (!is_floating(type) && !is_aggregate(type)) {
      origins &= origin::atomic_order | origin::exchanged_sum;
      if (frontend::is_access(node) && frontend::is_in_union(*node.children[0]))
        origins |= origin::integer_bits;
      if (const auto site = site_at_.find({&node, argument}); site != site_at_.end()) {
        for (const std::size_t parameter : site->second->parameters) {
          if (is_floating(sites_.kernel->parameters[parameter]->type->element))
            add(buffers_[parameter], origin::integer_bits);
        }
      }
    }
    for (Origins* place : places_of(node, argument)) add(*place, origins | conditions_);
  }

  Origins visit_atomic(const tree::Node& call, Origins arguments) {
    const bool compares = call.name.find("cmpxchg") != std::string::npos ||
                          call.name.find("compare_exchange") != std::string::npos;
    const bool is_ordered = compares || frontend::is_atomic_exchange(call.name);
    write(call, 0, call.type,
          arguments | (is_ordered ? origin::atomic_order : 0) | (compares ? origin::exchanged_sum : 0));
    if (!is_ordered && unused_.contains(&call)) return 0;
    ordered_atomic_ = call.location;
    return origin::atomic_order;
  }

  Origins visit_builtin(const tree::Node& call, Origins arguments) {
    const Builtin builtin = frontend::classify_builtin(call.name);
    if (builtin == Builtin::atomic) return visit_atomic(call, arguments);
    if (builtin == Builtin::no_access) return 0;
    for (std::size_t index = 0; index < call.children.size(); ++index) {
      const bool is_input = frontend::is_pointer(*call.children[index]) && builtin != Builtin::vector_store;
      if (is_input) arguments |= read(call, index);
    }
    Origins result = is_floating(call.type) ? after_function(arguments, call.name) : arguments;
    if (call.name.find("_half") != std::string::npos) result |= origin::arithmetic;
    for (std::size_t index = 0; index < call.children.size(); ++index) {
      const tree::Node& argument = *call.children[index];
      if (frontend::is_pointer(argument) && !argument.type->points_to_const &&
          builtin != Builtin::vector_load)
        write(call, index, argument.type->element, result);
    }
    return result;
  }

  /// Lets the node take effect, and returns the origins of its value. An lvalue's are those of its address.
  Origins visit(const tree::Function& function, const tree::Node& node) {
    using enum tree::Node::Kind;
    Origins origins = 0;
    frontend::for_each_part(node, [&](const tree::Node& part) { origins |= values_[&part]; });
    if (const auto index = condition_of(node))
      add(conditions_, values_[node.children[*index]] & origin::atomic_order);
    const bool is_float = is_floating(node.type);
    if (frontend::is_access(node) && node.kind != assign) origins |= read(node);
    if (node.kind == bit_cast && !is_floating(node.children[0]->type)) origins |= origin::integer_bits;
    const bool converts = node.kind == cast && node.type->kind == tree::Type::Kind::floating;
    const bool computes = node.op != tree::Operator::none && node.op != tree::Operator::comma;
    if (is_float && (computes || converts))
      origins = after_arithmetic(origins, node.op != tree::Operator::divide);

    if (frontend::is_access(node) && node.kind != load) write(node, 0, node.type, origins);
    if (node.kind == return_from) add(results_[&function], origins);
    if (node.kind == declaration) {
      for (const tree::Node* declared : node.children)
        add(place_of(declared->variable), values_[declared->variable->initializer]);
    }
    if (frontend::is_builtin_call(node)) {
      origins = visit_builtin(node, origins);
    } else if (node.kind == call) {
      for (std::size_t index = 0; const tree::Variable* parameter : node.function->parameters)
        add(place_of(parameter), values_[node.children.at(index++)]);
      origins = results_[node.function];
    }
    const bool may_hold_floats = is_float || is_aggregate(node.type) || node.type == nullptr;
    return may_hold_floats ? origins : origins & origin::atomic_order;
  }

  const frontend::KernelSites& sites_;
  std::map<std::pair<const tree::Node*, std::size_t>, const frontend::AccessSite*> site_at_;
  std::vector<std::pair<const tree::Function*, const tree::Node*>> nodes_;
  std::unordered_set<const tree::Node*> unused_;
  std::set<const tree::Variable*> addressed_;

  std::map<const tree::Node*, Origins> values_;
  std::map<const tree::Variable*, Origins> variables_;
  std::map<const tree::Function*, Origins> results_;
  std::vector<Origins> buffers_;
  Origins other_memory_ = 0;  ///< It stands for all private and local memory that a pointer may reach.
  Origins conditions_ = 0;    ///< Any store may depend on any branch.
  tree::Location ordered_atomic_;
  bool has_changed_ = true;
};

}  // namespace

std::vector<StoredValues> find_stored_values(const frontend::KernelSites& sites) {
  return OriginFinder(sites).stored_values();
}

}  // namespace clfit::accel
