#include "cli/usage/program_words.hpp"

#include <CLI/CLI.hpp>

#include <algorithm>
#include <fstream>

#include "cli/findings.hpp"

namespace clfit::cli {

std::vector<std::string> program_words(const CLI::App& command, const CLI::Option& program) {
  const std::ptrdiff_t count = std::ranges::count(command.parse_order(), &program);
  if (count == 0) return {};
  std::vector<std::string> all;
  std::ifstream command_line("/proc/self/cmdline");
  for (std::string word; std::getline(command_line, word, '\0');) all.push_back(word);
  if (std::ssize(all) <= count)
    reject(FindingId::usage, "/proc/self/cmdline cannot be read.", "mount /proc.");
  const auto first = all.end() - count;
  std::vector<std::string> words(first, all.end());
  if (!command.get_positionals_at_end() && first[-1] != "--" && words != program.results()) {
    reject(FindingId::usage, "it is unclear which words are the program's.",
           "put clfit's options first, then --, then the program and its arguments.");
  }
  return words;
}

}  // namespace clfit::cli
