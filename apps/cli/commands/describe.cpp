// Makes the man page, the bash completion and the list of flags from the parser's own options.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <memory>
#include <span>

#include "clfit/version.hpp"
#include "cli/commands/commands.hpp"
#include "cli/printing.hpp"
#include "cli/usage/outline.hpp"

namespace clfit::cli {
namespace {

/// Every command, each before its subcommands.
using Outline = std::vector<CommandOutline>;

void add_to_outline(const CLI::App& app, Outline& outline) {
  const CommandOutline command = outline_of(app);
  outline.push_back(command);
  for (const std::string& name : command.subcommands) add_to_outline(*app.get_subcommand(name), outline);
}

constexpr const char* man_page_ending = R"(.SH EXIT STATUS
.TP
.B 0
Done.
.TP
.B 1
The job started and failed.
.TP
.B 2
Refused before any launch: usage, input, a build error, a finding, a job that cannot fit.
.TP
.B 3
\fBclfit check\fR or \fB\-\-verify\fR found an error.
Otherwise \fBclfit check\fR exits as its program did.
.SH ENVIRONMENT
.TP
.B CLFIT_DEVICE
The device, where \fB\-\-device\fR is not given.
.TP
.B CLFIT_CACHE_DIR
The folder for built programs.
If empty, none are kept.
.TP
.B CLFIT_CLANG_HELPER
The path of the program clfit\-clang, which reads kernels, if it is not where it was installed.
.TP
.B CLFIT_TUNING_FILE
The file in which \fBclfit tune\fR stores its results.
.TP
.B CLFIT_VERILATOR
The Verilator with which \fBclfit accel board\fR builds Verilog, if not the one on the PATH.
.TP
.B CLFIT_MPI
If 0, each process under mpirun or srun runs a job of its own.
.SH SEE ALSO
\fBclfit explain\fR \fIID\fR gives the cause and the fix of any message.
The manual is in \fIshare/doc/clfit\fR, under the prefix that holds the command.
)";

/// Escapes `text` so that roff prints it unchanged.
std::string roff_text(const std::string& text) {
  std::string escaped;
  for (const char letter : text) {
    if (letter == '.' && (escaped.empty() || escaped.back() == '\n')) escaped += "\\&";
    if (letter == '\\') {
      escaped += "\\e";
    } else if (letter == '-') {
      escaped += "\\-";
    } else if (letter == '\'') {
      escaped += "\\(aq";
    } else {
      escaped += letter;
    }
  }
  return escaped;
}

/// The option under the given names, with its value.
std::string roff_usage(const OptionOutline& option, const std::vector<std::string>& flags) {
  std::vector<std::string> parts;
  if (!flags.empty()) parts.push_back("\\fB" + roff_text(fmt::format("{}", fmt::join(flags, ", "))) + "\\fR");
  if (!option.choices.empty()) {
    parts.push_back(roff_text(fmt::format("{}", fmt::join(option.choices, "|"))));
  } else if (!option.value.empty()) {
    parts.push_back("\\fI" + roff_text(option.value) + (flags.empty() && option.is_repeatable ? "..." : "") +
                    "\\fR");
  }
  return fmt::format("{}", fmt::join(parts, " "));
}

std::string roff_synopsis(const CommandOutline& command) {
  std::string line = "\\fB" + roff_text(command.path) + "\\fR";
  if (command.options.size() > 1) line += " [\\fIOPTION\\fR...]";
  for (const OptionOutline& option : command.options) {
    if (option.flags.empty()) {
      line += option.is_required ? " " + roff_usage(option, {}) : " [" + roff_usage(option, {}) + "]";
    } else if (option.is_required) {
      line += " " + roff_usage(option, {option.flags.front()});
    }
  }
  return line + "\n";
}

std::string roff_option(const OptionOutline& option) {
  std::string text = option.description + ".";
  if (option.is_repeatable && !option.flags.empty()) text += " It may be repeated.";
  if (!option.variable.empty()) text += " The default is $" + option.variable + ".";
  if (!option.default_value.empty()) text += " The default is " + option.default_value + ".";
  return fmt::format(".TP\n{}\n{}\n", roff_usage(option, option.flags), roff_text(text));
}

std::string man_page(const Outline& outline) {
  const CommandOutline& root = outline.front();
  std::string page = fmt::format(
      ".TH CLFIT 1 \"\" \"clfit {}\" \"User Commands\"\n.nh\n.ad l\n.SH NAME\nclfit \\- {}\n.SH SYNOPSIS\n",
      version_string, roff_text(root.description));
  std::vector<std::string> synopses;
  for (const CommandOutline& command : outline) {
    if (command.subcommands.empty()) synopses.push_back(roff_synopsis(command));
  }
  page += fmt::format("{}.SH OPTIONS\n", fmt::join(synopses, ".br\n"));
  for (const OptionOutline& option : root.options) page += roff_option(option);
  page += ".SH COMMANDS\n";
  for (const CommandOutline& command : std::span(outline).subspan(1)) {
    page += fmt::format(".SS {}\n{}.\n", roff_text(command.path), roff_text(command.description));
    for (const OptionOutline& option : command.options) {
      if (option.flags.empty() || option.flags.back() != "--help") page += roff_option(option);
    }
    if (!command.footer.empty()) page += fmt::format(".PP\n.nf\n{}\n.fi\n", roff_text(command.footer));
  }
  return page + man_page_ending;
}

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
    Outline outline;
    add_to_outline(app, outline);
    print_result(*form == "man"    ? man_page(outline)
                 : *form == "bash" ? bash_completion(outline)
                                   : flag_list(outline));
  });
}

}  // namespace clfit::cli
