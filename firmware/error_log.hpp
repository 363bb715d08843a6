// How failures reach the host.
//
// The driver understands only one completion signal, "finished", so a failed launch gets that too. The
// failure is reported in two other places: as a record in a log, and in the launch's
// timestamps, which the driver hands unchanged to clGetEventProfilingInfo.
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "almaif.hpp"
#include "bus.hpp"
#include "unit_table.hpp"

namespace clfit::firmware {

/// The numbers are stored, so they never change. Each comment says what a Failure's `place` and `details`
/// hold; one that it does not mention is 0.
enum class Fault : uint32_t {
  none = 0,
  malformed_header = 1,  ///< details: the header.
  /// place: the axis. details: dimensions, local size, global size (saturated), offset.
  malformed_range = 2,
  unknown_kernel = 3,          ///< details: the id's low and high word.
  address_outside_memory = 4,  ///< place: an AddressUse. details: the address's low and high word.
  /// place: the axis. details: the launch's size, the kernel's, the global size if regrouped.
  wrong_local_size = 5,
  context_overwritten = 6,
  unit_timeout = 7,  ///< place: the unit. details: its last group's three ids, and 1 if it was reset.
  /// place: the unit. details: its last group's three ids, and 1 if it was reset or 2 if it ran on.
  unit_outside_memory = 8,
  no_working_unit = 9,
  barrier_timeout = 10,  ///< place: the dependency. details: its address's low and high word.
  queue_overrun = 11,    ///< details: the write index.
  /// place: the index of the `value` that no unit can be told. details: that value.
  missing_register = 12,
  wrong_argument_stride = 13,  ///< details: the table's stride.
  null_buffer = 14,            ///< place: the argument at which it showed.
  interrupted = 15,            ///< The firmware was restarted while it ran the launch.
};

/// Which address was outside memory. Argument i is `first_argument + i`.
enum AddressUse : uint32_t { metadata_block, argument_block, context_block, barrier_signal, first_argument };

struct Failure {
  Fault fault;
  uint32_t place;
  uint32_t details[4];
};

struct ErrorRecord {
  uint32_t packet_index;
  uint32_t kernel_id;
  Failure failure;
};

/// Record i is at i % capacity, and is whole once `count` passes i.
struct ErrorLog {
  static constexpr uint32_t expected_magic = 0x67'6F'4C'45;  // "ELog"
  static constexpr uint32_t current_version = 1;
  static constexpr uint32_t capacity = 31;

  uint32_t magic;
  uint32_t version;
  uint32_t count;
  uint32_t reserved[5];
  ErrorRecord records[capacity];
};
static_assert(sizeof(ErrorRecord) == 32 && sizeof(ErrorLog) == 1024);

/// Where the log is in Settings::control. It lies right behind the queue, unless that has at most 256 bytes:
/// such a queue is often a memory of its own, so the log then lies behind the control region.
constexpr uint32_t log_offset(uint32_t queue_slots) {
  return queue::bytes(queue_slots) <= 256 ? control::size : queue_offset + queue::bytes(queue_slots);
}

/// Both timestamps of a failed launch have this high word, which no clock reaches, and the fault as their low
/// word.
inline constexpr uint32_t failed_time_mark = 0xFA11ED00;
constexpr Wide failed_time(Fault fault) { return join_words(static_cast<uint32_t>(fault), failed_time_mark); }

/// A host program calls this with a launch's CL_PROFILING_COMMAND_END to learn whether it failed.
constexpr Fault fault_in_time(Wide nanoseconds) {
  return high_word(nanoseconds) == failed_time_mark ? static_cast<Fault>(low_word(nanoseconds)) : Fault::none;
}

/// Takes the failures of the packet that is being run. It keeps the first, and logs all.
template <Bus Board>
class Reporter {
 public:
  Reporter(Board& bus, const Settings& settings)
      : bus_(bus), log_(settings.control.bus_address + log_offset(settings.queue_slots)) {}

  /// Empties the log, unless this is one of the restarts that the driver causes at each launch.
  void start() {
    if constexpr (!LacksErrorLog<Board>) {
      if (HasHardwareControl<Board> &&
          bus_.read(log_ + offsetof(ErrorLog, magic)) == ErrorLog::expected_magic) {
        record_count_ = bus_.read(log_ + offsetof(ErrorLog, count));
      }
      bus_.write(log_ + offsetof(ErrorLog, count), record_count_);
      bus_.write(log_ + offsetof(ErrorLog, version), ErrorLog::current_version);
      bus_.write(log_ + offsetof(ErrorLog, magic), ErrorLog::expected_magic);
    }
  }

  /// The parameters are a Failure's fields. Returns false, for a caller that fails with it.
  [[gnu::noinline, gnu::cold]] bool report(Fault fault, uint32_t place, uint32_t first, uint32_t second,
                                           uint32_t third, uint32_t fourth) {
    if (first_fault == Fault::none) first_fault = fault;
    if constexpr (!LacksErrorLog<Board>) {
      uint32_t address =
          log_ + offsetof(ErrorLog, records) + record_count_ % ErrorLog::capacity * sizeof(ErrorRecord);
      const auto append = [&](auto... words) { ((bus_.write(address, words), address += 4), ...); };
      append(packet_index, kernel_id, static_cast<uint32_t>(fault), place, first, second, third, fourth);
      bus_.fence();
      bus_.write(log_ + offsetof(ErrorLog, count), ++record_count_);
    }
    return false;
  }

  [[gnu::noinline, gnu::cold]] bool report(Fault fault, uint32_t place = 0, Wide detail = 0) {
    return report(fault, place, low_word(detail), high_word(detail), 0, 0);
  }

  bool report_address(uint32_t use, Wide address) {
    return report(Fault::address_outside_memory, use, address);
  }

  uint32_t packet_index = 0;
  uint32_t kernel_id = 0;
  Fault first_fault = Fault::none;

 private:
  Board& bus_;
  const uint32_t log_;
  uint32_t record_count_ = 0;
};

}  // namespace clfit::firmware
