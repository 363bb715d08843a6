// Finding and storing the best parameters of the built-in kernels for a device.
#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "clfit/element_type.hpp"
#include "clfit/engine.hpp"

namespace clfit {

/// The file that every engine reads: $CLFIT_TUNING_FILE, else $XDG_CONFIG_HOME/clfit/tuning.txt, else
/// ~/.config/clfit/tuning.txt. An empty path means that there is none.
std::filesystem::path default_tuning_path();

/// The parameters of one kernel in one precision, and what tuning found out about them.
struct KernelTuning {
  enum class Outcome {
    not_tuned,  ///< No candidate was tried. In tune(), that means that the time was up.
    unchanged,
    improved,
    failed,  ///< No candidate that was tried gave a right result, so nothing was saved.
  };

  std::string kernel;  ///< Such as "gemm-cpu".
  TypeKind kind = TypeKind::f32;
  std::map<std::string, std::uint64_t, std::less<>> parameters;
  Outcome outcome = Outcome::not_tuned;
  /// The gain over the earlier parameters. It is 1 if those stay, or gave wrong results.
  double speedup = 1;
  std::size_t tried_candidates = 0;
  /// The candidates that did not build, did not run or gave a wrong result.
  std::size_t rejected_candidates = 0;
};

struct TuningOptions {
  /// Operations or kernels, such as "gemm" or "spmv-gpu". If it is empty, all that run on the device.
  std::vector<std::string> kernels;
  /// f32 or f64. If it is unset, each of them that the device has.
  std::optional<TypeKind> kind;
  /// The time is shared evenly among the kernels. A build cannot be interrupted, so it may be overrun.
  double seconds = 120;
  /// Each result is saved here as soon as it is found, beside the file's other entries. If the path is empty,
  /// only this engine gets the results.
  std::filesystem::path file = default_tuning_path();
  /// Called on the calling thread after each kernel. It may throw, which ends the tuning.
  std::function<void(const KernelTuning&)> on_progress;
};

/// The parameters that the engine uses now for the selected kernels. It refuses an engine of several devices,
/// a name that selects nothing, and a damaged `options.file`.
std::vector<KernelTuning> current_tuning(const Engine& engine, const TuningOptions& options = {});

/// Searches for faster parameters of the kernels that current_tuning() lists, and leaves the engine with the
/// best. A file that cannot be written is refused before the search.
std::vector<KernelTuning> tune(const Engine& engine, const TuningOptions& options = {});

}  // namespace clfit
