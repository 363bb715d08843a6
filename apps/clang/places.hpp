// Where the user wrote each token that the preprocessor gives.
#pragma once

#include <clang/Lex/PPCallbacks.h>
#include <clang/Lex/Preprocessor.h>

#include <map>
#include <utility>

#include "clang/printer.hpp"

namespace clfit::parser {

/// A token of a macro's body is where the macro's name is, one of an argument keeps its place, and one that
/// ## makes is where its left part is.
class Places : public clang::PPCallbacks {
 public:
  explicit Places(const clang::Preprocessor& preprocessor)
      : preprocessor_(preprocessor), sources_(preprocessor.getSourceManager()) {}

  Place of(const clang::Token& token);

  void FileChanged(clang::SourceLocation location, FileChangeReason reason,
                   clang::SrcMgr::CharacteristicKind kind, clang::FileID previous) override;
  void MacroExpands(const clang::Token& name, const clang::MacroDefinition& definition,
                    clang::SourceRange range, const clang::MacroArgs* arguments) override;

 private:
  [[nodiscard]] clang::SourceLocation one_step_out(clang::SourceLocation location) const;
  clang::SourceLocation in_file(clang::SourceLocation location);

  const clang::Preprocessor& preprocessor_;
  const clang::SourceManager& sources_;
  /// For a use of a macro and a parameter before ## in its definition, this holds the argument's last token.
  std::map<std::pair<clang::SourceLocation, clang::SourceLocation>, clang::SourceLocation> left_parts_;
  /// Without these, each token would take time in proportion to the depth of its macros.
  llvm::DenseMap<clang::SourceLocation, clang::SourceLocation> file_locations_;
  std::map<clang::FileID, std::size_t> namings_;
  std::size_t naming_count_ = 0;
};

}  // namespace clfit::parser
