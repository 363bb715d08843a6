// The behaviour of an HLS control interface, without a kernel behind it. Freestanding.
#pragma once

#include <stdint.h>

namespace clfit::test {

/// Written from the vendor's description, with its own numbers, so that it can disagree with the scheduler.
struct FakeUnit {
  static constexpr uint64_t never = UINT64_MAX;
  static constexpr uint32_t register_count = 256;

  // These say how the unit was built.
  bool chained = false;
  uint32_t depth = 1;  ///< How many starts it works on at once. Above 1, it is ready before it is done.
  bool status_clears_on_read = false;
  bool shows_idle = true;  ///< Some dataflow kernels do not.

  uint32_t registers[register_count] = {};
  bool written[register_count] = {};
  bool start = false;
  bool done = false;
  uint32_t start_duration = 0;  ///< The cycles that the pending start will take. UINT32_MAX never ends.
  uint64_t finish_at[3] = {};
  uint32_t running = 0;
  uint32_t most_running = 0;
  uint32_t start_count = 0;

  uint32_t& global_enable() { return registers[1]; }
  uint32_t& enable() { return registers[2]; }
  uint32_t& status() { return registers[3]; }
  bool interrupt() { return global_enable() != 0 && status() != 0; }
  [[nodiscard]] bool active() const { return start || running != 0; }
  [[nodiscard]] uint64_t next_event() const { return running != 0 && !done ? finish_at[0] : never; }

  void advance(uint64_t now) {
    if (running != 0 && finish_at[0] <= now && !(chained && done)) {
      done = true;
      --running;
      finish_at[0] = finish_at[1];
      finish_at[1] = finish_at[2];
      status() |= enable() & 1U;
      if (depth == 1) become_ready();
    }
    if (start && running < depth) {
      finish_at[running++] = start_duration == UINT32_MAX ? never : now + start_duration;
      if (running > most_running) most_running = running;
      if (depth > 1) become_ready();
    }
    if (chained && done) status() |= enable() & 1U;
  }

  uint32_t read(uint32_t offset) {
    if (offset == 0) {
      const uint32_t control = (start ? 1U : 0U) | (done ? 2U : 0U) | (active() || !shows_idle ? 0U : 4U);
      if (!chained) done = false;
      return control;
    }
    const uint32_t word = registers[offset / 4];
    if (offset == 0xC && status_clears_on_read) status() = 0;
    return word;
  }

  /// Returns the rule that the write breaks, or null.
  const char* write(uint32_t offset, uint32_t word) {
    if (offset == 0) {
      if ((word & ~(chained ? 0x11U : 0x01U)) != 0) return "a control bit that the unit lacks was set";
      if ((word & 0x10U) != 0 && !done) return "ap_continue came without ap_done";
      if ((word & 0x10U) != 0) done = false;
      if ((word & 1U) != 0 && (start || (!chained && done))) return "a busy unit was started";
      if ((word & 1U) != 0) start = true;
    } else if (offset == 0xC) {
      if (!status_clears_on_read) status() ^= word;
    } else if (offset < 0x10) {
      registers[offset / 4] = word;
    } else {
      if (start) return "a register changed before the unit had taken its inputs";
      if (written[offset / 4] && registers[offset / 4] == word) return "an unchanged register was written";
      registers[offset / 4] = word;
      written[offset / 4] = true;
    }
    return nullptr;
  }

  void reset() {
    start = done = false;
    running = 0;
    for (uint32_t index = 0; index < register_count; ++index) {
      registers[index] = index < 4 ? 0 : 0xDEAD0000 + index;
      written[index] = false;
    }
  }

 private:
  void become_ready() {
    start = false;
    status() |= enable() & 2U;
  }
};

}  // namespace clfit::test
