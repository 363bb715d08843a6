// What each node may do that matters for stopping, counting its parts and the functions that it calls.
#pragma once

#include <optional>
#include <unordered_set>
#include <vector>

#include "frontend/access/sites.hpp"
#include "frontend/rewrite/stopping/control.hpp"

namespace clfit::frontend::rewriting {

/// Whether the loop counts up from one small constant to another, as those do that compilers unroll whole.
bool is_short(const tree::Node& loop);
/// Whether the loop's condition is a zero, as in the do ... while (0) of a macro.
bool never_repeats(const tree::Node& loop);
bool is_barrier(const tree::Node& node);
/// Whether it needs other work-items to be there, in a way that no vote provides for.
bool needs_other_items(const tree::Node& node);
/// Whether a stopped work-item may evaluate it, whatever its variables hold.
bool is_harmless(const tree::Node& expression);

class Effects {
 public:
  /// A work-item may stop at each of `stops`, which must outlive this.
  Effects(const KernelSites& sites, const std::unordered_set<const tree::Node*>& stops);

  struct OfNode {
    bool may_stop = false;
    bool has_barrier = false;
    bool needs_other_items = false;
    /// Every work-item that enters the node reaches a barrier in it, so in a correct kernel the whole group
    /// does.
    bool always_has_barrier = false;
    /// It holds a label of a switch that is outside it.
    bool has_case_label = false;

    bool operator==(const OfNode&) const = default;
  };

  [[nodiscard]] const OfNode& of(const tree::Node& node) const { return nodes_[node.index]; }
  [[nodiscard]] const Jumps& jumps_of(const tree::Node& node) const { return jumps_[node.index]; }
  /// Whether a work-item may stop at the node itself, rather than in one of its parts.
  [[nodiscard]] bool is_stop(const tree::Node& node) const;
  /// Whether the node is a barrier, or calls a function that has one.
  [[nodiscard]] bool is_barrier_call(const tree::Node& node) const;
  /// Whether work-items that enter the node together may run different parts of it.
  [[nodiscard]] bool splits_group(const tree::Node& node) const { return splits(node, jumps_, is_varying_); }

 private:
  [[nodiscard]] OfNode derive(const tree::Node& node) const;
  [[nodiscard]] bool always_has_barrier(const tree::Node& node) const;

  const std::unordered_set<const tree::Node*>& stops_;
  std::vector<OfNode> nodes_;
  std::vector<Jumps> jumps_;
  std::vector<bool> is_varying_;
};

}  // namespace clfit::frontend::rewriting
