#include "clang/preprocess.hpp"

#include <clang/Basic/DiagnosticLex.h>

#include "clang/compiler.hpp"
#include "clang/conditions.hpp"
#include "clang/places.hpp"
#include "frontend/clang/directives.hpp"

namespace clfit::parser {
namespace {

constexpr std::size_t max_tokens = 4'000'000;
constexpr std::size_t max_text_bytes = 256U << 20U;

std::string definitions_of(const std::vector<std::string>& defines) {
  std::string text =
      "#define __kernel_exec(X,T) kernel __attribute__((work_group_size_hint(X,1,1),vec_type_hint(T)))\n"
      "#define kernel_exec(X,T) __kernel_exec(X,T)\n";
  for (const std::string& definition : defines) text += frontend::define_directive(definition);
  return text;
}

[[noreturn]] void refuse_for(const CompilerError& error) {
  switch (error.id) {
    case clang::diag::err_pp_file_not_found:
      refuse_as_wrong("the header \"" + error.subject + "\" was not found, or cannot be read.",
                      "name its folder with -I.", error.where);
    case clang::diag::err_pp_hash_error:
      refuse_as_wrong("#error " + error.message, "see what the conditions around that line ask for.",
                      error.where);
    case clang::diag::err_pp_include_too_deep:
      refuse_as_too_large("headers nest more than 200 deep.",
                          "give headers that include each other #pragma once.", error.where);
    default:
      refuse_as_wrong(error.message + '.', "correct that line, or the macros that it uses.", error.where);
  }
}

/// Prints the tokens, and the directives that the device's compiler must still see.
class Transcriber : public clang::PPCallbacks {
 public:
  Transcriber(clang::Preprocessor& preprocessor, const Conditions& conditions, Places& places)
      : preprocessor_(preprocessor),
        sources_(preprocessor.getSourceManager()),
        conditions_(conditions),
        places_(places) {}

  /// Takes every token that the preprocessor reads.
  void watch(const clang::Token& token) {
    constexpr unsigned bytes_per_token = 16;
    if (recorded_ != nullptr) recorded_->push_back(token);
    spend(1 + token.getLength() / bytes_per_token, token.getLocation());
  }

  void print(const clang::Token& token) {
    const std::string spelling = preprocessor_.getSpelling(token);
    if (token.is(clang::tok::unknown) && static_cast<unsigned char>(spelling[0]) <= ' ') return;
    // Only some versions of Clang read "::" as one token.
    const bool is_colon = token.is(clang::tok::colon);
    const clang::SourceLocation spelled_at =
        is_colon ? sources_.getSpellingLoc(token.getLocation()) : clang::SourceLocation();
    if (is_colon && spelled_at == std::exchange(after_colon_, {})) return printer_.extend_token(spelling);
    after_colon_ = is_colon ? spelled_at.getLocWithOffset(1) : clang::SourceLocation();
    printer_.add_token(spelling, places_.of(token));
    if (printer_.size_bytes() > max_text_bytes) {
      refuse_as_too_large("the program expands to more than 256 MiB.",
                          "look for macros or headers that repeat each other, or split the program.");
    }
  }

  PrintedText finish() { return printer_.finish(); }

  void MacroExpands(const clang::Token& name, const clang::MacroDefinition& /*definition*/,
                    clang::SourceRange /*range*/, const clang::MacroArgs* /*arguments*/) override {
    spend(1, name.getLocation());
  }

  void MacroUndefined(const clang::Token& name, const clang::MacroDefinition& definition,
                      const clang::MacroDirective* /*directive*/) override {
    if (!definition || conditions_.is_device_macro(definition.getMacroInfo()))
      printer_.add_directive("#undef " + preprocessor_.getSpelling(name));
  }

