// The footprints that summaries give, for kernels whose right answers are worked out by hand.
#include "frontend/access/summary.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <gtest/gtest.h>

#include <cstring>
#include <set>

#include "frontend/clang/client.hpp"

namespace clfit::frontend {
namespace {

/// Every kernel has these parameters and ids. `t` holds 10 * its index, and `u` is not known.
std::string summarized_kernel(std::size_t number, const std::string& body) {
  return fmt::format(
      "kernel void k{}(global char* a, global char* b, global int* t, global int* u, local int* l, int n, "
      "int w, "
      "int2 pair) {{ const int x = get_global_id(0), y = get_global_id(1); char s = 0;\n{}\n}}\n",
      number, body);
}

constexpr const char* summary_prelude = R"(
  typedef struct { int first; float weight; uchar step; } Row;
  constant int steps[] = {-2, 0, 3};
  int wrapped(int i, int n) { if (i < 0) return i + n; if (i >= n) return i - n; return i; }
  int step_at(constant int* table, int i) { return table[i]; }
  void mirror(int* i, int n) { *i = n - 1 - *i; }
  void put(global char* p, int i) { p[i] = 1; }
)";

/// The launch has 100 by 50 work-items in groups of 10 by 5, with n = 1000, w = 100 and pair = (5, -7).
class SummarizedKernels {
 public:
  explicit SummarizedKernels(const std::vector<std::string>& bodies, unsigned address_bits = 64) {
    std::string text = summary_prelude;
    for (std::size_t i = 0; i < bodies.size(); ++i) text += summarized_kernel(i, bodies[i]);
    Options options;
    options.address_bits = address_bits;
    unit_ = parse_with_clang(text, options);
    if (!unit_->parse_error.empty()) throw std::runtime_error(unit_->parse_error);
  }

  LaunchSummary& launch(std::size_t number) {
    static constexpr std::array values{1000, 100, 5, -7};
    const std::span<const std::byte> bytes = std::as_bytes(std::span(values));
    const std::array<std::span<const std::byte>, 8> arguments{
        {{}, {}, {}, {}, {}, bytes.subspan(0, 4), bytes.subspan(4, 4), bytes.subspan(8)}};
    for (const tree::Function& function : unit_->functions) {
      if (function.name == fmt::format("k{}", number)) sites_ = find_sites(*unit_, function);
    }
    return launch_.emplace(kernel_.emplace(sites_), LaunchShape{2, {100, 50, 1}, {10, 5, 1}}, arguments);
  }
  [[nodiscard]] const KernelSummary& kernel() const { return *kernel_; }

