// Notices processes of a run that have an OpenCL loader, but cannot load the layer.
#pragma once

#include <sys/types.h>

#include <chrono>
#include <filesystem>
#include <map>
#include <set>
#include <string>

#include "process/child.hpp"

namespace clfit::layer {

/// It samples /proc, so it can miss a process that lives only for a moment.
class UncheckedProcesses {
 public:
  /// `layer_link` is the path by which processes load the layer.
  explicit UncheckedProcesses(std::filesystem::path layer_link) : layer_link_(std::move(layer_link)) {}

  /// Looks at the child's processes, unless sampling has so far taken more than a tenth of a second plus a
  /// hundredth of the run.
  void sample(const process::Child& child);
  /// Gives each process as a name and a cause, such as "app (it runs as another user)".
  [[nodiscard]] std::set<std::string> described() const;

 private:
  void examine(pid_t id);

  std::filesystem::path layer_link_;
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
  double spent_seconds_ = 0;                  ///< The processor time that sampling has taken.
  std::map<std::string, bool> knows_layers_;  ///< It is keyed by the loader's path.
  std::map<pid_t, std::string> unchecked_;
};

}  // namespace clfit::layer
