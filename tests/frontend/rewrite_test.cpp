// Rewritten kernels, judged by what they do on a device and by the code that Clang makes of them.
#include <gmock/gmock.h>

#include <numeric>
#include <random>

#include "rewrite_corpus.hpp"
#include "rewritten_launch.hpp"

namespace clfit::frontend::by_hand {
namespace {

using Layout = ArrayLayout::Kind;
using Fault = GuardStatus::Fault;

constexpr Slice launch{.global = {64, 1, 1}, .local = {16, 1, 1}};

std::vector<Ints> random_arrays() {
  std::mt19937 random(1);
  std::vector<Ints> arrays(3, Ints(1024));
  for (Ints& array : arrays) std::generate(array.begin(), array.end(), [&] { return random() % 1024; });
  return arrays;
}

Slice part_of(Slice whole_launch, std::uint64_t first, std::uint64_t size) {
  whole_launch.first[0] = first;
  whole_launch.size[0] = size;
  return whole_launch;
}

/// A race detector would report the scratch memory that work-items share once they have stopped late.
std::vector<bool> ways_to_stop() {
  return std::getenv("OCLGRIND_DATA_RACES") != nullptr ? std::vector{false} : std::vector{false, true};
}

class RewrittenCorpus : public testing::TestWithParam<corpus::Kernel> {};

TEST_P(RewrittenCorpus, GivesTheOriginalsBitsWhenPagedAndSliced) {
  const Parsed parsed(GetParam().source());
  ASSERT_EQ(obstacle_to_stopping(parsed.sites).value_or(Obstacle()).reason, "");
  std::vector<Ints> arrays = random_arrays();
  for (std::size_t parameter = 0; parameter < arrays.size(); ++parameter) {
    ASSERT_EQ(obstacle_to_translating(parsed.sites, parameter).value_or(Obstacle()).reason, "");
  }
  const std::vector<Ints> expected = run_original(parsed, arrays, launch);
  ASSERT_NE(expected, arrays);
  // Without an offset, PoCL would compile the kernel a second time.
  Variant variant = parsed.variant({Layout::paged, 2});
  variant.has_id_base = true;
  for (const bool avoids_branches : ways_to_stop()) {
    variant.avoids_branches = avoids_branches;
    Rewritten kernel(parsed, variant);
    arrays = random_arrays();
    for (const std::uint64_t first : {32, 0}) {
      Slice slice = part_of(launch, first, 32);
      slice.id_base[0] = first;
      EXPECT_EQ(run_paged(kernel, arrays, slice).fault, Fault::none);
    }
    EXPECT_EQ(arrays, expected) << avoids_branches;
  }
}

INSTANTIATE_TEST_SUITE_P(, RewrittenCorpus, testing::ValuesIn(corpus::kernels),
                         testing::PrintToStringParamName());

TEST(Rewritten, ASliceSeesTheIdsAndAddressesOfTheWhole) {
  const Parsed parsed(R"(
    #define KERNEL(name) kernel void name(global ulong* const restrict out)
    KERNEL(k);
    size_t ask(int what, uint d) {
      return what == 0 ? get_global_id(d) : what == 1 ? get_group_id(d) : what == 2 ? get_global_size(d)
           : what == 3 ? get_num_groups(d) : get_global_offset(d);
    }
    size_t place() { return (get_global_id(1) - get_global_offset(1)) * 4 + get_global_id(0) - 3; }
    KERNEL(k) { for (int i = 0; i < 20; ++i) out[place() * 20 + i] = ask(i / 4, i % 4); }
    kernel void outer(global ulong* out) { k((out)); })");
  Variant variant = parsed.variant({Layout::shifted});
  variant.has_id_base = variant.has_words_in_buffer = true;
  constexpr std::uint64_t base = 1ULL << 32U;
  constexpr std::uint64_t row = base + 10;
  const DeviceArray out{0, {{buffer_with(std::vector<std::uint64_t>(160)), row * 4 * 20 * 8}}};
  Rewritten(parsed, variant)
      .run({{4, 2 * base, 1}, {2, 2, 1}, {3, 6, 0}, {3, row + 6, 0}, {4, 2, 1}, {0, base, 0}}, {out});
  const auto answers = contents_of<std::uint64_t>(out.parts[0].buffer);
  EXPECT_THAT(
      std::vector(answers.end() - 20, answers.end()),
      testing::ElementsAre(6, row + 7, 0, 0, 1, row / 2, 0, 0, 4, 2 * base, 1, 1, 2, base, 1, 1, 3, 6, 0, 0));
}

TEST(Rewritten, PackedRowsAndPlanesKeepTheirOffsetsInTheArray) {
  const Parsed parsed(R"(kernel void k(global const int* a, global const int* at, global int* out) {
    const int i = get_global_id(0);
    out[i] = a[at[i]] + vload2(0, a + at[i]).y;
  })");
  // Each int of the array is its own index. Two rows of three come from each of two planes, and then a run.
  const std::vector<Part> parts{
      {buffer_with(Ints{5, 6, 7, 12, 13, 14, 35, 36, 37, 42, 43, 44}), 20, 12, 2, 28, 2, 120},
      {buffer_with(Ints{0, 1}), 0, 8, 1, 8, 1, 8},
      {buffer_with(Ints{})}};
  Variant variant = parsed.variant({});
  variant.layouts[0] = {Layout::packed, 3, 2};
  const std::vector<DeviceArray> arrays{{400, parts}, whole({5, 13, 35, 43, 0}), whole(Ints(5))};
  Rewritten(parsed, variant).run({.global = {5, 1, 1}}, arrays);
  EXPECT_EQ(contents_of(arrays[2].parts[0].buffer), (Ints{11, 27, 71, 87, 1}));