 private:
  std::shared_ptr<const tree::Unit> unit_;
  KernelSites sites_;
  std::optional<KernelSummary> kernel_;
  std::optional<LaunchSummary> launch_;
};

const TableReader tens = [](const TableQuery& query) -> std::optional<EntryBounds> {
  if (query.parameter != 2) return std::nullopt;
  const auto last_bytes =
      query.offset_bytes + static_cast<std::int64_t>((query.count - 1) * query.stride_bytes);
  return EntryBounds{.top_bit_clear = {query.offset_bytes / 4 * 10, last_bytes / 4 * 10}};
};

/// Writes "begin..end", then "=run*count/pitch" for strided runs, and "!" if it is certain.
std::string text_of(const Footprint& footprint) {
  std::set<std::pair<std::int64_t, std::string>> entries;
  for (const SiteRuns& entry : footprint) {
    const ByteRuns& runs = entry.runs;
    std::string text =
        entry.is_bounded ? fmt::format("{}..{}", runs.begin_bytes, runs.end_bytes) : "anywhere";
    if (entry.is_bounded && runs.levels[0].count > 1) text += fmt::format("={}", runs.run_bytes);
    for (const ByteRuns::Level& level : runs.levels) {
      if (entry.is_bounded && level.count > 1) text += fmt::format("*{}/{}", level.count, level.pitch_bytes);
    }
    entries.emplace(runs.begin_bytes, text + (entry.is_certain ? "!" : ""));
  }
  std::string text;
  for (const auto& entry : entries) text += (text.empty() ? "" : " ") + entry.second;
  return text;
}

constexpr Box inner_row{{{20, 30}, {0, 1}, {0, 1}}};
constexpr Box first_ten{{{0, 10}, {0, 1}, {0, 1}}};
constexpr Box last_ten{{{90, 100}, {0, 1}, {0, 1}}};
constexpr Box inner_tile{{{20, 30}, {5, 10}, {0, 1}}};
constexpr Box corner_tile{{{0, 10}, {0, 5}, {0, 1}}};
constexpr Box whole_range{{{0, 100}, {0, 50}, {0, 1}}};

struct FootprintCase {
  std::string body;
  std::string footprint;  ///< That of `a`.
  Box box = inner_row;
};

void expect_footprints(const std::vector<FootprintCase>& cases, unsigned address_bits = 64) {
  std::vector<std::string> bodies;
  bodies.reserve(cases.size());
  for (const FootprintCase& entry : cases) bodies.push_back(entry.body);
  SummarizedKernels kernels(bodies, address_bits);
  for (std::size_t i = 0; i < cases.size(); ++i) {
    LaunchSummary& launch = kernels.launch(i);
    Footprint footprint;
    // Earlier questions must leave no trace.
    launch.find(0, whole_range, footprint);
    launch.find(1, cases[i].box, footprint);
    launch.find(0, cases[i].box, footprint, &tens);
    EXPECT_EQ(text_of(footprint), cases[i].footprint) << cases[i].body.substr(0, 300);
  }
}

TEST(Summary, GivesRowsColumnsAndTiles) {
  expect_footprints({
      {"a[x] = 1;", "20..30!"},
      {"a[n - 1 - x] = a[x + 1];", "21..31! 970..980!"},
      {"a[3 * x + pair.y] = 1;", "53..81=1*10/3!"},
      {"a[y * w + x] = 1;", "520..930=10*5/100!", inner_tile},
      {"a[x * 50 + y] = 1;", "1005..1460=5*10/50!", inner_tile},
      {"a[mad24(y, w, x)] = 1;", "0..5000!", whole_range},
      {"a[get_group_id(0) * get_local_size(0) + get_local_id(0)] = 1;",
       "23..47!",
       {{{23, 47}, {0, 1}, {0, 1}}}},
      {"a[get_group_id(0) * 32 + get_local_id(0)] = 1;", "0..298=10*10/32!", whole_range},
      {"a[get_global_size(0) * get_num_groups(1) + get_work_dim() + get_global_id(7)] = 1;", "1002..1003!"},
      {"a[get_global_size(3) + get_local_size(x) + get_num_groups(4)] = 1;", "0..4"},
      {"int2 p = (int2)(x, y) + pair; p.x *= 2; a[p.y * w + p.x] = 1;", "-150..269=1*10/2*5/100!",
       inner_tile},
      {"Row r = {x, 0.5f}; r.step = 3; Row q = r; a[q.first + q.step] = 1;", "23..33!"},
      {"put(a + 7, x); put(b, 2 * x);", "27..37!"},
      {"for (int k = 0; k < 4; ++k) a[k * 10000 + y * w + 2 * x] = 1;", "540..30959=19*5/100*4/10000",
       inner_tile},
  });
}

TEST(Summary, NarrowsByConditions) {
  expect_footprints({
      {"if (x >= 25) return; a[x] = 1;", "20..25!"},
      {"if (x > 40) a[x] = 1;", ""},
      {"if (y * w + x < 725) a[y * w + x] = 1;", "520..725=10*3/100!", inner_tile},
      {"int i = get_group_id(0) * 10 + get_local_id(0); if (i < 95) a[y * 128 + i] = 1;",
       "0..6367=95*50/128!", whole_range},
      {"if (x == 0 || x == w - 1) return; a[x] = 1;", "1..99!", whole_range},
      {"s = x > 0 && a[x - 1];", "0..9!", first_ten},
      {"s = x == 0 ? 0 : a[x - 1];", "0..9!", first_ten},
      {"uint i = x; if (i > 0) a[i - 1] = 1;", "0..9!", first_ten},
      {"uint i = x - 1u; if (i < w) a[i] = 1;", "0..9", first_ten},
      {"if (u[x]) a[x] = 1;", "20..30"},
      {"if (t[x] > 0) a[x] = 1;", "20..30"},
      {"if (x % 2) a[x] = 1;", "21..30"},
      {"if (x != 25) a[x] = 1;", "20..30"},
      {"if (x > y * 4) a[x] = 1;", "21..30", inner_tile},
      {"if (u[x]) a[x] = 1; else a[x] = 2;", "20..30 20..30!"},
      {"switch (x) { case 21: a[0] = 1; case 22: a[x] = 1; break; case 50: a[9] = 1; } a[x + w] = 1;",
       "0..1! 20..30 120..130!"},
      {"if (x > 24) goto done; a[x] = 1; done: a[x + w] = 1;", "20..25! 120..130!"},
      {"do { if (x < 28) break; a[x] = 1; } while (0);", "28..30!"},
      {"int i = x - 3, first = i < 0 ? -i : 0; if (y >= first) a[i + y] = 1;", "0..11", corner_tile},
      {"bool is_set; for (int k = 0; k < 3; ++k) { is_set = x > k + 1; if (k == 2) break; } if (is_set) a[x] "
       "= 1;",
       "4..10", first_ten},
      {"int i = u[x]; if (i >= 0 && i < n) a[i] = 1;", "0..1000"},
      {"if (u[x] >= 0 && u[x] < n) a[u[x]] = 1;", "-2147483648..2147483648"},
  });
}

TEST(Summary, KeepsEdgesSmall) {
  expect_footprints({
      {"s = a[(x + w - 1) % w];", "0..9! 99..100!", first_ten},
      {"s = a[((x - 1) % w + w) % w];", "0..9! 99..100!", first_ten},
      {"s = a[(x + 30) & 127];", "0..2! 120..128!", last_ten},
      {"s = a[x == 0 ? w - 1 : x - 1];", "0..9! 99..100!", first_ten},
      {"s = a[(get_global_id(0) - 1 + w) % w];", "0..9! 99..100!", first_ten},
      {"s = a[wrapped(y - 1, 50) * w + wrapped(x - 1, w)];",
       "0..309=9*4/100! 99..400=1*4/100! 4900..4909! 4999..5000!", corner_tile},
      {"s = a[clamp(y - 1, 0, 49) * w + max(x - 1, 0)];", "0..309=9*4/100", corner_tile},
      {"s = a[x + (x < w - 1)];", "91..100!", last_ten},
      {"s = a[abs(x - 3)];", "0..7", first_ten},
      {"int i = y * w + x, row = i / 7, column = i % 7; a[row * 7 + column + 1] = 1;", "1..5001!",
       whole_range},
      {"int row = x / 4, column = x - row * 4; s = a[column * 25 + row];", "0..100", whole_range},
      {"int i = y * w + x; a[(i / 21 * 3 + i / 7 % 3) * 7 + i % 7] = 1;", "0..5000!", whole_range},
      {"int i = y * w + x; a[i % 7 + i % 21 / 7 * 7 + i / 21 * 21] = 1;", "0..5000!", whole_range},
      {"a[3 * x + (x >> y) % 3] = 1;", "60..90", {{{20, 30}, {0, 5}, {0, 1}}}},
      {"a[2 * x - (x & 7)] = 1;", "0..199", whole_range},
      {"a[3 * x + x % 4 % 3] = 1;", "60..69=1*3/4 69..82=1*5/3 72..81=1*3/4 84..89=1*2/4"},
      {"s = a[x ^ 64];", "84..94!"},
      {"s = a[x ^ 1];", "20..30"},
      {"s = a[x >> 2];", "5..8"},
      {"s = a[x + steps[u[x] % 3u]];", "18..33"},
      {"s = a[x + step_at(steps, y % 3)];", "18..33", inner_tile},
      {"s = a[x + steps[u[x]]];", "anywhere"},
      {"int near[] = {x - w, x + w}; for (int k = 0; k < 2; ++k) s += a[near[k]];", "-80..-70 120..130"},
      {"global char* p = u[x] ? a + x : b + n; *p = 1;", "20..30"},
  });
}

TEST(Summary, FollowsTheMachinesArithmetic) {
  expect_footprints({
      {"a[x - 1u] = 1;", "0..9! 4294967295..4294967296!", first_ten},
      {"a[get_global_id(0) - 1] = 1;", "-1..9!", first_ten},
      {"a[(uchar)(x + 230)] = 1;", "0..4! 250..256!"},
      {"char c = x; c += 105; a[c] = 1;", "-128..-121! 125..128!"},
      {"s = a[(0xFFFF0000u + x * 8192u) >> 16];", "0..65536", first_ten},
      {"a[x * 100000000] = 1;", "anywhere"},
      {"a[x * 100000000 & 0xFF] = 1;", "0..256"},
      {"a[mul24(x, 1 << 23)] = 1;", "anywhere"},
      {"a[x << 33] = 1;", "40..59=1*10/2!"},
      {"a[n / (x - 25)] = 1;", "anywhere"},
      {"a[convert_uchar_sat(x + 230)] = 1;", "250..256"},
      {"a[(uchar)u[x]] = 1;", "0..256"},
      {"a[(uint)l[x] % 12] = 1;", "0..12"},
      {"int i = x; mirror(&i, n); a[i] = 1;", "-2147483648..2147483648"},
      {"union { int whole; char parts[4]; } v; v.whole = x; v.parts[1] = 1; a[v.whole] = 1;",
       "-2147483648..2147483648"},
      {"*(global char*)((ulong)a + x) = 1;", "anywhere"},
      {"int i = x; again: a[i] = 1; if (++i < n) goto again;", "anywhere"},
  });
  expect_footprints({{"a[x] = 1;", "20..30!"}, {"((global int*)a)[x + (1 << 30)] = 1;", "anywhere"}}, 32);
}

TEST(Summary, FollowsVectorsAndPrivateArrays) {
  expect_footprints({
      {"bool is_set = n > 0; char2 mask = (char2)is_set; a[mask.y] = 1;", "-128..128"},
      {"bool is_set = n > 0; uchar2 mask = is_set; a[mask.y] = 1;", "0..256"},
      {"a[x + (pair < 0).y] = 1;", "19..29!"},
      {"int i[] = {1, 2}; a[i[i[0] = x, 0]] = 1;", "20..30!"},
      {"int i[2][2] = {0}; for (int k = 0; k < 4; ++k) i[0][k] = x; a[(uchar)i[1][1]] = 1;", "0..256"},
      {"int i[2][2] = {0}; i[1][1] = x; i[0][1] = 1; a[i[1][1]] = 1;", "20..30!"},
  });
}

TEST(Summary, CountsLoops) {
  expect_footprints({
      {"for (int k = 0; k < 8; ++k) s += a[k * w + x];", "20..730=10*8/100!"},
      {"for (size_t i = x; i < 925; i += get_global_size(0)) a[i] = 1;", "20..925=10*10/100!"},
      {"for (uint k = 4; k-- > 0;) a[4 * x + k] = 1;", "80..120!"},
      {"for (int k = 3; k >= 0; --k) a[4 * x + k] = 1;", "80..120!"},
      {"for (global char* p = a + 4 * x; p != a + 4 * x + 4; ++p) *p = 1;", "80..120!"},
      {"for (int k = 0; k != 5; k += 2) a[k] = 1;", "anywhere"},
      {"int k = 0; do { s += a[x + k]; } while (++k < 3);", "20..32"},
      {"int k = 0; while (1) { if (k == 3) break; s += a[x + k++]; }", "20..32"},
      {"for (int i = y * w, j = x; i <= y * w + 99; i += 25, j += n) s += a[j];", "20..3030=10*4/1000!",
       inner_tile},
      {"for (int k = x * 8; k < min(x * 8 + 8, 235); ++k) a[k] = 1;", "160..235!"},
      {"for (int k = 0; k < x; ++k) s += a[k];", "0..29"},
      {"for (int k = 0; k < 4; ++k) { if (u[k]) break; a[4 * x + k] = 1; }", "80..120"},
      {"for (int k = 0; k < 4; ++k) { if (k == 1) continue; a[4 * x + k] = 1; }", "80..120"},
      {"for (int k = 0; k < 4; ++k) if (u[k]) return; a[x] = 1;", "20..30"},
      {"int k = 0; for (; k + 4 <= 10; k += 4) {} for (; k < 10; ++k) a[k] = 1;", "8..10!"},
      {"for (int k = 64; k > 0; k >>= 1) s += a[x + k];", "21..94"},
      {"for (int k = 1; k < w; k *= 2) s += a[x + k];", "21..129"},
      {"int c = 0; for (int k = 0; k < 8; ++k) if (u[k]) a[8 * x + c++] = 1;", "160..240"},
      {"uint low = 0, high = n; while (low + 1 < high) { uint k = (low + high) / 2; if (a[k]) low = k; else "
       "high = k; }",
       "1..1000"},
      {"for (int k = x; a[k - x] = 1, k < 5; ++k) {}", "0..6", first_ten},
      {"global char* p = a + x * 40; for (int k = 0; k < 4; ++k) for (int j = 0; j < 10; ++j) *p++ = 1;",
       "800..1200!"},
      {"int i = 0; for (int k = 0; k < 4; ++k) for (int j = 0; j < k; ++j) a[i++] = 1;", "anywhere"},
      {"for (int k = x; k < w; ++k) s += a[k * w + x];", "2020..9930=10*80/100"},
      {"for (uchar k = 250; k < 300; ++k) a[k] = 1;", "0..256"},
      {"for (uint k = 5; k >= 0; --k) a[k] = 1;", "0..4294967296"},
      {"for (int r = -1; r <= 1; ++r) for (int c = -1; c <= 1; ++c) "
       "if (y + r >= 0 && x + c >= 0) s += a[(y + r) * w + x + c];",
       "0..511=11*6/100!", corner_tile},
      {"global char *p = a, *q = b; for (int k = 0; k < n; ++k) { p[x] = 1; global char* r = p; p = q; q = "
       "r; }",
       "20..30"},
  });
}

TEST(Summary, BoundsValuesByTheirTables) {
  expect_footprints({
      {"s = a[t[x]];", "200..291"},
      {"for (int k = t[x]; k < t[x + 1]; ++k) s += a[k];", "200..300"},
      {"for (int k = t[x]; k < t[x + 1]; ++k) s += a[t[k]];", "2000..2991"},
      {"for (int k = u[x]; k < u[x + 1]; ++k) s += a[k];", "-2147483648..2147483647"},
      {"if (t[x] < 250) s = a[t[x]];", "200..250"},
      {"s = a[((global int2*)t)[x].y];", "410..591"},
      {"s = a[((global Row*)t)[x].first];", "600..871"},
      {"s = a[vload2(x, t).x];", "400..581"},
  });
}

TEST(Summary, KnowsTheBytesOfBuiltinsAndParts) {
  expect_footprints({
      {"vstore3((char3)0, x, a);", "60..90!"},
      {"vstorea_half3((float3)0, x, (global half*)a);", "160..238=6*10/8!"},
      {"atomic_inc((global int*)a + x);", "80..120"},
      {"sincos(1.0f, (global float*)a + x);", "80..120!"},
      {"prefetch(a, n);", ""},
      {"async_work_group_strided_copy((local char*)l, a + get_group_id(0), 4, w, 0);", "2..303=1*4/100"},
      {"((global int4*)a)[x].y = 1;", "320..480"},
      {"((global int3*)a)[x] = 1;", "320..480"},
      {"((global Row*)a)[x].step = 1;", "248..357=1*10/12!"},
      {"((global Row*)a)[x] = (Row){0};", "240..360"},
  });
}

TEST(Summary, StaysSoundPastItsLimits) {
  std::string sum = "0";
  std::string choices = "int i = x;";
  std::string nest;
  std::string once;
  std::string once_ends;
  for (int i = 0; i < 10'000; ++i) sum += "+b[x]";
  for (int i = 0; i < 300; ++i) choices += "if (i > u[0]) i = i * 2 % 7; else i += 2;";
  for (int i = 0; i < 40; ++i) {
    nest += "for (int k = 0; k < 2; ++k) ";
    once += "do {";
    once_ends += "} while (0);";
  }
  expect_footprints({{"s = " + sum + "; a[x] = 1; a[(uchar)s] = 1;", "0..256 20..30!"},
                     {choices + "a[i & 15] = 1;", "0..16"},
                     {nest + "a[x] = 1;", "20..30!"},
                     {once + "a[x] = 1;" + once_ends, "anywhere"}});
}

TEST(Summary, FollowsAnIndexThatWrapsAroundManyTimes) {
  std::string steps;
  for (int k = 0; k < 30; ++k) steps += "if (++i >= w) i = 0; s += a[i];";
  SummarizedKernels kernels({"int i = (x + y) % w;" + steps});
  Footprint footprint;
  kernels.launch(0).find(0, whole_range, footprint);
  ASSERT_GE(footprint.size(), 30);
  for (const SiteRuns& entry : footprint)
    EXPECT_TRUE(entry.is_bounded && entry.runs.begin_bytes >= 0 && entry.runs.end_bytes <= 100);
}

TEST(Summary, FollowsOnlySimpleAddressesOnceAnArrayHasCostMuch) {
  std::string body = "int i = x;";
  for (int k = 0; k < 300; ++k)
    body += fmt::format("i = i > {} ? i - {} : i + n % {}; s += a[i];", k, k % 7, k + 2);
  SummarizedKernels kernels({body + "a[x] = 1;"});
  LaunchSummary& launch = kernels.launch(0);
  Footprint footprint;
  launch.find(0, whole_range, footprint);
  EXPECT_TRUE(footprint.front().is_bounded);
  EXPECT_FALSE(footprint.at(footprint.size() - 2).is_bounded);
  EXPECT_EQ(text_of({footprint.back()}), "0..100!");
}

TEST(Summary, NamesTheDimensionsAndTablesOfAnArray) {
  SummarizedKernels kernels({"if (u[0]) a[y] = b[t[x]];"});
  kernels.launch(0);
  EXPECT_EQ(kernels.kernel().dimensions_of(0), 2U);
  EXPECT_EQ(kernels.kernel().dimensions_of(1), 1U);
  EXPECT_EQ(kernels.kernel().dimensions_of(3), 0U);
  EXPECT_TRUE(kernels.kernel().tables_of(0).empty());
  EXPECT_EQ(fmt::format("{}", kernels.kernel().tables_of(1)), "[2]");
}

TEST(Summary, FindsAStrayAccessOnlyIfItIsCertain) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {"a[y * w + x] = 1;", ""},
      {"a[y * w + x + 1] = 1;", "a 99,49 5000..5001"},
      {"if (y == 0) s = a[x - 1];", "a 0,0 -1..0"},
      {"if (x == 37 && y == 11) a[5000] = 1;", "a 37,11 5000..5001"},
      {"if (u[x]) a[5000] = 1;", ""},
      {"if (x % 2 == 0) a[y * w + x + 1] = 1;", ""},
      {"for (int k = 0; k <= 50; ++k) s += a[k * w + x];", "a 0,0 5000..5001"},
      {"l[get_local_id(0) + 1] = 1;", "l 9,0 40..44"},
      {"local int own[5]; own[get_local_id(1)] = own[get_local_id(0)];", "own 5,0 20..24"},
      {"b[x * 30000000] = 1;", "b 72,0 -2134967296..-2134967295 wrapped"},
  };
  std::vector<std::string> bodies;
  bodies.reserve(cases.size());
  for (const auto& entry : cases) bodies.push_back(entry.first);
  SummarizedKernels kernels(bodies);
  for (std::size_t i = 0; i < cases.size(); ++i) {
    const std::array<std::uint64_t, 8> size_bytes{5000, 1ULL << 32U, 400, 400, 40};
    const std::optional<StrayAccess> stray = kernels.launch(i).find_stray_access(size_bytes);
    EXPECT_EQ(stray ? fmt::format("{} {},{} {}..{}{}", stray->array->name, stray->item[0], stray->item[1],
                                  stray->begin_bytes, stray->end_bytes, stray->has_wrapped ? " wrapped" : "")
                    : "",
              cases[i].second)
        << cases[i].first;
  }
}

