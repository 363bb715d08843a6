// The addresses of the simulated board, which its firmware and its simulator share.
#pragma once

#include <stdint.h>

namespace clfit::firmware::board_map {

/// The processor's own memory, as in link.ld. The loader puts the unit table into its last five pages.
inline constexpr uint32_t ram = 0x8000'0000;
inline constexpr uint32_t ram_bytes = 0x1'3000;
inline constexpr uint32_t unit_table = ram + ram_bytes - 0x5000;

/// Registers with a bit for each unit.
inline constexpr uint32_t system = 0x9000'0000;
inline constexpr uint32_t interrupt_lines = system + 0;  ///< Reading also acknowledges the timer's tick.
inline constexpr uint32_t unit_reset = system + 4;       ///< The write ends when the reset has.
inline constexpr uint32_t unit_faults = system + 8;      ///< Cleared by a read.
inline constexpr uint32_t system_bytes = 12;

/// The timer and the units' lines, joined, are the processor's external interrupt.
inline constexpr uint32_t tick_period_cycles = 1U << 15U;

}  // namespace clfit::firmware::board_map
