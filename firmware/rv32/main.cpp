// The scheduler on the simulated board's RV32IM processor. A port to a real board starts from this file.
#include <stdint.h>

#include "../scheduler.hpp"
#include "board_map.hpp"

namespace clfit::firmware {
namespace {

static_assert(board_map::unit_table + sizeof(LoadedTable) <= board_map::ram + board_map::ram_bytes);

struct BoardBus {
  static uint32_t read(uint32_t address) { return *reinterpret_cast<volatile uint32_t*>(address); }
  static void write(uint32_t address, uint32_t word) {
    *reinterpret_cast<volatile uint32_t*>(address) = word;
  }
  static void fence() { asm volatile("fence" ::: "memory"); }

  static uint32_t cycles() {
    uint32_t count = 0;
    asm volatile("csrr %0, mcycle" : "=r"(count));
    return count;
  }

  /// start.S lets the external interrupt end a wfi, without a trap.
  static uint32_t wait_for_units() {
    asm volatile("wfi");
    return read(board_map::interrupt_lines);
  }

  static void reset_unit(uint32_t unit) { write(board_map::unit_reset, 1U << unit); }
  static uint32_t take_unit_faults() { return read(board_map::unit_faults); }
};

}  // namespace

extern "C" [[gnu::cold]] void firmware_main() {
  BoardBus bus;
  Scheduler scheduler(bus, *reinterpret_cast<const LoadedTable*>(board_map::unit_table));
  if (!scheduler.start()) return;
  for (;;) scheduler.poll();
}

}  // namespace clfit::firmware
