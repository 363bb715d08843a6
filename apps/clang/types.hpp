// Turns Clang's types into those of the tree.
#pragma once

#include <clang/AST/ASTContext.h>

#include <unordered_map>

#include "frontend/tree/tree.hpp"

namespace clfit::parser {

/// Equal types are one object.
class Types {
 public:
  Types(clang::ASTContext& context, tree::Unit& unit) : context_(context), unit_(unit) {
    name_records_by_typedefs();
  }

  const tree::Type* of(clang::QualType type);
  /// Returns where a value of `type` is stored, or nothing for the generic address space.
  [[nodiscard]] std::optional<AddressSpace> space_of(clang::QualType type) const;

 private:
  void describe(const clang::Type& type, tree::Type& result);
  void name_records_by_typedefs();
  void describe_record(const clang::RecordDecl& record, tree::Type& result);

  clang::ASTContext& context_;
  tree::Unit& unit_;
  std::unordered_map<const clang::Type*, const tree::Type*> known_;
  std::unordered_map<const clang::Decl*, std::string> untagged_spellings_;
};

}  // namespace clfit::parser
