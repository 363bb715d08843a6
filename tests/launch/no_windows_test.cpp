// What a user sees of a launch without windows, beyond its results: transfers, compilations, errors and
// warnings.
#include <fmt/format.h>
#include <gmock/gmock.h>

#include <numeric>
#include <random>

#include "base/bytes.hpp"
#include "clfit/kernel.hpp"
#include "exec/engine_state.hpp"
#include "support/findings.hpp"

namespace clfit::test {
namespace {

constexpr int indexed_count = 1 << 16;
constexpr std::uint64_t indexed_bytes = indexed_count * sizeof(int);
const Range indexed_range{.global = {indexed_count}, .local = {64}};
constexpr const char* indexed_source = R"(
  kernel void gather(global const int* from, global const int* at, global int* to) {
    to[get_global_id(0)] = from[at[get_global_id(0)]];
  }
  kernel void tally(global const int* at, global int* counts, global int* visits) {
    visits[get_global_id(0)] += 1;
    atomic_inc(&counts[at[get_global_id(0)]]);
  }
  kernel void sized(global int* from, global int* to, int shift) {
    to[get_global_id(0)] = from[get_global_id(0) + shift] + get_global_size(0) + get_num_groups(0);
  }
  kernel void noisy(global const int* from, global int* at, global int* to) {
    to[get_global_id(0)] = from[at[get_global_id(0)]];
    if (to[get_global_id(0)] < 0) printf("negative\n");
  })";

Engine copying_engine(std::uint64_t memory_bytes, std::uint64_t max_alloc_bytes = 0) {
  return Engine(
      {.memory_bytes = memory_bytes, .max_alloc_bytes = max_alloc_bytes, .transfer = Transfer::copy});
}

std::vector<int> shuffled_positions(unsigned seed) {
  std::vector<int> positions(indexed_count);
  std::iota(positions.begin(), positions.end(), 0);
  std::ranges::shuffle(positions, std::mt19937(seed));
  return positions;
}

struct NoWindows : testing::Test {
  [[nodiscard]] std::vector<int> gathered() const {
    std::vector<int> expected;
    expected.reserve(at.size());
    for (const int position : at) expected.push_back(from[position]);
    return expected;
  }