  variant.guarded_sites.flip();
  Rewritten guarded(parsed, variant);
  EXPECT_EQ(guarded.run({.global = {5, 1, 1}}, arrays).fault, Fault::none);
  // These lie before a row, across its end, after the last row of a plane, and after the last plane.
  for (const int index : {4, 7, 19, 65, -25}) {
    const GuardStatus status = guarded.run({}, {arrays[0], whole({index}), arrays[2]});
    EXPECT_EQ(status.fault, Fault::outside) << index;
    EXPECT_EQ(status.begin_bytes, 4 * index);
  }
}

TEST(Rewritten, AFaultIsRecordedAndItsGroupStops) {
  const Parsed parsed(
      R"(kernel void k(global const int* a, global const int* b, global const int* at, global int* out) {
    const int i = get_global_id(0);
    const int value = (i % 2 ? a : b)[at[i]];
    barrier(CLK_LOCAL_MEM_FENCE);
    out[i] = value;
  })");
  Rewritten kernel(parsed, parsed.variant({Layout::shifted}, true));
  const Slice slice{.global = {6, 1, 1}, .local = {2, 1, 1}, .first = {2, 0, 0}, .size = {4, 1, 1}};
  const DeviceArray a{40, {{buffer_with(Ints{12, 13, 14}), 8, 12}}};
  for (const int index : {1, 5, 10, -1, INT32_MIN}) {
    const DeviceArray out = whole(Ints(6));
    const GuardStatus status = kernel.run(slice, {a, whole({20, 21}), whole({0, 0, 1, 4, 0, index}), out});
    EXPECT_EQ(contents_of(out.parts[0].buffer), (Ints{0, 0, 21, 14, 0, 0}));
    EXPECT_EQ(status.fault, Fault::outside);
    EXPECT_EQ(parsed.sites.sites.at(status.site).parameters, (std::vector<std::size_t>{0, 1}));
    EXPECT_THAT((std::vector<std::int64_t>{status.parameter, status.begin_bytes}),
                testing::ElementsAre(0, 4LL * index));
    EXPECT_THAT((std::vector{status.size_bytes, status.array_bytes, status.item[0]}),
                testing::ElementsAre(4, 40, 5));
  }
  const GuardStatus status = kernel.run(slice, {a, whole({}), whole({0, 0, 0, 2, 0, 2}), whole(Ints(6))});
  EXPECT_EQ(status.fault, Fault::outside);
  EXPECT_EQ(status.parameter, 1);
}

