// Cuts a sparse matrix into strips at row ends, and makes the arrays that one step gets of it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "launch/strips/arguments.hpp"
#include "launch/strips/layout.hpp"

namespace clfit::launch {

/// Returns text such as "rows, columns".
std::string names_of(std::span<const MatrixPart> parts);

/// What the records of an array are. Each of these has a layout of its own.
enum class MatrixAxis { nonzeros, rows, local_row_offsets };
MatrixAxis axis_of(MatrixPart part);

/// What the numbers of rows and columns count in.
struct MatrixNumbering {
  /// They count in the step's part of y, and are otherwise the matrix's own.
  bool packs_rows = false;
  /// The step's x has an entry for each of its nonzeros, and is otherwise whole.
  bool gathers_columns = false;
};

/// A row's position is N times the work before it in its strip, plus the strip's number. Each nonzero and
/// each row is one unit of work. So a run of positions has about equal shares of all strips, yet may be a
/// single row.
class MatrixCut {
 public:
  /// Refuses a malformed matrix. It must outlive this object, and keep its offsets and columns.
  explicit MatrixCut(const detail::StripMatrix& matrix);

  [[nodiscard]] const detail::CsrOperand& csr() const { return csr_; }
  [[nodiscard]] std::size_t strip_count() const { return first_rows_.size() - 1; }
  [[nodiscard]] std::uint64_t position_count() const;
  [[nodiscard]] std::uint64_t position_of_longest_row() const;
  /// Returns lengths of a step, longest first, at which a cut near the start leaves nonzeros on both sides.
  [[nodiscard]] std::vector<std::uint64_t> granules() const;
  [[nodiscard]] Interval records_of(MatrixAxis axis, std::size_t strip, const Interval& positions) const;

  /// The largest number in an integer part, where the step has these rows and nonzeros. It leaves out the
  /// matrix's own numbers of rows and columns, and the lengths of rows, which no cut makes smaller.
  [[nodiscard]] static std::uint64_t largest_in_step(MatrixPart part, const MatrixNumbering& numbering,
                                                     const PackedStrips& rows, const PackedStrips& nonzeros);
  /// The largest of the numbers that largest_in_step() leaves out.
  [[nodiscard]] std::uint64_t largest_in_any_step(MatrixPart part, const MatrixNumbering& numbering) const;

  /// Makes a step's array of `record`, a struct that has a field for each of `parts`.
  void fill(std::span<const MatrixPart> parts, const ElementType& record, const MatrixNumbering& numbering,
            const Interval& positions, std::span<std::byte> to) const;
  /// Copies the record of `x` for each nonzero of the step. `host` is its memory, if that has it as the
  /// kernel sees it.
  void gather(const StripMemory& x, const std::byte* host, const Interval& positions,
              std::span<std::byte> to) const;

 private:
  /// One strip's rows in a step, and how many rows and nonzeros the step has before them.
  struct Share {
    Interval rows;
    Interval nonzeros;
    std::uint64_t earlier_rows = 0;
    std::uint64_t earlier_nonzeros = 0;
    bool is_last = false;
  };

  [[nodiscard]] std::uint64_t offset_of(std::uint64_t row) const {
    return static_cast<std::uint64_t>(csr_.row_offsets[row]);
  }
  [[nodiscard]] std::uint64_t position_of(std::size_t strip, std::uint64_t row) const;
  [[nodiscard]] std::vector<Share> shares_of(const Interval& positions) const;
  void find_numbers(MatrixPart part, const MatrixNumbering& numbering, const Share& share,
                    std::vector<std::uint64_t>& numbers) const;

  const detail::CsrOperand& csr_;
  /// It has an entry for each strip, and then the number of rows.
  std::vector<std::uint64_t> first_rows_;
  std::uint64_t longest_row_ = 0;
};

}  // namespace clfit::launch
