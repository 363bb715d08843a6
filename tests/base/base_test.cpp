#include <atomic>
#include <vector>

#include "base/arithmetic.hpp"
#include "base/bytes.hpp"
#include "base/error.hpp"
#include "base/host/parallel.hpp"
#include "base/opencl_names.hpp"
#include "support/findings.hpp"
#include "support/property.hpp"

namespace clfit::test {
namespace {

TEST(Bytes, SizesAreReadInBinaryAndDecimalUnits) {
  EXPECT_EQ(parse_bytes("4096", "--memory"), 4096U);
  EXPECT_EQ(parse_bytes("9007199254740993", "--memory"), 9007199254740993U);
  EXPECT_EQ(parse_bytes("64KiB", "--memory"), 65536U);
  EXPECT_EQ(parse_bytes("1.5GB", "--memory"), 1500000000U);
  EXPECT_EQ(parse_bytes(" 2 mib ", "--memory"), 2097152U);
}

TEST(Bytes, AUnitOfOneLetterIsRefusedAsAmbiguous) {
  expect_finding("usage", {"1024s", "2GiB or 2GB"}, [&] { parse_bytes("2G", "--memory"); });
}

TEST(Bytes, AnythingElseIsRefusedByName) {
  for (const char* text : {"", "0", "-1", "64K", "lots", "nan", "inf", "1e30GB", "1,5GB", "1.5"}) {
    expect_finding("usage", {"--memory"}, [&] { parse_bytes(text, "--memory"); });
  }
}

TEST(Bytes, SizesPrintRounded) {
  EXPECT_EQ(format_bytes(1023), "1023 B");
  EXPECT_EQ(format_bytes(64_KiB), "64 KiB");
  EXPECT_EQ(format_bytes(1536_MiB), "1.5 GiB");
}

TEST(Arithmetic, TheSearchFindsTheLastValueThatFits) {
  check_property(200, [] {
    const auto last = draw<std::uint64_t>(0, 1000);
    RC_ASSERT(largest_where(0, unlimited, [&](std::uint64_t value) { return value <= last; }) == last);
  });
}

TEST(Finding, PrintsItsPlaceAndFix) {
  EXPECT_EQ(to_string({"leak", Severity::warning, "a buffer is lost.", "release it.", "main.c:4"}),
            "warning[leak]: a buffer is lost.\n  at main.c:4\n  fix: release it.");
}

TEST(Status, KnownCodesHaveNames) {
  EXPECT_EQ(describe_status(-54), "CL_INVALID_WORK_GROUP_SIZE (-54)");
  EXPECT_EQ(describe_status(-9999), "status -9999");
}

TEST(Parallel, EveryTaskRunsOnce) {
  std::vector<std::atomic<int>> runs(1000);
  parallel_for(runs.size(), [&](std::size_t task) { ++runs[task]; });
  for (const auto& count : runs) EXPECT_EQ(count, 1);
}

TEST(Parallel, TheEarliestFailureIsTheOneThrown) {
  expect_finding("usage", {"number 7."}, [] {
    parallel_for(100, [](std::size_t task) {
      if (task >= 7) refuse(FindingId::usage, "number " + std::to_string(task) + ".", "");
    });
  });
}

}  // namespace
}  // namespace clfit::test
