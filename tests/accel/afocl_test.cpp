// AFOCL's port runs instruction by instruction on a mock of that board, which refuses what the real one
// lacks.
#include <gmock/gmock.h>

#include <algorithm>
#include <memory>
#include <optional>

#include "../firmware/afocl_table.hpp"
#include "../firmware/fake_host.hpp"
#include "accel/board/rv32_core.hpp"
#include "io/file/input.hpp"
#include "support/property.hpp"

namespace clfit::test {
namespace {

class AfoclMock final : private accel::Rv32Core::Peripherals {
 public:
  AfoclMock() {
    board.resets_wired = false;
    host.connect();
    reset_core();
  }
  ~AfoclMock() override { EXPECT_STREQ(board.broken_rule, nullptr); }

  /// As the driver does before each launch, this loads the code alone. Local memory keeps nothing of use.
  void reset_core() {
    if (core_) note_memory_use();
    core_.emplace(static_cast<Peripherals&>(*this), ram, ram_bytes);
    core_->load(ram, std::vector(ram_bytes, paint));
    core_->load(ram, std::as_bytes(std::span(image_)));
    for (FakeUnit& unit : board.units) std::ranges::fill(unit.written, false);
  }

  /// Queues a launch with random arguments.
  Intent send(Intent intent) {
    host.begin(intent);
    for (int buffer = 0; buffer < 3; ++buffer) host.add_buffer(intent, 64 * draw(64U, 1000U));
    // The third buffer moves to external memory, which the units see above 4 GiB.
    store(board.data, intent.block + 40, 0x1040, 4);
    store(intent.arguments[2], 0, 0x8'0000'1040, 8);
    const auto scalar = std::bit_cast<std::array<std::uint8_t, 4>>(draw(0U, UINT32_MAX - 1));
    host.add_scalar(intent, scalar.data(), 4);
    board.expect(intent);
    host.send(host.dispatch(intent, true));
    return intent;
  }

  template <class Condition>
  void run_until(Condition is_met) {
    for (int left = 3'000'000; !is_met(); core_->step()) {
      if (--left == 0) throw std::runtime_error("the host would wait for ever");
    }
  }

  /// Returns the launch's finish time. No instruction runs after the one that writes the signal.
  std::uint64_t await(const Intent& intent) {
    run_until([&] { return board.data[intent.block / 4] == 1; });
    return join_words(board.data[intent.block / 4 + 4], board.data[intent.block / 4 + 5]);
  }

  const UnitTable& table = afocl_table<UnitTable>;
  FakeBoard board{table};
  FakeHost host{board};
  std::size_t most_local_bytes = 0;  ///< The deepest that the stack has been, up to the last reset.

 private:
  static constexpr std::uint32_t ram = 0x8000'0000;
  static constexpr std::uint32_t ram_bytes = 0x5000;
  static constexpr std::uint32_t queue = 0xA000'0000;
  static constexpr std::byte paint{0xC5};

  void note_memory_use() {
    const auto memory = core_->ram();
    if (!std::ranges::equal(memory.first(image_.size()), std::as_bytes(std::span(image_))))
      board.complain("the firmware has data among its code");
    const auto rest = memory.subspan(image_.size());
    const auto lowest = std::ranges::find_if(rest, [](std::byte byte) { return byte != paint; });
    most_local_bytes = std::max<std::size_t>(most_local_bytes, rest.end() - lowest);
    if (most_local_bytes > 4096) board.complain("the firmware left its 4 KiB of local memory");
  }

  /// Returns the queue's word at `address`, or null if that is on the bus.
  std::uint32_t* queue_word(std::uint32_t address) {
    if (address - 0x4000'0000 < 0x1'0000)
      board.complain("the control block or the host's view of the queue was used");
    if (address < queue) return nullptr;
    if (address - queue >= 256) board.complain("an access was behind the queue's 256 bytes");
    return &board.queue_word((address - queue) % 256);
  }

  std::uint32_t read(std::uint32_t address) override {
    const std::uint32_t* word = queue_word(address);
    return word != nullptr ? *word : board.read(address);
  }

  void write(std::uint32_t address, std::uint32_t value) override {
    board.fence();  // The core's accesses end in order.
    std::uint32_t* word = queue_word(address);
    if (word == nullptr) return board.write(address, value);
    *word = value;
  }

  void wait_for_interrupt() override { board.complain("the core has no interrupts"); }
  [[nodiscard]] std::uint64_t cycle() const override {
    throw std::runtime_error("the core has no cycle counter");
  }

  std::string image_ = io::read_file(CLFIT_AFOCL_IMAGE);
  std::optional<accel::Rv32Core> core_;
};

Intent random_range() {
  Intent intent{.kernel_id = 7, .dimensions = 2};
  for (std::size_t axis = 0; axis < 2; ++axis) {
    intent.local[axis] = draw(1U, 65535U);
    intent.groups[axis] = draw(2U, axis == 0 ? 40U : 3U);
    intent.offset[axis] = draw(0U, 1U << 31U);
  }
  return intent;
}

TEST(Afocl, LaunchesRunRightThoughTheCoreIsResetAtTheInstantOfEachSignal) {
  std::size_t local_bytes = 0;
  check_property(8, [&] {
    const auto mock = std::make_unique<AfoclMock>();
    for (std::uint32_t launch = 1; launch <= 7; ++launch) {
      RC_ASSERT(mock->await(mock->send(random_range())) == 0U);
      RC_ASSERT(mock->board.queue_word(48) == launch);
      mock->reset_core();
    }
    local_bytes = std::max(local_bytes, mock->most_local_bytes);
  });
  RecordProperty("local_bytes", static_cast<int>(local_bytes));
  EXPECT_THAT(local_bytes, testing::AllOf(testing::Gt(1000), testing::Lt(2048)));
}

TEST(Afocl, WithoutALogAFailureIsStillInTheTimestamps) {
  check_property(1, [] {
    const auto mock = std::make_unique<AfoclMock>();
    const auto fault_of = [&](Intent intent) {
      intent.may_fail = true;
      mock->reset_core();
      return fault_in_time(mock->await(mock->send(intent)));
    };
    EXPECT_EQ(fault_of({.kernel_id = 8}), Fault::unknown_kernel);
    EXPECT_EQ(fault_of({.kernel_id = 7, .local = {65535, 1, 1}, .groups = {65538, 1, 1}}),
              Fault::malformed_range);
    mock->board.duration = [](FakeBoard&, std::uint32_t) { return UINT32_MAX; };
    EXPECT_EQ(fault_of({.kernel_id = 7}), Fault::unit_timeout);
    mock->reset_core();
  });
}

TEST(Afocl, AResetDuringALaunchFailsItOnceItsUnitsAreIdleAndRepeatsNoGroup) {
  check_property(20, [] {
    const auto mock = std::make_unique<AfoclMock>();
    FakeBoard& board = mock->board;
    board.longest_group = 3000;
    Intent intent = random_range();
    intent.may_fail = true;
    intent = mock->send(intent);
    const std::uint32_t start_count = draw(1U, 4U);
    mock->run_until([&] { return board.start_count == start_count; });
    mock->reset_core();
    RC_ASSERT(fault_in_time(mock->await(intent)) == Fault::interrupted);
    RC_ASSERT(board.start_count == start_count);
    RC_ASSERT(!board.units[0].active() && !board.units[1].active());
    mock->reset_core();
    RC_ASSERT(mock->await(mock->send(random_range())) == 0U);
  });
}

}  // namespace
}  // namespace clfit::test
