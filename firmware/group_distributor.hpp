// Gives each work-group of one launch to whichever unit is free.
//
// A unit idles for every cycle between its interrupt and its next start. The marks for inlining and for
// likely branches keep that path free of calls and jumps; `clfit accel bench` shows what a change to them
// costs.
#pragma once

#include <stdint.h>

#include "bus.hpp"
#include "error_log.hpp"
#include "hls.hpp"
#include "launch.hpp"
#include "unit_state.hpp"
#include "unit_table.hpp"

namespace clfit::firmware {

template <Bus Board, class Table>
class GroupDistributor {
 public:
  GroupDistributor(Board& bus, Clock<Board>& clock, Reporter<Board>& reporter, const Table& table)
      : bus_(bus), clock_(clock), reporter_(reporter), table_(table) {}

  /// Resets every unit and readies it for work.
  [[gnu::cold]] void start() {
    for (uint32_t index = 0; index < table_.unit_count; ++index) {
      State& unit = units_[index];
      unit.index = index;
      unit.bit = 1U << index;
      unit.address = table_.units[index].address;
      unit.kernel = &table_.kernels[table_.units[index].kernel];
      unit.chained = unit.kernel->protocol == Protocol::ap_ctrl_chain;
      unit_by_hash_[hash_of_bit(unit.bit)] = &unit;
      // Each unit is put into its build's ring behind the one before it.
      unit.successor = &unit;
      for (uint32_t earlier = index; earlier-- > 0;) {
        State* before = &units_[earlier];
        if (before->kernel != unit.kernel) continue;
        unit.successor = before->successor;
        before->successor = &unit;
        break;
      }
      bus_.reset_unit(index);
      bring_into_service(unit);
    }
  }

  /// Waits, for one timeout at most, until the units have finished what they were given before a restart.
  [[gnu::cold]] void await_idle_units() {
    const Wide started = clock_.cycles();
    uint32_t index = 0;
    while (index < table_.unit_count && clock_.cycles() - started < table_.settings.timeout_cycles) {
      if (units_[index].is_in_service || bring_into_service(units_[index])) ++index;
    }
  }

  /// Starts each group once, x fastest, and returns when all units are idle again. No further group starts
  /// after a failure. The units are reset if `owner.is_packet_still_queued()` becomes false.
  template <class Owner>
  [[gnu::noinline, gnu::hot]] void run(const Launch<Table>& launch, Owner& owner) {
    const uint32_t* counts = launch.values + value::num_groups;
    Cursor next = launch.kernel->whole_range ? Cursor{1, 1, 1} : Cursor{counts[0], counts[1], counts[2]};
    launch_ = &launch;
    listed_kernel_ = nullptr;
    faults_ = 0;
    uint32_t joined = 0;
    for (uint32_t left = launch.units; left != 0 && next.row != Cursor::ended; left &= left - 1) {
      State& unit = lowest_of(left);
      if (!unit.is_in_service && !bring_into_service(unit)) [[unlikely]] {
        continue;
      }
      write_launch_registers(unit);
      start_in_any_row(unit, unit.address, next);
      joined |= unit.bit;
    }
    if (joined == 0) return void(reporter_.report(Fault::no_working_unit));
    joined_ = joined;
    backlogs_until_try_ = 1;
    backlogs_between_tries_ = 2;

    uint32_t watched_at = bus_.cycles();
    Service service{joined, watched_at + fault_period_cycles};
    for (;;) {
      uint32_t interrupting = 0;
      if (static_cast<int32_t>(bus_.cycles() - service.check_at_cycle) < 0) [[likely]] {
        interrupting = bus_.wait_for_units() & service.busy;
      } else {
        const uint32_t now = bus_.cycles();
        service.check_at_cycle = now + fault_period_cycles;
        faults_ |= bus_.take_unit_faults();
        if (faults_ != 0 || now - watched_at >= watch_period_cycles) [[unlikely]] {
          watched_at = now;
          const uint32_t stopped = stop_failed_units(service.busy, owner.is_packet_still_queued());
          if (stopped != 0) next.row = Cursor::ended;
          // Every unit is visited now and then, so a lost interrupt only costs time.
          interrupting = service.busy &= ~stopped;
          if (service.busy == 0) return;
        } else {
          if (service.busy == 0) return;
          const uint32_t lines = bus_.wait_for_units();
          unwired_ = lines == UINT32_MAX ? lines : 0;
          interrupting = lines & service.busy;
          const bool has_backlog = (interrupting & (interrupting - 1)) != 0;
          if (has_backlog && --backlogs_until_try_ == 0) [[unlikely]] {
            next.x = poll_in_turn(interrupting, next.row, next.x, next.x_count - 1);
            if (backlogs_until_try_ == 1 || faults_ != 0) service.check_at_cycle = now;
          }
        }
      }
      while (interrupting != 0) [[likely]] {
          handle_interrupt(lowest_of(interrupting), next, service);
          interrupting &= interrupting - 1;
          if (interrupting == 0) [[likely]] {
            break;
          }
        }
    }
  }

