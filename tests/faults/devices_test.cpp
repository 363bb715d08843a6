// Several devices, several threads, stopping, and limits on time.
#include <future>
#include <thread>

#include "base/bytes.hpp"
#include "device/opencl.hpp"
#include "exec/engine_state.hpp"
#include "support/findings.hpp"
#include "support/scenarios.hpp"
#include "two_faulty_devices.hpp"

namespace clfit::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

constexpr const char* increments = "kernel void k(global int* a) { a[get_global_id(0)] += 1; }";

class Devices : public testing::Test {
 protected:
  void SetUp() override { heal(); }
  void TearDown() override { heal(); }

  /// Every launch on that device, or on all, takes this long at least.
  static void slow_down(std::int64_t device, std::int64_t milliseconds) {
    faults().device = device;
    faults().only_launches = faults().call = faults().lasts = 1;
    faults().delay_milliseconds = milliseconds;
  }
};

TEST_F(Devices, ShareAJobThatFitsAndGiveTheBitsOfOne) {
  for (Scenario scenario : scenarios()) {
    SCOPED_TRACE(scenario.name);
    if (scenario.name == "merge") continue;
    scenario.output_elements *= 64;
    const std::vector<float> expected = scenario.plain_output(0);
    slow_down(FaultControl::none, 2);
    std::vector<float> output = scenario.first_output();
    const Report report = scenario.run(Engine({.device = "all"}), output);
    heal();
    EXPECT_TRUE(output == expected);
    ASSERT_EQ(report.devices.size(), 2U);
    EXPECT_GT(report.devices[0].slices, 0U);
    EXPECT_GT(report.devices[1].slices, 0U);
    EXPECT_EQ(report.devices[0].slices + report.devices[1].slices, report.slices);
  }
}

TEST_F(Devices, AWeakDeviceGetsSlicesOnlyOnceTheOtherHasFailed) {
  setenv("FAULTY_SLOW", "1", 1);
  const Engine engine({.device = "all", .memory_bytes = 8_KiB});
  unsetenv("FAULTY_SLOW");
  const Scenario scenario{"", 0, 16384, update_in_place};
  const std::vector<float> expected = scenario.plain_output(0);
  for (const bool does_first_fail : {false, true}) {
    heal();
    faults().device = 0;
    faults().only_launches = faults().lasts = 1;
    faults().status = CL_OUT_OF_RESOURCES;
    faults().call = does_first_fail ? 5 : FaultControl::none;
    std::vector<float> output = scenario.first_output();
    const Report report = scenario.run(engine, output);
    EXPECT_TRUE(output == expected);
    EXPECT_GT(report.devices[0].slices, 0U);
    EXPECT_EQ(report.devices[1].slices > 0, does_first_fail);
  }
}

TEST_F(Devices, AWeakDeviceLeavesAJobUncutUnlessItMerges) {
  setenv("FAULTY_SLOW", "1", 1);
  const Engine engine({.device = "all"});
  unsetenv("FAULTY_SLOW");
  const Kernel raise(engine, "kernel void k(global int* a) { ++a[get_global_id(0)]; }");
  const Kernel count_eights(engine,
                            "kernel void k(global int* a, global int* total) {"
                            "  if (++a[get_global_id(0)] == 8) atomic_inc(total); }");
  std::vector<int> numbers(1U << 21U, 6);
  const Range range{.global = {numbers.size()}};
  const Report uncut = raise.run(range, inout(numbers, ids::x));
  EXPECT_EQ(uncut.slices, 1U);
  EXPECT_THAT(warning_ids(uncut), ElementsAre());

  std::vector<int> total(1);
  const Report cut = count_eights.run(range, inout(numbers, ids::x), out(total).merged(Merge::add));
  EXPECT_GT(cut.slices, 1U);
  EXPECT_EQ(cut.devices[1].slices, 0U);
  EXPECT_EQ(total[0], std::ssize(numbers));
}

TEST_F(Devices, AWholeOutputNeedsAMergeToBeShared) {
  const Engine engine({.device = "all"});
  const Kernel kernel(engine,
                      "kernel void k(global int* least) { atomic_min(least, 7 + (int)get_global_id(0)); }");
  std::vector<int> least{100};
  const Range range{.global = {65536}, .local = {16}};
  const Report alone = kernel.run(range, inout(least));
  EXPECT_THAT(warning_ids(alone), ElementsAre("stays-on-one-device"));
  EXPECT_THAT(alone.warnings[0].message, HasSubstr("\"least\""));
  EXPECT_EQ(alone.devices[1].slices, 0U);
  EXPECT_THAT(least, ElementsAre(7));

  least = {-5};
  const Report shared = kernel.run(range, out(least).merged(Merge::min));
  EXPECT_THAT(warning_ids(shared), ElementsAre());
  EXPECT_GT(shared.slices, 8U);
  EXPECT_THAT(least, ElementsAre(7));
  expect_finding("usage", {"merged"}, [&] { kernel.run(range, in(least).merged(Merge::min)); });
}

