#include "accel/board/activity.hpp"

#include <fmt/format.h>

#include "base/text.hpp"

namespace clfit::accel {
namespace {

double utilisation(const UnitActivity& unit, const Activity& activity) {
  return activity.cycles == 0 ? 0
                              : static_cast<double>(unit.busy_cycles) / static_cast<double>(activity.cycles);
}

}  // namespace

std::uint64_t Activity::start_count() const {
  std::uint64_t count = 0;
  for (const UnitActivity& unit : units) count += unit.start_count;
  return count;
}

std::string activity_text(const Activity& activity) {
  std::string text =
      fmt::format("board: {} and {} in {}; the firmware ran {} and made {} bus accesses\n",
                  counted(activity.packet_count, "packet"), counted(activity.start_count(), "start"),
                  counted(activity.cycles, "cycle"), counted(activity.instruction_count, "instruction"),
                  activity.bus_access_count);
  text += fmt::format("{:>4}  {:<16}{:>10}{:>14}{:>13}\n", "unit", "kernel", "starts", "busy cycles",
                      "utilisation");
  for (std::size_t index = 0; const UnitActivity& unit : activity.units) {
    text += fmt::format("{:>4}  {:<16}{:>10}{:>14}{:>12.1f}%\n", index++, unit.kernel_name, unit.start_count,
                        unit.busy_cycles, 100 * utilisation(unit, activity));
  }
  return text;
}

std::string activity_json(const Activity& activity) {
  std::vector<std::string> units;
  for (const UnitActivity& unit : activity.units) {
    units.push_back(
        fmt::format(R"({{"kernel": "{}", "starts": {}, "busy_cycles": {}, "utilisation": {:.4f}}})",
                    unit.kernel_name, unit.start_count, unit.busy_cycles, utilisation(unit, activity)));
  }
  std::vector<std::string> errors;
  for (const Finding& error : activity.errors) errors.push_back('"' + error.id + '"');
  return fmt::format(R"({{"version": 1, "cycles": {}, "packets": {}, "instructions": {}, "bus_accesses": {},
 "errors": [{}],
 "units": [
  {}]}}
)",
                     activity.cycles, activity.packet_count, activity.instruction_count,
                     activity.bus_access_count, fmt::join(errors, ", "), fmt::join(units, ",\n  "));
}

}  // namespace clfit::accel
