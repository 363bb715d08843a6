#include "frontend/rewrite/stopping/checks.hpp"

#include <algorithm>

#include "frontend/access/builtin_access.hpp"
#include "frontend/rewrite/stopping/effects.hpp"
#include "frontend/rewrite/stopping/variation.hpp"

namespace clfit::frontend::rewriting {
namespace checks {

using tree::Node;
using Kind = Node::Kind;

/// Whether it is an integer or a vector of them.
bool is_integral(const Node& node) {
  const tree::Type* type = has_kind(node, tree::Type::Kind::vector) ? node.type->element : node.type;
  return type->kind != tree::Type::Kind::floating;
}

/// Whether it depends on no variable, except for constants that are such values themselves.
bool is_known_at_build(const Node& value) {
  std::unordered_set<const tree::Variable*> seen;
  for (std::vector<const Node*> waiting{&value}; !waiting.empty();) {
    const Node& node = *waiting.back();
    waiting.pop_back();
    if (node.kind == Kind::call) return false;
    for_each_part(node, [&](const Node& part) { waiting.push_back(&part); });
    if (node.kind != Kind::variable || !seen.insert(node.variable).second) continue;
    if (!node.variable->is_const || node.variable->initializer == nullptr) return false;
    waiting.push_back(node.variable->initializer);
  }
  return true;
}

bool is_opaque(const Node* value) {
  using enum tree::Type::Kind;
  return has_kind(*value, image) || has_kind(*value, sampler) || has_kind(*value, other);
}

/// Whether a pointer may be made that is misaligned for some values of an index.
bool has_aligning_cast(const KernelSites& sites) {
  const auto is_aligning = [](const Node* node) {
    return node->kind == Kind::cast && is_pointer(*node) &&
           (!is_pointer(*node->children[0]) ||
            node->type->element->alignment_bytes > node->children[0]->type->element->alignment_bytes);
  };
  return std::any_of(sites.functions.begin(), sites.functions.end(), [&](const tree::Function* function) {
    const std::vector<const Node*> nodes = post_order(*function->body);
    return std::any_of(nodes.begin(), nodes.end(), is_aligning);
  });
}

class Search {
 public:
  Search(const KernelSites& sites, const NodeSet& guards) : sites_(sites), effects_(sites, guards) {
    std::vector<bool> is_written(sites.kernel->parameters.size());
    for (const AccessSite& site : sites.sites) {
      for (const std::size_t parameter : site.parameters)
        is_written[parameter] = is_written[parameter] || site.writes;
    }
    // A guard lets a read within its array go ahead, however it is aligned.
    const bool are_guarded_reads_safe = !has_aligning_cast(sites);
    NodeSet sources;
    for (const AccessSite& site : sites.sites) {
      const bool is_guarded = guards.contains(site.node);
      // What a stopped work-item reads back is not what it meant to write.
      const bool may_read_back = std::any_of(site.parameters.begin(), site.parameters.end(),
                                             [&](std::size_t parameter) { return is_written[parameter]; });
      if (site.reads && (is_guarded || may_read_back)) sources.insert(site.node);
      if (site.may_reach_others || !(site.writes || (is_guarded && are_guarded_reads_safe))) continue;
      redirected_.insert(site.node);
      for (const Node* part = site.object; part != nullptr; part = enclosing_object(*part))
        redirected_.insert(part);
    }
    garbage_ = find_variation(
        sites, [&](const Node& node) { return sources.contains(&node); }, Addresses::fixed);
  }

  std::optional<NodeSet> run() {
    for (std::size_t known_count = SIZE_MAX; known_count != steered_functions_.size();) {
      known_count = steered_functions_.size();
      for (const tree::Function* function : sites_.functions) {
        is_function_steered_ = steered_functions_.contains(function);
        for (const Node* node : post_order(*function->body)) visit(*node);
      }
    }
    return is_complete_ ? std::optional(std::move(checks_)) : std::nullopt;
  }

 private:
  [[nodiscard]] bool is_garbage(const Node& node) const { return garbage_.is_varying[node.index]; }
  /// Whether garbage may have decided that the node runs.
  [[nodiscard]] bool is_steered(const Node& node) const {
    return is_function_steered_ || garbage_.is_partial[node.index];
  }

  void check_after(const Node* value) {
    // The text of an implicit conversion is that of its operand, which would no longer be a null pointer.
    const bool may_be_null =
        value != nullptr && is_pointer(*value) &&
        (value->kind == Kind::integer || (value->kind == Kind::cast && !is_pointer(*value->children[0])));
    if (value == nullptr || may_be_null || is_opaque(value)) {
      is_complete_ = false;
    } else {
      checks_.insert(value);
    }
  }

  void check_if_garbage(const Node& value) {
    if (is_garbage(value)) check_after(&value);
  }

  /// A write's address may be found before this operand is evaluated, and so before its guards fail.
  void check_late_operand(const Node& operand) {
    if (effects_.of(operand).may_stop) check_after(&operand);
  }

