// The work-group scheduler: serves an AlmaIF queue with a table of HLS compute units.
//
//   Scheduler scheduler(bus, table);
//   if (scheduler.start()) for (;;) scheduler.poll();
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "almaif.hpp"
#include "bus.hpp"
#include "error_log.hpp"
#include "group_distributor.hpp"
#include "launch.hpp"
#include "unit_table.hpp"

namespace clfit::firmware {

/// Keeps references to `bus` and `table`. Packets finish in the order of the queue.
template <Bus Board>
class Scheduler {
 public:
  Scheduler(Board& bus, const UnitTable& table)
      : bus_(bus),
        table_(table),
        settings_(table.settings),
        queue_(settings_.control.bus_address + queue_offset),
        log_(queue_ + queue::bytes(settings_.queue_slots)),
        memory_(packet_view(settings_)),
        clock_(bus),
        reader_(bus, table),
        distributor_(bus, clock_, table) {}

  /// Resets the units and describes the board to the driver. Returns false for a table of another version.
  [[nodiscard, gnu::noinline, gnu::cold]] bool start() {
    if (table_.version != table_version) return false;
    distributor_.start();
    bus_.write(queue_ + queue::slot_count, settings_.queue_slots);
    bus_.write(log_ + offsetof(ErrorLog, count), 0);
    bus_.write(log_ + offsetof(ErrorLog, version), ErrorLog::current_version);
    bus_.write(log_ + offsetof(ErrorLog, magic), ErrorLog::expected_magic);
    publish_layout();
    return true;
  }

  /// Takes the next packet, if there is one, and returns when it is finished. Returns false if the queue was
  /// empty.
  [[gnu::noinline, gnu::cold]] bool poll() {
    // The driver resets both indices without a handshake, so they are read afresh each time.
    const uint64_t now = clock_.cycles();
    const bool running = bus_.read(settings_.control.bus_address + control::command) == control::run_command;
    index_ = bus_.read(queue_ + queue::read_index);
    const uint32_t write_index = bus_.read(queue_ + queue::write_index);
    if (!running || index_ == write_index) {
      healthy_at_cycle_ = now;
      return false;
    }

    // The driver has no fences, so an index ahead of its packet is a fault only if it stays that way.
    bus_.fence();
    slot_ = queue_ + queue::slot_offset(index_, settings_.queue_slots);
    const bool overrun = write_index - index_ > settings_.queue_slots;
    const bool unwritten = (bus_.read(slot_) & 0xFFFFU) == Packet::empty;
    if ((overrun || unwritten) && now - healthy_at_cycle_ < settings_.timeout_cycles) return false;

    // A barrier has no timestamps, so its failure is kept for the launch behind it. Index 0 means that a new
    // host program has started, to which it does not apply.
    if (packet_.type() != Packet::barrier || index_ == 0) fault_ = Fault::none;
    if (overrun) {
      packet_ = {};
      report({Fault::queue_overrun, 0, {write_index}});
      bus_.write(queue_ + queue::read_index, write_index);
    } else {
      run_packet();
    }
    healthy_at_cycle_ = clock_.cycles();
    return true;
  }

 private:
  friend class GroupDistributor<Board>;

  void publish_layout() {
    const uint32_t base = settings_.control.bus_address;
    const uint64_t host_base = settings_.control.host_address;
    const bool absolute = settings_.absolute_addresses != 0;
    const uint64_t origin = absolute ? host_base : 0;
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
    for (uint32_t word = 0; word < queue::slot_bytes / 4; ++word) {
      packet_.words[word] = bus_.read(slot_ + 4 * word);
    }
    bus_.write(slot_, packet_.words[0] | Packet::taken);
    const uint64_t start_time = clock_.nanoseconds(settings_.cycle_nanoseconds_q16);

    const bool is_barrier = packet_.type() == Packet::barrier;
    uint64_t block = packet_.metadata_address();
    if (is_barrier) {
      await_dependencies();
    } else if (packet_.type() != Packet::dispatch) {
      report({Fault::malformed_header, 0, {packet_.header()}});
      block = guess_awaited_block();
    } else if (!is_metadata_block(block)) {
      report(outside_memory(metadata_block, block));
      block = guess_awaited_block();
    } else {
      dispatch();
    }
    if (!is_packet_still_queued()) return;

    if (is_barrier) {
      signal_barrier(block);
    } else if (block != 0) {
      signal_launch(on_bus(memory_, block), start_time);
    }
    bus_.write(slot_, (packet_.words[0] & ~0xFFFFU) | Packet::empty);
    bus_.fence();
    bus_.write(queue_ + queue::read_index, index_ + 1);
  }

  void dispatch() {
    if (!reader_.read(packet_, launch_)) return report(reader_.failure());
    if (packet_.context_address() != 0 && shares_context()) return report({Fault::context_overwritten});
    distributor_.run(launch_, *this);
  }

