// What to tell someone whose command line was refused.
#pragma once

#include <string>

#include "base/error.hpp"

namespace CLI {
class App;
}

namespace clfit::cli {

/// `app` has just failed to parse, with `complaint`. A word that it did not know is named first, since that
/// is often why something else is missing.
Finding usage_mistake(const CLI::App& app, const std::string& complaint);

}  // namespace clfit::cli
