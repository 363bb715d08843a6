#include <gmock/gmock.h>

#include <numeric>
#include <random>

#include "base/bytes.hpp"
#include "clfit/kernel.hpp"
#include "clfit/strips.hpp"
#include "support/binary_kernel.hpp"
#include "support/findings.hpp"

namespace clfit {
namespace {

using namespace ids;
using Arrays = std::vector<std::vector<int>>;

constexpr const char* strips_source = R"(
  typedef struct { uint begin, end; } Bounds;
  kernel void some(global int* data, global const Bounds* bounds, global int* misaligned) {
    const Bounds own = bounds[get_global_id(0)];
    for (uint at = own.begin; at < own.end; ++at) data[at] = 2 * data[at] + at - own.begin;
    misaligned[get_global_id(0)] = own.begin * 4 % 128;
  }
  kernel void every(global const int* from, global const ulong* from_bounds, global int* to, global const int* to_bounds,
                    int strips, int first_record) {
    for (int strip = 0; strip < strips; ++strip) {
      for (int at = 0; at < to_bounds[2 * strip + 1] - to_bounds[2 * strip]; ++at) {
        to[to_bounds[2 * strip] + at] = 2 * from[from_bounds[2 * strip] + at] + 3 * first_record + at;
      }
    }
  })";

/// Records of three elements; some strips are empty.
Arrays random_strips(std::size_t count, std::size_t most_records) {
  std::minstd_rand random;
  Arrays strips(count);
  for (std::vector<int>& strip : strips) {
    strip.resize(random() % 4 == 0 ? 0 : 3 * (random() % most_records));
    std::generate(strip.begin(), strip.end(), [&] { return static_cast<int>(random() % 1000); });
  }
  return strips;
}

Arrays doubled_plus_position(Arrays strips) {
  for (std::vector<int>& strip : strips) {
    for (int at = 0; at < std::ssize(strip); ++at) strip[at] = 2 * strip[at] + at;
  }
  return strips;
}

TEST(Strips, SomeGoInEachLaunch) {
  const Engine engine({.max_alloc_bytes = 8_KiB});
  for (const bool rebase : {false, true}) {
    Arrays strips = random_strips(150, 40);
    const Arrays expected = doubled_plus_position(doubled_plus_position(strips));
    std::vector<int> misaligned(strips.size(), 1);
    const Launch launch =
        Kernel(engine, strips_source, "some", {.rebase = rebase})
            .bind({.global = {strips.size()}, .local = {2}}, inout(Strips(strips), x), out(misaligned, x));
    EXPECT_GT(launch.run().slices, 3);
    launch.verify();
    EXPECT_EQ(strips, expected);
    EXPECT_THAT(misaligned, testing::Each(0));
  }
}

TEST(Strips, InLockstepEveryLaunchGetsWholeRecordsOfEach) {
  // Verifying needs 9 KiB where buffers are aligned to 512 bytes.
  const Engine engine({.max_alloc_bytes = 16_KiB});
  const Arrays strips = random_strips(7, 1800);
  Arrays results = strips;
  const Launch launch = Kernel(engine, strips_source, "every")
                            .bind({.global = {1}}, in(Strips(strips), Lockstep{3}),
                                  out(Strips(results), Lockstep{3}), strips.size(), start(x));
  EXPECT_GT(launch.run().slices, 2);
  EXPECT_EQ(results, doubled_plus_position(strips));
  for (std::vector<int>& strip : results) std::fill(strip.begin(), strip.end(), -1);
  launch.verify();
  EXPECT_EQ(results, doubled_plus_position(strips));
}

TEST(Strips, OneStripMayExceedTheAllocationLimit) {
  Arrays strips{std::vector<int>(4), std::vector<int>(5000, 1)};
  std::vector<int> flags(2);
  Kernel(Engine({.max_alloc_bytes = 8_KiB}), strips_source, "some")
      .run({.global = {2}}, inout(Strips(strips), x), out(flags));
  std::vector<int> expected(5000);
  std::iota(expected.begin(), expected.end(), 2);
  EXPECT_EQ(strips, Arrays({{0, 1, 2, 3}, expected}));
}

TEST(Strips, MistakesAreNamed) {
  const Kernel kernel(Engine({.max_alloc_bytes = 8_KiB}), strips_source, "some");
  Arrays strips{std::vector<int>(4), std::vector<int>(5000)};
  std::vector<int> flags(2);
  const Range range{.global = {2}};
  test::expect_finding("shape-mismatch", {"strip 0", "records of 3"},
                       [&] { kernel.run(range, inout(Strips(strips), Lockstep{3}), out(flags)); });
  strips[1].resize(5);
  test::expect_finding("buffer-overrun", {"\"bounds\"", "work-item (2)"}, [&] {
    std::vector<int> three(3);
    kernel.run({.global = {3}}, inout(Strips(strips), x), out(three));
  });
  test::expect_finding("arg-count-mismatch", {"count as two"},
                       [&] { kernel.run(range, inout(Strips(strips), x), in(flags), out(flags)); });
}

constexpr const char* tables_source = R"(
  kernel void by_bases(global const int* data, global const uint* base, global int* sums) {
    for (int s = 0; s < 7; ++s) for (uint at = base[s]; at < base[s + 1]; ++at) sums[s] += data[at];
  }
  kernel void by_lengths(global const int* data, global const uint2* spans, global int* sums) {
    for (int s = 0; s < 7; ++s) for (uint at = 0; at < spans[s].y; ++at) sums[s] += data[spans[s].x + at];
  }
  kernel void each_by_bases(global const int* a, global const int* b, global const uchar* base, global int* sums) {
    const size_t s = get_global_id(0);
    for (uint at = base[s]; at < base[s + 1]; ++at) sums[s] += a[at] * b[at];
  }
  kernel void each_in_bytes(global const int* a, global const int* b, global const uint2* spans, global int* sums) {
    const uint2 own = spans[get_global_id(0)] / 4;
    for (uint at = own.x; at < own.x + own.y; ++at) sums[get_global_id(0)] += a[at] * b[at];
  }
  kernel void by_rows(global const float* values, global const int2* places, global const uint* base,
                      global const float* x, global float* y) {
    for (int s = 0; s < 3; ++s) for (uint at = base[s]; at < base[s + 1]; ++at) y[places[at].x] += values[at] * x[places[at].y];
  })";

