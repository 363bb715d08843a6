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

/// What keeps more units from being faster.
enum class UnitLimit : std::uint8_t { none, memory, scheduler, groups };

struct UnitCountEstimate {
  static constexpr double tolerance = 0.1;

  std::string kernel_name;
  std::vector<std::uint64_t> cycles;  ///< For all the kernel's launches, with one unit, with two, and so on.
  /// The fewest units whose cycles are within the tolerance of the best.
  std::uint64_t worthwhile_unit_count = 0;
  UnitLimit limit = UnitLimit::none;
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
  std::vector<UnitCountEstimate> estimates;  ///< For each kernel that ran on timed units.
  std::vector<Finding> errors;

  [[nodiscard]] std::uint64_t start_count() const {
    std::uint64_t count = 0;
    for (const UnitActivity& unit : units) count += unit.start_count;
    return count;
  }
};

}  // namespace clfit::accel
