#include <clang/Basic/Version.h>
#include <llvm/ADT/SmallPtrSet.h>

#include "clang/tree_builder.hpp"

namespace clfit::parser {

const tree::Node* TreeBuilder::statement(const clang::Stmt* source) {
  if (source == nullptr) return nullptr;
  if (const auto* attributed = llvm::dyn_cast<clang::AttributedStmt>(source))
    return statement(attributed->getSubStmt());
  if (const auto* computed = llvm::dyn_cast<clang::Expr>(source)) return value(computed);
  return &statement_of_its_kind(*source);
}

std::uint32_t TreeBuilder::end_of_statement(const clang::Stmt& source) const {
  const clang::Stmt* last = &source;
  while (llvm::isa<clang::IfStmt, clang::WhileStmt, clang::ForStmt, clang::SwitchStmt, clang::SwitchCase,
                   clang::LabelStmt, clang::AttributedStmt>(last)) {
    const clang::Stmt* parent = last;
    if (const auto* label = llvm::dyn_cast<clang::SwitchCase>(parent)) {
      last = label->getSubStmt();
      continue;
    }
    for (const clang::Stmt* child : parent->children()) last = child != nullptr ? child : last;
  }
  const std::uint32_t end = end_of(last->getEndLoc());
  return llvm::isa<clang::CompoundStmt, clang::NullStmt, clang::DeclStmt>(last) ? end : past_semicolon(end);
}

tree::Node& TreeBuilder::declaration(const clang::DeclStmt& source) {
  std::vector<const Node*> names;
  std::size_t initializer_height = 0;
  for (const clang::Decl* declared : source.decls()) {
    const auto* named = llvm::dyn_cast<clang::VarDecl>(declared);
    if (named == nullptr) continue;
    const tree::Variable* variable = define(*named);
    if (variable->initializer != nullptr) initializer_height = heights_[variable->initializer->index];
    Node& name = add(Kind::variable, span_of(named->getLocation()));
    name.variable = variable;
    name.type = variable->type;
    name.is_lvalue = true;
    name.space = variable->space;
    heights_[name.index] += initializer_height;
    names.push_back(&name);
  }
  return add(Kind::declaration, span_of(source.getSourceRange()), std::move(names));
}

tree::Node& TreeBuilder::unknown(const clang::Stmt& source) {
  std::vector<const Node*> children;
  llvm::SmallPtrSet<const clang::Stmt*, 4> seen;
  const auto* block = llvm::dyn_cast<clang::BlockExpr>(&source);
  if (block != nullptr) children.push_back(statement(block->getBody()));
  for (const clang::Stmt* child : source.children()) {
    if (child == nullptr || llvm::isa<clang::ImplicitValueInitExpr>(child) || !seen.insert(child).second)
      continue;
    const auto* computed = llvm::dyn_cast<clang::Expr>(child);
    children.push_back(computed != nullptr ? expression(computed) : statement(child));
  }
  if (const auto* computed = llvm::dyn_cast<clang::Expr>(&source))
    return add(Kind::unknown, *computed, std::move(children));
  return add(Kind::unknown, {begin_of(source.getBeginLoc()), end_of_statement(source)}, std::move(children));
}

tree::Node& TreeBuilder::statement_of_its_kind(const clang::Stmt& source) {
  using clang::Stmt;
  const auto make = [&](Kind kind, std::vector<const Node*> children = {}) -> Node& {
    // A statement that ends in another one ends where that does, which saves a walk down long chains.
    const bool ends_in_child = kind != Kind::block && kind != Kind::do_loop && !children.empty() &&
                               children.back() != nullptr && children.back()->type == nullptr;
    const tree::Span span{begin_of(source.getBeginLoc()),
                          ends_in_child ? children.back()->span.end : end_of_statement(source)};
    return add(kind, span, std::move(children));
  };
  switch (source.getStmtClass()) {
    case Stmt::NullStmtClass:
    case Stmt::CompoundStmtClass: {
      std::vector<const Node*> statements;
      for (const Stmt* child : source.children()) statements.push_back(statement(child));
      return make(Kind::block, std::move(statements));
    }
    case Stmt::DeclStmtClass:
      return declaration(llvm::cast<clang::DeclStmt>(source));
    case Stmt::IfStmtClass: {
      const auto& choice = llvm::cast<clang::IfStmt>(source);
      return make(Kind::if_else,
                  {value(choice.getCond()), statement(choice.getThen()), statement(choice.getElse())});
    }
    case Stmt::WhileStmtClass: {
      const auto& loop = llvm::cast<clang::WhileStmt>(source);
      return make(Kind::while_loop, {value(loop.getCond()), statement(loop.getBody())});
    }
    case Stmt::DoStmtClass: {
      const auto& loop = llvm::cast<clang::DoStmt>(source);
      return make(Kind::do_loop, {statement(loop.getBody()), value(loop.getCond())});
    }
    case Stmt::ForStmtClass: {
      const auto& loop = llvm::cast<clang::ForStmt>(source);
      return make(Kind::for_loop, {statement(loop.getInit()), value(loop.getCond()), value(loop.getInc()),
                                   statement(loop.getBody())});
    }
    case Stmt::SwitchStmtClass: {
      const auto& choice = llvm::cast<clang::SwitchStmt>(source);
      return make(Kind::switch_on, {value(choice.getCond()), statement(choice.getBody())});
    }
    case Stmt::CaseStmtClass: {
      const auto& label = llvm::cast<clang::CaseStmt>(source);
      const auto folded = [&](const clang::Expr* bound) {
        return bound->EvaluateKnownConstInt(context_).extOrTrunc(64).getSExtValue();
      };
      Node& node = make(Kind::case_label, {statement(label.getSubStmt())});
      node.value = folded(label.getLHS());
      node.last_value = label.getRHS() != nullptr ? folded(label.getRHS()) : node.value;
      return node;
    }
    case Stmt::DefaultStmtClass:
      return make(Kind::default_label, {statement(llvm::cast<clang::DefaultStmt>(source).getSubStmt())});
    case Stmt::LabelStmtClass: {
      const auto& label = llvm::cast<clang::LabelStmt>(source);
      Node& node = make(Kind::label, {statement(label.getSubStmt())});
      node.name = label.getName();
      return node;
    }
    case Stmt::GotoStmtClass: {
      Node& node = make(Kind::go_to);
      node.name = llvm::cast<clang::GotoStmt>(source).getLabel()->getName();
      return node;
    }
    case Stmt::BreakStmtClass:
      return make(Kind::break_out);
    case Stmt::ContinueStmtClass:
      return make(Kind::continue_loop);
    case Stmt::ReturnStmtClass:
      return make(Kind::return_from, {value(llvm::cast<clang::ReturnStmt>(source).getRetValue())});
    case Stmt::GCCAsmStmtClass: {
      const auto& assembly = llvm::cast<clang::GCCAsmStmt>(source);
      std::vector<const Node*> operands;
      for (const clang::Expr* output : assembly.outputs()) operands.push_back(expression(output));
      for (const clang::Expr* input : assembly.inputs()) operands.push_back(value(input));
      Node& node = make(Kind::assembly, std::move(operands));
#if CLANG_VERSION_MAJOR >= 21
      node.name = assembly.getAsmString();
#else
      node.name = assembly.getAsmString()->getString();
#endif
      return node;
    }
    default:
      return unknown(source);
  }
}

}  // namespace clfit::parser
