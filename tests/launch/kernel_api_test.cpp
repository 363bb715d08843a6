#include <gmock/gmock.h>

#include <numeric>

#include "base/bytes.hpp"
#include "clfit/kernel.hpp"
#include "exec/engine_state.hpp"
#include "support/binary_kernel.hpp"
#include "support/findings.hpp"

namespace clfit {
namespace {

using namespace ids;
using test::expect_finding;
using testing::Each;

constexpr const char* add_source = R"(
  kernel void add(global const int* a, global int* b, short step) {
    const size_t at = get_global_id(1) * get_global_size(0) + get_global_id(0);
    b[at] = a[at] + step;
  })";

std::vector<int> counting(std::size_t size, int first) {
  std::vector<int> numbers(size);
  std::iota(numbers.begin(), numbers.end(), first);
  return numbers;
}

TEST(Kernel, CompilesNoMoreForMoreSlices) {
  const Engine engine({.max_alloc_bytes = 1_KiB});
  const Kernel kernel(engine, "kernel void k(global int* a) { a[get_global_id(0)] = get_global_id(0); }");
  std::vector<int> numbers(100'000, -1);
  EXPECT_EQ(kernel.run({.global = {256}}, out(numbers, x)).slices, 1);
  EXPECT_THAT(std::span(numbers).subspan(256), Each(0));
  EXPECT_GT(kernel.run({.global = {512}}, out(numbers, x)).slices, 1);
  const std::size_t compilations = device_state(engine).programs.compilations();
  EXPECT_GT(kernel.run({.global = {numbers.size()}}, out(numbers, x)).slices, 390);
  EXPECT_EQ(numbers, counting(numbers.size(), 0));
  EXPECT_EQ(device_state(engine).programs.compilations(), compilations);
}

TEST(Kernel, ABoundLaunchReadsItsArraysAnewAndFitsAroundNewDeviceArrays) {
  const Engine engine({.memory_bytes = 64_KiB});
  std::vector<int> numbers = counting(6400, 0);
  const Launch launch =
      Kernel(engine, add_source).bind({.global = {64, 100}}, in(numbers, y), out(numbers, y), 2.0);
  EXPECT_EQ(launch.run().slices, 1);
  const DeviceArray<char> other(engine, 48_KiB);
  launch.enqueue().wait();
  EXPECT_LE(launch.verify().peak_device_bytes, 64_KiB);
  EXPECT_EQ(numbers, counting(6400, 6));
}

TEST(Kernel, UsesTheCallersQueueAndBuffersWithoutTransfers) {
  const Engine owner;
  const device::Device& opened = device_state(owner).device;
  const device::QueueHandle queue(
      clCreateCommandQueue(opened.context(), opened.id, CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE, nullptr));
  std::vector<int> numbers = counting(6400, 0);
  const device::BufferHandle buffer(
      clCreateBuffer(opened.context(), CL_MEM_COPY_HOST_PTR, 4 * numbers.size(), numbers.data(), nullptr));
  const Engine engine(queue() != nullptr ? queue() : owner.queue());
  const DeviceArray<int> own(engine, buffer());
  const Launch launch = Kernel(engine, add_source).bind({.global = {64, 100}}, own, own, 1);
  for (int step = 0; step < 97; ++step) launch.enqueue();
  const Report report = launch.run();
  EXPECT_EQ(report.uploaded_bytes + report.downloaded_bytes + report.peak_device_bytes, 0);
  launch.verify();
  const Event last = launch.enqueue();
  cl_event after = last.handle();
  ASSERT_EQ(clEnqueueReadBuffer(engine.queue(), buffer(), CL_TRUE, 0, 4 * numbers.size(), numbers.data(), 1,
                                &after, nullptr),
            CL_SUCCESS);
  EXPECT_EQ(numbers, counting(6400, 100));
}

TEST(Kernel, ADeviceArrayAsOutputStartsAsZeros) {
  const Engine engine({.max_alloc_bytes = 32_KiB, .transfer = Transfer::copy});
  const DeviceArray result(engine, counting(6500, 1));
  const std::vector<int> numbers = counting(6400, 0);
  Kernel(engine, add_source).run({.global = {64, 100}}, in(numbers, y), out(result), 5);
  std::vector<int> expected = counting(6400, 5);
  expected.resize(6500);
  EXPECT_EQ(result.read(), expected);
}

TEST(Kernel, AnOutputThatIsAlsoTheInputIsNotCleared) {
  const Engine engine({.max_alloc_bytes = 32_KiB, .transfer = Transfer::copy});
  const DeviceArray numbers(engine, counting(6400, 0));
  Kernel(engine, add_source).run({.global = {64, 100}}, in(numbers), out(numbers), 5);
  EXPECT_EQ(numbers.read(), counting(6400, 5));
}

TEST(Kernel, SendsEachByteOnceWithOrWithoutPinnedMemory) {
  const std::vector<int> numbers = counting(6'000'000, 0);
  const std::vector<int> weights{1, 2, -3};
  for (const std::uint64_t bytes_until_staging : {unlimited, std::uint64_t{0}}) {
    const Engine engine({.memory_bytes = 21_MiB, .transfer = Transfer::copy, .trace = true});
    device_state(engine).staging = {bytes_until_staging};
    const Kernel kernel(engine, R"(kernel void k(global const int* a, global const int* w, global int* b) {
      const size_t x = get_global_id(0);
      b[x] = w[0] * a[x] + w[1] * a[x + 500] + w[2] * a[x + 1000] + a[x]; })");
    std::vector<int> result(numbers.size() - 1000);
    const Report report = kernel.run({.global = {result.size()}}, in(numbers, between(x, x + 1001)),
                                     in(weights), overwrite(result, x));
    EXPECT_TRUE(result == counting(result.size(), -2000));
    EXPECT_GT(report.slices, 3);
    EXPECT_EQ(report.uploaded_bytes, 4 * (numbers.size() + weights.size()));
    const TimeSpent& spent = report.time_spent;
    EXPECT_THAT((std::array{spent.upload_seconds, spent.kernel_seconds, spent.download_seconds}),
                Each(testing::AllOf(testing::Gt(0), testing::Lt(report.seconds))));
    EXPECT_THAT(spent.limit, testing::AnyOf("upload", "kernel", "download", "host"));
  }
}

TEST(Kernel, FlagsReachTheBuffers) {
  const Kernel kernel(Engine(), add_source);
  const std::vector<int> numbers = counting(6400, 0);
  std::vector<int> result(6400);
  const auto run_with = [&](cl_mem_flags flags) {
    kernel.run({.global = {64, 100}}, in(numbers, y), out(result, y).with_flags(flags), 1);
  };
  run_with(CL_MEM_ALLOC_HOST_PTR);
  EXPECT_EQ(result, counting(6400, 1));
  EXPECT_THAT([&] { run_with(CL_MEM_COPY_HOST_PTR); },
              testing::ThrowsMessage<Error>(testing::HasSubstr("CL_INVALID_HOST_PTR")));
}

TEST(Kernel, AConstantArrayIsCutToTheConstantLimit) {
  const Engine engine;
  const std::vector<int> numbers = counting(engine.device().limits.constant_buffer_bytes / 2, 0);
  std::vector<int> result(numbers.size());
  const Kernel kernel(
      engine, "kernel void k(constant int* a, global int* b) { b[get_global_id(0)] = a[get_global_id(0)]; }");
  EXPECT_GT(kernel.run({.global = {numbers.size()}}, in(numbers, x), out(result, x)).slices, 1);
  EXPECT_EQ(result, numbers);
  const Kernel scattered(
      engine,
      "kernel void k(constant int* a, global int* b) { b[get_global_id(0)] = a[b[get_global_id(0)]]; }");
  expect_finding("does-not-fit", {"constant"},
                 [&] { scattered.run({.global = {64}}, in(numbers), inout(result)); });
}

TEST(Kernel, RefusesMistakesAndLeavesTheOutputAlone) {
  const Engine engine;
  const Kernel kernel(engine, add_source);
  const Range range{.global = {64, 100}};
  std::vector<int> a(6400, 7);
  std::vector<int> longer(7000, 7);
  std::vector<float> reals(6400);
  expect_finding("arg-count-mismatch", {"3 arguments", "given 2"},
                 [&] { kernel.run(range, in(a, y), out(a, y)); });
  expect_finding("arg-out-of-range", {"\"step\"", "40000"},
                 [&] { kernel.run(range, in(a, y), out(a, y), 40000); });
  expect_finding("arg-type-mismatch", {"\"a\"", "float"},
                 [&] { kernel.run(range, in(reals, y), out(a, y), 1); });
  expect_finding("shape-mismatch", {"7000", "shaped"},
                 [&] { kernel.run(range, in(longer, y), out(a, y), 1); });
  expect_finding("shape-mismatch", {"7000", "(100, 64)"}, [&] {
    kernel.run(range, in(longer, y).shaped({100, 64}), out(a, y), 1);
  });
  expect_finding("halo-in-place", {"a[y-1:y+2]"}, [&] {
    test::binary_kernel(engine, add_source).run(range, in(a, between(y - 1, y + 2)), out(a, y), 1);
  });
  expect_finding("aliased-arrays", {"\"a\"", "\"b\""}, [&] {
    kernel.run(range, in(std::span(longer).first(6400), y), out(std::span(longer).last(6400), y), 1);
  });
  expect_finding("usage", {"another engine"},
                 [&] { kernel.run(range, DeviceArray(Engine(), a), out(a, y), 1); });
  expect_finding("kernel-not-found", {"\"fft\""}, [&] { Kernel::built_in(engine, "fft"); });
  expect_finding("invalid-binary", {"25600 bytes"},
                 [&] { Kernel::from_binary(engine, std::as_bytes(std::span(a))); });
  expect_finding("file-not-found", {"absent.cl"}, [&] { Kernel::from_file(engine, "absent.cl"); });
  EXPECT_THAT(a, Each(7));

  EXPECT_EQ(kernel.run({.global = {0, 100}}, in(longer), out(a), 1).warnings.at(0).id, "empty-range");
  EXPECT_THAT(a, Each(0));
}

TEST(Kernel, AHaloOnTheInputOfAnUpdateIsOnlyAHint) {
  const Kernel kernel(Engine({.max_alloc_bytes = 4_KiB}), add_source);
  std::vector<int> numbers = counting(6400, 0);
  EXPECT_GT(kernel.run({.global = {64, 100}}, in(numbers, between(y - 1, y + 2)), out(numbers, y), 1).slices,
            1);
  EXPECT_EQ(numbers, counting(6400, 1));
}

TEST(Kernel, AVerifiedBinaryWarnsOfResultsThatVary) {
  const Engine engine;
  const Kernel kernel = test::binary_kernel(engine,
                                            "kernel void k(global int* runs, global int* b) {"
                                            "  b[get_global_id(0)] = atomic_inc(runs) / 64; }");
  // As an input, it is not put back between the trials.
  const DeviceArray runs(engine, counting(64, 0));
  std::vector<int> result(64);
  EXPECT_THAT(kernel.bind({.global = {64}}, in(runs), out(result, x)).verify().warnings,
              testing::Contains(testing::Field(&Finding::id, "verify-incomplete")));
}

TEST(Kernel, AnInputThatIsOverwrittenCrossesOnceEachWay) {
  const Kernel kernel(Engine({.memory_bytes = 16384}),
                      "kernel void k(global const int* a, global int* b) {"
                      "  b[get_global_id(0)] = a[get_global_id(0)] + 5; }");
  std::vector<int> numbers = counting(6400, 0);
  const Report report = kernel.run({.global = {6400}}, in(numbers, x), overwrite(numbers, x));
  EXPECT_EQ(numbers, counting(6400, 5));
  EXPECT_EQ(report.uploaded_bytes, 25600U);
  EXPECT_EQ(report.downloaded_bytes, 25600U);
}

}  // namespace
}  // namespace clfit
