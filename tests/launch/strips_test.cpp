#include <gmock/gmock.h>

#include <numeric>
#include <random>

#include "base/bytes.hpp"
#include "clfit/kernel.hpp"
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
  const Engine engine({.max_alloc_bytes = 8_KiB});
  const Arrays strips = random_strips(7, 900);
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

}  // namespace
}  // namespace clfit
