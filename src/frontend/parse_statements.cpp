#include <algorithm>
#include <utility>

#include "base/error.hpp"
#include "frontend/parser.hpp"

namespace clfit::frontend {

void parse(Unit& unit) { Parser(unit).parse_program(); }

void Parser::parse_program() {
  while (!peek().is_end()) {
    const std::size_t start = at_;
    try {
      if (!accept(";")) parse_declaration();
    } catch (const NotUnderstood&) {
      move_to(start);
      skip_declaration();
    }
  }
}

void Parser::move_to(std::size_t position) {
  constexpr std::size_t free_tokens = 100'000;
  reread_tokens_ += at_ - std::min(at_, position);
  at_ = position;
  if (reread_tokens_ <= free_tokens + 4 * tokens_.size()) return;
  refuse(FindingId::source_too_large,
         "the program's brackets do not match, or nest too deeply, in too many places.",
         "check that it is OpenCL C.", unit_.stream.where(tokens_[std::min(at_, tokens_.size() - 1)]));
}

void Parser::skip_group() {
  int depth = 0;
  do {
    const Token& token = peek();
    if (token.is_end()) return;
    if (token.is("(") || token.is("[") || token.is("{")) ++depth;
    if (token.is(")") || token.is("]") || token.is("}")) --depth;
    ++at_;
  } while (depth > 0);
}

/// A helper function with a signature that was not understood is still recorded, since kernels reach it.
void Parser::skip_declaration() {
  Function function{.result = unknown_type_, .first_token = at_};
  while (!peek().is_end() && !accept(";")) {
    if (peek().is("{") && function.close_token != 0 && tokens_[at_ - 1].is(")")) {
      function.body_token = at_;
      skip_group();
      function.end_token = at_;
      unit_.definitions[function.name].push_back(&unit_.functions.emplace_back(function));
      return;
    }
    const bool is_name = peek().is_identifier() && peek(1).is("(") && !peek().text.starts_with("__attribute");
    if (is_name) {
      function.name_token = at_;
      function.name = take().text;
    }
    skip_group();
    if (is_name) function.close_token = at_ - 1;
  }
}

const Parser::Symbol* Parser::find_symbol(std::string_view name) const {
  for (auto scope = scopes_.rbegin(); scope != scopes_.rend(); ++scope) {
    if (const auto entry = scope->symbols.find(name); entry != scope->symbols.end()) return &entry->second;
  }
  return nullptr;
}

const Statement* Parser::parse_declaration() {
  const std::size_t first_token = at_;
  const Specifiers specifiers = parse_specifiers();
  const Type* base = keep(specifiers.type);
  Statement block;
  while (!peek().is(";")) {
    const Declarator declarator = parse_declarator(base);
    if (declarator.name.empty()) throw NotUnderstood{};
    if (specifiers.is_typedef) {
      declare_type(declarator, specifiers);
    } else if (!declarator.is_function) {
      block.children.push_back(declare_variable(declarator));
    } else if (Function& function = declare_function(declarator, specifiers, first_token);
               peek().is("{") && function_ == nullptr) {
      parse_body(function);
      return nullptr;
    }
    if (!accept(",")) break;
  }
  expect(";");
  return block.children.size() == 1 ? block.children[0] : keep(std::move(block));
}

void Parser::declare_type(const Declarator& declarator, const Specifiers& specifiers) {
  Type type = *declarator.type;
  for (const Attributes& attributes : {specifiers.attributes, declarator.attributes}) {
    if (attributes.alignment_bytes != 0) type.alignment_bytes = attributes.alignment_bytes;
    if (attributes.vector_lanes != 0) type.lanes = attributes.vector_lanes;
  }
  if (type.form == Type::Form::record) type.spelling = declarator.name;
  if (type.element != nullptr && type.element->record != nullptr && type.element->spelling.empty()) {
    Type element = *type.element;
    const std::string name(declarator.name);
    element.spelling = "__typeof__(**(" + name + "*)0)";
    type.element = keep(std::move(element));
  }
  scopes_.back().symbols[declarator.name] = {.type_name = keep(std::move(type))};
}

Function& Parser::declare_function(const Declarator& declarator, const Specifiers& specifiers,
                                   std::size_t first_token) {
  Function& function = unit_.functions.emplace_back(
      Function{.name = declarator.name,
               .result = declarator.type,
               .is_kernel = specifiers.is_kernel,
               .required_local_size = specifiers.attributes.required_local_size
                                          ? specifiers.attributes.required_local_size
                                          : declarator.attributes.required_local_size,
               .parameter_count = declarator.parameters.size(),
               .variables = declarator.parameters,
               .first_token = first_token,
               .name_token = declarator.name_token,
               .close_token = declarator.close_token});
  Symbol& symbol = scopes_.front().symbols[function.name];
  if (const Function* earlier = symbol.function) {
    function.is_kernel = function.is_kernel || earlier->is_kernel;
    if (!function.required_local_size) function.required_local_size = earlier->required_local_size;
  }
  symbol = {.function = &function};
  return function;
}

const Statement* Parser::declare_variable(const Declarator& declarator) {
  Variable& variable = unit_.variables.emplace_back(
      Variable{.name = declarator.name, .type = declarator.type, .name_token = declarator.name_token});
  if (function_ != nullptr) {
    variable.slot = static_cast<int>(function_->variables.size());
    function_->variables.push_back(&variable);
  }
  scopes_.back().symbols[variable.name] = {.variable = &variable};
  const Expression* value = accept("=") ? parse_initial_value() : nullptr;
  if (value != nullptr) {
    if (variable.type->form == Type::Form::array && tokens_[variable.name_token + 1].is("[") &&
        tokens_[variable.name_token + 2].is("]")) {
      Type sized = *variable.type;
      sized.count = listed_count(*sized.element, *value);
      variable.type = keep(std::move(sized));
    }
    value = cast(variable.type, value);
  }
  const bool is_fixed = variable.type->is_const || variable.type->space == AddressSpace::constant;
  if (is_fixed && value != nullptr && value->kind == Expression::Kind::constant)
    variable.constant = value->value;
  if (is_fixed && value != nullptr && !variable.type->is_integral()) keep_table(variable, *value);
  return keep(Statement{.kind = Statement::Kind::declare, .expression = value, .variable = &variable});
}

const Expression* Parser::parse_initial_value() {
  if (function_ != nullptr || !peek().is("{")) return parse_initialiser();
  // Tables can be huge, and those of indices are not.
  constexpr std::size_t max_table_tokens = 10'000;
  const std::size_t start = at_;
  skip_group();
  if (at_ - start > max_table_tokens) return nullptr;
  const std::size_t end = std::exchange(at_, start);
  const Expression* list = nullptr;
  try {
    list = parse_initialiser();
  } catch (const NotUnderstood&) {
    list = nullptr;
  }
  move_to(end);
  return list;
}

void Parser::keep_table(Variable& variable, const Expression& value) {
  Table table = table_of(*variable.type, value);
  // A function's own constant may be made of values that only a work-item knows.
  const bool is_shared = function_ == nullptr || variable.type->space == AddressSpace::constant;
  if (table.entries.empty() || (!is_shared && !table.is_complete)) return;
  table.index = unit_.tables.size();
  variable.table = &unit_.tables.emplace_back(std::move(table));
}

void Parser::parse_body(Function& function) {
  function.body_token = at_;
  skip_group();
  function.end_token = std::exchange(at_, function.body_token);
  unit_.definitions[function.name].push_back(&function);
  function_ = &function;
  scopes_.emplace_back();
  for (std::size_t slot = 0; slot < function.parameter_count; ++slot) {
    function.variables[slot]->slot = static_cast<int>(slot);
    scopes_.back().symbols[function.variables[slot]->name] = {.variable = function.variables[slot]};
  }
  try {
    function.body = parse_block();
  } catch (const NotUnderstood&) {
    function.body = nullptr;
  }
  scopes_.resize(1);
  function_ = nullptr;
  move_to(function.end_token);
}

const Statement* Parser::parse_block() {
  expect("{");
  scopes_.emplace_back();
  Statement block;
  while (!accept("}")) block.children.push_back(parse_statement());
  scopes_.pop_back();
  return keep(std::move(block));
}

const Expression* Parser::parse_parenthesised() {
  expect("(");
  const Expression* expression = parse_expression();
  expect(")");
  return expression;
}

const Statement* Parser::parse_for() {
  expect("(");
  scopes_.emplace_back();
  const Statement* start = parse_statement();
  Statement loop{.kind = Statement::Kind::loop};
  if (!peek().is(";")) loop.expression = parse_expression();
  expect(";");
  if (!peek().is(")")) loop.step = parse_expression();
  expect(")");
  loop.children = {parse_statement()};
  scopes_.pop_back();
  return keep(Statement{.children = {start, keep(std::move(loop))}});
}

const Statement* Parser::parse_statement() {
  using Kind = Statement::Kind;
  const Nested nested(*this);
  Attributes ignored;
  parse_attributes(ignored);
  if (peek().is("{")) return parse_block();
  if (accept("for")) return parse_for();
  if (peek().is("asm") || peek().text.starts_with("__asm")) throw NotUnderstood{};
  if (peek().is("if") || peek().is("while") || peek().is("switch")) {
    const Token& keyword = take();
    Statement statement{.kind = keyword.is("if")      ? Kind::branch
                                : keyword.is("while") ? Kind::loop
                                                      : Kind::select,
                        .expression = parse_parenthesised()};
    statement.children.push_back(parse_statement());
    if (keyword.is("if"))
      statement.children.push_back(accept("else") ? parse_statement() : keep(Statement{}));
    return keep(std::move(statement));
  }
  if (peek().is("case") || (peek().is_identifier() && peek(1).is(":"))) {
    const Token& name = take();
    const Expression* value = name.is("case") ? parse_conditional() : nullptr;
    expect(":");
    if (!name.is("case") && !name.is("default")) return parse_statement();
    return keep(Statement{.kind = Kind::label, .expression = value});
  }
  Statement statement;
  if (accept("do")) {
    statement = {.kind = Kind::do_loop, .children = {parse_statement()}};
    expect("while");
    statement.expression = parse_parenthesised();
  } else if (accept("break")) {
    statement.kind = Kind::leave;
  } else if (accept("continue")) {
    statement.kind = Kind::next;
  } else if (accept("goto")) {
    statement.kind = Kind::jump;
    take();
  } else if (accept("return")) {
    statement.kind = Kind::give_back;
    if (!peek().is(";")) statement.expression = cast(function_->result, parse_expression());
  } else if (starts_declaration()) {
    return parse_declaration();
  } else if (!peek().is(";")) {
    statement = {.kind = Kind::evaluate, .expression = parse_expression()};
  }
  expect(";");
  return keep(std::move(statement));
}

}  // namespace clfit::frontend
