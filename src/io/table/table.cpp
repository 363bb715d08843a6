#include "io/table/table.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <optional>
#include <utility>

#include "base/text.hpp"
#include "io/csr/entry.hpp"
#include "io/file/scratch.hpp"
#include "io/table/layout.hpp"
#include "io/text/line_reader.hpp"
#include "io/text/number_text.hpp"

namespace clfit::io {
namespace {

/// How a table uses one of the point and the comma inside its numbers.
struct DecimalMark {
  void note(std::string_view cell, std::size_t position, std::uint64_t cell_line) {
    if (count++ == 0) {
      first = cell;
      line = cell_line;
    }
    if (!may_group_thousands) return;
    const std::size_t start = cell.starts_with('-') ? 1 : 0;
    may_group_thousands = position > start && position <= start + 3 && cell[start] != '0' &&
                          cell.size() == position + 4 &&
                          cell.find_first_not_of("0123456789", position + 1) == std::string_view::npos;
  }

  std::size_t count = 0;
  std::string_view first;  ///< The first cell that has the mark.
  std::uint64_t line = 0;
  bool may_group_thousands = true;  ///< Every cell that has the mark looks like 1,234.
};

template <class Value>
class TableValues {
 public:
  TableValues(const std::string& name, const TableLayout& layout, const NumberType& type)
      : place_{name}, layout_(layout), type_(type), values_(place_, "the table's values") {}

  /// Returns nothing if `Value` is real and the table turns out to be complex.
  std::optional<ConstArrayView> read(bool has_last_line_end) && {
    TableRows rows = layout_.values;
    std::uint64_t empty_line = 0;
    for (TableRow row; rows.next(row);) {
      if (row.cells.empty()) {
        if (empty_line == 0) empty_line = row.line;
        continue;
      }
      if (empty_line != 0)
        refuse_at({place_.name, empty_line}, FindingId::bad_entry, "the row has no values",
                  "fill it in, or delete it.");
      if (!add_row(row)) return std::nullopt;
    }
    check_decimal_marks();
    if (!has_last_line_end) check_last_value_is_whole();
    const std::size_t columns = layout_.cell_count - layout_.label_count;
    return std::move(values_).into_array(numeric_type(value_kind<Value>), {count_ / columns, columns});
  }

 private:
  bool add_row(const TableRow& row) {
    place_.line = row.line;
    if (first_line_ == 0) first_line_ = row.line;
    values_.reserve((count_ + row.cells.size()) * sizeof(Value));
    for (std::size_t column = layout_.label_count; column < row.cells.size(); ++column) {
      const std::string_view cell = row.cells[column].text;
      Value& value = values_.as<Value>()[count_++];
      if (const auto fault = parse_cell(cell, value)) {
        if (std::is_same_v<Value, double> && is_complex_text(cell)) return false;
        refuse_cell(*fault, cell, column);
      }
      latest_ = {latest_[1], latest_[2], cell};
    }
    if (row.cells.size() == layout_.cell_count) return true;
    refuse_at(place_, FindingId::bad_entry,
              fmt::format("the row has {}, but line {} has {}", counted(row.cells.size(), "cell"),
                          first_line_, layout_.cell_count),
              "give each row the same number of values, with nan for one that is missing. If the numbers "
              "have decimal commas, add the first line \"sep=;\".");
  }

  static bool is_complex_text(std::string_view cell) {
    const auto parts = complex_parts(cell);
    return parts && parts->second.find_first_of("0123456789nN") != std::string::npos;
  }

  std::optional<NumberFault> parse_cell(std::string_view cell, Value& value) {
    for (const auto& [letter, mark] : {std::pair{'.', &point_}, {',', &comma_}}) {
      if (const std::size_t position = cell.find(letter); position != std::string_view::npos)
        mark->note(cell, position, place_.line);
    }
    if constexpr (std::is_same_v<Value, Complex>) {
      const auto parts = complex_parts(cell);
      std::array<double, 2> numbers{};
      auto fault = parse_part(parts ? parts->first : cell, numbers[0]);
      if (parts && !fault) fault = parse_part(parts->second, numbers[1]);
      value = {numbers[0], numbers[1]};
      return fault;
    } else {
      return parse_part(cell, value);
    }
  }