/// The sum of each strip's elements, raised to that power.
std::vector<int> sums_of(const Arrays& strips, int power = 1) {
  std::vector<int> sums;
  for (const std::vector<int>& strip : strips) {
    sums.push_back(std::accumulate(strip.begin(), strip.end(), 0, [&](int sum, int value) {
      return sum + (power == 2 ? value * value : value);
    }));
  }
  return sums;
}

TEST(Strips, AKernelThatTakesBasesNeverGetsPairs) {
  const Engine engine({.max_alloc_bytes = 8_KiB, .transfer = Transfer::copy});
  const Arrays strips = random_strips(7, 900);
  std::vector<int> sums(7, -1);
  const Kernel source(engine, tables_source, "by_bases");
  test::expect_finding("strip-table-mismatch", {"\"base\"", "reads it as bases in elements"},
                       [&] { source.run({.global = {1}}, in(Strips(strips), Lockstep{}), out(sums)); });
  const Kernel binary = test::binary_kernel(engine, tables_source, "by_bases");
  test::expect_finding("strip-table-mismatch", {"\"base\"", "which form"},
                       [&] { binary.run({.global = {1}}, in(Strips(strips), Lockstep{}), out(sums)); });
  for (const Kernel& kernel : {source, binary}) {
    EXPECT_GT(kernel.run({}, in(Strips(strips)), strip_table(TableForm::bases), out(sums)).slices, 2);
    EXPECT_EQ(std::exchange(sums, std::vector(7, -1)), sums_of(strips));
  }
  test::expect_finding("does-not-fit", {"how long"}, [&] {
    binary.run({}, in(Strips(strips)), strip_table(TableForm::begins), out(sums));
  });
}

