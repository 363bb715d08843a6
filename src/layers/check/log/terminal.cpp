#include "layers/check/log/terminal.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <poll.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>

namespace clfit::layer {

std::string for_terminal(const Finding& finding) {
  std::string text = to_string(finding) + '\n';
  const char* no_color = std::getenv("NO_COLOR");
  if (isatty(STDERR_FILENO) == 0 || (no_color != nullptr && *no_color != '\0')) return text;
  const std::size_t end = text.find(':');
  return fmt::format("\33[1;{}m{}\33[0m{}", finding.severity == Severity::error ? 31 : 33,
                     text.substr(0, end), text.substr(end));
}

void print_to_stderr(std::string_view text) {
  // A descriptor that is open for reading only would never be ready.
  if ((fcntl(STDERR_FILENO, F_GETFL) & O_ACCMODE) == O_RDONLY) return;
  // Asking first also spares a checked program the SIGPIPE of a pipe that has lost its reader.
  for (pollfd stream{STDERR_FILENO, POLLOUT, 0};
       !text.empty() && TEMP_FAILURE_RETRY(poll(&stream, 1, -1)) > 0 && stream.revents == POLLOUT;) {
    const ssize_t written = write(STDERR_FILENO, text.data(), text.size());
    if (written < 0 && errno != EAGAIN && errno != EINTR) return;
    if (written > 0) text.remove_prefix(written);
  }
}

}  // namespace clfit::layer
