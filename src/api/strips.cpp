#include "clfit/strips.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "api/products.hpp"
#include "base/element_type.hpp"
#include "base/error.hpp"
#include "base/view_checks.hpp"
#include "launch/strips/arguments.hpp"

namespace clfit {
namespace {

using detail::ArgumentData;

detail::CsrOperand operand_of_any_numbers(const CsrArrays& matrix) {
  const ConstArrayView& values = matrix.values;
  require_valid_view(values, "the array of values");
  if (!is_number(values.type.kind) || values.type.size_bytes != scalar_bytes(values.type.kind)) {
    refuse(FindingId::wrong_element_type,
           fmt::format("the matrix has values of type {}.", opencl_name(values.type)),
           "convert them to numbers with converted().");
  }
  return csr_operand_of(matrix);
}

}  // namespace

Argument strip_table(TableForm form, const TableOptions& options) {
  return detail::Internals::make<Argument>(
      ArgumentData{.kind = ArgumentData::Kind::strip_table,
                   .strips = std::make_shared<detail::StripsData>(detail::StripsData{form, options})});
}

void detail::add_to_window(ArgumentData& data, const StripOffsets& offsets) {
  const std::vector<std::size_t>& records = offsets.records;
  const auto fall = std::ranges::is_sorted_until(records);
  if (records.size() < 2 || records.front() != 0 || fall != records.end()) {
    refuse(FindingId::bad_window,
           records.size() < 2     ? "there are fewer than two offsets of strips."
           : records.front() != 0 ? fmt::format("the first strip begins at {}.", records.front())
                                  : fmt::format("strip {} begins at {} but ends at {}.",
                                                fall - records.begin() - 1, fall[-1], *fall),
           "give N + 1 offsets for N strips, rising from 0 to the number of records.");
  }
  data.kind = ArgumentData::Kind::flat_strips;
  const auto strips = std::make_shared<StripsData>();
  strips->offsets = records;
  data.strips = strips;
}

void detail::add_to_window(ArgumentData& data, const Along& along) {
  data.kind = along == Along::rows ? ArgumentData::Kind::along_rows : ArgumentData::Kind::along_columns;
}

MatrixStrips::MatrixStrips(const CsrArrays& matrix, std::size_t strip_count)
    : MatrixStrips(std::in_place, operand_of_any_numbers(matrix), strip_count) {}

MatrixStrips::MatrixStrips(std::in_place_t /*tag*/, detail::CsrOperand matrix, std::size_t strip_count)
    : state_(std::make_shared<detail::StripMatrix>(detail::StripMatrix{std::move(matrix), strip_count})) {
  constexpr std::size_t most_strips = std::size_t{1} << 20U;
  if (strip_count > 0 && strip_count <= most_strips) return;
  refuse(FindingId::usage, fmt::format("the matrix is to be cut into {} strips.", strip_count),
         fmt::format("give the number of channels that the kernel has, from 1 to {}.", most_strips));
}

Argument MatrixStrips::records(std::vector<MatrixPart> fields) const {
  const bool has_row_part =
      std::ranges::any_of(fields, [](MatrixPart part) { return part > MatrixPart::zeros; });
  if (fields.empty() || (fields.size() > 1 && has_row_part)) {
    refuse(FindingId::usage, "a record of a matrix has no fields, or one that is not a nonzero's.",
           "make records of values, columns, rows, local rows and zeros, and pass the lengths or offsets of "
           "rows as an array of their own.");
  }
  const detail::CsrOperand& matrix = state_->csr;
  const detail::Storage values{.host = const_cast<std::byte*>(matrix.values),
                               .size_bytes = matrix.value_count * scalar_bytes(matrix.value_kind)};
  return detail::Internals::make<Argument>(
      ArgumentData{.kind = ArgumentData::Kind::matrix_part,
                   .type = numeric_type(TypeKind::u8),
                   .storage = {detail::Internals::state_of(matrix.row_offsets).storage,
                               detail::Internals::state_of(matrix.column_indices).storage, values},
                   .strips = std::make_shared<detail::StripsData>(
                       detail::StripsData{.matrix = state_, .parts = std::move(fields)})});
}

}  // namespace clfit
