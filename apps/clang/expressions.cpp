#include <clang/AST/ExprCXX.h>
#include <llvm/Support/Regex.h>

#include "clang/tree_builder.hpp"

namespace clfit::parser {
namespace {

tree::Operator operator_of(clang::BinaryOperatorKind kind) {
  using enum tree::Operator;
  static const std::map<clang::BinaryOperatorKind, tree::Operator> operators{
      {clang::BO_Add, add},         {clang::BO_Sub, subtract},     {clang::BO_Mul, multiply},
      {clang::BO_Div, divide},      {clang::BO_Rem, remainder},    {clang::BO_Shl, shift_left},
      {clang::BO_Shr, shift_right}, {clang::BO_And, bit_and},      {clang::BO_Or, bit_or},
      {clang::BO_Xor, bit_xor},     {clang::BO_LT, less},          {clang::BO_LE, less_equal},
      {clang::BO_GT, greater},      {clang::BO_GE, greater_equal}, {clang::BO_EQ, equal},
      {clang::BO_NE, not_equal},    {clang::BO_LAnd, logical_and}, {clang::BO_LOr, logical_or},
      {clang::BO_Comma, comma}};
  return operators.at(kind);
}

/// Returns where the text names the macro whose own tokens include this one, or an invalid location.
clang::SourceLocation macro_use_of(const clang::SourceManager& sources, clang::SourceLocation token) {
  while (token.isMacroID() && sources.isMacroArgExpansion(token))
    token = sources.getImmediateSpellingLoc(token);
  return token.isMacroID() ? sources.getFileLoc(token) : clang::SourceLocation();
}

}  // namespace

bool has_fixed_value(llvm::StringRef macro) {
  static const llvm::Regex names(
      "^(NULL|MAXFLOAT|HUGE_VALF?|INFINITY|NAN|CHAR_BIT|([SU]?CHAR|U?SHRT|U?INT|U?LONG)_(MIN|MAX)|"
      "(M|FLT|DBL|HALF|CL_VERSION)_.*)$");
  return names.match(macro);
}

clang::SourceRange TreeBuilder::range_of(const clang::Expr& source) {
  if (const auto* implicit = llvm::dyn_cast<clang::ImplicitCastExpr>(&source))
    return range_of(*implicit->getSubExpr());
  const auto* operation = llvm::dyn_cast<clang::BinaryOperator>(&source);
  if (operation == nullptr) return source.getSourceRange();
  clang::SourceRange& range = operator_ranges_[operation];
  if (range.isInvalid())
    range = {range_of(*operation->getLHS()).getBegin(), range_of(*operation->getRHS()).getEnd()};
  return range;
}

/// Whether it is (float4)(x) rather than (float4)x. Clang keeps no node for those parentheses.
bool TreeBuilder::is_splat_literal(const clang::Expr& source) const {
  const auto* cast = llvm::dyn_cast<clang::CStyleCastExpr>(&source);
  if (cast == nullptr || !cast->getType()->isVectorType() || cast->getRParenLoc().isMacroID()) return false;
  const std::size_t next = token_from(end_of(cast->getRParenLoc()));
  return token_text(next) == "(" && token_from(begin_of(cast->getSubExpr()->getBeginLoc())) == next + 1;
}

tree::Node& TreeBuilder::add(Kind kind, const clang::Expr& source, std::vector<const Node*> children) {
  const bool is_implicit = llvm::isa<clang::ImplicitCastExpr>(source) && !children.empty();
  tree::Span span = is_implicit ? children[0]->span : span_of(range_of(source));
  const std::uint32_t reported_end = span.end;
  // Clang ends (float4)(x), and whatever ends with that, before the last parenthesis.
  if (const auto splat = splat_ends_.find(reported_end); splat != splat_ends_.end() && !is_implicit)
    span.end = splat->second;
  if (is_splat_literal(source))
    span.end = splat_ends_[reported_end] = printed_.tokens.at(token_from(span.end)).end;
  Node& node = add(kind, span, std::move(children));
  node.type = types_.of(source.getType());
  if (source.isLValue()) note_qualifiers(node, source.getType());
  return node;
}

/// Adds a member, an element or some lanes of the first child.
tree::Node& TreeBuilder::add_part(Kind kind, const clang::Expr& source, std::vector<const Node*> children) {
  Node& node = add(kind, source, std::move(children));
  const Node& whole = *node.children[0];
  const bool is_pointer = whole.type->kind == tree::Type::Kind::pointer;
  node.is_lvalue = is_pointer || whole.is_lvalue;
  node.space = is_pointer ? whole.type->space : whole.space;
  return node;
}

const tree::Node* TreeBuilder::loaded(const Node* node) {
  if (node == nullptr || !node->is_lvalue) return node;
  Node& load = add(Kind::load, node->span, {node});
  load.type = node->type;
  return &load;
}

void TreeBuilder::note_qualifiers(Node& lvalue, clang::QualType type) {
  lvalue.is_volatile = type.isVolatileQualified();
  if (lvalue.type->size_bytes == 0) return;
  const std::int64_t alignment_bytes = context_.getTypeAlignInChars(type).getQuantity();
  if (alignment_bytes <= UINT16_MAX) lvalue.alignment_bytes = static_cast<std::uint16_t>(alignment_bytes);
}

const tree::Node* TreeBuilder::dereferenced(const clang::Expr* source) {
  const Node* pointer = value(source);
  Node& node = add(Kind::dereference, pointer->span, {pointer});
  node.type = pointer->type->element;
  node.is_lvalue = true;
  node.space = pointer->type->space;
  note_qualifiers(node, source->getType()->getPointeeType());
  return &node;
}

const tree::Node* TreeBuilder::value(const clang::Expr* source) { return loaded(expression(source)); }

const tree::Node* TreeBuilder::expression(const clang::Expr* source) {
  if (source == nullptr) return nullptr;
  source = source->IgnoreParens();
  if (const auto* full = llvm::dyn_cast<clang::FullExpr>(source)) return expression(full->getSubExpr());
  // Newer versions make a temporary of a struct that is no lvalue before they take its member.
  if (const auto* temporary = llvm::dyn_cast<clang::MaterializeTemporaryExpr>(source))
    return expression(temporary->getSubExpr());
  const Node* macro = llvm::isa<clang::ImplicitCastExpr>(source) ? nullptr : built_in_macro(*source);
  return macro != nullptr ? macro : expression_of_its_kind(*source);
}

/// Returns null unless all of `source` is the expansion of one macro without arguments.
const tree::Node* TreeBuilder::built_in_macro(const clang::Expr& source) {
  const clang::SourceRange range = range_of(source);
  const clang::SourceLocation use = macro_use_of(sources_, range.getBegin());
  if (use.isInvalid() || use != macro_use_of(sources_, range.getEnd())) return nullptr;
  const std::size_t token = token_from(begin_of(use));
  if (token_text(token + 1) == "(") return nullptr;
  const std::string_view name = token_text(token);
  if (name == "NULL") {
    Node& zero = add(Kind::integer, source);
    zero.type = types_.of(context_.IntTy);
    return &add(Kind::cast, source, {&zero});
  }
  if (const Node* number = has_fixed_value(name) ? constant(source) : nullptr) return number;
  Node& node = add(Kind::device_macro, source);
  node.name = name;
  return &node;
}

/// Returns null if Clang cannot compute the number.
const tree::Node* TreeBuilder::constant(const clang::Expr& source) {
  clang::Expr::EvalResult result;
  if (!source.EvaluateAsRValue(result, context_) || !(result.Val.isInt() || result.Val.isFloat()))
    return nullptr;
  Node& node = add(result.Val.isInt() ? Kind::integer : Kind::floating, source);
  if (result.Val.isInt()) {
    node.value = result.Val.getInt().extOrTrunc(64).getSExtValue();
  } else {
    bool is_rounded = false;
    llvm::APFloat real = result.Val.getFloat();
    real.convert(llvm::APFloat::IEEEdouble(), llvm::APFloat::rmNearestTiesToEven, &is_rounded);
    node.real = real.convertToDouble();
  }
  return &node;
}

const tree::Node* TreeBuilder::reference(const clang::DeclRefExpr& source) {
  const clang::ValueDecl* declared = source.getDecl();
  if (const auto* named = llvm::dyn_cast<clang::VarDecl>(declared)) {
    Node& node = add(Kind::variable, source);
    node.variable = &variable_of(*named);
    node.is_lvalue = true;
    node.space = node.variable->space;
    return &node;
  }
  if (!llvm::isa<clang::EnumConstantDecl>(declared)) return &unknown(source);
  if (is_in_text(declared->getLocation())) return constant(source);
  Node& node = add(Kind::device_macro, source);
  node.name = declared->getName();
  return &node;
}

const tree::Node* TreeBuilder::cast(const clang::CastExpr& source) {
  if (source.getCastKind() == clang::CK_ArrayToPointerDecay)
    return &add(Kind::address_of, source, {expression(source.getSubExpr())});
  const Node* operand = value(source.getSubExpr());
  const bool only_qualifies =
      source.getCastKind() == clang::CK_NoOp && llvm::isa<clang::ImplicitCastExpr>(source);
  if (only_qualifies || operand->type == types_.of(source.getType())) return operand;
  const bool keeps_bits = source.getCastKind() == clang::CK_BitCast && !source.getType()->isPointerType();
  return &add(keeps_bits ? Kind::bit_cast : Kind::cast, source, {operand});
}

const tree::Node* TreeBuilder::unary(const clang::UnaryOperator& source) {
  using tree::Operator;
  const clang::Expr* operand = source.getSubExpr();
  const clang::UnaryOperatorKind kind = source.getOpcode();
  if (kind == clang::UO_Plus) return value(operand);
  if (kind == clang::UO_Deref) return &add_part(Kind::dereference, source, {value(operand)});
  if (kind == clang::UO_AddrOf) return &add(Kind::address_of, source, {expression(operand)});
  if (source.isIncrementDecrementOp()) {
    Node& node = add(Kind::increment, source, {expression(operand)});
    node.op = source.isIncrementOp() ? Operator::add : Operator::subtract;
    node.is_postfix = source.isPostfix();
    return &node;
  }
  if (kind != clang::UO_Minus && kind != clang::UO_Not && kind != clang::UO_LNot) return &unknown(source);
  Node& node = add(Kind::unary, source, {value(operand)});
  node.op = kind == clang::UO_Minus ? Operator::negate
            : kind == clang::UO_Not ? Operator::bit_not
                                    : Operator::logical_not;
  return &node;
}

const tree::Node* TreeBuilder::binary(const clang::BinaryOperator& source) {
  if (!source.isAssignmentOp()) {
    Node& node = add(Kind::binary, source, {value(source.getLHS()), value(source.getRHS())});
    node.op = operator_of(source.getOpcode());
    return &node;
  }
  Node& node = add(Kind::assign, source, {expression(source.getLHS()), value(source.getRHS())});
  if (const auto* compound = llvm::dyn_cast<clang::CompoundAssignOperator>(&source)) {
    node.kind = Kind::compound_assign;
    node.op = operator_of(clang::BinaryOperator::getOpForCompoundAssignment(source.getOpcode()));
    node.computation_type = types_.of(compound->getComputationResultType());
  }
  return &node;
}

const tree::Node* TreeBuilder::call(const clang::CallExpr& source) {
  const clang::FunctionDecl* callee = source.getDirectCallee();
  if (callee == nullptr) return &unknown(source);
  std::vector<const Node*> arguments;
  for (const clang::Expr* argument : source.arguments()) arguments.push_back(value(argument));
  Node& node = add(Kind::call, source, std::move(arguments));
  node.name = callee->getName();
  const auto defined = functions_.find(callee->getCanonicalDecl());
  if (defined != functions_.end()) node.function = defined->second;
  if (is_of_binary_ && !callee->isImplicit() && is_in_text(callee->getLocation()) && !callee->hasBody())
    node.value = 1;
  return &node;
}

const tree::Node* TreeBuilder::initializer(const clang::InitListExpr& source) {
  // Braces around a number, a string or a whole struct change nothing.
  const bool has_parts = source.getType()->isAggregateType() || source.getType()->isVectorType();
  if (source.getNumInits() == 1 && (!has_parts || source.isStringLiteralInit() || source.isTransparent()))
    return value(source.getInit(0));
  // One expression of the text gives several elements their values.
  if (source.hadArrayRangeDesignator()) return &unknown(source);
  const clang::FieldDecl* member = source.getInitializedFieldInUnion();
  std::vector<const Node*> parts(member != nullptr ? member->getFieldIndex() : 0);
  for (const clang::Expr* part : source.inits())
    parts.push_back(llvm::isa_and_nonnull<clang::ImplicitValueInitExpr>(part) ? nullptr : value(part));
  return &add(Kind::initializer, source, std::move(parts));
}

const tree::Node* TreeBuilder::expression_of_its_kind(const clang::Expr& source) {
  using clang::Stmt;
  switch (source.getStmtClass()) {
    case Stmt::IntegerLiteralClass:
    case Stmt::CharacterLiteralClass:
    case Stmt::FloatingLiteralClass:
    case Stmt::CXXBoolLiteralExprClass:
    case Stmt::UnaryExprOrTypeTraitExprClass:
    case Stmt::OffsetOfExprClass:
    case Stmt::TypeTraitExprClass: {
      const Node* number = constant(source);
      return number != nullptr ? number : &unknown(source);
    }
    case Stmt::StringLiteralClass:
    case Stmt::PredefinedExprClass: {
      Node& node = add(Kind::string, source);
      node.is_lvalue = true;
      node.space = AddressSpace::constant;
      return &node;
    }
    case Stmt::DeclRefExprClass:
      return reference(llvm::cast<clang::DeclRefExpr>(source));
    case Stmt::ImplicitCastExprClass:
    case Stmt::CStyleCastExprClass:
      return cast(llvm::cast<clang::CastExpr>(source));
    case Stmt::AsTypeExprClass:
      return &add(Kind::bit_cast, source, {value(llvm::cast<clang::AsTypeExpr>(source).getSrcExpr())});
    case Stmt::UnaryOperatorClass:
      return unary(llvm::cast<clang::UnaryOperator>(source));
    case Stmt::BinaryOperatorClass:
    case Stmt::CompoundAssignOperatorClass:
      return binary(llvm::cast<clang::BinaryOperator>(source));
    case Stmt::ConditionalOperatorClass: {
      const auto& choice = llvm::cast<clang::ConditionalOperator>(source);
      return &add(Kind::conditional, source,
                  {value(choice.getCond()), value(choice.getTrueExpr()), value(choice.getFalseExpr())});
    }
    case Stmt::ArraySubscriptExprClass: {
      const auto& element = llvm::cast<clang::ArraySubscriptExpr>(source);
      const clang::Expr* base = element.getBase();
      return &add_part(
          Kind::subscript, source,
          {base->getType()->isVectorType() ? expression(base) : value(base), value(element.getIdx())});
    }
    case Stmt::MemberExprClass: {
      const auto& member = llvm::cast<clang::MemberExpr>(source);
      if (member.refersToBitField()) return &unknown(source);
      Node& node =
          add_part(Kind::member, source,
                   {member.isArrow() ? dereferenced(member.getBase()) : expression(member.getBase())});
      node.value = llvm::cast<clang::FieldDecl>(member.getMemberDecl())->getFieldIndex();
      return &node;
    }
    case Stmt::ExtVectorElementExprClass: {
      const auto& swizzle = llvm::cast<clang::ExtVectorElementExpr>(source);
      Node& node =
          add_part(Kind::swizzle, source,
                   {swizzle.isArrow() ? dereferenced(swizzle.getBase()) : expression(swizzle.getBase())});
      llvm::SmallVector<std::uint32_t> lanes;
      swizzle.getEncodedElementAccess(lanes);
      node.lanes.assign(lanes.begin(), lanes.end());
      return &node;
    }
    case Stmt::CompoundLiteralExprClass: {
      Node& node = add(Kind::compound_literal, source,
                       {value(llvm::cast<clang::CompoundLiteralExpr>(source).getInitializer())});
      node.is_lvalue = true;
      node.space = types_.space_of(source.getType());
      return &node;
    }
    case Stmt::InitListExprClass:
      return initializer(llvm::cast<clang::InitListExpr>(source));
    case Stmt::CallExprClass:
      return call(llvm::cast<clang::CallExpr>(source));
    case Stmt::StmtExprClass:
      return &add(Kind::statement_value, source,
                  {statement(llvm::cast<clang::StmtExpr>(source).getSubStmt())});
    default:
      return &unknown(source);
  }
}

}  // namespace clfit::parser
