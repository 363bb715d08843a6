// Which kernels are proved to give the same results in rebased slices.
#include "frontend/access/rebasing/rebasing.hpp"

#include <fmt/format.h>
#include <gtest/gtest.h>

#include "frontend/clang/client.hpp"

namespace clfit::frontend {
namespace {

struct RebasingCase {
  std::string body;
  /// Words of the obstacle, or nothing if there must be none.
  std::string words;
  unsigned cut_dimensions = 1;
};

/// The range is 1024 by 300 in groups of 64 by 1. The arrays are a[x:x+3], o[x], rows[y], columns[:, x],
/// tiles[y, x], starts[x:x+2], ragged[starts[x]:starts[x+1]] and whole. Rows have 1000 elements.
void expect_obstacles(const std::vector<RebasingCase>& cases, bool is_task) {
  std::string text = "void put(global int* p, int value) { *p = value; }\n";
  for (std::size_t i = 0; i < cases.size(); ++i) {
    text += fmt::format(
        "kernel void k{}(global int* a, global int* o, global float* rows, global float* columns, global "
        "float* "
        "tiles, global uint* starts, global float* ragged, global int* whole, int count, long start, int "
        "height, "
        "int depth) {{ {}\n{} }}\n",
        i, is_task ? "" : "const int x = get_global_id(0), y = get_global_id(1);", cases[i].body);
  }
  const std::shared_ptr<const tree::Unit> unit = parse_with_clang(text, {});
  ASSERT_EQ(unit->parse_error, "");

  using namespace ids;
  const std::vector<std::uint32_t> starts(1001);
  const Index first = entry(starts, x);
  const std::vector<std::vector<Subscript>> windows{{between(x, x + 3)},
                                                    {x},
                                                    {y},
                                                    {all, x},
                                                    {y, x},
                                                    {between(x, x + 2)},
                                                    {between(first, entry(starts, x + 1))}};
  const std::array<std::uint64_t, 2> matrix{300, 1000};
  const int depth = 1000;
  std::array<std::span<const std::byte>, 12> values{};
  values.back() = std::as_bytes(std::span(&depth, 1));
  RebasedLaunch launch{
      {2, {1024, 300, 1}, {64, 1, 1}}, is_task, values, {{8, x, false, 1000}, {9, x, true}, {10, y}}};
  for (std::size_t i = 0; i < windows.size(); ++i) {
    launch.arrays.push_back({i, 4, std::span(matrix).last(i >= 2 && i <= 4 ? 2 : 1), windows[i]});
  }
  launch.arrays[5].table = detail::Internals::state_of(first).terms.front().table;

  for (std::size_t i = 0; i < cases.size(); ++i) {
    const KernelSites sites = find_sites(*unit, unit->functions[i + 1]);
    const std::optional<Obstacle> obstacle = obstacle_to_rebasing(sites, launch, cases[i].cut_dimensions);
    const std::string reason = obstacle ? obstacle->reason : "";
    EXPECT_TRUE(cases[i].words.empty() ? !obstacle : reason.find(cases[i].words) != std::string::npos)
        << cases[i].body << "\ngives: " << reason;
  }
}

TEST(Rebasing, AcceptsKernelsThatMoveWithTheirWindows) {
  expect_obstacles(
      {
          {"if (x < count) o[x] = a[x] + a[x + 2];", ""},
          {"size_t i = get_global_id(0); if (i >= count) return; o[i] = (i + start) * 0.5f + whole[(start + "
           "i) % 7];",
           ""},
          {"uint i = get_global_id(0); if (i < (uint)count) put(o + i, i + (uint)start);", ""},
          {"if (x <= count - 1) for (int k = 0; k < 3; ++k) o[x] += a[x + k];", ""},
          {"int i = get_group_id(0) * get_local_size(0) + get_local_id(0); if (i < count) o[i] = "
           "get_local_id(0);",
           ""},
          {"if (x < count) atomic_inc(whole + a[x]);", ""},
          {"if (x < count) o[x] = y + height + get_global_size(1);", ""},
          {"if (x >= count) return; float sum = 0;"
           "for (int k = 0; k < depth; ++k) sum += rows[y * depth + k] * columns[k * count + x];"
           "tiles[y * count + x] = sum;",
           "", 3},
          {"if (x < count) tiles[y * depth + x] = x;", "", 2},
          {"float sum = 0; if (x < count) for (uint k = starts[x]; k < starts[x + 1]; ++k) sum += ragged[k];"
           "o[x] = sum + (starts[x + 1] - starts[x]);",
           ""},
      },
      false);
}

TEST(Rebasing, FollowsIntegerArithmeticOfAnyLength) {
  std::string sum = "0";
  std::string product = "1";
  for (int tap = 0; tap < 100; ++tap) {
    sum += fmt::format(" + a[x] * whole[{}]", tap);
    product += fmt::format(" * (a[x] - whole[{}])", tap);
  }
  expect_obstacles({{"o[x] = " + sum + ";", ""},
                    {"o[x] = " + product + ";", ""},
                    {"o[x] = x + " + sum + ";", "depends on where"}},
                   false);
}

TEST(Rebasing, FindsEachWayInWhichAPositionShows) {
  std::vector<RebasingCase> cases{
      {"o[x] = whole[x];", "whole in each slice"},
      {"o[x] = a[2 * x];", "does not move"},
      {"o[x] = a[0];", "does not move"},
      {"o[x] = a[(uchar)x];", "does not move"},
      {"o[x] = a[x + start];", "does not move"},
      {"o[x] = a[min(x + 1, count - 1)];", "does not move"},
      {"if (x < count) tiles[y * depth + x] = 1;", "does not move"},
      {"if (x < count) tiles[y * count + x + 1] = 1;", "does not move"},
      {"tiles[y * count + x] = 1;", "does not move"},
      {"if (x < count) tiles[y * get_global_size(0) + x] = 1;", "does not move"},
      {"o[x] = ((global float*)starts)[x];", "offset table"},
      {"o[x] = ragged[x];", "does not move"},
      {"o[x] = y;", "depends on where", 2},
      {"int i = 0; again: o[x] = i; if (++i < 3) goto again;", "goto"},
  };
  for (const char* body : {
           "o[x] = x;",
           "if (x < 150) o[x] = 1;",
           "if (x + 1 < count) o[x] = 1;",
           "if ((uint)x - 1 < (uint)count - 1) o[x] = 1;",
           "o[x] = count;",
           "o[x] = start;",
           "o[x] = get_group_id(0);",
           "o[x] = get_num_groups(0);",
           "o[x] = starts[x];",
           "o[x] = (ulong)(uint)(x - 5) + start >> 32;",
           "o[x] = 0.5f * x;",
           "o[x] = as_float(x);",
           "o[x] = popcount(x);",
           "o[x] = rotate(1, x);",
           "o[x] = ldexp(1.0f, x);",
           "o[x] = select(1.0f, 2.0f, x & 1);",
           "o[x] = ((int2)(x) < 5 ? (float2)1 : (float2)2).x;",
           "float f = 0; f += x; o[x] = f;",
           "int i = x; int* p = &i; o[x] = *p;",
           "volatile int i = x; o[x] = i;",
           "union { int i; float f; } u = {x}; o[x] = u.f;",
           "union { int i; float f; } u; u.i = x; o[x] = u.f;",
           "int t[] = {3, 4}; o[x] = t[x & 1];",
           "float t[] = {3, 4}; o[x] = t[x & 1];",
           "o[x] = \"ACGT\"[x & 3];",
           "int t[] = {x, 4}; t[a[x]] = 1; o[x] = t[0];",
           "int t[] = {3, 4}; if (a[x]) t[a[x]] = 1; else t[0] = x; o[x] = t[0];",
           "int t[] = {3, 4}; t[a[x]] = 1; for (int k = 0; k < 2; ++k) { o[x] = t[0]; t[0] = x; }",
           "int t[100] = {x}; o[x] = t[a[x]];",
           "float4 v = (float4)(1, 2, 3, 4); o[x] = v[x & 3];",
           "local int t[64]; t[x % 63] = a[x]; o[x] = t[0];",
           "int c = 0; for (int k = 0; k < 4; ++k) c = select(c, c + 1, x); o[x] = c;",
           "int c = 1, d = 1; for (int k = 0; k < 4; ++k) { c *= d; d *= x; } o[x] = c;",
           "switch (x) { case 3: o[x] = 1; }",
           "atomic_add(whole, x);",
           "vstore2((int2)(x), 0, whole);",
           "printf(\"%d\", x);",
       }) {
    cases.push_back({body, "depends on where"});
  }
  expect_obstacles(cases, false);
}

TEST(Rebasing, TakesTheTripsOfATaskForWorkItems) {
  expect_obstacles(
      {
          {"for (int i = 0; i < count; ++i) o[i] = a[i] + a[i + 1];", ""},
          {"int i, j; for (i = 0; i < count; i++) { j = 2 * i; float t[2] = {*a++}; o[j - i] = t[0] + (start "
           "+ i); }",
           ""},
          {"for (long i = start; i < start + count; ++i) *o++ = i;", ""},
          {"for (int i = 0; i < count; ++i) whole[a[i] & 255] += 1;", ""},
          {"for (int r = 0; r < height; ++r) for (int c = 0; c < count; ++c) tiles[r * count + c] = rows[r * "
           "depth];",
           "", 3},
          {"for (int i = 0; i < count; ++i) o[i] = i;", "depends on where"},
          {"int sum = 0; for (int i = 0; i < count; ++i) o[i] = sum += a[i];", "depends on where"},
          {"float sum = 0; for (int i = 0; i < count; ++i) o[i] = sum += a[i];", "may carry sum"},
          {"int t = 0, *p = &t; for (int i = 0; i < count; ++i) o[i] = ++*p;", "may carry t"},
          {"int i = 0; for (float sum = 0; i < count; ++i) o[i] = sum += a[i];", "may carry sum"},
          {"for (int i = 0, t = 0, *p = &t; i < count; ++i) o[i] = ++*p;", "may carry t"},
          {"int* p = (int[]){0}; for (int i = 0; i < count; ++i) o[i] = ++*p;", "may carry a compound"},
          {"for (int i = 0; i < count; ++i) o[i] = 1; whole[0] += 1;", "outside the body"},
          {"for (int i = 0; whole[0] += 1, i < count; ++i) o[i] = 1;", "outside the body"},
          {"for (int i = 0; i < count; ++i) o[i] = whole[0]++;", "no separate parts"},
          {"for (int i = 0; i < count; ++i) a[i + 1] += a[i];", "no separate parts"},
          {"for (int i = 1; i < count; ++i) o[i] = 1;", "one loop"},
          {"for (int i = 0; i < count; i += 2) o[i] = 1;", "one loop"},
          {"for (int i = 0; i < count; ++i) { if (a[i]) break; o[i] = 1; }", "one loop"},
          {"for (int i = 0; i < 1000; ++i) o[i] = 1;", "one loop"},
          {"for (int i = 0; i < count; ++i) o[i] = 1; for (int i = 0; i < count; ++i) o[i] += a[i];",
           "one loop"},
      },
      true);
}

}  // namespace
}  // namespace clfit::frontend