  template <class Part>
  std::optional<NumberFault> parse_part(std::string_view text, Part& part) const {
    const auto fault = parse_number(text, type_, part);
    if (fault != NumberFault::not_a_number) return fault;
    std::string plain = lower_case(text);
    if (plain == "true" || plain == "false") plain = plain == "true" ? "1" : "0";
    if (constexpr std::string_view minus_sign = "\xe2\x88\x92"; plain.starts_with(minus_sign))
      plain.replace(0, minus_sign.size(), "-");
    std::ranges::replace(plain, ',', '.');
    return parse_number(plain, type_, part);
  }

  [[noreturn]] void refuse_cell(NumberFault fault, std::string_view cell, std::size_t column) const {
    LineFault finding = describe_fault(fault, cell, type_.kind);
    if (is_missing(cell)) {
      finding.cause = fmt::format("the value is missing ({})", excerpt(cell));
      finding.fix = "write a number there, or nan.";
    }
    if (fault == NumberFault::not_a_number && place_.line == first_line_)
      finding.fix.text += " Only one line may name the columns; start any other text with #.";
    refuse_at(place_, finding.id, fmt::format("in column {}, {}", column + 1, finding.cause), finding.fix);
  }

  void check_decimal_marks() const {
    const char* const fix = "save the numbers without thousands separators, and with decimal points.";
    if (point_.count > 0 && comma_.count > 0) {
      refuse_at({place_.name, comma_.line}, FindingId::ambiguous_table,
                fmt::format("{} has a comma and {} on line {} a point, so one of them may separate thousands",
                            excerpt(comma_.first), excerpt(point_.first), point_.line),
                fix);
    }
    // Semicolons go with decimal commas, and other separators with points. The other mark needs evidence: a
    // number that it cannot be grouping, or a point in every number, which is what a fixed format prints.
    const bool expects_comma = layout_.values.separator() == ';';
    const DecimalMark& unusual = expects_comma ? point_ : comma_;
    if (unusual.count == 0 || !unusual.may_group_thousands || point_.count == count_) return;
    refuse_at({place_.name, unusual.line}, FindingId::ambiguous_table,
              fmt::format("the {} in {} may mark decimals or thousands", expects_comma ? "point" : "comma",
                          excerpt(unusual.first)),
              "remove it if it marks thousands; if it marks decimals, add a 0 to the end of that number.");
  }

  /// Text has no end mark, so only the fixed format of the values before it shows that the last one was cut.
  void check_last_value_is_whole() const {
    const std::string usual = printed_form(latest_[1]);
    const std::string last = printed_form(latest_[2]);
    if (usual != printed_form(latest_[0]) || !usual.starts_with(".000000") || !usual.ends_with("+00")) return;
    if (last == usual || !usual.starts_with(last)) return;
    refuse_at(place_, FindingId::truncated_file,
              fmt::format("the last value, {}, seems cut off, since the one before it is {}",
                          excerpt(latest_[2]), excerpt(latest_[1])),
              "copy or save the file again. If that value is whole, end its line.");
  }

  Place place_;  ///< Its line is the one being read.
  const TableLayout& layout_;
  NumberType type_;
  Scratch values_;
  std::size_t count_ = 0;
  std::uint64_t first_line_ = 0;
  DecimalMark point_;
  DecimalMark comma_;
  std::array<std::string_view, 3> latest_;  ///< The last cells that were read, in order.
};

}  // namespace

ConstArrayView parse_table(const std::string& name, std::string_view text, const ReadOptions& options) {
  const TableLayout layout = find_table_layout(name, TableRows(name, text), options);
  const auto read = [&]<class Value>(Value) {
    return TableValues<Value>(name, layout, {options.text_kind, options.rounding})
        .read(is_line_end(text.back()));
  };
  std::optional<ConstArrayView> table = with_parsed_type(options.text_kind, read);
  if (!table) table = read(Complex{});
  return std::move(table).value_or(ConstArrayView{});
}

}  // namespace clfit::io
