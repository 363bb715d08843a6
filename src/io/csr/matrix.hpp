// The size limits of a CSR matrix, and its conversion from and to other formats.
#pragma once

#include <cstdint>
#include <limits>
#include <memory>
#include <span>
#include <string>

#include "clfit/files.hpp"
#include "io/csr/entry.hpp"
#include "io/file/error.hpp"

namespace clfit::io {

struct MatrixFacts {
  std::uint64_t rows = 0;
  std::uint64_t columns = 0;
  std::uint64_t entries = 0;  ///< Counted as the file stores them, before mirroring and summing.
  Symmetry symmetry = Symmetry::general;
};

/// Builds a matrix from entries in any order. Memory grows with those that arrive, not with those declared.
template <class Value>
class CsrBuilder {
 public:
  static std::unique_ptr<CsrBuilder> create(const Place& place, const MatrixFacts& facts);
  virtual ~CsrBuilder() = default;

  /// The entries must lie inside the matrix, and not exceed the declared number in all.
  virtual void add(std::span<const Entry<Value>> entries) = 0;

  /// Call it once. The result has its symmetry expanded, columns sorted, and duplicates summed in order.
  /// Refuses a symmetric matrix that was given both (i, j) and (j, i), and a sum of integers that overflows.
  virtual CsrArrays finish() = 0;
};

/// The narrower of i32 and i64 that holds `largest`.
constexpr TypeKind index_kind(std::uint64_t largest) {
  return largest <= std::numeric_limits<std::int32_t>::max() ? TypeKind::i32 : TypeKind::i64;
}

/// Returns "1 entry", "2 entries" and so on.
std::string counted_entries(std::uint64_t count);

/// Returns words like "the declared size of 2 x 3 with 4 entries".
std::string describe_size(std::uint64_t rows, std::uint64_t columns, std::uint64_t entries);

/// Refuses a declared size that is out of all proportion to the entries.
void require_sparse_size(const Place& place, std::uint64_t rows, std::uint64_t columns,
                         std::uint64_t entries);

/// Refuses a matrix that memory cannot hold as a dense array.
void require_dense_size(const Place& place, std::uint64_t rows, std::uint64_t columns,
                        std::size_t value_bytes);

enum class Zeros { drop, keep };

/// Refuses an array that is not a matrix of numbers or bools.
CsrArrays sparse_from_dense(const Place& place, const ConstArrayView& array, Zeros zeros);

/// Converts SciPy's DIA format, and drops zeros. Row k of `diagonals` holds the entries (j - offsets[k], j).
CsrArrays sparse_from_diagonals(const Place& place, std::size_t rows, std::size_t columns,
                                const ConstArrayView& offsets, const ConstArrayView& diagonals);

/// Converts SciPy's BSR format. `blocks` is valid, counts rows and columns in blocks, and has values of shape
/// {entries, block rows, block columns}.
CsrArrays sparse_from_blocks(const Place& place, const CsrArrays& blocks);

/// The result is row-major. The matrix must have no duplicates.
ConstArrayView dense_from_sparse(const Place& place, const CsrArrays& matrix);

/// An element of an i32 or i64 array.
inline std::int64_t index_at(const ConstArrayView& indices, std::size_t position) {
  if (indices.type.kind == TypeKind::i32) return static_cast<const std::int32_t*>(indices.data)[position];
  return static_cast<const std::int64_t*>(indices.data)[position];
}

}  // namespace clfit::io