TEST(Strips, PairsAreCheckedAgainstTheSignatureAndTheSource) {
  const Kernel kernel(Engine({.max_alloc_bytes = 8_KiB}), tables_source, "by_lengths");
  const Arrays strips = random_strips(7, 900);
  std::vector<int> sums(7, -1);
  test::expect_finding("strip-table-mismatch", {"reads it as bases_and_lengths"},
                       [&] { kernel.run({}, in(Strips(strips)), out(sums)); });
  test::expect_finding("strip-table-mismatch", {"uint2 holds pairs"},
                       [&] { kernel.run({}, in(Strips(strips)), strip_table(TableForm::bases), out(sums)); });
  kernel.run({}, in(Strips(strips)), strip_table(TableForm::bases_and_lengths), out(sums));
  EXPECT_EQ(sums, sums_of(strips));
}

TEST(Strips, ParallelArraysShareATableThatFollowsTheSlices) {
  const Engine engine({.max_alloc_bytes = 2_KiB, .transfer = Transfer::copy});
  const Arrays strips = random_strips(60, 20);
  Arrays others = strips;
  std::vector<int> sums(strips.size(), -1);
  const auto run = [&](const Kernel& kernel, const Argument& table) {
    return kernel.run({.global = {strips.size()}}, in(Strips(strips), x), in(Strips(others), x), table,
                      out(sums, x));
  };
  const Argument bases = strip_table(TableForm::bases);
  const Argument in_bytes = strip_table(TableForm::bases_and_lengths, {TableUnit::bytes});
  const Kernel source(engine, tables_source, "each_in_bytes");
  for (const auto& [kernel, table] :
       {std::pair{test::binary_kernel(engine, tables_source, "each_by_bases"), bases},
        {test::binary_kernel(engine, tables_source, "each_in_bytes"), in_bytes},
        {source, in_bytes}}) {
    EXPECT_GT(run(kernel, table).slices, 2);
    EXPECT_EQ(std::exchange(sums, std::vector(sums.size(), -1)), sums_of(strips, 2));
  }
  test::expect_finding("index-overflow", {"\"base\", which holds uchar"},
                       [&] { run(Kernel(engine, tables_source, "each_by_bases"), bases); });
  test::expect_finding("usage", {"no range", "get_global_id"},
                       [&] { source.run({}, in(Strips(strips)), in(Strips(others)), in_bytes, out(sums)); });
  others[5].push_back(1);
  test::expect_finding("strip-table-mismatch", {"\"b\"", "their strips 5"}, [&] { run(source, in_bytes); });
}

TEST(Strips, AMatrixIsCutAnewWhenItChanges) {
  std::vector<long> offsets{1, 1, 3, 4, 4};
  std::vector<unsigned> columns{9, 0, 2, 1};
  const std::vector<float> values{9, 1, 2, 3};
  const std::vector<float> v{1, 10, 100};
  std::vector<float> w(4, -1);
  const MatrixStrips strips(CsrView{4, 3, offsets, columns, values}, 3);
  const Launch launch =
      Kernel(Engine(), tables_source, "by_rows")
          .bind({}, strips.part(MatrixPart::values), strips.records({MatrixPart::rows, MatrixPart::columns}),
                strip_table(TableForm::bases), in(v, Along::columns), out(w, Along::rows));
  launch.run();
  EXPECT_EQ(w, std::vector<float>({0, 201, 30, 0}));
  std::ranges::copy(std::array{1, 2, 2, 2, 4}, offsets.begin());
  launch.run();
  EXPECT_EQ(w, std::vector<float>({1, 0, 0, 230}));
  columns[3] = 3;
  test::expect_finding("invalid-matrix", {"column index 3"}, [&] { launch.run(); });
}

}  // namespace
}  // namespace clfit
