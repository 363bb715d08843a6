#include "clang/printer.hpp"

#include <algorithm>

#include "frontend/clang/directives.hpp"

namespace clfit::parser {

void Printer::end_line() {
  printed_.text += '\n';
  line_start_ = printed_.text.size();
  source_column_ = 0;
  ++line_;
}

void Printer::start_line() {
  if (printed_.text.size() > line_start_) end_line();
}

void Printer::add_directive(std::string_view directive) {
  start_line();
  printed_.text += directive;
  end_line();
}

void Printer::add_token(std::string_view spelling, const Place& place) {
  constexpr std::uint32_t max_blank_lines = 8;
  constexpr std::size_t max_padding = 200;
  std::string& text = printed_.text;
  const bool changes_file = place.naming != naming_ || place.file_name != file_name_;
  if (changes_file || place.line < line_ || place.line - line_ > max_blank_lines) {
    add_directive(changes_file ? frontend::line_directive(place.line, place.file_name)
                               : "#line " + std::to_string(place.line));
    file_name_ = place.file_name;
    naming_ = place.naming;
    line_ = place.line;
  }
  while (line_ < place.line) end_line();
  const std::size_t column = text.size() - line_start_ + 1;
  if (place.column > column) {
    text.append(std::min(place.column - column, max_padding), ' ');
  } else if (column > 1 && (place.column == 0 || place.column != source_column_)) {
    text += ' ';
  }
  printed_.tokens.push_back({.begin = static_cast<std::uint32_t>(text.size())});
  source_column_ = place.column;
  extend_token(spelling);
}

void Printer::extend_token(std::string_view spelling) {
  printed_.text += spelling;
  printed_.tokens.back().end = static_cast<std::uint32_t>(printed_.text.size());
  if (source_column_ != 0) source_column_ += spelling.size();
}

PrintedText Printer::finish() {
  printed_.text += '\n';
  return std::move(printed_);
}

}  // namespace clfit::parser
