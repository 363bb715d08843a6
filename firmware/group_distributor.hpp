// Gives each work-group of one launch to whichever unit is free.
#pragma once

#include <stdint.h>

#include "bus.hpp"
#include "error_log.hpp"
#include "hls.hpp"
#include "launch.hpp"
#include "unit_table.hpp"

namespace clfit::firmware {

template <Bus Board>
class GroupDistributor {
 public:
  GroupDistributor(Board& bus, Clock<Board>& clock, const UnitTable& table)
      : bus_(bus), clock_(clock), table_(table) {}

  /// Resets every unit and readies it for work.
  [[gnu::cold]] void start() {
    for (uint32_t index = 0; index < table_.unit_count; ++index) {
      UnitState& unit = units_[index];
      unit.index = index;
      unit.bit = 1U << index;
      unit.address = table_.units[index].address;
      unit.kernel = &table_.kernels[table_.units[index].kernel];
      unit.chained = unit.kernel->protocol == Protocol::ap_ctrl_chain;
      const auto address_of = [&](uint32_t which) {
        const uint32_t offset = unit.kernel->range_registers[which];
        return offset != no_register ? unit.address + offset : 0;
      };
      unit.steps_by_group_id = address_of(value::group_id) != 0;
      for (uint32_t axis = 0; axis < 3; ++axis) {
        unit.group_id[axis].address = address_of(value::group_id + axis);
        unit.global_id[axis].address = address_of(value::global_id + axis);
        if (unit.global_id[axis].address != 0) unit.steps_by_group_id = false;
      }
      unit_by_hash_[hash_of_bit(unit.bit)] = &unit;
      reset(unit);
    }
  }

  /// Starts each group once, x fastest, and returns when all units are idle again. Each failure is passed to
  /// `owner.report()`, and no further group starts after one. The units are reset if
  /// `owner.is_packet_still_queued()` becomes false.
  template <class Owner>
  [[gnu::noinline, gnu::hot]] void run(const Launch& launch, Owner& owner) {
    launch_ = &launch;
    const uint32_t* counts = launch.values + value::num_groups;
    Cursor next = launch.kernel->whole_range ? Cursor{1, 1, 1} : Cursor{counts[0], counts[1], counts[2]};

    uint32_t busy = 0;
    listed_kernel_ = nullptr;
    for (uint32_t left = launch.units; left != 0 && next.row != Cursor::ended;) {
      UnitState& unit = take_lowest(left);
      if (!unit.is_in_service && !bring_into_service(unit)) continue;
      begin_launch_on(unit);
      start_group(unit, unit.address, next);
      busy |= unit.bit;
    }
    if (busy == 0) return owner.report({Fault::no_working_unit});

    uint32_t checked_at = bus_.cycles();
    uint32_t interrupting = 0;
    for (;;) {
      while (interrupting != 0) [[likely]] {
          UnitState& unit = take_lowest(interrupting);
          if (!handle_interrupt(unit, next)) [[unlikely]] {
            busy &= ~unit.bit;
          }
        }
      if (busy == 0) [[unlikely]] {
        break;
      }
      if (bus_.cycles() - checked_at < watch_period_cycles) [[likely]] {
        interrupting = bus_.wait_for_units() & busy;
        continue;
      }
      checked_at = bus_.cycles();
      const uint32_t stopped = stop_stuck_units(busy, owner);
      if (report_faults(owner) || stopped != 0) next.row = Cursor::ended;
      // Every unit is visited now and then, so a lost interrupt only costs time.
      interrupting = busy &= ~stopped;
    }
    report_faults(owner);
  }

 private:
  static constexpr uint32_t max_launch_registers = value::per_launch_count + max_argument_words;
  /// No id has this value, since a range ends below 2^32.
  static constexpr uint32_t unknown_id = UINT32_MAX;

  struct Register {
    uint32_t address;  ///< 0 if the unit has none.
    uint32_t value;
  };

  struct UnitState {
    uint32_t address;
    uint32_t bit;
    uint32_t index;
    uint32_t row;               ///< The Cursor::row of its last group, or no_row if it must be sent all ids.
    uint32_t groups_in_flight;  ///< This is counted only for units without the fast path.
    Register group_id[3];
    Register global_id[3];
    bool chained;
    bool has_fast_path;      ///< The unit is ap_ctrl_hs, and one write clears its interrupt.
    bool steps_by_group_id;  ///< The unit has a group_id_x register, and none for global ids.
    bool is_stalled;         ///< The unit has finished nothing since the last check for timeouts.
    bool is_in_service;
    bool launch_values_known;
    const Kernel* kernel;
    uint64_t progress_cycle;
    uint32_t launch_values[max_launch_registers];  ///< What its registers hold, in the order of `listed_`.
  };