// Scratch memory holds zeros, so each use of `value` would crash, hang or write if it were not stopped.
TEST(Rewritten, GarbageFromAFailedGuardHasNoEffect) {
  const Parsed parsed(R"(
    typedef struct { int first, second; } Pair;
    int fetch(global const int* a, int at) { return a[at]; }
    kernel void k(global const int* a, global const int* at, global int* out) {
      local int shared[2];
      int own[2] = {3, 4};
      if (at[0] == 0) { *(global Pair*)out = *(global const Pair*)(a + at[1]); return; }
      if (at[0] == 1) { atomic_xchg(out, a[at[1]]); return; }
      if (at[0] == 2) { for (uint left = 3; left >= 0; --left) own[0] += a[at[1] + left]; }
      const int value = fetch(a, at[1]);
      const int far = (1 - value) << 28;
      if (at[0] == 3) own[far] = 1;
      if (at[0] == 4) shared[far] = 1;
      if (at[0] == 5 && value == 0) own[at[2]] = 1;
      if (at[0] == 6) own[0] = at[far];
      if (at[0] == 7) for (uint rest = 7; rest != 0; rest = rest * value - value + (rest & ~value)) ++own[1];
      out[1] = own[at[0] % 2] + shared[at[0] % 2] + a[value - 9];
      out[0] = 1;
    })");
  Variant variant = parsed.variant({});
  for (std::size_t site = 0; site < parsed.sites.sites.size(); ++site)
    variant.guarded_sites[site] = parsed.sites.sites[site].parameters[0] == 0;
  for (const bool avoids_branches : ways_to_stop()) {
    variant.avoids_branches = avoids_branches;
    EXPECT_EQ(rewrite(parsed.sites, variant).text.find("record_first_failure") != std::string::npos,
              avoids_branches);
    Rewritten kernel(parsed, variant);
    for (int use = 0; use <= 8; ++use) {
      const DeviceArray out = whole({-1, -1});
      const GuardStatus status = kernel.run({}, {whole({1, 1}), whole({use, 50, 1 << 28}), out});
      EXPECT_EQ(status.fault, Fault::outside) << use;
      EXPECT_EQ(status.begin_bytes, use == 2 ? 212 : 200) << use;
      EXPECT_EQ(contents_of(out.parts[0].buffer), (Ints{-1, -1})) << use;
    }
  }
}

TEST(Rewritten, GarbageFromAMissReachesNoLocalMemoryOrWideLoad) {
  for (const char* body :
       {// The zero from scratch memory would leave the sentinel in place.
        "local int at[16]; int own[2] = {1, 2}; at[l] = 1 << 28; if (a[i] > 0) at[l] = l % 2;"
        "out[i] = own[at[l]];",
        // The 5 that the failed write leaves in scratch memory would misalign the vector.
        "const int first = b[i]; out[i] = 5 + first * 0; out[i] += sum(*(global const int4*)(b + a[i]));",
        "local int4 row[16]; row[l] = (int4)(a[i]); out[i] = row[l].y;",
        "if (a[i] % 8) return; constant int table[3] = {1, 2, 3}; constant int* constant last = &(table + "
        "1)[1];"
        "out[i] = *last;"}) {
    const Parsed parsed(corpus::Kernel{
        "", "__attribute__((noinline)) int sum(int4 v) { v *= v.yzwx; return v.x + v.y + v.z + v.w; }", body}
                            .source());
    std::vector<Ints> arrays = random_arrays();
    for (std::int32_t& offset : arrays[0]) offset = offset % 32 / 4 * 4 + 4;
    const std::vector<Ints> expected = run_original(parsed, arrays, launch);
    Variant variant = parsed.variant({Layout::paged, 2});
    variant.avoids_branches = ways_to_stop().back();
    Rewritten kernel(parsed, variant);
    EXPECT_EQ(run_paged(kernel, arrays, launch).fault, Fault::none) << body;
    EXPECT_EQ(arrays, expected) << body;
  }
}

