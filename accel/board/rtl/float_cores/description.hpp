// Reads the files that describe a Floating-Point Operator: the script that makes it, its .xci, or its
// wrapper.
#pragma once

#include <filesystem>
#include <optional>
#include <stdexcept>
#include <string_view>

#include "accel/board/rtl/float_cores/float_core.hpp"

namespace clfit::accel {

/// The start of the name of the vendor's encrypted module, which a wrapper instantiates.
inline constexpr std::string_view float_library_prefix = "floating_point_v7_";

/// Says what the models do not cover, as a clause.
struct UncoveredFloatCore : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// Whether it is the Verilog or VHDL that Vivado writes around the encrypted module.
bool is_float_core_wrapper(std::string_view text);

/// Returns nothing unless the file describes a Floating-Point Operator of that name. Throws
/// UncoveredFloatCore if it has a setting that no model covers.
std::optional<FloatCore> read_float_core(const std::filesystem::path& file_name, std::string_view text,
                                         std::string_view module_name);

}  // namespace clfit::accel
