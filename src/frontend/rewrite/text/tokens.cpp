#include "frontend/rewrite/text/tokens.hpp"

#include <algorithm>

namespace clfit::frontend::rewriting {
namespace {

bool is_in_word(char c) {
  const bool is_letter =
      (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || static_cast<unsigned char>(c) > 127;
  return is_letter || (c >= '0' && c <= '9') || c == '_' || c == '$';
}

bool is_opening(char c) { return c == '(' || c == '[' || c == '{'; }

std::size_t end_of_token(std::string_view text, std::size_t begin) {
  const char first = text[begin];
  std::size_t end = begin + 1;
  if (first == '#') return std::min(text.find('\n', begin), text.size());
  if (first == '"' || first == '\'') {
    while (end < text.size() && text[end] != first) end += text[end] == '\\' ? 2 : 1;
    return std::min(end + 1, text.size());
  }
  while (is_in_word(first) && end < text.size() && is_in_word(text[end])) ++end;
  return end;
}

bool is_block_pragma(std::string_view directive) {
  return directive.starts_with("#pragma OPENCL") || directive.starts_with("#pragma STDC") ||
         directive.starts_with("#pragma clang fp") || directive.starts_with("#pragma float_control");
}

}  // namespace

Tokens::Tokens(std::string_view text) : text_(text) {
  std::vector<std::size_t> open;
  constexpr std::string_view blanks = " \t\r\n\f\v";
  for (std::size_t begin = text.find_first_not_of(blanks); begin < text.size();) {
    const std::size_t end = end_of_token(text, begin);
    Token token{{static_cast<std::uint32_t>(begin), static_cast<std::uint32_t>(end)}, text[begin]};
    if (is_opening(token.first)) open.push_back(tokens_.size());
    if ((token.first == ')' || token.first == ']' || token.first == '}') && !open.empty()) {
      token.partner = open.back();
      tokens_[open.back()].partner = tokens_.size();
      open.pop_back();
    }
    if (token.first != '#' || (!open.empty() && is_block_pragma(text.substr(begin, end - begin))))
      tokens_.push_back(token);
    begin = text.find_first_not_of(blanks, end);
  }
}

std::size_t Tokens::index_at(std::uint32_t position) const {
  const auto is_before = [&](const Token& token) { return token.span.begin < position; };
  return static_cast<std::size_t>(std::partition_point(tokens_.begin(), tokens_.end(), is_before) -
                                  tokens_.begin());
}

std::string_view Tokens::text_of(std::size_t index) const {
  const tree::Span& span = tokens_.at(index).span;
  return text_.substr(span.begin, span.end - span.begin);
}

Parenthesized Tokens::split(std::size_t opening, char separator) const {
  const std::size_t closing = tokens_.at(opening).partner;
  Parenthesized result{.inside = {tokens_[opening].span.end, tokens_[closing].span.begin}};
  std::uint32_t begin = result.inside.begin;
  for (std::size_t index = opening + 1; index < closing; ++index) {
    const Token& token = tokens_[index];
    if (is_opening(token.first)) index = token.partner;
    if (token.first != separator) continue;
    result.parts.push_back({begin, token.span.begin});
    begin = token.span.end;
  }
  result.parts.push_back({begin, result.inside.end});
  return result;
}

Parenthesized Tokens::arguments_of(const tree::Node& call) const {
  return split(tokens_.at(index_at(call.span.end) - 1).partner, ',');
}

Parenthesized Tokens::header_of(const tree::Node& statement) const {
  // A do loop ends with its parentheses and a semicolon.
  const bool is_at_end = statement.kind == tree::Node::Kind::do_loop;
  return split(
      is_at_end ? tokens_.at(index_at(statement.span.end) - 2).partner : index_at(statement.span.begin) + 1,
      ';');
}

bool Tokens::precedes_statement(std::size_t index) const {
  const Token& token = tokens_.at(index);
  if (token.first == ')') {
    const std::string_view keyword = text_of(token.partner - 1);
    return keyword == "if" || keyword == "for" || keyword == "while" || keyword == "switch";
  }
  return std::string_view(";{}:#").find(token.first) != std::string_view::npos || text_of(index) == "else" ||
         text_of(index) == "do";
}

tree::Span Tokens::extent_of(const tree::Node& statement) const {
  std::size_t before = index_at(statement.span.begin) - 1;
  while (!precedes_statement(before))
    before = (tokens_[before].first == ')' ? tokens_[before].partner : before) - 1;
  tree::Span extent{tokens_[before].span.end, statement.span.end};
  if (statement.type != nullptr) {
    std::size_t semicolon = index_at(statement.span.end);
    while (tokens_.at(semicolon).first != ';') ++semicolon;
    extent.end = tokens_[semicolon].span.end;
  }
  return extent;
}

std::vector<std::pair<std::string_view, tree::Span>> Tokens::calls() const {
  std::vector<std::pair<std::string_view, tree::Span>> calls;
  for (std::size_t index = 1; index < tokens_.size(); ++index) {
    const Token& opening = tokens_[index];
    if (opening.first != '(' || !is_in_word(tokens_[index - 1].first)) continue;
    const std::string_view word = text_of(index - 1);
    calls.emplace_back(word, tree::Span{opening.span.end, tokens_[opening.partner].span.begin});
    if (word.starts_with("__attribute")) index = opening.partner;
  }
  return calls;
}

std::vector<tree::Span> Tokens::block_pragmas() const {
  std::vector<tree::Span> spans;
  for (const Token& token : tokens_) {
    if (token.first == '#') spans.push_back(token.span);
  }
  return spans;
}

}  // namespace clfit::frontend::rewriting
