// What a simulated board counts.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "accel/board/unit_memory.hpp"
#include "base/error.hpp"

namespace clfit::accel {

struct UnitActivity {
  std::string kernel_name;
  std::uint64_t start_count = 0;
  std::uint64_t busy_cycles = 0;
  MemoryTraffic traffic;
  std::optional<StrayAccess> first_stray;
  bool is_timed = false;
};

/// What a board has done since the end of the firmware's start-up. Time passes only while the board has work.
struct Activity {
  std::uint64_t cycles = 0;
  std::uint64_t packet_count = 0;
  std::uint64_t instruction_count = 0;
  std::uint64_t bus_access_count = 0;
  MemoryTiming memory_timing;
  double memory_cycles = 0;  ///< For how long the memory channel was in use.
  std::vector<UnitActivity> units;
  std::vector<Finding> errors;

  [[nodiscard]] std::uint64_t start_count() const {
    std::uint64_t count = 0;
    for (const UnitActivity& unit : units) count += unit.start_count;
    return count;
  }
};

}  // namespace clfit::accel
