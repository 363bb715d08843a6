// Turns a dispatch packet into the values for the units' registers. Nothing in a packet is trusted.
#pragma once

#include <stdint.h>

#include "almaif.hpp"
#include "bus.hpp"
#include "error_log.hpp"
#include "unit_table.hpp"

namespace clfit::firmware {

/// What all work-groups of one dispatch have in common.
struct Launch {
  const Kernel* kernel;  ///< The first build with the packet's id.
  uint32_t units;        ///< Bit i is set if unit i runs a build with that id.
  uint32_t values[value::per_launch_count];
  uint32_t argument_words[max_argument_words];  ///< Argument::value_words() for each argument in turn.
};

/// Whether `bytes` at the host's `address` lie in `region`.
constexpr bool holds(const MemoryRegion& region, uint64_t address, uint32_t bytes) {
  return address >= region.host_address && bytes <= region.bytes &&
         address - region.host_address <= region.bytes - bytes;
}

constexpr uint32_t on_bus(const MemoryRegion& region, uint64_t address) {
  return region.bus_address + low_word(address - region.host_address);
}

/// Data memory as packets and arguments address it.
constexpr MemoryRegion packet_view(const Settings& settings) {
  MemoryRegion view = settings.data;
  if (settings.absolute_addresses == 0) view.host_address = 0;
  return view;
}

/// Whether the scheduler may read and write `bytes` at `address` as words.
constexpr bool holds_block(const MemoryRegion& region, uint64_t address, uint32_t bytes) {
  return address != 0 && address % 4 == 0 && holds(region, address, bytes);
}

template <Bus Board>
class LaunchReader {
 public:
  LaunchReader(Board& bus, const UnitTable& table)
      : bus_(bus), table_(table), memory_(packet_view(table.settings)) {}

  /// Fills `launch`, or returns false, and failure() says why. Reads data memory and writes none.
  bool read(const Packet& packet, Launch& launch) {
    return find_kernel(packet.kernel_id(), launch) && read_range(packet, launch) &&
           read_arguments(packet.argument_address(), launch);
  }

  [[nodiscard]] const Failure& failure() const { return failure_; }

 private:
  bool reject(const Failure& failure) {
    failure_ = failure;
    return false;
  }

  bool find_kernel(uint64_t id, Launch& launch) {
    launch.units = 0;
    for (uint32_t unit = table_.unit_count; unit-- > 0;) {
      const Kernel& kernel = table_.kernels[table_.units[unit].kernel];
      if (kernel.id != id) continue;
      launch.kernel = &kernel;
      launch.units |= 1U << unit;
    }
    if (launch.units == 0) return reject({Fault::unknown_kernel, 0, {low_word(id), high_word(id)}});
    return true;
  }

  /// A packet with a context gets its group counts and global offset from there. One without has the global
  /// size in the packet itself, and no offset.
  bool read_range(const Packet& packet, Launch& launch) {
    const uint64_t context_address = packet.context_address();
    const bool has_context = context_address != 0;
    if (has_context && !holds_block(memory_, context_address, context::size)) {
      return reject(outside_memory(context_block, context_address));
    }
    const uint32_t dimensions = packet.dimensions();
    launch.values[value::work_dim] = dimensions;
    for (uint32_t axis = 0; axis < 3; ++axis) {
      uint32_t local = packet.local_size(axis);
      uint32_t groups = local != 0 ? packet.global_size(axis) / local : 0;
      uint32_t offset = 0;
      if (has_context) {
        const uint32_t field = on_bus(memory_, context_address) + 4 * axis;
        groups = bus_.read(field + context::group_count);
        offset = bus_.read(field + context::global_offset);
        if (bus_.read(field + context::local_size) != local) {
          return reject({Fault::context_overwritten});
        }
      }
      const uint64_t global = has_context ? uint64_t{groups} * local : packet.global_size(axis);
      const bool whole_groups = global != 0 && uint64_t{groups} * local == global;
      if (dimensions < 1 || dimensions > 3 || !whole_groups || (axis >= dimensions && global + offset != 1) ||
          high_word(global + offset) != 0) {
        const uint32_t shown_global = high_word(global) != 0 ? UINT32_MAX : low_word(global);
        return reject({Fault::malformed_range, axis, {dimensions, local, shown_global, offset}});
      }
      const uint32_t required = launch.kernel->required_local_size[axis];
      if (required != 0 && required != local) {
        const uint32_t items = launch.kernel->is_regrouped() ? low_word(global) : 0;
        if (items == 0 || items % required != 0) {
          return reject({Fault::wrong_local_size, axis, {local, required, items}});
        }
        local = required;
        groups = items / required;
      }

      uint32_t* values = launch.values + axis;
      values[value::global_size] = low_word(global);
      values[value::local_size] = local;
      values[value::num_groups] = groups;
      values[value::global_offset] = offset;
      values[value::local_id] = 0;
    }
    return true;
  }

  bool read_arguments(uint64_t block_address, Launch& launch) {
    const Settings& settings = table_.settings;
    uint32_t* words = launch.argument_words;
    uint32_t position = 0;
    for (uint32_t index = 0; index < launch.kernel->argument_count; ++index) {
      const Argument& argument = launch.kernel->arguments[index];
      const uint32_t bytes = argument.is_buffer() ? settings.pointer_bytes : argument.scalar_bytes;
      position = (position + settings.argument_stride - 1) & ~(settings.argument_stride - 1);
      if (!holds_block(memory_, block_address, position + bytes)) {
        return reject(outside_memory(argument_block, block_address));
      }
      for (uint32_t word = 0; word < argument.value_words(); ++word) {
        const uint32_t done = 4 * word;
        words[word] =
            done < bytes ? read_bytes(on_bus(memory_, block_address) + position + done, bytes - done) : 0;
      }
      if (argument.is_buffer() && !translate_pointer(words)) {
        return reject(outside_memory(first_argument + index, join_words(words[0], words[1])));
      }
      words += argument.value_words();
      position += bytes;
    }
    return true;
  }

  /// Reads up to four bytes at any alignment, since packed arguments have no padding.
  uint32_t read_bytes(uint32_t address, uint32_t bytes) {
    const uint32_t skipped = address % 4;
    uint32_t word = bus_.read(address - skipped) >> (8 * skipped);
    if (skipped != 0 && skipped + bytes > 4) word |= bus_.read(address - skipped + 4) << (32 - 8 * skipped);
    return bytes < 4 ? word & ((1U << (8 * bytes)) - 1) : word;
  }

  /// Turns a host address into the address at which the units see the same byte. A null pointer stays null.
  /// Returns false for an address outside memory.
  bool translate_pointer(uint32_t* words) const {
    const uint64_t pointer = join_words(words[0], words[1]);
    if (pointer == 0) return true;
    if (!holds(memory_, pointer, 1)) return holds(table_.settings.external, pointer, 1);
    const uint64_t translated = pointer - memory_.host_address + table_.settings.unit_data_address;
    words[0] = low_word(translated);
    words[1] = high_word(translated);
    return true;
  }

  Board& bus_;
  const UnitTable& table_;
  MemoryRegion memory_;
  Failure failure_ = {};
};

}  // namespace clfit::firmware
