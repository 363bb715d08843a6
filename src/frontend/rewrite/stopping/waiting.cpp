#include "frontend/rewrite/stopping/waiting.hpp"

#include <algorithm>
#include <unordered_map>

#include "frontend/access/builtin_access.hpp"
#include "frontend/rewrite/stopping/effects.hpp"

namespace clfit::frontend::rewriting {
namespace waiting {

using tree::Node;
using Kind = Node::Kind;
using Variables = std::unordered_set<const tree::Variable*>;

template <class Predicate>
bool has_node(const Node& root, Predicate predicate) {
  const std::vector<const Node*> nodes = post_order(root);
  return std::any_of(nodes.begin(), nodes.end(), [&](const Node* node) { return predicate(*node); });
}

bool is_constant(const Node& root) {
  return !has_node(root,
                   [](const Node& node) { return node.kind == Kind::variable || node.kind == Kind::call; });
}

/// Whether another work-item may change what it reads, without a barrier between.
bool is_shared_read(const Node& node) {
  if (node.kind == Kind::load)
    return node.children[0]->space != AddressSpace::private_memory && node.children[0]->is_volatile;
  return is_builtin_call(node) && !atomic_operation(node.name).empty() &&
         !has_kind(node, tree::Type::Kind::none);
}

bool reads_local_memory(const Node& read) {
  return (read.kind == Kind::load ? read.children[0]->space : read.children[0]->type->space) ==
         AddressSpace::local;
}

/// Whether an atomic does new work each time, as a counter and a compare-and-swap retry do.
bool makes_progress(const Node& read) {
  const std::string_view operation = read.kind == Kind::call ? atomic_operation(read.name) : "";
  if (operation == "inc" || operation == "dec") return true;
  if (operation.empty() || operation == "load" || operation.starts_with("flag")) return false;
  const bool adds = operation == "add" || operation == "sub";
  return !is_constant(*read.children[1]) ||
         (adds && has_node(*read.children[1], [](const Node& node) { return node.value != 0; }));
}

/// The variables that the statements change or declare.
Variables changed_by(const std::vector<const Node*>& nodes) {
  Variables variables;
  for (const Node* node : nodes) {
    if ((is_access(*node) && node->kind != Kind::load) || node->kind == Kind::address_of) {
      const Node* object = node->children[0];
      while (const Node* outer = enclosing_object(*object)) object = outer;
      if (object->space == AddressSpace::private_memory) variables.insert(object->variable);
    }
    if (node->kind != Kind::declaration) continue;
    for (const Node* child : node->children) variables.insert(child->variable);
  }
  return variables;
}

bool names_any(const Node& root, const Variables& variables) {
  return has_node(root, [&](const Node& node) {
    return node.kind == Kind::variable && variables.contains(node.variable);
  });
}

/// Whether nothing but other work-items can end the loop: it repeats the same reads, and counts nothing.
bool only_waits(const Node& loop) {
  std::vector<const Node*> nodes;
  for_each_part(loop, [&](const Node& part) {
    const std::vector<const Node*> more =
        is_conditional_part(loop, part) ? post_order(part) : std::vector<const Node*>();
    nodes.insert(nodes.end(), more.begin(), more.end());
  });
  const Variables changed = changed_by(nodes);
  const bool has_barrier =
      std::any_of(nodes.begin(), nodes.end(), [](const Node* node) { return is_barrier(*node); });
  Variables counters;
  bool repeats_a_read = false;
  for (const Node* node : nodes) {
    const bool is_counted =
        node->kind == Kind::increment || node->kind == Kind::compound_assign ||
        (node->kind == Kind::assign && names_any(*node->children[1], {node->children[0]->variable}));
    if (is_counted) counters.insert(node->children[0]->variable);
    if (!is_shared_read(*node) || (has_barrier && reads_local_memory(*node))) continue;
    const bool is_retry =
        node->kind == Kind::call && atomic_operation(node->name).ends_with("xchg") && makes_progress(*node);
    if (is_retry) return false;
    repeats_a_read = repeats_a_read || (!makes_progress(*node) && !names_any(*node->children[0], changed));
  }
  const Node* condition = condition_of(loop);
  return repeats_a_read &&
         (condition == nullptr ||
          !(names_any(*condition, counters) || has_node(*condition, makes_progress) ||
            (loop.kind == Kind::do_loop && is_constant(*condition) && condition->value == 0)));
}

}  // namespace waiting

Waits find_waits(const KernelSites& sites) {
  using namespace waiting;
  Waits waits;
  std::unordered_set<const tree::Function*> repeated_functions;
  std::unordered_set<const Node*> loops_with_reads;
  for (std::size_t known_count = SIZE_MAX; known_count != repeated_functions.size();) {
    known_count = repeated_functions.size();
    for (const tree::Function* function : sites.functions) {
      const std::vector<const Node*> order = post_order(*function->body);
      const bool repeats =
          repeated_functions.contains(function) ||
          std::any_of(order.begin(), order.end(), [](const Node* node) { return node->kind == Kind::go_to; });
      std::optional<std::unordered_set<const Node*>> unused;
      std::unordered_map<const Node*, const Node*> innermost_loops;
      for (auto next = order.rbegin(); next != order.rend(); ++next) {
        const Node& node = **next;
        const Node* loop = innermost_loops[&node];
        for_each_part(node, [&](const Node& part) {
          innermost_loops[&part] = is_loop(node) && is_conditional_part(node, part) ? &node : loop;
        });
        if (loop == nullptr && !repeats) continue;
        if (node.function != nullptr) repeated_functions.insert(node.function);
        if (!is_shared_read(node)) continue;
        if (!unused) unused = unused_values(*function);
        if (unused->contains(&node)) continue;
        // Volatile local memory is common in loops that rely on lockstep, and a poll there would need votes.
        if (node.kind == Kind::call || !reads_local_memory(node)) waits.possible.insert(&node);
        if (loop != nullptr && !waits.evident && loops_with_reads.insert(loop).second && only_waits(*loop)) {
          waits.evident = Obstacle{"waits for another work-item", sites.unit->where(loop->location)};
        }
      }
    }
  }
  return waits;
}

}  // namespace clfit::frontend::rewriting