TEST_F(Devices, TheReportNamesOneThatFailedAndNoneLeftIsAnError) {
  const Engine engine({.device = "all", .memory_bytes = 8_KiB});
  std::vector<float> output(65536);
  update_in_place(engine, output);
  heal();
  faults().only_launches = faults().call = faults().lasts = faults().device = 1;
  faults().status = CL_OUT_OF_RESOURCES;
  const Report report = update_in_place(engine, output);
  EXPECT_THAT(warning_ids(report), ElementsAre("device-lost"));
  EXPECT_THAT(report.devices[1].failure, HasSubstr("CL_OUT_OF_RESOURCES"));
  EXPECT_EQ(report.devices[0].slices, report.slices);

  faults().device = FaultControl::none;
  expect_finding("device-failure", {"none of the 2 devices", "CL_OUT_OF_RESOURCES"},
                 [&] { update_in_place(engine, output); });
}

TEST_F(Devices, AJobOfOneSliceOutlivesTheFirstDeviceWheneverItDies) {
  const Engine engine({.device = "0,1"});
  const std::vector<float> first = random_floats(64, 1);
  std::vector<float> expected = first;
  const Report undisturbed = update_in_place(engine, expected);
  ASSERT_EQ(undisturbed.slices, 1U);
  int failures = 0;
  for (std::int64_t call = 1;; ++call) {
    heal();
    faults().device = 0;
    faults().lasts = 1;
    faults().status = CL_OUT_OF_RESOURCES;
    faults().call = call;
    std::vector<float> output = first;
    failures += static_cast<int>(update_in_place(engine, output).devices[1].slices);
    ASSERT_EQ(output, expected) << call;
    if (faults().counted_calls < call) break;
  }
  EXPECT_GT(failures, 3);
}

TEST_F(Devices, AJobWithAWholeOutputMovesToAnotherDevice) {
  const Engine engine({.device = "0,1", .memory_bytes = 8_KiB});
  const Kernel kernel(
      engine, "kernel void k(global int* a, global int* n) { ++a[get_global_id(0)]; atomic_inc(n); }");
  std::vector<int> each(8192, 3);
  std::vector<int> total{5};
  const Launch launch = kernel.bind({.global = {each.size()}}, inout(each, ids::x), inout(total));
  heal();
  faults().device = 0;
  faults().only_launches = faults().lasts = 1;
  faults().call = 4;
  faults().status = CL_OUT_OF_RESOURCES;
  EXPECT_THAT(warning_ids(launch.run()), ElementsAre("stays-on-one-device", "device-lost"));
  EXPECT_THAT(each, testing::Each(4));
  EXPECT_THAT(total, ElementsAre(5 + 8192));
}

TEST_F(Devices, AStopTokenEndsAJobWithAWholeOutput) {
  std::stop_source source;
  std::size_t finished_slices = 0;
  const auto stop_at_once = [&](std::size_t finished, std::size_t) {
    finished_slices = finished;
    source.request_stop();
  };
  const Engine engine({.device = "0", .on_progress = stop_at_once, .stop = source.get_token()});
  const Kernel kernel(engine, "kernel void k(global int* n) { atomic_inc(n); }");
  std::vector<int> total{0};
  expect_finding("stopped", {}, [&] { kernel.run({.global = {1 << 20}}, inout(total)); });
  EXPECT_EQ(finished_slices, 1U);
}

TEST_F(Devices, AnEngineWhoseDeviceHungRefusesWorkAndCanBeDestroyed) {
  {
    const Engine engine({.device = "0", .timeout_seconds = 0.05});
    const DeviceArray<int> array(engine, 16);
    heal();
    faults().only_launches = faults().call = faults().stalls = 1;
    std::vector<float> output(4096);
    expect_finding("device-timeout", {"slice 0 of 1", "x 0:4096"}, [&] { update_in_place(engine, output); });
    expect_finding("device-abandoned", {}, [&] { update_in_place(engine, output); });
    expect_finding("device-abandoned", {}, [&] { (void)array.read(); });
  }
  EXPECT_EQ(faults().stalls, 1);
}

