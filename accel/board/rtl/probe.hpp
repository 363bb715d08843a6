// Tries a unit's control interfaces, to see whether they are what the unit table says.
#pragma once

#include <cstddef>
#include <string_view>

#include "accel/board/rtl/circuit.hpp"
#include "accel/table/table.hpp"

namespace clfit::accel {

/// Returns which of the circuit's control interfaces has the control register. Refuses a circuit that
/// contradicts the table. It leaves garbage in the registers, so the circuit is of no use afterwards.
std::size_t probe_unit(Circuit& circuit, std::string_view module_name, const TableKernel& kernel,
                       const BoardSettings& board);

}  // namespace clfit::accel
