#include "clang/places.hpp"

#include <clang/Lex/MacroArgs.h>

namespace clfit::parser {

void Places::FileChanged(clang::SourceLocation location, FileChangeReason /*reason*/,
                         clang::SrcMgr::CharacteristicKind /*kind*/, clang::FileID /*previous*/) {
  const auto [file, offset] = sources_.getDecomposedLoc(location);
  // This is empty for a file's first line, which is not the user's.
  llvm::StringRef line = sources_.getBufferData(file).take_front(offset).rtrim().rsplit('\n').second.ltrim();
  if (line.consume_front("#") && line.ltrim().take_front(2) != "in" && line.contains('"'))
    namings_[file] = ++naming_count_;
}

void Places::MacroExpands(const clang::Token& name, const clang::MacroDefinition& definition,
                          clang::SourceRange /*range*/, const clang::MacroArgs* arguments) {
  if (arguments == nullptr) return;
  const clang::MacroInfo& macro = *definition.getMacroInfo();
  const llvm::ArrayRef<clang::Token> body = macro.tokens();
  for (std::size_t at = 0; at + 1 < body.size(); ++at) {
    if (body[at + 1].isNot(clang::tok::hashhash) || body[at].getIdentifierInfo() == nullptr) continue;
    const int parameter = macro.getParameterNum(body[at].getIdentifierInfo());
    if (parameter < 0) continue;
    const clang::Token* first = arguments->getUnexpArgument(static_cast<unsigned>(parameter));
    if (const unsigned count = clang::MacroArgs::getArgLength(first); count > 0)
      left_parts_[{name.getLocation(), body[at].getLocation()}] = first[count - 1].getLocation();
  }
}

clang::SourceLocation Places::one_step_out(clang::SourceLocation location) const {
  if (sources_.isMacroArgExpansion(location)) return sources_.getImmediateSpellingLoc(location);
  // Clang takes a pasted token for an expansion of its parts within the macro's body.
  const clang::SourceLocation start = sources_.getImmediateExpansionRange(location).getBegin();
  if (start.isFileID()) return start;
  const auto left = left_parts_.find(
      {sources_.getImmediateExpansionRange(start).getBegin(), sources_.getImmediateSpellingLoc(start)});
  return left != left_parts_.end() ? left->second : start;
}

clang::SourceLocation Places::in_file(clang::SourceLocation location) {
  llvm::SmallVector<clang::SourceLocation> passed;
  for (; location.isMacroID(); location = one_step_out(location)) {
    if (const auto known = file_locations_.find(location); known != file_locations_.end()) {
      location = known->second;
      break;
    }
    passed.push_back(location);
  }
  // The first is the token's own location, which no later token passes.
  for (std::size_t step = 1; step < passed.size(); ++step) file_locations_[passed[step]] = location;
  return location;
}

Place Places::of(const clang::Token& token) {
  const clang::SourceLocation location = in_file(token.getLocation());
  // A token's location is that of the continued lines before it.
  const clang::PresumedLoc place =
      sources_.getPresumedLoc(preprocessor_.AdvanceToTokenCharacter(location, 0));
  const auto naming = namings_.find(sources_.getFileID(location));
  return {.file_name = place.getFilename(),
          .naming = naming != namings_.end() ? naming->second : 0,
          .line = place.getLine(),
          .column = token.getLocation().isMacroID() ? 0 : place.getColumn()};
}

}  // namespace clfit::parser
