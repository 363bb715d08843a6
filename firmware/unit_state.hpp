// What the scheduler knows of one compute unit, and how it readies one.
#pragma once

#include <stdint.h>

#include "bus.hpp"
#include "hls.hpp"
#include "unit_table.hpp"

namespace clfit::firmware {

struct Register {
  uint32_t address;  ///< 0 if the unit has none.
  uint32_t value;
};

/// What a unit has done since the last check for timeouts.
enum class Progress : uint8_t {
  started,
  started_by_polling,  ///< The interrupt of the group before is still raised.
  none
};

template <class Table>
struct UnitState {
  static constexpr uint32_t max_launch_registers = value::per_launch_count + Table::argument_word_capacity;
  /// No id has this value, since a range ends below 2^32.
  static constexpr uint32_t unknown_id = UINT32_MAX;
  static constexpr uint32_t no_row = 2;

  /// Prepares the unit, whose state is unknown. It stays out of service unless it is idle.
  template <Bus Board>
  [[gnu::cold]] void bring_into_service(Board& bus) {
    uint32_t control = bus.read(address + hls::control);
    if ((control & hls::ap_done) != 0) {
      if (chained) bus.write(address + hls::control, hls::ap_continue);
      control = bus.read(address + hls::control);
    }
    // Some dataflow units never show ap_idle. The scheduler enables interrupts before any start, so a unit
    // that has them disabled has not been started since its reset.
    const bool was_reset = bus.read(address + hls::interrupt_enable) == 0;
    bus.write(address + hls::interrupt_enable, hls::done_interrupt | (chained ? hls::ready_interrupt : 0));
    const bool is_idle =
        (control & hls::ap_idle) != 0 || (was_reset && bus.read(address + hls::interrupt_enable) != 0);
    is_in_service = is_idle && (control & (hls::ap_start | hls::ap_done)) == 0;
    launch_values_known = false;
    row = no_row;
    steps_by_group_id = kernel->range_registers[value::group_id] != no_register;
    for (uint32_t id = 0; id < 6; ++id) {
      // A launch gets a unit without an id register only if that id is always 0.
      const uint32_t offset = kernel->range_registers[value::group_id + id];
      ids[id] = offset != no_register ? Register{address + offset, unknown_id} : Register{0, 0};
      if (id >= 3 && offset != no_register) steps_by_group_id = false;
    }
    // Most units' status bits are toggled by a write. Some tool versions clear them on a read instead.
    clear_interrupts(bus, address);
    bus.write(address + hls::interrupt_status, hls::done_interrupt);
    fast_done_bit = !chained && bus.read(address + hls::interrupt_status) != 0 ? hls::ap_done : 0;
    clear_interrupts(bus, address);
    bus.write(address + hls::global_interrupt_enable, is_in_service ? 1 : 0);
  }

  /// Writing back what was read suits both kinds of status register: toggled by a write, cleared by a read.
  template <Bus Board>
  [[gnu::always_inline]] static void clear_interrupts(Board& bus, uint32_t unit_address) {
    bus.write(unit_address + hls::interrupt_status, bus.read(unit_address + hls::interrupt_status));
  }

  uint32_t address;
  uint32_t bit;
  uint32_t index;
  const typename Table::Kernel* kernel;
  UnitState* successor;  ///< The units of one build form a ring.
  /// This is ap_done if the unit is ap_ctrl_hs and one write clears its interrupt, and else 0.
  uint32_t fast_done_bit;
  uint32_t groups_in_flight;  ///< This is counted only if `fast_done_bit` is 0.
  uint32_t row;               ///< The row of its last group, if only group_id_x changes within a row.
  Register ids[6];            ///< The three group ids, then the three global ids.
  bool chained;
  bool steps_by_group_id;  ///< The unit has a group_id_x register, and none for global ids.
  bool is_in_service;
  bool launch_values_known;
  Progress progress;
  Wide progress_cycle;
  uint32_t launch_values[max_launch_registers];  ///< What the registers hold that all groups share.
};

}  // namespace clfit::firmware
