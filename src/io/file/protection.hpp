// Sets up a process that reads and writes files on a user's behalf.
#pragma once

#include <fcntl.h>
#include <unistd.h>

#include <csignal>

#include "io/file/claims.hpp"

namespace clfit::io {

/// Implements clfit::protect_files(). It is here so that a program can call it without linking OpenCL.
inline void protect_files() {
  for (const int number : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    // open() takes the lowest free number. A descriptor of a mere path can be neither read nor written.
    if (::fcntl(number, F_GETFD) < 0) ::open("/dev/null", O_PATH | O_CLOEXEC);
  }
  enforce_file_claims();
  std::signal(SIGXFSZ, SIG_IGN);
}

}  // namespace clfit::io
