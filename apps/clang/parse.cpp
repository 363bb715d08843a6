#include "clang/parse.hpp"

#include <clang/AST/ASTConsumer.h>
#include <clang/Basic/DiagnosticSema.h>
#include <clang/Lex/Preprocessor.h>
#include <llvm/ADT/StringExtras.h>
#include <llvm/Support/FormatVariadic.h>
#include <llvm/Support/Regex.h>

#include <set>

#include "clang/compiler.hpp"
#include "clang/tree_builder.hpp"

namespace clfit::parser {
namespace {

using Arguments = std::vector<std::string>;

// Clang's headers are part of this program, so that it needs no files. The first has OpenCL's types and
// macros. The second declares all built-in functions, and is slow to parse.
const std::string base_header =
#include "opencl-c-base.h.inc"
    ;
const std::string full_header =
#include "opencl-c.h.inc"
    ;

/// Drivers differ in where they allow a loop's pragma and with which counts, and the tree has none anyway.
std::string with_blanks_for_loop_pragmas(std::string text) {
  for (const std::string_view pragma : {"#pragma unroll", "#pragma nounroll", "#pragma clang loop"}) {
    for (std::size_t at = text.find(pragma); at != std::string::npos; at = text.find(pragma, at + 1)) {
      if (at != 0 && text[at - 1] != '\n') continue;
      const std::size_t length = text.find('\n', at) - at;
      text.replace(at, length, length, ' ');
    }
  }
  return text;
}

bool has_word_that_starts(const PrintedText& printed, std::initializer_list<std::string_view> starts) {
  return llvm::any_of(printed.tokens, [&](const tree::Span& token) {
    const auto word = std::string_view(printed.text).substr(token.begin, token.end - token.begin);
    return llvm::any_of(starts, [&](std::string_view start) { return word.starts_with(start); });
  });
}

/// Returns the dialects to try in turn. Without -cl-std, some drivers accept all that their device can do.
/// Those without generic pointers come first, since they tell where each pointer points.
std::vector<Arguments> dialects_for(llvm::StringRef version) {
  const Arguments v1{"-cl-std=CL1.2", "-cl-ext=+all"};
  const Arguments v2{"-cl-std=CL2.0", "-cl-ext=+all"};
  const Arguments v3{"-cl-std=CL3.0", "-cl-ext=+all"};
  const Arguments v3_without_generic{
      "-cl-std=CL3.0",
      "-cl-ext=+all,-__opencl_c_generic_address_space,-__opencl_c_pipes,-__opencl_c_device_enqueue"};
  if (version == "CL2.0" || version.contains("++")) return {v2};
  if (version == "CL3.0") return {v3_without_generic, v3};
  if (version.empty()) return {v1, v3_without_generic, v2};
  return {v1};
}

/// SPIR has no inline assembly, and each other target takes only its own constraints and built-ins.
Arguments targets_for(const Request& request, const PrintedText& printed) {
  Arguments targets{request.has_32_bit_addresses ? "spir" : "spir64"};
  if (!has_word_that_starts(printed, {"asm", "__asm", "__nvvm_", "__builtin_amdgcn_"})) return targets;
  if (request.has_32_bit_addresses) return {"spir", "nvptx"};
  return {"spir64", "nvptx64", "x86_64", "amdgcn", "aarch64"};
}

/// Clang declares built-in functions when they are used, but knows few of vendors' in that way.
std::vector<Arguments> declarations_for(const PrintedText& printed) {
  std::vector<Arguments> ways{{"-fdeclare-opencl-builtins", "-include", "/clang/opencl-c-base.h"}};
  if (has_word_that_starts(printed, {"intel_", "amd_"})) ways.push_back({"-include", "/clang/opencl-c.h"});
  return ways;
}

std::vector<Arguments> attempts_for(const Request& request, const PrintedText& printed) {
  // The header declares the newer extensions only for SPIR.
  Arguments common{"-D__SPIR__=1", "-fgnu-keywords"};
  llvm::StringRef version;
  llvm::SmallVector<llvm::StringRef> flags;
  llvm::SplitString(request.compiler_flags, flags);
  for (llvm::StringRef flag : flags) {
    if (flag == "-cl-single-precision-constant" || flag == "-cl-fast-relaxed-math")
      common.push_back(flag.str());
    if (flag.consume_front("-cl-std=")) version = flag;
  }
  std::vector<Arguments> attempts;
  for (const std::string& target : targets_for(request, printed)) {
    for (const Arguments& declarations : declarations_for(printed)) {
      for (Arguments arguments : dialects_for(version.upper())) {
        llvm::append_range(arguments, common);
        llvm::append_range(arguments, declarations);
        arguments.insert(arguments.end(), {"-triple", target, "-include", "/device.h", "/text"});
        attempts.push_back(std::move(arguments));
      }
    }
  }
  return attempts;
}

/// Of the device's macros, it defines those that are numbers. Others may rename what Clang knows by its
/// standard name.
std::string device_header_for(const DeviceAnswers& answers) {
  static const llvm::Regex number(R"(^[-+( ]*[0-9]([0-9A-Za-z.]*|[-+*/<>|&() ]+[0-9])*[) ]*$)");
  // Some drivers allow `half` without being asked.
  std::string text = "#pragma OPENCL EXTENSION cl_khr_fp16 : enable\n";
  for (const auto& [name, value] : answers) {
    if (value && !name.ends_with(')') && !has_fixed_value(name) && number.match(*value))
      text += llvm::formatv("#undef {0}\n#define {0} {1}\n", name, *value);
  }
  return text;
}

/// Notes the macros that the text uses and that Clang may define otherwise than the device does.
class MacroUses : public clang::PPCallbacks {
 public:
  MacroUses(const clang::SourceManager& sources, std::set<std::string>& names)
      : sources_(sources), names_(names) {}

