#include <gmock/gmock.h>

#include <algorithm>
#include <array>
#include <vector>

#include "fixture.hpp"
#include "support/property.hpp"

namespace clfit::test {
namespace {

using testing::ElementsAre;

/// The failed launch is signalled, marked and recorded, and the next launch runs as if nothing had happened.
Failure expect_failure_then_recovery(Fixture& fixture, const Intent& intent, const Packet& packet,
                                     Fault fault) {
  fixture.run(intent, packet);
  EXPECT_EQ(fault_in_time(fixture.time_at(intent, 16)), fault);
  EXPECT_EQ(fixture.record(0).failure.fault, fault);
  EXPECT_EQ(fixture.record(0).packet_index, 0U);

  fixture.board.duration = [](FakeBoard&, uint32_t) { return 100U; };
  const Intent next = fixture.launch(9);
  fixture.run(next);
  EXPECT_EQ(fault_in_time(fixture.time_at(next, 16)), Fault::none);
  EXPECT_EQ(fixture.host.error_count(), 1U);
  return fixture.record(0).failure;
}

struct Damage {
  const char* what;
  bool with_context;
  uint32_t packet_offset;
  uint32_t bytes;
  uint64_t value;
  Fault fault;
  uint32_t place;
};

TEST(Failure, ADamagedPacketStartsNoUnitAndReleasesTheHost) {
  constexpr auto outside = Fault::address_outside_memory;
  for (const Damage& damage : std::initializer_list<Damage>{
           {"HSA's dispatch header", false, 0, 2, 0x0102, Fault::malformed_header, 0},
           {"two types at once", false, 0, 2, 0x010C, Fault::malformed_header, 0},
           {"no dimensions", false, 2, 2, 0, Fault::malformed_range, 0},
           {"four dimensions", true, 2, 2, 4, Fault::malformed_range, 0},
           {"local size 0", false, 4, 2, 0, Fault::malformed_range, 0},
           {"global size 0", false, 12, 4, 0, Fault::malformed_range, 0},
           {"a part of a group", false, 12, 4, 13, Fault::malformed_range, 0},
           {"an axis too many", false, 16, 4, 2, Fault::malformed_range, 1},
           {"no size and no context", true, 48, 8, 0, Fault::malformed_range, 0},
           {"another launch's context", true, 4, 2, 8, Fault::context_overwritten, 0},
           {"an unknown kernel", true, 32, 8, 8, Fault::unknown_kernel, 0},
           {"a kernel known in 32 bits", true, 36, 4, 1, Fault::unknown_kernel, 0},
           {"arguments across the end", false, 40, 8, 0xFFFC, outside, argument_block},
           {"arguments far away", false, 40, 8, UINT64_MAX - 3, outside, argument_block},
           {"a context across the end", true, 48, 8, 0xFFE0, outside, context_block},
           {"a context out of line", true, 48, 8, 0x1002, outside, context_block},
           {"metadata past 32 bits", false, 60, 4, 1, outside, metadata_block},
           {"no metadata", false, 56, 8, 0, outside, metadata_block}}) {
    SCOPED_TRACE(damage.what);
    Fixture fixture(table_of(7, 2, {0, 0}));
    const Intent intent = doomed(fixture.launch(3));
    Packet packet = fixture.host.dispatch(intent, damage.with_context);
    store(&packet, damage.packet_offset, damage.value, damage.bytes);
    EXPECT_EQ(expect_failure_then_recovery(fixture, intent, packet, damage.fault).place, damage.place);
    EXPECT_EQ(fixture.board.start_count, 9U);
  }
}

TEST(Failure, ARangeMustEndBelowTwoToThe32) {
  Fixture fixture(table_of(7, 2, {}));
  Intent intent = doomed(fixture.launch(3));
  intent.offset[0] = UINT32_MAX - 11;
  EXPECT_THAT(expect_failure_then_recovery(fixture, intent, fixture.host.dispatch(intent, true),
                                           Fault::malformed_range)
                  .details,
              ElementsAre(1, 4, 12, UINT32_MAX - 11));
}

TEST(Failure, ABufferOutsideMemoryIsNamed) {
  Fixture fixture(table_of(7, 2, {0, 0}));
  const Intent intent = doomed(fixture.launch(3));
  store(fixture.board.data, intent.block + 36, FakeBoard::data_bytes, 4);
  const Failure failure = expect_failure_then_recovery(fixture, intent, fixture.host.dispatch(intent, true),
                                                       Fault::address_outside_memory);
  EXPECT_EQ(failure.place, first_argument + 1);
  EXPECT_EQ(failure.details[0], FakeBoard::data_bytes);
}

TEST(Failure, AKernelBuiltForOneLocalSizeTakesNoOther) {
  UnitTable table = table_of(7, 2, {});
  table.kernels[0].required_local_size[0] = 4;
  Fixture fixture(table);
  Intent intent = doomed(fixture.launch(3));
  intent.local[0] = 8;
  EXPECT_THAT(expect_failure_then_recovery(fixture, intent, fixture.host.dispatch(intent, true),
                                           Fault::wrong_local_size)
                  .details,
              ElementsAre(8, 4, 0, 0));
}

TEST(Failure, GroupsLargerThanTheDriverAllowsAreCutAnewIfTheyDivideTheRange) {
  UnitTable table = table_of(7, 2, {});
  std::ranges::copy(std::array<uint16_t, 3>{16, 16, 1}, table.kernels[0].required_local_size);
  Fixture fixture(table);
  for (const bool with_context : {false, true}) {
    Intent wanted{.kernel_id = 7, .dimensions = 2, .local = {16, 16, 1}, .groups = {3, 2, 1}};
    wanted.offset[1] = with_context ? 5 : 0;
    fixture.host.begin(wanted);
    Intent sent = wanted;
    std::ranges::copy(std::array{6U, 8U, 1U}, sent.local);
    std::ranges::copy(std::array{8U, 4U, 1U}, sent.groups);
    fixture.run(wanted, fixture.host.dispatch(sent, with_context));
  }
  EXPECT_EQ(fixture.board.start_count, 12U);

  fixture.run(doomed(fixture.launch(8)));
  EXPECT_EQ(fixture.board.start_count, 12U);
  EXPECT_EQ(fixture.record(0).failure.fault, Fault::wrong_local_size);
  EXPECT_EQ(fixture.record(0).failure.place, 1U);
  EXPECT_THAT(fixture.record(0).failure.details, ElementsAre(1, 16, 1, 0));
}

TEST(Failure, ADamagedPacketDoesNotSignalIntoSomeonesData) {
  Fixture fixture(table_of(7, 1, {}));
  const Intent intent = doomed(fixture.launch(3));
  Packet packet = fixture.host.dispatch(intent, false);
  store(&packet, 0, 0x7777, 2);
  store(&packet, 56, 0x1000, 8);
  fixture.board.data[0x1010 / 4] = 42;
  fixture.run(intent, packet);
  EXPECT_EQ(fixture.board.data[0x1000 / 4], 0U);
  EXPECT_EQ(fixture.record(0).failure.fault, Fault::malformed_header);
}

TEST(Failure, AMetadataAddressInSomeonesDataLeavesThatAloneAndReleasesTheHost) {
  Fixture fixture(table_of(7, 1, {0}));
  fixture.board.data[0x1008 / 4] = 77;
  const Intent intent = doomed(fixture.launch(2));
  Packet packet = fixture.host.dispatch(intent, true);
  store(&packet, 56, 0x1000, 8);
  EXPECT_EQ(expect_failure_then_recovery(fixture, intent, packet, Fault::address_outside_memory).place,
            metadata_block);
  EXPECT_THAT(std::vector(&fixture.board.data[0x1000 / 4], &fixture.board.data[0x1010 / 4]),
              ElementsAre(0, 0, 77, 0));
}

TEST(Failure, AnUnusedDimensionHasNoOffset) {
  Fixture fixture(table_of(7, 1, {}));
  Intent intent = doomed(fixture.launch(2));
  intent.offset[1] = 7;
  EXPECT_EQ(expect_failure_then_recovery(fixture, intent, fixture.host.dispatch(intent, true),
                                         Fault::malformed_range)
                .place,
            1U);
}

TEST(Failure, RandomDamageNeverStopsTheQueueOrReachesOutsideMemory) {
  check_property(300, [] {
    UnitTable table = table_of(7, 2, {0, 0});
    table.kernels[0].whole_range =
        true;  // Damage may give a valid but huge size, whose groups would take too long.
    table.settings.timeout_cycles = 1000;
    Fixture fixture(table);
    const Intent intent = doomed(fixture.launch(3));
    Packet packet = fixture.host.dispatch(intent, draw(0, 1) == 1);
    // The metadata address is spared: moved to clear memory, it cannot be told from a valid one.
    for (int left = draw(1, 4); left != 0; --left) store(&packet, draw(0U, 55U), draw(0U, 255U), 1);
    fixture.board.judges_registers = false;
    fixture.board.expect(intent);
    fixture.host.send(packet);
    for (int tries = 0; tries < 1000 && !fixture.scheduler.poll();) ++tries;
    RC_ASSERT(fixture.board.queue_word(48) == 1U);
    RC_ASSERT(fixture.board.data[intent.block / 4] == 1U || packet.type() == Packet::barrier);
    RC_ASSERT(fixture.board.broken_rule == nullptr);
  });
}

TEST(Failure, AUnitThatNeverFinishesIsResetAndWorksAgain) {
  for (const Protocol protocol : {Protocol::ap_ctrl_hs, Protocol::ap_ctrl_chain}) {
    UnitTable table = table_of(7, 3, {});
    table.kernels[0].protocol = protocol;
    Fixture fixture(table);
    fixture.board.duration = [](FakeBoard&, uint32_t unit) { return unit == 1 ? UINT32_MAX : 5000U; };
    const Intent intent = doomed(fixture.launch(100'000));
    const Failure failure = expect_failure_then_recovery(fixture, intent, fixture.host.dispatch(intent, true),
                                                         Fault::unit_timeout);
    EXPECT_EQ(failure.place, 1U);
    EXPECT_THAT(failure.details, ElementsAre(1, 0, 0, 1));
    EXPECT_GT(fixture.board.units[1].start_count, 1U);
    EXPECT_LT(fixture.board.now, table.settings.timeout_cycles + uint64_t{3} * watch_period_cycles);
  }
}

TEST(Failure, TheTimeoutIsForOneGroupNotForTheLaunch) {
  Fixture fixture(table_of(7, 1, {}));
  fixture.board.duration = [](FakeBoard& board, uint32_t) {
    return low_word(board.table.settings.timeout_cycles);
  };
  fixture.run(fixture.launch(5));
  EXPECT_EQ(fixture.host.error_count(), 0U);
}

TEST(Failure, AStuckUnitThatCannotBeResetIsLeftOutUntilItIsIdle) {
  Fixture fixture(table_of(7, 1, {}));
  fixture.board.resets_wired = false;
  fixture.board.duration = [](FakeBoard& board, uint32_t) {
    return board.start_count == 1 ? 5'000'000U : 10U;
  };
  fixture.run(doomed(fixture.launch(3)));
  EXPECT_THAT(fixture.record(0).failure.details, ElementsAre(0, 0, 0, 0));
  fixture.run(doomed(fixture.launch(3)));
  EXPECT_EQ(fixture.record(1).failure.fault, Fault::no_working_unit);

  fixture.board.now += 5'000'000;
  for (bool& written : fixture.board.units[0].written) written = false;
  fixture.run(fixture.launch(3));
  EXPECT_EQ(fixture.host.error_count(), 2U);
}

TEST(Failure, AUnitThatNeverShowsIdleIsUsedAgainOnlyIfItsResetTookEffect) {
  for (const bool resets_wired : {true, false}) {
    Fixture fixture(table_of(7, 1, {}));
    fixture.board.resets_wired = resets_wired;
    fixture.board.units[0].shows_idle = false;
    fixture.board.units[0].depth = 2;
    fixture.board.duration = [](FakeBoard& board, uint32_t) {
      return board.start_count == 1 ? UINT32_MAX : 10U;
    };
    fixture.run(doomed(fixture.launch(1)));
    EXPECT_EQ(fixture.record(0).failure.details[3], resets_wired ? 1U : 0U);
    fixture.run(doomed(fixture.launch(3)));
    EXPECT_EQ(fixture.board.start_count, resets_wired ? 4U : 1U);
  }
}

TEST(Failure, LostInterruptsOnlyCostTime) {
  Fixture fixture(table_of(7, 2, {}));
  fixture.board.interrupts_lost = true;
  fixture.run(fixture.launch(50));
  EXPECT_EQ(fixture.host.error_count(), 0U);
}

TEST(Failure, AUnitThatReachesOutsideMemoryIsReported) {
  Fixture fixture(table_of(7, 3, {}));
  fixture.board.event = [](FakeBoard& board) { board.faults = 4; };
  fixture.board.event_cycle = fixture.board.now + 300;
  const Intent intent = doomed(fixture.launch(20));
  EXPECT_EQ(expect_failure_then_recovery(fixture, intent, fixture.host.dispatch(intent, true),
                                         Fault::unit_outside_memory)
                .place,
            2U);
}

TEST(Failure, AStrayUnitIsStoppedAtOnceAndLoggedOnce) {
  for (const bool lines_wired : {true, false}) {
    Fixture fixture(table_of(7, 3, {}));
    fixture.board.interrupts_wired = lines_wired;
    fixture.board.faults_interrupt = true;
    fixture.board.duration = [](FakeBoard&, uint32_t unit) { return unit == 2 ? UINT32_MAX : 1500U; };
    fixture.board.event = [](FakeBoard& board) { board.faults = 4; };
    fixture.board.event_cycle = fixture.board.now + 1000;
    const Intent intent = doomed(fixture.launch(1000));
    fixture.run(intent);
    EXPECT_LT(fixture.board.now, lines_wired ? 2500 : 2500 + fault_period_cycles);
    EXPECT_EQ(fixture.host.error_count(), 1U);
    EXPECT_EQ(fixture.record(0).failure.fault, Fault::unit_outside_memory);
    EXPECT_THAT(fixture.record(0).failure.details, ElementsAre(2, 0, 0, 1));
  }
}

TEST(Failure, AStrayUnitThatCannotBeResetIsLoggedOnceAndFailsNoLaterLaunch) {
  Fixture fixture(table_of(7, 2, {}));
  fixture.board.resets_wired = false;
  fixture.board.duration = [](FakeBoard& board, uint32_t) {
    return board.start_count == 1 ? 3'000'000U : 500'000U;
  };
  fixture.board.event = [](FakeBoard& board) {
    board.faults = 1;
    board.event_cycle = board.now + 1000;
  };
  fixture.board.event_cycle = fixture.board.now + 1000;
  fixture.run(doomed(fixture.launch(10)));
  EXPECT_THAT(fixture.record(0).failure.details, ElementsAre(0, 0, 0, 2));
  fixture.run(fixture.launch(2));

  fixture.board.now += 3'000'000;
  fixture.board.event_cycle = FakeUnit::never;
  fixture.board.faults = 1;
  for (bool& written : fixture.board.units[0].written) written = false;
  fixture.run(fixture.launch(2));
  EXPECT_EQ(fixture.board.units[0].start_count, 2U);
  EXPECT_EQ(fixture.host.error_count(), 1U);
}

TEST(Failure, ALaunchWhoseContextALaterOneHasTakenDoesNotRun) {
  Fixture fixture(table_of(7, 2, {}));
  const Intent first = doomed(fixture.launch(3));
  const Intent second = fixture.launch(50);
  const Packet second_packet = fixture.host.dispatch(second, true);
  Packet first_packet = fixture.host.dispatch(first, true);
  store(&first_packet, 48, second_packet.context_address(), 8);
  fixture.board.expect(first);
  fixture.board.expect(second);
  fixture.host.send(first_packet);
  fixture.host.send(second_packet);
  while (fixture.scheduler.poll()) continue;
  EXPECT_EQ(fault_in_time(fixture.time_at(first, 16)), Fault::context_overwritten);
  EXPECT_EQ(fixture.board.start_count, 50U);
}

TEST(Failure, ANewHostStopsTheOldHostsLaunchAndGetsNoSignalFromIt) {
  Fixture fixture(table_of(7, 2, {}));
  const Intent old = fixture.launch(1'000'000);
  fixture.board.expect(old);
  fixture.host.send(fixture.host.dispatch(old, true));
  fixture.board.event = [](FakeBoard& board) { FakeHost(board).connect(); };
  fixture.board.event_cycle = 10'000;
  fixture.scheduler.poll();
  EXPECT_LT(fixture.board.now, 2 * watch_period_cycles);
  EXPECT_EQ(fixture.board.data[old.block / 4], 0U);
  EXPECT_EQ(fixture.board.queue_word(48), 0U);
  fixture.board.forget_launch();
  fixture.run(fixture.launch(5));
  EXPECT_EQ(fixture.host.error_count(), 0U);
}

TEST(Failure, AnIndexAheadOfItsPacketIsWaitedForAndInTheEndSkipped) {
  Fixture fixture(table_of(7, 1, {}));
  for (const auto& [write_index, fault] :
       {std::pair{1U, Fault::malformed_header}, {99U, Fault::queue_overrun}}) {
    fixture.board.queue_word(40) = write_index;
    EXPECT_FALSE(fixture.scheduler.poll());
    fixture.board.now += fixture.table.settings.timeout_cycles;
    EXPECT_TRUE(fixture.scheduler.poll());
    EXPECT_EQ(fixture.record(fixture.host.error_count() - 1).failure.fault, fault);
    EXPECT_EQ(fixture.board.queue_word(48), write_index);
  }
  fixture.run(fixture.launch(5));
}

TEST(Failure, TheLogKeepsTheLatestRecordsAndCountsAll) {
  Fixture fixture(table_of(7, 1, {}));
  for (uint32_t index = 0; index < 40; ++index) {
    Intent intent = doomed(fixture.launch(1));
    intent.kernel_id = 100 + index;
    fixture.run(intent);
  }
  EXPECT_EQ(fixture.host.error_count(), 40U);
  for (uint32_t index = 40 - ErrorLog::capacity; index < 40; ++index) {
    EXPECT_EQ(fixture.record(index).kernel_id, 100 + index);
  }
}

struct RestartedBoard : FakeBoard {
  using FakeBoard::FakeBoard;
  static constexpr bool has_hardware_control = true;
};

TEST(Failure, TheLogOutlastsTheRestartsThatHardwareControlCauses) {
  const UnitTable table = table_of(7, 1, {});
  RestartedBoard board(table);
  FakeHost host(board);
  host.connect();
  board.control[0x200 / 4] = 0;
  for (uint32_t launch = 1; launch <= 3; ++launch) {
    Scheduler scheduler(board, table);
    ASSERT_TRUE(scheduler.start());
    Intent intent = doomed({.kernel_id = 8});
    host.begin(intent);
    board.expect(intent);
    host.send(host.dispatch(intent, true));
    EXPECT_TRUE(scheduler.poll());
    EXPECT_EQ(host.error_count(), launch);
  }
  EXPECT_EQ(board.control[0x308 / 4], 0U);
  EXPECT_STREQ(board.broken_rule, nullptr);
}

UnitTable table_with_external_memory() {
  UnitTable table = table_of(7, 1, {0});
  table.settings.absolute_addresses = 1;
  table.settings.external = {0x6000'0000, 0x7000'0000, FakeBoard::external_bytes};
  table.settings.timeout_cycles = 10'000;
  return table;
}

TEST(ExternalMemory, ABufferThereIsPassedOnUnchanged) {
  Fixture fixture(table_with_external_memory());
  Intent intent = fixture.launch(2);
  store(fixture.board.data, intent.block + 32, 0x6000'0040, 4);
  store(intent.arguments[0], 0, 0x6000'0040, 8);
  fixture.run(intent);
}

TEST(ExternalMemory, ABufferMayLieAboveFourGiBWhereOnlyTheUnitsReach) {
  constexpr uint64_t start = 0x8'0000'0000;
  constexpr uint64_t bytes = 0x4'0000'0000;
  UnitTable table = table_with_external_memory();
  table.settings.pointer_bytes = 8;
  table.settings.external = {start, 0, 0};
  table.settings.high_external_bytes = bytes;
  table.settings.unit_external_shift = 0x1000 - start;
  Fixture fixture(table);
  for (const uint64_t offset : {uint64_t{0}, bytes - 64, bytes}) {
    Intent intent = fixture.launch(2);
    intent.may_fail = offset == bytes;
    store(fixture.board.data, intent.block + 32, start + offset, 8);
    store(intent.arguments[0], 0, 0x1000 + offset, 8);
    fixture.run(intent);
  }
  fixture.host.send(FakeHost::barrier(start));
  EXPECT_TRUE(fixture.scheduler.poll());
  EXPECT_EQ(fixture.board.start_count, 4U);
  EXPECT_EQ(fixture.record(0).failure.place, first_argument);
  EXPECT_EQ(fixture.record(1).failure.place, barrier_signal);
}

TEST(ExternalMemory, ABarrierWaitsForAnotherDevicesSignal) {
  Fixture fixture(table_with_external_memory());
  fixture.board.event = [](FakeBoard& board) { board.external[4] = 1; };
  fixture.board.event_cycle = 5000;
  fixture.host.send(FakeHost::barrier(0x6000'0010, 4));
  EXPECT_TRUE(fixture.scheduler.poll());
  EXPECT_GE(fixture.board.now, 5000U);
  EXPECT_EQ(fixture.host.error_count(), 0U);
}

TEST(ExternalMemory, ABarrierGivesUpOnASignalThatNeverComesOrLiesNowhere) {
  Fixture fixture(table_with_external_memory());
  fixture.host.send(FakeHost::barrier(0x6000'0010));
  fixture.host.send(FakeHost::barrier(0x6000'0100));
  while (fixture.scheduler.poll()) continue;
  EXPECT_EQ(fixture.record(0).failure.fault, Fault::barrier_timeout);
  EXPECT_EQ(fixture.record(1).failure.fault, Fault::address_outside_memory);
  EXPECT_EQ(fixture.board.queue_word(48), 2U);
}

TEST(ExternalMemory, TheLaunchBehindAFailedBarrierIsMarkedAndNoOther) {
  Fixture fixture(table_with_external_memory());
  const auto fault_of_next_launch = [&] {
    const Intent intent = doomed(fixture.launch(2));
    fixture.run(intent);
    return fault_in_time(fixture.time_at(intent, 16));
  };
  fixture.host.send(FakeHost::barrier(0x6000'0010));
  fixture.host.send(FakeHost::barrier(0));
  while (fixture.scheduler.poll()) continue;
  EXPECT_EQ(fault_of_next_launch(), Fault::barrier_timeout);
  EXPECT_EQ(fault_of_next_launch(), Fault::none);

  fixture.host.send(FakeHost::barrier(0x6000'0010));
  EXPECT_TRUE(fixture.scheduler.poll());
  fixture.host.connect();
  EXPECT_EQ(fault_of_next_launch(), Fault::none);
}

}  // namespace
}  // namespace clfit::test
