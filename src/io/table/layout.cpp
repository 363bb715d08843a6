#include "io/table/layout.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <functional>
#include <span>
#include <utility>

#include "base/element_type.hpp"
#include "base/text.hpp"
#include "io/text/number_text.hpp"

namespace clfit::io {
namespace {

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
    return {values_, label_count, first_.cells.size()};
  }

 private:
  using RowTest = std::function<bool(std::span<const Cell> cells, std::size_t row)>;

  /// Moves `values_` up to the next row that has cells, and copies that row to `first_`.
  void find_first_row() {
    for (TableRows ahead = values_; ahead.next(first_); values_ = ahead) {
      if (!first_.cells.empty()) return;
      if (header_) {
        refuse_line(*header_, FindingId::bad_entry,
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
      refuse_line(
          *header_, FindingId::bad_entry,
          fmt::format("the header that starts with {} has {}, but line {} has {}", excerpt(names[0].text),
                      counted(names.size(), "name"), first_.line, counted(first_.cells.size(), "cell")),
          "start titles and notes with #, and fill in empty columns. If the numbers have decimal "
          "commas, add the first line \"sep=;\".");
    }
    const std::size_t count = names.size();
    if (count != 3 && count != 4) return;
    const std::string pair = lower_case(fmt::format("{} {}", names[count - 3].text, names[count - 2].text));
    if (pair == "row col" || pair == "row column") {
      refuse_line(*header_, FindingId::unsupported_format,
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
      refuse_line(
          first_, FindingId::ambiguous_table,
          fmt::format("the first row counts from \"0\", so it may hold values or the names that pandas "
                      "gives to {}",
                      counted(width, "column")),
          "if it holds names, start it with # or save with header=False; if values, write 0.0 for 0.");
    }
    const auto has_index = [](std::span<const Cell> cells, std::size_t row) {
      return counts_from(cells.first(1), row) && are_floats(cells.subspan(1));
    };
    if (width > 1 && count_if_all(has_index) > 1) {
      refuse_line(first_, FindingId::ambiguous_table,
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
    refuse_line(
        first_, FindingId::ambiguous_table,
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
    refuse_line(first_, FindingId::ambiguous_table,
                fmt::format("{} may be two numbers, or one with a decimal comma",
                            excerpt(fmt::format("{},{}", first_.cells[0].text, first_.cells[1].text))),
                "add the first line \"sep=,\" for two columns, or \"sep=;\" for one.");
  }

  [[noreturn]] void refuse_line(const TableRow& row, FindingId id, std::string_view cause,
                                std::string fix) const {
    refuse_at({name_, row.line}, id, cause, std::move(fix));
  }

  std::string name_;
  ReadOptions options_;
  TableRows values_;
  std::optional<TableRow> header_;
  TableRow first_;  ///< The row that `values_` gives next.
};

}  // namespace

TableLayout find_table_layout(const std::string& name, const TableRows& rows, const ReadOptions& options) {
  return LayoutFinder(name, rows, options).find();
}

}  // namespace clfit::io
