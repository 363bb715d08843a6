// The signal state of a process that wraps another program.
#pragma once

#include <csignal>
#include <ctime>

namespace clfit::process {

/// Takes a blocked signal that is pending or comes within `wait_ms`. Returns whether there was one.
inline bool take_signal(int number, siginfo_t* info = nullptr, int wait_ms = 0) {
  sigset_t only;
  sigemptyset(&only);
  sigaddset(&only, number);
  const timespec wait{0, wait_ms * 1'000'000L};
  return sigtimedwait(&only, info, &wait) == number;
}

/// Blocks every signal until the process ends, in this thread and in those that it starts later. A Child
/// forwards the signals, also those that came before it started. Call it before making anything that a signal
/// must not leave behind.
void block_all_signals();

/// Ignores and blocks just the signals that were so when this process started. It is safe after fork.
void restore_inherited_signals();

/// Does what the signal does by default. If that is to stop, it returns once the process is continued.
void take_default_action(int number);

}  // namespace clfit::process
