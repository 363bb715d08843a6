#include <algorithm>

#include "base/text.hpp"
#include "frontend/parser.hpp"

namespace clfit::frontend {
namespace {

using Node = Expression::Kind;

/// Long sums are taller than they are nested.
constexpr int max_expression_height = 1000;

bool is_constant(const Expression* expression) { return expression->kind == Node::constant; }

/// The lanes that a swizzle picks: how many, and the first if there is one only.
std::pair<int, int> swizzle_of(std::string_view name, int lanes) {
  if (name == "lo" || name == "hi" || name == "even" || name == "odd") return {(lanes + 1) / 2, -1};
  const std::string letters = lower_case(name);
  const bool by_number = letters[0] == 's';
  const std::size_t count = letters.size() - (by_number ? 1 : 0);
  const std::size_t lane = std::string_view(by_number ? "0123456789abcdef" : "xyzwrgba").find(letters.back());
  return {static_cast<int>(std::min<std::size_t>(count, 16)),
          count != 1 || lane == std::string_view::npos ? -1 : static_cast<int>(by_number ? lane : lane % 4)};
}

}  // namespace

const Expression* Parser::keep(Expression expression) {
  for (const Expression* operand : expression.operands) {
    expression.height = std::max(expression.height, operand->height + 1);
  }
  if (expression.height > max_expression_height) throw NotUnderstood{};
  if (expression.token == nullptr) expression.token = &tokens_[at_ - 1];
  return &unit_.expressions.emplace_back(std::move(expression));
}

const Expression* Parser::constant(std::int64_t value, TypeKind kind) {
  return keep(Expression{.kind = Node::constant, .type = number_type(kind), .value = converted(value, kind)});
}

const Expression* Parser::untracked(const Type* type, std::vector<const Expression*> operands) {
  return keep(Expression{.type = type, .operands = std::move(operands)});
}

const Type* Parser::common_type(Operator op, const Type* left, const Type* right) {
  if (left->is_integral() && right->is_integral())
    return number_type(working_kind(op, left->scalar, right->scalar));
  if (left->is_pointer_like()) return left->form == Type::Form::array ? pointer_to(left->element) : left;
  if (right->is_pointer_like()) return common_type(op, right, left);
  if (left->form == Type::Form::unknown || right->form == Type::Form::unknown) return unknown_type_;
  return std::pair(left->lanes, left->scalar) < std::pair(right->lanes, right->scalar) ? right : left;
}

const Type* Parser::mask_type(const Type& vector) {
  using enum TypeKind;
  const std::size_t lane_bytes = scalar_bytes(vector.scalar);
  const TypeKind kind = lane_bytes == 1 ? i8 : lane_bytes == 2 ? i16 : lane_bytes == 4 ? i32 : i64;
  return keep(Type{.form = Type::Form::number, .scalar = kind, .lanes = vector.lanes});
}

const Expression* Parser::binary(Operator op, const Expression* left, const Expression* right) {
  if (op == Operator::add && right->type->is_pointer_like()) std::swap(left, right);
  const Type* type = common_type(op, left->type, right->type);
  const TypeKind working = type->scalar;
  if (op >= Operator::less) type = type->lanes == 1 ? number_type(TypeKind::i32) : mask_type(*type);
  if ((op == Operator::shift_left || op == Operator::shift_right) && left->type->lanes > 1) type = left->type;
  if (op == Operator::subtract && right->type->is_pointer_like()) type = number_type(TypeKind::i64);
  if (is_constant(left) && is_constant(right)) {
    if (const auto value = calculate(op, left->value, right->value, working))
      return constant(*value, type->scalar);
  }
  return keep(Expression{.kind = Node::binary, .op = op, .type = type, .operands = {left, right}});
}

const Expression* Parser::cast(const Type* type, const Expression* operand) {
  if (is_constant(operand) && type->is_integral()) return constant(operand->value, type->scalar);
  if (type->form == Type::Form::number && same_representation(*type, *operand->type)) return operand;
  return keep(Expression{.kind = Node::cast, .type = type, .operands = {operand}});
}

const Expression* Parser::dereference(const Expression* pointer) {
  const Type* type = pointer->type->is_pointer_like() ? pointer->type->element : unknown_type_;
  return keep(Expression{.kind = Node::dereference, .type = type, .operands = {pointer}});
}

const Expression* Parser::member(const Expression* object, std::string_view name) {
  Type type;
  std::int64_t offset_bytes = -1;
  if (object->type->form == Type::Form::number) {
    const auto [count, lane] = swizzle_of(name, object->type->lanes);
    type = {.form = Type::Form::number,
            .scalar = object->type->scalar,
            .lanes = static_cast<std::uint8_t>(count)};
    if (lane >= 0) offset_bytes = lane * static_cast<std::int64_t>(size_of(type));
  } else if (const Record* record = object->type->record) {
    if (const std::optional<Member> found = find_member(*record, name)) {
      type = *found->type;
      if (record->size_bytes != 0) offset_bytes = static_cast<std::int64_t>(found->offset_bytes);
    }
  }
  type.space = object->type->space;
  return keep(Expression{
      .kind = Node::member, .type = keep(std::move(type)), .value = offset_bytes, .operands = {object}});
}

/// Completes an assignment or an update of its first operand.
const Expression* Parser::modify(Expression expression) {
  const Expression* target = expression.operands[0];
  if (target->kind == Node::variable) target->variable->is_reassigned = true;
  if (expression.kind == Node::assign) expression.operands[1] = cast(target->type, expression.operands[1]);
  expression.type = target->type;
  return keep(std::move(expression));
}

std::optional<std::int64_t> Parser::parse_constant() {
  const Expression* expression = parse_conditional();
  return is_constant(expression) ? std::optional(expression->value) : std::nullopt;
}

const Expression* Parser::parse_expression() {
  const Expression* first = parse_assignment();
  if (!peek().is(",")) return first;
  Expression list{.kind = Node::comma, .operands = {first}};
  while (accept(",")) list.operands.push_back(parse_assignment());
  list.type = list.operands.back()->type;
  return keep(std::move(list));
}

const Expression* Parser::parse_initialiser() {
  const Nested nested(*this);
  if (!accept("{")) return parse_assignment();
  Expression list{.type = unknown_type_, .value = 1};
  while (!accept("}")) {
    if (peek().is(".") || peek().is("[")) {
      list.value = 0;
      while (!take().is("=")) {
      }
    }
    list.operands.push_back(parse_initialiser());
    if (!peek().is("}")) expect(",");
  }
  return keep(std::move(list));
}

const Expression* Parser::parse_assignment() {
  const Nested nested(*this);
  const Expression* left = parse_conditional();
  if (accept("=")) return modify({.kind = Node::assign, .operands = {left, parse_assignment()}});
  const std::string_view text = peek().text;
  const BinaryOperator* entry =
      text.ends_with('=') ? find_binary_operator(text.substr(0, text.size() - 1)) : nullptr;
  if (entry == nullptr) return left;
  ++at_;
  return modify({.kind = Node::update, .op = entry->op, .operands = {left, parse_assignment()}});
}

const Expression* Parser::parse_conditional() {
  const Expression* condition = parse_binary(1);
  if (!accept("?")) return condition;
  const Nested nested(*this);
  const Expression* yes = parse_expression();
  expect(":");
  const Expression* no = parse_conditional();
  const Type* type = common_type(Operator::add, yes->type, no->type);
  if (is_constant(condition)) return cast(type, condition->value != 0 ? yes : no);
  return keep(Expression{
      .kind = Node::conditional, .type = type, .operands = {condition, cast(type, yes), cast(type, no)}});
}

const Expression* Parser::parse_binary(int min_precedence) {
  const Expression* left = parse_unary();
  for (;;) {
    const BinaryOperator* entry = find_binary_operator(peek().text);
    if (entry == nullptr || entry->precedence < min_precedence) return left;
    ++at_;
    left = binary(entry->op, left, parse_binary(entry->precedence + 1));
  }
}

const Expression* Parser::parse_unary() {
  const Nested nested(*this);
  if (accept("+")) return parse_unary();
  if (accept("*")) return dereference(parse_unary());
  if (accept("-")) return binary(Operator::subtract, constant(0), parse_unary());
  if (accept("~")) return binary(Operator::subtract, constant(-1), parse_unary());
  if (accept("!")) return binary(Operator::equal, constant(0), parse_unary());
  if (peek().is("++") || peek().is("--")) {
    const Operator op = take().is("++") ? Operator::add : Operator::subtract;
    return modify({.kind = Node::update, .op = op, .operands = {parse_unary(), constant(1)}});
  }
  if (accept("&")) {
    const Expression* object = parse_unary();
    if (object->kind == Node::variable)
      object->variable->is_address_taken = object->variable->is_reassigned = true;
    return keep(Expression{.kind = Node::address_of, .type = pointer_to(object->type), .operands = {object}});
  }
  if (peek().is("sizeof") || peek().is("vec_step") || peek().is("_Alignof") ||
      peek().text.starts_with("__alignof")) {
    return parse_size_query();
  }
  if (!peek().is("(") || !starts_type(1)) return parse_postfix(parse_primary());
  ++at_;
  const Type* type = parse_type_name();
  expect(")");
  if (peek().is("{")) return parse_postfix(cast(type, parse_initialiser()));
  if (type->lanes > 1 && peek().is("(") && !starts_type(1)) {
    const Expression* inside = parse_primary();
    return parse_postfix(cast(type, inside->kind == Node::comma ? inside : parse_postfix(inside)));
  }
  return cast(type, parse_unary());
}

const Expression* Parser::parse_size_query() {
  const Token& query = take();
  const Type* type = nullptr;
  if (peek().is("(") && starts_type(1)) {
    ++at_;
    type = parse_type_name();
    expect(")");
  } else {
    type = parse_unary()->type;
  }
  if (size_of(*type) == 0) return untracked(number_type(TypeKind::u64));
  if (query.is("vec_step")) return constant(type->lanes == 3 ? 4 : type->lanes);
  return constant(static_cast<std::int64_t>(query.is("sizeof") ? size_of(*type) : alignment_of(*type)),
                  TypeKind::u64);
}

const Expression* Parser::parse_postfix(const Expression* operand) {
  for (;;) {
    if (accept("[")) {
      const Expression* index = parse_expression();
      expect("]");
      if (operand->type->form == Type::Form::number && operand->type->lanes > 1) {
        const Type* lane = number_type(operand->type->scalar);
        operand =
            keep(Expression{.kind = Node::member, .type = lane, .value = -1, .operands = {operand, index}});
      } else {
        operand = dereference(binary(Operator::add, operand, index));
      }
    } else if (accept(".")) {
      operand = member(operand, take().text);
    } else if (accept("->")) {
      operand = dereference(operand);
      operand = member(operand, take().text);
    } else if (peek().is("++") || peek().is("--")) {
      const Operator op = take().is("++") ? Operator::add : Operator::subtract;
      operand = modify({.kind = Node::update, .op = op, .value = 1, .operands = {operand, constant(1)}});
    } else {
      return operand;
    }
  }
}

const Expression* Parser::parse_primary() {
  if (peek().is("(")) return parse_parenthesised();
  const Token& token = take();
  if (const std::optional<Integer> literal = integer_literal(token))
    return constant(literal->value, literal->kind);
  if (token.kind == Token::Kind::number) return untracked(number_type(TypeKind::f32));
  if (token.kind == Token::Kind::string) {
    while (peek().kind == Token::Kind::string) ++at_;
    return untracked(unknown_type_);
  }
  if (!token.is_identifier()) throw NotUnderstood{};
  if (peek().is("(")) return parse_call(token);
  const Symbol* symbol = find_symbol(token.text);
  if (symbol == nullptr && (token.is("true") || token.is("false") || token.is("NULL"))) {
    return token.is("true") ? constant(1, TypeKind::boolean) : constant(0);
  }
  if (symbol == nullptr) return untracked(unknown_type_);
  Variable* variable = symbol->variable;
  if (variable == nullptr) throw NotUnderstood{};
  variable->is_used = true;
  if (variable->constant) return constant(*variable->constant, variable->type->scalar);
  return keep(Expression{.kind = Node::variable, .type = variable->type, .variable = variable});
}

const Expression* Parser::parse_call(const Token& name) {
  Expression call{.kind = Node::call, .builtin = classify_builtin(name.text), .token = &name};
  if (name.text.ends_with("offsetof")) {
    skip_group();
    return untracked(number_type(TypeKind::u64));
  }
  expect("(");
  while (!accept(")")) {
    if (!call.operands.empty()) expect(",");
    call.operands.push_back(parse_assignment());
  }
  call.callees = &unit_.definitions[name.text];
  const Symbol* symbol = find_symbol(name.text);
  const Function* declared = symbol != nullptr ? symbol->function : nullptr;
  call.type = declared == nullptr        ? result_type(call)
              : call.callees->size() > 1 ? unknown_type_
                                         : declared->result;
  return keep(std::move(call));
}

const Type* Parser::result_type(const Expression& call) {
  if (is_work_item_function(call.builtin)) {
    return number_type(call.builtin == Builtin::work_dim ? TypeKind::u32 : TypeKind::u64);
  }
  if (call.operands.empty()) return unknown_type_;
  const Type* first = call.operands[0]->type;
  if (call.builtin == Builtin::convert || call.builtin == Builtin::as_type) {
    const std::string_view name = call.token->text.substr(call.token->text.find('_') + 1);
    return keep(builtin_number_type(name.substr(0, name.find('_'))).value_or(Type{}));
  }
  if (call.builtin == Builtin::abs && first->is_integral() && is_signed_integer(first->scalar)) {
    return number_type(unsigned_kind(first->scalar));
  }
  if (call.builtin == Builtin::abs && first->is_integer_vector())
    return keep(
        Type{.form = Type::Form::number, .scalar = unsigned_kind(first->scalar), .lanes = first->lanes});
  if (call.builtin == Builtin::any || call.builtin == Builtin::all) return number_type(TypeKind::i32);
  if (call.builtin == Builtin::select) {
    // With other arguments, the choice among its overloads is the compiler's.
    const bool is_plain = call.operands.size() == 3 && is_integer(first->scalar) &&
                          same_representation(*first, *call.operands[1]->type) &&
                          call.operands[2]->type->lanes == first->lanes &&
                          size_of(*call.operands[2]->type) <= size_of(*first);
    return is_plain ? first : unknown_type_;
  }
  if (call.builtin >= Builtin::min) return common_type(Operator::add, first, call.operands.back()->type);
  const bool is_atomic = call.builtin == Builtin::atomic || call.builtin == Builtin::atomic_load;
  return is_atomic && first->is_pointer_like() ? first->element : unknown_type_;
}

}  // namespace clfit::frontend
