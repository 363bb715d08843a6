// Turns a dispatch packet into the values for the units' registers. Nothing in a packet is trusted.
#pragma once

#include <stdint.h>

#include "almaif.hpp"
#include "arguments.hpp"
#include "bus.hpp"
#include "error_log.hpp"
#include "memory.hpp"
#include "unit_table.hpp"

namespace clfit::firmware {

/// What all work-groups of one dispatch have in common.
template <class Table>
struct Launch {
  const typename Table::Kernel* kernel;  ///< The first build with the packet's id.
  uint32_t units;                        ///< Bit i is set if unit i has that id and can honour the range.
  uint32_t values[value::per_launch_count];
  uint32_t argument_words[Table::argument_word_capacity];  ///< Argument::value_words() for each in turn.
};

/// A bit for each of a launch's `value`s that a unit of `kernel` cannot be told. It computes as if such a
/// local size or number of groups were 1, and such an offset 0.
template <class Kernel>
constexpr uint32_t untold_values(const Kernel& kernel) {
  uint32_t registers = 0;
  for (uint32_t index = value::count; index-- > 0;) {
    registers = 2 * registers + (kernel.range_registers[index] != no_register ? 1 : 0);
  }
  // From here on, a set has a bit for each axis.
  const auto has = [=](uint32_t first) { return registers >> first & 7U; };
  constexpr uint32_t all = 7;
  uint32_t local = has(value::local_size) | (has(value::global_size) & has(value::num_groups));
  uint32_t groups = has(value::group_id) | has(value::global_id);
  if (kernel.whole_range) {
    // A unit that is told nothing about the range has its sizes from its arguments.
    const uint32_t sizes = has(value::global_size) | has(value::num_groups);
    local |= has(value::global_size);
    groups = (sizes | local | groups) != 0 ? sizes : all;
  }
  // A unit that is told no local size was built for one, which the table may not know.
  if (local == 0 || kernel.required_local_size[0] != 0) local = all;
  const uint32_t offset = has(value::global_offset) | has(value::global_id);
  return (local ^ all) << value::local_size | (groups ^ all) << value::num_groups |
         (offset ^ all) << value::global_offset;
}

template <Bus Board, class Table>
class LaunchReader {
 public:
  LaunchReader(Board& bus, Reporter<Board>& reporter, const Table& table)
      : bus_(bus), reporter_(reporter), table_(table) {}

  void start() {
    for (uint32_t unit = 0; unit < table_.unit_count; ++unit) {
      const uint32_t index = table_.units[unit].kernel;
      builds_[index].units |= 1U << unit;
      builds_[index].untold = untold_values(table_.kernels[index]);
      if (index >= build_count_) build_count_ = index + 1;
    }
  }

  /// Fills `launch`, or reports why not and returns false. Reads `memory` and writes none.
  bool read(const Packet& packet, const MemoryRegion& memory, Launch<Table>& launch) {
    const Wide id = packet.kernel_id();
    uint32_t first = 0;
    while (first != build_count_ && (table_.kernels[first].id != id || builds_[first].units == 0)) ++first;
    if (first == build_count_) return reporter_.report(Fault::unknown_kernel, 0, id);
    launch.kernel = &table_.kernels[first];
    return read_range(packet, memory, launch) && choose_units(first, launch) &&
           ArgumentReader(bus_, table_.settings, *launch.kernel, launch.argument_words)
               .read(packet, memory, reporter_);
  }

 private:
  struct Build {
    uint32_t units;
    uint32_t untold;  ///< Its untold_values().
  };

  /// A packet with a context gets its group counts and global offset from there. One without has the global
  /// size in the packet itself, and no offset.
  bool read_range(const Packet& packet, const MemoryRegion& memory, Launch<Table>& launch) {
    const uint32_t context_at = find_block(memory, packet.context_address(), context::size);
    if (context_at == 0 && packet.context_address() != 0) {
      return reporter_.report_address(context_block, packet.context_address());
    }
    const uint32_t dimensions = packet.dimensions();
    launch.values[value::work_dim] = dimensions;
    needed_ = 0;
    for (uint32_t axis = 0; axis < 3; ++axis) {
      uint32_t local = packet.local_size(axis);
      uint32_t global = packet.global_size(axis);
      uint32_t groups = 0;
      uint32_t offset = 0;
      if (context_at != 0) {
        const uint32_t field = context_at + 4 * axis;
        groups = bus_.read(field + context::group_count);
        offset = bus_.read(field + context::global_offset);
        if (bus_.read(field + context::local_size) != local)
          return reporter_.report(Fault::context_overwritten);
        global = high_word(wide_product(groups, local)) != 0 ? UINT32_MAX : groups * local;
      } else if (local != 0) {
        groups = global / local;
      }
      if (dimensions - 1 > 2 || global == 0 || wide_product(groups, local) != global ||
          global + offset < offset || (axis >= dimensions && global + offset != 1)) {
        return reporter_.report(Fault::malformed_range, axis, dimensions, local, global, offset);
      }
      const uint32_t required = launch.kernel->required_local_size[axis];
      if (required != 0 && required != local) {
        const uint32_t items = launch.kernel->is_regrouped() ? global : 0;
        if (items == 0 || items % required != 0) {
          return reporter_.report(Fault::wrong_local_size, axis, local, required, items, 0);
        }
        local = required;
        groups = items / required;
      }

      uint32_t* values = launch.values + axis;
      values[value::global_size] = global;
      values[value::local_size] = local;
      values[value::num_groups] = groups;
      values[value::global_offset] = offset;
      values[value::local_id] = 0;
      needed_ |= (uint32_t{local > 1} << value::local_size | uint32_t{groups > 1} << value::num_groups |
                  uint32_t{offset > 0} << value::global_offset)
                 << axis;
    }
    return true;
  }

  /// Takes the builds with the launch's id, but for those that would compute another range than its own.
  bool choose_units(uint32_t first_build, Launch<Table>& launch) {
    launch.units = 0;
    for (uint32_t index = first_build; index != build_count_; ++index) {
      if (table_.kernels[index].id == launch.kernel->id && (builds_[index].untold & needed_) == 0) {
        launch.units |= builds_[index].units;
      }
    }
    if (launch.units != 0) return true;
    uint32_t lacking = 0;
    while (((builds_[first_build].untold & needed_) >> lacking & 1U) == 0) ++lacking;
    return reporter_.report(Fault::missing_register, lacking, launch.values[lacking]);
  }

  Board& bus_;
  Reporter<Board>& reporter_;
  const Table& table_;
  uint32_t needed_ = 0;  ///< A bit for each `value` that the launch's units must be told.
  uint32_t build_count_ = 0;
  Build builds_[Table::kernel_capacity] = {};
};

}  // namespace clfit::firmware
