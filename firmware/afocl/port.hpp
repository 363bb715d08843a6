// The scheduler on AFOCL's command processor, an OpenASIP core behind a hardware AlmaIF control block.
//
// It was written from AFOCL's sources. It has run on a mock of that board only: OpenASIP's compiler was not
// run.
#pragma once

#include <stdint.h>

#include "../scheduler.hpp"

namespace clfit::firmware::afocl {

inline constexpr uint32_t local_memory_bytes = 4096;
inline constexpr uint32_t queue_slots = 3;
/// What is left of local memory for the frames of the scheduler's functions.
inline constexpr uint32_t call_stack_bytes = 1024;

#ifdef __TCE__
// The numbers are those of the address spaces "param" and "data" in the core's architecture file.
using BusWord = volatile uint32_t __attribute__((address_space(1)));
using QueueWord = volatile uint32_t __attribute__((address_space(5)));
inline constexpr uint32_t queue_address = 0;
#else
// A processor with one address space, such as the mock's, has the queue's memory mapped into it.
using BusWord = volatile uint32_t;
using QueueWord = volatile uint32_t;
inline constexpr uint32_t queue_address = 0xA000'0000;
#endif

/// The core has no interrupts, no cycle counter, and no wires to the units' resets.
class AfoclBus {
 public:
  static constexpr bool has_hardware_control = true;
  static constexpr bool lacks_error_log = true;

  uint32_t read(uint32_t address) {
    cycles_ += least_read_cycles;
    return *reinterpret_cast<BusWord*>(address);
  }
  static void write(uint32_t address, uint32_t word) { *reinterpret_cast<BusWord*>(address) = word; }

  uint32_t read_queue(uint32_t offset) {
    ++cycles_;
    return *reinterpret_cast<QueueWord*>(queue_address + offset);
  }
  static void write_queue(uint32_t offset, uint32_t word) {
    *reinterpret_cast<QueueWord*>(queue_address + offset) = word;
  }

  static void fence() { asm volatile("" ::: "memory"); }
  /// Time is estimated from the reads, and too low, so a timeout comes late and never early.
  [[nodiscard]] uint32_t cycles() const { return cycles_; }
  static uint32_t wait_for_units() { return UINT32_MAX; }
  static void reset_unit(uint32_t /*unit*/) {}
  static uint32_t take_unit_faults() { return 0; }

 private:
  static constexpr uint32_t least_read_cycles = 4;

  uint32_t cycles_ = 0;
};

/// Copies words of a constant to `target` with one instruction's immediate for each. The driver loads only
/// instruction memory, so the firmware can have no initialised data.
template <const auto& Source, uint32_t First, uint32_t Count>
[[gnu::always_inline]] inline void store_words(void* target) {
  if constexpr (Count > 1) {
    store_words<Source, First, Count / 2>(target);
    store_words<Source, First + Count / 2, Count - Count / 2>(target);
  } else {
    struct Words {
      uint32_t at[sizeof Source / 4];
    };
    using AnyWord [[gnu::may_alias]] = volatile uint32_t;
    constexpr uint32_t word = __builtin_bit_cast(Words, Source).at[First];
    static_cast<AnyWord*>(target)[First] = word;
  }
}

template <uint32_t Units, uint32_t Kernels, uint32_t Arguments, uint32_t Words>
SizedTable<Units, Kernels, Arguments, Words> type_of_table(
    const SizedTable<Units, Kernels, Arguments, Words>&);

/// Serves the queue until the driver resets the core. All its memory is on the stack.
template <const auto& Source>
void serve_queue() {
  using Table = decltype(type_of_table(Source));
  static_assert(Source.settings.queue_slots == queue_slots, "AFOCL needs --board queue_slots=3");
  static_assert(Source.settings.pointer_bytes == 4, "AFOCL needs --board pointer_bytes=4");
  static_assert(Source.settings.absolute_addresses != 0, "AFOCL needs --board absolute_addresses=true");
  static_assert(sizeof(Table) + sizeof(Scheduler<AfoclBus, Table>) + call_stack_bytes <= local_memory_bytes,
                "the table has too many units, kernels or arguments for AFOCL's 4 KiB of local memory");

  Table table;
  store_words<Source, 0, sizeof(Table) / 4>(&table);
  // A launch's times are then 0, for which the driver takes its own.
  table.settings.cycle_nanoseconds_q16 = 0;
  AfoclBus bus;
  Scheduler scheduler(bus, table);
  if (!scheduler.start()) return;
  for (;;) scheduler.poll();
}

}  // namespace clfit::firmware::afocl
