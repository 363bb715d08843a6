#include "frontend/options.hpp"

#include <fmt/format.h>

#include "base/text.hpp"

namespace clfit::frontend {
namespace {

/// Room for the average expansion, at a character a word.
constexpr std::size_t answer_words = 256;

/// Splits at blanks outside double quotes, which stay.
std::vector<std::string> split_flags(std::string_view text) {
  std::vector<std::string> words(1);
  bool in_quotes = false;
  for (const char c : text) {
    if (c == '"') in_quotes = !in_quotes;
    if (in_quotes || static_cast<unsigned char>(c) > ' ') {
      words.back() += c;
    } else if (!words.back().empty()) {
      words.emplace_back();
    }
  }
  if (words.back().empty()) words.pop_back();
  return words;
}

Probe macro_probe(const std::vector<std::string>& questions) {
  // The parentheses keep an expansion with commas in one argument, and tell an empty one from none.
  std::string text =
      "#define CLFIT_QUOTE(x) #x\n#define CLFIT_EXPAND(x) CLFIT_QUOTE(x)\n__constant char clfit_answers[] "
      "=\n";
  for (const std::string& question : questions) {
    // Clang's __has_builtin and its like are errors without their arguments.
    const bool needs_arguments =
        (question.starts_with("__has_") || question.starts_with("__is_")) && !question.ends_with(')');
    text += fmt::format("#ifdef {1}\n{0}(({2}))\n#endif\n\"\\n\"\n",
                        needs_arguments ? "CLFIT_QUOTE" : "CLFIT_EXPAND",
                        trimmed(std::string_view(question).substr(0, question.find('('))), question);
  }
  const std::size_t word_count = questions.size() * answer_words;
  text += fmt::format(
      ";\n__kernel void {}(__global ulong* words) {{\n"
      "  for (uint i = 0; i < {}; ++i) words[i] = i < sizeof clfit_answers ? clfit_answers[i] : 0;\n}}\n",
      Probe::kernel_name, word_count);
  return {std::move(text), word_count};
}

}  // namespace

DeviceMacros device_macros_by_probe(ProbeRunner run) {
  return [run = std::move(run)](const std::vector<std::string>& questions) {
    std::vector<std::optional<std::string>> answers;
    std::string line;
    for (const std::uint64_t word : run(macro_probe(questions))) {
      if (word != '\n') {
        line += static_cast<char>(word);
        continue;
      }
      answers.push_back(line.size() < 2 ? std::nullopt : std::optional(line.substr(1, line.size() - 2)));
      line.clear();
    }
    answers.resize(questions.size());
    return answers;
  };
}

std::string take_preprocessor_flags(std::string_view build_options, Options& options) {
  const std::vector<std::string> words = split_flags(build_options);
  std::string others;
  for (std::size_t at = 0; at < words.size(); ++at) {
    const std::string& word = words[at];
    if (!word.starts_with("-D") && !word.starts_with("-I")) {
      others += (others.empty() ? "" : " ") + word;
      continue;
    }
    std::string value = word.size() == 2 && at + 1 < words.size() ? words[++at] : word.substr(2);
    if (word[1] == 'I') std::erase(value, '"');
    (word[1] == 'D' ? options.defines : options.include_folders).push_back(std::move(value));
  }
  return others;
}

}  // namespace clfit::frontend
