// What the elements of overwrite() hold if the kernel skips them.
#include "base/bytes.hpp"
#include "exec/engine_state.hpp"
#include "two_cpus.hpp"

namespace clfit::test {
namespace {

std::vector<int> every_third(int written, int skipped) {
  std::vector<int> elements(raised_items, skipped);
  for (std::size_t index = 0; index < elements.size(); index += 3) elements[index] = written;
  return elements;
}

/// Leaves a secret in the engine's idle buffers and staging slots, and in freed host memory.
void leave_secret(const Kernel& kernel) {
  const std::vector<int> secret(raised_items, 4242);
  std::vector<int> copy(raised_items, 4242);
  kernel.run(raised_range, in(secret, ids::x), inout(copy, ids::x), 1);
}

void expect_zeros_where_skipped(const Engine& engine) {
  const Kernel kernel = raise_kernel(engine);
  const std::vector<int> from(raised_items, 7);
  std::vector<int> to(raised_items, -1);
  leave_secret(kernel);
  kernel.run(raised_range, in(from, ids::x), overwrite(to, ids::x), 3);
  EXPECT_TRUE(to == every_third(8, 0));

  to.assign(raised_items, -1);
  leave_secret(kernel);
  kernel.run(raised_range, in(from, ids::x), overwrite(to), 3);
  EXPECT_TRUE(to == every_third(8, 0)) << "whole";

  to = from;
  leave_secret(kernel);
  kernel.run(raised_range, in(to, ids::x), overwrite(to, ids::x), 3);
  EXPECT_TRUE(to == every_third(8, 0)) << "over its input";
}

TEST(Overwrite, SkippedElementsAreZerosHoweverTheJobRuns) {
  for (const std::uint64_t memory_bytes : {96_KiB, 1_MiB}) {
    for (const EngineOptions& options : each_way_to_run({.memory_bytes = memory_bytes}))
      expect_zeros_where_skipped(Engine(options));
  }
  const Engine staging({.device = "cpu", .memory_bytes = 96_KiB, .transfer = Transfer::copy});
  device_state(staging).staging = {.bytes_until_worthwhile = 0};
  expect_zeros_where_skipped(staging);
}

TEST(Overwrite, AVerifiedRunGivesTheSameZeros) {
  std::vector<int> numbers(raised_items, 7);
  raise_kernel(Engine({.device = "cpu"}))
      .bind(raised_range, in(numbers, ids::x), overwrite(numbers, ids::x), 3)
      .verify();
  EXPECT_TRUE(numbers == every_third(8, 0));
}

TEST(Overwrite, UploadsNothingAndLeavesADeviceArrayItsOwnValues) {
  const Engine engine({.device = "cpu", .transfer = Transfer::copy});
  const Kernel kernel = raise_kernel(engine);
  leave_secret(kernel);
  const DeviceArray<int> from(engine, raised_items);
  std::vector<int> to(raised_items, -1);
  const DeviceArray resident(engine, to);
  EXPECT_EQ(kernel.run(raised_range, in(from, ids::x), overwrite(to, ids::x), 3).uploaded_bytes, 0U);
  EXPECT_TRUE(to == every_third(1, 0));
  kernel.run(raised_range, in(from, ids::x), overwrite(resident, ids::x), 3);
  EXPECT_TRUE(resident.read() == every_third(1, -1));
}

}  // namespace
}  // namespace clfit::test
