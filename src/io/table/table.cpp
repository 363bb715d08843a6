// Reads a table in text: finds the rows and columns that only name its values, and then parses the values.
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <functional>
#include <optional>
#include <span>
#include <utility>

#include "base/element_type.hpp"
#include "base/text.hpp"
#include "io/csr/entry.hpp"
#include "io/file/scratch.hpp"
#include "io/formats.hpp"
#include "io/table/cells.hpp"
#include "io/text/line_reader.hpp"
#include "io/text/number_text.hpp"

namespace clfit::io {
namespace {

struct TableLayout {
  TableRows values;              ///< Its next row is the first that has values.
  std::size_t label_count = 0;   ///< The cells at the start of each row that are not values: 0 or 1.
  std::size_t cell_count = 0;    ///< The cells in each row, counting its label.
  std::uint64_t first_line = 0;  ///< The line of the first row that has values.
};

bool is_digits(std::string_view text) {
  return !text.empty() && text.find_first_not_of("0123456789") == std::string_view::npos;
}

/// Whether the cells are `first`, `first` + 1 and so on, as pandas and R name columns that have no names.
bool counts_from(std::span<const Cell> cells, std::size_t first) {
  return std::ranges::all_of(cells, [&](const Cell& cell) { return cell.text == std::to_string(first++); });
}

/// Whether each cell is written as pandas writes a float, which is never in digits alone.
bool are_floats(std::span<const Cell> cells) {
  return std::ranges::none_of(cells, [](const Cell& cell) {
    return is_digits(cell.text.substr(cell.text.starts_with('-') ? 1 : 0));
  });
}

/// Finds the header and the index column. Refuses a table that can be read in two ways.
class LayoutFinder {
 public:
  LayoutFinder(std::string name, const TableRows& rows, const ReadOptions& options)
      : name_(std::move(name)), options_(options), values_(rows) {}

  TableLayout find() {
    find_first_row();
    if (is_first_row_header()) {
      header_ = first_;
      values_.next(first_);
      find_first_row();
    }
    const std::size_t label_count = has_index_column() ? 1 : 0;
    if (header_) {
      check_header(label_count);
    } else if (label_count == 0) {
      refuse_unmarked_pandas_labels();
      refuse_market_without_banner();
      refuse_column_of_decimal_commas();
    }
    return {values_, label_count, first_.cells.size(), first_.line};
  }

 private:
  using RowTest = std::function<bool(std::span<const Cell> cells, std::size_t row)>;

  /// Moves `values_` up to the next row that has cells, and copies that row to `first_`.
  void find_first_row() {
    for (TableRows ahead = values_; ahead.next(first_); values_ = ahead) {
      if (!first_.cells.empty()) return;
      if (header_) {
        refuse_at(place_of(*header_), FindingId::bad_entry,
                  fmt::format("{} is followed by an empty row, so it is a title or values are missing",
                              excerpt(header_->cells.back().text)),
                  "start titles and notes with #, and fill in missing values.");
      }
    }
    refuse_at({name_}, FindingId::truncated_file, "the file has no row of numbers",
              "check that the program that wrote it finished.");
  }

  /// Returns the number of rows of values if all pass the test, and zero otherwise.
  [[nodiscard]] std::size_t count_if_all(const RowTest& test) const {
    TableRows rows = values_;
    std::size_t count = 0;
    for (TableRow row; rows.next(row);) {
      if (!row.cells.empty() && !test(row.cells, count++)) return 0;
    }
    return count;
  }

  [[nodiscard]] bool rows_count_from(std::size_t first) const {
    return count_if_all(
               [&](auto cells, std::size_t row) { return counts_from(cells.first(1), first + row); }) > 0;
  }

  /// Whether the first cell is empty and all others are not, as pandas and R mark an index column.
  static bool has_empty_corner(const TableRow& row) {
    return row.cells.size() > 1 && row.cells[0].text.empty() &&
           std::none_of(row.cells.begin() + 1, row.cells.end(),
                        [](const Cell& cell) { return cell.text.empty(); });
  }