  /// Clang's own handling of pragmas is off, so this reads each to its end.
  void PragmaDirective(clang::SourceLocation /*location*/, clang::PragmaIntroducerKind /*kind*/) override {
    clang::Token token{};
    preprocessor_.LexUnexpandedToken(token);
    if (token.is(clang::tok::eod)) return;
    const std::string name = preprocessor_.getSpelling(token);
    std::vector<clang::Token> words;
    recorded_ = &words;
    if (name == "once") preprocessor_.HandlePragmaOnce(token);
    if (name == "push_macro") preprocessor_.HandlePragmaPushMacro(token);
    if (name == "pop_macro") preprocessor_.HandlePragmaPopMacro(token);
    recorded_ = nullptr;
    // Compilers expand the macros in `#pragma unroll N`, and these will be gone by then.
    const bool expands = name != "OPENCL" && name != "STDC";
    while (words.empty() || !words.back().isOneOf(clang::tok::eod, clang::tok::eof)) {
      expands ? preprocessor_.Lex(token) : preprocessor_.LexUnexpandedToken(token);
      words.push_back(token);
    }
    words.pop_back();
    if (name != "once") printer_.add_directive("#pragma " + name + ' ' + spelled(preprocessor_, words));
  }

 private:
  void spend(std::size_t token_count, clang::SourceLocation location) {
    spent_tokens_ += token_count;
    if (spent_tokens_ <= max_tokens) return;
    refuse_as_too_large("the program expands to more than " + std::to_string(max_tokens) + " tokens.",
                        "look for macros or headers that repeat each other, or split the program.",
                        where_is(sources_, location));
  }

  clang::Preprocessor& preprocessor_;
  const clang::SourceManager& sources_;
  const Conditions& conditions_;
  Places& places_;
  Printer printer_;
  std::vector<clang::Token>* recorded_ = nullptr;
  clang::SourceLocation after_colon_;
  std::size_t spent_tokens_ = 0;
};

class PreprocessAction : public clang::PreprocessorFrontendAction {
 public:
  PreprocessAction(const Request& request, DeviceAnswers& answers) : request_(request), answers_(answers) {}

  /// Errors count only once the conditions before them have the device's values.
  void report(const CompilerError& error) const {
    if (conditions_ == nullptr || !conditions_->must_start_again()) refuse_for(error);
  }

  /// It stays empty if the preprocessing must start again.
  std::optional<PrintedText> result;

 protected:
  void ExecuteAction() override {
    clang::Preprocessor& preprocessor = getCompilerInstance().getPreprocessor();
    auto conditions = std::make_unique<Conditions>(preprocessor, answers_);
    auto places = std::make_unique<Places>(preprocessor);
    auto own_transcriber = std::make_unique<Transcriber>(preprocessor, *conditions, *places);
    conditions_ = conditions.get();
    Transcriber& transcriber = *own_transcriber;
    preprocessor.addPPCallbacks(std::move(conditions));
    preprocessor.addPPCallbacks(std::move(places));
    preprocessor.addPPCallbacks(std::move(own_transcriber));
    preprocessor.setPredefines(conditions_->definitions() + definitions_of(request_.defines));
    preprocessor.setPragmasEnabled(false);
    preprocessor.setPreprocessToken(true);
    preprocessor.setTokenWatcher([&](const clang::Token& token) {
      conditions_->watch(token);
      transcriber.watch(token);
    });
    preprocessor.EnterMainSourceFile();
    clang::Token token{};
    for (preprocessor.Lex(token); !conditions_->must_start_again(); preprocessor.Lex(token)) {
      if (token.is(clang::tok::eof)) {
        result = transcriber.finish();
        return;
      }
      transcriber.print(token);
    }
  }

 private:
  const Request& request_;
  DeviceAnswers& answers_;
  Conditions* conditions_ = nullptr;
};

}  // namespace

PrintedText preprocess(const Request& request, Sources& sources, DeviceAnswers& answers) {
  std::vector<std::string> arguments = sources.arguments();
  arguments.insert(arguments.end(), {"-triple", "spir64", "-cl-std=CL1.2", "-undef", "-fno-trigraphs"});
  for (;;) {
    PreprocessAction action(request, answers);
    run_clang(
        action, arguments, [&](llvm::StringRef path) { return sources.read(path); },
        [&](const CompilerError& error) { action.report(error); });
    if (action.result) return std::move(*action.result);
  }
}

}  // namespace clfit::parser
