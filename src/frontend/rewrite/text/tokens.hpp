// Finds the punctuation that the typed tree leaves out, such as a call's commas and a statement's semicolon.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>
#include <utility>
#include <vector>

#include "frontend/tree/tree.hpp"

namespace clfit::frontend::rewriting {

/// What lies between a pair of parentheses.
struct Parenthesized {
  tree::Span inside;
  /// Its parts, without the separators between them. It has one empty part if it is empty.
  std::vector<tree::Span> parts;
};

class Tokens {
 public:
  /// The text is preprocessed, and must outlive this.
  explicit Tokens(std::string_view text);

  [[nodiscard]] Parenthesized arguments_of(const tree::Node& call) const;
  /// The condition of an if, a loop or a switch, or the three parts that follow a `for`.
  [[nodiscard]] Parenthesized header_of(const tree::Node& statement) const;
  /// Includes the statement's attributes, loop pragmas, parentheses and semicolon.
  [[nodiscard]] tree::Span extent_of(const tree::Node& statement) const;
  /// Lists each word that an opening parenthesis follows, outside attributes, with what is in the
  /// parentheses.
  [[nodiscard]] std::vector<std::pair<std::string_view, tree::Span>> calls() const;
  /// The directives within braces that must stay at the start of their block, such as FP_CONTRACT.
  [[nodiscard]] std::vector<tree::Span> block_pragmas() const;

 private:
  struct Token {
    tree::Span span;
    char first = 0;
    std::size_t partner = 0;  ///< For a bracket, the index of the other one.
  };

  /// The index of the first token that begins at or after `position`.
  [[nodiscard]] std::size_t index_at(std::uint32_t position) const;
  [[nodiscard]] std::string_view text_of(std::size_t index) const;
  [[nodiscard]] Parenthesized split(std::size_t opening, char separator) const;
  [[nodiscard]] bool precedes_statement(std::size_t index) const;

  std::string_view text_;
  std::vector<Token> tokens_;
};

}  // namespace clfit::frontend::rewriting
