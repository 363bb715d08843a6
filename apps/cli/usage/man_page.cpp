#include <fmt/format.h>
#include <fmt/ranges.h>

#include "clfit/version.hpp"
#include "cli/usage/outline.hpp"

namespace clfit::cli {
namespace {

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
.B CLFIT_TUNING_FILE
The file in which \fBclfit tune\fR stores its results.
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

}  // namespace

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
  for (const CommandOutline& command : outline) {
    if (&command == &root) continue;
    page += fmt::format(".SS {}\n{}.\n", roff_text(command.path), roff_text(command.description));
    for (const OptionOutline& option : command.options) {
      if (option.flags.empty() || option.flags.back() != "--help") page += roff_option(option);
    }
    if (!command.footer.empty()) page += fmt::format(".PP\n.nf\n{}\n.fi\n", roff_text(command.footer));
  }
  return page + man_page_ending;
}

}  // namespace clfit::cli
