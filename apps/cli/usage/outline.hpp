// The parser's commands and options as plain values, and the texts that are made from them.
#pragma once

#include <string>
#include <vector>

namespace CLI {
class App;
class Option;
}  // namespace CLI

namespace clfit::cli {

struct OptionOutline {
  std::vector<std::string> flags;  ///< Such as "-o" and "--output". A positional argument has none.
  std::string value;               ///< Its placeholder, such as "FILE". Empty if it takes none.
  std::vector<std::string> choices;
  std::string description;
  std::string default_value;
  std::string variable;  ///< The environment variable that gives its default, if there is one.
  bool is_required = false;
  bool is_repeatable = false;
};

struct CommandOutline {
  std::string path;  ///< The words that choose it, such as "clfit accel table".
  std::string description;
  std::string footer;
  std::vector<OptionOutline> options;
  std::vector<std::string> subcommands;
};

/// Every command, each before its subcommands.
using Outline = std::vector<CommandOutline>;

OptionOutline outline_of(const CLI::Option& option);
CommandOutline outline_of(const CLI::App& app);
Outline whole_outline(const CLI::App& app);

std::string man_page(const Outline& outline);
std::string bash_completion(const Outline& outline);

}  // namespace clfit::cli
