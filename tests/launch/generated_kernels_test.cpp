// Generated kernels without windows, under tiny limits. The judge is one launch by plain OpenCL calls.
#include <gtest/gtest.h>

#include "support/effort.hpp"
#include "support/generated/comparison.hpp"
#include "support/generated/floats.hpp"
#include "support/generated/patterns.hpp"
#include "support/generated/program.hpp"

namespace clfit::test {
namespace {

using PatternList = std::vector<RandomPatterns::Pattern>;

/// Runs a kernel for each seed, under a fraction of its arrays' size. The kernels take `patterns` in turn,
/// `share` at a time, so the default seeds cover them all.
template <class Check>
void compare_patterns(const PatternList& patterns, std::size_t share, const PatternList& extras,
                      const Check& check) {
  const Engine judge;
  for (const std::uint64_t seed : case_seeds((patterns.size() + share - 1) / share)) {
    Random random(seed);
    PatternList chosen;
    for (std::size_t at = 0; at < share; ++at)
      chosen.push_back(patterns[(seed * share + at) % patterns.size()]);
    if (!extras.empty()) chosen.insert(chosen.begin() + random.between(0, 1), random.among(extras));
    TestKernel kernel = RandomPatterns(random, is_simulated() ? 1500 : 6000, chosen).kernel;
    kernel.avoids_branches = random.one_in(2);
    SCOPED_TRACE(fmt::format("seed {}:\n{}", seed, kernel.source()));
    const SlicedComparison comparison(judge, kernel);
    const std::uint64_t memory_bytes = comparison.array_bytes() / random.between(3, 6);
    Report report;
    EXPECT_NO_THROW(report = comparison.run(memory_bytes, memory_bytes / random.between(1, 3)));
    SCOPED_TRACE(fmt::format("{} slices", report.slices));
    EXPECT_GT(report.slices, 1);
    check(report);
  }
}

TEST(GeneratedKernels, WithRegularIndicesAreProved) {
  compare_patterns(RandomPatterns::regular(), 2, {},
                   [](const Report& report) { EXPECT_EQ(report.paged_arrays, 0); });
}

TEST(GeneratedKernels, WithTablesAreBoundedFromTheirValues) {
  compare_patterns(RandomPatterns::tabled(), 1, {},
                   [](const Report& report) { EXPECT_EQ(report.paged_arrays, 0); });
}

TEST(GeneratedKernels, WithIrregularIndicesArePaged) {
  compare_patterns(RandomPatterns::irregular(), 1, RandomPatterns::regular(), [](const Report& report) {
    EXPECT_GT(report.paged_arrays, 0);
    EXPECT_GE(report.guarded_arrays, report.paged_arrays);
  });
}

TEST(GeneratedKernels, MayGetOneArrayTwice) {
  compare_patterns(RandomPatterns::aliased(), 1, RandomPatterns::regular(), [](const Report&) {});
}

TEST(GeneratedKernels, OfRandomStatementsGiveTheSameBits) {
  const Engine judge;
  for (const std::uint64_t seed : case_seeds(6)) {
    Random random(seed);
    TestKernel kernel = RandomProgram(random, {.item_count = is_simulated() ? 200 : 600,
                                               .array_count = 10,
                                               .most_array_bytes = 1 << 18,
                                               .is_runnable = true})
                            .kernel;
    kernel.avoids_branches = seed % 2 == 0;
    // Oclgrind lacks some of the intrinsics and narrow types that its optimiser makes of such code.
    if (is_simulated()) kernel.compiler_flags = "-cl-opt-disable";
    SCOPED_TRACE(fmt::format("seed {}:\n{}", seed, kernel.source()));
    const SlicedComparison comparison(judge, kernel);
    // How much one work-group needs is not known here, so the limits rise until they hold it.
    std::optional<Report> report;
    for (std::uint64_t memory_bytes = comparison.array_bytes() / 8; !report;
         memory_bytes += memory_bytes / 2) {
      try {
        report = comparison.run(memory_bytes, memory_bytes / 2);
      } catch (const Error& error) {
        ASSERT_EQ(error.finding().id, "does-not-fit") << error.what();
        ASSERT_LT(memory_bytes, 2 * comparison.array_bytes()) << error.what();
      }
    }
  }
}

/// Runs each kernel with guards alone, and with pages. `fixes_rounding` leaves the compiler no choice.
void compare_floats(bool fixes_rounding) {
  const Engine judge;
  for (const std::uint64_t seed : case_seeds(2)) {
    Random random(seed);
    TestKernel kernel = RandomFloats(random, is_simulated() ? 64 : 512).kernel;
    kernel.avoids_branches = seed % 2 == 0;
    if (fixes_rounding) {
      kernel.declarations = "#pragma OPENCL FP_CONTRACT OFF\n";
      kernel.compiler_flags = "-cl-fp32-correctly-rounded-divide-sqrt";
    }
    SCOPED_TRACE(fmt::format("seed {}:\n{}", seed, kernel.source()));
    const SlicedComparison comparison(judge, kernel);
    const std::uint64_t array_bytes = comparison.array_bytes();
    EXPECT_EQ(comparison.run(2 * array_bytes, array_bytes).guarded_arrays, 1);
    EXPECT_EQ(comparison.run(array_bytes / 2, array_bytes).paged_arrays, 1);
  }
}

TEST(GeneratedKernels, OfFloatsRoundAsTheyDoWithoutGuards) { compare_floats(false); }

TEST(GeneratedKernels, WithFixedRoundingGiveTheSameBits) { compare_floats(true); }

}  // namespace
}  // namespace clfit::test
