#include "accel/table/table.hpp"

#include "samples.hpp"
#include "support/findings.hpp"

namespace clfit::test {
namespace {

using namespace accel;

/// A table of version 1, which every later release must read.
constexpr const char* stored_table = R"({
  "format": "clfit-unit-table", "version": 1,  // Comments are allowed.
  "board": {"address": "0x400000000", "scheduler_address": "0x40000000", "data_offset": 65536,
            "data_bytes": "64KiB", "unit_data_address": 0, "external_address": "0x60000000",
            "external_bytes": "0x1000", "absolute_addresses": true, "pointer_bytes": 8, "argument_stride": 128,
            "queue_slots": 3, "clock_hertz": 250e6, "timeout_cycles": 5000},
  "kernels": [
    {"name": "scale", "id": 90, "protocol": "ap_ctrl_chain", "built_in": true, "whole_range": true,
     "local_size": [4, 2, 1], "range_registers": {"work_dim": "0x10", "global_id_z": "0x18"},
     "arguments": [{"name": "in", "type": "const float*", "register": "0x20", "bits": 32},
                   {"name": "unused", "type": "long", "bytes": 8},
                   {"name": "gain", "type": "short", "bytes": 2, "register": "0x28", "bits": 16}],
     "units": ["0x43c00000", "0x43c10000"]}]})";

