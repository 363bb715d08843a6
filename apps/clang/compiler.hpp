// Runs Clang on files that are in memory.
#pragma once

#include <clang/Frontend/CompilerInstance.h>
#include <clang/Frontend/FrontendAction.h>

#include <functional>
#include <string>
#include <vector>

namespace clfit::parser {

/// Returns the text at a path, or null. The text stays where it is, and its address identifies the file.
using ReadFile = std::function<const std::string*(llvm::StringRef path)>;

struct CompilerError {
  unsigned id = 0;  ///< One of clang::diag.
  std::string message;
  std::string subject;  ///< Its first argument, if that is text.
  std::string where;
  std::string token;  ///< It is reported at this token.
};

/// Takes the arguments of `clang -cc1`, and calls `on_error` for each error. Warnings are ignored.
void run_clang(clang::FrontendAction& action, const std::vector<std::string>& arguments, ReadFile read,
               std::function<void(const CompilerError&)> on_error);

/// Returns "file:line", as #line directives have set them.
std::string where_is(const clang::SourceManager& sources, clang::SourceLocation location);

}  // namespace clfit::parser
