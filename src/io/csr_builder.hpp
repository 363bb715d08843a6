// From entries in any order to a CSR matrix.
#pragma once

#include <cstdint>
#include <memory>
#include <span>

#include "io/array.hpp"
#include "io/entry.hpp"
#include "io/file/error.hpp"

namespace clfit::io {

struct MatrixFacts {
  std::uint64_t rows = 0;
  std::uint64_t columns = 0;
  std::uint64_t entries = 0;  ///< As stored: before mirroring and summing.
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

  /// Once: the matrix with its symmetry expanded, columns sorted, and duplicates summed in the order added.
  /// Refuses a symmetric matrix that was given both (i, j) and (j, i), and a sum of integers that overflows.
  virtual CsrMatrix finish() = 0;
};

}  // namespace clfit::io
