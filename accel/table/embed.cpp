#include <fmt/format.h>

#include <algorithm>

#include "accel/table/table.hpp"

namespace clfit::accel {
namespace {

/// Not every compiler of firmware has literals of 64 bits.
std::string wide_cpp(std::uint64_t value) {
  if (firmware::high_word(value) == 0) return fmt::format("{:#x}", value);
  return fmt::format("clfit::firmware::join_words({:#x}, {:#x})", firmware::low_word(value),
                     firmware::high_word(value));
}

std::string region_cpp(const firmware::MemoryRegion& region) {
  return fmt::format("{{{}, {:#x}, {:#x}}}", wide_cpp(region.host_address), region.bus_address, region.bytes);
}

std::string settings_cpp(const firmware::Settings& settings) {
  return fmt::format(R"(    .settings = {{
        .control = {},
        .data = {},
        .external = {},
        .unit_data_address = {},
        .timeout_cycles = {},
        .queue_slots = {},
        .cycle_nanoseconds_q16 = {:#x},
        .argument_stride = {},
        .pointer_bytes = {},
        .absolute_addresses = {},
        .high_external_bytes = {},
        .unit_external_shift = {},
    }},
)",
                     region_cpp(settings.control), region_cpp(settings.data), region_cpp(settings.external),
                     wide_cpp(settings.unit_data_address), wide_cpp(settings.timeout_cycles),
                     settings.queue_slots, settings.cycle_nanoseconds_q16, settings.argument_stride,
                     settings.pointer_bytes, settings.absolute_addresses,
                     wide_cpp(settings.high_external_bytes), wide_cpp(settings.unit_external_shift));
}

std::string kernel_cpp(const TableKernel& kernel) {
  std::string arguments;
  for (const TableArgument& argument : kernel.arguments) {
    const firmware::Argument packed = argument.packed();
    arguments += fmt::format("                {{{:#x}, {}, {}}},  // {}\n", packed.register_offset,
                             packed.register_words, packed.scalar_bytes, argument.name);
  }
  return fmt::format(R"(        {{  // {}
            .id = {},
            .protocol = clfit::firmware::Protocol::{},
            .whole_range = {},
            .argument_count = {},
            .required_local_size = {{{}}},
            .range_registers = {{{:#x}}},
            .arguments = {{
{}            }},
        }},
)",
                     kernel.name, kernel.id, protocol_name(kernel.protocol), kernel.whole_range,
                     kernel.arguments.size(), fmt::join(kernel.required_local_size, ", "),
                     fmt::join(kernel.range_registers, ", "), arguments);
}

}  // namespace

std::string table_cpp(const HostUnitTable& table) {
  check_table(table);
  std::string units;
  std::string kernels;
  std::size_t unit_count = 0;
  // An array cannot be empty.
  std::size_t most_arguments = 1;
  std::uint64_t most_words = 1;
  for (std::size_t index = 0; index < table.kernels.size(); ++index) {
    const TableKernel& kernel = table.kernels[index];
    for (const std::uint64_t address : kernel.unit_addresses)
      units += fmt::format("        {{{:#x}, {}}},\n", address, index);
    unit_count += kernel.unit_addresses.size();
    kernels += kernel_cpp(kernel);
    most_arguments = std::max(most_arguments, kernel.arguments.size());
    most_words = std::max(most_words, kernel.argument_word_count());
  }
  return fmt::format(R"(// Written by clfit accel embed. Include the firmware's scheduler.hpp first.
#pragma once

static_assert(clfit::firmware::table_version == {0}, "write this file again with the firmware's own clfit");

inline constexpr clfit::firmware::SizedTable<{1}, {5}, {6}, {7}> clfit_unit_table = {{
    .version = {0},
    .unit_count = {1},
{2}    .units = {{
{3}    }},
    .kernels = {{
{4}    }},
}};
)",
                     firmware::table_version, unit_count, settings_cpp(table.board.packed()), units, kernels,
                     table.kernels.size(), most_arguments, most_words);
}

}  // namespace clfit::accel
