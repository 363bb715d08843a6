#include <fmt/format.h>

#include <algorithm>
#include <span>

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

std::string kernel_cpp(const firmware::Kernel& kernel, const TableKernel& named) {
  std::string arguments;
  for (std::size_t index = 0; index < kernel.argument_count; ++index) {
    const firmware::Argument& argument = kernel.arguments[index];
    arguments += fmt::format("                {{{:#x}, {}, {}}},  // {}\n", argument.register_offset,
                             argument.register_words, argument.scalar_bytes, named.arguments[index].name);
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
                     named.name, kernel.id, protocol_name(kernel.protocol), kernel.whole_range,
                     kernel.argument_count, fmt::join(kernel.required_local_size, ", "),
                     fmt::join(kernel.range_registers, ", "), arguments);
}

}  // namespace

std::string table_cpp(const HostUnitTable& table) {
  const firmware::UnitTable packed = to_firmware(table);
  std::string units;
  for (const auto& unit : std::span(packed.units).first(packed.unit_count))
    units += fmt::format("        {{{:#x}, {}}},\n", unit.address, unit.kernel);
  std::string kernels;
  // An array cannot be empty.
  std::uint32_t most_arguments = 1;
  std::uint32_t most_words = 1;
  for (std::size_t index = 0; index < table.kernels.size(); ++index) {
    const firmware::Kernel& kernel = packed.kernels[index];
    kernels += kernel_cpp(kernel, table.kernels[index]);
    std::uint32_t words = 0;
    for (const auto& argument : std::span(kernel.arguments, kernel.argument_count))
      words += argument.value_words();
    most_arguments = std::max<std::uint32_t>(most_arguments, kernel.argument_count);
    most_words = std::max(most_words, words);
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
                     packed.version, packed.unit_count, settings_cpp(packed.settings), units, kernels,
                     table.kernels.size(), most_arguments, most_words);
}

}  // namespace clfit::accel