 private:
  using State = UnitState<Table>;

  /// A group that is started by polling saves the time of this many polls that find a unit busy.
  static constexpr uint32_t polls_saved_per_group = 2;
  /// Polling is cut into stretches, so that faults and timeouts are still seen in time.
  static constexpr uint32_t groups_per_fault_check = 64;
  static constexpr uint32_t most_groups_by_polling = 1024;

  /// The group that starts next.
  struct Cursor {
    /// Rows have odd numbers, so neither this nor State::no_row names one.
    static constexpr uint32_t ended = 0;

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

  /// The loop's state beside the Cursor. Both are local, so that they stay in registers.
  struct Service {
    uint32_t busy;            ///< The units that have work.
    uint32_t check_at_cycle;  ///< When to look for faults, and for the launch's end.
  };

  /// Gives each one-bit word its own number below 32 (a de Bruijn sequence): RV32IM cannot count zeros.
  static constexpr uint32_t hash_of_bit(uint32_t bit) { return bit * 0x077CB531U >> 27U; }

  [[gnu::always_inline]] State& lowest_of(uint32_t units) {
    return *unit_by_hash_[hash_of_bit(units & (0U - units))];
  }

  /// Acknowledges a finished group, and starts another if the unit can take one. The unit is idle until
  /// ap_start is written, so its state is updated after that write.
  [[gnu::always_inline]] void handle_interrupt(State& unit, Cursor& next, Service& service) {
    const uint32_t address = unit.address;
    const uint32_t control = bus_.read(address + hls::control);
    if ((control & unit.fast_done_bit) != 0) [[likely]] {
      bus_.write(address + hls::interrupt_status, hls::done_interrupt);
      if (unit.row == next.row) [[likely]] {
        return start_in_same_row(unit, address, next);
      }
    } else if ((unwired_ & unit.fast_done_bit) != 0) {
      return;
    } else if (unit.chained) {
      if (!acknowledge_chained(unit, address, control, next.row == Cursor::ended)) return;
      if (unit.row == next.row) return start_in_same_row(unit, address, next);
    } else if (!acknowledge_slowly(unit, address, control)) {
      if (unwired_ == 0) service.check_at_cycle = bus_.cycles();  // A fault may have raised the line.
      return;
    }
    if (next.row != Cursor::ended) [[likely]] {
      return start_in_any_row(unit, address, next);
    }
    service.busy &= ~unit.bit;
    if (service.busy == 0) service.check_at_cycle = bus_.cycles();
  }

  /// Returns whether the unit is idle, or can take a group and there is one.
  [[gnu::always_inline]] bool acknowledge_chained(State& unit, uint32_t address, uint32_t control,
                                                  bool ended) {
    uint32_t in_flight = unit.groups_in_flight;
    if ((control & hls::ap_done) != 0) [[likely]] {
      // The unit holds ap_done, and with it the interrupt, until it is told to continue.
      bus_.write(address + hls::control, hls::ap_continue);
      --in_flight;
    }
    State::clear_interrupts(bus_, address);
    // The registers drive the unit's inputs, so they must stay as they are while ap_start is set.
    if (in_flight != 0 && (ended || (bus_.read(address + hls::control) & hls::ap_start) != 0)) [[unlikely]] {
      if (in_flight != unit.groups_in_flight) unit.progress = Progress::started;
      unit.groups_in_flight = in_flight;
      return false;
    }
    unit.groups_in_flight = in_flight + 1;
    return true;
  }

