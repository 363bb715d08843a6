#include "frontend/printer.hpp"

#include <fmt/format.h>

namespace clfit::frontend {

std::string print(const TokenStream& stream, const Replacements& replacements) {
  constexpr std::uint32_t max_blank_lines = 8;
  constexpr std::size_t max_padding = 200;
  std::string text;
  std::uint32_t file = UINT32_MAX;
  std::uint32_t line = 0;
  std::size_t line_start = 0;
  std::size_t source_column = 0;  // Just past the last token, if it is as the source had it.
  const auto end_line = [&] {
    text += '\n';
    line_start = text.size();
    source_column = 0;
    ++line;
  };
  // A loop's pragma goes with its loop.
  const auto is_removed = [&](std::size_t at) {
    return replacements.contains(at) && replacements.at(at).empty();
  };
  auto directive = stream.directives.begin();
  auto replacement = replacements.begin();
  for (std::size_t at = 0; at <= stream.tokens.size(); ++at) {
    for (; directive != stream.directives.end() && directive->before_token == at; ++directive) {
      if (is_removed(at) && is_removed(at - 1) && !directive->text.starts_with("#pragma OPENCL") &&
          !directive->text.starts_with("#pragma pack"))
        continue;
      if (text.size() > line_start) end_line();
      text += directive->text;
      end_line();
    }
    if (at == stream.tokens.size()) break;
    const Token& token = stream.tokens[at];
    const bool is_replaced = replacement != replacements.end() && replacement->first == at;
    const std::string_view spelling = is_replaced ? (replacement++)->second : token.text;
    if (spelling.empty()) continue;
    if (token.file != file || token.line < line || token.line - line > max_blank_lines) {
      if (text.size() > line_start) end_line();
      text += fmt::format("#line {}", token.line);
      if (token.file != file) text += fmt::format(" {}", string_literal(stream.file_names[token.file]));
      end_line();
      file = token.file;
      line = token.line;
    }
    while (line < token.line) end_line();
    const std::size_t column = text.size() - line_start + 1;
    if (token.column > column) {
      text.append(std::min(token.column - column, max_padding), ' ');
    } else if (column > 1 && (token.column == 0 || token.column != source_column || is_replaced)) {
      text += ' ';
    }
    text += spelling;
    source_column = token.column == 0 || is_replaced ? 0 : token.column + token.text.size();
  }
  return text + '\n';
}

}  // namespace clfit::frontend
