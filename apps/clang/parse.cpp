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
#include "clang/vendors.hpp"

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
    const std::string_view word = printed.text_of(token);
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

bool is_built_in_function(std::string_view name) {
  const std::string_view header = full_header;
  const std::string call = std::string(name) + '(';
  for (std::size_t at = header.find(call); at != std::string::npos; at = header.find(call, at + 1)) {
    const std::size_t line = header.rfind('\n', at) + 1;
    if (header[at - 1] == ' ' && header.substr(line, at - line).find("__ovld") != std::string::npos)
      return true;
  }
  return false;
}

/// Whether the text declares a function with the name of a built-in one, and calls that name.
bool calls_overloaded_built_in(const PrintedText& printed) {
  std::set<std::string_view> declared;
  std::set<std::string_view> called;
  std::string_view previous;
  int depth = 0;
  for (const tree::Span& token : printed.tokens) {
    const std::string_view word = printed.text_of(token);
    depth += static_cast<int>(word == "{") - static_cast<int>(word == "}");
    if (word == "(" && !previous.empty() && llvm::isAlpha(previous.front()))
      (depth == 0 ? declared : called).insert(previous);
    previous = word;
  }
  return llvm::any_of(
      declared, [&](std::string_view name) { return called.contains(name) && is_built_in_function(name); });
}

/// Clang declares built-in functions when they are used, but knows few of vendors' in that way. A function of
/// the text then hides those of its name, which it does not with a driver that reads a header.
std::vector<Arguments> declarations_for(const PrintedText& printed) {
  const Arguments on_use{"-fdeclare-opencl-builtins", "-include", "/clang/opencl-c-base.h"};
  const Arguments by_header{"-include", "/clang/opencl-c.h"};
  if (calls_overloaded_built_in(printed)) return {by_header, on_use};
  if (has_word_that_starts(printed, {"intel_", "amd_"})) return {on_use, by_header};
  return {on_use};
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
  const std::vector<Arguments> ways_to_declare = declarations_for(printed);
  std::vector<Arguments> attempts;
  for (const std::string& target : targets_for(request, printed)) {
    for (const Arguments& declarations : ways_to_declare) {
      for (Arguments arguments : dialects_for(version.upper())) {
        llvm::append_range(arguments, common);
        llvm::append_range(arguments, declarations);
        arguments.insert(arguments.end(),
                         {"-triple", target, "-include", "/device.h", "-include", "/vendors.h", "/text"});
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

/// The macros that the text uses and that Clang may define otherwise than the device does.
struct MacroUses {
  std::set<std::string> names;
  /// Has the CLK_ macros by their offsets in the text. Nearly every kernel names a fence or a sampler's flag,
  /// and a probe for those would slow each down.
  std::map<std::uint32_t, std::string> flags;

  /// Adds the flags whose values the tree has taken in, as that of a case label or an array's size does.
  void add_folded_flags(const tree::Unit& unit) {
    for (const tree::Node& node : unit.nodes) {
      if (node.kind == tree::Node::Kind::device_macro) flags.erase(node.span.begin);
    }
    for (const auto& flag : flags) names.insert(flag.second);
  }
};

class MacroListener : public clang::PPCallbacks {
 public:
  MacroListener(const clang::SourceManager& sources, MacroUses& uses) : sources_(sources), uses_(uses) {}

  void MacroExpands(const clang::Token& token, const clang::MacroDefinition& definition,
                    clang::SourceRange /*range*/, const clang::MacroArgs* /*arguments*/) override {
    const std::string name = token.getIdentifierInfo()->getName().str();
    const clang::SourceLocation place = sources_.getSpellingLoc(token.getLocation());
    if (!sources_.isWrittenInMainFile(place) || !definition.getMacroInfo()->isObjectLike() ||
        definition.getMacroInfo()->isBuiltinMacro() || has_fixed_value(name)) {
      return;
    }
    if (name.starts_with("CLK_")) {
      uses_.flags[sources_.getFileOffset(place)] = name;
    } else {
      uses_.names.insert(name);
    }
  }

 private:
  const clang::SourceManager& sources_;
  MacroUses& uses_;
};

class ParseAction : public clang::ASTFrontendAction {
 public:
  ParseAction(MacroUses& macro_uses, std::function<void(clang::ASTContext&)> on_tree)
      : macro_uses_(macro_uses), on_tree_(std::move(on_tree)) {}

 protected:
  std::unique_ptr<clang::ASTConsumer> CreateASTConsumer(clang::CompilerInstance& compiler,
                                                        llvm::StringRef /*file*/) override {
    compiler.getPreprocessor().addPPCallbacks(
        std::make_unique<MacroListener>(compiler.getSourceManager(), macro_uses_));
    return std::make_unique<clang::ASTConsumer>();
  }
  void EndSourceFileAction() override { on_tree_(getCompilerInstance().getASTContext()); }

 private:
  MacroUses& macro_uses_;
  std::function<void(clang::ASTContext&)> on_tree_;
};

/// Returns Clang's first error, or nothing once the unit has its tree.
std::optional<std::string> attempt(const Request& request, const Arguments& arguments,
                                   const PrintedText& printed, DeviceAnswers& answers, tree::Unit& unit,
                                   bool only_signatures) {
  std::string text = with_blanks_for_loop_pragmas(printed.text);
  if (request.is_of_binary) translate_vendor_words(printed, text);
  const std::string vendors = request.is_of_binary ? vendor_declarations(printed) : "\n";
  for (;;) {
    bool must_start_again = false;
    const std::string device_header = device_header_for(answers);
    std::optional<std::string> first_error;
    MacroUses uses;
    const auto ask_about_macros = [&] {
      std::vector<std::string> questions;
      llvm::copy_if(uses.names, std::back_inserter(questions),
                    [&](const std::string& name) { return !answers.contains(name); });
      if (!questions.empty()) ask_device(questions, answers);
      must_start_again = device_header_for(answers) != device_header;
    };
    ParseAction action(uses, [&](clang::ASTContext& context) {
      ask_about_macros();
      if (must_start_again || (first_error && !only_signatures)) return;
      TreeBuilder(context, printed, unit, request.is_of_binary).build(only_signatures);
      if (only_signatures) return;
      uses.add_folded_flags(unit);
      ask_about_macros();
    });
    const auto read = [&](llvm::StringRef path) -> const std::string* {
      if (path == "/text") return &text;
      if (path == "/vendors.h") return &vendors;
      if (path == "/device.h") return &device_header;
      return path == "/clang/opencl-c-base.h" ? &base_header
             : path == "/clang/opencl-c.h"    ? &full_header
                                              : nullptr;
    };
    run_clang(action, arguments, read, [&](const CompilerError& error) {
      if (!first_error) first_error = error.where + ": " + error.message;
      if (error.id == clang::diag::err_undeclared_var_use) uses.names.insert(error.token);
    });
    if (!must_start_again) return first_error;
    unit.types.clear();
    unit.variables.clear();
    unit.nodes.clear();
    unit.functions.clear();
  }
}

}  // namespace

void parse(const Request& request, const PrintedText& printed, DeviceAnswers& answers, tree::Unit& unit) {
  unit.text = printed.text;
  std::string first_error;
  const std::vector<Arguments> attempts = attempts_for(request, printed);
  for (const Arguments& arguments : attempts) {
    const std::optional<std::string> error = attempt(request, arguments, printed, answers, unit, false);
    if (!error) return;
    if (first_error.empty()) first_error = *error;
  }
  unit.parse_error = first_error;
  if (request.keeps_signatures) attempt(request, attempts.front(), printed, answers, unit, true);
}

}  // namespace clfit::parser
