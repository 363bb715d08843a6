// Footprints become parts, and parts become plans.
#include "plan/inferred/plan.hpp"

#include <gmock/gmock.h>

#include <set>

#include "base/bytes.hpp"
#include "base/region_overlap.hpp"
#include "plan/inferred/parts.hpp"
#include "support/findings.hpp"
#include "support/plan_promises.hpp"

namespace clfit::plan {
namespace {

using test::draw;

ByteRuns strided(std::int64_t offset_bytes, std::uint64_t run_bytes, ByteRuns::Level rows = {},
                 ByteRuns::Level planes = {}) {
  const std::uint64_t span_bytes =
      run_bytes + (rows.count - 1) * rows.pitch_bytes + (planes.count - 1) * planes.pitch_bytes;
  return {offset_bytes,
          run_bytes,
          {rows, planes},
          offset_bytes,
          offset_bytes + static_cast<std::int64_t>(span_bytes)};
}

/// Pitches come from a short list, so that several runs often share one.
ByteRuns draw_runs(std::int64_t lowest_units, std::int64_t unit_bytes) {
  const auto units = [&](int low, int high) {
    return static_cast<std::uint64_t>(draw(low, high) * unit_bytes);
  };
  const int levels = draw(0, 2);
  ByteRuns::Level rows;
  ByteRuns::Level planes;
  if (levels > 0) rows = {draw<std::uint64_t>(2, 5), units(2, 3) * 12};
  if (levels > 1) planes = {draw<std::uint64_t>(2, 4), units(5, 6) * 36};
  return strided(draw<std::int64_t>(lowest_units, 900) * unit_bytes, units(1, 20), rows, planes);
}

Region region_of(const ByteRuns& runs) {
  Region region{static_cast<std::uint64_t>(runs.offset_bytes), runs.run_bytes};
  for (const ByteRuns::Level& level : runs.levels) region = region.repeated(level.count, level.pitch_bytes);
  return region;
}

bool share_a_row(const Region& one, const Region& other) {
  return std::ranges::any_of(test::rows_of(one), [rows = test::rows_of(other)](const Interval& row) {
    return std::ranges::any_of(rows, [&](const Interval& compared) { return compared.overlaps(row); });
  });
}

TEST(RegionOverlap, AgreesWithComparingEveryRow) {
  std::set<bool> answers;
  test::check_property(2000, [&] {
    std::vector<OwnedRegion> regions(draw<std::size_t>(2, 4));
    bool is_shared = false;
    for (std::size_t owner = 0; owner < regions.size(); ++owner) {
      regions[owner] = {region_of(draw_runs(0, 1)), owner};
      for (std::size_t other = 0; other < owner; ++other) {
        const bool expected = share_a_row(regions[owner].region, regions[other].region);
        RC_ASSERT(share_bytes(regions[owner].region, regions[other].region) == expected);
        is_shared = is_shared || expected;
      }
    }
    RC_ASSERT(find_shared_bytes(regions).has_value() == is_shared);
    answers.insert(is_shared);
  });
  EXPECT_EQ(answers.size(), 2);
}

TEST(Parts, HoldEachAccessInOneRowAndKeepWrittenBytesInOnePlace) {
  test::check_property(1500, [] {
    constexpr std::int64_t unit_bytes = 8;
    const PartRules rules{draw<std::uint64_t>(0, 1500) * unit_bytes, unit_bytes, draw(0, 3) > 0,
                          draw(0, 1) > 0, draw<std::size_t>(1, most_parts_of_any)};
    Footprint footprint(draw<std::size_t>(0, 12));
    std::set<std::int64_t> certainly_written;
    std::set<std::int64_t> read;
    std::vector<std::pair<Interval, bool>> accesses;
    for (SiteRuns& site : footprint) {
      const bool writes = draw(0, 2) == 0;
      site = {0, !writes, writes, true, draw(0, 1) > 0, draw_runs(-100, unit_bytes)};
      site.runs.end_bytes -=
          draw<std::int64_t>(0, (site.runs.end_bytes - site.runs.begin_bytes) / unit_bytes / 2) * unit_bytes;
      ByteRuns moved = site.runs;
      moved.offset_bytes = 0;
      for (const Interval& row : test::rows_of(region_of(moved))) {
        const std::int64_t begin =
            std::max<std::int64_t>(site.runs.offset_bytes + static_cast<std::int64_t>(row.begin), 0);
        const std::int64_t end =
            std::min({site.runs.offset_bytes + static_cast<std::int64_t>(row.end), site.runs.end_bytes,
                      static_cast<std::int64_t>(rules.array_bytes)});
        if (begin < end)
          accesses.push_back({{static_cast<std::uint64_t>(begin), static_cast<std::uint64_t>(end)}, writes});
        for (std::int64_t at = begin; at < end && (!writes || site.is_certain); at += unit_bytes)
          (writes ? certainly_written : read).insert(at);
      }
    }
    std::vector<Part> parts;
    find_parts(footprint, rules, parts);
    RC_ASSERT(parts.size() <= (rules.packs ? rules.most_parts : 1));
    for (const std::pair<Interval, bool>& access : accesses) {
      RC_ASSERT(std::ranges::any_of(parts, [&](const Part& part) {
        return (part.writes || !access.second) &&
               std::ranges::any_of(test::rows_of(part.region), [&](const Interval& row) {
                 return row.within(access.first) == access.first;
               });
      }));
    }
    for (const Part& part : parts) {
      RC_ASSERT(part.region.span().end <= rules.array_bytes);
      for (const Part& other : parts)
        RC_ASSERT(&part == &other || !part.writes || !share_a_row(part.region, other.region));
      for (const Interval& row : test::rows_of(part.region)) {
        RC_ASSERT((row.begin | row.end) % unit_bytes == std::uint64_t{0});
        for (std::uint64_t at = row.begin; at < row.end && part.is_overwritten; at += unit_bytes)
          RC_ASSERT(certainly_written.contains(static_cast<std::int64_t>(at)) &&
                    !read.contains(static_cast<std::int64_t>(at)));
      }
    }
  });
}

TEST(Parts, ThePlanesOfALatticeMakeOneRegion) {
  Footprint footprint;
  for (std::int64_t plane = 0; plane < 19; ++plane)
    footprint.push_back({0, true, false, true, true, strided(plane * 1'000'000 + plane % 3 * 400, 4000)});
  std::vector<Part> parts;
  find_parts(footprint, {19'000'000, 4, true}, parts);
  ASSERT_LE(parts.size(), 3);
  std::uint64_t bytes = 0;
  for (const Part& part : parts) bytes += part.region.size_bytes();
  EXPECT_LT(bytes, 19 * 5000);
}

TEST(Parts, AFewEqualFieldsMakeOneRegionThatIsStillOverwritten) {
  Footprint footprint;
  for (std::int64_t field = 0; field < 5; ++field)
    footprint.push_back({0, false, true, true, true, strided(field * 100'000 + 800, 400)});
  std::vector<Part> parts;
  find_parts(footprint, {500'000, 4, true}, parts);
  ASSERT_EQ(parts.size(), 1);
  EXPECT_EQ(parts[0].region, (Region{800, 400, 5, 100'000}));
  EXPECT_TRUE(parts[0].is_overwritten);
}

TEST(Parts, KeepOnlyGapsAcrossWhichAReciprocalFindsTheRightRow) {
  std::set<bool> kept_gaps;
  test::check_property(1500, [&] {
    const auto pitch_bytes = draw<std::uint64_t>(1U << 30U, std::uint64_t{1} << 38U);
    const std::uint64_t rows = draw<std::uint64_t>(2, 40);
    const std::uint64_t row_bytes = pitch_bytes - (std::uint64_t{1} << draw(0U, 20U));
    Footprint footprint;
    for (std::uint64_t row = 0; row < rows; ++row)
      footprint.push_back(
          {0, true, false, true, true, strided(static_cast<std::int64_t>(row * pitch_bytes), row_bytes)});
    std::vector<Part> parts;
    find_parts(footprint, {rows * pitch_bytes, 1, true, true, 1}, parts);
    const Region& region = parts.at(0).region;
    kept_gaps.insert(!region.contiguous());
    if (region.contiguous()) return;
    const __uint128_t reciprocal = UINT64_MAX / region.row_pitch_bytes + 1;
    RC_ASSERT(static_cast<std::uint64_t>((region.span_bytes() - 1) * reciprocal >> 64U) == region.rows - 1);
  });
  EXPECT_EQ(kept_gaps.size(), 2);
}

TEST(Parts, HundredsOfFieldsWithHolesMakeOneRegion) {
  Footprint footprint;
  for (std::int64_t field = 299; field >= 0; --field) {
    if (field % 7 != 3)
      footprint.push_back({0, true, false, true, true, strided(field * 100'000 + 800, 400)});
  }
  std::vector<Part> parts;
  find_parts(footprint, {30'000'000, 4, true}, parts);
  ASSERT_EQ(parts.size(), 1);
  EXPECT_EQ(parts[0].region, (Region{800, 400, 300, 100'000}));
}

/// One array of 1 MiB, for 4096 work-items in groups of 64.
struct InferredPlanTest : testing::Test {
  LaunchPlan plan_with(const std::function<ByteRuns(std::int64_t first, std::uint64_t count)>& runs_of,
                       const Budget& budget = {128_KiB, 128_KiB}) {
    array.find = [&](const Box& box, Footprint& footprint) {
      footprint.assign(
          1, {0, true, array.is_written, runs_of != nullptr, is_certain,
              runs_of ? runs_of(static_cast<std::int64_t>(box[0].begin), box[0].size()) : ByteRuns{}});
    };
    const LaunchSpec spec{
        .global = {4096, 1, 1}, .local = {64, 1, 1}, .arrays = {{"a", Access::update, 4, {1_MiB / 4}}}};
    LaunchPlan result = plan_inferred(spec, {{array}, array.is_written}, budget);
    EXPECT_LE(result.plan.needed_bytes(), budget.memory_bytes);
    return result;
  }

  InferredArray array{.dimensions = 1, .is_written = true, .unit_bytes = 4};
  bool is_certain = false;
};

TEST_F(InferredPlanTest, ColumnsArePackedAndMoveOnce) {
  const LaunchPlan result = plan_with([](std::int64_t first, std::uint64_t count) {
    return strided(4 * first, 4 * count, {64, 16_KiB});
  });
  EXPECT_EQ(result.placements[0].gap_levels, 1);
  EXPECT_EQ(result.plan.fresh_bytes(0), 1_MiB);
  EXPECT_EQ(result.unsplittable_reason, "");
}

TEST_F(InferredPlanTest, WrittenWindowsThatOverlapGoInTurn) {
  const LaunchPlan result = plan_with(
      [](std::int64_t first, std::uint64_t count) { return strided(256 * first, 256 * count + 64); });
  EXPECT_EQ(result.placements[0].kind, Placement::Kind::in_turn);
  EXPECT_THAT(result.unsplittable_reason, testing::HasSubstr("\"a\""));
}

TEST_F(InferredPlanTest, AnUnboundedArrayIsWholeIfItFitsAndElseInPages) {
  EXPECT_EQ(plan_with(nullptr, {2_MiB, 2_MiB}).frames.count, 0);
  const PageFrames all = plan_with(nullptr, {2_MiB, 300_KiB}).frames;
  EXPECT_TRUE(all.hold_all_pages);
  EXPECT_LE(all.per_buffer * all.page_bytes, 300_KiB);
  EXPECT_TRUE(plan_with(nullptr).frames.may_miss());
  array.paging_obstacle = "It spins at k.cl:7.";
  test::expect_finding("does-not-fit", {"1048576 bytes of \"a\"", "k.cl:7"}, [&] { plan_with(nullptr); });
}

TEST_F(InferredPlanTest, AGroupThatCertainlyNeedsTooMuchIsRefusedBeforehand) {
  is_certain = true;
  test::expect_finding("does-not-fit", {"one work-group", "262144"}, [&] {
    plan_with([](std::int64_t first, std::uint64_t count) {
      return strided(192 * first, 192 * (count - 64) + 256_KiB);
    });
  });
}

}  // namespace
}  // namespace clfit::plan