  /// The driver has one context for each device. If a later packet names it too, the range just read is that
  /// packet's, and running it on this packet's buffers could overrun them.
  bool shares_context() {
    bus_.fence();
    const uint32_t queued = bus_.read(queue_ + queue::write_index) - index_;
    for (uint32_t ahead = 1; ahead < queued && ahead < settings_.queue_slots; ++ahead) {
      const uint32_t slot = queue_ + queue::slot_offset(index_ + ahead, settings_.queue_slots);
      if ((bus_.read(slot) & 0xFFU) == Packet::dispatch &&
          bus_.read(slot + 4 * Packet::context_word) == packet_.words[Packet::context_word]) {
        return true;
      }
    }
    return false;
  }

  /// Signals in this board's memory belong to earlier packets, which are finished. They must not be read: the
  /// driver may already have cleared them for a later launch. Other devices' signals are waited for.
  void await_dependencies() {
    const uint64_t started = clock_.cycles();
    for (uint32_t index = 0; index < Packet::dependency_count; ++index) {
      const uint64_t address = packet_.dependency(index);
      if (address == 0 || holds(settings_.data, address, 4)) continue;
      if (!holds_block(settings_.external, address, 4))
        return report(outside_memory(barrier_signal, address));
      while (bus_.read(on_bus(settings_.external, address)) == 0) {
        if (!is_packet_still_queued()) return;
        if (clock_.cycles() - started >= settings_.timeout_cycles) {
          return report({Fault::barrier_timeout, index, {low_word(address), high_word(address)}});
        }
      }
    }
  }

  void signal_barrier(uint64_t address) {
    if (address == 0) return;
    if (!holds_block(settings_.data, address, 4)) return report(outside_memory(barrier_signal, address));
    bus_.write(on_bus(settings_.data, address), metadata::finished);
  }

  /// The host frees the block and the arguments when it sees the signal, so that is written last.
  void signal_launch(uint32_t block, uint64_t start_time) {
    uint64_t finish_time = clock_.nanoseconds(settings_.cycle_nanoseconds_q16);
    if (fault_ != Fault::none) start_time = finish_time = failed_time(fault_);
    write_pair(block + metadata::start_time, start_time);
    write_pair(block + metadata::finish_time, finish_time);
    bus_.fence();
    bus_.write(block + metadata::signal, metadata::finished);
  }

  /// The driver clears a launch's metadata block and puts the arguments right behind it. An address with
  /// neither sign may hold a buffer, which the signal must not overwrite.
  bool is_metadata_block(uint64_t address) {
    return address + metadata::size == packet_.argument_address()
               ? holds_block(memory_, address, metadata::size)
               : is_clear_block(address);
  }

  /// Finds the metadata block of a damaged packet, so that the host does not wait for ever. Returns 0 if
  /// there is none.
  uint64_t guess_awaited_block() {
    if (is_clear_block(packet_.metadata_address())) return packet_.metadata_address();
    const uint64_t before_arguments = packet_.argument_address() - metadata::size;
    return is_clear_block(before_arguments) ? before_arguments : 0;
  }

  bool is_clear_block(uint64_t address) {
    if (!holds_block(memory_, address, metadata::size)) return false;
    const uint32_t block = on_bus(memory_, address);
    uint32_t bits = bus_.read(block + metadata::signal);
    for (uint32_t offset = metadata::start_time; offset < metadata::finish_time + 8; offset += 4) {
      bits |= bus_.read(block + offset);
    }
    return bits == 0;
  }

  /// Becomes false when a new host program clears the queue. The launch's memory then belongs to that
  /// program.
  bool is_packet_still_queued() { return bus_.read(slot_) == (packet_.words[0] | Packet::taken); }

  [[gnu::cold]] void report(const Failure& failure) {
    if (fault_ == Fault::none) fault_ = failure.fault;
    const uint32_t kernel_id = packet_.type() == Packet::dispatch ? low_word(packet_.kernel_id()) : 0;
    struct Words {
      uint32_t at[sizeof(ErrorRecord) / 4];
    };
    const auto record = __builtin_bit_cast(Words, ErrorRecord{index_, kernel_id, failure});
    uint32_t address =
        log_ + offsetof(ErrorLog, records) + record_count_ % ErrorLog::capacity * sizeof(Words);
    for (const uint32_t word : record.at) {
      bus_.write(address, word);
      address += 4;
    }
    bus_.fence();
    bus_.write(log_ + offsetof(ErrorLog, count), ++record_count_);
  }

  void write_pair(uint32_t address, uint64_t value) {
    bus_.write(address, low_word(value));
    bus_.write(address + 4, high_word(value));
  }

  Board& bus_;
  const UnitTable& table_;
  const Settings& settings_;
  const uint32_t queue_;
  const uint32_t log_;
  const MemoryRegion memory_;
  Clock<Board> clock_;
  LaunchReader<Board> reader_;
  uint64_t healthy_at_cycle_ = 0;  ///< When the queue was last seen empty, or a packet finished.
  uint32_t record_count_ = 0;

  // These describe the packet that is being run.
  uint32_t index_ = 0;
  uint32_t slot_ = 0;
  Fault fault_ = Fault::none;  ///< Only the packet's first failure is kept.
  Packet packet_ = {};
  Launch launch_ = {};

  GroupDistributor<Board> distributor_;
};

}  // namespace clfit::firmware
