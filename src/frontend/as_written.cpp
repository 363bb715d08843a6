#include "frontend/as_written.hpp"

#include "frontend/clang/directives.hpp"
#include "frontend/clang/headers.hpp"

namespace clfit::frontend {
namespace {

/// Looks for a control character, a no-break space, a trigraph, or a line that ends in a carriage return
/// alone.
bool has_odd_characters(std::string_view text) {
  for (std::size_t at = 0; at < text.size(); ++at) {
    const char c = text[at];
    if (static_cast<unsigned char>(c) < ' ' && c != '\n' && c != '\t' && text.substr(at, 2) != "\r\n")
      return true;
  }
  return text.find("\xC2\xA0") != std::string_view::npos || text.find("??") != std::string_view::npos;
}

}  // namespace

std::string text_as_written(std::string_view source, const Options& options, const tree::Unit& unit) {
  std::string text;
  for (const std::string& definition : options.defines) text += define_directive(definition);
  text += line_directive(1, options.file_name) + '\n' + decoded_source(source, options.file_name) + '\n';
  const bool looks_for_headers =
      unit.file_names.size() > 1 || text.find("__has_include") != std::string::npos;
  return looks_for_headers || has_odd_characters(text) ? unit.text : text;
}

}  // namespace clfit::frontend
