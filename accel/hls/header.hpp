// Reads the register map that Vivado HLS and Vitis HLS generate: x<kernel>_hw.h.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "accel/table/table.hpp"

namespace clfit::accel {

/// An input of the unit that has a register.
struct HlsPort {
  std::string name;  ///< In the letter case of the header's comments, or else in lower case.
  std::uint64_t offset = 0;
  std::uint64_t bits = 0;
};

struct HlsHeader {
  std::string source_name;
  std::string kernel_name;           ///< It is in lower case, since the macros lose the original case.
  std::optional<Protocol> protocol;  ///< It is unknown if the header has lost its comments.
  std::vector<HlsPort> ports;        ///< They are sorted by offset. Output registers are left out.
};

/// Refuses, with "bad-hls-header", other files and interfaces that the scheduler cannot drive.
HlsHeader parse_hls_header(std::string_view bytes, const std::string& source_name);

}  // namespace clfit::accel
