#include "launch/strips/matrix.hpp"

#include <algorithm>
#include <array>
#include <cstring>
#include <numeric>

#include "base/element_type.hpp"
#include "exec/csr_checks.hpp"
#include "launch/strips/fields.hpp"

namespace clfit::launch {
namespace {

/// The first of `rows` for which `is_reached` holds, or their end. It holds for all later ones too.
template <class Predicate>
std::uint64_t first_row_where(const Interval& rows, Predicate is_reached) {
  return largest_where(rows.begin, rows.end, [&](std::uint64_t row) { return !is_reached(row - 1); });
}

std::uint64_t last_of(std::uint64_t count) { return std::max<std::uint64_t>(count, 1) - 1; }

std::uint64_t longest_part(const PackedStrips& packed) {
  return std::ranges::max(packed.parts, {}, &Interval::size).size();
}

}  // namespace

std::string names_of(std::span<const MatrixPart> parts) {
  constexpr std::array names{"values", "columns",     "rows",        "local_rows",
                             "zeros",  "row_lengths", "row_offsets", "local_row_offsets"};
  std::string text;
  for (const MatrixPart part : parts)
    text.append(text.empty() ? "" : ", ").append(names.at(static_cast<std::size_t>(part)));
  return text;
}

MatrixAxis axis_of(MatrixPart part) {
  return part == MatrixPart::local_row_offsets ? MatrixAxis::local_row_offsets
         : part > MatrixPart::zeros            ? MatrixAxis::rows
                                               : MatrixAxis::nonzeros;
}

MatrixCut::MatrixCut(const detail::StripMatrix& matrix) : csr_(matrix.csr), first_rows_{0} {
  exec::check_csr(csr_);
  const std::uint64_t count = matrix.strip_count;
  const Interval nonzeros = exec::nonzeros_of(csr_);
  for (std::uint64_t strip = 1; strip < count; ++strip) {
    const std::uint64_t wanted =
        nonzeros.begin + nonzeros.size() / count * strip + nonzeros.size() % count * strip / count;
    const std::uint64_t after = first_row_where({first_rows_.back(), csr_.rows},
                                                [&](std::uint64_t row) { return offset_of(row) >= wanted; });
    const bool is_earlier_nearer =
        after > first_rows_.back() && wanted - offset_of(after - 1) < offset_of(after) - wanted;
    first_rows_.push_back(is_earlier_nearer ? after - 1 : after);
  }
  first_rows_.push_back(csr_.rows);
  csr_.row_offsets.visit([&](const auto* offset) {
    for (std::uint64_t row = 1; row < csr_.rows; ++row) {
      if (offset[row + 1] - offset[row] > offset[longest_row_ + 1] - offset[longest_row_]) longest_row_ = row;
    }
  });
}

std::uint64_t MatrixCut::position_of(std::size_t strip, std::uint64_t row) const {
  const std::uint64_t first = first_rows_[strip];
  return (offset_of(row) - offset_of(first) + (row - first)) * strip_count() + strip;
}

std::uint64_t MatrixCut::position_count() const {
  std::uint64_t count = 0;
  for (std::size_t strip = 0; strip < strip_count(); ++strip) {
    if (first_rows_[strip + 1] > first_rows_[strip])
      count = std::max(count, position_of(strip, first_rows_[strip + 1] - 1) + 1);
  }
  return count;
}

std::uint64_t MatrixCut::position_of_longest_row() const {
  if (csr_.rows == 0) return 0;
  return position_of(std::ranges::upper_bound(first_rows_, longest_row_) - first_rows_.begin() - 1,
                     longest_row_);
}

std::vector<std::uint64_t> MatrixCut::granules() const {
  const std::uint64_t row_work =
      1 + divide_up(exec::nonzeros_of(csr_).size(), std::max<std::uint64_t>(csr_.rows, 1));
  // The first is about one row of each strip. Below that, the first N positions are each a strip's first row.
  std::vector<std::uint64_t> lengths{row_work * strip_count()};
  for (std::uint64_t length = strip_count() / 3; length > 1; length /= 4) lengths.push_back(length);
  lengths.push_back(1);
  return lengths;
}

Interval MatrixCut::records_of(MatrixAxis axis, std::size_t strip, const Interval& positions) const {
  const auto first_row_from = [&](std::uint64_t position) {
    return first_row_where({first_rows_[strip], first_rows_[strip + 1]},
                           [&](std::uint64_t row) { return position_of(strip, row) >= position; });
  };
  const Interval rows{first_row_from(positions.begin), first_row_from(positions.end)};
  if (axis == MatrixAxis::nonzeros) return {offset_of(rows.begin), offset_of(rows.end)};
  return {rows.begin, rows.end + (axis == MatrixAxis::local_row_offsets ? 1 : 0)};
}

std::uint64_t MatrixCut::largest_in_step(MatrixPart part, const MatrixNumbering& numbering,
                                         const PackedStrips& rows, const PackedStrips& nonzeros) {
  switch (part) {
    case MatrixPart::columns:
      return numbering.gathers_columns ? last_of(nonzeros.end_record()) : 0;
    case MatrixPart::rows:
      return numbering.packs_rows ? last_of(rows.end_record()) : 0;
    case MatrixPart::local_rows:
      return last_of(longest_part(rows));
    case MatrixPart::row_offsets:
      return nonzeros.end_record();
    case MatrixPart::local_row_offsets:
      return longest_part(nonzeros);
    default:
      return 0;
  }
}

std::uint64_t MatrixCut::largest_in_any_step(MatrixPart part, const MatrixNumbering& numbering) const {
  if (part == MatrixPart::columns && !numbering.gathers_columns) return last_of(csr_.columns);
  if (part == MatrixPart::rows && !numbering.packs_rows) return last_of(csr_.rows);
  if (part != MatrixPart::row_lengths || csr_.rows == 0) return 0;
  return offset_of(longest_row_ + 1) - offset_of(longest_row_);
}

std::vector<MatrixCut::Share> MatrixCut::shares_of(const Interval& positions) const {
  std::vector<Share> shares;
  Share share;
  for (std::size_t strip = 0; strip < strip_count(); ++strip) {
    const Interval rows = records_of(MatrixAxis::rows, strip, positions);
    share = {rows,
             {offset_of(rows.begin), offset_of(rows.end)},
             share.earlier_rows + share.rows.size(),
             share.earlier_nonzeros + share.nonzeros.size(),
             strip + 1 == strip_count()};
    shares.push_back(share);
  }
  return shares;
}

void MatrixCut::find_numbers(MatrixPart part, const MatrixNumbering& numbering, const Share& share,
                             std::vector<std::uint64_t>& numbers) const {
  const Interval& rows = share.rows;
  numbers.clear();
  if (part == MatrixPart::columns && numbering.gathers_columns) {
    numbers.resize(share.nonzeros.size());
    std::iota(numbers.begin(), numbers.end(), share.earlier_nonzeros);
  } else if (part == MatrixPart::columns) {
    csr_.column_indices.visit([&](const auto* column) {
      numbers.assign(column + share.nonzeros.begin, column + share.nonzeros.end);
    });
  } else if (part == MatrixPart::rows || part == MatrixPart::local_rows) {
    std::uint64_t number = part == MatrixPart::local_rows ? 0
                           : numbering.packs_rows         ? share.earlier_rows
                                                          : rows.begin;
    for (std::uint64_t row = rows.begin; row < rows.end; ++row)
      numbers.resize(offset_of(row + 1) - share.nonzeros.begin, number++);
  } else if (part == MatrixPart::row_lengths) {
    for (std::uint64_t row = rows.begin; row < rows.end; ++row)
      numbers.push_back(offset_of(row + 1) - offset_of(row));
  } else {
    const bool is_local = part == MatrixPart::local_row_offsets;
    for (std::uint64_t row = rows.begin; row < rows.end + (is_local || share.is_last ? 1 : 0); ++row)
      numbers.push_back(offset_of(row) - share.nonzeros.begin + (is_local ? 0 : share.earlier_nonzeros));
  }
}

void MatrixCut::fill(std::span<const MatrixPart> parts, const ElementType& record,
                     const MatrixNumbering& numbering, const Interval& positions,
                     std::span<std::byte> to) const {
  const std::uint64_t record_bytes = record.size_bytes;
  const std::uint64_t value_bytes = scalar_bytes(csr_.value_kind);
  if (parts.front() == MatrixPart::zeros || record_bytes > size_bytes_of(record.fields.front()))
    std::ranges::fill(to, std::byte{0});
  std::vector<std::uint64_t> numbers;
  for (const Share& share : shares_of(positions)) {
    std::uint64_t count = share.nonzeros.size();
    for (std::size_t index = 0; index < parts.size(); ++index) {
      const Field& field = record.fields[index];
      const std::byte* values = csr_.values + share.nonzeros.begin * value_bytes;
      if (parts[index] == MatrixPart::values && record_bytes == value_bytes) {
        std::copy_n(values, count * value_bytes, to.data());
      } else if (parts[index] == MatrixPart::values) {
        for (std::uint64_t at = 0; at < count; ++at)
          std::memcpy(&to[at * record_bytes + field.offset_bytes], values + at * value_bytes, value_bytes);
      } else if (parts[index] != MatrixPart::zeros) {
        find_numbers(parts[index], numbering, share, numbers);
        store_field(field, record_bytes, numbers, to);
        count = numbers.size();
      }
    }
    to = to.subspan(count * record_bytes);
  }
}

void MatrixCut::gather(const StripMemory& x, const std::byte* host, const Interval& positions,
                       std::span<std::byte> to) const {
  const std::uint64_t bytes = x.record_bytes;
  std::vector<std::uint64_t> columns;
  for (const Share& share : shares_of(positions)) {
    find_numbers(MatrixPart::columns, {}, share, columns);
    for (const std::uint64_t column : columns) {
      if (host != nullptr) {
        std::memcpy(to.data(), host + column * bytes, bytes);
      } else {
        x.read(0, column * bytes, to.first(bytes));
      }
      to = to.subspan(bytes);
    }
  }
}

}  // namespace clfit::launch