  /// The group that starts next.
  struct Cursor {
    /// Rows have odd numbers, so these two even values never name one.
    static constexpr uint32_t ended = 0;
    static constexpr uint32_t no_row = 2;

    uint32_t x_count, y_count, z_count;
    uint32_t x = 0, y = 0, z = 0;
    uint32_t row = 1;  ///< Changes whenever y or z does.

    [[gnu::always_inline]] void advance() {
      if (++x != x_count) [[likely]] {
        return;
      }
      x = 0;
      row += 2;
      if (++y != y_count) return;
      y = 0;
      if (++z == z_count) row = ended;
    }
  };

  /// Gives each one-bit word its own number below 32 (a de Bruijn sequence): RV32IM cannot count zeros.
  static constexpr uint32_t hash_of_bit(uint32_t bit) { return bit * 0x077CB531U >> 27U; }

  [[gnu::always_inline]] UnitState& take_lowest(uint32_t& units) {
    const uint32_t bit = units & (0U - units);
    units ^= bit;
    return *unit_by_hash_[hash_of_bit(bit)];
  }

  /// Acknowledges a finished group, and starts another if the unit can take one. Returns false once the unit
  /// has no work left.
  [[gnu::always_inline]] bool handle_interrupt(UnitState& unit, Cursor& next) {
    const uint32_t address = unit.address;
    const bool done = (bus_.read(address + hls::control) & hls::ap_done) != 0;
    if (unit.has_fast_path) [[likely]] {
      if (!done) [[unlikely]] {
        return true;
      }
      bus_.write(address + hls::interrupt_status, hls::done_interrupt);
      if (next.row == Cursor::ended) [[unlikely]] {
        return false;
      }
    } else {
      uint32_t in_flight = unit.groups_in_flight;
      if (done) [[likely]] {
        // A chained unit holds ap_done, and with it the interrupt, until it is told to continue.
        if (unit.chained) bus_.write(address + hls::control, hls::ap_continue);
        --in_flight;
      } else if (!unit.chained) {
        return true;
      }
      clear_interrupts(address);
      // The registers drive the unit's inputs, so they must stay as they are while ap_start is set.
      if (next.row == Cursor::ended ||
          (in_flight != 0 && (bus_.read(address + hls::control) & hls::ap_start) != 0)) [[unlikely]] {
        if (done) unit.is_stalled = false;
        unit.groups_in_flight = in_flight;
        return in_flight != 0;
      }
      unit.groups_in_flight = in_flight + 1;
    }
    start_group(unit, address, next);
    return true;
  }

  /// The unit is idle until ap_start is written, so its UnitState is updated after that write.
  [[gnu::always_inline]] void start_group(UnitState& unit, uint32_t address, Cursor& next) {
    if (unit.row == next.row) [[likely]] {
      bus_.write(unit.group_id[0].address, next.x);
      bus_.write(address + hls::control, hls::ap_start);
    } else {
      if (unit.steps_by_group_id) [[likely]] {
        if (unit.group_id[0].value != next.x) [[likely]] {
          bus_.write(unit.group_id[0].address, next.x);
        }
        write_if_changed(unit.group_id[1], next.y);
        write_if_changed(unit.group_id[2], next.z);
        bus_.write(address + hls::control, hls::ap_start);
        unit.row = next.row;
      } else {
        start_with_any_ids(unit, next.x, next.y, next.z);
      }
      unit.group_id[1].value = next.y;
      unit.group_id[2].value = next.z;
    }
    unit.group_id[0].value = next.x;
    unit.is_stalled = false;
    next.advance();
  }

  [[gnu::always_inline]] void write_if_changed(const Register& held, uint32_t id) {
    if (held.value == id) return;
    if (held.address != 0) [[likely]] {
      bus_.write(held.address, id);
    }
  }

  [[gnu::noinline]] void start_with_any_ids(UnitState& unit, uint32_t x, uint32_t y, uint32_t z) {
    const uint32_t group[3] = {x, y, z};
    for (uint32_t axis = 0; axis < 3; ++axis) {
      const uint32_t* values = launch_->values + axis;
      const uint32_t first_item = values[value::global_offset] + group[axis] * values[value::local_size];
      write_if_changed(unit.group_id[axis], group[axis]);
      write_if_changed(unit.global_id[axis], first_item);
      unit.global_id[axis].value = first_item;
    }
    bus_.write(unit.address + hls::control, hls::ap_start);
  }

  /// Writing back what was read suits both kinds of status register: toggled by a write, cleared by a read.
  [[gnu::always_inline]] void clear_interrupts(uint32_t unit_address) {
    bus_.write(unit_address + hls::interrupt_status, bus_.read(unit_address + hls::interrupt_status));
  }