TEST_F(Devices, OneThatHangsAfterAStopDoesNotBlockTheNextJob) {
  const Engine engine({.device = "0", .timeout_seconds = 3});
  std::vector<int> numbers(64);
  const Launch launch = Kernel(engine, increments).bind({.global = {64}}, inout(numbers, ids::x));
  heal();
  faults().only_launches = faults().call = faults().stalls = 1;
  std::stop_source source;
  const std::jthread stopper([&] {
    while (faults().counted_calls == 0) std::this_thread::yield();
    source.request_stop();
  });
  expect_finding("stopped", {}, [&] { launch.run({.stop = source.get_token()}); });
  expect_finding("device-abandoned", {}, [&] { launch.run(); });
}

TEST_F(Devices, ALaunchRunsAgainAfterItsFirstDeviceWasAbandoned) {
  const Engine engine({.device = "all", .timeout_seconds = 100});
  std::vector<int> numbers(64);
  const Launch launch = Kernel(engine, increments).bind({.global = {64}}, inout(numbers, ids::x));
  device_state(engine).mutex.abandon();
  launch.run();
  EXPECT_THAT(numbers, testing::Each(1));
}

TEST_F(Devices, WaitingForAnotherJobDoesNotCountAgainstThePlansTimeout) {
  const Engine engine({.device = "0", .timeout_seconds = 1});
  std::vector<int> numbers(64);
  const Job job = Kernel(engine, increments).bind({.global = {64}}, inout(numbers, ids::x)).job();
  std::unique_lock other_job(device_state(engine).mutex);
  auto planning = std::async(std::launch::async, [&] { return job.plan(); });
  planning.wait_for(std::chrono::duration<double>(exec::least_build_seconds + 1));
  other_job.unlock();
  EXPECT_EQ(planning.get().slice_count(), 1U);
}

TEST_F(Devices, AStopTokenEndsAJobThatWouldBeOneSlice) {
  for (const char* selector : {"0", "all"}) {
    std::stop_source source;
    const Engine engine({.device = selector,
                         .on_progress = [&](std::size_t, std::size_t) { source.request_stop(); },
                         .stop = source.get_token()});
    slow_down(FaultControl::none, 20);
    std::vector<float> output(1 << 18);
    expect_finding("stopped", {}, [&] { update_in_place(engine, output); });
    EXPECT_GT(std::count(output.begin(), output.end(), 0.F), std::ssize(output) / 2);
    expect_finding("stopped", {}, [&] { blur_image(engine, output); });
    heal();
  }
}

TEST_F(Devices, ALimitOnLaunchesCutsAJobThatFits) {
  const Scenario scenario{"", 0, 1 << 18, update_in_place};
  std::vector<float> output = scenario.first_output();
  const Report easy = scenario.run(Engine({.device = "0", .max_launch_seconds = 100}), output);
  EXPECT_TRUE(output == scenario.plain_output(0));
  EXPECT_GE(easy.slices, 64U);

  // No launch can be this short, so they shrink to one work-group, and the report says so.
  output = scenario.first_output();
  const Report hard = scenario.run(Engine({.device = "0", .max_launch_seconds = 1e-9}), output);
  EXPECT_TRUE(output == scenario.plain_output(0));
  EXPECT_GT(hard.slices, output.size() / 64 * 9 / 10);
  EXPECT_THAT(warning_ids(hard), ElementsAre("launch-too-long"));
}

TEST_F(Devices, TwoDevicesRunUnlikeRangesOfOneKernelAtOnce) {
  const Engine engine({.device = "all"});
  const Kernel kernel(engine,
                      "kernel void k(global uint* a) { uint v = get_global_id(0);"
                      "  for (int n = 0; n < 2000; ++n) v = v * v + n; a[get_global_id(0)] = v | 1; }");
  for (std::size_t items = 4096; items < 40000; items += 4096) {
    std::vector<unsigned> output(items);
    kernel.run({.global = {items}, .local = {64}}, out(output, ids::x));
    EXPECT_EQ(std::count(output.begin(), output.end(), 0U), 0);
  }
}

TEST_F(Devices, ThreadsShareEngines) {
  const std::vector<Scenario> all = scenarios();
  const std::array engines{Engine({.device = "0", .memory_bytes = 80_KiB}),
                           Engine({.device = "all", .memory_bytes = 80_KiB})};
  std::vector<std::jthread> threads;
  threads.reserve(all.size());
  for (const Scenario& scenario : all) {
    threads.emplace_back([&] {
      const std::vector<float> expected = scenario.plain_output(80_KiB);
      for (std::size_t round = 0; round < 8; ++round) {
        std::vector<float> output = scenario.first_output();
        scenario.run(engines.at(round % 2), output);
        EXPECT_TRUE(output == expected) << scenario.name;
      }
    });
  }
}

}  // namespace
}  // namespace clfit::test
