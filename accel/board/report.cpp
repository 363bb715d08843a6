#include "accel/board/report.hpp"

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include <cmath>

#include "base/text.hpp"
#include "io/json/writer.hpp"

namespace clfit::accel {
namespace {

double utilisation(const UnitActivity& unit, const Activity& activity) {
  return activity.cycles == 0 ? 0
                              : static_cast<double>(unit.busy_cycles) / static_cast<double>(activity.cycles);
}

}  // namespace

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
  using Json = nlohmann::ordered_json;
  Json json{{"version", 1},
            {"cycles", activity.cycles},
            {"packets", activity.packet_count},
            {"instructions", activity.instruction_count},
            {"bus_accesses", activity.bus_access_count},
            {"errors", Json::array()}};
  for (const Finding& error : activity.errors) json["errors"].push_back(error.id);
  for (const UnitActivity& unit : activity.units) {
    json["units"].push_back({{"kernel", unit.kernel_name},
                             {"starts", unit.start_count},
                             {"busy_cycles", unit.busy_cycles},
                             {"utilisation", std::round(1e4 * utilisation(unit, activity)) / 1e4}});
  }
  return io::json_document(json);
}

}  // namespace clfit::accel
