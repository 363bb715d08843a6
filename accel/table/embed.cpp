#include <fmt/format.h>

#include <span>

#include "accel/table/table.hpp"

namespace clfit::accel {
namespace {

std::string region_cpp(const firmware::MemoryRegion& region) {
  return fmt::format("{{{:#x}, {:#x}, {:#x}}}", region.host_address, region.bus_address, region.bytes);
}

std::string settings_cpp(const firmware::Settings& settings) {
  return fmt::format(R"(    .settings = {{
        .control = {},
        .data = {},
        .external = {},
        .unit_data_address = {:#x},
        .timeout_cycles = {}U,
        .queue_slots = {},
        .cycle_nanoseconds_q16 = {},
        .argument_stride = {},
        .pointer_bytes = {},
        .absolute_addresses = {},
    }},
)",
                     region_cpp(settings.control), region_cpp(settings.data), region_cpp(settings.external),
                     settings.unit_data_address, settings.timeout_cycles, settings.queue_slots,
                     settings.cycle_nanoseconds_q16, settings.argument_stride, settings.pointer_bytes,
                     settings.absolute_addresses);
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
  for (std::size_t index = 0; index < table.kernels.size(); ++index) {
    kernels += kernel_cpp(packed.kernels[index], table.kernels[index]);
  }
  return fmt::format(R"(// Written by clfit accel embed. Include the firmware's scheduler.hpp first.
#pragma once

static_assert(clfit::firmware::table_version == {0}, "write this file again with the firmware's own clfit");

inline constexpr clfit::firmware::UnitTable clfit_unit_table = {{
    .version = {0},
    .unit_count = {1},
{2}    .units = {{
{3}    }},
    .kernels = {{
{4}    }},
}};
)",
                     packed.version, packed.unit_count, settings_cpp(packed.settings), units, kernels);
}

}  // namespace clfit::accel
