#include "cli/print_result.hpp"

#include <fmt/format.h>

#include <cerrno>
#include <cstdio>
#include <cstring>

#include "clfit/error.hpp"
#include "cli/ranks.hpp"

namespace clfit::cli {

void print_result(const std::string& text) {
  if (!ranks().is_first()) return;
  if (std::fwrite(text.data(), 1, text.size(), stdout) != text.size() || std::fflush(stdout) != 0) {
    throw Error({std::string(to_string(FindingId::write_failed)), Severity::error,
                 fmt::format("standard output could not be written: {}.", std::strerror(errno)),
                 "free some space, or redirect it elsewhere."},
                Error::Stage::running);
  }
}

std::string count_of(std::size_t count, const std::string& noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

}  // namespace clfit::cli
