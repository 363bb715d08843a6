// What the launcher and the signal witness say to each other, over the socket that is the witness's standard
// input. The launcher first sends the program's pid_t, and then requests.
//
// Linux does not tell a process whether a signal was sent to it alone or to its whole group. The witness is a
// third process in the group, which blocks all signals: one that is pending there has reached the program
// too.
#pragma once

#include <sys/types.h>

namespace clfit::process {

/// The witness takes one such signal, and answers with a bool: whether it had one from this sender.
struct WitnessRequest {
  /// In place of a signal, this says that the launcher is about to stop because the program has.
  static constexpr int launcher_stops = 0;

  int signal_number = launcher_stops;
  pid_t sender = 0;
  int wait_ms = 0;  ///< Less than a second.
};

}  // namespace clfit::process
