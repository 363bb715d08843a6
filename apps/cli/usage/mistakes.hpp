// What to tell someone whose command line was refused.
#pragma once

#include <string>

namespace CLI {
class App;
}

namespace clfit::cli {

/// Throws the usage error for `app`, which has just failed to parse with `complaint`. A word that it did not
/// know is named first, since that is often why something else is missing.
[[noreturn]] void reject_command_line(const CLI::App& app, const std::string& complaint);

}  // namespace clfit::cli
