#include "clang/conditions.hpp"

#include <clang/Lex/MacroArgs.h>
#include <llvm/Support/FormatVariadic.h>

#include <algorithm>

namespace clfit::parser {
namespace {

// A call such as __has_builtin(x) expands to the first of these macros, and that to the second, which is
// given the device's answer just before.
const std::string call_macro = "__clfit_call";
const std::string result_macro = "__clfit_result";

std::string answer_macro(std::ptrdiff_t index) { return "__clfit_answer_" + std::to_string(index); }

bool is_call(const std::string& question) { return question.ends_with(')'); }

/// Returns the words of each directive. What is not an identifier is an empty word.
std::vector<std::vector<std::string>> directives_in(clang::Lexer& lexer, bool& starts_with_directives) {
  std::vector<std::vector<std::string>> directives;
  bool is_in_directive = false;
  clang::Token token{};
  for (lexer.LexFromRawLexer(token); token.isNot(clang::tok::eof); lexer.LexFromRawLexer(token)) {
    if (token.isAtStartOfLine()) {
      is_in_directive = token.is(clang::tok::hash);
      if (is_in_directive) directives.emplace_back();
      if (!is_in_directive && directives.size() < 3) starts_with_directives = false;
    } else if (is_in_directive) {
      directives.back().emplace_back(token.is(clang::tok::raw_identifier) ? token.getRawIdentifier() : "");
    }
  }
  return directives;
}

}  // namespace

Conditions::Conditions(clang::Preprocessor& preprocessor, DeviceAnswers& answers)
    : preprocessor_(preprocessor), answers_(answers) {
  for (const auto& [question, answer] : answers)
    device_definitions_left_ += answer || is_call(question) ? 1 : 0;
  const std::set<llvm::StringRef> kept{"__LINE__", "__FILE__", "__COUNTER__", "_Pragma", "__has_include"};
  std::vector<clang::IdentifierInfo*> clangs_own;
  for (const auto& macro : preprocessor.macros()) {
    if (!kept.contains(macro.first->getName()))
      clangs_own.push_back(preprocessor.getIdentifierInfo(macro.first->getName()));
  }
  for (clang::IdentifierInfo* name : clangs_own) name->setHasMacroDefinition(false);
}

std::string Conditions::definitions() const {
  std::string text;
  std::ptrdiff_t index = 0;
  for (const auto& [question, answer] : answers_) {
    if (answer && *answer == question && !is_call(question)) {
      // A macro that takes arguments expands to its own name without them.
      text += llvm::formatv("#define {0}(...) {1}({0}(__VA_ARGS__))\n", question, call_macro);
    } else if (is_call(question)) {
      text += "#define " + answer_macro(index) + ' ' + answer.value_or("0") + '\n';
    } else if (answer) {
      text += "#define " + question + ' ' + *answer + '\n';
    }
    ++index;
  }
  return text + "#define " + call_macro + "(call) " + result_macro + "\n#define " + result_macro + " 0\n";
}

bool Conditions::is_device_macro(const clang::MacroInfo* macro) const {
  return std::find(device_macros_.begin(), device_macros_.end(), macro) != device_macros_.end();
}

void Conditions::enable_device_macros(bool enable) {
  if (std::exchange(are_enabled_, enable) == enable) return;
  for (clang::MacroInfo* macro : device_macros_) {
    if (enable && !macro->isEnabled()) macro->EnableMacro();
    if (!enable && macro->isEnabled()) macro->DisableMacro();
  }
}

/// Clang shows no token before the condition of an #elif, but evaluates that only while it skips text.
void Conditions::set_skipping(bool is_skipping) {
  is_skipping_ = is_skipping;
  enable_device_macros(is_skipping);
}

void Conditions::watch(const clang::Token& token) {
  const bool is_in_condition = preprocessor_.isParsingIfOrElifDirective();
  if (is_in_condition && token.isNot(clang::tok::kw_true)) ask_about(token);
  // The `if` may be a directive's. A statement's is followed by a parenthesis, so that no macro expands.
  const bool may_start_condition = token.is(clang::tok::kw_if) && token.getLocation().isFileID();
  enable_device_macros(is_in_condition || is_skipping_ || may_start_condition);
}

bool Conditions::is_unknown(const std::string& name) const {
  return name != "defined" && !answers_.contains(name) && !undefined_names_.contains(name) &&
         !preprocessor_.isMacroDefined(name);
}

void Conditions::ask_about(const clang::Token& name) {
  if (name.is(clang::tok::raw_identifier) || name.getIdentifierInfo() == nullptr) return;
  const std::string question = name.getIdentifierInfo()->getName().str();
  if (is_unknown(question)) ask(question);
}

/// A probe is slow, so it also asks all else that the files read so far might ask.
void Conditions::ask(const std::string& question) {
  if (must_start_again_) return;
  std::vector<std::string> questions{question};
  for (const std::string& name : std::exchange(tested_names_, {})) {
    if (name != question && is_unknown(name)) questions.push_back(name);
  }
  must_start_again_ = ask_device(questions, answers_) || is_call(question);
}

void Conditions::note_tested_names(clang::FileID file) {
  const clang::SourceManager& sources = preprocessor_.getSourceManager();
  if (!noted_texts_.insert(sources.getBufferData(file).data()).second) return;
  clang::Lexer lexer(file, sources.getBufferOrFake(file), sources, preprocessor_.getLangOpts());
  bool starts_with_directives = true;
  const auto directives = directives_in(lexer, starts_with_directives);
  // The first directive is the #line that names the file.
  if (starts_with_directives && directives.size() > 2 && directives[1].size() == 2) {
    const std::string& name = directives[1][1];
    if (directives[1][0] == "ifndef" && directives[2] == std::vector<std::string>{"define", name} &&
        !name.starts_with("cl_")) {
      undefined_names_.insert(name);
    }
  }
  for (const std::vector<std::string>& words : directives) {
    if (words.empty() || !(words[0].starts_with("if") || words[0].starts_with("elif"))) continue;
    for (const std::string& word : llvm::drop_begin(words)) {
      if (!word.empty() && !word.starts_with("__has_")) tested_names_.insert(word);
    }
  }
}

void Conditions::FileChanged(clang::SourceLocation location, FileChangeReason reason,
                             clang::SrcMgr::CharacteristicKind /*kind*/, clang::FileID /*previous*/) {
  if (reason == EnterFile) note_tested_names(preprocessor_.getSourceManager().getFileID(location));
}

void Conditions::MacroDefined(const clang::Token& name, const clang::MacroDirective* /*directive*/) {
  if (device_definitions_left_ == 0) return;
  --device_definitions_left_;
  device_macros_.push_back(preprocessor_.getMacroInfo(name.getIdentifierInfo()));
  if (!are_enabled_) device_macros_.back()->DisableMacro();
}

void Conditions::MacroUndefined(const clang::Token& name, const clang::MacroDefinition& /*definition*/,
                                const clang::MacroDirective* /*directive*/) {
  undefined_names_.insert(name.getIdentifierInfo()->getName().str());
}

void Conditions::MacroExpands(const clang::Token& name, const clang::MacroDefinition& /*definition*/,
                              clang::SourceRange /*range*/, const clang::MacroArgs* arguments) {
  if (arguments == nullptr || name.getIdentifierInfo()->getName() != call_macro) return;
  const clang::Token* first = arguments->getUnexpArgument(0);
  const std::string call = spelled(preprocessor_, {first, clang::MacroArgs::getArgLength(first)});
  if (!answers_.contains(call)) ask(call);
  if (must_start_again_) return;
  const std::string answer = answer_macro(std::distance(answers_.begin(), answers_.find(call)));
  if (clang::MacroInfo* macro = preprocessor_.getMacroInfo(preprocessor_.getIdentifierInfo(answer)))
    preprocessor_.appendDefMacroDirective(preprocessor_.getIdentifierInfo(result_macro), macro);
}

void Conditions::If(clang::SourceLocation /*location*/, clang::SourceRange /*range*/,
                    ConditionValueKind value) {
  set_skipping(value != CVK_True);
}

void Conditions::Ifdef(clang::SourceLocation /*location*/, const clang::Token& name,
                       const clang::MacroDefinition& definition) {
  ask_about(name);
  set_skipping(!definition);
}

void Conditions::Ifndef(clang::SourceLocation /*location*/, const clang::Token& name,
                        const clang::MacroDefinition& definition) {
  ask_about(name);
  set_skipping(static_cast<bool>(definition));
}

void Conditions::Elifdef(clang::SourceLocation /*location*/, const clang::Token& name,
                         const clang::MacroDefinition& /*definition*/) {
  ask_about(name);
}

void Conditions::Elifndef(clang::SourceLocation /*location*/, const clang::Token& name,
                          const clang::MacroDefinition& /*definition*/) {
  ask_about(name);
}

void Conditions::SourceRangeSkipped(clang::SourceRange /*range*/, clang::SourceLocation /*end*/) {
  set_skipping(false);
}

std::string spelled(const clang::Preprocessor& preprocessor, llvm::ArrayRef<clang::Token> tokens) {
  std::string text;
  for (const clang::Token& token : tokens) {
    if (token.hasLeadingSpace() && !text.empty()) text += ' ';
    text += preprocessor.getSpelling(token);
  }
  return text;
}

}  // namespace clfit::parser
