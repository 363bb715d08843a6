#include <fmt/format.h>
#include <CLI/CLI.hpp>

#include <algorithm>
#include <chrono>
#include <memory>

#include "base/element_type.hpp"
#include "base/error.hpp"
#include "base/text.hpp"
#include "cli/commands/commands.hpp"
#include "cli/print_result.hpp"
#include "exec/engine_state.hpp"
#include "io/file/output/output_file.hpp"
#include "ops/operand_checks.hpp"
#include "ops/tuner.hpp"

namespace clfit::cli {
namespace {

struct TuneFlags {
  std::vector<std::string> names;
  std::string device;
  std::string precision;
  double seconds = 120;
  bool shows_only = false;
};

struct TuningTask {
  const ops::Tunable* tunable;
  TypeKind kind;
  ops::Parameters present;

  [[nodiscard]] std::string name() const { return ops::entry_name(*tunable, kind); }
};

/// "gemm" names all of that operation's kernels.
bool is_named(const ops::Tunable& tunable, const std::string& name) {
  return tunable.name == lower_case(name) || tunable.name.starts_with(lower_case(name) + "-");
}

std::vector<TuningTask> chosen_tasks(const TuneFlags& flags, const Engine& engine) {
  if (flags.precision == "f64") ops::check_precision(TypeKind::f64, engine.device());
  std::vector<TuningTask> tasks;
  std::vector<std::string> offered;
  for (const ops::Tunable* tunable : ops::all_tunables()) {
    for (const TypeKind kind : {TypeKind::f32, TypeKind::f64}) {
      if (!flags.precision.empty() && flags.precision != kind_name(kind)) continue;
      const auto present = ops::present_parameters(engine, *tunable, kind);
      if (!present) continue;
      tasks.push_back({tunable, kind, *present});
      if (offered.empty() || offered.back() != tunable->name) offered.push_back(tunable->name);
    }
  }
  for (const std::string& name : flags.names) {
    if (std::none_of(tasks.begin(), tasks.end(),
                     [&](const TuningTask& task) { return is_named(*task.tunable, name); })) {
      refuse(FindingId::usage, fmt::format("{} has no kernel \"{}\" to tune.", engine.device().name, name),
             fmt::format("choose from {}, or name an operation, such as gemm.", fmt::join(offered, ", ")));
    }
  }
  std::erase_if(tasks, [&](const TuningTask& task) {
    return !flags.names.empty() &&
           std::none_of(flags.names.begin(), flags.names.end(),
                        [&](const std::string& name) { return is_named(*task.tunable, name); });
  });
  return tasks;
}

/// The file is read again each time, so that what another process has stored since is kept.
void store_parameters(const std::filesystem::path& path, const DeviceInfo& device, const TuningTask& task,
                      const ops::Parameters& parameters) {
  ops::TuningTable table = ops::read_tuning_file(path);
  table[ops::device_section(device)][task.name()] = parameters;
  io::OutputFile file(path);
  file.write(ops::format_tuning_table(table));
  file.commit();
}

/// Refuses now what would otherwise fail after the search.
void check_storable(const std::filesystem::path& path) {
  if (path.empty())
    refuse(FindingId::usage, "there is no place for the tuning file.", "name one in CLFIT_TUNING_FILE.");
  std::error_code shown_by_the_next_line;
  std::filesystem::create_directories(path.parent_path(), shown_by_the_next_line);
  const io::OutputFile never_committed(path);
}

void tune_device(const TuneFlags& flags) {
  using Clock = std::chrono::steady_clock;
  const Clock::time_point deadline = Clock::now() + std::chrono::duration_cast<Clock::duration>(
                                                        std::chrono::duration<double>(flags.seconds));
  const std::filesystem::path path = ops::default_tuning_path();
  ops::read_tuning_file(path);
  if (!flags.shows_only) check_storable(path);
  const Engine engine({.device = flags.device});
  if (!engine_state(engine).peers.empty())
    refuse(FindingId::usage, "several devices are selected, and tune measures one at a time.",
           "choose one with --device.");
  const std::vector<TuningTask> tasks = chosen_tasks(flags, engine);
  print_result(fmt::format("On {}, with {}:\n", engine.device().name,
                           path.empty() ? "no tuning file" : path.string()));

  std::vector<std::string> never_right;
  for (std::size_t index = 0; index < tasks.size(); ++index) {
    const TuningTask& task = tasks[index];
    const auto print = [&](const std::string& text) {
      print_result(fmt::format("{:<17}{}\n", task.name(), text));
    };
    const Clock::duration time_left = deadline - Clock::now();
    if (flags.shows_only) {
      print(ops::format_parameters(task.present));
    } else if (time_left <= Clock::duration::zero()) {
      print("not tuned: the time is up");
    } else {
      const ops::TuningOutcome outcome =
          ops::tune(engine, *task.tunable, task.kind,
                    Clock::now() + time_left / static_cast<Clock::rep>(tasks.size() - index));
      if (!outcome.best) {
        never_right.push_back(task.name());
        continue;
      }
      store_parameters(path, engine.device(), task, *outcome.best);
      print(fmt::format("{}\n{:<17}{}; {} tried, {} rejected", ops::format_parameters(*outcome.best), "",
                        outcome.best == task.present
                            ? "unchanged"
                            : fmt::format("{:.2f}x as fast as before", outcome.speedup),
                        counted(outcome.tried, "candidate"), outcome.rejected));
    }
  }
  if (!never_right.empty()) {
    fail(FindingId::device_failure,
         fmt::format("no parameters that were tried gave a right result for {}.",
                     fmt::join(never_right, ", ")),
         "allow more --seconds, or try another driver.");
  }
}

}  // namespace

void add_tune_command(CLI::App& app) {
  CLI::App* command =
      app.add_subcommand("tune", "Find and store the built-in kernels' best parameters for a device");
  const auto flags = std::make_shared<TuneFlags>();
  command
      ->add_option("KERNELS", flags->names,
                   "Operations or kernels, such as gemm or spmv-gpu; all if left out")
      ->type_name("NAME");
  command->add_option("--device", flags->device, "An index, a type or part of a name")->type_name("DEVICE");
  command->add_option("--precision", flags->precision, "Both if left out")
      ->transform(CLI::IsMember({"f32", "f64"}, CLI::ignore_case));
  command->add_option("--seconds", flags->seconds, "The time limit")->capture_default_str();
  command->add_flag("--show", flags->shows_only, "Print the parameters in use and stop");
  command->callback([flags] {
    if (!(flags->seconds > 0 && flags->seconds <= 1e6))
      throw CLI::ValidationError("--seconds must be above 0 and at most 1000000");
    tune_device(*flags);
  });
}

}  // namespace clfit::cli
