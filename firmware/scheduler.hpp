// The work-group scheduler: serves an AlmaIF queue with a table of HLS compute units.
//
//   Scheduler scheduler(bus, table);
//   if (scheduler.start()) for (;;) scheduler.poll();
#pragma once

#include <stdint.h>

#include "almaif.hpp"
#include "bus.hpp"
#include "error_log.hpp"
#include "group_distributor.hpp"
#include "launch.hpp"
#include "memory.hpp"
#include "unit_table.hpp"

namespace clfit::firmware {

/// Keeps references to `bus` and `table`, which is a SizedTable. Packets finish in the order of the queue.
template <Bus Board, class Table = UnitTable>
class Scheduler {
 public:
  [[gnu::noinline, gnu::cold]] Scheduler(Board& bus, const Table& table)
      : bus_(bus),
        table_(table),
        settings_(table.settings),
        queue_(HasQueueSpace<Board> ? 0 : settings_.control.bus_address + queue_offset),
        memory_(packet_view(settings_)),
        clock_(bus),
        reporter_(bus, settings_),
        reader_(bus, reporter_, table),
        distributor_(bus, clock_, reporter_, table) {}

  /// Resets the units and describes the board to the driver. It leaves the queue as it is. Returns false for
  /// a table of another version.
  [[nodiscard, gnu::noinline, gnu::cold]] bool start() {
    if (table_.version != table_version) return false;
    reader_.start();
    distributor_.start();
    reporter_.start();
    write_queue(queue_ + queue::slot_count, settings_.queue_slots);
    if constexpr (!HasHardwareControl<Board>) publish_layout();
    return true;
  }

  /// Takes the next packet, if there is one, and returns when it is finished. Returns false if the queue was
  /// empty.
  [[gnu::noinline, gnu::cold]] bool poll() {
    // The driver resets both indices without a handshake, so they are read afresh each time.
    const Wide now = clock_.cycles();
    const bool running = HasHardwareControl<Board> ||
                         bus_.read(settings_.control.bus_address + control::command) == control::run_command;
    index_ = read_queue(queue_ + queue::read_index);
    const uint32_t write_index = read_queue(queue_ + queue::write_index);
    if (!running || index_ == write_index) {
      healthy_at_cycle_ = now;
      return false;
    }

    // The driver has no fences, so an index ahead of its packet is a fault only if it stays that way.
    bus_.fence();
    slot_ = queue_ + queue::slot_offset(index_, settings_.queue_slots);
    const bool overrun = write_index - index_ > settings_.queue_slots;
    const bool unwritten = (read_queue(slot_) & 0xFFFFU) == Packet::empty;
    if ((overrun || unwritten) && now - healthy_at_cycle_ < settings_.timeout_cycles) return false;

    // A barrier has no timestamps, so its failure is kept for the launch behind it. Index 0 means that a new
    // host program has started, to which it does not apply.
    if (packet_.type() != Packet::barrier || index_ == 0) reporter_.first_fault = Fault::none;
    reporter_.packet_index = index_;
    reporter_.kernel_id = 0;
    if (overrun) {
      packet_.words[0] = 0;
      reporter_.report(Fault::queue_overrun, 0, write_index);
      write_queue(queue_ + queue::read_index, write_index);
    } else {
      run_packet();
    }
    healthy_at_cycle_ = clock_.cycles();
    return true;
  }

 private:
  friend class GroupDistributor<Board, Table>;

  void publish_layout() {
    const uint32_t base = settings_.control.bus_address;
    const Wide host_base = settings_.control.host_address;
    const bool absolute = settings_.absolute_addresses != 0;
    const Wide origin = absolute ? host_base : 0;
    bus_.write(base + control::core_count, 1);  // The driver accepts no other count.
    bus_.write(base + control::control_bytes, control::size);
    bus_.write(base + control::image_bytes, queue_offset - image_offset);
    write_pair(base + control::image_start, origin + image_offset);
    write_pair(base + control::queue_bytes, queue::bytes(settings_.queue_slots));
    write_pair(base + control::queue_start, origin + queue_offset);
    write_pair(base + control::data_bytes, settings_.data.bytes);
    write_pair(base + control::data_start, origin + settings_.data.host_address - host_base);
    write_pair(base + control::features, absolute ? control::bus_master_feature : 0);
    bus_.write(base + control::pointer_bytes, settings_.pointer_bytes);
    bus_.fence();
    bus_.write(base + control::interface_version, control::version);
  }

  void run_packet() {
    bus_.fence();
    uint32_t from = slot_;
    for (uint32_t& word : packet_.words) {
      word = read_queue(from);
      from += 4;
    }
    write_queue(slot_, packet_.words[0] | Packet::taken);
    const Wide start_time = clock_.nanoseconds(settings_.cycle_nanoseconds_q16);

    const bool is_barrier = packet_.type() == Packet::barrier;
    uint32_t block = 0;
    if (is_barrier) {
      block = await_dependencies();
    } else if (packet_.type() != Packet::dispatch) {
      reporter_.report(Fault::malformed_header, 0, packet_.header());
    } else {
      block = dispatch();
    }
    if (!is_packet_still_queued()) return;
    if (!is_barrier) {
      if (block == 0) block = guess_awaited_block();
      if (block != 0) write_times(block, start_time);
    }

    // The host frees the block and the arguments when it sees the signal. If it then resets the processor
    // too, the slot must be free by then.
    if constexpr (HasHardwareControl<Board>) free_slot();
    bus_.fence();
    if (block != 0) bus_.write(block + metadata::signal, metadata::finished);
    if constexpr (!HasHardwareControl<Board>) free_slot();
  }

