#include "clfit/tuning.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <chrono>
#include <cstdlib>
#include <utility>

#include "base/error.hpp"
#include "base/text.hpp"
#include "clfit/files.hpp"
#include "ops/operand_checks.hpp"
#include "ops/tuner.hpp"

namespace clfit {
namespace {

/// "gemm" selects all of that operation's kernels.
bool selects_kernel(const std::string& name, const std::string& kernel) {
  return kernel == lower_case(name) || kernel.starts_with(lower_case(name) + "-");
}

const ops::Tunable& tunable_of(const KernelTuning& tuning) {
  const std::vector<const ops::Tunable*> all = ops::all_tunables();
  return **std::ranges::find(all, tuning.kernel, &ops::Tunable::name);
}

/// The file is read again each time, so that what another process has stored since is kept.
void save_tuning(const std::filesystem::path& path, const DeviceInfo& device, const KernelTuning& tuning) {
  ops::TuningTable table = ops::read_tuning_file(path);
  table[ops::device_section(device)][ops::entry_name(tunable_of(tuning), tuning.kind)] = tuning.parameters;
  OutputFile file(path);
  file.write(ops::format_tuning_table(table));
  file.commit();
}

}  // namespace

std::filesystem::path default_tuning_path() {
  if (const char* file = std::getenv("CLFIT_TUNING_FILE")) return file;
  for (const auto& [variable, below] : {std::pair{"XDG_CONFIG_HOME", "clfit"}, {"HOME", ".config/clfit"}}) {
    const char* folder = std::getenv(variable);
    if (folder != nullptr && *folder != '\0') return std::filesystem::path(folder) / below / "tuning.txt";
  }
  return {};
}

std::vector<KernelTuning> current_tuning(const Engine& engine, const TuningOptions& options) {
  ops::read_tuning_file(options.file);
  if (engine.device_count() > 1)
    refuse(FindingId::usage, "several devices are selected, and tune measures one at a time.",
           {"choose one with {}.", {{Option::device}}});
  if (options.kind && options.kind != TypeKind::f32 && options.kind != TypeKind::f64)
    refuse(FindingId::usage, fmt::format("no kernel is tuned for {}.", kind_name(*options.kind)),
           "choose f32 or f64.");
  if (options.kind) ops::check_precision(*options.kind, engine.device());
  std::vector<KernelTuning> tunings;
  std::vector<std::string> offered;
  for (const ops::Tunable* tunable : ops::all_tunables()) {
    for (const TypeKind kind : {TypeKind::f32, TypeKind::f64}) {
      if (options.kind.value_or(kind) != kind) continue;
      const auto parameters = ops::present_parameters(engine, *tunable, kind);
      if (!parameters) continue;
      if (offered.empty() || offered.back() != tunable->name) offered.push_back(tunable->name);
      const auto selects = [&](const std::string& name) { return selects_kernel(name, tunable->name); };
      if (options.kernels.empty() || std::ranges::any_of(options.kernels, selects))
        tunings.push_back({tunable->name, kind, *parameters});
    }
  }
  for (const std::string& name : options.kernels) {
    if (std::ranges::any_of(offered, std::bind_front(selects_kernel, name))) continue;
    refuse(FindingId::usage, fmt::format("{} has no kernel \"{}\" to tune.", engine.device().name, name),
           fmt::format("choose from {}, or name an operation, such as gemm.", fmt::join(offered, ", ")));
  }
  return tunings;
}

std::vector<KernelTuning> tune(const Engine& engine, const TuningOptions& options) {
  using Clock = std::chrono::steady_clock;
  if (!(options.seconds > 0 && options.seconds <= 1e6))
    refuse(FindingId::usage, fmt::format("the time limit is {} seconds.", options.seconds),
           "give a number above 0 and at most 1000000.");
  const Clock::time_point deadline = Clock::now() + std::chrono::duration_cast<Clock::duration>(
                                                        std::chrono::duration<double>(options.seconds));
  std::vector<KernelTuning> tunings = current_tuning(engine, options);
  if (!options.file.empty()) {
    // Opening the file reports a folder that could not be made.
    std::error_code ignored;
    std::filesystem::create_directories(options.file.parent_path(), ignored);
    const OutputFile never_committed(options.file);
  }
  auto remaining = std::ssize(tunings);
  for (KernelTuning& tuning : tunings) {
    if (const Clock::duration share = (deadline - Clock::now()) / remaining--;
        share > Clock::duration::zero()) {
      tuning = ops::search_parameters(engine, tunable_of(tuning), tuning.kind, Clock::now() + share);
      if (tuning.outcome != KernelTuning::Outcome::failed && !options.file.empty())
        save_tuning(options.file, engine.device(), tuning);
    }
    if (options.on_progress) options.on_progress(tuning);
  }
  return tunings;
}

}  // namespace clfit
