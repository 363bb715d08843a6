#include <CLI/CLI.hpp>

#include <memory>

#include "clfit/check.hpp"
#include "clfit/profile.hpp"
#include "cli/commands/commands.hpp"

namespace clfit::cli {
namespace {

struct CheckFlags {
  std::vector<std::string> command;
  CheckOptions check{.print = true, .wrap = true};
  std::string profile;
  std::string profile_device;
  std::string max_alloc;
  bool is_strict = false;
};

DeviceInfo device_in_profile(const std::string& path, const std::string& selector) try {
  const std::vector<DeviceInfo> listed = read_profile(path);
  return listed[select_device(listed, selector)];
} catch (const Error& error) {
  // The library's fix names the function that writes a profile.
  constexpr std::string_view function = "profile_json()";
  Finding finding = error.finding();
  if (const std::size_t place = finding.fix.find(function); place != std::string::npos)
    finding.fix.replace(place, function.size(), "clfit devices --json");
  throw Error(finding, error.stage());
}

ProgramEnding run_check(const CheckFlags& flags) {
  CheckOptions options = flags.check;
  options.module_folder = module_folder();
  if (!flags.max_alloc.empty()) options.max_alloc_bytes = parse_bytes(flags.max_alloc, "--max-alloc");
  if (!flags.profile.empty()) options.like = device_in_profile(flags.profile, flags.profile_device);
  for (const std::string& id : options.muted_ids) require_finding_id(id);
  const CheckResult result = check_program(flags.command, options);
  // A script that runs this must see its own Ctrl-C, whatever was found.
  if (result.ending.was_interrupted) return result.ending;
  if (result.checked_programs.empty()) return {job_failed};
  const bool fails = result.error_count != 0 || (flags.is_strict && result.warning_count != 0);
  return fails ? ProgramEnding{check_found_error} : result.ending;
}

}  // namespace

void add_check_command(CLI::App& app) {
  const auto flags = std::make_shared<CheckFlags>();
  CLI::App& command = *app.add_subcommand("check", "Run any OpenCL program, and say what it does wrong");
  const CLI::Option* program =
      command.add_option("PROGRAM", flags->command, "After --, the program and its arguments")->required();
  // What follows the program's name is the program's, with or without --.
  command.positionals_at_end();
  add_option(command, "--json", "FILE", flags->check.json_file,
             "Write the findings to this file, even if the program crashes");
  command.add_flag("--strict", flags->is_strict, "Exit with 3 for a warning too");
  add_option(command, "--mute", "ID[,ID...]", flags->check.muted_ids, "Leave out findings with these ids")
      ->delimiter(',');
  CLI::Option* like = add_option(command, "--like", "FILE", flags->profile,
                                 "Judge by the limits in this output of clfit devices --json");
  add_option(command, "--device", "DEVICE", flags->profile_device,
             "Which device of that profile: an index, a type or part of a name")
      ->needs(like);
  add_option(command, "--max-alloc", "SIZE", flags->max_alloc,
             "Judge by this limit on one buffer, such as 256MiB");
  add_option(command, "--max-work-group", "UINT", flags->check.max_work_group_items,
             "Judge by this limit on a group's work-items")
      ->check(CLI::Range(1U, 1U << 31U));
  command.add_flag("--deep", flags->check.deep,
                   "Follow more work-items and look at more data, however slowly");
  add_option(command, "--trace", "FILE", flags->check.trace_file,
             "Write the calls and the kernel times, for Perfetto");
  command.callback([flags, &command, program] {
    flags->command = program_words(command, *program);
    if (const int status = end_as(run_check(*flags))) throw CLI::RuntimeError(status);
  });
}

}  // namespace clfit::cli
