// The seven functions through which the scheduler reaches a board, and what a small board may add to them.
#pragma once

#include <stdint.h>

#include "wide.hpp"

namespace clfit::firmware {

/// How often a running launch looks for stuck units and a restarted host.
inline constexpr uint32_t watch_period_cycles = 1U << 16U;
/// How often it asks for the units' faults, while it is awake.
inline constexpr uint32_t fault_period_cycles = 1U << 12U;

template <class Board>
concept Bus = requires(Board& bus, uint32_t address, uint32_t word, uint32_t unit) {
  // One aligned, uncached 32-bit access. Accesses to one unit must arrive in order.
  word = bus.read(address);
  bus.write(address, word);
  // Every access before this takes effect before any after it.
  bus.fence();
  // A free-running counter, which may wrap.
  word = bus.cycles();
  // Bit i is set if unit i's interrupt line is high. It may sleep until one is, for watch_period_cycles at
  // most. A board whose lines are not wired returns all ones at once, and the units are polled. A unit's
  // fault should end the sleep too.
  word = bus.wait_for_units();
  // Stops a unit and its memory traffic, and returns when it is out of reset again. It may do nothing.
  bus.reset_unit(unit);
  // Bit i is set if unit i tried to reach outside its memory since the last call. It may always be 0.
  word = bus.take_unit_faults();
};

/// The queue is in an address space of its own. The two functions take a byte offset in it.
template <class Board>
concept HasQueueSpace = requires(Board& bus, uint32_t offset, uint32_t word) {
  word = bus.read_queue(offset);
  bus.write_queue(offset, word);
};

/// The control region is hardware, which describes the board to the driver, and which the scheduler never
/// touches. Its command register resets the processor, and the driver uses that before each launch.
template <class Board>
concept HasHardwareControl = Board::has_hardware_control;

/// There is no memory for the error log. A failed launch is still marked in its timestamps.
template <class Board>
concept LacksErrorLog = Board::lacks_error_log;

/// Widens the bus's counter to 64 bits. It must be read at least once for each wrap of that counter.
template <Bus Board>
class Clock {
 public:
  explicit Clock(Board& bus) : bus_(bus) {}

  [[gnu::noinline]] Wide cycles() {
    cycles_ = cycles_ + (bus_.cycles() - low_word(cycles_));
    return cycles_;
  }

  [[gnu::noinline]] Wide nanoseconds(uint32_t cycle_nanoseconds_q16) {
    const Wide now = cycles();
    const Wide low = wide_product(low_word(now), cycle_nanoseconds_q16);
    const Wide high = wide_product(high_word(now), cycle_nanoseconds_q16) + high_word(low);
    return join_words(low_word(low) >> 16U | low_word(high) << 16U, low_word(high) >> 16U | high_word(high)
                                                                                                << 16U);
  }

 private:
  Board& bus_;
  Wide cycles_ = 0;
};

}  // namespace clfit::firmware
