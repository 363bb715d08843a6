// Brings a layer into a program and its children, and notices the processes that it does not reach.
#pragma once

#include <chrono>
#include <filesystem>
#include <map>
#include <set>
#include <string>

#include "process/child.hpp"

namespace clfit::layer {

/// The temporary folder that a launcher shares with its layer. Only its owner can read it. Its path has no
/// colon or space, so lists of libraries can hold it.
class RunFolder {
 public:
  RunFolder();
  RunFolder(const RunFolder&) = delete;
  RunFolder& operator=(const RunFolder&) = delete;
  ~RunFolder();

  [[nodiscard]] const std::filesystem::path& path() const { return path_; }

 private:
  std::filesystem::path path_;
};

/// Returns this process's environment, with `layer` ahead of the user's own layers. It is loaded through a
/// link of the same name that is made in `run_folder`, and finds that folder by its own path.
process::Environment environment_with_layer(const std::string& program, const std::filesystem::path& layer,
                                            const std::filesystem::path& run_folder);

/// Finds processes that have an OpenCL loader but cannot load the layer. It samples /proc, so it can miss one
/// that lives only for a moment.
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
