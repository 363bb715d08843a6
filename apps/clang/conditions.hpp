// Makes #if and #ifdef see the device's built-in macros, which keep their names everywhere else.
#pragma once

#include <clang/Lex/PPCallbacks.h>
#include <clang/Lex/Preprocessor.h>

#include <set>
#include <string>
#include <vector>

#include "clang/library.hpp"

namespace clfit::parser {

/// Each macro that the device is known to have is defined for Clang, and is disabled outside conditions, as
/// a macro is within its own expansion. When a condition names an unknown macro, the device is asked. If it
/// has that or another of those asked for, the preprocessing must start again.
class Conditions : public clang::PPCallbacks {
 public:
  Conditions(clang::Preprocessor& preprocessor, DeviceAnswers& answers);

  /// Returns the directives that must come before all others.
  [[nodiscard]] std::string definitions() const;
  /// Takes every token that the preprocessor reads, also in directives and in the arguments of macros.
  void watch(const clang::Token& token);
  [[nodiscard]] bool is_device_macro(const clang::MacroInfo* macro) const;
  [[nodiscard]] bool must_start_again() const { return must_start_again_; }

  void FileChanged(clang::SourceLocation location, FileChangeReason reason,
                   clang::SrcMgr::CharacteristicKind kind, clang::FileID previous) override;
  void MacroDefined(const clang::Token& name, const clang::MacroDirective* directive) override;
  void MacroUndefined(const clang::Token& name, const clang::MacroDefinition& definition,
                      const clang::MacroDirective* directive) override;
  void MacroExpands(const clang::Token& name, const clang::MacroDefinition& definition,
                    clang::SourceRange range, const clang::MacroArgs* arguments) override;
  void If(clang::SourceLocation location, clang::SourceRange range, ConditionValueKind value) override;
  void Ifdef(clang::SourceLocation location, const clang::Token& name,
             const clang::MacroDefinition& definition) override;
  void Ifndef(clang::SourceLocation location, const clang::Token& name,
              const clang::MacroDefinition& definition) override;
  using PPCallbacks::Elifdef;
  using PPCallbacks::Elifndef;
  void Elifdef(clang::SourceLocation location, const clang::Token& name,
               const clang::MacroDefinition& definition) override;
  void Elifndef(clang::SourceLocation location, const clang::Token& name,
                const clang::MacroDefinition& definition) override;
  void SourceRangeSkipped(clang::SourceRange range, clang::SourceLocation end) override;

 private:
  void note_tested_names(clang::FileID file);
  [[nodiscard]] bool is_unknown(const std::string& name) const;
  void ask_about(const clang::Token& name);
  void ask(const std::string& question);
  void set_skipping(bool is_skipping);
  void enable_device_macros(bool enable);

  clang::Preprocessor& preprocessor_;
  DeviceAnswers& answers_;
  std::vector<clang::MacroInfo*> device_macros_;
  std::set<std::string> tested_names_;     ///< Conditions in the files read so far name these.
  std::set<std::string> undefined_names_;  ///< These are include guards, or were given to #undef.
  std::set<const char*> noted_texts_;
  std::size_t device_definitions_left_ = 0;
  bool are_enabled_ = true;
  bool is_skipping_ = false;
  bool must_start_again_ = false;
};

/// Returns the tokens' text, with a blank wherever the source has space between them.
std::string spelled(const clang::Preprocessor& preprocessor, llvm::ArrayRef<clang::Token> tokens);

}  // namespace clfit::parser
