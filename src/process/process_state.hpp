// Whether another process runs. The signal witness uses this too, so it needs only the C library.
#pragma once

#include <fcntl.h>
#include <sys/types.h>
#include <unistd.h>

#include <array>
#include <cstdio>
#include <cstring>

namespace clfit::process {

/// The letter that ps shows, such as T for stopped and Z for ended. It is 0 if there is no such process.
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
