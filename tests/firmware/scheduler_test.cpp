#include <sstream>
#include <string>

#include "fixture.hpp"
#include "scenario.hpp"
#include "support/property.hpp"

namespace clfit::test {
namespace {

TEST(Scheduler, EachGroupStartsOnceWithTheRightRegistersAndTheSignalComesLast) {
  uint32_t start_count = 0;
  check_property(400, [&] {
    const Outcome outcome = Scenario(draw<uint32_t>).run();
    if (outcome.broken_rule != nullptr) RC_FAIL(outcome.broken_rule);
    start_count += outcome.start_count;
  });
  EXPECT_GT(start_count, 10'000U);
}

TEST(Scheduler, TheFakeBoardNoticesAWrongRegister) {
  Fixture fixture(table_of(7, 2, {}));
  Intent intent = fixture.launch(4);
  const Packet packet = fixture.host.dispatch(intent, true);
  intent.offset[0] = 1;
  fixture.run(intent, packet);
  EXPECT_STREQ(fixture.board.broken_rule, "an NDRange register was wrong");
  fixture.board.broken_rule = nullptr;
}

TEST(Scheduler, AFreeUnitDoesNotWaitForASlowOne) {
  Fixture fixture(table_of(7, 2, {}));
  fixture.board.duration = [](FakeBoard&, uint32_t unit) { return unit == 0 ? 50'000U : 100U; };
  fixture.run(fixture.launch(100));
  EXPECT_EQ(fixture.board.units[0].start_count, 1U);
  EXPECT_EQ(fixture.board.units[1].start_count, 99U);
}

UnitTable table_without_global_ids(uint32_t unit_count) {
  UnitTable table = table_of(7, unit_count, {});
  for (uint32_t axis = 0; axis < 3; ++axis) table.kernels[0].range_registers[value::global_id + axis] = 0;
  return table;
}

TEST(Scheduler, GroupsThatEndFasterThanInterruptsAreServedTakeThreeAccessesEach) {
  Fixture fixture(table_without_global_ids(8));
  fixture.board.duration = [](FakeBoard&, uint32_t) { return 20U; };
  fixture.run(fixture.launch(20'000));
  // An access takes the fake board 3 cycles.
  EXPECT_LT(fixture.board.now, 20'000 * 3 * 3.1);
}

TEST(Scheduler, PollingLosesNoInterruptAndDoesNotWaitForASlowUnit) {
  check_property(60, [] {
    Fixture fixture(table_without_global_ids(draw(2U, 8U)));
    fixture.board.timing_seed = draw(0U, 1000U);
    fixture.board.longest_group = draw(10U, 150U);
    fixture.board.duration = [](FakeBoard& board, uint32_t) {
      return board.start_count == 700 ? 20'000 : board.draw_duration();
    };
    fixture.board.interrupts_wired = draw(0, 3) != 0;
    fixture.run(fixture.launch(900));
    // The other groups end while the slow one runs, and a lost interrupt would cost a whole watch period.
    const uint64_t group_cycles = 20 + fixture.board.longest_group / fixture.table.unit_count;
    RC_ASSERT(fixture.board.now < 700 * group_cycles + 21'000);
    RC_ASSERT(fixture.board.broken_rule == nullptr);
  });
}

TEST(Scheduler, NothingIsWrittenBehindAQueueOf256Bytes) {
  UnitTable table = table_of(7, 1, {});
  table.settings.queue_slots = 3;
  table.settings.control.bytes = 0x2100;
  Fixture fixture(table);
  Intent intent = fixture.launch(1);
  intent.may_fail = true;
  intent.kernel_id = 8;
  fixture.run(intent);
  EXPECT_EQ(fixture.record(0).failure.fault, Fault::unknown_kernel);
}

TEST(Scheduler, AChainedUnitGetsItsNextGroupAsSoonAsItIsReady) {
  UnitTable table = table_of(7, 1, {});
  table.kernels[0].protocol = Protocol::ap_ctrl_chain;
  Fixture fixture(table);
  fixture.board.units[0].depth = 3;
  fixture.board.duration = [](FakeBoard&, uint32_t) { return 1000U; };
  fixture.run(fixture.launch(30));
  EXPECT_EQ(fixture.board.units[0].most_running, 3U);
  EXPECT_LT(fixture.board.now, 12'000U);
}

TEST(Scheduler, AWholeRangeKernelIsStartedOnce) {
  UnitTable table = table_of(0, 3, {0, 0});
  table.kernels[0].whole_range = true;
  Fixture fixture(table);
  const Intent intent = fixture.launch(1000);
  fixture.run(intent, fixture.host.dispatch(intent, false));
  EXPECT_EQ(fixture.board.start_count, 1U);
  EXPECT_EQ(fixture.board.units[0].read(table.kernels[0].range_registers[value::global_size]), 4000U);
}

TEST(Scheduler, TimestampsAreNanosecondsAcrossTheCountersWrap) {
  UnitTable table = table_of(7, 1, {});
  table.settings.cycle_nanoseconds_q16 = 5U << 15U;  // 400 MHz
  Fixture fixture(table);
  fixture.board.now = UINT32_MAX - 20'000;
  fixture.board.duration = [](FakeBoard&, uint32_t) { return 40'000U; };
  const Intent intent = fixture.launch(1);
  fixture.run(intent);
  EXPECT_NEAR(fixture.time_at(intent, 8), 2.5 * (UINT32_MAX - 20'000), 500);
  EXPECT_NEAR(fixture.time_at(intent, 16) - fixture.time_at(intent, 8), 100'000, 1000);
  EXPECT_EQ(fault_in_time(fixture.time_at(intent, 16)), Fault::none);
}

TEST(Scheduler, ItDescribesTheBoardInBothAddressModes) {
  for (const uint16_t absolute : {0, 1}) {
    UnitTable table = table_of(7, 5, {});
    table.settings.absolute_addresses = absolute;
    const Fixture fixture(table);
    const auto word = [&](uint32_t offset) { return fixture.board.control[offset / 4]; };
    const uint32_t origin = absolute != 0 ? 0x4000'0000 : 0;
    EXPECT_EQ(word(0x308), 3U);
    EXPECT_EQ(word(0x30C), 1U);
    EXPECT_EQ(word(0x318), origin + 0x1000);
    EXPECT_EQ(word(0x320), 5U * 64);
    EXPECT_EQ(word(0x328), origin + 0x2000);
    EXPECT_EQ(word(0x330), 0x10000U);
    EXPECT_EQ(word(0x338), origin + 0x10000);
    EXPECT_EQ(word(0x340), absolute);
    EXPECT_EQ(word(0x348), 4U);
  }
}

TEST(Scheduler, NoPacketIsTakenUnlessTheCommandIsRun) {
  Fixture fixture(table_of(7, 1, {}));
  const Intent intent = fixture.launch(2);
  fixture.board.expect(intent);
  fixture.host.send(fixture.host.dispatch(intent, true));
  for (const uint32_t command : {1U, 4U}) {
    fixture.board.control[0x200 / 4] = command;
    EXPECT_FALSE(fixture.scheduler.poll());
  }
  fixture.board.control[0x200 / 4] = 2;
  EXPECT_TRUE(fixture.scheduler.poll());
  EXPECT_EQ(fixture.board.start_count, 2U);
}

TEST(Scheduler, ATableOfAnotherVersionIsRefused) {
  UnitTable table = table_of(7, 1, {});
  ++table.version;
  FakeBoard board(table);
  EXPECT_FALSE(Scheduler(board, table).start());
  EXPECT_EQ(board.control[0x308 / 4], 0U);
}

// Bytes that the almaif driver of PoCL 6.0 wrote.

void put_hex(void* memory, uint32_t offset, const std::string& text) {
  std::istringstream bytes(text);
  for (unsigned byte = 0; bytes >> std::hex >> byte;) store(memory, offset++, byte, 1);
}

Packet captured(const std::string& text) {
  Packet packet{};
  put_hex(&packet, 0, text);
  return packet;
}

constexpr const char* captured_metadata =
    "00 00 00 00 00 10 01 40  00 00 00 00 00 00 00 00  00 00 00 00 00 00 00 00  00 10 00 00 00 20 01 40";

void replay(Fixture& fixture, Intent intent, std::initializer_list<uint32_t> arguments,
            const std::string& packet, const std::string& kernarg) {
  for (uint32_t index = 0; const uint32_t argument : arguments)
    store(intent.arguments[index++], 0, argument, 4);
  put_hex(fixture.board.data, intent.block, captured_metadata);
  put_hex(fixture.board.data, intent.block + 32, kernarg);
  fixture.run(intent, captured(packet));
  EXPECT_EQ(fixture.host.error_count(), 0U);
}

void replay_built_in_add(Fixture& fixture) {
  replay(fixture, {.kernel_id = 1, .dimensions = 3, .local = {4, 3, 2}, .groups = {2, 2, 2}, .block = 0x5040},
         {0x2040, 0x3040, 0x4040},
         "04 01 03 00 04 00 03 00  02 00 00 00 08 00 00 00  06 00 00 00 04 00 00 00  00 00 00 00 00 00 00 00 "
         "01 00 00 00 00 00 00 00  60 50 00 00 00 00 00 00  00 00 00 00 00 00 00 00  40 50 00 00 00 00 00 00",
         "40 20 00 00 40 30 00 00  40 40 00 00");
}

TEST(Capture, ABuiltInKernelGetsItsRangeFromThePacket) {
  Fixture fixture(table_of(1, 3, {0, 0, 0}));
  replay_built_in_add(fixture);
  EXPECT_EQ(fixture.board.start_count, 8U);
}

TEST(Capture, ScalarsFollowBuffersWithoutPadding) {
  Fixture fixture(table_of(21, 3, {0, 0, 4, 4, 4, 4}));
  replay(fixture,
         {.kernel_id = 21, .dimensions = 2, .local = {4, 2, 1}, .groups = {4, 4, 1}, .block = 0x5040},
         {0x2040, 0x4040, 0x4000'0000, 0x3F00'0000, 32, 4},
         "04 01 02 00 04 00 02 00  01 00 00 00 10 00 00 00  08 00 00 00 01 00 00 00  00 00 00 00 00 00 00 00 "
         "15 00 00 00 00 00 00 00  60 50 00 00 00 00 00 00  00 00 00 00 00 00 00 00  40 50 00 00 00 00 00 00",
         "40 20 00 00 40 40 00 00  00 00 00 40 00 00 00 3f  20 00 00 00 04 00 00 00");
  EXPECT_EQ(fixture.board.start_count, 16U);
}

TEST(Capture, ABarrierPassesThoughItsSignalIsAlreadyClearedForTheNextLaunch) {
  Fixture fixture(table_of(1, 3, {0, 0, 0}));
  replay_built_in_add(fixture);
  put_hex(fixture.board.data, 0x5040, captured_metadata);
  fixture.host.send(captured(
      "08 01 00 00 00 00 00 00  40 50 01 40 00 00 00 00  00 00 00 00 00 00 00 00  00 00 00 00 00 00 00 00 "
      "00 00 00 00 00 00 00 00  00 00 00 00 00 00 00 00  01 00 00 00 00 00 00 00  00 00 00 00 00 00 00 00"));
  EXPECT_TRUE(fixture.scheduler.poll());
  replay_built_in_add(fixture);
  EXPECT_EQ(fixture.board.start_count, 16U);
}

TEST(Capture, AProgramBinarysKernelGetsItsRangeAndOffsetFromTheContext) {
  Fixture fixture(table_of(4097, 3, {0, 4}));
  put_hex(
      fixture.board.data, 0x1000,
      "02 00 00 00 02 00 00 00  02 00 00 00 10 00 00 00  20 00 00 00 30 00 00 00  04 00 00 00 03 00 00 00 "
      "02 00 00 00 40 10 01 40  40 20 01 40 00 10 00 00  00 00 00 00 03 00 00 00");
  replay(fixture,
         {.kernel_id = 4097,
          .dimensions = 3,
          .local = {4, 3, 2},
          .groups = {2, 2, 2},
          .offset = {16, 32, 48},
          .block = 0x5080},
         {0x4080, 0xABCD},
         "04 01 03 00 04 00 03 00  02 00 00 00 00 00 00 00  00 00 00 00 00 00 00 00  00 00 00 00 00 00 00 00 "
         "01 10 00 00 00 00 00 00  a0 50 00 00 00 00 00 00  00 10 00 00 00 00 00 00  80 50 00 00 00 00 00 00",
         "80 40 00 00 cd ab 00 00");
  EXPECT_EQ(fixture.board.start_count, 8U);
}

}  // namespace
}  // namespace clfit::test
