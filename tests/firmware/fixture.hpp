// A scheduler on a fake board, for tests of single cases.
#pragma once

#include <gtest/gtest.h>

#include <cstring>
#include <initializer_list>

#include "fake_host.hpp"

namespace clfit::test {

/// `unit_count` units of a kernel with all NDRange registers, and arguments of these sizes (0 is a buffer).
inline UnitTable table_of(uint32_t kernel_id, uint32_t unit_count, std::initializer_list<uint8_t> arguments) {
  UnitTable table{.version = table_version, .settings = plain_settings()};
  Kernel& kernel = table.kernels[0];
  kernel.id = kernel_id;
  for (uint16_t index = 0; index < value::count; ++index) kernel.range_registers[index] = 0x10 + 8 * index;
  for (const uint8_t bytes : arguments) {
    const auto offset = static_cast<uint16_t>(0x100 + 12 * kernel.argument_count);
    kernel.arguments[kernel.argument_count++] = {offset, static_cast<uint8_t>(bytes == 0 ? 2 : 1), bytes};
  }
  while (table.unit_count < unit_count) add_unit(table, 0);
  return table;
}

inline Intent doomed(Intent intent) {
  intent.may_fail = true;
  return intent;
}

/// Fails the test if the scheduler broke one of the fake board's rules.
struct Fixture {
  explicit Fixture(const UnitTable& board_table) : table(board_table) {
    for (uint32_t index = 0; index < table.unit_count; ++index) {
      board.units[index].chained =
          table.kernels[table.units[index].kernel].protocol == Protocol::ap_ctrl_chain;
    }
    EXPECT_TRUE(scheduler.start());
    host.connect();
  }
  ~Fixture() { EXPECT_STREQ(board.broken_rule, nullptr); }

  /// A launch of the table's first kernel, whose arguments must all be buffers.
  Intent launch(uint32_t groups) {
    Intent intent{.kernel_id = table.kernels[0].id, .local = {4, 1, 1}, .groups = {groups, 1, 1}};
    host.begin(intent);
    for (uint32_t index = 0; index < table.kernels[0].argument_count; ++index)
      host.add_buffer(intent, 0x1000);
    return intent;
  }

  void run(const Intent& intent, const Packet& packet) {
    board.expect(intent);
    host.send(packet);
    EXPECT_TRUE(scheduler.poll());
    EXPECT_EQ(board.data[intent.block / 4], 1U) << "the host would wait for ever";
    EXPECT_EQ(board.queue_word(48), board.queue_word(40));
  }
  void run(const Intent& intent) { run(intent, host.dispatch(intent, true)); }

  [[nodiscard]] uint64_t time_at(const Intent& intent, uint32_t offset) const {
    return join_words(board.data[(intent.block + offset) / 4], board.data[(intent.block + offset) / 4 + 1]);
  }

  ErrorRecord record(uint32_t index) {
    ErrorLog log{};
    std::memcpy(&log, host.log(), sizeof log);
    return log.records[index % ErrorLog::capacity];
  }

  UnitTable table;
  FakeBoard board{table};
  FakeHost host{board};
  Scheduler<FakeBoard> scheduler{board, table};
};

}  // namespace clfit::test
