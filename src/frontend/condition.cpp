#include "frontend/integers.hpp"
#include "frontend/preprocessor.hpp"

namespace clfit::frontend {
namespace {

/// Works in 64 bits throughout. `live` is false inside an operand that is skipped.
class Condition {
 public:
  explicit Condition(std::span<const Token> tokens) : tokens_(tokens) {}

  std::optional<bool> evaluate() {
    const Integer result = choice(true);
    if (malformed_ || !tokens_.empty()) return std::nullopt;
    return result.value != 0;
  }

 private:
  bool accept(std::string_view spelling) {
    if (malformed_ || tokens_.empty() || !tokens_[0].is(spelling)) return false;
    tokens_ = tokens_.subspan(1);
    return true;
  }
  void require(bool holds) { malformed_ = malformed_ || !holds; }

  Integer choice(bool live) {
    Integer result = binary(1, live);
    if (!accept("?")) return result;
    require(++depth_ <= max_nesting);
    const Integer yes = choice(live && result.value != 0);
    require(accept(":"));
    const Integer no = choice(live && result.value == 0);
    --depth_;
    return {result.value != 0 ? yes.value : no.value, working_kind(Operator::add, yes.kind, no.kind)};
  }

  Integer binary(int min_precedence, bool live) {
    Integer left = unary(live);
    while (!malformed_ && !tokens_.empty()) {
      const BinaryOperator* entry = find_binary_operator(tokens_[0].text);
      if (entry == nullptr || entry->precedence < min_precedence) break;
      tokens_ = tokens_.subspan(1);
      const bool decided = entry->op == (left.value == 0 ? Operator::logical_and : Operator::logical_or);
      const Integer right = binary(entry->precedence + 1, live && !decided);
      const TypeKind kind = working_kind(entry->op, left.kind, right.kind);
      const auto value = calculate(entry->op, left.value, right.value, kind);
      require(value || !live);
      left = {value.value_or(0), entry->op >= Operator::less ? TypeKind::i64 : kind};
    }
    return left;
  }

  Integer unary(bool live) {
    require(++depth_ <= max_nesting && !tokens_.empty());
    if (malformed_) return {};
    const Token token = tokens_[0];
    tokens_ = tokens_.subspan(1);
    Integer result{token.is("true") ? 1 : 0, TypeKind::i64};
    if (token.is("(")) {
      result = choice(live);
      require(accept(")"));
    } else if (token.is("!")) {
      result.value = unary(live).value == 0 ? 1 : 0;
    } else if (token.is("+") || token.is("-") || token.is("~")) {
      result = unary(live);
      if (token.is("-")) result.value = *calculate(Operator::subtract, 0, result.value, result.kind);
      if (token.is("~")) result.value = ~result.value;
    } else if (const auto literal = integer_literal(token)) {
      const bool has_suffix =
          token.kind == Token::Kind::number && token.text.find_first_of("uU") != std::string_view::npos;
      result = {literal->value, has_suffix || literal->kind == TypeKind::u64 ? TypeKind::u64 : TypeKind::i64};
    } else {
      require(token.is_identifier());
    }
    --depth_;
    return result;
  }

  std::span<const Token> tokens_;
  bool malformed_ = false;
  int depth_ = 0;
};

}  // namespace

std::optional<bool> evaluate_condition(std::span<const Token> tokens) { return Condition(tokens).evaluate(); }

}  // namespace clfit::frontend
