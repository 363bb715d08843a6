// Puts the firmware's error records into words.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "accel/table/table.hpp"
#include "base/error.hpp"
#include "firmware/error_log.hpp"

namespace clfit::accel {

/// "kernel 4097", with its name if `table` knows it.
std::string kernel_label(std::uint64_t id, const HostUnitTable& table);

/// The records that the log still holds, oldest first, after a warning if it has lost some.
std::vector<Finding> error_findings(const firmware::ErrorLog& log, const HostUnitTable& table);

}  // namespace clfit::accel
