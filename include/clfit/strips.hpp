// Strips in the form that fixed logic takes them: its own tables, parallel arrays, and a sparse matrix.
// docs/strips.md has examples. Strips and Lockstep themselves are in clfit/argument.hpp.
#pragma once

#include <cstddef>
#include <memory>
#include <string>
#include <vector>

#include "clfit/argument.hpp"
#include "clfit/files.hpp"
#include "clfit/sparse.hpp"

namespace clfit {

/// What a table says of N strips.
enum class TableForm {
  bases,              ///< N + 1 offsets: each strip ends where the next begins.
  begins,             ///< N offsets.
  ends,               ///< N offsets, each just past its strip.
  lengths,            ///< N lengths.
  bases_and_lengths,  ///< N pairs.
  begins_and_ends,    ///< N pairs.
  total,              ///< Where the last strip ends, for a parameter that is one number.
};

/// What a table's entries count. Elements are those that the array's parameter points to.
enum class TableUnit { elements, records, bytes };

struct TableOptions {
  TableUnit unit = TableUnit::elements;
  /// The name or position of the parameter whose strips the table describes. By default that is the first
  /// that has strips, or a matrix's nonzeros. Arrays with as many records in each strip share the table.
  std::string of;
};

/// A table that says where each launch has its strips. In a launch with such an argument, Strips take one
/// parameter each. The entries have the parameter's type, or that of Argument::typed().
Argument strip_table(TableForm form, const TableOptions& options = {});

/// Pass this in place of the window of one flat host array, to run it as strips in lockstep. A record is one
/// entry of its first axis.
struct StripOffsets {
  /// N + 1 positions that do not fall, from zero to the length of that axis.
  std::vector<std::size_t> records;
};

/// What logic may take of a sparse matrix. All numbers count from zero.
enum class MatrixPart {
  // These have an entry for each nonzero, and may be the fields of one struct.
  values,
  columns,
  rows,        ///< Its row's position in the launch's part of y; the true row if no array is Along::rows.
  local_rows,  ///< Its row, counted from the first that its strip has in the launch.
  zeros,       ///< Fills a field that the logic does not use.

  row_lengths,  ///< The number of nonzeros in each row.
  row_offsets,  ///< Where each row begins among the launch's nonzeros, and once where the last ends.
  /// The same for each strip alone, counted from its first nonzero: one entry more than it has rows.
  local_row_offsets,
};

/// Pass this in place of the window of a host array whose first axis follows the launch's MatrixStrips.
enum class Along {
  rows,  ///< Each launch gets the entries of its rows, strip after strip, as y needs.
  /// The kernel reads the array only at the MatrixPart::columns, as it does x. If it does not fit, each
  /// launch gets the entries that it needs, and the columns then count in those.
  columns,
};

namespace detail {
struct StripMatrix;
}  // namespace detail

/// A sparse matrix, cut at row ends into strips with about as many nonzeros each. Every launch gets some
/// whole rows of each strip. The matrix is viewed, and must outlive the launches.
class MatrixStrips {
 public:
  template <class Value>
  MatrixStrips(const CsrView<Value>& matrix, std::size_t strip_count)
      : MatrixStrips(std::in_place, detail::csr_operand(matrix), strip_count) {}
  /// The values may be numbers of any type.
  MatrixStrips(const CsrArrays& matrix, std::size_t strip_count);

  /// An input array with that part. Integers are converted to the parameter's type, and values must have it.
  [[nodiscard]] Argument part(MatrixPart part) const { return records({part}); }
  /// An input array of structs or vectors, with these parts as their fields in order.
  [[nodiscard]] Argument records(std::vector<MatrixPart> fields) const;

 private:
  MatrixStrips(std::in_place_t /*tag*/, detail::CsrOperand matrix, std::size_t strip_count);

  std::shared_ptr<const detail::StripMatrix> state_;
};

}  // namespace clfit
