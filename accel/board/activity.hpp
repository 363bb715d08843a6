// What a simulated board has done.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "base/error.hpp"

namespace clfit::accel {

struct UnitActivity {
  std::string kernel_name;
  std::uint64_t start_count = 0;
  std::uint64_t busy_cycles = 0;
};

/// All is counted from the end of the firmware's start-up. Time passes only while the board has work.
struct Activity {
  std::uint64_t cycles = 0;
  std::uint64_t packet_count = 0;
  std::uint64_t instruction_count = 0;
  std::uint64_t bus_access_count = 0;
  std::vector<UnitActivity> units;
  std::vector<Finding> errors;

  [[nodiscard]] std::uint64_t start_count() const;
};

/// The text leaves the errors out, and the JSON gives only their ids.
std::string activity_text(const Activity& activity);
std::string activity_json(const Activity& activity);

}  // namespace clfit::accel
