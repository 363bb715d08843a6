// Jobs that copy their windows in the host's memory hold a few small steps, and keep their bits.
#include <numeric>
#include <random>

#include "base/bytes.hpp"
#include "exec/engine_state.hpp"
#include "support/scenarios.hpp"
#include "two_cpus.hpp"

namespace clfit::test {
namespace {

constexpr std::uint64_t small_step_bytes = 64_KiB;

/// With `step_bytes` of zero, an engine that cuts no job to spare memory.
Engine engine_with_steps(const EngineOptions& options, std::uint64_t step_bytes) {
  Engine engine(options);
  device_state(engine).budget.copied_step_bytes = step_bytes;
  return engine;
}

/// `job` updates the array that it is given.
void expect_small_steps(std::size_t elements, std::uint64_t most_bytes,
                        const std::function<Report(const Engine&, std::vector<float>&)>& job) {
  const std::vector<float> first = random_floats(elements, 5);
  std::vector<float> expected = first;
  const Report uncut = job(engine_with_steps({.device = "cpu"}, 0), expected);
  ASSERT_EQ(uncut.slices, 1U);
  ASSERT_GT(uncut.peak_device_bytes, 2 * most_bytes);
  for (const EngineOptions& options : each_way_to_run()) {
    SCOPED_TRACE(options.device + (options.timeout_seconds > 0 ? ", timeout" : ""));
    std::vector<float> output = first;
    EXPECT_LE(job(engine_with_steps(options, small_step_bytes), output).peak_device_bytes, most_bytes);
    EXPECT_TRUE(output == expected);
  }
}

TEST(HostCopies, OfAnUpdateInPlaceAreSmall) {
  expect_small_steps(1 << 19, 4 * small_step_bytes, update_in_place);
}

TEST(HostCopies, OfAnUpdateWithAWholeOutputAreSmall) {
  expect_small_steps(1 << 19, 4 * small_step_bytes, [](const Engine& engine, std::vector<float>& numbers) {
    const Kernel kernel(engine,
                        "kernel void k(global float* a, global int* count) {"
                        "  a[get_global_id(0)] *= 3; atomic_inc(count); }");
    std::vector<int> count{5};
    Report report =
        kernel.run({.global = {numbers.size()}, .local = {64}}, inout(numbers, ids::x), inout(count));
    EXPECT_EQ(count[0], 5 + std::ssize(numbers));
    return report;
  });
}

TEST(HostCopies, OfAnUpdateWithOneWorkItemForEachRowAreSmall) {
  constexpr std::size_t rows = 2048;
  constexpr std::size_t columns = 8192;
  const Engine engine = engine_with_steps({.device = "cpu"}, 1_MiB);
  const Kernel running_sum(engine,
                           "kernel void k(global int* a, int n) {"
                           "  a += get_global_id(0) * n; for (int i = 1; i < n; ++i) a[i] += a[i - 1]; }");
  std::vector<int> numbers(rows * columns);
  std::mt19937 random(3);
  for (int& number : numbers) number = static_cast<int>(random() % 100);
  std::vector<int> expected(numbers.size());
  for (std::size_t start = 0; start < numbers.size(); start += columns)
    std::partial_sum(&numbers[start], &numbers[start] + columns, &expected[start]);

  const Report report =
      running_sum.run({.global = {rows}}, inout(numbers, ids::x).shaped({rows, columns}), columns);
  EXPECT_TRUE(numbers == expected);
  // Up to four steps are in flight, and each has up to 2 MiB for each compute unit.
  EXPECT_LE(report.peak_device_bytes, 8_MiB * engine.device().limits.compute_units);
}

TEST(HostCopies, OfASparseProductThatAddsToYAreSmall) {
  constexpr std::size_t rows = 1 << 19;
  std::vector<int> offsets(rows + 1);
  std::vector<int> columns(3 * rows);
  for (std::size_t row = 0; row <= rows; ++row) offsets[row] = static_cast<int>(3 * row);
  for (std::size_t entry = 0; entry < columns.size(); ++entry)
    columns[entry] = static_cast<int>(entry * 7919 % rows);
  const std::vector<float> values = random_floats(columns.size(), 1);
  const std::vector<float> x = random_floats(rows, 2);
  const auto product = [&](const Engine& engine, std::vector<float>& y) {
    return spmv(engine, CsrView{rows, rows, offsets, columns, values}, x, y, {.beta = 0.5F});
  };
  // The windows that are used in place count as well, and x is one of them.
  expect_small_steps(rows, 6_MiB, product);

  std::vector<float> y(rows);
  const Engine copying = engine_with_steps({.device = "cpu", .transfer = Transfer::copy}, small_step_bytes);
  EXPECT_LT(product(copying, y).peak_device_bytes, sizeof(float) * x.size() / 2);
}

TEST(HostCopies, OfARebasedKernelAreNotCutUnlessItMustBe) {
  const Engine engine = engine_with_steps({.device = "cpu"}, small_step_bytes);
  const Kernel kernel(engine, "kernel void k(global int* a) { a[get_global_id(0)] += get_global_id(0); }", "",
                      {.rebase = true});
  std::vector<int> numbers(1 << 19);
  kernel.run({.global = {numbers.size()}}, inout(numbers, ids::x));
  EXPECT_EQ(numbers.back() + 1, std::ssize(numbers));
}

}  // namespace
}  // namespace clfit::test
