// An OpenCL program that uses a simulated board through PoCL's almaif driver.
#pragma once

#include <filesystem>
#include <map>
#include <string>

#include "accel/table.hpp"

namespace clfit::accel {

using Environment = std::map<std::string, std::string>;

/// The variables that lead a program to the board whose memory is `board_file`. `pocl_library` may be empty
/// if the program finds a PoCL with the almaif driver by itself.
Environment client_environment(const Table& table, const std::filesystem::path& board_file,
                               const std::filesystem::path& redirect_library,
                               const std::filesystem::path& pocl_library);

/// Gives up for good the capability that Linux demands for opening real memory. A program runs without it, in
/// case the redirecting library is not loaded. It is safe after fork; if it returns false, errno says why.
bool give_up_raw_memory();

}  // namespace clfit::accel
