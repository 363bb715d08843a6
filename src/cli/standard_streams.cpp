#include "cli/standard_streams.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/error.hpp"
#include "io/file_claims.hpp"
#include "io/file_path.hpp"

namespace clfit::cli {

void reserve_closed_streams() {
  for (const int number : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    // open() takes the lowest free number. A descriptor of a mere path can be neither read nor written.
    if (::fcntl(number, F_GETFD) < 0) ::open("/dev/null", O_PATH | O_CLOEXEC);
  }
}

void refuse_result_among_messages(const std::string& path) {
  struct stat result {};
  struct stat messages {};
  if (io::plain_target(path) || ::stat(path.c_str(), &result) != 0 || S_ISCHR(result.st_mode) ||
      ::fstat(STDERR_FILENO, &messages) != 0 || result.st_dev != messages.st_dev ||
      result.st_ino != messages.st_ino)
    return;
  refuse("usage", fmt::format("the output {} is also standard error, so messages would spoil it.", path),
         "redirect standard error elsewhere, or name a file.");
}

void divert_text_from_outputs() {
  if (io::is_claimed_output("/dev/stdout")) ::dup2(STDERR_FILENO, STDOUT_FILENO);
}

}  // namespace clfit::cli
