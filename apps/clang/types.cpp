#include "clang/types.hpp"

#include <clang/AST/RecordLayout.h>

namespace clfit::parser {
namespace {

std::string number_spelling(const tree::Type& type) {
  const auto by_size = [&](const char* two, const char* four, const char* eight) -> std::string {
    return type.size_bytes == 2 ? two : type.size_bytes == 4 ? four : type.size_bytes == 8 ? eight : "";
  };
  if (type.kind == tree::Type::Kind::floating) return by_size("half", "float", "double");
  const std::string name = type.size_bytes == 1 ? "char" : by_size("short", "int", "long");
  if (name.empty()) return type.is_signed ? "long long" : "unsigned long long";
  return type.is_signed ? name : 'u' + name;
}

}  // namespace

void Types::name_records_by_typedefs() {
  for (const clang::Decl* declaration : context_.getTranslationUnitDecl()->decls()) {
    const auto* alias = llvm::dyn_cast<clang::TypedefNameDecl>(declaration);
    if (alias == nullptr) continue;
    const clang::Type* type = alias->getUnderlyingType().getCanonicalType().getTypePtr();
    const std::string name = alias->getName().str();
    if (const clang::RecordDecl* record = type->getAsRecordDecl()) {
      std::string& spelling = untagged_spellings_[record];
      if (spelling.empty() || spelling.ends_with(')')) spelling = name;
    } else if (const clang::RecordDecl* target = type->getPointeeOrArrayElementType()->getAsRecordDecl()) {
      if (!type->isArrayType() || !llvm::cast<clang::ArrayType>(type)->getElementType()->isArrayType())
        untagged_spellings_.emplace(target, "__typeof__(**(" + name + "*)0)");
    }
  }
}

std::optional<AddressSpace> Types::space_of(clang::QualType type) const {
  switch (context_.getBaseElementType(type).getAddressSpace()) {
    case clang::LangAS::Default:
    case clang::LangAS::opencl_private:
      return AddressSpace::private_memory;
    case clang::LangAS::opencl_global:
    case clang::LangAS::opencl_global_device:
    case clang::LangAS::opencl_global_host:
      return AddressSpace::global;
    case clang::LangAS::opencl_constant:
      return AddressSpace::constant;
    case clang::LangAS::opencl_local:
      return AddressSpace::local;
    default:
      return std::nullopt;
  }
}

const tree::Type* Types::of(clang::QualType type) {
  const clang::Type* plain = context_.getCanonicalType(type).getTypePtr();
  if (const auto* atomic = llvm::dyn_cast<clang::AtomicType>(plain)) return of(atomic->getValueType());
  if (const auto known = known_.find(plain); known != known_.end()) return known->second;
  tree::Type& result = unit_.types.emplace_back();
  known_[plain] = &result;
  describe(*plain, result);
  return &result;
}

void Types::describe(const clang::Type& type, tree::Type& result) {
  using enum tree::Type::Kind;
  if (!type.isIncompleteType() && !type.isFunctionType() && !type.isPlaceholderType()) {
    result.size_bytes = static_cast<std::uint64_t>(context_.getTypeSizeInChars(&type).getQuantity());
    result.alignment_bytes = static_cast<std::uint64_t>(context_.getTypeAlignInChars(&type).getQuantity());
  }
  if (type.isVoidType()) {
    result.kind = none;
    result.spelling = "void";
  } else if (type.isBooleanType()) {
    result.kind = boolean;
    result.spelling = "bool";
  } else if (type.isIntegerType() || type.isRealFloatingType()) {
    result.kind = type.isIntegerType() ? integer : floating;
    result.is_signed = !type.isUnsignedIntegerOrEnumerationType();
    // Clang makes an enum without negative values unsigned, and computes with it so.
    result.is_enum = type.isEnumeralType();
    result.spelling = number_spelling(result);
  } else if (const auto* lanes = llvm::dyn_cast<clang::VectorType>(&type)) {
    result.kind = vector;
    result.element = of(lanes->getElementType());
    result.count = lanes->getNumElements();
    result.is_signed = result.element->is_signed;
    result.spelling = result.element->spelling + std::to_string(result.count);
  } else if (type.isPointerType()) {
    const clang::QualType target = context_.getBaseElementType(type.getPointeeType());
    result.kind = pointer;
    result.space = space_of(target);
    result.points_to_const = target.isConstQualified();
    result.points_to_volatile = target.isVolatileQualified();
    result.element = of(type.getPointeeType());
  } else if (const auto* elements = llvm::dyn_cast<clang::ArrayType>(&type)) {
    result.kind = array;
    if (const auto* sized = llvm::dyn_cast<clang::ConstantArrayType>(elements))
      result.count = sized->getSize().getZExtValue();
    result.element = of(elements->getElementType());
  } else if (const clang::RecordDecl* declaration = type.getAsRecordDecl()) {
    describe_record(*declaration, result);
  } else {
    result.kind = type.isImageType() ? image : type.isSamplerT() ? sampler : other;
    // An image's access qualifier comes before its name.
    const std::string name = clang::QualType(&type, 0).getAsString(context_.getPrintingPolicy());
    result.spelling = type.isImageType() ? name.substr(name.rfind(' ') + 1) : name;
  }
}

void Types::describe_record(const clang::RecordDecl& record, tree::Type& result) {
  result.kind = tree::Type::Kind::record;
  result.is_union = record.isUnion();
  if (record.getIdentifier() == nullptr) {
    result.spelling = untagged_spellings_[&record];
  } else if (record.isDefinedOutsideFunctionOrMethod()) {
    result.spelling = (record.getKindName() + " " + record.getName()).str();
  }
  const clang::RecordDecl* definition = record.getDefinition();
  if (definition == nullptr || definition->isInvalidDecl()) return;
  const clang::ASTRecordLayout& layout = context_.getASTRecordLayout(definition);
  for (const clang::FieldDecl* field : definition->fields()) {
    result.members.push_back({.name = field->getName().str(),
                              .type = of(field->getType()),
                              .offset_bytes = layout.getFieldOffset(field->getFieldIndex()) / 8});
  }
}

}  // namespace clfit::parser
