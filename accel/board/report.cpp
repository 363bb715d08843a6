#include "accel/board/report.hpp"

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include <algorithm>
#include <array>
#include <cmath>
#include <set>

#include "base/text.hpp"
#include "clfit/limits.hpp"
#include "io/json/writer.hpp"

namespace clfit::accel {
namespace {

double share_of_cycles(double cycles, const Activity& activity) {
  return activity.cycles == 0 ? 0 : cycles / static_cast<double>(activity.cycles);
}

double utilisation(const UnitActivity& unit, const Activity& activity) {
  return share_of_cycles(static_cast<double>(unit.busy_cycles), activity);
}

MemoryTraffic total_traffic(const Activity& activity) {
  MemoryTraffic total;
  for (const UnitActivity& unit : activity.units) {
    total.read_bytes += unit.traffic.read_bytes;
    total.written_bytes += unit.traffic.written_bytes;
    total.stall_cycles += unit.traffic.stall_cycles;
  }
  return total;
}

struct LimitWords {
  const char* name;
  const char* reason;
};

LimitWords words_for(UnitLimit limit) {
  constexpr std::array<LimitWords, 4> words{{{"none", "even more would help, but the scheduler serves 32"},
                                             {"memory", "more would wait for memory"},
                                             {"scheduler", "more would wait for the scheduler"},
                                             {"groups", "the launches have too few groups for more"}}};
  return words.at(static_cast<std::size_t>(limit));
}

std::string estimate_text(const UnitCountEstimate& estimate) {
  const std::uint64_t count = estimate.worthwhile_unit_count;
  std::string text = fmt::format("{}: {} worth building; {}\n  estimated cycles:", estimate.kernel_name,
                                 count == 1 ? "1 unit is" : fmt::format("{} units are", count),
                                 words_for(estimate.limit).reason);
  for (const std::uint64_t units : std::set<std::uint64_t>{1, 2, 4, 8, 16, 32, count}) {
    text += units == 1 ? fmt::format(" {} with 1 unit", estimate.cycles.front())
                       : fmt::format(", {} with {}", estimate.cycles.at(units - 1), units);
  }
  return text + '\n';
}

}  // namespace

std::string activity_text(const Activity& activity) {
  std::string text =
      fmt::format("board: {} and {} in {}; the firmware ran {} and made {} bus accesses\n",
                  counted(activity.packet_count, "packet"), counted(activity.start_count(), "start"),
                  counted(activity.cycles, "cycle"), counted(activity.instruction_count, "instruction"),
                  activity.bus_access_count);
  const bool is_timed = std::ranges::any_of(activity.units, &UnitActivity::is_timed);
  text += fmt::format("{:>4}  {:<16}{:>10}{:>14}{:>13}", "unit", "kernel", "starts", "busy cycles",
                      "utilisation");
  text +=
      is_timed ? fmt::format("{:>12}{:>15}{:>14}\n", "bytes read", "bytes written", "stall cycles") : "\n";
  for (std::size_t index = 0; const UnitActivity& unit : activity.units) {
    text += fmt::format("{:>4}  {:<16}{:>10}{:>14}{:>12.1f}%", index++, unit.kernel_name, unit.start_count,
                        unit.busy_cycles, 100 * utilisation(unit, activity));
    const MemoryTraffic& traffic = unit.traffic;
    text += unit.is_timed ? fmt::format("{:>12}{:>15}{:>14}\n", traffic.read_bytes, traffic.written_bytes,
                                        traffic.stall_cycles)
                          : "\n";
  }
  if (is_timed) {
    const MemoryTraffic total = total_traffic(activity);
    text += fmt::format("memory: {} read and {} written; {:.1f}% of {:g} GB/s was used, at a latency of {}\n",
                        format_bytes(total.read_bytes), format_bytes(total.written_bytes),
                        100 * share_of_cycles(activity.memory_cycles, activity),
                        static_cast<double>(activity.memory_timing.bytes_per_second) / 1e9,
                        counted(activity.memory_timing.latency_cycles, "cycle"));
  }
  for (const UnitCountEstimate& estimate : activity.estimates) text += estimate_text(estimate);
  for (std::size_t index = 0; index < activity.units.size(); ++index) {
    if (const std::optional<StrayAccess>& stray = activity.units[index].first_stray)
      text += fmt::format("unit {} was first stopped at a {} {:#x}\n", index,
                          stray->is_write ? "write to" : "read of", stray->address);
  }
  return text;
}

std::string activity_json(const Activity& activity) {
  using Json = nlohmann::ordered_json;
  const auto rounded = [](double share) { return std::round(1e4 * share) / 1e4; };
  const auto add_traffic = [](Json& object, const MemoryTraffic& traffic) {
    object["read_bytes"] = traffic.read_bytes;
    object["written_bytes"] = traffic.written_bytes;
    object["stall_cycles"] = traffic.stall_cycles;
  };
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
                             {"utilisation", rounded(utilisation(unit, activity))}});
    add_traffic(json["units"].back(), unit.traffic);
  }
  json["memory"] = {{"bytes_per_second", activity.memory_timing.bytes_per_second},
                    {"latency_cycles", activity.memory_timing.latency_cycles},
                    {"utilisation", rounded(share_of_cycles(activity.memory_cycles, activity))}};
  add_traffic(json["memory"], total_traffic(activity));
  json["kernels"] = Json::array();
  for (const UnitCountEstimate& estimate : activity.estimates) {
    json["kernels"].push_back({{"kernel", estimate.kernel_name},
                               {"units_worth_building", estimate.worthwhile_unit_count},
                               {"limit", words_for(estimate.limit).name},
                               {"estimated_cycles", estimate.cycles}});
  }
  return io::json_document(json);
}

}  // namespace clfit::accel