  void free_slot() {
    write_queue(slot_, (packet_.words[0] & ~0xFFFFU) | Packet::empty);
    bus_.fence();
    write_queue(queue_ + queue::read_index, index_ + 1);
  }

  /// Returns the launch's metadata block on the bus, or 0 if the packet names none.
  uint32_t dispatch() {
    reporter_.kernel_id = low_word(packet_.kernel_id());
    // The driver clears the block and puts the arguments right behind it. An address with neither sign may
    // hold a buffer, which the signal must not overwrite.
    const Wide address = packet_.metadata_address();
    const uint32_t block = address + metadata::size == packet_.argument_address()
                               ? find_block(memory_, address, metadata::size)
                               : find_clear_block(address);
    if (block == 0) {
      reporter_.report_address(metadata_block, address);
    } else if ((packet_.header() & Packet::taken) != 0) {
      // Some of its groups may have run before the restart, and none may run twice.
      reporter_.report(Fault::interrupted);
      distributor_.await_idle_units();
    } else if (reader_.read(packet_, memory_, launch_)) {
      if (packet_.context_address() != 0 && shares_context()) {
        reporter_.report(Fault::context_overwritten);
      } else {
        distributor_.run(launch_, *this);
      }
    }
    return block;
  }

  /// The driver has one context for each device. If a later packet names it too, the range just read is that
  /// packet's, and running it on this packet's buffers could overrun them.
  bool shares_context() {
    bus_.fence();
    const uint32_t queued = read_queue(queue_ + queue::write_index) - index_;
    for (uint32_t ahead = 1; ahead < queued && ahead < settings_.queue_slots; ++ahead) {
      const uint32_t slot = queue_ + queue::slot_offset(index_ + ahead, settings_.queue_slots);
      if ((read_queue(slot) & 0xFFU) == Packet::dispatch &&
          read_queue(slot + 4 * Packet::context_word) == packet_.words[Packet::context_word]) {
        return true;
      }
    }
    return false;
  }

  /// Signals in this board's memory belong to earlier packets, which are finished. They must not be read: the
  /// driver may already have cleared them for a later launch. Other devices' signals are waited for. Returns
  /// the barrier's own signal on the bus, or 0 if it has none.
  uint32_t await_dependencies() {
    const Wide started = clock_.cycles();
    for (uint32_t index = 0; index < Packet::dependency_count; ++index) {
      const Wide address = packet_.dependency(index);
      if (find_block(settings_.data, address, 4) != 0) continue;
      if (!await_signal(index, address, started)) break;
    }
    return find_signal(settings_.data, packet_.metadata_address());
  }

  bool await_signal(uint32_t index, Wide address, Wide started) {
    const uint32_t signal = find_signal(settings_.external, address);
    if (signal == 0) return address == 0;
    while (bus_.read(signal) == 0) {
      if (!is_packet_still_queued()) return false;
      if (clock_.cycles() - started >= settings_.timeout_cycles) {
        return reporter_.report(Fault::barrier_timeout, index, address);
      }
    }
    return true;
  }

  uint32_t find_signal(const MemoryRegion& region, Wide address) {
    const uint32_t signal = find_block(region, address, 4);
    if (signal == 0 && address != 0) reporter_.report_address(barrier_signal, address);
    return signal;
  }

  void write_times(uint32_t block, Wide start_time) {
    Wide finish_time = clock_.nanoseconds(settings_.cycle_nanoseconds_q16);
    if (reporter_.first_fault != Fault::none) start_time = finish_time = failed_time(reporter_.first_fault);
    write_pair(block + metadata::start_time, start_time);
    write_pair(block + metadata::finish_time, finish_time);
  }

  /// Finds the metadata block of a damaged packet, so that the host does not wait for ever. Returns 0 if
  /// there is none.
  uint32_t guess_awaited_block() {
    const uint32_t named = find_clear_block(packet_.metadata_address());
    return named != 0 ? named : find_clear_block(packet_.argument_address() - metadata::size);
  }

  uint32_t find_clear_block(Wide address) {
    const uint32_t block = find_block(memory_, address, metadata::size);
    if (block == 0) return 0;
    uint32_t bits = bus_.read(block + metadata::signal);
    for (uint32_t offset = metadata::start_time; offset < metadata::finish_time + 8; offset += 4) {
      bits |= bus_.read(block + offset);
    }
    return bits == 0 ? block : 0;
  }

  /// Becomes false when a new host program clears the queue. The launch's memory then belongs to that
  /// program.
  bool is_packet_still_queued() { return read_queue(slot_) == (packet_.words[0] | Packet::taken); }

  uint32_t read_queue(uint32_t address) {
    if constexpr (HasQueueSpace<Board>) {
      return bus_.read_queue(address);
    } else {
      return bus_.read(address);
    }
  }

  void write_queue(uint32_t address, uint32_t word) {
    if constexpr (HasQueueSpace<Board>) {
      bus_.write_queue(address, word);
    } else {
      bus_.write(address, word);
    }
  }

  void write_pair(uint32_t address, Wide value) {
    bus_.write(address, low_word(value));
    bus_.write(address + 4, high_word(value));
  }

  Board& bus_;
  const Table& table_;
  const Settings& settings_;
  const uint32_t queue_;
  const MemoryRegion memory_;
  Clock<Board> clock_;
  Reporter<Board> reporter_;
  LaunchReader<Board, Table> reader_;
  Wide healthy_at_cycle_ = 0;  ///< When the queue was last seen empty, or a packet finished.

  // These describe the packet that is being run.
  uint32_t index_ = 0;
  uint32_t slot_ = 0;
  Packet packet_ = {};
  Launch<Table> launch_ = {};

  GroupDistributor<Board, Table> distributor_;
};

}  // namespace clfit::firmware
