// Measures the scheduler on the simulated board. Cycles are simulated, so the figures repeat exactly.
#pragma once

#include <array>
#include <cstdint>
#include <string>

#include "accel/board/activity.hpp"
#include "accel/table.hpp"

namespace clfit::accel {

/// A launch whose groups take times that are spread evenly over a span, the same ones on every run.
struct Workload {
  std::array<std::uint32_t, 3> groups;
  std::uint32_t shortest_cycles;
  std::uint32_t longest_cycles;
  Protocol protocol = Protocol::ap_ctrl_hs;
};

struct Measurement {
  Activity activity;          ///< From the packet's arrival at a new board to its retirement.
  std::uint64_t work_cycles;  ///< The sum of the groups' own times.
};

/// Throws unless each group ran once.
Measurement measure_workload(const Workload& workload, std::uint64_t unit_count);

/// The table that docs/accelerators.md shows.
std::string bench_table();

}  // namespace clfit::accel
