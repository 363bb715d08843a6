#include "accel/board/benchmark.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cstring>
#include <numeric>
#include <random>
#include <stdexcept>

#include "base/arithmetic.hpp"
#include "base/bytes.hpp"
#include "base/error.hpp"
#include "base/text.hpp"
#include "firmware/almaif.hpp"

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

DirectHost::DirectHost(Board& board) : board_(board) {
  const BoardSettings& settings = board.table().board;
  first_pointer_ = settings.absolute_addresses ? settings.data_address() : 0;
  board.memory().word(firmware::control::command) = firmware::control::run_command;
}

std::uint64_t DirectHost::upload(std::span<const std::byte> bytes) {
  if (used_bytes_ + bytes.size() > board_.table().board.data_bytes)
    throw std::length_error("the board is full");
  const std::uint64_t pointer = first_pointer_ + used_bytes_;
  std::ranges::copy(bytes, memory_at(pointer).begin());
  used_bytes_ = round_up(used_bytes_ + bytes.size(), 64);
  return pointer;
}

std::span<std::byte> DirectHost::memory_at(std::uint64_t pointer) const {
  return board_.memory().bytes().subspan(board_.table().board.data_offset + pointer - first_pointer_);
}

std::uint64_t DirectHost::run(std::string_view kernel_name, const DirectRange& range,
                              const std::vector<std::uint64_t>& arguments) {
  using firmware::high_word;
  using firmware::low_word;
  const HostUnitTable& table = board_.table();
  const auto kernel = std::ranges::find(table.kernels, kernel_name, &TableKernel::name);
  if (kernel == table.kernels.end()) throw std::invalid_argument("the table has no such kernel");

  std::vector<std::byte> block(firmware::metadata::size);
  for (std::size_t index = 0; index < kernel->arguments.size(); ++index) {
    const TableArgument& argument = kernel->arguments[index];
    const auto value = std::as_bytes(std::span(&arguments.at(index), 1))
                           .first(argument.is_buffer() ? table.board.pointer_bytes : argument.scalar_bytes);
    block.resize(firmware::metadata::size +
                 round_up(block.size() - firmware::metadata::size, table.board.argument_stride));
    block.insert(block.end(), value.begin(), value.end());
  }
  const std::uint64_t metadata = upload(block);
  const std::uint64_t values = metadata + firmware::metadata::size;
  const std::array triples{range.groups, range.offset, range.local};
  const std::uint64_t context = upload(std::as_bytes(std::span(triples)));
  const firmware::Packet packet{
      {3U << 16U | 0x100U | firmware::Packet::dispatch, range.local[1] << 16U | range.local[0],
       range.local[2], 0, 0, 0, 0, 0, low_word(kernel->id), 0, low_word(values), high_word(values),
       low_word(context), high_word(context), low_word(metadata), high_word(metadata)}};

  const auto write_index = board_.memory().word(firmware::queue_offset + firmware::queue::write_index);
  const std::uint32_t slot = firmware::queue::slot_offset(write_index, low_word(table.board.queue_slots));
  std::memcpy(board_.memory().bytes().data() + firmware::queue_offset + slot, &packet, sizeof packet);
  ++write_index;
  board_.advance(unlimited);

  return little_endian(as_text(memory_at(metadata).subspan(firmware::metadata::finish_time, 8)));
}

Measurement measure_workload(const Workload& workload, std::uint64_t unit_count) {
  std::mt19937 random(1);
  std::vector<std::uint32_t> cycles(std::size_t{workload.groups[0]} * workload.groups[1] *
                                    workload.groups[2]);
  for (std::uint32_t& each : cycles) {
    each = workload.shortest_cycles + random() % (workload.longest_cycles - workload.shortest_cycles + 1);
  }
  std::vector<std::uint32_t> runs(cycles.size());

  Board board(delay_table(workload.protocol, unit_count), {});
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
