// Kernels with parameters, and where an engine gets their values. To make an operation tunable: describe it
// as a Tunable, give it entries in tuning_defaults.txt, read its parameters from Tuning::of(engine), and list
// it in tuner.cpp.
#pragma once

#include <algorithm>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "clfit/engine.hpp"
#include "clfit/report.hpp"
#include "ops/tuning/table.hpp"

namespace clfit::detail {
struct DeviceState;
}

namespace clfit::ops {

/// A device as the choice of a kernel sees it.
struct Target {
  DeviceInfo info;
  /// "sm_90" and the like for NVIDIA, "512-bit" and the like for a CPU's vectors; else empty.
  std::string architecture;

  [[nodiscard]] bool is_cpu() const { return info.type == DeviceType::cpu; }
  /// Of a one-dimensional work-group.
  [[nodiscard]] std::uint64_t most_group_items() const {
    return std::min(info.limits.max_work_group_items, info.limits.max_work_item_sizes[0]);
  }
};

/// Runs an operation once, with the engine's present parameters, on data that stays on the device.
struct TuningBenchmark {
  std::function<Report()> run;
  /// Whether the last run's result is right. It spoils the result, so that the next run must make its own.
  std::function<bool()> check;
};

struct Tunable {
  struct Axis {
    std::string name;
    std::vector<std::uint64_t> values;  ///< All that the kernel accepts, rising.
  };

  std::string name;
  std::vector<Axis> axes;
  /// Whether these values of the axes work together on the target. The types are f32 and f64.
  bool (*suits)(const Parameters& parameters, TypeKind kind, const Target& target);
  /// A trial whose work is `scale`, at most 1, times the work that would keep a large GPU busy for a
  /// millisecond or so.
  TuningBenchmark (*make_trial)(const Engine& engine, TypeKind kind, double scale);
};

/// $CLFIT_TUNING_FILE, else $XDG_CONFIG_HOME/clfit/tuning.txt, else ~/.config/clfit/tuning.txt. Empty means
/// none.
std::filesystem::path default_tuning_path();

/// A file that does not exist is an empty table; one that cannot be read or is damaged is refused.
TuningTable read_tuning_file(const std::filesystem::path& path);

/// Where the user's file holds a device's parameters, and a kernel's among those.
std::string device_section(const DeviceInfo& device);
std::string entry_name(const Tunable& tunable, TypeKind kind);

/// The parameters of one engine. Its mutex guards this.
class Tuning {
 public:
  static Tuning& of(detail::DeviceState& engine);
  explicit Tuning(detail::DeviceState& engine);

  [[nodiscard]] const Target& target() const { return target_; }
  [[nodiscard]] std::uint64_t native_vector_bytes() const { return native_vector_bytes_; }
  /// Makes the engine choose kernels as for another device, which lets tests run a GPU's on a CPU.
  void pretend(Target target) { target_ = std::move(target); }

  /// The first entry that suits the target: the user's for this device, else the default for its
  /// architecture, else for its type. Empty if the kernel cannot run there.
  std::optional<Parameters> parameters(const Tunable& tunable, TypeKind kind);
  /// Stands in for the user's entry, in this engine only.
  void set(const Tunable& tunable, TypeKind kind, Parameters parameters);

  /// Gives a report what was wrong with the user's file, once.
  void add_warnings(Report& report);

 private:
  std::uint64_t native_vector_bytes_;
  Target target_;
  std::filesystem::path path_ = default_tuning_path();
  TuningTable::mapped_type own_;
  std::vector<Finding> warnings_;
};

}  // namespace clfit::ops
