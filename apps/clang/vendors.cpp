#include "clang/vendors.hpp"

#include <llvm/ADT/StringExtras.h>
#include <llvm/Support/FormatVariadic.h>

#include <algorithm>

namespace clfit::parser {
namespace {

const char* next_wider_type(unsigned bits) {
  return bits <= 8 ? "char" : bits <= 16 ? "short" : bits <= 32 ? "int" : "long";
}

/// An integer of any width gets the next wider ordinary type. The attribute tells the library that the tree
/// has its arithmetic wrong, and these are macros so that it appears only in a text that uses them.
std::string integers_of_any_width() {
  std::string text;
  for (unsigned bits = 1; bits <= 64; ++bits) {
    const std::string width = std::to_string(bits);
    const char* type = next_wider_type(bits);
    text += llvm::formatv("#define int{0}_t {1} __attribute__((__ap_int({0})))\n", width, type);
    text += llvm::formatv("#define uint{0}_t u{1} __attribute__((__ap_int({0})))\n", width, type);
  }
  return text;
}

std::string_view word_at(const PrintedText& printed, std::size_t index) {
  return index < printed.tokens.size() ? printed.text_of(printed.tokens[index]) : "";
}

bool is_name(std::string_view word) {
  return !word.empty() && (llvm::isAlpha(word.front()) || word.front() == '_');
}

/// Both words are ordinary names too, even of types. They are then not followed by both a type and a name.
bool declares_stream(const PrintedText& printed, std::size_t index) {
  const std::string_view word = word_at(printed, index);
  const std::string_view next = word_at(printed, index + 1);
  if ((word != "channel" && word != "pipe") || !is_name(next) || next == "__attribute__") return false;
  const std::string_view third = word_at(printed, index + 2);
  // The parameter of a prototype needs no name.
  return is_name(third) || third == "<" || word_at(printed, index - 1).ends_with("_only");
}

bool is_hint(std::string_view attribute) {
  return attribute.starts_with("xcl_") || attribute == "opencl_unroll_hint";
}

/// Returns the index after an attribute specifier that has only hints, or else `index`.
std::size_t past_hints(const PrintedText& printed, std::size_t index) {
  if (!word_at(printed, index).starts_with("__attribute") || !is_hint(word_at(printed, index + 3)))
    return index;
  int depth = 0;
  for (std::size_t at = index + 1; at < printed.tokens.size(); ++at) {
    const std::string_view word = word_at(printed, at);
    depth += static_cast<int>(word == "(") - static_cast<int>(word == ")");
    if (depth == 0) return at + 1;
    // Another attribute in the list may be one that matters.
    if (depth == 2 && word == "," && !is_hint(word_at(printed, at + 1))) break;
  }
  return index;
}

}  // namespace

const std::string* vendor_header(std::string_view path) {
  static const std::string integers = integers_of_any_width();
  static const std::string nothing = "\n";
  const std::string_view name = path.substr(path.rfind('/') + 1);
  if (name == "ihc_apint.h") return &integers;
  return name == "clc.h" || name == "opencl-c.h" || name == "opencl-c-base.h" ? &nothing : nullptr;
}

std::string vendor_declarations(const PrintedText& printed) {
  std::string text =
      "#define __ex extern __constant\n"
      "#ifndef CLK_CHANNEL_MEM_FENCE\n#define CLK_CHANNEL_MEM_FENCE 8\n#endif\n"
      "size_t get_compute_id(uint);\n";
  // Each is a macro that uses its arguments as the real function does, and calls a function of its name.
  const auto declare = [&](const std::string& name, std::string_view parameters, std::string_view uses,
                           std::string_view result) {
    text +=
        llvm::formatv("int {0}(void);\n#define {0}({1}) ({2}, {0}(){3})\n", name, parameters, uses, result);
  };
  for (const std::string vendor : {"intel", "altera"}) {
    declare("read_channel_" + vendor, "c", "0", ", (c)");
    declare("read_channel_nb_" + vendor, "c, is_valid", "*(is_valid) = 1", ", (c)");
    for (const char* write : {"write_channel_", "write_channel_nb_"})
      declare(write + vendor, "c, ...", "(void)(__VA_ARGS__)", "");
  }
  for (std::size_t index = 0; index < printed.tokens.size(); ++index) {
    if (word_at(printed, index) != "pipe" || !declares_stream(printed, index)) continue;
    for (const std::string ending : {"", "_block"}) {
      declare("read_pipe" + ending, "p, to", "*(to) = (p)", "");
      declare("write_pipe" + ending, "p, from", "(void)*(from)", "");
    }
    break;
  }
  return text + "#define __fpga_reg(x) (x)\n";
}

void translate_vendor_words(const PrintedText& printed, std::string& text) {
  const auto replace = [&](std::size_t index, std::string_view word) {
    const tree::Span& token = printed.tokens[index];
    std::fill(text.begin() + token.begin, text.begin() + token.end, ' ');
    std::copy(word.begin(), word.end(), text.begin() + token.begin);
  };
  int depth = 0;
  for (std::size_t index = 0; index < printed.tokens.size(); ++index) {
    const std::string_view word = word_at(printed, index);
    depth += static_cast<int>(word == "(") - static_cast<int>(word == ")");
    for (std::size_t at = index, end = past_hints(printed, index); at < end; ++at) replace(at, "");
    if (unsigned bits = 0; (word == "ap_int" || word == "ap_uint") && word_at(printed, index + 1) == "<" &&
                           word_at(printed, index + 3) == ">" &&
                           llvm::to_integer(word_at(printed, index + 2), bits) && bits <= 64) {
      replace(index, std::string(word == "ap_uint" ? "u" : "") + next_wider_type(bits));
      for (const std::size_t after : {1U, 2U, 3U}) replace(index + after, "");
    }
    if (!declares_stream(printed, index)) continue;
    // As a parameter, it becomes a value.
    replace(index, depth == 0 ? "__ex" : "");
    if (index > 0 && word_at(printed, index - 1).ends_with("_only")) replace(index - 1, "");
  }
}

}  // namespace clfit::parser
