// Which parts of a node always run, and the jumps that leave it.
#pragma once

#include <cstdint>
#include <unordered_set>
#include <vector>

#include "frontend/access/walk.hpp"

namespace clfit::frontend::rewriting {

using NodeSet = std::unordered_set<const tree::Node*>;

/// Each member has a bit for each kind of jump that may leave a node.
struct Jumps {
  enum : std::uint8_t { breaks = 1, continues = 2, returns = 4, gotos = 8 };

  unsigned all = 0;
  unsigned varying = 0;  ///< Some work-items that enter the node may take these, and others not.
};

inline bool is_loop(const tree::Node& node) {
  using enum tree::Node::Kind;
  return node.kind == while_loop || node.kind == do_loop || node.kind == for_loop;
}

inline const tree::Node& body_of(const tree::Node& loop) {
  return *(loop.kind == tree::Node::Kind::do_loop ? loop.children[0] : loop.children.back());
}

/// The value that decides which of the node's parts run, or null if there is none.
inline const tree::Node* condition_of(const tree::Node& node) {
  using enum tree::Node::Kind;
  if (node.kind == do_loop || node.kind == for_loop) return node.children[1];
  const bool is_logical = node.kind == binary &&
                          (node.op == tree::Operator::logical_and || node.op == tree::Operator::logical_or);
  const bool has_one = is_logical || node.kind == if_else || node.kind == while_loop ||
                       node.kind == switch_on || node.kind == conditional;
  return has_one ? node.children[0] : nullptr;
}

/// Whether a part may run more or less often than its node.
inline bool is_conditional_part(const tree::Node& node, const tree::Node& part) {
  if (is_loop(node)) return node.kind != tree::Node::Kind::for_loop || &part != node.children[0];
  return condition_of(node) != nullptr && &part != condition_of(node);
}

/// Whether work-items that enter the node together may run different parts of it. The vectors have an entry
/// for each node.
inline bool splits(const tree::Node& node, const std::vector<Jumps>& jumps,
                   const std::vector<bool>& is_varying) {
  const tree::Node* condition = condition_of(node);
  return (condition != nullptr && is_varying[condition->index]) ||
         (is_loop(node) && (jumps[body_of(node).index].varying & ~unsigned{Jumps::continues}) != 0);
}

/// `jumps` must be known for the node's parts.
inline Jumps jumps_out_of(const tree::Node& node, const std::vector<Jumps>& jumps,
                          const std::vector<bool>& is_varying) {
  using enum tree::Node::Kind;
  Jumps result;
  if (node.kind == break_out) result.all = Jumps::breaks;
  if (node.kind == continue_loop) result.all = Jumps::continues;
  if (node.kind == return_from) result.all = Jumps::returns;
  if (node.kind == go_to) result.all = Jumps::gotos;
  for_each_part(node, [&](const tree::Node& part) {
    result.varying |= result.varying != 0 ? jumps[part.index].all : jumps[part.index].varying;
    result.all |= jumps[part.index].all;
  });
  if (splits(node, jumps, is_varying)) result.varying = result.all;
  const unsigned caught = is_loop(node)            ? Jumps::breaks | Jumps::continues
                          : node.kind == switch_on ? Jumps::breaks
                                                   : 0;
  return {result.all & ~caught, result.varying & ~caught};
}

}  // namespace clfit::frontend::rewriting