  /// Returns whether the ap_ctrl_hs unit is done.
  [[gnu::always_inline]] bool acknowledge_slowly(State& unit, uint32_t address, uint32_t control) {
    if ((control & hls::ap_done) == 0) {
      if (unit.progress != Progress::started_by_polling) return false;
      unit.progress = Progress::started;
      State::clear_interrupts(bus_, address);
      // The unit may have finished just before its old interrupt was cleared, and so raise no new one.
      if (!is_done(address)) return false;
    }
    State::clear_interrupts(bus_, address);
    return true;
  }

  [[gnu::always_inline]] void start_in_same_row(State& unit, uint32_t address, Cursor& next) {
    bus_.write(unit.ids[0].address, next.x);
    bus_.write(address + hls::control, hls::ap_start);
    note_start(unit, next);
  }

  [[gnu::always_inline]] void start_in_any_row(State& unit, uint32_t address, Cursor& next) {
    if (unit.steps_by_group_id) [[likely]] {
      write_if_changed(unit.ids[0], next.x);
      write_if_changed(unit.ids[1], next.y);
      write_if_changed(unit.ids[2], next.z);
      bus_.write(address + hls::control, hls::ap_start);
      unit.row = next.row;
      unit.ids[1].value = next.y;
      unit.ids[2].value = next.z;
    } else {
      start_with_any_ids(unit, next.x, next.y, next.z);
    }
    note_start(unit, next);
  }

  [[gnu::always_inline]] void note_start(State& unit, Cursor& next) {
    unit.ids[0].value = next.x;
    unit.progress = Progress::started;
    next.advance();
  }

  [[gnu::always_inline]] bool is_done(uint32_t unit_address) {
    return (bus_.read(unit_address + hls::control) & hls::ap_done) != 0;
  }

  /// While groups end faster than interrupts can be served, it costs less to poll the units of a build in
  /// turn, and to leave their interrupts raised. This does so from the first `waiting` unit on, for as long
  /// as it pays, and short of the row's group `last_x`. Returns the x of the next group.
  [[gnu::noinline, gnu::hot]] uint32_t poll_in_turn(uint32_t waiting, uint32_t row, uint32_t x,
                                                    uint32_t last_x) {
    backlogs_until_try_ = backlogs_between_tries_;
    State* unit = &lowest_of(waiting);
    uint32_t unit_count = 0;
    for (const State* other = unit; unit_count == 0 || other != unit;
         other = other->successor, ++unit_count) {
      if (other->row != row) return x;
    }
    // Other units may be waiting while a busy one is polled, so only about one round's savings are kept.
    const uint32_t most_spare_polls = polls_saved_per_group * (unit_count + 1);
    const uint32_t first_x = x;
    uint32_t spare_polls = unit->chained ? 0 : 1;
    uint32_t counted_x = x;
    while (x != last_x && x - first_x < most_groups_by_polling && faults_ == 0 && spare_polls != 0) {
      const uint32_t end = last_x - x > groups_per_fault_check ? x + groups_per_fault_check : last_x;
      do {
        const uint32_t address = unit->address;
        if (!is_done(address)) [[unlikely]] {
          spare_polls += polls_saved_per_group * (x - counted_x);
          if (spare_polls > most_spare_polls) spare_polls = most_spare_polls;
          counted_x = x;
          while (--spare_polls != 0 && !is_done(address)) continue;
          if (spare_polls == 0) break;
        }
        bus_.write(unit->ids[0].address, x);
        bus_.write(address + hls::control, hls::ap_start);
        unit->ids[0].value = x;
        unit->progress = Progress::started_by_polling;
        unit = unit->successor;
      } while (++x != end);
      faults_ = bus_.take_unit_faults();
    }
    // Clearing the interrupts afterwards has a price, which it takes two rounds to earn.
    const bool paid = x - first_x >= (spare_polls != 0 ? 1 : 2 * unit_count);
    backlogs_until_try_ = backlogs_between_tries_ = paid ? 1 : 4 * backlogs_between_tries_;
    return x;
  }

  [[gnu::always_inline]] void write_if_changed(const Register& held, uint32_t id) {
    if (held.value != id) [[likely]] {
      bus_.write(held.address, id);
    }
  }

