// How --help shows an option.
#pragma once

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <CLI/CLI.hpp>

#include <string>

#include "cli/usage/outline.hpp"

namespace clfit::cli {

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

}  // namespace clfit::cli
