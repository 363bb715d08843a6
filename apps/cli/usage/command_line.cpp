#include "cli/usage/command_line.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <cstring>
#include <fstream>
#include <memory>
#include <numeric>
#include <utility>

#include "clfit/version.hpp"
#include "cli/printing.hpp"
#include "cli/usage/outline.hpp"

namespace clfit::cli {
namespace {

/// Shows what to type after an option, where CLI11 would show C++ types and validators.
class HelpFormat : public CLI::Formatter {
 public:
  std::string make_option_opts(const CLI::Option* given) const override {
    const OptionOutline option = outline_of(*given);
    if (option.flags.empty() || option.value.empty()) return {};
    return option.choices.empty() ? " " + option.value : fmt::format(" {}", fmt::join(option.choices, "|"));
  }

  std::string make_option_desc(const CLI::Option* given) const override {
    const OptionOutline option = outline_of(*given);
    std::string text = option.description;
    if (!option.flags.empty() && option.is_required) text += " (required)";
    if (!option.flags.empty() && option.is_repeatable && given->get_delimiter() == '\0') text += " (repeats)";
    if (!option.default_value.empty()) text += "; " + option.default_value + " if left out";
    if (!option.variable.empty()) text += "; else $" + option.variable;
    return text;
  }
};

/// An unset shell variable gives an empty name, which would otherwise pass for a file that was not asked for.
void reject_empty_file_names(CLI::App& app) {
  for (CLI::Option* option : app.get_options()) {
    if (option->get_type_name() != "FILE") continue;
    option->check([](const std::string& name) { return name.empty() ? "the file's name is empty" : ""; });
  }
  for (CLI::App* command : app.get_subcommands({})) reject_empty_file_names(*command);
}

/// Returns "did you mean NAME? " for the name that is most like `word`, or nothing if none is close.
std::string guess_among(const std::vector<std::string>& names, const std::string& word) {
  const auto distance = [&](const std::string& name) {
    return word.size() > 3 && name.starts_with(word) ? 1 : edit_distance(word.substr(0, 100), name);
  };
  const auto nearest = std::ranges::min_element(names, {}, distance);
  if (nearest == names.end() || distance(*nearest) > std::min<std::size_t>(2, word.size() / 2)) return {};
  return fmt::format("did you mean {}? ", *nearest);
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
    std::vector<std::string> long_flags;
    for (const OptionOutline& option : command.options) {
      if (!option.flags.empty() && option.flags.back().starts_with("--"))
        long_flags.push_back(option.flags.back());
    }
    std::string advice = guess_among(long_flags, flag);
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

/// Throws the usage error for `app`, which has just failed to parse with `complaint`. A word that it did not
/// know is named first, since that is often why something else is missing.
[[noreturn]] void reject_command_line(const CLI::App& app, const std::string& complaint) {
  const CommandOutline command = outline_of(app);
  for (const std::string& word : app.remaining()) {
    if (word != "--") reject_unknown_word(command, word);
  }
  if (const auto chosen = app.get_subcommands(); !chosen.empty())
    reject_command_line(*chosen.front(), complaint);
  if (command.subcommands.empty()) reject_in(command, complaint + ".");
  reject_in(command, command.path + " needs a command.", choice_of_commands(command));
}

}  // namespace

int run_command_line(int argc, char** argv, void (*add_commands)(CLI::App&)) {
  CLI::App app("Runs OpenCL kernels on data of any size, on any device.", "clfit");
  app.set_version_flag("--version", version_string);
  app.formatter(std::make_shared<HelpFormat>());
  app.require_subcommand(1);
  add_commands(app);
  reject_empty_file_names(app);
  try {
    app.parse(argc, argv);
  } catch (const CLI::RuntimeError& exit) {
    return exit.get_exit_code();
  } catch (const CLI::Success& request) {
    return app.exit(request);
  } catch (const CLI::ParseError& error) {
    reject_command_line(app, error.what());
  }
  return done;
}

int report_failure(const Error& failure) {
  print_finding(failure.finding());
  return failure.stage() == Error::Stage::running ? job_failed : refused_before_launch;
}

void write_standard_output(const std::string& text) {
  if (std::fwrite(text.data(), 1, text.size(), stdout) == text.size() && std::fflush(stdout) == 0) return;
  throw Error({std::string(to_string(FindingId::write_failed)), Severity::error,
               fmt::format("standard output could not be written: {}.", std::strerror(errno)),
               "free some space, or redirect it elsewhere."},
              Error::Stage::running);
}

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

std::size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<std::size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : a) {
    std::size_t diagonal = row[0]++;
    for (std::size_t at = 1; at <= b.size(); ++at) {
      const std::size_t replaced = diagonal + (letter == b[at - 1] ? 0 : 1);
      diagonal = std::exchange(row[at], std::min({replaced, row[at] + 1, row[at - 1] + 1}));
    }
  }
  return row.back();
}

}  // namespace clfit::cli