TEST(Rewritten, ArraysThatKeepTheirAddressesShareASiteWithPagedOnes) {
  const Parsed parsed(
      R"(kernel void k(global const int* a, global const int* b, global const int* at, global int* out) {
    const int i = get_global_id(0);
    if (a != at) out[i] = *(global const int*)((global const char*)(i % 2 ? a : b) + at[i]);
  })");
  ASSERT_TRUE(obstacle_to_translating(parsed.sites, 0));
  Variant variant = parsed.variant({});
  variant.layouts[1] = {Layout::paged};
  Rewritten kernel(parsed, variant);
  Ints frames(64);
  std::iota(frames.begin(), frames.end(), 100);
  const DeviceArray b{256, {{buffer_with(frames)}}, buffer_with(std::vector<std::uint32_t>{2, 1})};
  const DeviceArray out = whole(Ints(2));
  const auto run = [&](const Ints& at) {
    return kernel.run({.global = {2, 1, 1}}, {whole({7, 8}), b, whole(at), out}).fault;
  };
  EXPECT_EQ(run({132, 4}), Fault::none);
  EXPECT_EQ(contents_of(out.parts[0].buffer), (Ints{101, 8}));
  EXPECT_EQ(run({0, 8}), Fault::outside);
  EXPECT_EQ(run({126, 0}), Fault::misaligned);
}

TEST(Rewritten, AKernelThatCannotStopGoesOnWithoutEffect) {
  const Parsed parsed(R"(kernel void k(constant int* a, global int* out) {
    int at = 0;
    while (a[at] != -1) ++at;
    vstore4((int4)(7), 1, out);
    out[0] = 9;
    if (get_local_id(0) < 3) { out[1] = a[0]; if (get_group_id(0) > 9) barrier(CLK_LOCAL_MEM_FENCE); }
  })");
  ASSERT_TRUE(obstacle_to_stopping(parsed.sites));
  const DeviceArray out{28, {{buffer_with(Ints(8)), 0, 32}}};
  Variant variant = parsed.variant({}, true);
  variant.guarded_sites.at(1) = false;
  const GuardStatus status = Rewritten(parsed, variant).run({}, {whole({4, 5}), out});
  EXPECT_EQ(status.fault, Fault::outside);
  EXPECT_EQ(status.begin_bytes, 8);
  EXPECT_EQ(contents_of(out.parts[0].buffer), (Ints{9, 4, 0, 0, 0, 0, 0, 0}));
}

TEST(Rewritten, AWaitThatIsNotEvidentEndsWhenItsPartnerHasStopped) {
  const Parsed parsed(R"(
    bool try_lock(global int* lock) { return atomic_xchg(lock, 1) == 0; }
    kernel void k(global int* lock, global const int* a, global int* sum) {
      while (!try_lock(lock)) {}
      atomic_add(sum, a[32 * get_global_id(0)]);
      atomic_xchg(lock, 0);
    })");
  std::vector<Ints> arrays{{0}, Ints(128, 3), {0}};
  Rewritten kernel(parsed, parsed.variant({Layout::paged, 2}));
  run_paged(kernel, arrays, {.global = {4, 1, 1}});
  EXPECT_EQ(arrays[2], Ints{12});
}

}  // namespace
}  // namespace clfit::frontend::by_hand
