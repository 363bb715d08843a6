#include "clang/tree_builder.hpp"

#include <clang/AST/Attr.h>
#include <clang/AST/TypeLoc.h>
#include <clang/Basic/Version.h>

#include <algorithm>

#include "clang/library.hpp"

namespace clfit::parser {
namespace {

std::array<std::size_t, 3> required_size(const clang::ReqdWorkGroupSizeAttr& size,
                                         [[maybe_unused]] const clang::ASTContext& context) {
#if CLANG_VERSION_MAJOR >= 21
  const auto extent = [&](const clang::Expr* value) {
    return value->EvaluateKnownConstInt(context).getZExtValue();
  };
  return {extent(size.getXDim()), extent(size.getYDim()), extent(size.getZDim())};
#else
  return {size.getXDim(), size.getYDim(), size.getZDim()};
#endif
}

std::string record_name_in(clang::QualType type) {
  if (type->isPointerType()) type = type->getPointeeType();
  while (const clang::ArrayType* array = type->getAsArrayTypeUnsafe()) type = array->getElementType();
  const auto* alias = type->getAs<clang::TypedefType>();
  return alias != nullptr && type->isRecordType() ? alias->getDecl()->getName().str() : "";
}

bool is_kernel(const clang::FunctionDecl& function) {
#if CLANG_VERSION_MAJOR >= 21
  return function.hasAttr<clang::DeviceKernelAttr>();
#else
  return function.hasAttr<clang::OpenCLKernelAttr>();
#endif
}

}  // namespace

bool TreeBuilder::is_in_text(clang::SourceLocation location) const {
  return location.isValid() && sources_.isWrittenInMainFile(sources_.getFileLoc(location));
}

std::size_t TreeBuilder::token_from(std::uint32_t offset) const {
  const auto is_before = [&](const tree::Span& token) { return token.begin < offset; };
  return static_cast<std::size_t>(llvm::partition_point(printed_.tokens, is_before) -
                                  printed_.tokens.begin());
}

std::string_view TreeBuilder::token_text(std::size_t index) const {
  return index < printed_.tokens.size() ? unit_.text_of(printed_.tokens[index]) : "";
}

std::uint32_t TreeBuilder::begin_of(clang::SourceLocation token) const {
  return is_in_text(token) ? sources_.getFileOffset(sources_.getFileLoc(token)) : 0;
}

std::uint32_t TreeBuilder::end_of(clang::SourceLocation token) const {
  while (token.isMacroID()) {
    token = sources_.isMacroArgExpansion(token) ? sources_.getImmediateSpellingLoc(token)
                                                : sources_.getImmediateExpansionRange(token).getEnd();
  }
  const std::size_t next = token_from(begin_of(token) + 1);
  return next != 0 ? printed_.tokens[next - 1].end : 0;
}

std::uint32_t TreeBuilder::past_semicolon(std::uint32_t offset) const {
  for (std::size_t at = token_from(offset); at < printed_.tokens.size(); ++at) {
    if (token_text(at) == ";") return printed_.tokens[at].end;
  }
  return offset;
}

tree::Span TreeBuilder::span_of(clang::SourceRange range) const {
  const std::uint32_t begin = begin_of(range.getBegin());
  return {begin, std::max(begin, end_of(range.getEnd()))};
}

tree::Location TreeBuilder::location_at(std::uint32_t offset) {
  const clang::PresumedLoc place =
      sources_.getPresumedLoc(sources_.getComposedLoc(sources_.getMainFileID(), offset));
  auto file = file_indices_.find(place.getFilename());
  if (file == file_indices_.end()) {
    file = file_indices_.emplace(place.getFilename(), unit_.file_names.size()).first;
    unit_.file_names.push_back(file->first);
  }
  return {file->second, place.getLine()};
}

tree::Node& TreeBuilder::add(Kind kind, tree::Span span, std::vector<const Node*> children) {
  Node& node = unit_.nodes.emplace_back();
  node.kind = kind;
  node.span = span;
  node.location = location_at(span.begin);
  node.index = static_cast<std::uint32_t>(heights_.size());
  node.children = std::move(children);
  std::size_t height = 1;
  for (const Node* child : node.children) {
    if (child != nullptr) height = std::max(height, heights_[child->index] + 1);
  }
  heights_.push_back(height);
  if (height > tree::max_depth) {
    refuse_as_too_large(
        "operators or statements nest more than " + std::to_string(tree::max_depth) + " deep.",
        "split the expression, or use a loop.", unit_.where(node.location));
  }
  return node;
}

tree::Variable& TreeBuilder::variable_of(const clang::VarDecl& declaration) {
  tree::Variable*& known = variables_[declaration.getCanonicalDecl()];
  if (known != nullptr) return *known;
  const clang::QualType type = declaration.getMostRecentDecl()->getType();
  const clang::QualType innermost = context_.getBaseElementType(type);
  const AddressSpace space = types_.space_of(type).value_or(AddressSpace::private_memory);
  tree::Span name = span_of(declaration.getLocation());
  if (declaration.getName().empty()) name.end = name.begin;
  const auto* parameter = llvm::dyn_cast<clang::ParmVarDecl>(&declaration);
  const bool is_sized_array = parameter != nullptr && parameter->getOriginalType()->isConstantArrayType();
  known = &unit_.variables.emplace_back(tree::Variable{
      .name = declaration.getName().str(),
      .type = types_.of(type),
      .space = space,
      .is_const = innermost.isConstQualified(),
      .is_volatile = innermost.isVolatileQualified(),
      .is_program_scope =
          space == AddressSpace::constant || (declaration.hasGlobalStorage() && space != AddressSpace::local),
      .record_name = record_name_in(type),
      .declared_array_bytes = is_sized_array ? types_.of(parameter->getOriginalType())->size_bytes : 0,
      .name_span = name,
      .location = location_at(name.begin),
      .index = static_cast<std::uint32_t>(unit_.variables.size())});
  return *known;
}

const tree::Variable* TreeBuilder::define(const clang::VarDecl& declaration) {
  tree::Variable& variable = variable_of(declaration);
  if (declaration.hasInit()) variable.initializer = value(declaration.getInit());
  return &variable;
}

tree::Signature TreeBuilder::signature_of(const clang::FunctionDecl& declaration) const {
  tree::Signature signature{.name = span_of(declaration.getLocation())};
  // Clang's range leaves out `kernel` and the attributes before the result's type.
  std::size_t first = token_from(begin_of(declaration.getBeginLoc()));
  while (first > 0 && token_text(first - 1) != ";" && token_text(first - 1) != "}" &&
         token_text(first - 1) != "{") {
    --first;
  }
  const std::uint32_t end = end_of(declaration.getEndLoc());
  signature.whole = {printed_.tokens[first].begin,
                     declaration.doesThisDeclarationHaveABody() ? end : past_semicolon(end)};
  signature.parameters = {signature.name.end, signature.name.end};
  if (const clang::FunctionTypeLoc type = declaration.getFunctionTypeLoc())
    signature.parameters = {end_of(type.getLParenLoc()), begin_of(type.getRParenLoc())};
  return signature;
}

void TreeBuilder::define(const clang::FunctionDecl& declaration, tree::Function& function) {
  const clang::FunctionDecl& latest = *declaration.getMostRecentDecl();
  function.name = declaration.getName().str();
  function.is_kernel = is_kernel(declaration);
  function.result = types_.of(declaration.getReturnType());
  function.location = location_at(begin_of(declaration.getLocation()));
  for (const clang::ParmVarDecl* parameter : declaration.parameters())
    function.parameters.push_back(&variable_of(*parameter));
  for (const clang::FunctionDecl* other = &latest; other != nullptr; other = other->getPreviousDecl()) {
    if (!other->isImplicit() && is_in_text(other->getLocation()))
      function.signatures.insert(function.signatures.begin(), signature_of(*other));
  }
  if (const auto* size = declaration.getAttr<clang::ReqdWorkGroupSizeAttr>())
    function.required_local_size = required_size(*size, context_);
}

void TreeBuilder::build(bool only_signatures) {
  for (std::uint32_t index = 0; index < unit_.file_names.size(); ++index)
    file_indices_.emplace(unit_.file_names[index], index);
  const auto declarations = context_.getTranslationUnitDecl()->decls();
  const auto definition = [&](const clang::Decl* declaration) {
    const auto* function = llvm::dyn_cast<clang::FunctionDecl>(declaration);
    if (function == nullptr || function->isInvalidDecl() || !is_in_text(function->getLocation()))
      return static_cast<const clang::FunctionDecl*>(nullptr);
    const bool is_signature = is_of_binary_ && is_kernel(*function) && !function->hasBody() &&
                              function == function->getMostRecentDecl();
    return is_signature || function->doesThisDeclarationHaveABody() ? function : nullptr;
  };
  for (const clang::Decl* declaration : declarations) {
    if (definition(declaration) == nullptr) continue;
    const auto index = static_cast<std::uint32_t>(unit_.functions.size());
    functions_[declaration->getCanonicalDecl()] =
        &unit_.functions.emplace_back(tree::Function{.index = index});
  }
  auto next = unit_.functions.begin();
  for (const clang::Decl* declaration : declarations) {
    const auto* variable = llvm::dyn_cast<clang::VarDecl>(declaration);
    if (variable != nullptr && !only_signatures && is_in_text(variable->getLocation())) define(*variable);
    const clang::FunctionDecl* function = definition(declaration);
    if (function == nullptr) continue;
    define(*function, *next);
    const clang::Stmt* body = function->getBody();
    next++->body = only_signatures || body == nullptr ? &add(only_signatures ? Kind::unknown : Kind::block,
                                                             span_of(function->getSourceRange()))
                                                      : statement(body);
  }
}

}  // namespace clfit::parser
