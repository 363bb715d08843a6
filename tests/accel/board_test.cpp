#include "accel/board/board.hpp"

#include <algorithm>
#include <cstring>
#include <random>

#include "accel/board/benchmark.hpp"
#include "accel/board/direct_host.hpp"
#include "accel/board/rtl/rtl_units.hpp"
#include "firmware/error_log.hpp"
#include "samples.hpp"
#include "support/findings.hpp"

namespace clfit::test {
namespace {

using namespace accel;
using firmware::Fault;
using Words = std::vector<std::uint32_t>;
using Pixels = std::vector<std::uint8_t>;

template <class Element>
std::vector<Element> random_elements(std::size_t count, unsigned seed) {
  std::mt19937 random(seed);
  std::vector<Element> elements(count);
  for (Element& element : elements) element = static_cast<Element>(random());
  return elements;
}

struct Simulation {
  /// Without `make_unit`, the units are the examples' Verilog.
  explicit Simulation(const HostUnitTable& table, const MakeUnit& make_unit = {},
                      const MemoryTiming& timing = {})
      : rtl(make_unit ? std::vector<std::string>{} : std::vector<std::string>{CLFIT_EXAMPLES_DIR "/verilog"},
            table, {}),
        board(table, make_unit ? make_unit : [&](const UnitSetup& setup) { return rtl.make(setup); },
              {.memory_timing = timing}) {}

  template <class Element>
  std::uint64_t put(const std::vector<Element>& elements) {
    return host.upload(std::as_bytes(std::span(elements)));
  }

  template <class Vector>
  Vector get(std::uint64_t pointer, std::size_t count) {
    Vector elements(count);
    std::memcpy(elements.data(), host.memory_at(pointer).data(), std::span(elements).size_bytes());
    return elements;
  }

  Fault run(std::string_view kernel, const DirectRange& range, const std::vector<std::uint64_t>& arguments) {
    return firmware::fault_in_time(host.run(kernel, range, arguments));
  }

