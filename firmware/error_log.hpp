// How failures reach the host.
//
// The driver understands only one completion signal, "finished", so a failed launch gets that too. The
// failure is reported in two other places: as a record in a log behind the queue, and in the launch's
// timestamps, which the driver hands unchanged to clGetEventProfilingInfo.
#pragma once

#include <stdint.h>

#include "almaif.hpp"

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
  unit_timeout = 7,         ///< place: the unit. details: its last group's three ids, and 1 if it was reset.
  unit_outside_memory = 8,  ///< place: the unit.
  no_working_unit = 9,
  barrier_timeout = 10,  ///< place: the dependency. details: its address's low and high word.
  queue_overrun = 11,    ///< details: the write index.
};

/// Which address was outside memory. Argument i is `first_argument + i`.
enum AddressUse : uint32_t { metadata_block, argument_block, context_block, barrier_signal, first_argument };

struct Failure {
  Fault fault;
  uint32_t place;
  uint32_t details[4];
};

constexpr Failure outside_memory(uint32_t use, uint64_t address) {
  return {Fault::address_outside_memory, use, {low_word(address), high_word(address)}};
}

struct ErrorRecord {
  uint32_t packet_index;
  uint32_t kernel_id;
  Failure failure;
};

/// The log lies right behind the queue's last slot. Record i is at i % capacity, and is whole once `count`
/// passes i.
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

/// Both timestamps of a failed launch have this high word, which no clock reaches, and the fault as their low
/// word.
inline constexpr uint32_t failed_time_mark = 0xFA11ED00;
constexpr uint64_t failed_time(Fault fault) {
  return join_words(static_cast<uint32_t>(fault), failed_time_mark);
}

/// A host program calls this with a launch's CL_PROFILING_COMMAND_END to learn whether it failed.
constexpr Fault fault_in_time(uint64_t nanoseconds) {
  return high_word(nanoseconds) == failed_time_mark ? static_cast<Fault>(low_word(nanoseconds)) : Fault::none;
}

}  // namespace clfit::firmware
