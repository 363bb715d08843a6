// The version of clfit. The build reads it from here.
#pragma once

// docs/compatibility.md says what a later version keeps.
#define CLFIT_VERSION_MAJOR 0
#define CLFIT_VERSION_MINOR 1
#define CLFIT_VERSION_PATCH 0

#define CLFIT_DETAIL_QUOTE(major, minor, patch) #major "." #minor "." #patch
#define CLFIT_DETAIL_VERSION(...) CLFIT_DETAIL_QUOTE(__VA_ARGS__)

namespace clfit {

/// "MAJOR.MINOR.PATCH", as `clfit --version` prints it.
inline constexpr const char* version_string =
    CLFIT_DETAIL_VERSION(CLFIT_VERSION_MAJOR, CLFIT_VERSION_MINOR, CLFIT_VERSION_PATCH);

}  // namespace clfit
