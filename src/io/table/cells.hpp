// The rows and cells of a table in text, such as a CSV file.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "io/file/error.hpp"

namespace clfit::io {

struct Cell {
  std::string_view text;  ///< Its quotes and surrounding blanks are removed.
  bool is_quoted = false;
};

struct TableRow {
  std::uint64_t line = 0;
  std::vector<Cell> cells;  ///< Trailing empty cells are dropped, so a row of bare separators has none.
};

/// Walks through a table's rows, past blank lines and comments. A copy goes on from the same place.
class TableRows {
 public:
  /// The separator is the one that a first line such as "sep=;" states. Otherwise it is the first of
  /// semicolon, tab and comma that the first rows have outside quotes, or failing those, runs of blanks.
  TableRows(std::string name, std::string_view text);

  /// Returns false after the last row.
  bool next(TableRow& row);

  /// A space stands for runs of blanks.
  [[nodiscard]] char separator() const { return separator_; }
  [[nodiscard]] bool is_separator_stated() const { return is_separator_stated_; }

 private:
  std::optional<std::string_view> next_line();

  std::string name_;
  std::string_view rest_;
  std::uint64_t line_ = 0;
  char separator_ = ' ';
  bool is_separator_stated_ = false;
};

/// Whether a cell says that its value is missing, as "", "NA" and a spreadsheet's "#DIV/0!" do.
bool is_missing(std::string_view cell);

/// Whether a cell can be the name of a row or column. What looks like a damaged value cannot, so that a row
/// of values is not dropped as a header.
bool is_name(std::string_view cell);

/// The real and imaginary parts of "1+2i", "(1+2j)", "1 + 2im" or "2j". They may not be numbers.
std::optional<std::pair<std::string, std::string>> complex_parts(std::string_view cell);

}  // namespace clfit::io
