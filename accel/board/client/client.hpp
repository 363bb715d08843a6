// An OpenCL program that uses a simulated board through PoCL's almaif driver.
#pragma once

#include <filesystem>
#include <map>
#include <string>

#include "accel/table/table.hpp"

namespace clfit::accel {

using Variables = std::map<std::string, std::string>;

/// The variables that lead a program to the board whose memory is `board_file`. `pocl_library` may be empty
/// if the program finds a PoCL with the almaif driver by itself.
Variables client_environment(const HostUnitTable& table, const std::filesystem::path& board_file,
                             const std::filesystem::path& redirect_library,
                             const std::filesystem::path& pocl_library);

/// Permanently drops CAP_SYS_RAWIO, which Linux demands for opening /dev/mem. A client then cannot reach real
/// memory even if the redirecting library fails to load. It is safe after fork; if it returns false, errno
/// says why.
bool drop_raw_memory_capability();

}  // namespace clfit::accel
