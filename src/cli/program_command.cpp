#include "cli/program_command.hpp"

#include <fmt/format.h>
#include <sys/stat.h>
#include <CLI/CLI.hpp>

#include <algorithm>
#include <fstream>

#include "cli/commands.hpp"
#include "core/error.hpp"
#include "io/file_claims.hpp"
#include "io/file_path.hpp"
#include "io/output_file.hpp"
#include "process/exec.hpp"
#include "process/signals.hpp"

namespace clfit::cli {

std::vector<std::string> program_words(const CLI::App& command, const CLI::Option& program) {
  const std::ptrdiff_t count = std::ranges::count(command.parse_order(), &program);
  if (count == 0) return {};
  std::vector<std::string> all;
  std::ifstream command_line("/proc/self/cmdline");
  for (std::string word; std::getline(command_line, word, '\0');) all.push_back(word);
  if (std::ssize(all) <= count) refuse("usage", "/proc/self/cmdline cannot be read.", "mount /proc.");
  const auto first = all.end() - count;
  std::vector<std::string> words(first, all.end());
  if (!command.get_positionals_at_end() && first[-1] != "--" && words != program.results()) {
    refuse("usage", "it is unclear which words are the program's.",
           "put clfit's options first, then --, then the program and its arguments.");
  }
  return words;
}

void protect_program_files(const std::vector<std::string>& words) {
  if (words.empty()) return;
  const auto protect = [](const std::string& path) {
    // A pipe, such as /dev/stdout may be, can take the output of both.
    if (std::error_code ignored; std::filesystem::is_regular_file(path, ignored)) io::protect_input(path);
  };
  protect(process::find_program(words[0]));
  protect("/dev/stdin");
  for (auto word = words.begin() + 1; word != words.end(); ++word) {
    protect(*word);
    // The value in --input=FILE or if=FILE.
    if (const std::size_t equals = word->find('='); equals != std::string::npos)
      protect(word->substr(equals + 1));
  }
}

OutputWatch::OutputWatch(const std::vector<std::filesystem::path>& outputs) {
  for (const std::filesystem::path& path : outputs) {
    if (!path.empty() && io::plain_target(path)) versions_[path] = version_of(path);
  }
}

OutputWatch::Version OutputWatch::version_of(const std::filesystem::path& path) {
  struct stat file {};
  ::stat(path.c_str(), &file);
  return {static_cast<std::int64_t>(file.st_ino), file.st_size, file.st_mtim.tv_sec, file.st_mtim.tv_nsec};
}

void OutputWatch::require_unchanged() const {
  for (const auto& [path, version] : versions_) {
    if (const Version now = version_of(path); now == version || now == Version{}) continue;
    fail("unwritable-file",
         fmt::format(
             "{} was written while the program ran, so it is kept, and clfit's outputs are not written.",
             path.string()),
         "give clfit's output a name that the program does not use.");
  }
}

void end_as(const process::Ending& ending) {
  if (ending.signal_number != 0) process::end_by_signal(ending.signal_number);
  if (ending.status != done) throw CLI::RuntimeError(ending.status);
}

}  // namespace clfit::cli