  [[nodiscard]] bool is_first_row_header() const {
    const std::span<const Cell> cells = first_.cells;
    // R quotes names even if they are numbers, and never quotes values.
    const auto is_quoted_if_first = [](std::span<const Cell> row_cells, std::size_t row) {
      return row_cells.back().is_quoted == (row == 0);
    };
    // pandas numbers the rows from 0, whatever the names of the columns are.
    const auto is_labelled = [](std::span<const Cell> row_cells, std::size_t row) {
      return row == 0 || counts_from(row_cells.first(1), row - 1) || is_name(row_cells[0].text);
    };
    if (has_empty_corner(first_) && (counts_from(cells.subspan(1), 0) ||
                                     count_if_all(is_quoted_if_first) > 1 || count_if_all(is_labelled) > 2))
      return true;
    return !cells.back().text.empty() && std::ranges::all_of(cells, [](const Cell& cell) {
      return cell.text.empty() || is_name(cell.text);
    });
  }

  [[nodiscard]] bool has_index_column() const {
    if (first_.cells.size() < 2) return false;
    if (header_ && has_empty_corner(*header_)) return true;
    // R quotes row numbers. A value is quoted only if the other values are too, or if it has a comma.
    const auto has_label = [](std::span<const Cell> cells, std::size_t /*row*/) {
      return is_name(cells[0].text) ||
             (cells[0].is_quoted && is_digits(cells[0].text) && !cells.back().is_quoted);
    };
    if (count_if_all(has_label) > 0) return true;
    if (!header_) return false;
    const bool has_counting_rows = rows_count_from(0) || rows_count_from(1);
    // R's write.table gives the index column no place in the header.
    if (header_->cells.size() + 1 == first_.cells.size())
      return values_.separator() != ',' && has_counting_rows;
    constexpr std::array index_names{"index", "id", "row", "unnamed: 0"};
    return std::ranges::find(index_names, lower_case(header_->cells[0].text)) != index_names.end() &&
           has_counting_rows;
  }

  void check_header(std::size_t label_count) const {
    const std::vector<Cell>& names = header_->cells;
    const std::size_t unnamed_count = has_empty_corner(*header_) ? 0 : label_count;
    if (names.size() != first_.cells.size() && names.size() + unnamed_count != first_.cells.size()) {
      refuse_at(
          place_of(*header_), FindingId::bad_entry,
          fmt::format("the header that starts with {} has {}, but line {} has {}", excerpt(names[0].text),
                      counted(names.size(), "name"), first_.line, counted(first_.cells.size(), "cell")),
          "start titles and notes with #, and fill in empty columns. If the numbers have decimal "
          "commas, add the first line \"sep=;\".");
    }
    const std::size_t count = names.size();
    if (count != 3 && count != 4) return;
    const std::string pair = lower_case(fmt::format("{} {}", names[count - 3].text, names[count - 2].text));
    if (pair == "row col" || pair == "row column") {
      refuse_at(place_of(*header_), FindingId::unsupported_format,
                "the header names a row and a column, so this is a list of entries and not a dense table",
                "save it as Matrix Market, with scipy.io.mmwrite for instance.");
    }
  }

  /// With index=False or header=False, pandas writes its other labels with nothing to tell them from values.
  void refuse_unmarked_pandas_labels() const {
    const std::size_t width = first_.cells.size();
    // In a table of integers, a row "0 1 2" is likely to be values if it is short, if it is separated by
    // spaces, or if the next rows go on counting.
    const auto differs_from_first = [&](std::span<const Cell> cells, std::size_t row) {
      return row == 0 || are_floats(cells) ||
             (width > 2 && values_.separator() != ' ' && !counts_from(cells, row * width));
    };
    if (counts_from(first_.cells, 0) && count_if_all(differs_from_first) > 1) {
      refuse_at(place_of(first_), FindingId::ambiguous_table,
                fmt::format("the first row counts from \"0\", so it may hold values or the names that pandas "
                            "gives to {}",
                            counted(width, "column")),
                "if it holds names, start it with # or save with header=False; if values, write 0.0 for 0.");
    }
    const auto has_index = [](std::span<const Cell> cells, std::size_t row) {
      return counts_from(cells.first(1), row) && are_floats(cells.subspan(1));
    };
    if (width > 1 && count_if_all(has_index) > 1) {
      refuse_at(place_of(first_), FindingId::ambiguous_table,
                "the first column counts from \"0\", so it may hold values or the index that pandas writes",
                "if it is an index, save with index=False; if it holds values, write 0.0 for 0.");
    }
  }

