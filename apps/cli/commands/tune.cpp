#include <fmt/format.h>
#include <CLI/CLI.hpp>

#include <memory>

#include "clfit/tuning.hpp"
#include "cli/commands/commands.hpp"
#include "cli/job/runner.hpp"
#include "cli/printing.hpp"

namespace clfit::cli {
namespace {

struct TuneFlags {
  TuningOptions options;
  std::string device;
  bool shows_only = false;
};

std::string entry_of(const KernelTuning& tuning) { return tuning.kernel + " " + kind_name(tuning.kind); }

void print_parameters(const KernelTuning& tuning) {
  std::string line = fmt::format("{:<16}", entry_of(tuning));
  for (const auto& [name, value] : tuning.parameters) line += fmt::format(" {}={}", name, value);
  print_result(line + "\n");
}

void print_outcome(const KernelTuning& tuning) {
  using Outcome = KernelTuning::Outcome;
  if (tuning.outcome == Outcome::failed) return;
  if (tuning.outcome == Outcome::not_tuned)
    return print_result(fmt::format("{:<17}not tuned: the time is up\n", entry_of(tuning)));
  print_parameters(tuning);
  print_result(fmt::format("{:<17}{}; {} tried, {} rejected\n", "",
                           tuning.outcome == Outcome::unchanged
                               ? "unchanged"
                               : fmt::format("{:.2f}x as fast as before", tuning.speedup),
                           count_of(tuning.tried_candidates, "candidate"), tuning.rejected_candidates));
}

void tune_device(const TuneFlags& flags) {
  TuningOptions options = flags.options;
  options.on_progress = print_outcome;
  if (!flags.shows_only && options.file.empty())
    reject(FindingId::usage, "there is no place for the tuning file.", "name one in CLFIT_TUNING_FILE.");
  const Engine engine({.device = flags.device});
  const std::vector<KernelTuning> current = current_tuning(engine, options);
  print_result(fmt::format("On {}, with {}:\n", engine.device().name,
                           options.file.empty() ? "no tuning file" : options.file.string()));
  if (flags.shows_only) {
    for (const KernelTuning& tuning : current) print_parameters(tuning);
    return;
  }
  std::vector<std::string> failed;
  for (const KernelTuning& tuning : tune(engine, options)) {
    if (tuning.outcome == KernelTuning::Outcome::failed) failed.push_back(entry_of(tuning));
  }
  if (failed.empty()) return;
  throw Error(
      {std::string(to_string(FindingId::device_failure)), Severity::error,
       fmt::format("no parameters that were tried gave a right result for {}.", fmt::join(failed, ", ")),
       "allow more --seconds, or try another driver."},
      Error::Stage::running);
}

}  // namespace

void add_tune_command(CLI::App& app) {
  CLI::App* command =
      app.add_subcommand("tune", "Find and store the built-in kernels' best parameters for a device");
  const auto flags = std::make_shared<TuneFlags>();
  command
      ->add_option("KERNELS", flags->options.kernels,
                   "Operations or kernels, such as gemm or spmv-gpu; all if left out")
      ->type_name("NAME");
  add_option(*command, "--device", "DEVICE", flags->device, "An index, a type or part of a name");
  add_precision_flag(*command, flags->options.kind)->description("Both if left out");
  command->add_option("--seconds", flags->options.seconds, "The time limit")->capture_default_str();
  command->add_flag("--show", flags->shows_only, "Print the parameters in use and stop");
  command->callback([flags] {
    if (!(flags->options.seconds > 0 && flags->options.seconds <= 1e6))
      throw CLI::ValidationError("--seconds must be above 0 and at most 1000000");
    tune_device(*flags);
  });
}

}  // namespace clfit::cli
