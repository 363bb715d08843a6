// A bus that checks everything the scheduler does against the launches it should be running. Freestanding.
#pragma once

#include <stdint.h>

#include "fake_unit.hpp"
#include "firmware/scheduler.hpp"

namespace clfit::test {

using namespace firmware;

/// A launch as the host means it.
struct Intent {
  uint32_t kernel_id = 0;
  uint32_t dimensions = 1;
  uint32_t local[3] = {1, 1, 1};
  uint32_t groups[3] = {1, 1, 1};
  uint32_t offset[3] = {0, 0, 0};
  /// What each argument's registers must hold.
  uint8_t arguments[UnitTable::argument_capacity][32] = {};
  uint32_t block = 0;  ///< The offset of its metadata and arguments in data memory.
  uint32_t block_bytes = 32;
  bool may_fail = false;  ///< If false, the launch must run to its end.
};

/// Whether a unit of `kernel` would compute the range that `intent` means, as the manual has it.
inline bool can_honour(const Kernel& kernel, const Intent& intent) {
  const auto has = [&](uint32_t first, uint32_t axis) { return kernel.range_registers[first + axis] != 0; };
  const auto knows_local_size = [&](uint32_t axis) {
    return has(value::local_size, axis) ||
           (has(value::global_size, axis) && (kernel.whole_range || has(value::num_groups, axis)));
  };
  const auto knows_group = [&](uint32_t axis) {
    return has(value::group_id, axis) || has(value::global_id, axis);
  };
  const auto knows_size = [&](uint32_t axis) {
    return has(value::global_size, axis) || has(value::num_groups, axis);
  };
  const auto on_any_axis = [](auto knows) { return knows(0U) || knows(1U) || knows(2U); };
  const bool hears_of_range =
      on_any_axis(knows_local_size) || on_any_axis(knows_group) || on_any_axis(knows_size);
  for (uint32_t axis = 0; axis < 3; ++axis) {
    if (intent.offset[axis] != 0 && !has(value::global_offset, axis) && !has(value::global_id, axis))
      return false;
    if (intent.groups[axis] > 1 &&
        (kernel.whole_range ? hears_of_range && !knows_size(axis) : !knows_group(axis)))
      return false;
    if (intent.local[axis] > 1 && kernel.required_local_size[0] == 0 && on_any_axis(knows_local_size) &&
        !knows_local_size(axis))
      return false;
  }
  return true;
}

class FakeBoard {
 public:
  static constexpr uint32_t data_bytes = 0x10000;
  static constexpr uint32_t external_bytes = 0x100;
  static constexpr uint32_t first_unit_address = 0x5000'0000;
  static constexpr uint32_t unit_spacing = 0x10000;
  static constexpr uint32_t max_intents = 32;

  explicit FakeBoard(const UnitTable& board_table) : table(board_table) {}

  // These functions are the Bus concept.

  uint32_t read(uint32_t address) {
    pass_time();
    if (FakeUnit* unit = unit_at(address)) return unit->read(address % unit_spacing);
    const uint32_t* word = word_at(address);
    if (is_freed(address)) complain("a block was read after its signal");
    return word != nullptr ? *word : 0;
  }

  void write(uint32_t address, uint32_t value) {
    pass_time();
    if (FakeUnit* unit = unit_at(address)) {
      const uint32_t offset = address % unit_spacing;
      complain(unit->write(offset, value));
      if (offset == 0 && (value & 1U) != 0 && judges_registers) check_start(*unit);
      return unit->advance(now);
    }
    uint32_t* word = word_at(address);
    if (word == nullptr) return;
    if (word >= data && word < data + data_bytes / 4)
      check_data_write(address - table.settings.data.bus_address);
    *word = value;
    fenced_ = false;
  }

  void fence() { fenced_ = true; }
  [[nodiscard]] uint32_t cycles() const { return static_cast<uint32_t>(now); }

  uint32_t wait_for_units() {
    if (!interrupts_wired) return UINT32_MAX;
    const uint64_t limit = now + watch_period_cycles;
    for (;;) {
      uint32_t lines = 0;
      uint64_t next = limit;
      for (uint32_t index = 0; index < table.unit_count; ++index) {
        units[index].advance(now);
        if (units[index].interrupt() && !interrupts_lost) lines |= 1U << index;
        if (units[index].next_event() < next) next = units[index].next_event();
      }
      if (now >= event_cycle) pass_time();
      if (event_cycle < next) next = event_cycle;
      if (faults_interrupt) lines |= faults;
      if (lines != 0 || now >= limit) return lines;
      now = next > now ? next : now + 1;
    }
  }

  void reset_unit(uint32_t unit) {
    if (resets_wired) units[unit].reset();
  }

  uint32_t take_unit_faults() {
    const uint32_t taken = faults;
    faults = 0;
    return taken;
  }

  // These functions are for the test.

  void expect(const Intent& intent) {
    intents_[intent_count_++ % max_intents] = intent;
    if (intent.block == freed_block_) freed_bytes_ = 0;
  }
  /// Drops the current launch, as a host that has ended does.
  void forget_launch() {
    ++signalled_count;
    started_ = 0;
  }
  [[nodiscard]] uint32_t pending_launches() const { return intent_count_ - signalled_count; }
  uint32_t& queue_word(uint32_t offset) { return control[(queue_offset + offset) / 4]; }

  uint32_t draw_duration() {
    timing_seed = timing_seed * 1664525 + 1013904223;
    return 1 + (timing_seed >> 8U) % longest_group;
  }

  void complain(const char* rule) {
    if (broken_rule == nullptr) broken_rule = rule;
  }

