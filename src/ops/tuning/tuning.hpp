// Kernels with parameters, and where an engine gets their values. To make an operation tunable: describe it
// as a Tunable, give it entries in tuning_defaults.txt, read its parameters from Tuning::of(engine), and list
// it in tuner.cpp.
#pragma once

#include <algorithm>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "clfit/engine.hpp"
#include "clfit/report.hpp"
#include "clfit/tuning.hpp"

namespace clfit::detail {
struct DeviceState;
}

namespace clfit::ops {

/// A kernel's parameters, by name.
using Parameters = std::map<std::string, std::uint64_t, std::less<>>;

/// Entries such as "gemm-cpu f32", within sections such as "device NAME".
using TuningTable = std::map<std::string, std::map<std::string, Parameters>>;

/// Refuses text that is damaged or of another version. `name` is its file, for the refusal.
TuningTable parse_tuning_table(std::string_view text, const std::string& name);

std::string format_tuning_table(const TuningTable& table);

/// A device as the choice of a kernel sees it.
struct Target {
  DeviceInfo info;
  /// "sm_90" and the like for NVIDIA, "512-bit" and the like for a CPU's vectors; else empty.
  std::string architecture;
  std::uint64_t native_vector_bytes = 16;

  [[nodiscard]] bool is_cpu() const { return info.type == DeviceType::cpu; }
  /// The most work-items in a one-dimensional work-group.
  [[nodiscard]] std::uint64_t most_group_items() const {
    return std::min(info.limits.max_work_group_items, info.limits.max_work_item_sizes[0]);
  }
};

/// Runs an operation once, with the engine's present parameters, on data that stays on the device.
struct TuningBenchmark {
  std::function<Report()> run;
  /// Whether the last run's result is right. It overwrites the result, so that the next run must make its
  /// own.
  std::function<bool()> check;
};

struct Tunable {
  struct Axis {
    std::string name;
    std::vector<std::uint64_t> values;  ///< Every value that the kernel accepts, in rising order.
  };

  std::string name;
  std::vector<Axis> axes;
  /// Whether these values of the axes work together on the target. The types are f32 and f64.
  bool (*suits)(const Parameters& parameters, TypeKind kind, const Target& target);
  /// With a `scale` of 1, which is the most, the benchmark keeps a large GPU busy for about a millisecond.
  TuningBenchmark (*make_benchmark)(const Engine& engine, TypeKind kind, double scale);
};

/// A file that does not exist is an empty table; one that cannot be read or is damaged is refused.
TuningTable read_tuning_file(const std::filesystem::path& path);

/// The names of a device's section in the tuning file, and of a kernel's entry in that section.
std::string device_section(const DeviceInfo& device);
std::string entry_name(const Tunable& tunable, TypeKind kind);

/// The parameters of one device. The device's mutex guards them.
class Tuning {
 public:
  static Tuning& of(detail::DeviceState& engine);
  /// Asks the device for its architecture, within the engine's timeout.
  explicit Tuning(detail::DeviceState& engine);
  /// Reads the target's section of the tuning file.
  explicit Tuning(Target target);

  [[nodiscard]] const Target& target() const { return target_; }

  /// The first entry that suits the target: the user's for this device, else the default for its
  /// architecture, else for its type. Empty if the kernel cannot run there. The result is valid until set()
  /// is called.
  const std::optional<Parameters>& parameters(const Tunable& tunable, TypeKind kind);
  /// Replaces the user's entry for this device, without changing the file.
  void set(const Tunable& tunable, TypeKind kind, Parameters parameters);

  /// Moves the warnings about the user's file into the report, so each is given once.
  void add_warnings(Report& report);

 private:
  std::optional<Parameters> choose(const Tunable& tunable, TypeKind kind);

  Target target_;
  std::filesystem::path path_ = default_tuning_path();
  TuningTable::mapped_type own_;
  /// Choosing takes longer than planning a small product does, so it is done once.
  std::map<std::pair<const Tunable*, TypeKind>, std::optional<Parameters>> chosen_;
  std::vector<Finding> warnings_;
};

/// The target of the engine's first device. The caller does not hold the device's mutex.
Target target_of(const Engine& engine);

}  // namespace clfit::ops
