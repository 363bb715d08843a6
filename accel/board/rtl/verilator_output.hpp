// Reads what Verilator writes: its messages, and the headers that declare a model's ports.
#pragma once

#include <string>
#include <string_view>

#include "accel/board/rtl/design.hpp"

namespace clfit::accel {

/// The lines of signals.inc for glue/model.in. The headers have this form in every Verilator 5, whereas its
/// XML gave way to JSON.
std::string signal_lines(std::string_view model_header, std::string_view root_header);

/// Throws "bad-rtl" with the cause that Verilator's messages give.
[[noreturn]] void refuse_verilog(const Design& design, std::string_view messages);

/// The first few lines that speak of an error, or else the first few of all, for a finding.
std::string first_errors(std::string_view messages);

}  // namespace clfit::accel
