// The least and the greatest of the integers in a part of an array.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <tuple>
#include <vector>

#include "frontend/access/summary.hpp"
#include "launch/bound_launch.hpp"

namespace clfit::launch {

/// It remembers the bounds of blocks of entries, so it reads each entry about once however often it is asked.
/// The array must not change meanwhile.
class TableBounds {
 public:
  /// `source` must outlive this.
  TableBounds(const ArraySource& source, const plan::KernelArray& array)
      : source_(source), size_bytes_(array.size_bytes()), element_bytes_(array.element_bytes) {}

  /// Returns nothing if an entry is 2^63 or more, and empty bounds if none lies within the array.
  std::optional<frontend::EntryBounds> find(const frontend::TableQuery& query);

 private:
  /// The entries at first_bytes + i * stride_bytes.
  struct Column {
    TypeKind kind = TypeKind::i32;
    std::uint64_t first_bytes = 0;
    std::uint64_t stride_bytes = 0;

    // NOLINTNEXTLINE(modernize-use-nullptr): clang-tidy misreads the comparison that this generates.
    auto operator<=>(const Column&) const = default;
  };
  /// A block of level 0 has 2^10 entries, and one of level 1 has as many blocks of level 0.
  using Blocks = std::array<std::vector<frontend::EntryBounds>, 2>;

  frontend::EntryBounds bounds_of(const Column& column, const Interval& entries, Blocks* blocks, int level);
  frontend::EntryBounds scan(const Column& column, const Interval& entries);

  const ArraySource& source_;
  std::uint64_t size_bytes_;
  std::uint64_t element_bytes_;
  std::map<Column, Blocks> blocks_;
  std::vector<std::byte> copy_;
};

}  // namespace clfit::launch
