// OpenCL's status codes by name.
#pragma once

#include <string>

namespace clfit {

/// Returns "CL_INVALID_WORK_GROUP_SIZE (-54)", for instance, or "status -9999" for a vendor's own code.
std::string describe_status(int code);

}  // namespace clfit
