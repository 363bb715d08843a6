// The library's findings in the command's terms, and the command's own refusals.
#pragma once

#include <string>

#include "clfit/error.hpp"

namespace clfit::cli {

/// Prints on standard error, with flags in the fix where the library names its own options.
void print_finding(const Finding& finding);

/// Throws for a mistake that the command finds before it starts a job.
[[noreturn]] void reject(FindingId id, std::string message, std::string fix);

}  // namespace clfit::cli