  void visit_address(const Node& node) {
    if (redirected_.contains(&node)) return;
    const bool is_within_object = enclosing_object(node) != nullptr;
    if (!is_within_object) check_if_garbage(*node.children[0]);
    const Node& last = *node.children.back();
    if (!is_steered(node) && !is_garbage(last)) return;
    if (!is_within_object || (node.kind == Kind::subscript && !is_known_at_build(last))) check_after(&last);
  }

  /// Local memory must hold no garbage, since what is read from it counts as true.
  void visit_write(const Node& node) {
    const Node& target = *node.children[0];
    if (target.space == AddressSpace::private_memory) return;
    if (has_kind(target, tree::Type::Kind::record)) check_late_operand(*node.children[1]);
    if (redirected_.contains(&node)) return;
    // A work-item that skips the write would meet no check, and go on to read a stale value.
    if (is_steered(node)) is_complete_ = false;
    if (node.children.size() == 1 || !is_garbage(*node.children[1])) return;
    // A product that is added to the target must stay in the expression that it may be fused with.
    const Node* operand = node.kind == Kind::assign ? node.children[1] : nullptr;
    for (const Node* part = &target; part != nullptr && operand == nullptr; part = enclosing_object(*part)) {
      if (part->kind == Kind::subscript || (part->kind == Kind::dereference && !enclosing_object(*part)))
        operand = part->children.back();
    }
    check_after(operand);
  }

  void visit_builtin(const Node& call) {
    const std::vector<const Node*>& arguments = call.children;
    const auto pointer = std::find_if(arguments.begin(), arguments.end(),
                                      [](const Node* argument) { return is_pointer(*argument); });
    if (is_async_copy(call.name)) is_complete_ = false;
    if (is_barrier(call) || call.name == "prefetch" || call.name == "__builtin_expect") return;
    if (redirected_.contains(&call)) {
      std::for_each(pointer + 1, arguments.end(), [&](const Node* value) { check_late_operand(*value); });
    } else if (call.name.starts_with("__") || std::any_of(arguments.begin(), arguments.end(), is_opaque)) {
      // These may need arguments that are constants.
      if (is_garbage(call) || is_steered(call)) is_complete_ = false;
    } else if (pointer != arguments.end()) {
      for (const Node* argument : arguments) check_if_garbage(*argument);
      if (is_steered(call)) check_after(*pointer);
      const std::optional<AddressSpace> space = (*pointer)->type->space;
      if (is_steered(call) && space.value_or(AddressSpace::local) == AddressSpace::local)
        is_complete_ = false;
    }
  }

  /// A loop may not end on garbage. One that runs off its array must also end at its first fault.
  void visit_loop(const Node& loop) {
    const Effects::OfNode& inside = effects_.of(loop);
    // A group votes in each turn of a loop that has a barrier.
    if (inside.has_barrier || never_repeats(loop)) return;
    if (splits(loop, garbage_.jumps, garbage_.is_varying) || is_steered(loop) ||
        (inside.may_stop && !is_short(loop)))
      check_after(condition_of(loop));
  }

  /// The compiler evaluates the initializers of constants.
  void visit_declaration(const Node& declaration) {
    for (const Node* child : declaration.children) {
      if (!child->variable->is_program_scope || child->variable->initializer == nullptr) continue;
      for (const Node* node : post_order(*child->variable->initializer)) checks_.erase(node);
    }
  }

  void visit(const Node& node) {
    const bool divides = node.op == tree::Operator::divide || node.op == tree::Operator::remainder;
    if (node.kind == Kind::unknown || node.kind == Kind::go_to) {
      is_complete_ = false;
    } else if (node.kind == Kind::subscript || node.kind == Kind::dereference) {
      visit_address(node);
    } else if (node.kind == Kind::declaration) {
      visit_declaration(node);
    } else if (is_loop(node)) {
      visit_loop(node);
    } else if (is_builtin_call(node)) {
      visit_builtin(node);
    } else if (node.kind == Kind::call) {
      if (is_steered(node)) steered_functions_.insert(node.function);
      // A check among its arguments would take a work-item past the barrier.
      if (effects_.is_barrier_call(node)) is_complete_ = false;
    } else if (is_access(node) && node.kind != Kind::load) {
      visit_write(node);
    }
    // A CPU traps on a division by zero.
    if (divides && is_integral(*node.children[1]) && is_integral(node) &&
        (is_steered(node) || is_garbage(node)) && !is_known_at_build(*node.children[1]))
      check_after(node.children[1]);
  }

  const KernelSites& sites_;
  Effects effects_;
  /// The accesses that go to scratch memory unless they are safe, and the lvalues that give their addresses.
  NodeSet redirected_;
  Variation garbage_;
  std::unordered_set<const tree::Function*> steered_functions_;
  bool is_function_steered_ = false;
  NodeSet checks_;
  bool is_complete_ = true;
};

}  // namespace checks

std::optional<NodeSet> find_checks(const KernelSites& sites, const NodeSet& guards) {
  const auto is_set = [](const std::optional<Obstacle>& obstacle) { return obstacle.has_value(); };
  // Such an array is reached through pointers that no site accounts for.
  if (std::any_of(sites.needs_whole_array.begin(), sites.needs_whole_array.end(), is_set))
    return std::nullopt;
  return checks::Search(sites, guards).run();
}

}  // namespace clfit::frontend::rewriting