  [[gnu::noinline]] void begin_launch_on(UnitState& unit) {
    if (listed_kernel_ != unit.kernel) list_launch_registers(*unit.kernel);
    const uint32_t address = unit.address;
    const uint32_t count = listed_count_;
    const bool known = unit.launch_values_known;
    for (uint32_t index = 0; index < count; ++index) {
      const Register wanted = listed_[index];
      if (known && unit.launch_values[index] == wanted.value) continue;
      unit.launch_values[index] = wanted.value;
      bus_.write(address + wanted.address, wanted.value);
    }
    unit.launch_values_known = true;
    unit.row = Cursor::no_row;
    unit.groups_in_flight = 1;
  }

  void list_launch_registers(const Kernel& kernel) {
    Register* end = listed_;
    for (uint32_t index = 0; index < value::per_launch_count; ++index) {
      const uint32_t offset = kernel.range_registers[index];
      if (offset != no_register) *end++ = {offset, launch_->values[index]};
    }
    const uint32_t* words = launch_->argument_words;
    for (uint32_t index = 0; index < kernel.argument_count; ++index) {
      const Argument& argument = kernel.arguments[index];
      for (uint32_t word = 0; word < argument.register_words; ++word) {
        *end++ = {argument.register_offset + 4 * word, words[word]};
      }
      words += argument.value_words();
    }
    listed_count_ = static_cast<uint32_t>(end - listed_);
    listed_kernel_ = &kernel;
  }

  /// Resets the units in `busy` that have exceeded the timeout, or all of them if the host has dropped the
  /// packet. Returns a bit for each unit that it reset.
  template <class Owner>
  [[gnu::noinline, gnu::cold]] uint32_t stop_stuck_units(uint32_t busy, Owner& owner) {
    const uint64_t now = clock_.cycles();
    const bool wanted = owner.is_packet_still_queued();
    uint32_t stopped = 0;
    while (busy != 0) {
      UnitState& unit = take_lowest(busy);
      if (!unit.is_stalled) unit.progress_cycle = now;
      unit.is_stalled = true;
      if (wanted && now - unit.progress_cycle < table_.settings.timeout_cycles) continue;
      const Register* group = unit.group_id;
      Failure failure{Fault::unit_timeout, unit.index, {group[0].value, group[1].value, group[2].value}};
      // A unit that is only slow would go on writing to buffers that the host believes it owns again.
      reset(unit);
      failure.details[3] = unit.is_in_service ? 1 : 0;
      if (wanted) owner.report(failure);
      stopped |= unit.bit;
    }
    return stopped;
  }

  template <class Owner>
  [[gnu::noinline, gnu::cold]] bool report_faults(Owner& owner) {
    const uint32_t faults = bus_.take_unit_faults() & launch_->units;
    for (uint32_t left = faults; left != 0;)
      owner.report({Fault::unit_outside_memory, take_lowest(left).index});
    return faults != 0;
  }

  void reset(UnitState& unit) {
    bus_.reset_unit(unit.index);
    bring_into_service(unit);
  }

  /// Prepares a unit whose state is unknown. Returns false if it is not idle, and so cannot be used.
  [[gnu::cold]] bool bring_into_service(UnitState& unit) {
    uint32_t control = bus_.read(unit.address + hls::control);
    if ((control & hls::ap_done) != 0) {
      if (unit.chained) bus_.write(unit.address + hls::control, hls::ap_continue);
      control = bus_.read(unit.address + hls::control);
    }
    unit.is_in_service = (control & (hls::ap_start | hls::ap_done | hls::ap_idle)) == hls::ap_idle;
    unit.launch_values_known = false;
    for (uint32_t axis = 0; axis < 3; ++axis) {
      unit.group_id[axis].value = unit.global_id[axis].value = unknown_id;
    }
    bus_.write(unit.address + hls::interrupt_enable,
               hls::done_interrupt | (unit.chained ? hls::ready_interrupt : 0));
    // Most units' status bits are toggled by a write. Some tool versions clear them on a read instead.
    clear_interrupts(unit.address);
    bus_.write(unit.address + hls::interrupt_status, hls::done_interrupt);
    unit.has_fast_path = !unit.chained && bus_.read(unit.address + hls::interrupt_status) != 0;
    clear_interrupts(unit.address);
    bus_.write(unit.address + hls::global_interrupt_enable, unit.is_in_service ? 1 : 0);
    return unit.is_in_service;
  }

  UnitState* unit_by_hash_[max_units] = {};
  Board& bus_;
  Clock<Board>& clock_;
  const UnitTable& table_;
  const Launch* launch_ = nullptr;
  /// The registers that all groups of the launch share, for one build of its kernel.
  const Kernel* listed_kernel_ = nullptr;
  uint32_t listed_count_ = 0;
  Register listed_[max_launch_registers] = {};
  UnitState units_[max_units] = {};
};

}  // namespace clfit::firmware
