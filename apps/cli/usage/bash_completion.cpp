#include <fmt/format.h>
#include <fmt/ranges.h>

#include "cli/usage/outline.hpp"

namespace clfit::cli {
namespace {

// Where the script offers nothing, bash offers file names.
constexpr const char* completion_function = R"script(
_clfit() {
  local command=clfit commands flags word i
  local current=${COMP_WORDS[COMP_CWORD]} previous=${COMP_WORDS[COMP_CWORD - 1]}
  COMPREPLY=()
  _clfit_words "$command"
  for ((i = 1; i < COMP_CWORD; i++)); do
    word=${COMP_WORDS[i]}
    if [[ $word == -- ]]; then
      # What follows is another program's command line.
      if declare -F _command_offset >/dev/null; then _command_offset $((i + 1)); fi
      return
    elif [[ -n $word && " $commands " == *" $word "* ]]; then
      command+=" $word"
      _clfit_words "$command"
    fi
  done

  # Bash splits --flag=value into three words.
  if [[ $current == = ]]; then
    current=
  elif [[ $previous == = ]]; then
    previous=${COMP_WORDS[COMP_CWORD - 2]}
  fi
  local offers=$commands
  [[ $current == -* ]] && offers=$flags
  _clfit_values "$command $previous"
  mapfile -t COMPREPLY < <(compgen -W "$offers" -- "$current")
}
complete -o default -F _clfit clfit
)script";

}  // namespace

std::string bash_completion(const Outline& outline) {
  std::string words;
  std::string values;
  for (const CommandOutline& command : outline) {
    std::vector<std::string> flags;
    for (const OptionOutline& option : command.options) {
      for (const std::string& flag : option.flags) {
        flags.push_back(flag);
        if (option.value.empty()) continue;
        values +=
            fmt::format("    '{} {}') offers='{}' ;;\n", command.path, flag, fmt::join(option.choices, " "));
      }
    }
    words += fmt::format("    '{}') commands='{}' flags='{}' ;;\n", command.path,
                         fmt::join(command.subcommands, " "), fmt::join(flags, " "));
  }
  return fmt::format(
      "# Bash completion for clfit.\n\n_clfit_words() {{\n  case $1 in\n{}  esac\n}}\n\n"
      "_clfit_values() {{\n  case $1 in\n{}  esac\n}}\n{}",
      words, values, completion_function);
}

}  // namespace clfit::cli
