#include "cli/print_result.hpp"

#include <fmt/format.h>

#include "cli/job/ranks.hpp"
#include "cli/usage/command_line.hpp"

namespace clfit::cli {

void print_result(const std::string& text) {
  if (ranks().is_first()) write_standard_output(text);
}

std::string count_of(std::size_t count, const std::string& noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

}  // namespace clfit::cli
