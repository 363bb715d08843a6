#include <fmt/format.h>
#include <fmt/ranges.h>
#include <CLI/CLI.hpp>

#include <memory>
#include <optional>
#include <set>

#include "base/bytes.hpp"
#include "base/error.hpp"
#include "cli/commands/commands.hpp"
#include "cli/explanations.hpp"
#include "cli/file_names.hpp"
#include "cli/module_folder.hpp"
#include "cli/program_command.hpp"
#include "device/discovery.hpp"
#include "io/file/output/output_file.hpp"
#include "io/json/profile.hpp"
#include "layers/check/checked_run.hpp"
#include "layers/check/terminal.hpp"
#include "process/program_files.hpp"

namespace clfit::cli {
namespace {

struct CheckOptions {
  std::vector<std::string> command;
  std::string json;
  std::string trace;
  std::string profile;
  std::string profile_device;
  std::string max_alloc;
  std::uint64_t max_work_group_items = 0;
  std::vector<std::string> muted_ids;
  bool is_strict = false;
  bool is_deep = false;
};

layer::Settings check_settings(const CheckOptions& options) {
  layer::Settings settings{.is_deep = options.is_deep,
                           .has_trace = !options.trace.empty(),
                           .has_profile = !options.profile.empty(),
                           .max_work_group_items = options.max_work_group_items};
  if (!options.max_alloc.empty()) settings.max_alloc_bytes = parse_bytes(options.max_alloc, "--max-alloc");
  if (settings.has_profile) {
    const std::vector<DeviceInfo> listed = io::read_profile(options.profile);
    const DeviceInfo& chosen = listed[device::select_device(listed, options.profile_device)];
    settings.profile = chosen.limits;
    settings.profile_version = layer::opencl_version_number(chosen.version);
  }
  const std::set<std::string> muted(options.muted_ids.begin(), options.muted_ids.end());
  for (const std::string& id : muted) require_finding_id(id);
  fmt::format_to_n(settings.muted_ids.data(), settings.muted_ids.size() - 1, ",{},", fmt::join(muted, ","));
  return settings;
}

process::Ending check_program(const CheckOptions& options) {
  process::protect_program_files(options.command);
  check_distinct_outputs({options.json, options.trace});
  const layer::Settings settings = check_settings(options);
  std::optional<io::OutputFile> json;
  std::optional<io::OutputFile> trace;
  if (!options.json.empty()) json.emplace(options.json);
  if (settings.has_trace) trace.emplace(options.trace);
  const process::OutputWatch outputs({options.json, options.trace});
  const layer::Outcome outcome = layer::run_checked(options.command, settings, module_folder(),
                                                    [&](std::string_view text) { trace->write(text); });
  layer::print_to_stderr(layer::summary_text(outcome));
  outputs.require_unused();
  if (json) {
    json->write(layer::outcome_json(outcome));
    json->commit();
  }
  if (trace) trace->commit();
  // A script that runs this must see its own Ctrl-C, whatever was found.
  if (outcome.ending.was_interrupted) return outcome.ending;
  if (outcome.checked_programs.empty()) return {job_failed};
  const bool fails = outcome.error_count != 0 || (options.is_strict && outcome.warning_count != 0);
  return fails ? process::Ending{check_found_error} : outcome.ending;
}

}  // namespace

void add_check_command(CLI::App& app) {
  const auto options = std::make_shared<CheckOptions>();
  CLI::App& command = *app.add_subcommand("check", "Run any OpenCL program, and say what it does wrong");
  const CLI::Option* program =
      command.add_option("PROGRAM", options->command, "After --, the program and its arguments")->required();
  // What follows the program's name is the program's, with or without --.
  command.positionals_at_end();
  command.add_option("--json", options->json, "Write the findings to this file, even if the program crashes")
      ->type_name("FILE");
  command.add_flag("--strict", options->is_strict, "Exit with 3 for a warning too");
  command.add_option("--mute", options->muted_ids, "Leave out findings with these ids")
      ->type_name("ID[,ID...]")
      ->delimiter(',')
      ->allow_extra_args(false);
  CLI::Option* like = command
                          .add_option("--like", options->profile,
                                      "Judge by the limits in this output of clfit devices --json")
                          ->type_name("FILE");
  command
      .add_option("--device", options->profile_device,
                  "Which device of that profile: an index, a type or part of a name")
      ->type_name("DEVICE")
      ->needs(like);
  command.add_option("--max-alloc", options->max_alloc, "Judge by this limit on one buffer, such as 256MiB")
      ->type_name("SIZE");
  command
      .add_option("--max-work-group", options->max_work_group_items,
                  "Judge by this limit on a group's work-items")
      ->check(CLI::Range(1U, 1U << 31U));
  command.add_flag("--deep", options->is_deep,
                   "Follow more work-items and look at more data, however slowly");
  command.add_option("--trace", options->trace, "Write the calls and the kernel times, for Perfetto")
      ->type_name("FILE");
  command.callback([options, &command, program] {
    options->command = program_words(command, *program);
    if (const int status = process::end_as(check_program(*options))) throw CLI::RuntimeError(status);
  });
}

}  // namespace clfit::cli
