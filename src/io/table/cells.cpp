#include "io/table/cells.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "base/text.hpp"
#include "io/text/line_reader.hpp"
#include "io/text/number_text.hpp"

namespace clfit::io {
namespace {

constexpr bool is_decimal_digit(char letter) { return letter >= '0' && letter <= '9'; }

/// Whether `text` starts like "#N/A", "#DIV/0!", "#NAME?", or their like in another language.
bool starts_with_sheet_error(std::string_view text) {
  if (!text.starts_with('#')) return false;
  const std::string_view word = text.substr(0, text.find_first_of(",; \t"));
  return word == "#N/A" || word == "#NV" || word == "#N/D" ||
         (word.size() > 3 && word[1] >= 'A' && word[1] <= 'Z' &&
          (word.ends_with('!') || word.ends_with('?')));
}

/// Finds the first `wanted` outside quotes, or returns the line's size. A space also matches a tab.
std::size_t find_unquoted(std::string_view line, char wanted) {
  bool is_inside = false;
  const auto* const found = std::ranges::find_if(line, [&](char letter) {
    if (letter == '"') is_inside = !is_inside;
    return !is_inside && (letter == wanted || (wanted == ' ' && letter == '\t'));
  });
  return found - line.begin();
}

/// Tabs are mere padding, not separators, if they come in runs, after a comma, or mixed with spaces.
bool has_tab_separators(std::string_view row) {
  const std::size_t tab = find_unquoted(row, '\t');
  if (tab == row.size() || row.find("\t\t") != std::string_view::npos) return false;
  const std::string_view first = trimmed(row.substr(0, tab));
  const std::size_t space = first.find(' ');
  return !first.ends_with(',') &&
         (space == std::string_view::npos || !is_number_text(first.substr(0, space)) || complex_parts(first));
}

Cell cell_of(std::string_view text) {
  text = trimmed(text);
  if (text.size() < 2 || text.front() != '"' || text.back() != '"') return {text};
  return {trimmed(text.substr(1, text.size() - 2)), true};
}

}  // namespace

TableRows::TableRows(std::string name, std::string_view text) : name_(std::move(name)), rest_(text) {
  TableRows ahead = *this;
  std::string_view first = ahead.next_line().value_or("");
  if (first.size() == 7 && first.starts_with('"')) first = first.substr(1, 5);
  if (first.size() == 5 && lower_case(first).starts_with("sep=")) {
    *this = ahead;
    separator_ = first.back();
    is_separator_stated_ = true;
    return;
  }
  // The second row decides if there is one, since the names in a header may contain any character.
  const std::string_view row = ahead.next_line().value_or(first);
  for (const char candidate : {';', '\t', ','}) {
    if (candidate == '\t' ? !has_tab_separators(trimmed(row)) : find_unquoted(row, candidate) == row.size())
      continue;
    separator_ = candidate;
    return;
  }
}

std::optional<std::string_view> TableRows::next_line() {
  while (!rest_.empty()) {
    const std::string_view line = take_line(rest_);
    const std::string_view text = trimmed(line);
    ++line_;
    // Octave's other types, such as sparse and diagonal matrices, list numbers that are not the rows.
    if (text.starts_with("# type: ") && text != "# type: matrix" && text != "# type: scalar" &&
        (text.ends_with("matrix") || text.ends_with("range"))) {
      refuse_at({name_, line_}, FindingId::unsupported_format,
                fmt::format("{} marks one of Octave's own layouts", excerpt(text)),
                "save it with csvwrite(name, full(A)).");
    }
    const bool is_comment =
        (text.starts_with('#') && !starts_with_sheet_error(text)) || text.starts_with('%');
    // The second test leaves out the end-of-file mark of DOS.
    if (!is_comment && !text.empty() && text != "\x1a") return line;
  }
  return std::nullopt;
}

bool TableRows::next(TableRow& row) {
  const std::optional<std::string_view> line = next_line();
  if (!line) return false;
  row.line = line_;
  row.cells.clear();
  for (std::string_view rest = *line; !rest.empty();) {
    const std::size_t end = find_unquoted(rest, separator_);
    if (end > 0 || separator_ != ' ') row.cells.push_back(cell_of(rest.substr(0, end)));
    rest.remove_prefix(std::min(end + 1, rest.size()));
  }
  // pandas writes a missing value that is alone in its row as a pair of quotes.
  if (row.cells.size() == 1 && row.cells[0].is_quoted) return true;
  while (!row.cells.empty() && row.cells.back().text.empty()) row.cells.pop_back();
  return true;
}

bool is_missing(std::string_view cell) {
  constexpr std::array words{"", "-", "?", "na", "n/a", "n.a.", "<na>", "null", "none", "missing"};
  return std::ranges::find(words, lower_case(cell)) != words.end() || starts_with_sheet_error(cell);
}

bool is_name(std::string_view cell) {
  const std::string lower = lower_case(cell);
  if (is_missing(cell) || is_number_text(cell) || lower == "true" || lower == "false") return false;
  const auto* const first_digit = std::ranges::find_if(cell, is_decimal_digit);
  // A name has a letter before its first digit. The lead bytes that are left out here start Unicode's
  // currency signs, minus sign and full-width digits.
  const auto starts_letter = [](unsigned char byte) {
    return (byte >= 'a' && byte <= 'z') || (byte >= 0xc3 && byte != 0xe2 && byte != 0xef);
  };
  if (std::none_of(lower.begin(), lower.begin() + (first_digit - cell.begin()), starts_letter)) return false;
  // A number that stands as a word of its own and has a fraction, as in "about 1.5", is a value.
  const std::string_view last_word = cell.substr(cell.rfind(' ') + 1);
  return !is_number_text(last_word) || last_word.find('.') == std::string_view::npos;
}

std::optional<std::pair<std::string, std::string>> complex_parts(std::string_view cell) {
  if (cell.starts_with('(') && cell.ends_with(')')) cell = cell.substr(1, cell.size() - 2);
  if (cell.ends_with("im")) cell.remove_suffix(1);
  if (!cell.ends_with('i') && !cell.ends_with('j')) return std::nullopt;
  cell.remove_suffix(1);
  std::size_t sign = cell.size();
  for (std::size_t position = 1; position < cell.size() && sign == cell.size(); ++position) {
    const bool follows_exponent = cell[position - 1] == 'e' || cell[position - 1] == 'E';
    if ((cell[position] == '+' || cell[position] == '-') && !follows_exponent) sign = position;
  }
  if (sign == cell.size()) return std::pair(std::string("0"), std::string(cell));
  // Old versions of NumPy write a negative imaginary part as "+-2j".
  return std::pair(std::string(trimmed(cell.substr(0, sign))),
                   (cell[sign] == '-' ? "-" : "") + std::string(trimmed(cell.substr(sign + 1))));
}

}  // namespace clfit::io
