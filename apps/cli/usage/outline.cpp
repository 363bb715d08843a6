#include "cli/usage/outline.hpp"

#include <sstream>

namespace clfit::cli {

OptionOutline outline_of(const CLI::Option& option) {
  OptionOutline outline{.description = option.get_description(),
                        .variable = option.get_envname(),
                        .is_required = option.get_required(),
                        .is_repeatable = option.get_expected_max() > 1};
  for (const std::string& name : option.get_snames()) outline.flags.push_back("-" + name);
  for (const std::string& name : option.get_lnames()) outline.flags.push_back("--" + name);
  if (option.get_items_expected_max() == 0) return outline;

  outline.default_value = option.get_default_str();
  // CLI11 appends each validator to the type's name: "TEXT:{auto,copy}", "UINT:UINT in [1 - 32]".
  const std::string type = option.get_type_name();
  if (const std::size_t begin = type.find(":{"); begin != std::string::npos) {
    std::istringstream choices(type.substr(begin + 2, type.find('}', begin) - begin - 2));
    for (std::string choice; std::getline(choices, choice, ',');) outline.choices.push_back(choice);
  }
  outline.value = option.nonpositional() ? type.substr(0, type.find(':')) : option.get_name();
  if (outline.value == "UINT" || outline.value == "INT") outline.value = "N";
  if (outline.value == "FLOAT") outline.value = "NUMBER";
  return outline;
}

CommandOutline outline_of(const CLI::App& app) {
  CommandOutline command{
      .path = app.get_name(), .description = app.get_description(), .footer = app.get_footer()};
  for (const CLI::App* parent = app.get_parent(); parent != nullptr; parent = parent->get_parent())
    command.path.insert(0, parent->get_name() + " ");
  // An empty group hides an option or a command.
  for (const CLI::Option* option : app.get_options()) {
    if (!option->get_group().empty()) command.options.push_back(outline_of(*option));
  }
  for (const CLI::App* child : app.get_subcommands({})) {
    if (!child->get_group().empty()) command.subcommands.push_back(child->get_name());
  }
  return command;
}

}  // namespace clfit::cli
