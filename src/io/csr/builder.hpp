// Builds a CSR matrix from entries that come in any order.
#pragma once

#include <cstdint>
#include <memory>
#include <span>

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

/// Memory grows with the entries that arrive, not with those declared.
template <class Value>
class CsrBuilder {
 public:
  static std::unique_ptr<CsrBuilder> create(const Place& place, const MatrixFacts& facts);
  virtual ~CsrBuilder() = default;

  /// The entries must lie inside the matrix, and not exceed the declared number in all.
  virtual void add(std::span<const Entry<Value>> entries) = 0;

  /// Is called once. The result has its symmetry expanded, columns sorted, and duplicates summed in order.
  /// Refuses a symmetric matrix that was given both (i, j) and (j, i), and a sum of integers that overflows.
  virtual CsrArrays finish() = 0;
};

}  // namespace clfit::io
