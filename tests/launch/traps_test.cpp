// Correct kernels that a careless analysis of their accesses would get wrong, under tiny limits.
#include <gtest/gtest.h>

#include <numeric>

#include "support/effort.hpp"
#include "support/generated/comparison.hpp"

namespace clfit::test {
namespace {

/// The kernel reads `a` and updates `b`, which have `words_per_item` random words for each work-item, and
/// must run in an eighth of their size.
void expect_right_in_slices(int words_per_item, const std::string& body,
                            const std::string& declarations = {}) {
  const std::size_t item_count = is_simulated() ? 4096 : 16'384;
  Random random(1);
  TestKernel kernel{.declarations = declarations, .body = body + '\n'};
  kernel.set_range({.global = {item_count}, .local = {16}});
  kernel.arrays = {
      {.name = "a", .words = random.words(item_count * words_per_item)},
      {.name = "b", .use = KernelArray::Use::inout, .words = random.words(item_count * words_per_item)}};
  const Engine judge;
  const SlicedComparison comparison(judge, kernel);
  EXPECT_GE(comparison.run(comparison.array_bytes() / 8, comparison.array_bytes() / 16).slices, 4);
}

TEST(Traps, AnUnsignedIndexFallsBackToZero) {
  expect_right_in_slices(2, R"(
    const uint step = UINT_MAX / n + 1, phase = 0x50000000u + step * i;
    b[2 * i] = a[phase / step] + a[n + (i - 100u) % n];)");
}

TEST(Traps, AnIndexIsNarrowedWithAndWithoutACast) {
  expect_right_in_slices(2, R"(
    uchar block = i / (n / 256);
    block -= 77;
    char side = i / (n / 256);
    ++side;
    b[i] = a[block * (n / 256) + i % 4] ^ a[n + n / 2 + side * (n / 256)] ^ a[(ushort)(i + 65000) % n];)");
}

TEST(Traps, APointerMayBelongToEitherArray) {
  expect_right_in_slices(2, R"(
    struct { global const uint* from; } choices[2] = {{b + 2 * i + 1}, {a + 2 * (n - i) - 1}};
    global const uint* other = i % 3 == 0 ? a : b;
    b[2 * i] = *choices[a[i] >> 31].from - other[2 * i + 1];)");
}

TEST(Traps, PointersAreComparedSubtractedAndKeptInIntegers) {
  expect_right_in_slices(3, R"(
    global const uint* const end = a + 3 * n;
    const uintptr_t address = (uintptr_t)end - sizeof(uint) * 3 * (i + 1);
    uint sum = (uintptr_t)(b + i) % 32;
    for (global const uint* p = (global const uint*)address; p < end && (uintptr_t)p < address + 20; ++p)
      sum = sum * 3 + *p + (uint)(end - p);
    b[i] = sum;)");
}

TEST(Traps, AnIndexChangesWithoutAnAssignmentToItsName) {
  expect_right_in_slices(2, R"(
    int near = i, far = 2 * n - 1 - i;
    exchange(&near, &far);
    union { uint index; uchar bytes[4]; } punned = {i};
    punned.bytes[1] ^= 8;
    int2 pair = (int2)(i, n + i);
    pair = pair.yx;
    b[far] = a[near] + 3 * a[punned.index] + 5 * a[pair.x];)",
                         "void exchange(int* p, int* q) { const int old = *p; *p = *q; *q = old; }\n");
}

TEST(Traps, BuiltInsReachMemoryWithoutASubscript) {
  expect_right_in_slices(4, R"(
    local uint column[16];
    event_t done = async_work_group_strided_copy(column, a + 3 * n + get_group_id(0), 16, n / 16, 0);
    wait_group_events(1, &done);
    const uint3 three = vload3(n - 1 - i, a);
    vstore2(three.xz + column[get_local_id(0)], i, b + n);
    fract((three.y >> 12) * 0.25f, (global float*)b + i);
    barrier(CLK_LOCAL_MEM_FENCE);
    done = async_work_group_copy(b + 4 * n - 16 * (get_group_id(0) + 1), column, 16, 0);
    wait_group_events(1, &done);)");
}

TEST(Traps, StoresThatAlwaysRunLeaveGaps) {
  expect_right_in_slices(8, R"(
    ((global uint4*)b)[2 * i].xz = (uint2)(a[i], i);
    ((global ushort*)b)[16 * i + 3] = 9;
    vstore3((uint3)(i), 0, b + 8 * i + 4 + i / 7 % 2);)");
}

// A work-item that misses a page must get out of the loop, although a compiler for CPUs reorders such code.
TEST(Traps, OnlySomeWorkItemsLoopOverScatteredAtomicsBetweenBarriers) {
  expect_right_in_slices(8, R"(
    volatile local uint count[1];
    volatile global uint* marks = b;
    const uint lane = get_local_id(0);
    if (lane == 0) count[0] = 0;
    barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
    if (i < n / 8 - 3) {
      const uint node = a[i] % n;
      marks[3 * n + i * 7919 % n] = 0;
      uint edge = node;
      const uint end = node + a[i + n] % 4;
      while (edge < end) {
        const uint other = a[edge] % n;
        const uint old = atomic_min(marks + other, marks[2 * n + node] + 1);
        if (old + (ulong)n > marks[2 * n + node] % n) {
          const uint seen = atomic_or(marks + n + other, 1);
          if (seen % 4 >= 2) {
            const uint at = atomic_inc(count);
            if (at > 99) atomic_min(marks + atomic_inc(marks + at), 0);
          }
        }
        ++edge;
      }
    }
    barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
    if (lane == 0) count[0] += 1;
    barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
    if (lane < count[0]) atomic_min(marks + (i + count[0]) % n, i);)");
}

TEST(Traps, AnIndexIsReadFromWhatTheKernelWroteThroughAConstPointer) {
  Random random(1);
  const std::size_t item_count = is_simulated() ? 4096 : 16'384;
  const Words values = random.words(item_count);
  Words indices(item_count);
  std::iota(indices.begin(), indices.end(), 0);
  Words expected(item_count);
  std::rotate_copy(values.begin(), values.begin() + std::ssize(values) / 2, values.end(), expected.begin());
  const PoisonedBuffers poison;
  const Engine engine({.memory_bytes = item_count, .transfer = Transfer::copy});
  const Report report = Kernel(engine, R"(
    void set(global const uint* at, uint value) { *(global uint*)at = value; }
    kernel void k(global const uint* values, global const uint* indices) {
      const size_t i = get_global_id(0), n = get_global_size(0);
      set(indices + i, (indices[i] + n / 2) % n);
      set(indices + i, values[indices[i]]);
    })")
                            .run({.global = {item_count}}, in(values), inout(indices));
  EXPECT_GE(report.slices, 8);
  EXPECT_EQ(indices, expected);
}

}  // namespace
}  // namespace clfit::test
