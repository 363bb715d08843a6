#include "io/npy/python_literal.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <span>

#include "base/arithmetic.hpp"
#include "base/text.hpp"
#include "base/text_encoding.hpp"

namespace clfit::io {
namespace {

class LiteralParser {
 public:
  LiteralParser(const Place& place, std::string_view text, Encoding encoding)
      : place_(place), rest_(text), encoding_(encoding) {}

  Literal whole() {
    Literal literal = value(0);
    skip_blanks();
    if (!rest_.empty()) reject("nothing more");
    return literal;
  }

 private:
  static constexpr int deepest = 64;

  [[noreturn]] void reject(std::string_view expected) const {
    refuse_damaged(place_, fmt::format("its header should have {} {}", expected,
                                       rest_.empty() ? "at its end" : "at " + excerpt(rest_)));
  }

  void skip_blanks() { rest_.remove_prefix(std::min(rest_.find_first_not_of(" \t\r\n"), rest_.size())); }

  bool take(std::string_view word) {
    skip_blanks();
    if (!rest_.starts_with(word)) return false;
    rest_.remove_prefix(word.size());
    return true;
  }

  Literal value(int depth) {
    if (depth > deepest) {
      refuse_at(place_, FindingId::unsupported_type,
                fmt::format("its header nests brackets more than {} deep", deepest),
                "save the array with a flatter type.");
    }
    if (take("(")) return sequence(Literal::Kind::tuple, ")", depth);
    if (take("[")) return sequence(Literal::Kind::list, "]", depth);
    if (take("{")) return sequence(Literal::Kind::dictionary, "}", depth);
    if (take("True")) return {.kind = Literal::Kind::truth, .number = 1};
    if (take("False")) return {.kind = Literal::Kind::truth};
    // Python 2 wrote u'name' and 3L.
    if (take("'") || take("u'")) return string('\'');
    if (take("\"") || take("u\"")) return string('"');
    Literal literal{.kind = Literal::Kind::number};
    const auto [end, status] = std::from_chars(rest_.data(), rest_.data() + rest_.size(), literal.number);
    if (status == std::errc::invalid_argument) reject("a string, a bracket or a number from zero up");
    if (status == std::errc::result_out_of_range) literal.number = unlimited;
    rest_.remove_prefix(end - rest_.data());
    take("L");
    return literal;
  }

  Literal sequence(Literal::Kind kind, std::string_view closer, int depth) {
    Literal literal{.kind = kind};
    while (!take(closer)) {
      literal.items.push_back(value(depth + 1));
      if (kind == Literal::Kind::dictionary) {
        if (!take(":")) reject("a colon");
        literal.items.push_back(value(depth + 1));
      }
      if (!take(",") && !rest_.starts_with(closer)) reject("a comma or a closing bracket");
    }
    return literal;
  }

  char next_in_string() {
    if (rest_.empty()) reject("a closing quote");
    const char letter = rest_.front();
    rest_.remove_prefix(1);
    return letter;
  }

  Literal string(char quote) {
    Literal literal;
    for (char letter = next_in_string(); letter != quote; letter = next_in_string()) {
      if (letter == '\\') {
        literal.text += in_utf8(escaped());
      } else if (encoding_ == Encoding::latin1 && static_cast<unsigned char>(letter) >= 0x80) {
        literal.text += in_utf8(static_cast<unsigned char>(letter));
      } else {
        literal.text += letter;
      }
    }
    return literal;
  }

  [[nodiscard]] std::string in_utf8(std::uint32_t code_point) const {
    return decode_text(as_text(std::as_bytes(std::span(&code_point, 1))), "UCS-4LE", place_.name);
  }

  std::uint32_t escaped() {
    const char letter = next_in_string();
    if (const std::size_t index = std::string_view("nrt\\'\"").find(letter);
        index != std::string_view::npos) {
      return static_cast<unsigned char>("\n\r\t\\'\""[index]);
    }
    const std::size_t digits = letter == 'x' ? 2 : letter == 'u' ? 4 : letter == 'U' ? 8 : 0;
    std::uint32_t code_point = 0;
    if (digits == 0 || digits > rest_.size() ||
        std::from_chars(rest_.data(), rest_.data() + digits, code_point, 16).ptr != rest_.data() + digits ||
        code_point > 0x10ffff) {
      reject("a valid escape");
    }
    rest_.remove_prefix(digits);
    return code_point;
  }

  const Place& place_;
  std::string_view rest_;
  Encoding encoding_;
};

}  // namespace

Literal parse_literal(const Place& place, std::string_view text, Encoding encoding) {
  return LiteralParser(place, text, encoding).whole();
}

std::string string_literal(std::string_view text) {
  std::string literal = "'";
  for (const char letter : text) {
    if (const auto byte = static_cast<unsigned char>(letter);
        byte < ' ' || letter == '\'' || letter == '\\') {
      literal += fmt::format("\\x{:02x}", byte);
    } else {
      literal += letter;
    }
  }
  return literal + "'";
}

}  // namespace clfit::io
