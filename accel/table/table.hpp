// A board's unit table, with the names and types that the firmware's table leaves out. It is written as JSON
// for people and for clfit, as C++ for the firmware, and as a program binary for PoCL's almaif driver.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "firmware/unit_table.hpp"

namespace clfit::accel {

using firmware::Protocol;

struct TableArgument {
  std::string name;
  std::string type;                   ///< As in OpenCL C. A buffer's ends with '*'.
  std::uint64_t scalar_bytes = 0;     ///< 0 for a buffer.
  std::uint64_t register_offset = 0;  ///< 0 if the unit has no register for it.
  std::uint64_t register_bits = 0;

  [[nodiscard]] bool is_buffer() const { return type.ends_with('*'); }
  [[nodiscard]] firmware::Argument packed() const;
};

/// One AXI4-Lite control interface of a unit.
struct ControlInterface {
  std::uint64_t offset = 0;      ///< From the unit's address.
  std::uint64_t span_bytes = 0;  ///< How far its registers reach from there.
};

/// Vivado's address editor gives each interface 64 KiB.
inline constexpr std::uint64_t default_second_interface_offset = 0x1'0000;

/// One build of a kernel, and the units that are instances of it.
struct TableKernel {
  std::string name;
  std::uint64_t id = 0;
  bool built_in = false;  ///< The id is that of a PoCL built-in kernel.
  Protocol protocol = Protocol::ap_ctrl_hs;
  bool whole_range = false;
  std::array<std::uint64_t, 3> required_local_size{};
  /// The unit was built for one local size, which its files do not state; see require_known_local_sizes().
  bool is_local_size_unknown = false;
  std::array<std::uint64_t, firmware::value::count> range_registers{};
  std::vector<TableArgument> arguments;
  std::vector<std::uint64_t> unit_addresses;
  /// Where a second control interface lies, from each unit's address; 0 if there is none. The offsets of its
  /// registers include this one.
  std::uint64_t second_interface_offset = 0;

  /// Whether its groups are larger than the driver allows; see firmware::SizedKernel.
  [[nodiscard]] bool is_regrouped() const;
  /// How many 32-bit words the firmware keeps for its arguments.
  [[nodiscard]] std::uint64_t argument_word_count() const;
  /// The interface with the control register, then the second one if there is one.
  [[nodiscard]] std::vector<ControlInterface> interfaces() const;
  /// How far the registers of the first interface reach from a unit's address.
  [[nodiscard]] std::uint64_t register_span_bytes() const { return interfaces().front().span_bytes; }
};

/// docs/unit-table.md describes each setting.
struct BoardSettings {
  std::uint64_t address = 0x4000'0000;
  std::optional<std::uint64_t> scheduler_address;
  std::uint64_t data_offset = 0x1'0000;
  std::uint64_t data_bytes = 0x10'0000;
  std::optional<std::uint64_t> unit_data_address;
  std::uint64_t external_address = 0;
  std::uint64_t external_bytes = 0;
  std::optional<std::uint64_t> unit_external_address;
  bool absolute_addresses = false;
  std::uint64_t pointer_bytes = 8;
  std::uint64_t argument_stride = 1;
  std::uint64_t queue_slots = 16;
  std::uint64_t clock_hertz = 100'000'000;
  std::uint64_t timeout_cycles = 100'000'000;

  /// Where the scheduler sees the board's memory.
  [[nodiscard]] std::uint64_t bus_address() const { return scheduler_address.value_or(address); }
  /// Where the host sees data memory, and where the units do.
  [[nodiscard]] std::uint64_t data_address() const { return address + data_offset; }
  [[nodiscard]] std::uint64_t data_address_for_units() const {
    return unit_data_address.value_or(data_address());
  }
  [[nodiscard]] std::uint64_t external_address_for_units() const {
    return unit_external_address.value_or(external_address);
  }
  /// The part of external memory that the scheduler's 32-bit bus reaches too.
  [[nodiscard]] std::uint64_t low_external_bytes() const;
  /// The size from the start of the control region to the end of the queue and the error log.
  [[nodiscard]] std::uint32_t control_bytes() const;
  /// The size from the start of the control region to the end of data memory.
  [[nodiscard]] std::uint64_t memory_bytes() const { return data_offset + data_bytes; }
  [[nodiscard]] firmware::Settings packed() const;
};

struct HostUnitTable {
  std::string source_name = "the unit table";  ///< Messages call the table by this name.
  BoardSettings board;
  std::vector<TableKernel> kernels;

  /// The first build with that id, or null.
  [[nodiscard]] const TableKernel* find_kernel(std::uint64_t id) const;
};

/// The name of an NDRange register as HLS tools spell it, such as "group_id_x", by its firmware::value index.
std::string range_value_name(std::size_t index);

std::string_view protocol_name(Protocol protocol);

bool is_identifier(std::string_view name);

/// Reads "4096" or "0x1000".
std::optional<std::uint64_t> parse_address(std::string_view text);

/// Adds a build of a kernel, and gives it free addresses until it has `unit_count` units. A build without an
/// id gets that of another build of the same name, or else a free one.
void add_kernel(HostUnitTable& table, TableKernel kernel, std::uint64_t unit_count);

/// Throws "bad-unit-table".
[[noreturn]] void refuse_table(const std::string& source_name, std::string_view cause, std::string fix);

/// Refuses, with "bad-unit-table", a table that the firmware could not serve safely.
void check_table(const HostUnitTable& table);

/// Refuses, with "bad-unit-table", a table with a kernel whose local size is unknown, since any launch of it
/// may be wrong. Whatever lets a host program reach the kernels calls this.
void require_known_local_sizes(const HostUnitTable& table);

/// Packs the table for the simulated board's firmware, after checking it and that it fits. Units are numbered
/// in the table's order.
firmware::LoadedTable to_firmware(const HostUnitTable& table);

/// Parses and checks a table's JSON. Comments are allowed; unknown and repeated keys are not.
HostUnitTable parse_table(std::string_view json, const std::string& source_name);
HostUnitTable read_table(const std::string& path);

/// Applies "KEY=VALUE", with a key and a value of the file's "board".
void set_board_setting(BoardSettings& board, const std::string& setting);

std::string table_json(const HostUnitTable& table);

/// Makes a header that defines `clfit_unit_table`, to be included after the firmware's own. Its type has room
/// for this table and no more.
std::string table_cpp(const HostUnitTable& table);

/// Makes a container for clCreateProgramWithBinary. It holds each kernel's name, signature and id. The driver
/// sends the global offset only for kernels that it got this way. A kernel with id 0 is left out, since the
/// container cannot express it. The driver copies `firmware_image`, or else a few bytes that nothing runs, to
/// instruction memory before each launch.
std::string pack_program_binary(const HostUnitTable& table, std::string_view device_hash,
                                std::string_view firmware_image = {});

/// The value for POCL_ALMAIF0_PARAMETERS.
std::string driver_parameters(const HostUnitTable& table);

}  // namespace clfit::accel
