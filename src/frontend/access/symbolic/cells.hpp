// Values as lists of integers, and which variables can be followed as such.
#pragma once

#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "frontend/access/symbolic/graph.hpp"

namespace clfit::frontend::symbolic {

/// One integer within a value. A pointer has two: the index of its array, and an offset in bytes.
/// Floating-point numbers, unions and very large arrays have none.
struct Cell {
  IntegerType type;
  std::uint64_t offset_bytes = 0;
  bool is_of_pointer = false;
};

/// Has an expression for each cell of a type. Zero stands for a value that is not known.
using Cells = std::vector<Id>;

class CellLayouts {
 public:
  const std::vector<Cell>& of(const tree::Type& type);
  std::size_t count(const tree::Type& type) { return of(type).size(); }
  /// Whether a store of the type sets every one of its bytes.
  bool is_gapless(const tree::Type& type);

 private:
  struct Layout {
    std::vector<Cell> cells;
    bool is_gapless = false;
  };

  const Layout& layout(const tree::Type& type, unsigned depth);

  std::unordered_map<const tree::Type*, Layout> layouts_;
};

/// Returns a vector's lane, and any other type as it is.
inline const tree::Type& lane_of(const tree::Type& type) {
  return type.kind == tree::Type::Kind::vector ? *type.element : type;
}
inline std::size_t lane_count(const tree::Type& type) {
  return type.kind == tree::Type::Kind::vector ? type.count : 1;
}
/// Whether it is an integer of at most 64 bits, a bool, or a vector of those.
bool is_integral(const tree::Type& type);
IntegerType integer_type(const tree::Type& type);

/// Returns the array, if the pointer is an array's decay to its first element.
const tree::Node* decayed_array(const tree::Node& pointer);

/// What a statement or a function does to variables by their names.
struct VariableUses {
  /// It has no variable twice, and is in an order that depends on the source alone.
  std::vector<const tree::Variable*> assigned;
  /// These may change through a pointer, or through inline assembly.
  std::unordered_set<const tree::Variable*> escaping;
  std::size_t node_count = 0;
};

VariableUses variable_uses(const tree::Node& statement);

}  // namespace clfit::frontend::symbolic
