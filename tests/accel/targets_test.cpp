// Simulated cycles repeat exactly, so the scheduler's targets can be tests.
#include <gmock/gmock.h>

#include <cstdio>

#include "accel/board/benchmark.hpp"
#include "accel/board/rv32_core.hpp"
#include "io/file/input.hpp"

namespace clfit::test {
namespace {

using namespace accel;

double as_ratio(std::uint64_t top, std::uint64_t bottom) {
  return static_cast<double>(top) / static_cast<double>(bottom);
}

TEST(Targets, EightUnitsAreAtLeastSevenAndAHalfTimesOne) {
  const Workload workload{{512, 1, 1}, 2000, 2000};
  EXPECT_GE(
      as_ratio(measure_workload(workload, 1).activity.cycles, measure_workload(workload, 8).activity.cycles),
      7.5);
}

TEST(Targets, UnevenGroupsEndWithinFivePercentOfIdealAtSixtyInstructionsEach) {
  for (const Workload& workload : {Workload{{4096, 1, 1}, 500, 4000}, Workload{{16, 16, 16}, 500, 4000}}) {
    const auto [activity, work_cycles] = measure_workload(workload, 8);
    EXPECT_THAT(as_ratio(8 * activity.cycles, work_cycles),
                testing::AllOf(testing::Gt(1), testing::Le(1.05)));
    EXPECT_LE(activity.instruction_count, 60U * 4096);
  }
}

TEST(Targets, EightUnitsAreWithinFourPercentOfIdealOnLongLaunches) {
  for (const Workload& workload : {Workload{{4096, 1, 1}, 2000, 2000}, Workload{{4096, 1, 1}, 500, 4000}}) {
    const auto [activity, work_cycles] = measure_workload(workload, 8);
    EXPECT_LE(as_ratio(8 * activity.cycles, work_cycles), 1.04);
  }
}

TEST(Targets, EightUnitsAreSixTimesOneOnGroupsOfTwoHundredCycles) {
  const Workload workload{{4096, 1, 1}, 200, 200};
  EXPECT_GE(
      as_ratio(measure_workload(workload, 1).activity.cycles, measure_workload(workload, 8).activity.cycles),
      6);
}

#ifdef CLFIT_QEMU_COMMAND

/// The two devices of QEMU's virt machine that the scenarios use.
struct SerialPortAndStop : Rv32Core::Peripherals {
  std::uint32_t read(std::uint32_t /*address*/) override { return 0; }
  void write(std::uint32_t address, std::uint32_t word) override {
    if (address == 0x1000'0000) text += static_cast<char>(word);
    stopped = address != 0x1000'0000;
  }
  void wait_for_interrupt() override {}
  [[nodiscard]] std::uint64_t cycle() const override { return 0; }

  std::string text;
  bool stopped = false;
};

TEST(Rv32Core, ItAgreesWithQemuToTheInstruction) {
  std::string from_qemu(200, '\0');
  FILE* qemu = popen(CLFIT_QEMU_COMMAND " < /dev/null", "r");
  ASSERT_NE(qemu, nullptr);
  from_qemu.resize(std::fread(from_qemu.data(), 1, from_qemu.size(), qemu));
  ASSERT_EQ(pclose(qemu), 0);
  ASSERT_THAT(from_qemu, testing::EndsWith(" instructions\n"));

  SerialPortAndStop machine;
  Rv32Core core(machine, 0x8000'0000, 0x10'0000);
  const std::string image = io::read_file(CLFIT_SCENARIOS_IMAGE);
  core.load(0x8000'0000, std::as_bytes(std::span(image)));
  while (!machine.stopped) core.step();
  EXPECT_EQ(machine.text, from_qemu);
}

#endif

}  // namespace
}  // namespace clfit::test
