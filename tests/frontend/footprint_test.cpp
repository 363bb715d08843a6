// The values that the tracer gives indices.
#include <gtest/gtest.h>

#include "frontend/footprint.hpp"

namespace clfit::frontend {
namespace {

/// What `body` leaves in `at`, for the work-item with id 3 and with `pair` set to (5, -7); nothing if it is
/// unknown.
std::optional<std::int64_t> traced_index(const std::string& body, const std::string& tables = "") {
  const Program program(tables +
                        "kernel void k(global char* out, int2 pair, float real) {"
                        "int i = get_global_id(0); long at; " +
                        body + "; out[at] = 1; }");
  const std::array pair{5, -7};
  const std::array arguments{ArgumentValue{}, ArgumentValue{std::as_bytes(std::span(pair))}, ArgumentValue{}};
  const TracedAccesses footprint =
      FootprintFinder(program, "k").find({.offset = {3}, .arguments = arguments}, {100'000, 100'000});
  const std::optional<Touch>& touch = footprint.arrays[0].lowest;
  return touch ? std::optional(touch->begin) : std::nullopt;
}

TEST(Tracer, FollowsVectorsLaneByLane) {
  EXPECT_EQ(traced_index("at = ((int2)(i, 1) * pair + 2).x"), 17);
  EXPECT_EQ(traced_index("int2 p = pair; p -= (int2)i; at = (10 - -p).y"), 0);
  EXPECT_EQ(traced_index("int2 p = i, q = p++; at = 10 * p.x + q.y"), 43);
  EXPECT_EQ(traced_index("at = (int4)(pair, (int2)(i, 0)).y"), -7);
  EXPECT_EQ(traced_index("at = clamp(pair, 0, i).x + min(pair, i).y + max(pair, (int2)9).x"), 5);
  EXPECT_EQ(traced_index("at = convert_long2(abs(pair)).y"), 7);
  EXPECT_EQ(traced_index("int2 p = 0; for (int n = 0; n < 99; ++n) p = p + (int2)(1, i); at = p.y"), 297);
}

TEST(Tracer, LanesWrapInTheirOwnType) {
  EXPECT_EQ(traced_index("at = ((uchar2)(200, 0) * (uchar)i / (uchar)2).x"), 44);
  EXPECT_EQ(traced_index("at = ((char2)(127) + (char2)(1)).y"), -128);
  EXPECT_EQ(traced_index("at = ((uchar2)(1) << (i + 6)).x"), 2);
}

TEST(Tracer, ATrueLaneIsMinusOne) {
  EXPECT_EQ(traced_index("at = ((uint2)(i) < 4u).x"), -1);
  EXPECT_EQ(traced_index("at = (!(int2)(0, i)).x + (pair && pair).y"), -2);
  EXPECT_EQ(traced_index("at = 2 * any(pair < 0) + all(pair < 0)"), 2);
}

TEST(Tracer, SelectTestsAScalarForZeroAndALaneForItsTopBit) {
  EXPECT_EQ(traced_index("at = select(1, 2, i)"), 2);
  EXPECT_EQ(traced_index("int2 p = select((int2)1, (int2)2, pair); at = 10 * p.x + p.y"), 12);
  EXPECT_EQ(traced_index("int2 p = pair ? (int2)2 : (int2)1; at = 10 * p.x + p.y"), 12);
}

TEST(Tracer, ReadsTablesThatNeverChange) {
  EXPECT_EQ(traced_index("at = t[i - 2] * (int)sizeof t", "constant char t[] = {1, 255, 3};"), -3);
  EXPECT_EQ(traced_index("at = t[1][i - 3]", "constant int t[][2] = {{1, 2}, {3, 4}};"), 3);
  EXPECT_EQ(traced_index("at = (t[1] + pair).y", "constant int2 t[2] = {(int2)(0), (int2)(1, 2)};"), -5);
  EXPECT_EQ(traced_index("S s = t[0]; at = s.step",
                         "typedef struct { float w; int step; } S; constant S t[] = {{0.5f, 6}};"),
            6);
  EXPECT_EQ(traced_index("constant int t[] = {4, 5}; constant int* p = t; at = p[1]"), 5);
  EXPECT_EQ(traced_index("const int t[] = {4, i}; at = t[1]"), 3);
}

TEST(Tracer, LeavesWhatIsUncertainUnknown) {
  for (const char* body : {"at = (pair / (int2)(0, 1)).x", "at = (pair + (int2)((int)real, 1)).x",
                           "at = ((int2)(true)).x", "at = clamp(pair, 2, 1).x", "at = as_short2(i).y",
                           "at = convert_uchar2_sat(pair).y", "at = select(1, 2, (int)real)"}) {
    EXPECT_EQ(traced_index(body), std::nullopt) << body;
  }
  for (const char* table : {"global int t[2] = {1, 2};", "constant int t[2] = {[1] = 1, [0] = 2};",
                            "constant int t[1] = {1}, u[1] = {2};", "constant int t[2] = {1, (int)2.5f};"}) {
    EXPECT_EQ(traced_index("at = t[1]", table), std::nullopt) << table;
  }
  EXPECT_EQ(traced_index("at = t[1][0]", "constant int t[2][2] = {1, 2, 3, 4};"), std::nullopt);
}

}  // namespace
}  // namespace clfit::frontend
