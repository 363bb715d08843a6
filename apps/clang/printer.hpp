// Writes preprocessed tokens as text, each on the line and in the column where the user has it.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "frontend/tree/tree.hpp"

namespace clfit::parser {

struct Place {
  std::string_view file_name;
  /// It tells apart the #line directives that name a file, since the name is printed again after each.
  std::size_t naming = 0;
  std::uint32_t line = 0;
  std::uint32_t column = 0;  ///< It counts from 1, and is 0 for a token that came out of a macro.
};

struct PrintedText {
  std::string text;
  std::vector<tree::Span> tokens;  ///< Those of directives are left out.

  [[nodiscard]] std::string_view text_of(const tree::Span& span) const {
    return std::string_view(text).substr(span.begin, span.end - span.begin);
  }
};

/// Resume journals hold a hash of the text, so the layout must never change.
class Printer {
 public:
  void add_token(std::string_view spelling, const Place& place);
  /// Adds to the last token.
  void extend_token(std::string_view spelling);
  void add_directive(std::string_view directive);
  [[nodiscard]] std::size_t size_bytes() const { return printed_.text.size(); }
  PrintedText finish();

 private:
  void end_line();
  void start_line();

  PrintedText printed_;
  std::string file_name_;
  std::size_t naming_ = SIZE_MAX;
  std::uint32_t line_ = 0;
  std::size_t line_start_ = 0;
  std::size_t source_column_ = 0;  ///< It is just past the last token, unless that came out of a macro.
};

}  // namespace clfit::parser
