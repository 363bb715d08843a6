// A recursive-descent parser. Its parts are parse_types.cpp, parse_statements.cpp and parse_expressions.cpp.
#pragma once

#include <unordered_map>

#include "frontend/syntax.hpp"

namespace clfit::frontend {

class Parser {
 public:
  explicit Parser(Unit& unit) : unit_(unit), tokens_(unit.stream.tokens) {}
  void parse_program();

 private:
  /// Caught at the enclosing body or declaration, which is then skipped.
  struct NotUnderstood {};

  /// Bounds the recursion of the parser, and so of everything that walks its tree.
  class Nested {
   public:
    explicit Nested(Parser& parser) : depth_(parser.depth_) {
      if (depth_ >= max_depth) throw NotUnderstood{};
      ++depth_;
    }
    Nested(const Nested&) = delete;
    ~Nested() { --depth_; }

   private:
    int& depth_;
  };
  static constexpr int max_depth = 300;

  struct Attributes {
    bool is_packed = false;
    std::uint64_t alignment_bytes = 0;
    std::uint8_t vector_lanes = 0;
    std::optional<std::array<std::size_t, 3>> required_local_size;
  };
  struct Specifiers {
    Type type;
    bool is_typedef = false;
    bool is_kernel = false;
    Attributes attributes;
  };
  struct Declarator {
    std::string_view name;
    std::size_t name_token = 0;
    const Type* type = nullptr;  ///< Of a function, its result.
    Attributes attributes;
    bool is_function = false;
    std::vector<Variable*> parameters;
    std::size_t close_token = 0;
  };
  /// What an identifier stands for: one of these.
  struct Symbol {
    const Type* type_name = nullptr;
    Variable* variable = nullptr;
    const Function* function = nullptr;
  };
  struct Scope {
    std::unordered_map<std::string_view, Symbol> symbols;
    std::unordered_map<std::string_view, Record*> tags;
  };

  [[nodiscard]] const Token& peek(std::size_t ahead = 0) const {
    static const Token end;
    return at_ + ahead < tokens_.size() ? tokens_[at_ + ahead] : end;
  }
  const Token& take() {
    if (at_ >= tokens_.size()) throw NotUnderstood{};
    return tokens_[at_++];
  }
  bool accept(std::string_view spelling) {
    if (!peek().is(spelling)) return false;
    ++at_;
    return true;
  }
  void expect(std::string_view spelling) {
    if (!accept(spelling)) throw NotUnderstood{};
  }
  /// Refuses a program that makes the parser go back over its tokens too often.
  void move_to(std::size_t position);
  /// Moves past one token, or past the whole bracketed group that it opens.
  void skip_group();
  [[nodiscard]] const Symbol* find_symbol(std::string_view name) const;

  const Type* keep(Type type);
  const Type* number_type(TypeKind kind);
  const Type* pointer_to(const Type* element);

  // Types.
  [[nodiscard]] bool starts_type(std::size_t ahead = 0) const;
  [[nodiscard]] bool starts_declaration() const;
  bool parse_attributes(Attributes& attributes);
  Specifiers parse_specifiers();
  /// The limit that #pragma pack puts on alignment here.
  std::uint64_t current_packing();
  Type parse_record();
  void parse_members(Record& record);
  Type parse_enum();
  Type parse_typeof();
  Declarator parse_declarator(const Type* base);
  const Type* parse_suffixes(const Type* base, Declarator& declarator);
  void parse_parameters(Declarator& declarator);
  const Type* parse_type_name();

  // Declarations and statements.
  const Statement* parse_declaration();
  void declare_type(const Declarator& declarator, const Specifiers& specifiers);
  Function& declare_function(const Declarator& declarator, const Specifiers& specifiers,
                             std::size_t first_token);
  const Statement* declare_variable(const Declarator& declarator);
  /// Null for a list at program scope that is too long to keep, or is not understood.
  const Expression* parse_initial_value();
  void keep_table(Variable& variable, const Expression& value);
  void parse_body(Function& function);
  void skip_declaration();
  const Statement* keep(Statement statement) { return &unit_.statements.emplace_back(std::move(statement)); }
  const Statement* parse_statement();
  const Statement* parse_block();
  const Statement* parse_for();
  const Expression* parse_parenthesised();

  // Expressions.
  const Expression* keep(Expression expression);
  const Expression* constant(std::int64_t value, TypeKind kind = TypeKind::i32);
  const Expression* untracked(const Type* type, std::vector<const Expression*> operands = {});
  const Expression* binary(Operator op, const Expression* left, const Expression* right);
  const Expression* cast(const Type* type, const Expression* operand);
  const Expression* dereference(const Expression* pointer);
  const Expression* member(const Expression* object, std::string_view name);
  const Expression* modify(Expression expression);
  const Type* common_type(Operator op, const Type* left, const Type* right);
  /// Of a comparison of two such vectors.
  const Type* mask_type(const Type& vector);
  const Type* result_type(const Expression& call);
  std::optional<std::int64_t> parse_constant();
  const Expression* parse_expression();
  const Expression* parse_initialiser();
  const Expression* parse_assignment();
  const Expression* parse_conditional();
  const Expression* parse_binary(int min_precedence);
  const Expression* parse_unary();
  const Expression* parse_size_query();
  const Expression* parse_postfix(const Expression* operand);
  const Expression* parse_primary();
  const Expression* parse_call(const Token& name);

  Unit& unit_;
  const std::vector<Token>& tokens_;
  std::size_t at_ = 0;
  std::size_t reread_tokens_ = 0;
  int depth_ = 0;
  std::size_t next_directive_ = 0;
  std::vector<std::uint64_t> packings_{UINT64_MAX};
  std::vector<Scope> scopes_{1};
  Function* function_ = nullptr;  ///< Whose body is being parsed.
  const Type* unknown_type_ = &unit_.types.emplace_back();
  std::map<TypeKind, const Type*> number_types_;
};

}  // namespace clfit::frontend