TEST(Summary, ProvesThatItemsKeepToTheirOwnElements) {
  const std::vector<std::pair<std::string, bool>> cases{
      {"b[y * w + x] = a[y * w + x];", true},
      {"int i = 2 * (y * w + x); b[i] = a[i + 1]; b[i + 1] = a[i];", true},
      {"if (x < 60) b[y * 60 + x] = a[y * 60 + x];", true},
      {"for (int i = y * w + x; i < 99999; i += 5000) b[i] = a[i];", true},
      {"b[y * w + x] = a[y * w + x + 5000];", true},
      {"b[y * 60 + x] = a[y * 60 + x];", false},
      {"b[x] = a[x];", false},
      {"b[y * w + x] = a[y * w + x + 1];", false},
      {"b[y * w + x] = a[x * 50 + y];", false},
      {"b[y * w + x] = ((global short*)(a + y * w + x))[0];", false},
      {"b[y * w + x] = a[u[x]];", false},
  };
  std::vector<std::string> bodies;
  bodies.reserve(cases.size());
  for (const auto& entry : cases) bodies.push_back(entry.first);
  SummarizedKernels kernels(bodies);
  for (std::size_t i = 0; i < cases.size(); ++i) {
    EXPECT_EQ(kernels.launch(i).is_elementwise(0, 1), cases[i].second) << cases[i].first;
  }
}

}  // namespace
}  // namespace clfit::frontend
