#include "accel/board/rtl/verilog_text.hpp"

#include <algorithm>
#include <array>
#include <cctype>
#include <optional>

#include "base/text.hpp"
#include "base/text_encoding.hpp"

namespace clfit::accel {
namespace {

bool starts_verilog_name(char letter) {
  return std::isalpha(static_cast<unsigned char>(letter)) != 0 || letter == '_';
}

bool continues_verilog_name(char letter) {
  return starts_verilog_name(letter) || letter == '$' || (letter >= '0' && letter <= '9');
}

/// The comment, string, word or single other character that starts at `at`.
std::string_view verilog_token_at(std::string_view text, std::size_t at) {
  const std::string_view rest = text.substr(at);
  if (rest.starts_with("//")) return rest.substr(0, rest.find('\n'));
  if (rest.starts_with("/*")) return rest.substr(0, std::min(rest.find("*/", 2), rest.size()) + 2);
  std::size_t size = 1;
  if (rest[0] == '"') {
    while (size < rest.size() && rest[size] != '"' && rest[size] != '\n') size += rest[size] == '\\' ? 2 : 1;
    return rest.substr(0, size + 1);
  }
  if (rest[0] == '`' || continues_verilog_name(rest[0])) {
    while (size < rest.size() && continues_verilog_name(rest[size])) ++size;
  }
  return rest.substr(0, size);
}

bool is_verilog_comment(std::string_view token) { return token.starts_with("//") || token.starts_with("/*"); }

bool is_synthesis_directive(std::string_view comment, std::string_view directive) {
  const std::string_view words = trimmed(comment.substr(2));
  return std::ranges::any_of(std::array{"synthesis", "synopsys", "pragma"}, [&](std::string_view tool) {
    return words.starts_with(tool) && trimmed(words.substr(tool.size())).starts_with(directive);
  });
}

/// HLS tools put monitors there that only their own simulators can build.
void blank_simulation_only_parts(std::string& text) {
  if (text.find("translate_off") == std::string::npos) return;
  std::optional<std::size_t> first;
  for (std::size_t at = 0; at < text.size();) {
    const std::string_view token = verilog_token_at(text, at);
    if (is_verilog_comment(token) && !first && is_synthesis_directive(token, "translate_off")) first = at;
    at += token.size();
    if (is_verilog_comment(token) && first && is_synthesis_directive(token, "translate_on")) {
      std::replace_if(
          text.data() + *first, text.data() + at, [](char letter) { return letter != '\n'; }, ' ');
      first.reset();
    }
  }
}

}  // namespace

VerilogText scan_verilog(std::string_view bytes, std::string_view name) {
  VerilogText scan{.text = decode_text_file(bytes, name)};
  std::string& text = scan.text;
  if (text.find('\n') == std::string::npos) std::ranges::replace(text, '\r', '\n');
  std::erase(text, '\r');
  if (text.ends_with('\x1A')) text.pop_back();
  blank_simulation_only_parts(text);

  std::string_view last;
  bool is_in_macro = false;
  for (std::size_t at = 0; at < text.size();) {
    const std::string_view token = verilog_token_at(text, at);
    at += token.size();
    if (token == "\n" && last != "\\") is_in_macro = false;
    if (std::isspace(static_cast<unsigned char>(token[0])) != 0 || is_verilog_comment(token)) continue;
    if (token == "automatic" || token == "static") continue;
    const bool is_name = starts_verilog_name(token[0]);
    if (is_name && (last == "module" || last == "interface" || last == "package" || last == "primitive")) {
      scan.modules.emplace(token);
      scan.defines_package |= last == "package";
      last = {};
      continue;
    }
    if (last == "`include" && token[0] == '"' && token.size() > 2)
      scan.includes.push_back({std::string(token.substr(1, token.size() - 2)), at - token.size() + 1});
    if (token == "`define") scan.defines_macros = is_in_macro = true;
    if (is_name && is_in_macro) scan.used.emplace(token);
    const bool may_follow_module = is_name || token[0] == '`' || token == "#" || token == "\\" ||
                                   token == "." || (token == ":" && text[at] == ':');
    if (may_follow_module && !last.empty() && starts_verilog_name(last[0])) scan.used.emplace(last);
    scan.has_axi_signals |= token.ends_with("AWVALID") || token.ends_with("awvalid");
    last = token;
  }
  return scan;
}

}  // namespace clfit::accel
