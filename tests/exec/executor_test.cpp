#include "exec/executor.hpp"

#include <algorithm>
#include <numeric>

#include "base/bytes.hpp"
#include "support/findings.hpp"

namespace clfit::test {
namespace {

using plan::Access;

/// out[i] += in[i] + 1, in slices of 1024 elements.
struct AddJob {
  static constexpr std::size_t slice_elements = 1024;
  static constexpr std::size_t slice_count = 6;

  AddJob(const EngineOptions& options, Access out_access)
      : engine(options),
        plan({{"in", Access::read, 4}, {"out", out_access, 4}}, {"items"}, device_state(engine).budget,
             "a test") {
    std::iota(in.begin(), in.end(), 0);
    for (std::size_t first = 0; first < in.size(); first += slice_elements) {
      const Interval items{first, first + slice_elements};
      const plan::Window window{elements_region(items, 4), slice_elements * 4};
      plan.add_slice({items}, std::array{window, window});
    }
  }

  Report run(const std::function<void(std::size_t)>& before_launch = [](std::size_t /*step*/) {}) {
    const char* source =
        "kernel void add(global const int* in, global int* out) { out[get_global_id(0)] += "
        "in[get_global_id(0)] + 1; }";
    const device::KernelHandle kernel =
        device::make_kernel(device_state(engine).programs.from_source(source, ""), "add");
    const auto bind = [](std::vector<int>& array) {
      return exec::Binding{.host = reinterpret_cast<std::byte*>(array.data()), .in_place_alignment_bytes = 4};
    };
    return exec::run_on_one_device(
        device_state(engine),
        {plan, {bind(in), bind(out)}, [&](std::size_t step, auto buffers, exec::Launcher& launcher) {
           before_launch(step);
           exec::set_arguments(kernel, buffers[0], buffers[1]);
           launcher.launch(kernel, "add", {.global = {slice_elements, 1, 1}});
         }});
  }

  void expect_out(int start) const {
    std::vector<int> expected(out.size());
    std::iota(expected.begin(), expected.end(), start);
    EXPECT_EQ(out, expected);
  }

  Engine engine;
  plan::Plan plan;
  std::vector<int> in = std::vector<int>(slice_elements * slice_count);
  std::vector<int> out = std::vector<int>(slice_elements * slice_count, 1000);
};

TEST(Executor, HoldsAsManyStepsAsTheBudgetAllowsAndNoMore) {
  for (const auto& [memory_bytes, peak_bytes] :
       {std::pair{8_KiB, 8_KiB}, {17_KiB, 16_KiB}, {1_MiB, 24_KiB}}) {
    AddJob job({.memory_bytes = memory_bytes, .transfer = Transfer::copy}, Access::write);
    const Report report = job.run();
    job.expect_out(1);
    EXPECT_EQ(report.peak_device_bytes, peak_bytes);
    EXPECT_EQ(report.uploaded_bytes, 24_KiB);
    EXPECT_EQ(report.downloaded_bytes, 24_KiB);
  }
}

TEST(Executor, UsesHostMemoryInPlaceExceptForUpdatesAndStillCountsIt) {
  AddJob written({.device = "cpu", .memory_bytes = 8_KiB}, Access::write);
  const Report in_place = written.run();
  written.expect_out(1);
  EXPECT_EQ(in_place.uploaded_bytes + in_place.downloaded_bytes, 0U);
  EXPECT_EQ(in_place.peak_device_bytes, 8_KiB);

  AddJob updated({.device = "cpu"}, Access::update);
  EXPECT_EQ(updated.run().uploaded_bytes, 24_KiB);
  updated.expect_out(1001);
}

TEST(Executor, UploadsTheNextStepWhileAKernelHasNotFinished) {
  AddJob job({.transfer = Transfer::copy}, Access::write);
  const device::Device& opened = device_state(job.engine).device;
  const device::EventHandle gate(clCreateUserEvent(opened.context(), nullptr));
  job.run([&](std::size_t step) {
    if (step == 0) clEnqueueBarrierWithWaitList(opened.kernel_queue(), 1, &gate(), nullptr);
    if (step != 1) return;
    // The first kernel is held back, so this would never return if the uploads waited for it.
    EXPECT_EQ(clFinish(opened.upload_queue()), CL_SUCCESS);
    clSetUserEventStatus(gate(), CL_COMPLETE);
  });
  job.expect_out(1);
}

TEST(Executor, AFailedRunLeavesNoMemoryHeldAndCanBeRepeated) {
  AddJob job({.memory_bytes = 16_KiB}, Access::write);
  EXPECT_THROW(job.run([](std::size_t step) {
    if (step == 3) device::fail_call(CL_OUT_OF_RESOURCES, "launch");
  }),
               Error);
  device_state(job.engine).memory.trim_idle(0);
  EXPECT_EQ(device_state(job.engine).memory.live_bytes(), 0U);
  job.run();
  job.expect_out(1);
}

TEST(Executor, ReportsATraceInOrder) {
  AddJob job({.transfer = Transfer::copy, .trace = true}, Access::update);
  const Report report = job.run();
  ASSERT_EQ(report.trace.size(), 4 * AddJob::slice_count);
  for (std::size_t slice = 0; slice < AddJob::slice_count; ++slice) {
    const TraceSpan& kernel = report.trace[4 * slice + 2];
    EXPECT_EQ(kernel.name, "add");
    EXPECT_GE(kernel.start_seconds, report.trace[4 * slice + 1].end_seconds);
    EXPECT_LE(kernel.end_seconds, report.trace[4 * slice + 3].start_seconds);
  }
}

TEST(DeviceArray, CountsAgainstTheBudgetWhileItLives) {
  const Engine engine({.memory_bytes = 8_KiB});
  {
    const DeviceArray<int> first(engine, 1536);
    expect_finding("does-not-fit", {"device arrays hold 6144", "memory_bytes = 10240"},
                   [&] { DeviceArray<int>(engine, 1024); });
  }
  const DeviceArray<int> second(engine, 2048);
  second.write(std::array{7, 8}, 2046);
  const std::vector<int> elements = second.read();
  EXPECT_EQ(std::count(elements.begin(), elements.end(), 0), 2046);
  EXPECT_EQ(elements.back(), 8);
  expect_finding("shape-mismatch", {"8192"}, [&] { second.write(std::array{7, 8}, 2047); });
  expect_finding("does-not-fit", {}, [&] { DeviceArray<int>(engine, SIZE_MAX / 2); });
}

TEST(DeviceArray, MayBeEmpty) {
  const DeviceArray<int> empty(Engine(), 0);
  EXPECT_EQ(empty.size(), 0);
  EXPECT_TRUE(empty.read().empty());
}

}  // namespace
}  // namespace clfit::test
