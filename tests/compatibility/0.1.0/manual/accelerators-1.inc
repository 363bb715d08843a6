#include "scheduler.hpp"
#include "my_board.hpp"

struct PollingBus {
  uint32_t read(uint32_t address) { return *reinterpret_cast<volatile uint32_t*>(address); }
  void write(uint32_t address, uint32_t word) { *reinterpret_cast<volatile uint32_t*>(address) = word; }
  void fence() { __atomic_thread_fence(__ATOMIC_SEQ_CST); }
  uint32_t cycles() { return read(0x41c00008); }  // Any free-running counter.
  uint32_t wait_for_units() { return ~0U; }
  void reset_unit(uint32_t) {}
  uint32_t take_unit_faults() { return 0; }
};

extern "C" void firmware_main() {
  PollingBus bus;
  clfit::firmware::Scheduler scheduler(bus, clfit_unit_table);
  if (!scheduler.start()) return;
  for (;;) scheduler.poll();
}