TEST(UnitTable, EverySettingReachesTheFirmwareAndSurvivesWriting) {
  const HostUnitTable first = parse_table(stored_table, "t.json");
  for (const HostUnitTable& table : {first, parse_table(table_json(first), "again.json")}) {
    const firmware::LoadedTable packed = to_firmware(table);
    const firmware::Settings& settings = packed.settings;
    EXPECT_THAT(settings.control, testing::FieldsAre(0x4'0000'0000, 0x4000'0000, 0x2000 + 4 * 64));
    EXPECT_THAT(settings.data, testing::FieldsAre(0x4'0001'0000, 0x4001'0000, 65536));
    EXPECT_THAT(settings,
                testing::FieldsAre(testing::_, testing::_, testing::FieldsAre(0x6000'0000, 0x6000'0000, 4096),
                                   0, 5000, 3, 4 << 16, 128, 8, 1, 0, 0));
    EXPECT_EQ(packed.unit_count, 2U);
    EXPECT_EQ(packed.units[1].address, 0x43C1'0000U);
    const auto& kernel = packed.kernels[0];
    EXPECT_TRUE(kernel.id == 90 && kernel.protocol == Protocol::ap_ctrl_chain && kernel.whole_range);
    EXPECT_THAT(kernel.required_local_size, testing::ElementsAre(4, 2, 1));
    EXPECT_EQ(kernel.range_registers[firmware::value::work_dim], 0x10);
    EXPECT_EQ(kernel.range_registers[firmware::value::global_id + 2], 0x18);
    EXPECT_THAT(std::vector(kernel.arguments, kernel.arguments + kernel.argument_count),
                testing::ElementsAre(testing::FieldsAre(0x20, 1, 0), testing::FieldsAre(0, 0, 8),
                                     testing::FieldsAre(0x28, 1, 2)));
    EXPECT_EQ(driver_parameters(table), "0x400000000,clfit-scheduler,90,65535");
  }
}

TEST(UnitTable, ExternalMemoryMayReachPastFourGiB) {
  HostUnitTable table = example_table("delay", 1);
  for (const char* setting : {"absolute_addresses=true", "external_address=0xc0000000",
                              "external_bytes=16GiB", "unit_external_address=0x800000000"})
    set_board_setting(table.board, setting);
  const firmware::Settings settings = to_firmware(parse_table(table_json(table), "t.json")).settings;
  EXPECT_THAT(settings.external, testing::FieldsAre(0xC000'0000, 0xC000'0000, 1U << 30U));
  EXPECT_EQ(settings.high_external_bytes, 15ULL << 30U);
  EXPECT_EQ(settings.unit_external_shift, 0x7'4000'0000U);

  for (const auto& [setting, mention] : {std::pair{"pointer_bytes=4", "past 4 GiB"},
                                         {"external_address=0x40000000", "overlaps"},
                                         {"unit_external_address=0xffffffff00000000", "ends past"}}) {
    HostUnitTable wrong = table;
    set_board_setting(wrong.board, setting);
    expect_finding("bad-unit-table", {mention}, [&] { check_table(wrong); });
  }
}

TEST(UnitTable, AnExternalAddressIsKeptUntilItsSizeIsGiven) {
  HostUnitTable table = example_table("delay", 1);
  set_board_setting(table.board, "external_address=0x1000");
  EXPECT_EQ(parse_table(table_json(table), "t.json").board.external_address, 0x1000U);
}

TEST(UnitTable, EachMistakeIsRefusedByName) {
  struct Mistake {
    std::string old, replacement, mention;
  };
  for (const Mistake& mistake : std::vector<Mistake>{
           {"\"version\": 1", "\"version\": 2", "version 2"},
           {"clfit-unit-table", "profile", "format is \"profile\""},
           {"\"0x43c00000\"", "0x43c00000", "need quotes"},
           {"queue_slots", "queue_slot", "unknown key \"queue_slot\""},
           {"work_dim", "group_idx", "group_id_x"},
           {"\"id\": 90,", "", "kernels[0] has no \"id\""},
           {"\"id\": 90,", R"("id": 90, "id": 10,)", "\"id\" is given twice"},
           {"\"id\": 90", "\"id\": -1", "kernels[0].id is \"-1\""},
           {"\"id\": 90", "\"id\": 65535", "the id of kernel \"scale\" is 65535"},
           {"ap_ctrl_chain", "ap_ctrl_none", "ap_ctrl_hs or ap_ctrl_chain"},
           {"\"scale\"", "\"../scale\"", "not a kernel name"},
           {"\"gain\"", R"("gain\n#error")", "plain name"},
           {"[4, 2, 1]", "[4, 2]", "three sizes"},
           {"[4, 2, 1]", "[4, 0, 1]", "a local size"},
           {"[4, 2, 1]", "[[[[[[[[[4]]]]]]]]]", "nests deeper"},
           {"\"0x18\"", "\"0x20\"", "overlaps register global_id_z"},
           {"\"0x18\"", "\"0x8\"", "overlaps the control block"},
           {"\"0x18\"", "\"0x0\"", "from 0x10 on"},
           {"\"0x18\"", "\"0x1a\"", "multiple of 4"},
           {"\"0x18\"", "\"018\"", "a whole number"},
           {"\"0x18\"", "\"0xfffffffffffffffc\"", "ends past 0x10000"},
           {"\"bits\": 16", "\"bits\": 64", "2 bytes, but its register has 64 bits"},
           {"\"bits\": 16", "\"bits\": 32", "2 bytes, but its register has 32 bits"},
           {R"("short", "bytes": 2)", R"("float", "bytes": 4)", "4 bytes, but its register has 16 bits"},
           {"\"short\"", "\"float\"", "has type float and 2 bytes"},
           {"global_id_z", "group_id_z", "register group_id_z, so one start runs one work-group"},
           {"\"id\": 90", "\"id\": 9",
            "pocl.abs.f32(float*, float*), but kernel \"scale\" takes (const float*, long, short)"},
           {"\"id\": 90", R"("id": 90, "second_interface": "0x20")", "overlaps"},
           {"\"id\": 90", R"("id": 90, "second_interface": "0x1002")", "multiple of 4"},
           {"\"id\": 90", R"("id": 90, "second_interface": "0xfffffffffffffff0")",
            "the offset of the second interface"},
           {", \"bits\": 16", "", "both or neither"},
           {", \"bytes\": 8", "", "give \"bytes\" for a scalar"},
           {"0x43c10000", "0x43c00020", "overlaps a unit"},
           {"0x43c10000", "0x40010000", "overlaps the board's memory"},
           {R"("0x43c00000", "0x43c10000")", "", "the number of units is 0"},
           {R"("scheduler_address": "0x40000000",)", "", "ends past 0x100000000"},
           {"\"unit_data_address\": 0,", "", "register of 32 bits"},
           {"\"unit_data_address\": 0", "\"unit_data_address\": 3", "multiple of 4"},
           {"\"unit_data_address\": 0", R"("unit_data_address": "0xffffffffffffff00")", "ends past"},
           {"\"pointer_bytes\": 8", "\"pointer_bytes\": 4", "past 4 GiB"},
           {"\"absolute_addresses\": true", "\"absolute_addresses\": false", "relative addresses"},
           {"\"queue_slots\": 3", "\"queue_slots\": 1000", "data_offset is 65536"},
           {"\"timeout_cycles\": 5000", "\"timeout_cycles\": 0", "timeout_cycles is 0"},
           {"\"argument_stride\": 128", "\"argument_stride\": 4", "PoCL 7.2"}}) {
    SCOPED_TRACE(mistake.replacement);
    expect_finding("bad-unit-table", {"t.json", mistake.mention},
                   [&] { parse_table(replaced(stored_table, mistake.old, mistake.replacement), "t.json"); });
  }
}

TEST(UnitTable, BuildsOfOneKernelShareItsIdAndMustAgree) {
  HostUnitTable table = example_table("delay", 2);
  add_kernel(table, example_kernel("filter3x3"), 1);
  add_kernel(table, example_kernel("delay"), 1);
  table.kernels[2].protocol = Protocol::ap_ctrl_chain;
  check_table(table);
  EXPECT_EQ(table.kernels[0].id, table.kernels[2].id);
  EXPECT_NE(table.kernels[0].id, table.kernels[1].id);

  table.kernels[2].arguments.pop_back();
  expect_finding("bad-unit-table", {"two builds of kernel \"delay\""}, [&] { check_table(table); });
  table.kernels[2].name = "other";
  expect_finding("bad-unit-table", {"\"delay\" and \"other\""}, [&] { check_table(table); });
  expect_finding("bad-unit-table", {"33", "at most 32"}, [&] { check_table(example_table("delay", 33)); });
}

}  // namespace
}  // namespace clfit::test
