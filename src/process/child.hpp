// Runs a user's program so that neither it nor its caller can tell that a launcher is between them.
#pragma once

#include <sys/types.h>

#include <chrono>
#include <filesystem>
#include <future>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "process/environment.hpp"
#include "process/signal_forwarder.hpp"

namespace clfit::process {

struct Program {
  std::vector<std::string> words;  ///< Its name and its arguments.
  Environment environment;
  /// Runs between fork and exec. If it returns false, the program is not started, and errno says why.
  bool (*prepare)() = nullptr;
};

/// How a program ended.
struct Ending {
  int status = 0;                ///< As a shell gives it: 128 + n for signal n.
  int signal_number = 0;         ///< Zero if it exited.
  bool was_interrupted = false;  ///< The signal that ended it was sent to the launcher or to the group.
};

/// Ends this process by the signal that ended the program, if one did, and otherwise returns the status to
/// exit with. A signal runs no destructors, so call it last.
[[nodiscard]] int end_as(const Ending& ending);

/// A running program. It has the descriptors, the ignored and blocked signals and the process group that this
/// process was started with, and gets each signal that is sent to either of them once. The two stop and
/// continue together. It is killed if it outlives this object or this thread.
///
/// A process can have one Child. From then on its signals are blocked, and of the descriptors that it
/// inherited it keeps only standard error, so that the other end of a pipe notices when the program closes
/// it.
class Child {
 public:
  /// `module_folder` holds the signal witness. Refuses a program that cannot be started.
  Child(const Program& program, const std::filesystem::path& module_folder);
  Child(const Child&) = delete;
  Child& operator=(const Child&) = delete;
  ~Child();

  /// Nothing if it still runs after `timeout`.
  [[nodiscard]] std::optional<Ending> wait_for(std::chrono::milliseconds timeout) const;
  /// Those that still run of the program and all that it has started, orphans included.
  [[nodiscard]] std::vector<pid_t> running_processes() const;

 private:
  Ending supervise();

  pid_t id_ = 0;
  std::set<pid_t> unrelated_;  ///< The witness, and children that this process had before.
  std::optional<SignalForwarder> forwarder_;
  std::shared_future<Ending> ending_;
};

}  // namespace clfit::process
