// Writes preprocessor directives. The library and clfit-clang share these.
#pragma once

#include <algorithm>
#include <string>
#include <string_view>

namespace clfit::frontend {

/// Returns the #line that numbers the next line and names its file, without a line end.
inline std::string line_directive(std::size_t line, std::string_view file_name) {
  std::string text = "#line " + std::to_string(line) + " \"";
  for (const char c : file_name) {
    if (static_cast<unsigned char>(c) < ' ') {
      text += {'\\', '0', static_cast<char>('0' + c / 8), static_cast<char>('0' + c % 8)};
      continue;
    }
    if (c == '"' || c == '\\' || (c == '?' && text.back() == '?')) text += '\\';
    text += c;
  }
  return text + '"';
}

/// Returns the lines that do what -D does with `definition`.
inline std::string define_directive(std::string definition) {
  const std::size_t equals = definition.find('=');
  if (equals == std::string::npos) {
    definition += " 1";
  } else {
    definition[equals] = ' ';
  }
  std::replace_if(
      definition.begin(), definition.end(), [](char c) { return c == '\n' || c == '\r'; }, ' ');
  // The comment keeps a backslash at the end from continuing the line.
  return line_directive(1, "<command line>") + "\n#define " + definition + " /**/\n";
}

}  // namespace clfit::frontend
