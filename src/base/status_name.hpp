// OpenCL's status codes by name.
#pragma once

#include <span>
#include <string>
#include <string_view>

namespace clfit {

struct StatusName {
  int code;
  std::string_view name;
};

/// Every status of OpenCL 3.0, and the loader's own.
std::span<const StatusName> status_names();

/// Returns "CL_INVALID_WORK_GROUP_SIZE (-54)", for instance, or "status -9999" for a vendor's own code.
std::string describe_status(int code);

}  // namespace clfit
