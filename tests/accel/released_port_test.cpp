// The port of 0.1.0's manual, built by that manual's command with a header that 0.1.0 wrote, runs instruction
// by instruction on a fake board.
#include <gmock/gmock.h>

#include <algorithm>
#include <memory>

#include "../firmware/fake_host.hpp"
#include "accel/board/rv32_core.hpp"
#include "io/file/input.hpp"
// The table comes after the scheduler's own headers.
#include "../firmware/embedded_by_0_1_0.inc"

namespace clfit::test {
namespace {

struct ReleasedPortBus final : accel::Rv32Core::Peripherals {
  static constexpr std::uint32_t counter_address = 0x41C0'0008;

  std::uint32_t read(std::uint32_t address) override {
    return address == counter_address ? board.cycles() : board.read(address);
  }
  void write(std::uint32_t address, std::uint32_t word) override {
    board.fence();  // The core's accesses end in order.
    board.write(address, word);
  }
  void wait_for_interrupt() override { board.complain("the port has no interrupts"); }
  [[nodiscard]] std::uint64_t cycle() const override { return board.now; }

  FakeBoard board{clfit_unit_table};
  FakeHost host{board};
};

TEST(ReleasedPort, ItRunsLaunchesAndFailsABadOneWithinItsMemory) {
  constexpr std::uint32_t ram = 0x8000'0000;
  constexpr std::uint32_t ram_bytes = 0x8000;
  constexpr std::byte paint{0xC5};
  const auto bus = std::make_unique<ReleasedPortBus>();
  const std::string image = io::read_file(CLFIT_RELEASED_PORT_IMAGE);
  accel::Rv32Core core(*bus, ram, ram_bytes);
  core.load(ram, std::vector(ram_bytes, paint));
  core.load(ram, std::as_bytes(std::span(image)));
  FakeBoard& board = bus->board;
  board.longest_group = 500;
  bus->host.connect();

  for (const std::uint32_t id : {4097U, 5U, 4097U}) {
    Intent intent{
        .kernel_id = id, .dimensions = 3, .local = {4, 3, 2}, .groups = {50, 3, 2}, .offset = {1, 2, 3}};
    intent.may_fail = id == 5;
    bus->host.begin(intent);
    for (const std::uint32_t offset : {0x1000, 0x1400, 0x1800}) bus->host.add_buffer(intent, offset);
    board.expect(intent);
    bus->host.send(bus->host.dispatch(intent, true));
    for (int left = 1'000'000; board.queue_word(48) != board.queue_word(40); core.step())
      ASSERT_GT(--left, 0);
  }
  EXPECT_STREQ(board.broken_rule, nullptr);
  EXPECT_EQ(board.start_count, 600U);
  EXPECT_EQ(bus->host.error_count(), 1U);

  // Nothing on that board would stop a stack that grew into the table.
  const auto rest = core.ram().subspan(image.size());
  const auto spare_bytes =
      std::ranges::find_if(rest, [&](std::byte byte) { return byte != paint; }) - rest.begin();
  RecordProperty("spare_bytes", static_cast<int>(spare_bytes));
  EXPECT_GE(spare_bytes, 512);
}

}  // namespace
}  // namespace clfit::test