  std::vector<int> from = shuffled_positions(1);
  std::vector<int> at = shuffled_positions(2);
  std::vector<int> to = std::vector<int>(indexed_count, -1);
};

TEST_F(NoWindows, OnlyWhatIsReadGoesUpAndOnlyWhatIsWrittenComesDown) {
  const Report report =
      Kernel(copying_engine(64_KiB), indexed_source, "sized").run(indexed_range, inout(from), inout(to), 0);
  EXPECT_EQ(report.uploaded_bytes, indexed_bytes);
  EXPECT_EQ(report.downloaded_bytes, indexed_bytes);
  EXPECT_EQ(report.guarded_arrays, 0);
  EXPECT_EQ(to.back(), from.back() + indexed_count + indexed_count / 64);
}

TEST_F(NoWindows, NewRangesAndScalarsCompileNothing) {
  const Engine engine = copying_engine(64_KiB);
  const Kernel sized(engine, indexed_source, "sized");
  const std::size_t built = device_state(engine).programs.compilations();
  sized.run({.global = {640}, .local = {64}}, in(from), out(to), 0);
  EXPECT_EQ(device_state(engine).programs.compilations(), built) << "a kernel that fits is not rewritten";
  sized.run({.global = {64'000}, .local = {64}}, in(from), out(to), 1);
  const std::size_t sliced = device_state(engine).programs.compilations();
  sized.run({.global = {32'000}, .local = {64}}, in(from), out(to), 9);
  EXPECT_EQ(device_state(engine).programs.compilations(), sliced);
  EXPECT_EQ(to[31'999], from[32'008] + 32'500);
  EXPECT_EQ(to[32'000], 0);
}

TEST_F(NoWindows, AJobThatThrashesIsRightAndNamesTheArray) {
  const Report report =
      Kernel(copying_engine(96_KiB), indexed_source, "gather").run(indexed_range, in(from), in(at), out(to));
  EXPECT_EQ(to, gathered());
  EXPECT_LE(report.peak_device_bytes, 96_KiB);
  ASSERT_EQ(report.warnings.size(), 1);
  EXPECT_EQ(report.warnings[0].id, "thrashing");
  EXPECT_THAT(report.warnings[0].message, testing::HasSubstr("\"from\""));
}

TEST_F(NoWindows, AnArrayAboveTheAllocationLimitIsSentOnce) {
  const Report report = Kernel(copying_engine(4_MiB, 100_KiB), indexed_source, "gather")
                            .run(indexed_range, in(from), in(at), out(to));
  EXPECT_EQ(to, gathered());
  EXPECT_EQ(report.paged_arrays, 1);
  EXPECT_LT(report.uploaded_bytes, 2 * indexed_bytes + 4_KiB);
}

TEST_F(NoWindows, ASliceThatMissesIsUndoneInHostAndDeviceArrays) {
  for (const bool is_watched : {false, true}) {
    const Engine engine({.memory_bytes = indexed_bytes + 96_KiB,
                         .transfer = Transfer::copy,
                         .timeout_seconds = is_watched ? 600.0 : 0});
    const DeviceArray visits(engine, std::vector<int>(indexed_count, 5));
    std::vector<int> counts(indexed_count, 7);
    EXPECT_GT(Kernel(engine, indexed_source, "tally")
                  .run(indexed_range, in(at), inout(counts), visits)
                  .paged_arrays,
              0);
    EXPECT_THAT(counts, testing::Each(8));
    EXPECT_THAT(visits.read(), testing::Each(6));
  }
}

TEST_F(NoWindows, AnAccessOutsideAnArrayNamesArgumentWorkItemAndLine) {
  for (const int position : {-1, indexed_count, 1 << 30}) {
    at[40'001] = position;
    for (const std::uint64_t memory_bytes : {4_MiB, 96_KiB}) {
      const Kernel gather(copying_engine(memory_bytes), indexed_source, "gather");
      expect_finding("buffer-overrun", {"\"from\"", "work-item (40001) reads", "<source>:3"},
                     [&] { gather.run(indexed_range, in(from), in(at), out(to)); });
    }
  }
  // The elements after the array must stay as they are, also where the device works in the host's memory.
  std::vector<int> memory(2 * std::size_t{indexed_count}, 42);
  at[40'001] = indexed_count + 5;
  expect_finding("buffer-overrun", {"\"counts\"", "work-item (40001) writes", "<source>:7"}, [&] {
    Kernel(Engine(), indexed_source, "tally")
        .run(indexed_range, in(at), out(std::span(memory).first(indexed_count)), out(to));
  });
  EXPECT_EQ(std::ranges::count(memory, 42), indexed_count);
}

TEST_F(NoWindows, AFaultOfAnEnqueuedLaunchShowsWhereverItIsNextAwaited) {
  const Engine engine;
  const DeviceArray values(engine, from);
  const DeviceArray positions(engine, at);
  const DeviceArray result(engine, to);
  const Launch launch =
      Kernel(engine, indexed_source, "gather").bind(indexed_range, values, positions, result);
  positions.write(std::vector{indexed_count});
  expect_finding("buffer-overrun", {"work-item (0)"}, [&] { launch.enqueue().wait(); });
  launch.enqueue();
  expect_finding("buffer-overrun", {"work-item (0)"}, [&] { (void)result.read(); });
  launch.enqueue();
  positions.write(at);
  expect_finding("buffer-overrun", {"work-item (0)"}, [&] { launch.run(); });
  launch.enqueue().wait();
  EXPECT_EQ(result.read(), gathered());
}

TEST_F(NoWindows, AKernelThatCannotRunTwiceIsRefusedWithItsLineUnlessItFits) {
  expect_finding("does-not-fit", {"\"from\"", "printf", "<source>:14"}, [&] {
    Kernel(copying_engine(8_KiB), indexed_source, "noisy").run(indexed_range, in(from), inout(at), out(to));
  });
  Kernel(copying_engine(indexed_bytes + 64_KiB), indexed_source, "noisy")
      .run(indexed_range, in(from), in(at), out(to));
  EXPECT_EQ(to, gathered());
}

TEST_F(NoWindows, AJobFollowsATableThatHasChanged) {
  std::iota(at.begin(), at.end(), 0);
  const Job job = Kernel(copying_engine(96_KiB), indexed_source, "gather")
                      .bind(indexed_range, in(from), in(at), out(to))
                      .job();
  EXPECT_EQ(job.run().guarded_arrays, 0);
  std::ranges::reverse(at);
  EXPECT_EQ(job.run().guarded_arrays, 0);
  EXPECT_EQ(to, gathered());
}

TEST_F(NoWindows, OverwriteSparesWhatLiesOutsideADeclaredWindow) {
  const Engine engine = copying_engine(4_MiB);
  const std::vector<int> before = to = from;
  Kernel(engine, "kernel void k(global int* to) { to[get_global_id(1) * 256 + get_global_id(0)] = -1; }")
      .run({.global = {20, 50}}, overwrite(to, ids::y, ids::x).shaped({256, 256}));
  for (int position = 0; position < indexed_count; ++position)
    ASSERT_EQ(to[position], position % 256 < 20 && position / 256 < 50 ? -1 : before[position]);
  Kernel(engine, indexed_source, "sized")
      .run({.global = {64'000}, .local = {64}, .offset = {10}}, in(from, ids::x), overwrite(from, ids::x), 0);
  EXPECT_EQ(from[9], before[9]);
  EXPECT_EQ(from[10], before[10] + 65'000);
}

TEST_F(NoWindows, AJobThatIsCutFinerToStopSoonKeepsWritesThatWrapOrOverlap) {
  constexpr const char* source = R"(kernel void k(global int* rolled, global int* counts) {
    const int i = get_global_id(0), n = get_global_size(0);
    rolled[(i + 12345) % n] = i;
    atomic_inc(&counts[i]);
    atomic_inc(&counts[min(i + 1, n - 1)]);
  })";
  const std::stop_source stop;
  for (const std::uint64_t memory_bytes : {768_KiB, 96_KiB}) {
    std::vector<int> counts(indexed_count);
    Kernel(copying_engine(memory_bytes), source)
        .bind(indexed_range, out(to), out(counts).merged(Merge::add))
        .run({.stop = stop.get_token()});
    for (int i = 0; i < indexed_count; ++i) {
      ASSERT_EQ(to[(i + 12345) % indexed_count], i);
      ASSERT_EQ(counts[i], i == 0 ? 1 : i + 1 == indexed_count ? 3 : 2);
    }
  }
}

TEST_F(NoWindows, AKernelMayHaveAsManyArraysAsTheDeviceTakes) {
  constexpr std::size_t input_count = 120;
  std::string parameters;
  std::string sum;
  std::vector<Argument> arguments;
  for (std::size_t input = 0; input < input_count; ++input) {
    parameters += fmt::format("global const int* a{}, ", input);
    sum += fmt::format(" + a{}[i]", input);
    arguments.push_back(in(from));
  }
  arguments.push_back(out(to));
  const std::string source = fmt::format(
      "kernel void k({}global int* to) {{ size_t i = get_global_id(0); to[i] = 0{}; }}", parameters, sum);
  for (const std::uint64_t memory_bytes : {64_MiB, 8_MiB}) {
    EXPECT_EQ(Kernel(copying_engine(memory_bytes), source).bind(indexed_range, arguments).run().slices > 1,
              memory_bytes == 8_MiB);
    EXPECT_TRUE(std::ranges::equal(to, from, {}, {}, [](int value) { return 120 * value; }));
  }
}

}  // namespace
}  // namespace clfit::test
