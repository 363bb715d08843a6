// The syntax tree. It keeps what bears on addresses and on control, and forgets the rest.
#pragma once

#include <deque>
#include <map>

#include "frontend/builtins.hpp"
#include "frontend/integers.hpp"
#include "frontend/tables.hpp"
#include "frontend/token.hpp"
#include "frontend/types.hpp"

namespace clfit::frontend {

struct Function;

struct Variable {
  std::string_view name;
  const Type* type = nullptr;
  std::size_t name_token = 0;
  int slot = -1;  ///< Its place among its function's variables, parameters first; -1 at program scope.
  bool is_reassigned = false;
  bool is_address_taken = false;
  bool is_used = false;
  std::optional<std::int64_t> constant;  ///< Of a const integer.
  const Table* table = nullptr;          ///< Of an array, a struct or a vector that never changes.
};

struct Expression {
  enum class Kind : std::uint8_t {
    constant,     ///< `value`.
    untracked,    ///< A float, a string, a list, a name that the device defines. Operands are evaluated.
                  ///< `value` is 1 for a list of initialisers without designators.
    variable,     ///< `variable`.
    dereference,  ///< a[i] is *(a + i).
    member,       ///< Of a struct or a vector: `value` bytes into it, or -1 if unknown.
    address_of,
    cast,
    binary,       ///< `op`. Unary operators are spelled with it too: -a is 0 - a.
    conditional,  ///< a ? b : c
    comma,
    assign,
    update,  ///< a op= b; ++a is a += 1, and `value` is 1 if it yields the old value.
    call,    ///< Of `callees`, or if there are none, of `builtin`.
  };

  Kind kind = Kind::untracked;
  Operator op = Operator::add;
  Builtin builtin = Builtin::unknown;
  int height = 1;
  const Type* type = nullptr;
  std::int64_t value = 0;
  Variable* variable = nullptr;
  const std::vector<const Function*>* callees = nullptr;  ///< The definitions of that name.
  const Token* token = nullptr;                           ///< A call's name; else a token near by.
  std::vector<const Expression*> operands;
};

struct Statement {
  enum class Kind : std::uint8_t {
    block,      ///< `children`.
    evaluate,   ///< `expression`.
    declare,    ///< `variable`, with `expression` or none.
    branch,     ///< if (expression) children[0] else children[1]
    loop,       ///< while (expression) { children[0]; step; }, where either expression may be null.
    do_loop,    ///< do children[0] while (expression)
    select,     ///< switch (expression) children[0]
    label,      ///< case expression: or, with none, default:
    leave,      ///< break
    next,       ///< continue
    give_back,  ///< return, with `expression` or none.
    jump,       ///< goto
  };

  Kind kind = Kind::block;
  const Expression* expression = nullptr;
  const Expression* step = nullptr;
  const Variable* variable = nullptr;
  std::vector<const Statement*> children;
};

/// A definition or a prototype. Positions are indices into the program's tokens.
struct Function {
  std::string_view name;
  const Type* result = nullptr;
  bool is_kernel = false;
  std::optional<std::array<std::size_t, 3>> required_local_size;
  std::size_t parameter_count = 0;
  std::vector<Variable*> variables;  ///< By slot.
  const Statement* body = nullptr;   ///< Null for a prototype, and for a body that could not be parsed.

  std::size_t first_token = 0;
  std::size_t name_token = 0;
  std::size_t close_token = 0;  ///< The ) after the parameters.
  std::size_t body_token = 0;   ///< The {, or 0 for a prototype.
  std::size_t end_token = 0;    ///< Just past the }.
};

struct Unit {
  TokenStream stream;
  std::deque<Function> functions;
  std::map<std::string_view, std::vector<const Function*>> definitions;  ///< By name; several if overloaded.

  // What the tree points into.
  std::deque<Type> types;
  std::deque<Record> records;
  std::deque<Variable> variables;
  std::deque<Table> tables;
  std::deque<Expression> expressions;
  std::deque<Statement> statements;

  /// Null if `name` has no definition.
  [[nodiscard]] const std::vector<const Function*>* definitions_of(std::string_view name) const {
    const auto entry = definitions.find(name);
    return entry == definitions.end() || entry->second.empty() ? nullptr : &entry->second;
  }
};

/// Fills `unit` from its stream, skipping what it does not understand.
void parse(Unit& unit);

/// The definition of a kernel that the program is known to have.
const Function& kernel_definition(const Unit& unit, std::string_view name);

/// `start` and every function named in a body that it reaches. This needs no parsed bodies.
std::vector<const Function*> reachable_functions(const Unit& unit, const Function& start);

KernelFacts find_facts(const Unit& unit, const Function& kernel);

}  // namespace clfit::frontend
