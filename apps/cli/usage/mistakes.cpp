#include "cli/usage/mistakes.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <CLI/CLI.hpp>

#include <algorithm>
#include <vector>

#include "cli/findings.hpp"
#include "cli/usage/outline.hpp"
#include "cli/usage/spelling.hpp"

namespace clfit::cli {
namespace {

/// Returns "did you mean NAME? " for the name that is most like `word`, or nothing if none is close.
std::string guess_among(const std::vector<std::string>& names, const std::string& word) {
  const auto distance = [&](const std::string& name) {
    return word.size() > 3 && name.starts_with(word) ? 1 : edit_distance(word.substr(0, 100), name);
  };
  const auto nearest = std::ranges::min_element(names, {}, distance);
  if (nearest == names.end() || distance(*nearest) > std::min<std::size_t>(2, word.size() / 2)) return {};
  return fmt::format("did you mean {}? ", *nearest);
}

std::vector<std::string> long_flags_of(const CommandOutline& command) {
  std::vector<std::string> flags;
  for (const OptionOutline& option : command.options) {
    if (!option.flags.empty() && option.flags.back().starts_with("--")) flags.push_back(option.flags.back());
  }
  return flags;
}

[[noreturn]] void reject_in(const CommandOutline& command, std::string message,
                            const std::string& advice = {}) {
  reject(FindingId::usage, std::move(message),
         fmt::format("{}{} {} --help.", advice, advice.empty() ? "see" : "See", command.path));
}

std::string choice_of_commands(const CommandOutline& command) {
  return fmt::format("give one of {}. ", fmt::join(command.subcommands, ", "));
}

[[noreturn]] void reject_unknown_word(const CommandOutline& command, const std::string& word) {
  if (word.size() > 1 && word.front() == '-') {
    const std::string flag = word.substr(0, word.find('='));
    std::string advice = guess_among(long_flags_of(command), flag);
    if (advice.empty() && !command.subcommands.empty()) advice = "a command's options go after its name. ";
    reject_in(command, fmt::format("{} has no option {}.", command.path, flag), advice);
  }
  if (command.subcommands.empty()) {
    reject_in(command, fmt::format("\"{}\" is one argument too many for {}.", word, command.path),
              "put its option before it; a list takes commas, and no spaces. ");
  }
  const std::string guess = guess_among(command.subcommands, word);
  reject_in(command, fmt::format("{} has no command \"{}\".", command.path, word),
            guess.empty() ? choice_of_commands(command) : guess);
}

}  // namespace

void reject_command_line(const CLI::App& app, const std::string& complaint) {
  const CommandOutline command = outline_of(app);
  for (const std::string& word : app.remaining()) {
    if (word != "--") reject_unknown_word(command, word);
  }
  if (const auto chosen = app.get_subcommands(); !chosen.empty())
    reject_command_line(*chosen.front(), complaint);
  if (command.subcommands.empty()) reject_in(command, complaint + ".");
  reject_in(command, command.path + " needs a command.", choice_of_commands(command));
}

}  // namespace clfit::cli
