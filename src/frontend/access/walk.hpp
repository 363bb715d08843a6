// Walks over a typed tree without recursion, so that its depth does not matter.
#pragma once

#include <algorithm>
#include <unordered_set>
#include <vector>

#include "frontend/tree/tree.hpp"

namespace clfit::frontend {

/// Calls `visit` for each child that is not null. A declaration's parts are its variables' initializers.
template <class Visit>
void for_each_part(const tree::Node& node, Visit visit) {
  for (const tree::Node* child : node.children) {
    const bool is_declared = child != nullptr && node.kind == tree::Node::Kind::declaration;
    const tree::Node* part = is_declared ? child->variable->initializer : child;
    if (part != nullptr) visit(*part);
  }
}

/// Lists `root` and all below it, each node after its parts, and those in their order.
inline std::vector<const tree::Node*> post_order(const tree::Node& root) {
  std::vector<const tree::Node*> order;
  std::vector<const tree::Node*> waiting{&root};
  while (!waiting.empty()) {
    order.push_back(waiting.back());
    waiting.pop_back();
    for_each_part(*order.back(), [&](const tree::Node& part) { waiting.push_back(&part); });
  }
  std::reverse(order.begin(), order.end());
  return order;
}

/// The statements of a function, and the expressions whose values nothing uses.
inline std::unordered_set<const tree::Node*> unused_values(const tree::Function& function) {
  using enum tree::Node::Kind;
  std::unordered_set<const tree::Node*> unused{function.body};
  const std::vector<const tree::Node*> order = post_order(*function.body);
  for (auto next = order.rbegin(); next != order.rend(); ++next) {
    const tree::Node& node = **next;
    const tree::Node::Kind kind = node.kind;
    for (std::size_t index = 0; index < node.children.size(); ++index) {
      const bool is_sequence = kind == block || kind == label || kind == statement_value ||
                               (kind == binary && node.op == tree::Operator::comma);
      const bool is_unused =
          is_sequence
              ? index + 1 < node.children.size() || unused.contains(&node)
              : ((kind == if_else || kind == while_loop || kind == switch_on) && index > 0) ||
                    ((kind == do_loop || kind == for_loop) && index != 1) || kind == case_label ||
                    kind == default_label || (kind == cast && node.type->kind == tree::Type::Kind::none);
      if (is_unused) unused.insert(node.children[index]);
    }
  }
  return unused;
}

/// Whether the node is a `load` of its first child, or stores to it.
inline bool is_access(const tree::Node& node) {
  using enum tree::Node::Kind;
  return node.kind == load || node.kind == assign || node.kind == compound_assign || node.kind == increment;
}

inline bool is_builtin_call(const tree::Node& node) {
  return node.kind == tree::Node::Kind::call && node.function == nullptr;
}

inline bool has_kind(const tree::Node& node, tree::Type::Kind kind) {
  return node.type != nullptr && node.type->kind == kind;
}

inline bool is_pointer(const tree::Node& node) { return has_kind(node, tree::Type::Kind::pointer); }

/// The record, vector or array that an lvalue is a part of, or null if it is reached through a pointer or is
/// a variable.
inline const tree::Node* enclosing_object(const tree::Node& lvalue) {
  using enum tree::Node::Kind;
  if (lvalue.kind == member || lvalue.kind == swizzle) return lvalue.children[0];
  if (lvalue.kind != subscript && lvalue.kind != dereference) return nullptr;
  const tree::Node& base = *lvalue.children[0];
  if (!is_pointer(base)) return &base;
  return base.kind == address_of && has_kind(*base.children[0], tree::Type::Kind::array) ? base.children[0]
                                                                                         : nullptr;
}

inline bool is_in_union(const tree::Node& lvalue) {
  for (const tree::Node* part = &lvalue; part != nullptr; part = enclosing_object(*part)) {
    if (part->type->is_union) return true;
  }
  return false;
}

}  // namespace clfit::frontend
