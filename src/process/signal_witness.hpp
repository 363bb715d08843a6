// What the launcher and the signal witness say to each other, over the socket that is the witness's standard
// input. The launcher first sends the program's pid_t, and then requests.
//
// Linux does not tell a process whether a signal was sent to it alone or to its whole group. The witness is a
// third process in the group, which blocks all signals: one that is pending there has reached the program
// too.
#pragma once

#include <fcntl.h>
#include <sys/types.h>
#include <unistd.h>

#include <array>
#include <cstdio>
#include <cstring>

namespace clfit::process {

/// The witness takes one such signal, and answers with a bool: whether it had one from this sender.
struct WitnessRequest {
  /// In place of a signal, this says that the launcher is about to stop because the program has.
  static constexpr int launcher_stops = 0;

  int signal_number = launcher_stops;
  pid_t sender = 0;
  int wait_ms = 0;  ///< Less than a second.
};

/// The letter that ps shows, such as T for stopped and Z for ended. It is 0 if there is no such process.
/// The witness calls it too, so it uses only the C library.
inline char state_of_process(pid_t id) {
  std::array<char, 128> text{};
  std::snprintf(text.data(), text.size(), "/proc/%d/stat", id);
  const int file = open(text.data(), O_RDONLY | O_CLOEXEC);
  if (file < 0) return 0;
  text.fill(0);
  const bool is_read = read(file, text.data(), text.size() - 3) > 0;
  close(file);
  // The state follows the process's name, which is in parentheses and may contain some.
  const char* name_end = is_read ? std::strrchr(text.data(), ')') : nullptr;
  return name_end != nullptr ? name_end[2] : '\0';
}

}  // namespace clfit::process
