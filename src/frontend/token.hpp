// Tokens of OpenCL C.
#pragma once

#include <cstdint>
#include <deque>
#include <string>
#include <string_view>
#include <vector>

namespace clfit::frontend {

/// Of includes, macro arguments and conditions.
inline constexpr int max_nesting = 200;
inline constexpr std::size_t max_tokens = 4'000'000;

struct Token {
  enum class Kind : std::uint8_t { end, identifier, number, character, string, punctuation };

  std::string_view text;
  std::uint32_t file = 0;  ///< Index into TokenStream::file_names.
  std::uint32_t line = 0;
  std::uint32_t column = 0;  ///< From 1; 0 for a token that came out of a macro.
  Kind kind = Kind::end;
  bool starts_line = false;
  bool follows_space = false;
  bool never_expands = false;  ///< A macro's name, met inside its own expansion.

  [[nodiscard]] bool is(std::string_view spelling) const { return text == spelling; }
  [[nodiscard]] bool is_identifier() const { return kind == Kind::identifier; }
  [[nodiscard]] bool is_end() const { return kind == Kind::end; }
  /// Towards max_tokens, a long one counts as several.
  [[nodiscard]] std::size_t weight() const { return 1 + text.size() / 16; }
};

/// A line that the device's compiler must still see, such as a #pragma.
struct KeptDirective {
  std::size_t before_token = 0;
  std::string text;
};

/// A preprocessed program. It owns the text that its tokens point into, so it moves but does not copy.
struct TokenStream {
  std::vector<Token> tokens;
  std::vector<KeptDirective> directives;
  std::vector<std::string> file_names;
  std::deque<std::string> storage;
  std::size_t lexed_tokens = 0;

  TokenStream() = default;
  TokenStream(TokenStream&&) noexcept = default;
  TokenStream& operator=(TokenStream&&) = default;

  std::string_view keep(std::string text) { return storage.emplace_back(std::move(text)); }
  /// "file:line".
  [[nodiscard]] std::string where(const Token& token) const {
    return file_names.at(token.file) + ":" + std::to_string(token.line);
  }
};

/// Splits UTF-8 text with any line ends into tokens, whose text `stream` keeps.
/// A character that starts no token becomes punctuation, for the compiler to judge.
std::vector<Token> lex(std::string_view saved, std::uint32_t file, TokenStream& stream);

/// `text` as a string literal.
std::string string_literal(std::string_view text);

}  // namespace clfit::frontend
