// What the scheduler is told about its board. `clfit accel embed` checks a table and writes it in this form.
//
// The table holds no pointers and no padding, and has one layout on every processor, so it can be loaded as
// bytes too.
#pragma once

#include <stdint.h>

#include "almaif.hpp"

namespace clfit::firmware {

/// It changes when a field changes its meaning. A new field must mean, at 0, what its absence did.
inline constexpr uint32_t table_version = 1;
inline constexpr uint32_t max_units = 32;
inline constexpr uint32_t max_kernels = 16;

/// Indices of the NDRange values that a unit may have a register for. All but the first are x, y, z triples.
namespace value {
inline constexpr uint32_t work_dim = 0;
inline constexpr uint32_t global_size = 1;
inline constexpr uint32_t local_size = 4;
inline constexpr uint32_t num_groups = 7;
inline constexpr uint32_t global_offset = 10;
inline constexpr uint32_t local_id = 13;  ///< The local id of a group's first item, which is always 0.
inline constexpr uint32_t per_launch_count = 16;
inline constexpr uint32_t group_id = 16;
inline constexpr uint32_t global_id = 19;  ///< The global id of a group's first item.
inline constexpr uint32_t count = 22;
}  // namespace value

/// Offset 0 is the control register, so it can stand for "this unit has no such register".
inline constexpr uint32_t no_register = 0;

enum class Protocol : uint8_t { ap_ctrl_hs, ap_ctrl_chain };

struct Argument {
  uint32_t register_offset;
  uint16_t register_words;  ///< At most value_words(); 0 without a register.
  uint16_t scalar_bytes;    ///< 0 for a buffer.

  [[nodiscard]] constexpr bool is_buffer() const { return scalar_bytes == 0; }
  [[nodiscard]] constexpr uint32_t value_words() const { return is_buffer() ? 2 : (scalar_bytes + 3U) / 4; }
};

/// One build of a kernel. Builds that share an id may differ in protocol and registers, and in nothing else.
template <uint32_t ArgumentCount>
struct SizedKernel {
  uint32_t id;  ///< A PoCL built-in kernel's id, or the number in the program binary.
  Protocol protocol;
  bool whole_range;  ///< A unit is started once for a launch, not once for each work-group.
  uint16_t argument_count;
  uint16_t required_local_size[3];  ///< Zeros if any size will do.
  uint16_t reserved = 0;
  uint32_t range_registers[value::count];
  Argument arguments[ArgumentCount];

  /// Whether its required local size is larger than the driver allows. No host can ask for that size, so the
  /// scheduler ignores a launch's local size and cuts the range into the kernel's own groups.
  [[nodiscard]] constexpr bool is_regrouped() const {
    const uint32_t plane = uint32_t{required_local_size[0]} * required_local_size[1];
    return plane > driver_max_group_items || plane * required_local_size[2] > driver_max_group_items;
  }
};

struct Unit {
  uint32_t address;  ///< Where its control registers are on the scheduler's bus.
  uint32_t kernel;   ///< An index into SizedTable::kernels.
};

/// Memory that both the host and the scheduler reach, each at its own address.
struct MemoryRegion {
  Wide host_address;
  uint32_t bus_address;
  uint32_t bytes;
};

struct Settings {
  /// The control region, then a page that takes the driver's program images, then the queue.
  MemoryRegion control;
  MemoryRegion data;
  /// Other devices' memory and the driver's external region, as far as they lie below 4 GiB. It may be empty,
  /// and needs absolute addresses.
  MemoryRegion external;
  Wide unit_data_address;  ///< Where the units' own memory ports see the start of `data`.
  Wide timeout_cycles;     ///< The longest that a unit may take over one start, or a barrier may wait.
  uint32_t queue_slots;
  uint32_t cycle_nanoseconds_q16;  ///< The length of a cycle, in 65536ths of a nanosecond.
  uint32_t argument_stride;        ///< 1 for packed arguments (PoCL up to 7.1), 128 from PoCL 7.2.
  uint16_t pointer_bytes;          ///< 4 or 8.
  uint16_t absolute_addresses;     ///< If 0, addresses in packets count from the start of `data`.
  /// How much further external memory goes. Only the units reach that part.
  Wide high_external_bytes = 0;
  /// What to add to the host's address of external memory to get the units' address, modulo 2^64.
  Wide unit_external_shift = 0;
};

/// Byte offsets in Settings::control.
inline constexpr uint32_t image_offset = 0x1000;
inline constexpr uint32_t queue_offset = 0x2000;

/// The parameters also size the scheduler's own state. `ArgumentCount` and `ArgumentWords` are those of the
/// kernel that has most.
template <uint32_t UnitCount, uint32_t KernelCount, uint32_t ArgumentCount, uint32_t ArgumentWords>
struct SizedTable {
  using Kernel = SizedKernel<ArgumentCount>;
  static constexpr uint32_t unit_capacity = UnitCount;
  static constexpr uint32_t kernel_capacity = KernelCount;
  static constexpr uint32_t argument_capacity = ArgumentCount;
  static constexpr uint32_t argument_word_capacity = ArgumentWords;

  uint32_t version;
  uint32_t unit_count;
  Settings settings;
  Unit units[UnitCount];
  Kernel kernels[KernelCount];
};

/// The headers that clfit 0.1.0 wrote name this type. It cannot grow, since their port has 32 KiB in all.
using UnitTable = SizedTable<max_units, max_kernels, 32, 64>;
using Kernel = UnitTable::Kernel;
static_assert(sizeof(UnitTable) == 6120 && __has_unique_object_representations(UnitTable));

/// The simulated board's firmware gets its table at run time, in this form. A kernel has room for the 1,024
/// bytes of arguments that OpenCL promises.
using LoadedTable = SizedTable<max_units, max_kernels, 128, 256>;

}  // namespace clfit::firmware
