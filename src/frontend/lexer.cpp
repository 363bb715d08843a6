#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <utility>

#include "base/error.hpp"
#include "frontend/token.hpp"

namespace clfit::frontend {
namespace {

bool is_digit(char c) { return c >= '0' && c <= '9'; }
bool is_letter(char c) {
  return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_' || c == '$' || (c & 0x80) != 0;
}

/// Text with \n for every line end and with continued lines joined, and the positions of the joins.
struct Joined {
  std::string text;
  std::vector<std::size_t> joins;
};

Joined join_lines(std::string_view text) {
  Joined joined;
  joined.text.reserve(text.size());
  for (std::size_t at = 0; at < text.size(); ++at) {
    const char c = text[at];
    const std::size_t end = c == '\\' ? text.find_first_not_of(" \t", at + 1) : at;
    if (end < text.size() && (text[end] == '\n' || text[end] == '\r')) {
      at = text.substr(end, 2) == "\r\n" ? end + 1 : end;
      if (c == '\\') {
        joined.joins.push_back(joined.text.size());
      } else {
        joined.text += '\n';
      }
    } else if (c == '\xC2' && text.substr(at, 2) == "\xC2\xA0") {
      joined.text += ' ';  // A no-break space, as pasted from a web page.
      ++at;
    } else {
      joined.text += c;
    }
  }
  return joined;
}

std::size_t number_length(std::string_view text) {
  std::size_t length = 1;
  for (; length < text.size(); ++length) {
    const char c = text[length];
    const bool exponent_sign =
        (c == '+' || c == '-') && std::string_view("eEpP").find(text[length - 1]) != std::string_view::npos;
    if (!is_letter(c) && !is_digit(c) && c != '.' && !exponent_sign) break;
  }
  return length;
}

/// Zero if the quote is not closed on its line.
std::size_t quoted_length(std::string_view text) {
  for (std::size_t at = 1; at < text.size() && text[at] != '\n'; ++at) {
    if (text[at] == text[0]) return at + 1;
    if (text[at] == '\\') ++at;
  }
  return 0;
}

Token first_token(std::string_view text) {
  const auto token = [&](Token::Kind kind, std::size_t length) {
    return Token{.text = text.substr(0, length), .kind = kind};
  };
  if (is_letter(text[0])) {
    std::size_t length = 1;
    while (length < text.size() && (is_letter(text[length]) || is_digit(text[length]))) ++length;
    return token(Token::Kind::identifier, length);
  }
  if (is_digit(text[0]) || (text[0] == '.' && text.size() > 1 && is_digit(text[1]))) {
    return token(Token::Kind::number, number_length(text));
  }
  if (text[0] == '"' || text[0] == '\'') {
    const std::size_t length = quoted_length(text);
    if (length == 0) return token(Token::Kind::punctuation, std::min(text.find('\n'), text.size()));
    return token(text[0] == '"' ? Token::Kind::string : Token::Kind::character, length);
  }
  static constexpr auto operators = std::to_array<std::string_view>(
      {"<<=", ">>=", "...", "->", "++", "--", "<<", ">>", "<=", ">=", "==", "!=",
       "&&",  "||",  "+=",  "-=", "*=", "/=", "%=", "&=", "|=", "^=", "##", "::"});
  for (const std::string_view spelling : operators) {
    if (spelling[0] == text[0] && text.starts_with(spelling)) {
      return token(Token::Kind::punctuation, spelling.size());
    }
  }
  return token(Token::Kind::punctuation, 1);
}

}  // namespace

std::vector<Token> lex(std::string_view saved, std::uint32_t file, TokenStream& stream) {
  Joined joined = join_lines(saved);
  const std::string_view text = stream.keep(std::move(joined.text));
  std::vector<Token> tokens;
  if (text.size() > max_tokens) tokens.reserve(max_tokens);
  std::uint32_t line = 1;
  std::size_t line_start = 0;
  auto join = joined.joins.begin();
  bool starts_line = true;
  bool follows_space = false;
  for (std::size_t at = 0; at < text.size();) {
    for (; join != joined.joins.end() && *join <= at; ++join, ++line)
      line_start = std::max(line_start, *join);
    const std::string_view rest = text.substr(at);
    std::size_t blank_length = 0;
    if (rest.starts_with("//")) {
      blank_length = std::min(rest.find('\n'), rest.size());
    } else if (rest.starts_with("/*")) {
      const std::size_t close = rest.find("*/", 2);
      if (close == std::string_view::npos) {
        refuse(FindingId::build_error, "a comment is never closed.", "end it with */.",
               stream.where({.file = file, .line = line}));
      }
      blank_length = close + 2;
    } else if (static_cast<unsigned char>(rest[0]) <= ' ') {
      blank_length = 1;
      starts_line = starts_line || rest[0] == '\n';
    }
    if (blank_length > 0) {
      for (const std::size_t end = at + blank_length; at < end; ++at) {
        if (text[at] != '\n') continue;
        ++line;
        line_start = at + 1;
      }
      follows_space = true;
      continue;
    }
    if (++stream.lexed_tokens > max_tokens) {
      refuse(FindingId::source_too_large, fmt::format("the program has more than {} tokens.", max_tokens),
             "check that it is OpenCL C, and pass large tables as arrays.",
             stream.where({.file = file, .line = line}));
    }
    Token& token = tokens.emplace_back(first_token(rest));
    token.file = file;
    token.line = line;
    token.column = static_cast<std::uint32_t>(at - line_start + 1);
    token.starts_line = std::exchange(starts_line, false);
    token.follows_space = std::exchange(follows_space, false);
    at += token.text.size();
  }
  return tokens;
}

std::string string_literal(std::string_view text) {
  std::string literal = "\"";
  for (const char c : text) {
    if (static_cast<unsigned char>(c) < ' ') {
      literal += fmt::format("\\{:03o}", static_cast<int>(c));
      continue;
    }
    if (c == '"' || c == '\\' || (c == '?' && literal.back() == '?')) literal += '\\';
    literal += c;
  }
  return literal + '"';
}

}  // namespace clfit::frontend
