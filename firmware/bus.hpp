// The seven functions through which the scheduler reaches a board. A port implements them.
#pragma once

#include <stdint.h>

namespace clfit::firmware {

/// How often a running launch looks for stuck units and a restarted host.
inline constexpr uint32_t watch_period_cycles = 1U << 16U;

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
  // most. A board whose lines are not wired returns all ones at once, and the units are polled.
  word = bus.wait_for_units();
  // Stops a unit and its memory traffic, and returns when it is out of reset again. It may do nothing.
  bus.reset_unit(unit);
  // Bit i is set if unit i tried to reach outside its memory since the last call. It may always be 0.
  word = bus.take_unit_faults();
};

/// Widens the bus's counter to 64 bits. It must be read at least once for each wrap of that counter.
template <Bus Board>
class Clock {
 public:
  explicit Clock(Board& bus) : bus_(bus) {}

  uint64_t cycles() {
    cycles_ += bus_.cycles() - static_cast<uint32_t>(cycles_);
    return cycles_;
  }

  uint64_t nanoseconds(uint32_t cycle_nanoseconds_q16) {
    const uint64_t now = cycles();
    return (now >> 16U) * cycle_nanoseconds_q16 + ((now & 0xFFFFU) * cycle_nanoseconds_q16 >> 16U);
  }

 private:
  Board& bus_;
  uint64_t cycles_ = 0;
};

}  // namespace clfit::firmware
