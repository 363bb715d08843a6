// Turns Clang's syntax tree into the library's.
#pragma once

#include <clang/AST/Expr.h>
#include <clang/Basic/SourceManager.h>

#include <map>
#include <unordered_map>

#include "clang/printer.hpp"
#include "clang/types.hpp"

namespace clfit::parser {

/// Whether the standard fixes the value of this built-in macro.
bool has_fixed_value(llvm::StringRef macro);

/// The only macros in the text are built-in ones. Declarations are handled in tree_builder.cpp, and the rest
/// in statements.cpp and expressions.cpp.
class TreeBuilder {
 public:
  TreeBuilder(clang::ASTContext& context, const PrintedText& printed, tree::Unit& unit, bool is_of_binary)
      : context_(context),
        sources_(context.getSourceManager()),
        printed_(printed),
        unit_(unit),
        types_(context, unit),
        is_of_binary_(is_of_binary) {}

  /// After an error, Clang's tree is good only for the signatures that it has not marked as invalid.
  void build(bool only_signatures);

 private:
  using Node = tree::Node;
  using Kind = tree::Node::Kind;

  [[nodiscard]] bool is_in_text(clang::SourceLocation location) const;
  /// Returns the index of the first token that starts at or after `offset`.
  [[nodiscard]] std::size_t token_from(std::uint32_t offset) const;
  [[nodiscard]] std::string_view token_text(std::size_t index) const;
  /// For a token out of a macro, these give the start and the end of the macro's use.
  [[nodiscard]] std::uint32_t begin_of(clang::SourceLocation token) const;
  [[nodiscard]] std::uint32_t end_of(clang::SourceLocation token) const;
  [[nodiscard]] std::uint32_t past_semicolon(std::uint32_t offset) const;
  [[nodiscard]] tree::Span span_of(clang::SourceRange range) const;
  tree::Location location_at(std::uint32_t offset);

  Node& add(Kind kind, tree::Span span, std::vector<const Node*> children = {});
  tree::Variable& variable_of(const clang::VarDecl& declaration);
  const tree::Variable* define(const clang::VarDecl& declaration);
  void define(const clang::FunctionDecl& declaration, tree::Function& function);
  [[nodiscard]] tree::Signature signature_of(const clang::FunctionDecl& declaration) const;

  const Node* statement(const clang::Stmt* source);
  Node& statement_of_its_kind(const clang::Stmt& source);
  Node& declaration(const clang::DeclStmt& source);
  [[nodiscard]] std::uint32_t end_of_statement(const clang::Stmt& source) const;
  Node& unknown(const clang::Stmt& source);

  /// It may be an lvalue.
  const Node* expression(const clang::Expr* source);
  const Node* value(const clang::Expr* source);
  const Node* loaded(const Node* node);
  void note_qualifiers(Node& lvalue, clang::QualType type);
  const Node* dereferenced(const clang::Expr* source);
  const Node* expression_of_its_kind(const clang::Expr& source);
  [[nodiscard]] bool is_splat_literal(const clang::Expr& source) const;
  Node& add(Kind kind, const clang::Expr& source, std::vector<const Node*> children = {});
  Node& add_part(Kind kind, const clang::Expr& source, std::vector<const Node*> children);
  const Node* built_in_macro(const clang::Expr& source);
  const Node* constant(const clang::Expr& source);
  const Node* reference(const clang::DeclRefExpr& source);
  const Node* cast(const clang::CastExpr& source);
  const Node* unary(const clang::UnaryOperator& source);
  const Node* binary(const clang::BinaryOperator& source);
  const Node* call(const clang::CallExpr& source);
  const Node* initializer(const clang::InitListExpr& source);
  /// Clang finds these in time that grows with the length of a chain of operators.
  clang::SourceRange range_of(const clang::Expr& source);

  clang::ASTContext& context_;
  const clang::SourceManager& sources_;
  const PrintedText& printed_;
  tree::Unit& unit_;
  Types types_;
  bool is_of_binary_;
  std::unordered_map<const clang::Decl*, tree::Variable*> variables_;
  std::unordered_map<const clang::Decl*, const tree::Function*> functions_;
  std::unordered_map<const clang::Expr*, clang::SourceRange> operator_ranges_;
  /// For each literal like (float4)(x), this maps the end that Clang reports to the end of its parenthesis.
  std::map<std::uint32_t, std::uint32_t> splat_ends_;
  std::map<std::string, std::uint32_t, std::less<>> file_indices_;
  std::vector<std::size_t> heights_;  ///< For each node, this counts the nodes on its longest path down.
};

}  // namespace clfit::parser
