// Measures the scheduler on the simulated board. Cycles are simulated, so the figures repeat exactly.
#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <string>

#include "accel/board/board.hpp"

namespace clfit::accel {

/// A launch whose groups each take a random number of cycles between two bounds. The seed is fixed.
struct Workload {
  std::array<std::uint32_t, 3> groups;
  std::uint32_t shortest_cycles;
  std::uint32_t longest_cycles;
  Protocol protocol = Protocol::ap_ctrl_hs;
};

struct Measurement {
  Activity activity;          ///< It runs from the packet's arrival at a new board until it is finished.
  std::uint64_t work_cycles;  ///< The sum of the groups' own times.
};

/// A model of examples/accel/verilog/delay.sv that is busy for exactly its cycles, and never waits for
/// memory.
std::unique_ptr<Unit> make_delay_unit(const UnitSetup& setup);

/// Runs the workload on a new board of those units. Throws unless each group ran exactly once.
Measurement measure_workload(const Workload& workload, std::uint64_t unit_count);

/// Runs every workload, and returns the figures that the manual shows.
std::string benchmark_report();

}  // namespace clfit::accel