  RtlUnits rtl;
  Board board;
  DirectHost host{board};
};

TEST(Board, FourUnitsAddAThreeDimensionalRangeWithAnOffsetUnderEverySetting) {
  for (unsigned choice = 0; choice < 8; ++choice) {
    HostUnitTable table = example_table("vector_add", 4);
    table.board.absolute_addresses = (choice & 1U) != 0;
    table.board.pointer_bytes = (choice & 2U) != 0 ? 4 : 8;
    table.board.argument_stride = (choice & 4U) != 0 ? 128 : 1;
    Simulation simulation(table);
    const Words a = random_elements<std::uint32_t>(4000, 1);
    const Words b = random_elements<std::uint32_t>(4000, 2);
    Words wanted(4000, 0xDEADBEEF);
    const std::uint64_t out = simulation.put(wanted);
    EXPECT_EQ(simulation.run("vector_add", {.groups = {3, 4, 2}, .local = {8, 3, 4}, .offset = {7, 5, 2}},
                             {simulation.put(a), simulation.put(b), out}),
              Fault::none);
    for (std::size_t item = 0; item < std::size_t{24} * 12 * 8; ++item) {
      const std::size_t index = item + (2 * 12 + 5) * std::size_t{24} + 7;
      wanted[index] = a[index] + b[index];
    }
    EXPECT_EQ(simulation.get<Words>(out, 4000), wanted);
    for (const UnitActivity& unit : simulation.board.activity().units) EXPECT_GT(unit.start_count, 2U);
  }
}

TEST(Board, ChainedUnitsFilterPartOfAnImage) {
  constexpr int width = 37;
  constexpr int height = 29;
  Simulation simulation(example_table("filter3x3", 3));
  const Pixels image = random_elements<std::uint8_t>(std::size_t{width} * height, 3);
  Pixels wanted(image.size(), 0xEE);
  const std::uint64_t out = simulation.put(wanted);
  EXPECT_EQ(simulation.run("filter3x3", {.groups = {5, 4, 1}, .local = {8, 8, 1}, .offset = {3, 0, 0}},
                           {simulation.put(image), out, width, height}),
            Fault::none);
  const auto row_sum = [&](int x, int y) {
    const auto at = [&](int column) {
      return image[std::clamp(y, 0, height - 1) * width + std::clamp(column, 0, width - 1)];
    };
    return at(x - 1) + 2 * at(x) + at(x + 1);
  };
  for (int y = 0; y < height; ++y) {
    for (int x = 3; x < width; ++x)
      wanted[y * width + x] = (row_sum(x, y - 1) + 2 * row_sum(x, y) + row_sum(x, y + 1) + 8) / 16;
  }
  EXPECT_EQ(simulation.get<Pixels>(out, wanted.size()), wanted);
}

TEST(Board, AWholeRangeUnitIsStartedOnce) {
  Simulation simulation(example_table("copy_bytes", 2));
  Pixels bytes = random_elements<std::uint8_t>(1001, 4);
  const std::uint64_t out = simulation.put(Pixels(1004, 0xEE));
  simulation.run("copy_bytes", {.groups = {143, 1, 1}, .local = {7, 1, 1}}, {simulation.put(bytes), out});
  bytes.resize(1004, 0xEE);
  EXPECT_EQ(simulation.get<Pixels>(out, 1004), bytes);
  EXPECT_EQ(simulation.board.activity().start_count(), 1U);
}

HostUnitTable mixed_delay_table() {
  HostUnitTable table = example_table("delay", 2);
  add_kernel(table, example_kernel("delay"), 2);
  table.kernels[1].protocol = Protocol::ap_ctrl_chain;
  return table;
}

TEST(Board, BothProtocolsShareALaunchOfVeryShortGroupsAndEveryBusyCycleIsCounted) {
  Simulation simulation(mixed_delay_table(), make_delay_unit);
  Words cycles = random_elements<std::uint32_t>(600, 5);
  std::uint64_t total_cycles = 0;
  for (std::uint32_t& each : cycles) total_cycles += each = 7 + each % 400;
  const std::uint64_t runs = simulation.put(Words(600));
  EXPECT_EQ(simulation.run("delay", {.groups = {10, 6, 10}}, {simulation.put(cycles), runs}), Fault::none);
  EXPECT_EQ(simulation.get<Words>(runs, 600), Words(600, 1));
  std::uint64_t busy_cycles = 0;
  for (const UnitActivity& unit : simulation.board.activity().units) busy_cycles += unit.busy_cycles;
  EXPECT_EQ(busy_cycles, total_cycles);
  EXPECT_LT(simulation.board.activity().cycles, 600U * 200) << "an interrupt was lost";
}

TEST(Board, AUnitThatOverrunsItsTimeNeverWritesAfterwards) {
  HostUnitTable table = example_table("delay", 4);
  table.board.timeout_cycles = 1000;
  Simulation simulation(table);
  const std::uint64_t late_runs = simulation.put(Words(4));
  EXPECT_EQ(simulation.run("delay", {.groups = {4, 1, 1}},
                           {simulation.put(Words{10, 200'000, 10, 200'000}), late_runs}),
            Fault::unit_timeout);
  const std::uint64_t runs = simulation.put(Words(800));
  EXPECT_EQ(simulation.run("delay", {.groups = {800, 1, 1}}, {simulation.put(Words(800, 900)), runs}),
            Fault::none);
  EXPECT_EQ(simulation.get<Words>(runs, 800), Words(800, 1));
  EXPECT_EQ(simulation.get<Words>(late_runs, 4), (Words{1, 0, 1, 0}));
  const Activity activity = simulation.board.activity();
  EXPECT_GT(activity.cycles, 250'000U);
  ASSERT_EQ(activity.errors.size(), 2U);
  EXPECT_THAT(activity.errors[1].message,
              testing::HasSubstr("unit 3 did not finish in time; it was last given group (3, 0, 0)"));
}

TEST(Board, ARangeThatLeavesMemoryIsStoppedAndReported) {
  Simulation simulation(example_table("vector_add", 2));
  const std::uint64_t buffer = simulation.put(Words(64));
  EXPECT_EQ(simulation.run("vector_add",
                           {.groups = {1U << 24U, 1, 1}, .local = {64, 1, 1}, .offset = {1U << 20U, 0, 0}},
                           {buffer, buffer, buffer}),
            Fault::unit_outside_memory);
  EXPECT_EQ(simulation.run("vector_add", {.local = {64, 1, 1}}, {buffer, buffer, 1U << 30U}),
            Fault::address_outside_memory);
  EXPECT_THAT(simulation.board.activity().errors.back().message, testing::HasSubstr("argument 2 (out)"));
  EXPECT_EQ(simulation.run("vector_add", {.local = {64, 1, 1}}, {buffer, buffer, buffer}), Fault::none);
}

TEST(Board, AUnitOfTheOtherProtocolIsFoundOutAtItsFirstGroup) {
  HostUnitTable table = example_table("delay", 1);
  table.kernels[0].protocol = Protocol::ap_ctrl_chain;
  Simulation delay(table);
  expect_finding("bad-rtl", {"a read clears its ap_done"}, [&] {
    delay.run("delay", {}, {delay.put(Words(1)), delay.put(Words(1))});
  });
  table = example_table("filter3x3", 1);
  table.kernels[0].protocol = Protocol::ap_ctrl_hs;
  Simulation filter(table);
  expect_finding("bad-rtl", {"a read does not clear its ap_done"}, [&] {
    filter.run("filter3x3", {.local = {8, 8, 1}}, {filter.put(Words(1)), filter.put(Words(1)), 1, 1});
  });
}

TEST(Board, TheUnitsWorthBuildingAreThoseThatRealRunsShow) {
  constexpr std::size_t count = 12'288;
  const Words numbers = random_elements<std::uint32_t>(count, 6);
  const auto activity_of = [&](std::uint64_t unit_count) {
    Simulation simulation(example_table("vector_add", unit_count), {},
                          {.bytes_per_second = 400'000'000, .latency_cycles = 100});
    const std::uint64_t buffer = simulation.put(numbers);
    simulation.run("vector_add", {.groups = {count / 64, 1, 1}, .local = {64, 1, 1}},
                   {buffer, buffer, buffer});
    return simulation.board.activity();
  };
  const auto cycles_of = [&](std::uint64_t unit_count) {
    return static_cast<double>(activity_of(unit_count).cycles);
  };
  const Activity one = activity_of(1);
  const Activity eight = activity_of(8);
  EXPECT_EQ(one.units[0].traffic.read_bytes, 8 * count);
  EXPECT_EQ(one.units[0].traffic.written_bytes, 4 * count);
  EXPECT_EQ(one.units[0].traffic.stall_cycles, 0U);
  EXPECT_GT(eight.units[0].traffic.stall_cycles, eight.cycles / 4);
  EXPECT_GT(eight.cycles, 3 * count) << "memory moves 4 bytes a cycle";
  for (const Activity& activity : {one, eight}) {
    const UnitCountEstimate& estimate = activity.estimates.at(0);
    EXPECT_EQ(estimate.limit, UnitLimit::memory);
    EXPECT_NEAR(estimate.cycles[0], one.cycles, one.cycles / 10.0);
    EXPECT_NEAR(estimate.cycles[7], eight.cycles, eight.cycles / 10.0);
    EXPECT_LT(cycles_of(estimate.worthwhile_unit_count), 1.2 * static_cast<double>(eight.cycles));
    EXPECT_GT(cycles_of(estimate.worthwhile_unit_count - 1), 1.1 * static_cast<double>(eight.cycles));
  }
}

TEST(Board, ATableThatItCannotSimulateIsRefused) {
  HostUnitTable table = example_table("delay", 1);
  table.kernels[0].name = "mine";
  expect_finding("no-simulated-unit",
                 {"\"mine\"", "copy_bytes, delay, filter3x3, vector_add.", "--rtl", "--source"},
                 [&] { Simulation{table}; });
  table.kernels[0].name = "delay";
  table.kernels[0].arguments[1].register_offset = 0x60;
  expect_finding("bad-rtl", {"no register at 0x60, where the table has runs"}, [&] { Simulation{table}; });
  table.kernels[0].range_registers = {};
  table.kernels[0].arguments[0].register_offset = 0x70;
  expect_finding("bad-rtl", {"no register at 0x70, where the table has cycles"}, [&] { Simulation{table}; });
  table = example_table("delay", 1);
  table.kernels[0].unit_addresses = {0x8000'1000};
  expect_finding("bad-unit-table", {"0x80001000"}, [&] { Simulation{table}; });
}

}  // namespace
}  // namespace clfit::test
