// Launches that are well formed, but that the table's units or its argument_stride do not suit.
#include <gmock/gmock.h>

#include <vector>

#include "fixture.hpp"

namespace clfit::test {
namespace {

/// One unit, with only these NDRange registers.
UnitTable table_with_registers(std::initializer_list<uint32_t> values, bool whole_range = false) {
  UnitTable table = table_of(7, 1, {});
  Kernel& kernel = table.kernels[0];
  kernel.whole_range = whole_range;
  for (uint32_t& offset : kernel.range_registers) offset = no_register;
  for (const uint32_t index : values) kernel.range_registers[index] = 0x10 + 8 * index;
  return table;
}

struct RangeCase {
  const char* what;
  UnitTable table;
  Intent intent;
  uint32_t lacking;  ///< The value that the record names, or 0 if the launch must run.
  uint32_t detail;
};

TEST(Range, ALaunchThatAUnitCannotHonourFailsAndNamesWhatItLacks) {
  using namespace value;
  const Intent groups{.groups = {3, 1, 1}};
  const Intent offset{.offset = {100, 0, 0}};
  const Intent plane{.local = {4, 2, 1}, .groups = {3, 5, 1}};
  for (RangeCase& each : std::vector<RangeCase>{
           {"an offset", table_with_registers({group_id}), offset, global_offset, 100},
           {"an offset as a global id", table_with_registers({global_id}), offset},
           {"groups", table_with_registers({local_size, global_offset}), groups, num_groups, 3},
           {"groups as global ids", table_with_registers({global_id}), groups},
           {"one group", table_with_registers({}), {.local = {4, 1, 1}}},
           {"groups in y", table_with_registers({group_id}), plane, num_groups + 1, 5},
           {"a local size in y", table_with_registers({local_size, group_id, group_id + 1}), plane,
            local_size + 1, 2},
           {"a whole range", table_with_registers({global_size}, true), groups},
           {"a whole range with an offset", table_with_registers({global_size}, true), offset, global_offset,
            100},
           {"a whole plane", table_with_registers({global_size}, true), plane, local_size + 1, 2},
           {"groups of a task", table_with_registers({local_size}, true), groups, num_groups, 3},
           {"a range by arguments", table_with_registers({}, true), plane}}) {
    SCOPED_TRACE(each.what);
    Fixture fixture(each.table);
    each.intent.kernel_id = 7;
    each.intent.dimensions = 2;
    each.intent.may_fail = each.lacking != 0;
    fixture.host.begin(each.intent);
    fixture.run(each.intent);
    EXPECT_EQ(fault_in_time(fixture.time_at(each.intent, 16)),
              each.lacking != 0 ? Fault::missing_register : Fault::none);
    EXPECT_EQ(fixture.board.start_count == 0, each.lacking != 0);
    EXPECT_EQ(fixture.record(0).failure.place, each.lacking);
    EXPECT_EQ(fixture.record(0).failure.details[0], each.detail);
  }
}

TEST(Range, OnlyTheBuildsThatCanHonourALaunchShareIt) {
  UnitTable table = table_with_registers({value::group_id});
  table.kernels[1] = table_with_registers({value::group_id, value::global_offset}).kernels[0];
  add_unit(table, 1);
  Fixture fixture(table);
  Intent intent = fixture.launch(10);
  intent.offset[0] = 8;
  fixture.run(intent);
  EXPECT_EQ(fixture.board.units[1].start_count, 10U);
  fixture.run(fixture.launch(10));
  EXPECT_GT(fixture.board.units[0].start_count, 0U);
}

struct Value {
  bool is_buffer;
  uint32_t word;
};
constexpr Value buffer(uint32_t offset) { return {true, offset}; }
constexpr Value scalar(uint32_t word) { return {false, word}; }

struct Driver {
  uint32_t stride;
  uint32_t padding;  ///< What the bytes hold that the driver does not write.
  bool fills_global_size = false;
  uint32_t stale_word_at_128 = 0;  ///< If not 0, an earlier launch has left its block 128 bytes on.
};

/// Lays the arguments out as PoCL does, and returns the launch's fault. Without one, the registers were
/// right.
Fault fault_of(uint32_t table_stride, const Driver& driver, const std::vector<Value>& values) {
  UnitTable table = table_of(7, 1, {});
  table.settings.pointer_bytes = 8;
  table.settings.argument_stride = table_stride;
  for (Kernel& kernel = table.kernels[0]; const Value& each : values) {
    const uint32_t offset = 0x100 + 12 * kernel.argument_count;
    kernel.arguments[kernel.argument_count++] =
        each.is_buffer ? Argument{offset, 2, 0} : Argument{offset, 1, 4};
  }
  Fixture fixture(table);
  Intent intent = doomed({.kernel_id = 7});
  fixture.host.begin(intent);
  const uint32_t block = intent.block + 32;
  for (uint32_t offset = 0; offset < 0x400; offset += 4)
    store(fixture.board.data, block + offset, driver.padding, 4);
  if (driver.stale_word_at_128 != 0) {
    store(fixture.board.data, block + 96, 1, 4);
    store(fixture.board.data, block + 128, driver.stale_word_at_128, 8);
  }
  for (uint32_t index = 0, end = 0; const Value& each : values) {
    if (!each.is_buffer || each.word != 0) end = (end + driver.stride - 1) / driver.stride * driver.stride;
    store(fixture.board.data, block + end, each.word, each.is_buffer ? 8 : 4);
    store(intent.arguments[index++], 0, each.word, 8);
    end += each.is_buffer ? 8 : 4;
  }
  Packet packet = fixture.host.dispatch(intent, true);
  if (driver.fills_global_size) packet.words[3] = packet.words[4] = packet.words[5] = 1;
  fixture.run(intent, packet);
  const Fault fault = fault_in_time(fixture.time_at(intent, 16));
  EXPECT_EQ(fixture.board.start_count, fault == Fault::none ? 1U : 0U);
  return fault;
}

TEST(Arguments, AWrongStrideIsNamedWhateverThePaddingHolds) {
  for (const uint32_t padding : {0U, 0xA5A5A5A5U}) {
    for (const std::vector<Value>& values : {std::vector{buffer(0x4000), buffer(0x5000), buffer(0x6000)},
                                             {scalar(3), buffer(0x5000)},
                                             {buffer(0x4000), scalar(0), buffer(0x5000)}}) {
      EXPECT_EQ(fault_of(1, {128, padding}, values), Fault::wrong_argument_stride);
      EXPECT_EQ(fault_of(128, {1, padding}, values), Fault::wrong_argument_stride);
      EXPECT_EQ(fault_of(1, {1, padding}, values), Fault::none);
      EXPECT_EQ(fault_of(128, {128, padding}, values), Fault::none);
    }
  }
}

TEST(Arguments, AWrongStrideIsSeenEvenIfOnlyScalarsFollowTheFirstArgument) {
  const std::vector values{buffer(0x4000), scalar(5)};
  EXPECT_EQ(fault_of(1, {128, 0}, values), Fault::wrong_argument_stride);
  EXPECT_EQ(fault_of(128, {1, 0}, values), Fault::wrong_argument_stride);
  EXPECT_EQ(fault_of(128, {128, 0}, {buffer(0x4000), scalar(0), scalar(5)}), Fault::none);
  EXPECT_EQ(fault_of(1, {128, 0xA5A5A5A5, true}, values), Fault::wrong_argument_stride);
  EXPECT_EQ(fault_of(128, {128, 0xA5A5A5A5, true}, values), Fault::none);
  EXPECT_EQ(fault_of(1, {128, 0, true}, {buffer(0x4000)}), Fault::none);
}

TEST(Arguments, PackedZerosAndNullsAreNotTakenForAWrongStride) {
  for (const Driver& driver : {Driver{1, 0}, {1, 0xA5A5A5A5}, {1, 0, false, 0x7000}}) {
    EXPECT_EQ(fault_of(1, driver, {buffer(0x4000), scalar(0)}), Fault::none);
    EXPECT_EQ(fault_of(1, driver, {buffer(0x4000), buffer(0)}), Fault::none);
    EXPECT_EQ(fault_of(1, driver, {buffer(0), buffer(0x4004)}), Fault::none);
  }
}

TEST(Arguments, ANullBufferThatTookNoSlotFailsTheLaunchUnlessNothingMoved) {
  for (const uint32_t padding : {0U, 0xA5A5A5A5U}) {
    const Driver driver{128, padding};
    EXPECT_EQ(fault_of(128, driver, {buffer(0x4000), buffer(0), buffer(0x5000)}), Fault::null_buffer);
    EXPECT_EQ(fault_of(128, driver, {buffer(0x4000), buffer(0), scalar(5)}), Fault::null_buffer);
    EXPECT_EQ(fault_of(128, driver, {buffer(0), buffer(0x5000), scalar(5)}), Fault::none);
  }
  EXPECT_EQ(fault_of(128, {128, 0}, {buffer(0x4000), buffer(0)}), Fault::none);
  EXPECT_EQ(fault_of(128, {128, 0xA5A5A5A5}, {buffer(0x4000), buffer(0)}), Fault::null_buffer);
}

}  // namespace
}  // namespace clfit::test