  [[gnu::noinline]] void start_with_any_ids(State& unit, uint32_t x, uint32_t y, uint32_t z) {
    const auto send = [&](Register& held, uint32_t id) {
      if (held.address != 0) write_if_changed(held, id);
      held.value = id;
    };
    const uint32_t* values = launch_->values;
    for (Register* id = unit.ids; id != unit.ids + 3; ++id, ++values, x = y, y = z) {
      send(id[0], x);
      if (id[3].address != 0) send(id[3], values[value::global_offset] + x * values[value::local_size]);
    }
    bus_.write(unit.address + hls::control, hls::ap_start);
  }

  /// Writes the registers that all groups share.
  [[gnu::noinline]] void write_launch_registers(State& unit) {
    if (listed_kernel_ != unit.kernel) list_launch_registers(*unit.kernel);
    const uint32_t address = unit.address;
    const bool known = unit.launch_values_known;
    uint32_t* held = unit.launch_values;
    for (const Register *wanted = listed_, *end = listed_end_; wanted != end; ++wanted, ++held) {
      const uint32_t word = wanted->value;
      if (known && *held == word) [[unlikely]] {
        continue;
      }
      *held = word;
      bus_.write(address + wanted->address, word);
    }
    unit.launch_values_known = true;
    unit.row = State::no_row;
    unit.groups_in_flight = 1;
  }

  void list_launch_registers(const typename Table::Kernel& kernel) {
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
    listed_end_ = end;
    listed_kernel_ = &kernel;
  }

  /// Resets the units that have strayed outside memory, and those in `busy` that have exceeded the timeout or
  /// whose work is no longer `wanted`. Returns a bit for each unit that it reset.
  [[gnu::noinline, gnu::cold]] uint32_t stop_failed_units(uint32_t busy, bool wanted) {
    const Wide now = clock_.cycles();
    const uint32_t faults = faults_;
    const uint32_t joined = joined_;
    faults_ = 0;
    for (uint32_t left = (busy | faults) & joined; left != 0; left &= left - 1) {
      State& unit = lowest_of(left);
      const bool strayed = (faults & unit.bit) != 0;
      const bool progressed = unit.progress != Progress::none;
      if (progressed) unit.progress_cycle = now;
      unit.progress = Progress::none;
      if (wanted && !strayed && (progressed || now - unit.progress_cycle < table_.settings.timeout_cycles))
        continue;
      const uint32_t x = unit.ids[0].value;
      const uint32_t y = unit.ids[1].value;
      const uint32_t z = unit.ids[2].value;
      // A unit that is only slow would go on writing to buffers that the host believes it owns again.
      bus_.reset_unit(unit.index);
      const uint32_t outcome = bring_into_service(unit) ? 1 : strayed ? 2 : 0;
      joined_ &= ~unit.bit;
      if (!wanted) continue;
      reporter_.report(strayed ? Fault::unit_outside_memory : Fault::unit_timeout, unit.index, x, y, z,
                       outcome);
    }
    return joined ^ joined_;
  }

  /// Returns whether the unit can be used. Its faults so far belong to work that it no longer has.
  [[gnu::noinline, gnu::cold]] bool bring_into_service(State& unit) {
    unit.bring_into_service(bus_);
    faults_ = (faults_ | bus_.take_unit_faults()) & ~unit.bit;
    return unit.is_in_service;
  }

  State* unit_by_hash_[max_units] = {};
  Board& bus_;
  Clock<Board>& clock_;
  Reporter<Board>& reporter_;
  const Table& table_;
  /// All ones if all lines were high at the last check, so that a high line says nothing; else 0.
  uint32_t unwired_ = 0;

  // These describe the launch that is being run.
  const Launch<Table>* launch_ = nullptr;
  uint32_t joined_ = 0;  ///< The units that have had a group of it, and were not stopped.
  uint32_t faults_ = 0;  ///< Faults that are taken from the bus, and not yet acted on.
  /// A backlog is a check at which several units wait. Polling is tried at ever fewer while it does not pay.
  uint32_t backlogs_between_tries_ = 0;
  uint32_t backlogs_until_try_ = 0;
  /// The registers that all groups share, for one build of its kernel.
  const typename Table::Kernel* listed_kernel_ = nullptr;
  const Register* listed_end_ = nullptr;
  Register listed_[State::max_launch_registers] = {};

  State units_[Table::unit_capacity] = {};
};

}  // namespace clfit::firmware
