// A table that tells a kernel where its strips lie.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "clfit/strips.hpp"
#include "launch/kernel_state.hpp"
#include "launch/strips/layout.hpp"

namespace clfit::launch {

std::string_view name_of(TableForm form);
std::string_view name_of(TableUnit unit);

constexpr bool has_pairs(TableForm form) {
  return form == TableForm::bases_and_lengths || form == TableForm::begins_and_ends;
}

struct StripTable {
  std::size_t parameter = 0;
  TableForm form = TableForm::begins_and_ends;
  TableUnit unit = TableUnit::elements;
  /// The caller did not state the form, and the signature allows others.
  bool is_in_doubt = false;
  bool is_stated = true;
  /// What the parameter holds or points to.
  ElementType declared;
  /// What the table has for one strip, as a struct of one or two integers.
  ElementType row;
  /// The array that it describes, in StripSet::arrays.
  std::size_t described = 0;
  /// How many of its units one record of that array has.
  std::uint64_t record_units = 1;
  /// The end of the last strip follows its rows, though the form has no such entry.
  bool has_spare_end = false;

  [[nodiscard]] std::uint64_t row_count(std::size_t strip_count) const {
    return form == TableForm::total ? 1 : form == TableForm::bases ? strip_count + 1 : strip_count;
  }
  [[nodiscard]] bool holds_lengths(std::size_t field) const {
    return form == TableForm::lengths || (form == TableForm::bases_and_lengths && field == 1);
  }
  /// One field of every row.
  [[nodiscard]] std::vector<std::uint64_t> numbers(const PackedStrips& packed, std::size_t field) const;
  /// Offsets that are too large wrap around, which subtract_base() undoes.
  [[nodiscard]] std::vector<std::byte> bytes(const PackedStrips& packed) const;
  /// Makes the offsets in these rows count from that record.
  void subtract_base(std::span<std::byte> rows, std::uint64_t base_record) const;
  /// Returns a field that cannot hold its numbers, or null.
  [[nodiscard]] const Field* overflowing_field(const PackedStrips& packed) const;
  /// The same table in another form, if its parameter's type allows that.
  [[nodiscard]] std::optional<StripTable> in_form(TableForm other) const;
};

/// Refuses a parameter that cannot be a table of the argument's form. The result describes no array yet.
StripTable checked_table(detail::KernelState& kernel, std::size_t parameter,
                         const detail::ArgumentData& argument);

/// Refuses a table whose form nothing settles.
[[noreturn]] void ask_for_form(const KernelFacts& kernel, std::size_t parameter);

}  // namespace clfit::launch