  const UnitTable& table;
  uint32_t control[0x3000 / 4] = {};
  uint32_t data[data_bytes / 4] = {};
  uint32_t external[external_bytes / 4] = {};
  FakeUnit units[max_units];
  uint64_t now = 0;
  bool interrupts_wired = true;
  bool interrupts_lost = false;
  bool faults_interrupt = false;  ///< A fault raises its unit's line.
  bool resets_wired = true;
  bool judges_registers = true;
  uint32_t faults = 0;
  uint32_t start_count = 0;
  uint32_t signalled_count = 0;
  const char* broken_rule = nullptr;  ///< The first rule that the scheduler broke, or null.

  /// Gives the cycles that a start takes. The default draws them from [1, longest_group].
  uint32_t (*duration)(FakeBoard&, uint32_t unit) = [](FakeBoard& board, uint32_t) {
    return board.draw_duration();
  };
  uint32_t timing_seed = 1;
  uint32_t longest_group = 100;
  /// Something else that happens on the board, once, at `event_cycle`.
  void (*event)(FakeBoard&) = nullptr;
  uint64_t event_cycle = FakeUnit::never;

 private:
  void pass_time() {
    now += 3;
    if (now < event_cycle) return;
    event_cycle = FakeUnit::never;
    event(*this);
  }

  FakeUnit* unit_at(uint32_t address) {
    const uint32_t index = (address - first_unit_address) / unit_spacing;
    if (index >= table.unit_count || address % unit_spacing >= 4 * FakeUnit::register_count) return nullptr;
    units[index].advance(now);
    return &units[index];
  }

  uint32_t* word_at(uint32_t address) {
    const Settings& settings = table.settings;
    const auto in = [&](const MemoryRegion& region) { return address - region.bus_address < region.bytes; };
    if (address % 4 != 0) complain("an access was not aligned");
    if (in(settings.control)) return &control[(address - settings.control.bus_address) / 4];
    if (in(settings.data)) return &data[(address - settings.data.bus_address) / 4];
    if (in(settings.external)) return &external[(address - settings.external.bus_address) / 4];
    complain("an access was outside memory");
    return nullptr;
  }

  [[nodiscard]] bool is_freed(uint32_t address) const {
    return address - table.settings.data.bus_address - freed_block_ < freed_bytes_;
  }

  [[nodiscard]] const Intent& current() const { return intents_[signalled_count % max_intents]; }

  /// Start k of a launch must be its group k, so that every group starts, and none twice.
  void check_start(FakeUnit& unit) {
    const auto index = static_cast<uint32_t>(&unit - units);
    const Kernel& kernel = table.kernels[table.units[index].kernel];
    const Intent& intent = current();
    if (pending_launches() == 0 || kernel.id != intent.kernel_id)
      return complain("the wrong unit was started");
    if (!can_honour(kernel, intent)) complain("a unit was started that cannot honour the range");
    wanted_starts_ = kernel.whole_range ? 1 : intent.groups[0] * intent.groups[1] * intent.groups[2];
    if (started_ == wanted_starts_) complain("there were more starts than groups");

    const auto check = [&](uint32_t which, uint32_t wanted) {
      const uint32_t offset = kernel.range_registers[which];
      if (offset != 0 && unit.registers[offset / 4] != wanted) complain("an NDRange register was wrong");
    };
    check(value::work_dim, intent.dimensions);
    for (uint32_t axis = 0, rest = started_; axis < 3; rest /= intent.groups[axis++]) {
      const uint32_t group = rest % intent.groups[axis];
      check(value::global_size + axis, intent.groups[axis] * intent.local[axis]);
      check(value::local_size + axis, intent.local[axis]);
      check(value::num_groups + axis, intent.groups[axis]);
      check(value::global_offset + axis, intent.offset[axis]);
      check(value::local_id + axis, 0);
      check(value::group_id + axis, group);
      check(value::global_id + axis, intent.offset[axis] + group * intent.local[axis]);
    }
    for (uint32_t argument = 0; argument < kernel.argument_count; ++argument) {
      const uint32_t* held = unit.registers + kernel.arguments[argument].register_offset / 4;
      for (uint32_t byte = 0; byte < 4U * kernel.arguments[argument].register_words; ++byte) {
        if ((held[byte / 4] >> (byte % 4 * 8) & 0xFFU) != intent.arguments[argument][byte]) {
          complain("an argument register was wrong");
        }
      }
    }
    ++started_;
    ++start_count;
    ++unit.start_count;
    unit.start_duration = duration(*this, index);
  }

  void check_data_write(uint32_t offset) {
    if (pending_launches() == 0) return complain("data memory was written with no launch running");
    const Intent& intent = current();
    if (offset >= intent.block + 8 && offset < intent.block + 24) return;
    if (offset != intent.block) return complain("data memory was written outside the launch's block");

    if (!fenced_) complain("the signal could overtake the timestamps");
    if (!intent.may_fail && (started_ == 0 || started_ != wanted_starts_)) complain("a group never started");
    for (uint32_t index = 0; resets_wired && index < table.unit_count; ++index) {
      if (units[index].active() || units[index].done) complain("the signal came while a unit was working");
    }
    freed_block_ = intent.block;
    freed_bytes_ = intent.block_bytes;
    forget_launch();
  }

  Intent intents_[max_intents];
  uint32_t intent_count_ = 0;
  uint32_t started_ = 0;
  uint32_t wanted_starts_ = 0;
  uint32_t freed_block_ = 0;
  uint32_t freed_bytes_ = 0;
  bool fenced_ = true;
};

}  // namespace clfit::test
