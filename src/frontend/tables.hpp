// The integers in arrays, structs and vectors that never change.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "frontend/types.hpp"

namespace clfit::frontend {

struct Expression;

struct Table {
  struct Entry {
    std::uint64_t offset_bytes = 0;
    std::uint64_t size_bytes = 0;
    std::int64_t value = 0;
  };

  std::size_t index = 0;       ///< Among the program's tables.
  std::vector<Entry> entries;  ///< By offset.
  bool is_complete = false;    ///< Each of its initialisers is an integer constant, and has an entry.

  /// Nothing unless an entry of that size starts there.
  [[nodiscard]] std::optional<std::int64_t> integer_at(std::uint64_t offset_bytes, const Type& type) const;
};

/// What `initialiser` surely puts into an object of `type`. It stops at designators, and where braces are
/// left out.
Table table_of(const Type& type, const Expression& initialiser);

/// How many elements a list of initialisers gives an array; 0 if that is not certain.
std::uint64_t listed_count(const Type& element, const Expression& list);

}  // namespace clfit::frontend
