// A random board and a random series of launches. Freestanding, so that it also runs on RV32.
#pragma once

#include <stdint.h>

#include "fake_host.hpp"

namespace clfit::test {

struct Outcome {
  const char* broken_rule;
  uint32_t start_count;
};

/// `draw(low, high)` gives a number in that closed interval.
template <class Draw>
class Scenario {
 public:
  explicit Scenario(Draw draw) : draw_(draw) {}

  Outcome run() {
    draw_settings();
    draw_units();
    FakeBoard board(table_);
    board.interrupts_wired = flip();
    board.timing_seed = draw_(0, 1'000'000);
    board.longest_group = board.interrupts_wired && flip() ? 200'000 : 1U << draw_(0, 9);
    board.now = flip() ? 0 : UINT32_MAX - draw_(0, 10'000);
    for (uint32_t index = 0; index < table_.unit_count; ++index) {
      FakeUnit& unit = board.units[index];
      unit.chained = table_.kernels[table_.units[index].kernel].protocol == Protocol::ap_ctrl_chain;
      unit.depth = unit.chained ? draw_(1, 3) : 1;
      unit.status_clears_on_read = flip();
      unit.shows_idle = flip();
    }

    Scheduler scheduler(board, table_);
    if (!scheduler.start()) return {"the table was refused", 0};
    FakeHost host(board);
    host.connect(flip() ? 0 : UINT32_MAX - draw_(0, 8));
    const auto make_room = [&] {
      while (!host.can_send() && scheduler.poll()) continue;
    };
    uint32_t unfit_count = 0;
    for (uint32_t left = draw_(1, 8); left != 0; --left) {
      make_room();
      Intent intent;
      const Packet packet = draw_launch(host, intent, board.longest_group < 1000);
      intent.may_fail = true;
      for (uint32_t index = 0; index < table_.unit_count; ++index) {
        const Kernel& kernel = table_.kernels[table_.units[index].kernel];
        if (kernel.id == intent.kernel_id && can_honour(kernel, intent)) intent.may_fail = false;
      }
      if (intent.may_fail) ++unfit_count;
      if (flip()) {
        // As the driver does at times, it names a signal that is already cleared for the launch behind it.
        host.send(FakeHost::barrier(table_.settings.data.host_address + intent.block, draw_(0, 4)));
        make_room();
      }
      board.expect(intent);
      host.send(packet);
      if (flip()) scheduler.poll();
    }
    while (scheduler.poll()) continue;

    if (board.pending_launches() != 0) board.complain("a launch was never signalled");
    if (board.queue_word(40) != board.queue_word(48)) board.complain("the read index fell behind");
    if (host.error_count() != unfit_count)
      board.complain("the error records are not those of the unfit launches");
    return {board.broken_rule, board.start_count};
  }

 private:
  bool flip() { return draw_(0, 1) == 1; }

  void draw_settings() {
    Settings& settings = table_.settings = plain_settings();
    table_.version = table_version;
    settings.queue_slots = draw_(1, 16);
    settings.pointer_bytes = flip() ? 4 : 8;
    settings.argument_stride = flip() ? 1 : 128;
    settings.absolute_addresses = flip() ? 0 : 1;
    if (settings.pointer_bytes == 8 && flip()) {
      settings.control.host_address += uint64_t{5} << 32U;
      settings.data.host_address += uint64_t{5} << 32U;
    }
    if (flip()) settings.unit_data_address = settings.data.host_address;
  }

  void draw_units() {
    const uint32_t kernel_count = draw_(1, 4);
    for (uint32_t index = 0; index < kernel_count; ++index) {
      Kernel& kernel = table_.kernels[index];
      if (index != 0 && flip()) {
        kernel = table_.kernels[index - 1];
      } else {
        constexpr uint8_t scalar_sizes[] = {0, 0, 0, 1, 2, 4, 4, 8, 16, 3, 30};
        kernel.id = 4096 * index + draw_(0, 30);
        kernel.whole_range = draw_(0, 5) == 0;
        kernel.argument_count = static_cast<uint16_t>(draw_(0, 8));
        for (uint32_t argument = 0; argument < kernel.argument_count; ++argument) {
          kernel.arguments[argument].scalar_bytes = scalar_sizes[draw_(0, sizeof scalar_sizes - 1)];
        }
      }
      draw_registers(kernel);
    }
    const uint32_t unit_count = flip() ? draw_(1, 8) : draw_(1, max_units);
    while (table_.unit_count < unit_count) add_unit(table_, draw_(0, kernel_count - 1));
  }

  void draw_registers(Kernel& kernel) {
    kernel.protocol = flip() ? Protocol::ap_ctrl_hs : Protocol::ap_ctrl_chain;
    uint32_t next_offset = 0x10;
    const uint32_t missing_in_eight = draw_(0, 3) == 0 ? 7 : draw_(0, 2);
    const auto place = [&](uint32_t words) {
      if (draw_(0, 7) < missing_in_eight) return no_register;
      next_offset += 4 * words + 4;
      return next_offset - 4 * words - 4;
    };
    for (uint32_t& offset : kernel.range_registers) offset = place(1);
    if (flip()) {
      for (uint32_t axis = 0; axis < 3; ++axis) kernel.range_registers[value::global_id + axis] = no_register;
    }
    for (uint32_t index = 0; index < kernel.argument_count; ++index) {
      Argument& argument = kernel.arguments[index];
      const uint32_t words = argument.is_buffer() ? draw_(1, 2) : argument.value_words();
      argument.register_offset = place(words);
      argument.register_words = static_cast<uint8_t>(argument.register_offset != no_register ? words : 0);
    }
  }

  /// Values come from few choices, so that many stay the same from one launch to the next.
  Packet draw_launch(FakeHost& host, Intent& intent, bool has_short_groups) {
    const Kernel& kernel = table_.kernels[table_.units[draw_(0, table_.unit_count - 1)].kernel];
    const bool with_context = flip();
    intent.kernel_id = kernel.id;
    intent.dimensions = draw_(1, 3);
    for (uint32_t axis = 0; axis < intent.dimensions; ++axis) {
      intent.local[axis] = flip() ? draw_(1, 4) : draw_(1, 65535);
      intent.groups[axis] = draw_(1, intent.dimensions == 1 ? 70 : 6);
      // Only a long row of short groups makes the scheduler poll.
      if (has_short_groups && intent.dimensions == 1 && draw_(0, 3) == 0) intent.groups[axis] = 600;
      const uint32_t last_offset = UINT32_MAX - intent.local[axis] * intent.groups[axis];
      if (with_context) intent.offset[axis] = flip() ? draw_(0, 3) : last_offset - draw_(0, 3);
    }
    host.begin(intent);
    for (uint32_t index = 0; index < kernel.argument_count; ++index) {
      if (kernel.arguments[index].is_buffer()) {
        host.add_buffer(intent, draw_(0, 3) * ((FakeBoard::data_bytes - 1) / 3));
      } else {
        uint8_t bytes[32];
        const uint32_t pattern = draw_(0, 2);
        for (uint32_t byte = 0; byte < 32; ++byte)
          bytes[byte] = static_cast<uint8_t>(pattern * (37 * byte + 101));
        host.add_scalar(intent, bytes, kernel.arguments[index].scalar_bytes);
      }
    }
    return host.dispatch(intent, with_context);
  }

  Draw draw_;
  UnitTable table_ = {};
};

}  // namespace clfit::test
