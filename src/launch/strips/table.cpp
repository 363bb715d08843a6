#include "launch/strips/table.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cstring>

#include "base/element_type.hpp"
#include "base/error.hpp"
#include "launch/strips/arguments.hpp"
#include "launch/strips/fields.hpp"
#include "rules/arguments.hpp"

namespace clfit::launch {

std::string_view name_of(TableForm form) {
  constexpr std::array names{"bases",           "begins", "ends", "lengths", "bases_and_lengths",
                             "begins_and_ends", "total"};
  return names.at(static_cast<std::size_t>(form));
}

std::string_view name_of(TableUnit unit) {
  constexpr std::array names{"elements", "records", "bytes"};
  return names.at(static_cast<std::size_t>(unit));
}

std::vector<std::uint64_t> StripTable::numbers(const PackedStrips& packed, std::size_t field) const {
  const std::size_t strip_count = packed.parts.size();
  const bool holds_ends = form == TableForm::ends || field == 1;
  std::vector<std::uint64_t> found(row_count(strip_count) + (has_spare_end ? 1 : 0),
                                   packed.end_record() * record_units);
  for (std::size_t strip = 0; strip < strip_count && form != TableForm::total; ++strip) {
    const Interval place = packed.place_of(strip);
    found[strip] = record_units * (holds_lengths(field) ? place.size()
                                   : holds_ends         ? place.end
                                                        : place.begin);
  }
  return found;
}

std::vector<std::byte> StripTable::bytes(const PackedStrips& packed) const {
  std::vector<std::byte> rows((row_count(packed.parts.size()) + (has_spare_end ? 1 : 0)) * row.size_bytes);
  for (std::size_t field = 0; field < row.fields.size(); ++field)
    store_field(row.fields[field], row.size_bytes, numbers(packed, field), rows);
  return rows;
}

void StripTable::subtract_base(std::span<std::byte> rows, std::uint64_t base_record) const {
  for (std::size_t field = 0; field < row.fields.size(); ++field) {
    if (holds_lengths(field)) continue;
    const std::size_t size_bytes = row.fields[field].type.size_bytes;
    for (std::size_t at = row.fields[field].offset_bytes; at < rows.size(); at += row.size_bytes) {
      // The host is little-endian, as every device is.
      std::uint64_t offset = 0;
      std::memcpy(&offset, &rows[at], size_bytes);
      offset -= base_record * record_units;
      std::memcpy(&rows[at], &offset, size_bytes);
    }
  }
}

const Field* StripTable::overflowing_field(const PackedStrips& packed) const {
  for (std::size_t field = 0; field < row.fields.size(); ++field) {
    const std::uint64_t largest = largest_in(row.fields[field]);
    if (packed.end_record() * record_units > largest && std::ranges::max(numbers(packed, field)) > largest)
      return &row.fields[field];
  }
  return nullptr;
}

std::optional<StripTable> StripTable::in_form(TableForm other) const {
  StripTable table = *this;
  table.form = other;
  table.row = as_fields(declared, has_pairs(other) ? 2 : 1);
  if (table.row.fields.empty() || !std::ranges::all_of(table.row.fields, is_one_integer)) return std::nullopt;
  return table;
}

void ask_for_form(const KernelFacts& kernel, std::size_t parameter) {
  const Parameter& declared = kernel.parameters[parameter];
  refuse(
      FindingId::strip_table_mismatch,
      fmt::format("{} follows strips and so receives their table, but {} which form that has.",
                  rules::describe_parameter(kernel, parameter),
                  declared.kind == ParameterKind::other ? "the binary does not say"
                                                        : rules::declaration_of(declared) + " does not say"),
      {"state it with {}: bases for N + 1 offsets, begins_and_ends or bases_and_lengths for N pairs.",
       {{Option::strip_table}}});
}

StripTable checked_table(detail::KernelState& kernel, std::size_t parameter,
                         const detail::ArgumentData& argument) {
  const detail::StripsData& given = *argument.strips;
  const Parameter& declared = kernel.facts.parameters[parameter];
  if (!given.form && declared.type.kind == TypeKind::opaque) ask_for_form(kernel.facts, parameter);
  const TableForm form = given.form.value_or(TableForm::begins_and_ends);
  const ElementType type = generated_type(
      kernel, parameter, argument, form == TableForm::total ? ParameterKind::value : ParameterKind::pointer);
  const StripTable untyped{.parameter = parameter,
                           .unit = given.table.unit,
                           .is_in_doubt = !given.form && type.kind != TypeKind::record && type.lanes == 1,
                           .is_stated = given.form.has_value(),
                           .declared = type};
  if (std::optional<StripTable> table = untyped.in_form(form)) return std::move(*table);
  const std::string& what = kernel.descriptions[parameter];
  if (untyped.in_form(TableForm::begins_and_ends)) {
    refuse(
        FindingId::strip_table_mismatch,
        fmt::format("{} is to be a table of {}, but {} holds pairs.", what, name_of(form), opencl_name(type)),
        {"state bases_and_lengths or begins_and_ends with {}.", {{Option::strip_table}}});
  }
  refuse(FindingId::arg_type_mismatch,
         fmt::format("{} {}, but holds {}.", what,
                     given.form ? fmt::format("is to be a table of {}", name_of(form))
                                : "follows strips and so receives their table",
                     opencl_name(type)),
         {"a table holds integers, or vectors or structs of two. Pass {} for the parameter that does.",
          {{Option::strip_table}}});
}

}  // namespace clfit::launch
