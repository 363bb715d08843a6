// Finds what each pointer of a kernel may point to. It tells calls apart, but not the order of statements or
// the members of a struct.
#pragma once

#include <cstddef>
#include <optional>
#include <set>
#include <unordered_map>
#include <vector>

#include "frontend/access/sites.hpp"

namespace clfit::frontend {

/// Where an lvalue may lie, or where a pointer may point.
struct Targets {
  std::set<std::size_t> parameters;  ///< These are the global and constant arrays among them.
  bool has_others = false;
  const tree::Variable* program_scope_variable = nullptr;  ///< One of those that it may reach.
};

struct PointsTo {
  /// The kernel, and then every function that it may call.
  std::vector<const tree::Function*> functions;
  /// It has the lvalue of each load and store, and each pointer that a built-in is given.
  std::unordered_map<const tree::Node*, Targets> targets;
  /// Says for each parameter why its array must be on the device whole, if it must.
  std::vector<std::optional<Obstacle>> needs_whole_array;
};

PointsTo find_points_to(const tree::Unit& unit, const tree::Function& kernel);

}  // namespace clfit::frontend
