// The values that the tracer gives indices.
#include "frontend/trace/tracer.hpp"

#include <gtest/gtest.h>

#include "frontend/clang/client.hpp"
#include "frontend/tree/link.hpp"

namespace clfit::trace {
namespace {

std::shared_ptr<const tree::Unit> unit_of(const std::string& text) {
  auto unit = frontend::parse_with_clang(text, {});
  if (!unit->parse_error.empty()) throw std::runtime_error(unit->parse_error);
  return unit;
}

using Index = std::optional<std::int64_t>;

std::string kernel_with(const std::string& name, const std::string& body) {
  return "kernel void " + name + "(global char* out, int2 pair, float real) {" +
         "int i = get_global_id(0); long at; " + body + "; out[at] = 1; }\n";
}

/// Returns the first byte of `out` that the work-item with id 3 touches, with `pair` set to (5, -7).
Index traced_index(const tree::Unit& unit, const std::string& name) {
  const std::array pair{5, -7};
  const std::array arguments{ArgumentValue{}, ArgumentValue{std::as_bytes(std::span(pair))}, ArgumentValue{}};
  const Accesses accesses = Tracer(unit, *std::ranges::find(unit.functions, name, &tree::Function::name))
                                .find({.offset = {3}, .arguments = arguments}, {100'000, 100'000});
  const std::optional<Touch>& touch = accesses.arrays[0].lowest;
  return touch ? Index(touch->begin) : std::nullopt;
}

/// Each case has a body and what that leaves in `at`, or nothing if that is unknown.
void expect_indices(const std::vector<std::pair<std::string, Index>>& cases, std::string text = "") {
  for (std::size_t at = 0; at < cases.size(); ++at)
    text += kernel_with("k" + std::to_string(at), cases[at].first);
  const auto unit = unit_of(text);
  for (std::size_t at = 0; at < cases.size(); ++at)
    EXPECT_EQ(traced_index(*unit, "k" + std::to_string(at)), cases[at].second)
        << cases[at].first.substr(0, 200);
}

TEST(Tracer, FollowsScalarsInTheirOwnTypes) {
  expect_indices({{"at = (uint)-i / 2", 2147483646},
                  {"at = -i / 2 + (-i >> 1) + -i % 2", -4},
                  {"uchar c = 254; c += i; at = c", 1},
                  {"char c = -128; c /= -1; at = c", -128},
                  {"at = 1 << (i + 30)", 2},
                  {"bool b = i; b++; at = b + !i + ~i", -3},
                  {"at = (i < -1) + 2 * (i < -1u)", 2},
                  {"at = as_uint(-i)", 4294967293},
                  {"at = mad24(i, -4, 1)", -11},
                  {"at = (i++, i--) * 10; at += i", 43},
                  {"out = 4 + out; out -= 1; ++out; at = !out + (out != 0)", 5}});
}

TEST(Tracer, FollowsControl) {
  expect_indices({{"switch (i) { default: at = 1; break; case 2: case 3: at = 2; case 4: ++at; }", 3},
                  {"switch (i) { case 0: at = 1; break; default: at = 7; break; case 4: at = 8; }", 7},
                  {"at = 0; switch (i) { case 1 ... 5: at = 9; }", 9},
                  {"at = 0; do { if (++at == 2) continue; if (at > i) break; } while (at < 9)", 4},
                  {"at = ({ int twice = 2 * i; twice + 1; })", 7},
                  {"at = minus(minus(10, i), minus(i, 1))", 5},
                  {"at = 0; bump(&at); bump(&at)", 2},
                  {"for (size_t n = 4000000000; n > 7; n -= 2) out[n] = 0; at = 99", 8},
                  {"for (int n = 0; n < 2000000000L; ++n) out[-n] = 0; at = 0", -1999999999}},
                 "int minus(int a, int b) { return a - b; } void bump(long* p) { ++*p; }");
}

TEST(Tracer, FollowsPrivateStructsAndArrays) {
  expect_indices({{"S s = {.b = i, .a = 1}, t = s; s.b = 0; at = t.b", 3},
                  {"at = make(i).b + make(1).b", 4},
                  {"int t[2][2] = {1, 2, i, 4}; at = t[1][0]", 3},
                  {"int* p = (int[]){1, i}; at = p[1]", 3},
                  {"pair.x = 9; at = pair.x", std::nullopt}},
                 "typedef struct { char a; int b; } S; S make(int b) { S s = {0, b}; return s; }");
}

TEST(Tracer, FollowsVectorsLaneByLane) {
  expect_indices({{"at = ((int2)(i, 1) * pair + 2).x", 17},
                  {"int2 p = pair; p -= (int2)i; at = (10 - -p).y", 0},
                  {"int2 p = i, q = p++; at = 10 * p.x + q.y", 43},
                  {"at = ((int4)(pair, (int2)(i, 0))).y", -7},
                  {"at = clamp(pair, 0, i).x + min(pair, i).y + max(pair, (int2)9).x", 5},
                  {"at = convert_long2(abs(pair)).y", 7},
                  {"int2 p = 0; for (int n = 0; n < 99; ++n) p = p + (int2)(1, i); at = p.y", 297}});
}

TEST(Tracer, LanesWrapInTheirOwnType) {
  expect_indices({{"at = ((uchar2)(200, 0) * (uchar)i / (uchar)2).x", 44},
                  {"at = ((char2)(127) + (char2)(1)).y", -128},
                  {"at = ((uchar2)(1) << (i + 6)).x", 2}});
}

TEST(Tracer, ATrueLaneIsMinusOne) {
  expect_indices({{"at = ((uint2)(i) < 4u).x", -1},
                  {"at = (!(int2)(0, i)).x + (pair && pair).y", -2},
                  {"at = 2 * any(pair < 0) + all(pair < 0)", 2}});
}

TEST(Tracer, SelectTestsAScalarForZeroAndALaneForItsTopBit) {
  expect_indices({{"at = select(1, 2, i)", 2},
                  {"int2 p = select((int2)1, (int2)2, pair); at = 10 * p.x + p.y", 12},
                  {"int2 p = pair ? (int2)2 : (int2)1; at = 10 * p.x + p.y", 12}});
}

TEST(Tracer, ReadsTablesThatNeverChange) {
  expect_indices({{"at = bytes[i - 2] * (int)sizeof bytes", -3},
                  {"at = rows[1][i - 3] + 10 * unbraced[1][1]", 43},
                  {"at = (steps[1] + pair).y + steps[0].y", 3},
                  {"S s = records[0]; at = s.step", 6},
                  {"at = sparse[i] + sparse[2] + sparse[1] + size", 12},
                  {"constant int t[] = {4, 5}; constant int* p = t; at = p[1]", 5},
                  {"const int t[] = {4, i}; at = t[1]", 3},
                  {"at = rows[0][i + 1]", std::nullopt},
                  {"at = ((constant char*)rows)[1]", std::nullopt}},
                 "constant char bytes[] = {1, 255, 3}; constant int size = 4;"
                 "constant int rows[][2] = {{1, 2}, {3, 4}}, unbraced[2][2] = {1, 2, 3, 4};"
                 "constant int sparse[5] = {[2] = 8}; constant int2 steps[2] = {(int2)(8), (int2)(1, 2)};"
                 "typedef struct { float w; int step; } S; constant S records[] = {{0.5f, 6}};");
}

TEST(Tracer, LeavesWhatIsUncertainUnknown) {
  std::vector<std::pair<std::string, Index>> cases;
  for (const char* body :
       {"at = (pair / (int2)(0, 1)).x", "at = (pair + (int2)((int)real, 1)).x", "at = ((int2)(true)).x",
        "at = clamp(pair, 2, 1).x", "at = as_short2(i).y", "at = convert_uchar2_sat(pair).y",
        "at = select(1, 2, (int)real)", "at = 1; if (real > 0) at = 2", "at = 1; real > 0 && at++",
        "at = 1; at += real", "at = 1; if (real > 0) return", "at = 1; out[({ if (i) return; 0; })] = 0",
        "at = 1; goto end; at = 2; end:", "at = 1; elsewhere(&at)", "at = depth(i)",
        "union { float f; int n; } u; u.n = 1; u.f += 1; at = u.n",
        "at = 1; switch (i) { case 0: if (real > 0) { case 3: at = 2; } }"})
    cases.emplace_back(body, std::nullopt);
  expect_indices(cases,
                 "void elsewhere(long* p); int depth(int n) { return n == 0 ? 0 : 1 + depth(n - 1); }");
}

TEST(Tracer, SkipsOnlyTheExpressionThatIsTooDeep) {
  std::string sum = "i";
  for (int term = 0; term < 3000; ++term) sum += " + i";
  expect_indices({{"at = " + sum, std::nullopt}, {"int sum = " + sum + "; at = i", 3}});
}

TEST(Tracer, FollowsCallsBetweenLinkedPrograms) {
  const auto part = [](const std::string& text) {
    return unit_of("typedef struct { int n; } S; int far(S s);" + text);
  };
  const auto unit = tree::link(std::array{
      part("constant int t[] = {20}; static int own(void) { return t[0]; } int far(S s) { return own() * "
           "s.n; }"),
      part("static int own(void) { return 1; }" + kernel_with("k", "S s = {i}; at = far(s) + own()"))});
  EXPECT_EQ(traced_index(*unit, "k"), 61);
}

}  // namespace
}  // namespace clfit::trace
