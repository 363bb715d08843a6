// Adds expressions and paths to a graph. Equal ones get the same id, and constants are folded.
#pragma once

#include <map>
#include <optional>
#include <unordered_map>
#include <utility>

#include "frontend/access/symbolic/graph.hpp"

namespace clfit::frontend::symbolic {

/// Ends the analysis of a kernel that is too large, or has something that is not modelled.
struct NotModelled {};

/// Computes a binary operation on constants, unless it is not defined or its result is very large.
std::optional<Wide> folded(Op op, Wide a, Wide b);

class Builder {
 public:
  explicit Builder(Graph& graph) : graph_(graph) {}

  /// Returns a copy, because the graph grows.
  Expression operator[](Id id) const { return graph_.expressions[id]; }
  [[nodiscard]] std::optional<Wide> constant_of(Id id) const;

  Id constant(Wide value);
  /// Each call gives a value of its own.
  Id unknown(IntegerType type);
  /// Makes an expression that has no operands.
  Id leaf(Op op, std::uint32_t index, IntegerType type = {});
  Id trip(std::uint32_t loop);
  Id carried(std::uint32_t loop, IntegerType type);
  Id last(std::uint32_t loop, Id value, Id condition);
  /// Makes the number of trips of a loop that goes on while the condition holds, which must not be opaque.
  Id trip_count(std::uint32_t loop, Id condition);
  Id load(std::uint32_t array, Id offset, IntegerType type);

  Id binary(Op op, Id a, Id b);
  Id add(Id a, Id b) { return binary(Op::add, a, b); }
  Id subtract(Id a, Id b) { return binary(Op::subtract, a, b); }
  Id multiply(Id a, Id b) { return binary(Op::multiply, a, b); }
  Id clamp(Id value, Id least, Id greatest) {
    return binary(Op::min, binary(Op::max, value, least), greatest);
  }
  Id two_to_the(Id exponent);
  /// Makes a `wrap`, a `checked` or a `limited`.
  Id fit(Op op, Id value, IntegerType type);
  Id wrap(Id value, IntegerType type) { return fit(Op::wrap, value, type); }
  /// Gives the result of arithmetic in the type.
  Id result(Id value, IntegerType type) {
    return fit(type.may_overflow() ? Op::checked : Op::wrap, value, type);
  }
  Id convert(Id value, IntegerType from, IntegerType to);
  Id select(Id condition, Id if_true, Id if_false);

  Id less(Id a, Id b) { return binary(Op::less, a, b); }
  Id equal(Id a, Id b) { return binary(Op::equal, a, b); }
  Id both(Id a, Id b);
  Id either(Id a, Id b);
  Id negation(Id condition);
  /// Makes the condition that the value is not zero.
  Id truth(Id value);
  [[nodiscard]] bool are_opposite(Id a, Id b) const;

  PathId extend(PathId path, Id condition);
  PathId enter(PathId path, std::uint32_t loop);
  /// Lists the conditions that `path` adds to its ancestor, in order.
  [[nodiscard]] std::vector<Id> conditions_between(PathId ancestor, PathId path) const;
  Id all_of(const std::vector<Id>& conditions);
  [[nodiscard]] PathId common_ancestor(PathId a, PathId b) const;

  /// The number of loops around the code that is being executed.
  std::uint16_t loop_depth = 0;

 private:
  struct Hash {
    std::size_t operator()(const Expression& expression) const;
  };

  Id append(const Expression& expression);
  Id intern(Expression expression);
  [[nodiscard]] bool is_condition(Id id) const;

  Graph& graph_;
  std::unordered_map<Expression, Id, Hash> ids_;
  std::map<std::pair<PathId, Id>, PathId> path_ids_;
};

}  // namespace clfit::frontend::symbolic
