// Numbers as a C programmer types them.
#pragma once

#include <string>
#include <string_view>

namespace clfit::io {

/// Spells a C literal, or true or false, in decimal and without its suffix: "0x10u" gives "16". Text that is
/// no number stays no number.
std::string plain_number(std::string_view text);

}  // namespace clfit::io
