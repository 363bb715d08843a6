// Gives a program, once, each signal that was sent to its launcher in its place.
#pragma once

#include <sys/types.h>

#include <csignal>
#include <filesystem>
#include <string>
#include <vector>

#include "process/signal_witness.hpp"

namespace clfit::process {

/// The program stays in this process's group, so that it keeps the terminal and gets the group's signals
/// directly. All signals must be blocked.
class SignalForwarder {
 public:
  /// Starts the witness, with the program's `words` as its arguments: so pkill -f finds both or neither.
  SignalForwarder(const std::filesystem::path& witness, const std::vector<std::string>& words, pid_t program);
  SignalForwarder(const SignalForwarder&) = delete;
  SignalForwarder& operator=(const SignalForwarder&) = delete;
  ~SignalForwarder();

  /// Passes on a signal that this process has taken, unless the program got it too or it is this process's
  /// own.
  void forward(const siginfo_t& info);
  /// Stops this process as the program was stopped, so that a shell sees the job stop.
  void stop_like_program(int signal_number);

  /// Whether the signal has come from outside, to the group or to this process.
  [[nodiscard]] bool has_received(int signal_number) const {
    return sigismember(&received_, signal_number) == 1;
  }
  [[nodiscard]] pid_t witness() const { return witness_; }

 private:
  bool ask_witness(const WitnessRequest& request) const;
  [[nodiscard]] bool was_sent_to_group(const siginfo_t& info) const;

  pid_t program_;
  pid_t witness_ = 0;
  int socket_ = -1;
  sigset_t received_{};
};

}  // namespace clfit::process
