#include "accel/table/table.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/arithmetic.hpp"
#include "base/text.hpp"
#include "firmware/error_log.hpp"
#include "firmware/hls.hpp"

namespace clfit::accel {
namespace {

firmware::LoadedTable::Kernel loaded_kernel(const TableKernel& kernel, const std::string& source_name) {
  using firmware::LoadedTable;
  if (kernel.arguments.size() > LoadedTable::argument_capacity ||
      kernel.argument_word_count() > LoadedTable::argument_word_capacity) {
    refuse_table(
        source_name,
        fmt::format("kernel \"{}\" has {} of {} bytes in all, and the simulated board takes at most {} of {}",
                    kernel.name, counted(kernel.arguments.size(), "argument"),
                    4 * kernel.argument_word_count(), LoadedTable::argument_capacity,
                    4 * LoadedTable::argument_word_capacity),
        "let the kernel read some of its values from a buffer.");
  }
  LoadedTable::Kernel packed{
      .id = firmware::low_word(kernel.id), .protocol = kernel.protocol, .whole_range = kernel.whole_range};
  std::ranges::copy(kernel.required_local_size, packed.required_local_size);
  std::ranges::copy(kernel.range_registers, packed.range_registers);
  for (const TableArgument& argument : kernel.arguments)
    packed.arguments[packed.argument_count++] = argument.packed();
  return packed;
}

}  // namespace

firmware::Argument TableArgument::packed() const {
  return {firmware::low_word(register_offset), static_cast<std::uint16_t>(divide_up(register_bits, 32)),
          static_cast<std::uint16_t>(scalar_bytes)};
}

std::uint64_t TableKernel::argument_word_count() const {
  std::uint64_t count = 0;
  for (const TableArgument& argument : arguments) count += argument.packed().value_words();
  return count;
}

bool TableKernel::is_regrouped() const {
  firmware::Kernel packed{};
  std::ranges::copy(required_local_size, packed.required_local_size);
  return packed.is_regrouped();
}

std::vector<ControlInterface> TableKernel::interfaces() const {
  std::vector<ControlInterface> found{{0, firmware::hls::first_kernel_register}};
  if (second_interface_offset != 0) found.push_back({second_interface_offset, 4});
  const auto cover = [&](std::uint64_t offset, std::uint64_t bytes) {
    ControlInterface& owner = offset >= found.back().offset ? found.back() : found.front();
    owner.span_bytes = std::max(owner.span_bytes, saturating_add(offset - owner.offset, bytes));
  };
  for (const std::uint64_t offset : range_registers) cover(offset, 4);
  for (const TableArgument& argument : arguments) {
    cover(argument.register_offset, 4 * divide_up(argument.register_bits, 32));
  }
  return found;
}

std::uint64_t BoardSettings::low_external_bytes() const {
  constexpr std::uint64_t bus_bytes = std::uint64_t{1} << 32U;
  return std::min(external_bytes, bus_bytes - std::min(external_address, bus_bytes));
}

std::uint32_t BoardSettings::control_bytes() const {
  const std::uint32_t slots = firmware::low_word(queue_slots);
  return std::max<std::uint32_t>(firmware::queue_offset + firmware::queue::bytes(slots),
                                 firmware::log_offset(slots) + sizeof(firmware::ErrorLog));
}

firmware::Settings BoardSettings::packed() const {
  using firmware::low_word;
  const std::uint32_t on_bus = low_word(bus_address());
  return {
      .control = {address, on_bus, control_bytes()},
      .data = {data_address(), on_bus + low_word(data_offset), low_word(data_bytes)},
      .external = {external_address, low_word(external_address), low_word(low_external_bytes())},
      .unit_data_address = data_address_for_units(),
      .timeout_cycles = timeout_cycles,
      .queue_slots = low_word(queue_slots),
      .cycle_nanoseconds_q16 = low_word((std::uint64_t{1'000'000'000} << 16U) / clock_hertz),
      .argument_stride = low_word(argument_stride),
      .pointer_bytes = static_cast<std::uint16_t>(pointer_bytes),
      .absolute_addresses = static_cast<std::uint16_t>(absolute_addresses),
      .high_external_bytes = external_bytes - low_external_bytes(),
      .unit_external_shift = external_address_for_units() - external_address,
  };
}

const TableKernel* HostUnitTable::find_kernel(std::uint64_t id) const {
  const auto found = std::ranges::find(kernels, id, &TableKernel::id);
  return found != kernels.end() ? &*found : nullptr;
}

std::string range_value_name(std::size_t index) {
  constexpr std::array triples{"global_size_", "local_size_", "num_groups_", "global_offset_",
                               "local_id_",    "group_id_",   "global_id_"};
  if (index == firmware::value::work_dim) return "work_dim";
  return std::string(triples.at((index - 1) / 3)) + "xyz"[(index - 1) % 3];
}

std::string_view protocol_name(Protocol protocol) {
  return protocol == Protocol::ap_ctrl_chain ? "ap_ctrl_chain" : "ap_ctrl_hs";
}

bool is_identifier(std::string_view name) {
  constexpr std::string_view letters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_0123456789";
  return !name.empty() && name.size() <= 128 && name.find_first_not_of(letters) == std::string_view::npos &&
         (name.front() < '0' || name.front() > '9');
}

std::optional<std::uint64_t> parse_address(std::string_view text) {
  const bool hexadecimal = text.starts_with("0x") || text.starts_with("0X");
  if (hexadecimal) text.remove_prefix(2);
  // "010" is 8 to a C compiler and 16 in a listing of addresses.
  if (!hexadecimal && text.size() > 1 && text.front() == '0') return std::nullopt;
  return parsed_number<std::uint64_t>(text, hexadecimal ? 16 : 10);
}

void add_kernel(HostUnitTable& table, TableKernel kernel, std::uint64_t unit_count) {
  const auto unit_spacing = [](const TableKernel& build) {
    return (build.second_interface_offset | 0xFFFFU) + 1;
  };
  std::uint64_t free_id = 4097;  // PoCL's built-in kernels have lower ids.
  std::uint64_t free_address = 0x3000'0000;
  for (const TableKernel& other : table.kernels) {
    if (kernel.id == 0 && !kernel.built_in && other.name == kernel.name) {
      kernel.id = other.id;
      kernel.built_in = other.built_in;
    }
    free_id = std::max(free_id, other.id + 1);
    for (const std::uint64_t address : other.unit_addresses) {
      free_address = std::max(free_address, address + unit_spacing(other));
    }
  }
  if (kernel.id == 0 && !kernel.built_in) kernel.id = free_id;
  for (; kernel.unit_addresses.size() < unit_count; free_address += unit_spacing(kernel)) {
    kernel.unit_addresses.push_back(free_address);
  }
  table.kernels.push_back(std::move(kernel));
}

firmware::LoadedTable to_firmware(const HostUnitTable& table) {
  check_table(table);
  firmware::LoadedTable packed{.version = firmware::table_version, .settings = table.board.packed()};
  for (std::uint32_t index = 0; index < table.kernels.size(); ++index) {
    packed.kernels[index] = loaded_kernel(table.kernels[index], table.source_name);
    for (const std::uint64_t address : table.kernels[index].unit_addresses) {
      packed.units[packed.unit_count++] = {firmware::low_word(address), index};
    }
  }
  return packed;
}

}  // namespace clfit::accel