  void MacroExpands(const clang::Token& token, const clang::MacroDefinition& definition,
                    clang::SourceRange /*range*/, const clang::MacroArgs* /*arguments*/) override {
    const std::string name = token.getIdentifierInfo()->getName().str();
    // Nearly every kernel names a fence or a sampler's flag, and a probe for those would slow each down.
    if (sources_.isWrittenInMainFile(sources_.getSpellingLoc(token.getLocation())) &&
        definition.getMacroInfo()->isObjectLike() && !definition.getMacroInfo()->isBuiltinMacro() &&
        !has_fixed_value(name) && !name.starts_with("CLK_")) {
      names_.insert(name);
    }
  }

 private:
  const clang::SourceManager& sources_;
  std::set<std::string>& names_;
};

class ParseAction : public clang::ASTFrontendAction {
 public:
  ParseAction(std::set<std::string>& macro_uses, std::function<void(clang::ASTContext&)> on_tree)
      : macro_uses_(macro_uses), on_tree_(std::move(on_tree)) {}

 protected:
  std::unique_ptr<clang::ASTConsumer> CreateASTConsumer(clang::CompilerInstance& compiler,
                                                        llvm::StringRef /*file*/) override {
    compiler.getPreprocessor().addPPCallbacks(
        std::make_unique<MacroUses>(compiler.getSourceManager(), macro_uses_));
    return std::make_unique<clang::ASTConsumer>();
  }
  void EndSourceFileAction() override { on_tree_(getCompilerInstance().getASTContext()); }

 private:
  std::set<std::string>& macro_uses_;
  std::function<void(clang::ASTContext&)> on_tree_;
};

/// Returns Clang's first error, or nothing once the unit has its tree.
std::optional<std::string> attempt(const Arguments& arguments, const PrintedText& printed,
                                   DeviceAnswers& answers, tree::Unit& unit, bool only_signatures) {
  const std::string text = with_blanks_for_loop_pragmas(printed.text);
  for (;;) {
    bool must_start_again = false;
    const std::string device_header = device_header_for(answers);
    std::optional<std::string> first_error;
    std::set<std::string> possible_macros;
    ParseAction action(possible_macros, [&](clang::ASTContext& context) {
      std::vector<std::string> questions;
      llvm::copy_if(possible_macros, std::back_inserter(questions),
                    [&](const std::string& name) { return !answers.contains(name); });
      if (!questions.empty()) ask_device(questions, answers);
      must_start_again = device_header_for(answers) != device_header;
      if ((!first_error || only_signatures) && !must_start_again)
        TreeBuilder(context, printed, unit).build(only_signatures);
    });
    const auto read = [&](llvm::StringRef path) -> const std::string* {
      if (path == "/text") return &text;
      if (path == "/device.h") return &device_header;
      return path == "/clang/opencl-c-base.h" ? &base_header
             : path == "/clang/opencl-c.h"    ? &full_header
                                              : nullptr;
    };
    run_clang(action, arguments, read, [&](const CompilerError& error) {
      if (!first_error) first_error = error.where + ": " + error.message;
      if (error.id == clang::diag::err_undeclared_var_use) possible_macros.insert(error.token);
    });
    if (!must_start_again) return first_error;
  }
}

}  // namespace

void parse(const Request& request, const PrintedText& printed, DeviceAnswers& answers, tree::Unit& unit) {
  unit.text = printed.text;
  std::string first_error;
  const std::vector<Arguments> attempts = attempts_for(request, printed);
  for (const Arguments& arguments : attempts) {
    const std::optional<std::string> error = attempt(arguments, printed, answers, unit, false);
    if (!error) return;
    if (first_error.empty()) first_error = *error;
  }
  unit.parse_error = first_error;
  if (request.keeps_signatures) attempt(attempts.front(), printed, answers, unit, true);
}

}  // namespace clfit::parser
