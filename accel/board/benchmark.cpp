#include "accel/board/benchmark.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cstring>
#include <numeric>
#include <random>

#include "accel/board/direct_host.hpp"
#include "accel/board/modelled_unit.hpp"
#include "base/error.hpp"

namespace clfit::accel {
namespace {

HostUnitTable delay_table(Protocol protocol, std::uint64_t unit_count) {
  TableKernel kernel{.name = "delay",
                     .protocol = protocol,
                     .arguments = {{"cycles", "const uint*", 0, 0x40, 64}, {"runs", "uint*", 0, 0x4C, 64}}};
  for (std::size_t axis = 0; axis < 3; ++axis) {
    kernel.range_registers.at(firmware::value::num_groups + axis) = 0x10 + 8 * axis;
    kernel.range_registers.at(firmware::value::group_id + axis) = 0x28 + 8 * axis;
  }
  HostUnitTable table;
  add_kernel(table, std::move(kernel), unit_count);
  return table;
}

/// Group g is busy for cycles[g] cycles, and counts its run in runs[g].
class DelayUnit final : public ModelledUnit {
 public:
  explicit DelayUnit(const UnitSetup& setup)
      : ModelledUnit(setup.kernel), kernel_(setup.kernel), memory_(setup.memory) {}

 private:
  std::uint64_t run_start() override {
    std::uint64_t group = 0;
    for (const std::size_t axis : {2, 1, 0}) {
      group = group * register_word(kernel_.range_registers.at(firmware::value::num_groups + axis)) +
              register_word(kernel_.range_registers.at(firmware::value::group_id + axis));
    }
    const auto address_in = [&](std::size_t argument) {
      return register_value(kernel_.arguments[argument].register_offset, 64) + 4 * group;
    };
    std::uint32_t cycles = 0;
    std::uint32_t runs = 0;
    memory_.read(address_in(0), std::as_writable_bytes(std::span(&cycles, 1)));
    memory_.read(address_in(1), std::as_writable_bytes(std::span(&runs, 1)));
    ++runs;
    memory_.write(address_in(1), std::as_bytes(std::span(&runs, 1)));
    return cycles;
  }

  const TableKernel& kernel_;
  UnitMemory& memory_;
};

constexpr std::string_view report_row = "{:<9}{:<14}{:<14}{:>5}{:>10}{:>10}{:>12}{:>14}{:>10}\n";

std::string report_rows(const Workload& workload, std::initializer_list<std::uint64_t> unit_counts) {
  const auto ratio = [](std::uint64_t top, std::uint64_t bottom) {
    return static_cast<double>(top) / static_cast<double>(bottom);
  };
  const auto [x, y, z] = workload.groups;
  const std::string groups = y * z == 1 ? std::to_string(x) : fmt::format("{}x{}x{}", x, y, z);
  std::string times = std::to_string(workload.shortest_cycles);
  if (workload.longest_cycles != workload.shortest_cycles)
    times += fmt::format(" to {}", workload.longest_cycles);

  const Measurement one_unit = measure_workload(workload, 1);
  std::string text;
  for (const std::uint64_t unit_count : unit_counts) {
    const auto [activity, work_cycles] = unit_count == 1 ? one_unit : measure_workload(workload, unit_count);
    text +=
        fmt::format(report_row, groups, times, protocol_name(workload.protocol), unit_count, activity.cycles,
                    fmt::format("{:.2f}", ratio(one_unit.activity.cycles, activity.cycles)),
                    fmt::format("{:.1f}%", 100 * (ratio(activity.cycles * unit_count, work_cycles) - 1)),
                    fmt::format("{:.1f}", ratio(activity.instruction_count, activity.start_count())),
                    fmt::format("{:.1f}", ratio(activity.bus_access_count, activity.start_count())));
  }
  return text;
}

}  // namespace

std::unique_ptr<Unit> make_delay_unit(const UnitSetup& setup) { return std::make_unique<DelayUnit>(setup); }

Measurement measure_workload(const Workload& workload, std::uint64_t unit_count) {
  std::mt19937 random(1);
  std::vector<std::uint32_t> cycles(std::size_t{workload.groups[0]} * workload.groups[1] *
                                    workload.groups[2]);
  for (std::uint32_t& each : cycles) {
    each = workload.shortest_cycles + random() % (workload.longest_cycles - workload.shortest_cycles + 1);
  }
  std::vector<std::uint32_t> runs(cycles.size());

  Board board(delay_table(workload.protocol, unit_count), make_delay_unit);
  DirectHost host(board);
  const std::uint64_t cycles_buffer = host.upload(std::as_bytes(std::span(cycles)));
  const std::uint64_t runs_buffer = host.upload(std::as_bytes(std::span(runs)));
  host.run("delay", {.groups = workload.groups}, {cycles_buffer, runs_buffer});
  std::memcpy(runs.data(), host.memory_at(runs_buffer).data(), std::span(runs).size_bytes());
  if (runs != std::vector<std::uint32_t>(runs.size(), 1)) {
    fail(FindingId::internal_error, "a group of the benchmark did not run exactly once.",
         "please report this.");
  }
  return {board.activity(), std::accumulate(cycles.begin(), cycles.end(), std::uint64_t{0})};
}

std::string benchmark_report() {
  return fmt::format(report_row, "groups", "cycles each", "protocol", "units", "cycles", "speed-up",
                     "over ideal", "instructions", "accesses") +
         report_rows({{4096, 1, 1}, 2000, 2000}, {1, 2, 4, 8, 16, 32}) +
         report_rows({{4096, 1, 1}, 500, 4000}, {8}) + report_rows({{16, 16, 16}, 500, 4000}, {8}) +
         report_rows({{2, 2, 1024}, 500, 4000}, {8}) +
         report_rows({{4096, 1, 1}, 500, 4000, Protocol::ap_ctrl_chain}, {8}) +
         report_rows({{16, 16, 16}, 500, 4000, Protocol::ap_ctrl_chain}, {8}) +
         report_rows({{512, 1, 1}, 2000, 2000}, {8}) + report_rows({{64, 1, 1}, 2000, 2000}, {8}) +
         report_rows({{4096, 1, 1}, 200, 200}, {8}) +
         fmt::format("Instructions and bus accesses are for each group. The firmware is {} bytes.\n",
                     firmware_image().size());
}

}  // namespace clfit::accel
