// Runs a user's program, optionally so that neither it nor its caller can tell that a launcher is between
// them.
#pragma once

#include <sys/types.h>

#include <chrono>
#include <filesystem>
#include <future>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "clfit/check.hpp"
#include "process/exec.hpp"

namespace clfit::process {

struct Program {
  std::vector<std::string> words;  ///< Its name and its arguments.
  Environment environment;
  /// Runs between fork and exec. If it returns false, the program is not started, and errno says why.
  bool (*prepare)() = nullptr;
  /// Whether this process wraps the program. If not, nothing about this process changes.
  bool is_wrapped = true;
};

/// A running program. It has the descriptors, the ignored and blocked signals and the process group that this
/// process was started with. It is killed if it outlives this object or this thread.
///
/// If this process wraps the program, the program gets each signal that is sent to either of them once, and
/// the two stop and continue together. A process can wrap only one program. From then on its signals are
/// blocked, and of the descriptors that it inherited it keeps only standard error, so that the other end of a
/// pipe notices when the program closes it.
class Child {
 public:
  /// `module_folder` holds the signal witness. Refuses a program that cannot be started.
  Child(const Program& program, const std::filesystem::path& module_folder);
  ~Child();

  /// Returns nothing if the program still runs after `timeout`.
  [[nodiscard]] std::optional<ProgramEnding> wait_for(std::chrono::milliseconds timeout) const;
  /// Lists the program and all that it has started, as far as they still run. Only a wrapper sees orphans.
  [[nodiscard]] std::vector<pid_t> running_processes() const;

 private:
  class SignalForwarder;
  ProgramEnding supervise();

  pid_t id_ = 0;
  std::set<pid_t> unrelated_;  ///< The witness, and children that this process had before.
  std::unique_ptr<SignalForwarder> forwarder_;
  std::shared_future<ProgramEnding> ending_;
};

}  // namespace clfit::process
