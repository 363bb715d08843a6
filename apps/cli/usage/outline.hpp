// The parser's commands and options as plain values.
#pragma once

#include <CLI/CLI.hpp>

#include <string>
#include <vector>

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

OptionOutline outline_of(const CLI::Option& option);
CommandOutline outline_of(const CLI::App& app);

}  // namespace clfit::cli
