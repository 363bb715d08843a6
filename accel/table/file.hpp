// The unit table as a file: JSON for people and for clfit, C++ for the firmware.
#pragma once

#include <string>
#include <string_view>

#include "accel/table/table.hpp"

namespace clfit::accel {

/// Reads and checks a table. Comments are allowed; unknown and repeated keys are not.
HostUnitTable parse_table(std::string_view json, const std::string& source_name);

/// Applies "KEY=VALUE", with a key and a value of the file's "board".
void set_board_setting(BoardSettings& board, const std::string& setting);

std::string table_json(const HostUnitTable& table);

/// A header that defines `clfit_unit_table`, to be included after the firmware's own.
std::string table_cpp(const HostUnitTable& table);

}  // namespace clfit::accel
