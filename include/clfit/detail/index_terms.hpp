// Private. The terms that an Index is a sum of.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <vector>

#include "clfit/element_type.hpp"
#include "clfit/range.hpp"
#include "clfit/views.hpp"

namespace clfit {

class Index;

namespace detail {

/// An array of integers in host memory.
struct OffsetTable {
  const std::byte* data = nullptr;
  std::size_t size = 0;
  TypeKind kind = TypeKind::i32;

  bool operator==(const OffsetTable&) const = default;
};

/// A term is `factor` times one of these: an id, `inner` / `divisor`, or the entry of `table` at `inner`.
struct Term {
  enum class Kind { id, quotient, entry };

  Kind kind = Kind::id;
  std::int64_t factor = 1;
  Id id;
  std::int64_t divisor = 1;
  OffsetTable table;
  std::shared_ptr<const Index> inner;
  /// Keeps the memory of `table` alive, if it was a temporary.
  std::shared_ptr<const void> table_owner;
};

struct TermSum {
  std::int64_t constant = 0;
  std::vector<Term> terms;
};

Index table_entry(const Storage& table, TypeKind kind, const Index& position);

[[noreturn]] void refuse_large_number();

}  // namespace detail
}  // namespace clfit