  void refuse_market_without_banner() const {
    if (values_.separator() != ' ' || first_.cells.size() != 3) return;
    const auto is_entry = [&](std::span<const Cell> cells, std::size_t /*row*/) {
      const auto is_index = [&](std::size_t axis) {
        const std::string_view index = cells[axis].text;
        return is_digits(index) && parse_whole(index) >= 1 &&
               parse_whole(index) <= parse_whole(first_.cells[axis].text);
      };
      return cells.size() > 1 && is_index(0) && is_index(1);
    };
    const std::size_t count = count_if_all(is_entry);
    if (count < 2 || first_.cells[2].text != std::to_string(count - 1)) return;
    refuse_at(
        place_of(first_), FindingId::ambiguous_table,
        "this may be the size line of a sparse matrix that has no %%MatrixMarket banner, or a row of a table",
        "start the file with \"%%MatrixMarket matrix coordinate real general\", or write the table's "
        "first number with a point.");
  }

  /// A spreadsheet that uses decimal commas writes a single column with no separator to show that.
  void refuse_column_of_decimal_commas() const {
    if (values_.separator() != ',' || values_.is_separator_stated() || is_integer(options_.text_kind)) return;
    bool has_leading_zero = false;
    const auto may_be_decimal = [&](std::span<const Cell> cells, std::size_t /*row*/) {
      if (cells.size() != 2 || cells[1].text.data() != cells[0].text.data() + cells[0].text.size() + 1)
        return false;
      has_leading_zero |=
          (cells[1].text.size() > 1 && cells[1].text.starts_with('0')) || cells[0].text == "-0";
      return !are_floats(cells.first(1)) && is_digits(cells[1].text);
    };
    const std::size_t count = count_if_all(may_be_decimal);
    if (count == 0 || !(has_leading_zero || (options_.may_be_vector && count > 1))) return;
    refuse_at(place_of(first_), FindingId::ambiguous_table,
              fmt::format("{} may be two numbers, or one with a decimal comma",
                          excerpt(fmt::format("{},{}", first_.cells[0].text, first_.cells[1].text))),
              "add the first line \"sep=,\" for two columns, or \"sep=;\" for one.");
  }

  [[nodiscard]] Place place_of(const TableRow& row) const { return {name_, row.line}; }

  std::string name_;
  ReadOptions options_;
  TableRows values_;
  std::optional<TableRow> header_;
  TableRow first_;  ///< The row that `values_` gives next.
};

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
                          layout_.first_line, layout_.cell_count),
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
    if (fault == NumberFault::not_a_number && place_.line == layout_.first_line)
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
  DecimalMark point_;
  DecimalMark comma_;
  std::array<std::string_view, 3> latest_;  ///< The last cells that were read, in order.
};

}  // namespace

ConstArrayView parse_table(const std::string& name, std::string_view text, const ReadOptions& options) {
  const TableLayout layout = LayoutFinder(name, TableRows(name, text), options).find();
  const auto read = [&]<class Value>(Value) {
    return TableValues<Value>(name, layout, {options.text_kind, options.rounding})
        .read(is_line_end(text.back()));
  };
  const std::optional<ConstArrayView> table = with_parsed_type(options.text_kind, read);
  return table ? *table : read(Complex{}).value();
}

}  // namespace clfit::io
