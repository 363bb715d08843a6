// Arguments of one launch that share memory.
#include <gmock/gmock.h>

#include "base/bytes.hpp"
#include "clfit/kernel.hpp"
#include "support/binary_kernel.hpp"
#include "support/buffers.hpp"
#include "support/findings.hpp"
#include "support/random_floats.hpp"

namespace clfit::test {
namespace {

constexpr std::size_t alias_count = 4096;
const Range alias_range{.global = {alias_count}};
constexpr const char* alias_source = R"(
  kernel void twice(global const float* a, global float* b) { b[get_global_id(0)] = 2 * a[get_global_id(0)]; }
  kernel void reverse(global const float* a, global float* b) {
    b[get_global_id(0)] = a[get_global_size(0) - 1 - get_global_id(0)];
  }
  kernel void sum(global const float* a, global const ulong* table, global float* b, global const ulong* more) {})";

TEST(Aliases, AreFoundByBytesWhereverTheArraysLie) {
  const Engine engine;
  const Kernel twice(engine, alias_source, "twice");
  std::vector<float> host = random_whole_floats(2 * alias_count);
  const std::vector<float> before = host;
  const DeviceArray whole(engine, host);
  const auto part = [&](std::size_t first) { return sub_buffer(engine, whole, first, alias_count); };
  const auto over_host = buffer_over(engine, std::span(host));
  const auto expect_refused = [&](const Argument& input, const Argument& output) {
    expect_finding("aliased-arrays", {"\"a\"", "\"b\""}, [&] { twice.run(alias_range, input, output); });
  };
  using ids::x;
  expect_refused(in(whole, x), out(part(0), x));
  expect_refused(in(part(0), x), out(part(1024), x));
  expect_refused(part(0), part(0));
  expect_finding("aliased-arrays", {"\"a\"", "\"b\""}, [&] {
    binary_kernel(engine, alias_source, "twice").run(alias_range, in(whole), out(whole, x));
  });
  expect_refused(in(host, x), out(over_host, x));
  expect_refused(in(sub_buffer(engine, over_host, alias_count, alias_count), x), out(host, x));
  expect_refused(over_host, buffer_over(engine, std::span(host).last(alias_count)));
  expect_refused(in(host), out(host).merged(Merge::add));
  EXPECT_EQ(whole.read(), before);
  EXPECT_EQ(host, before);

  const std::vector<float> first_half(before.begin(), before.begin() + alias_count);
  twice.run(alias_range, in(part(0), x), out(part(alias_count), x));
  EXPECT_EQ(part(alias_count).read(), times(first_half, 2));
  twice.run(alias_range, in(whole), out(whole, x));
  EXPECT_EQ(part(0).read(), times(first_half, 2));
  twice.run(alias_range, sub_buffer(engine, over_host, 0, alias_count),
            out(std::span(host).last(alias_count), x));
  EXPECT_THAT(std::span(host).last(alias_count), testing::ElementsAreArray(times(first_half, 2)));
}

TEST(Aliases, ADeviceArrayThatIsInputAndOutputIsReadAsItWas) {
  const Engine engine;
  const Kernel reverse(engine, alias_source, "reverse");
  const std::vector<float> numbers = random_whole_floats(alias_count);
  const std::vector<float> reversed(numbers.rbegin(), numbers.rend());
  const DeviceArray array(engine, numbers);
  for (const Launch& launch :
       {reverse.bind(alias_range, in(array), out(array)), reverse.bind(alias_range, array, array)}) {
    array.write(numbers);
    launch.run();
    EXPECT_EQ(array.read(), reversed);
    launch.enqueue();
    EXPECT_EQ(array.read(), numbers);
    launch.verify();
    EXPECT_EQ(array.read(), reversed);
  }
}

TEST(Aliases, AnElementwiseUpdateNeedsNoCopy) {
  const Engine engine({.memory_bytes = 24_KiB});
  const Kernel twice(engine, alias_source, "twice");
  const std::vector<float> numbers = random_whole_floats(alias_count);
  const DeviceArray array(engine, numbers);
  twice.run(alias_range, in(array, ids::x), out(array, ids::x));
  twice.run(alias_range, array, array);
  EXPECT_EQ(array.read(), times(numbers, 4));
  expect_finding("aliased-arrays", {"a copy to read does not fit"},
                 [&] { Kernel(engine, alias_source, "reverse").run(alias_range, array, array); });
}

TEST(Aliases, OneWorkItemThatReadsAnothersElementIsEnoughForACopy) {
  const Engine engine;
  const std::vector<float> numbers = random_whole_floats(alias_count);
  const DeviceArray array(engine, numbers);
  Kernel(engine,
         "kernel void k(global const float* a, global float* b) { size_t x = get_global_id(0); b[x] = a[x == "
         "4001 ? 0 : x] + 1; }")
      .run(alias_range, array, array);
  EXPECT_EQ(array.read()[4001], numbers[0] + 1);
}

TEST(Aliases, AreFoundInStripsAndOffsetTables) {
  const Engine engine;
  const Kernel twice(engine, alias_source, "twice");
  std::vector<float> memory(2 * alias_count);
  const std::span table(reinterpret_cast<const int*>(memory.data()), alias_count + 1);
  const std::vector<float> input(alias_count);
  expect_finding("aliased-arrays", {"offset table", "\"b\""}, [&] {
    twice.run(alias_range, in(input, between(entry(table, ids::x), entry(table, ids::x + 1))),
              out(memory, ids::x));
  });

  const Kernel sum(engine, alias_source, "sum");
  std::vector<std::vector<float>> arrays(2, std::vector<float>(32));
  Strips<float> swapped;
  swapped.add(arrays[1]);
  swapped.add(arrays[0]);
  expect_finding("aliased-arrays", {"a strip of"},
                 [&] { sum.run({.global = {2}}, in(Strips(arrays), ids::x), out(swapped, ids::x)); });
  EXPECT_NO_THROW(std::ignore = sum.bind({.global = {2}}, in(swapped, ids::x), out(swapped, ids::x)));
}

}  // namespace
}  // namespace clfit::test
