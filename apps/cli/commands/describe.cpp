#include <fmt/format.h>
#include <fmt/ranges.h>
#include <CLI/CLI.hpp>

#include <memory>

#include "cli/commands/commands.hpp"
#include "cli/print_result.hpp"
#include "cli/usage/outline.hpp"

namespace clfit::cli {
namespace {

/// A line for each thing that a user's script can rely on.
std::string flag_list(const Outline& outline) {
  std::string text;
  for (const CommandOutline& command : outline) {
    text += command.path + "\n";
    std::size_t position = 0;
    for (const OptionOutline& option : command.options) {
      std::vector<std::string> names = option.flags;
      if (names.empty()) names.push_back(fmt::format("argument {}", ++position));
      for (const std::string& name : names) {
        const auto add = [&](const std::string& fact) {
          text += fmt::format("{} {}: {}\n", command.path, name, fact);
        };
        add(option.value.empty() ? "takes no value" : "takes a value");
        if (option.is_required) add("is required");
        if (option.is_repeatable) add("repeats");
        if (!option.default_value.empty()) add("defaults to " + option.default_value);
        if (!option.variable.empty()) add("reads $" + option.variable);
        for (const std::string& choice : option.choices) add("may be " + choice);
      }
    }
  }
  return text;
}

}  // namespace

void add_describe_command(CLI::App& app) {
  CLI::App& command = *app.add_subcommand("describe", "Print the man page, the bash completion or the flags");
  // Only the build and the tests use this command, so an empty group hides it from the help.
  command.group("");
  const auto form = std::make_shared<std::string>();
  command.add_option("FORM", *form)->required()->check(CLI::IsMember({"man", "bash", "flags"}));
  command.callback([&app, form] {
    const Outline outline = whole_outline(app);
    print_result(*form == "man"    ? man_page(outline)
                 : *form == "bash" ? bash_completion(outline)
                                   : flag_list(outline));
  });
}

}  // namespace clfit::cli
