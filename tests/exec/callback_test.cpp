// What on_progress and an event's callback may do. A fault here shows as a hang.
#include <future>
#include <latch>
#include <optional>
#include <thread>

#include "base/bytes.hpp"
#include "device/opencl.hpp"
#include "exec/engine_state.hpp"
#include "exec/schedule/worker.hpp"
#include "support/findings.hpp"
#include "two_cpus.hpp"

namespace clfit::test {
namespace {

/// Engines that cut a job into several slices, and run `action` at the first report of progress.
std::vector<EngineOptions> ways_that_call(std::function<void()>& action) {
  return each_way_to_run({.memory_bytes = 32_KiB, .on_progress = [&action](std::size_t, std::size_t) {
                            if (action) std::exchange(action, nullptr)();
                          }});
}

TEST(OnProgress, IsRefusedItsOwnEngineAndMayUseAnother) {
  const Engine other({.device = "cpu"});
  std::function<void()> action;
  for (const EngineOptions& options : ways_that_call(action)) {
    const Engine engine(options);
    const DeviceArray<int> array(engine, 4);
    action = [&] {
      expect_finding("used-in-callback", {"waiting for that callback"}, [&] { (void)array.read(); });
      expect_finding("used-in-callback", {}, [&] { DeviceArray<int>(engine, 4); });
      expect_finding("used-in-callback", {}, [&] { raises_rightly(engine); });
      EXPECT_TRUE(raises_rightly(other));
    };
    EXPECT_TRUE(raises_rightly(engine));
    EXPECT_FALSE(action);
  }
}

TEST(OnProgress, MayThrowAndTheEngineGoesOn) {
  std::function<void()> action;
  for (const EngineOptions& options : ways_that_call(action)) {
    const Engine engine(options);
    action = [] { throw std::domain_error("the caller's own"); };
    EXPECT_THROW(raises_rightly(engine), std::domain_error);
    EXPECT_TRUE(raises_rightly(engine));
  }
}

TEST(OnProgress, MayDestroyADeviceArrayWhoseMemoryThenComesBack) {
  std::function<void()> action;
  for (const EngineOptions& options : ways_that_call(action)) {
    const Engine engine(options);
    std::optional<DeviceArray<char>> array(std::in_place, engine, 8_KiB);
    action = [&] { array.reset(); };
    EXPECT_TRUE(raises_rightly(engine));
    EXPECT_EQ(DeviceArray<char>(engine, 32_KiB).size(), 32_KiB);
  }
}

TEST(OnProgress, MayDestroyTheLaunchThatIsRunningAndItsEngine) {
  std::function<void()> action;
  for (const EngineOptions& options : ways_that_call(action)) {
    const std::vector<int> from(raised_items, 7);
    std::vector<int> to(raised_items, -1);
    std::optional launch =
        raise_kernel(Engine(options)).bind(raised_range, in(from, ids::x), out(to, ids::x), 1);
    action = [&] { launch.reset(); };
    launch->run();
    EXPECT_FALSE(launch);
    EXPECT_THAT(to, testing::Each(8));
  }
  exec::wait_for_threads(std::chrono::seconds(60));
}

TEST(OnProgress, TwoJobsThatWaitForEachOtherBothEnd) {
  std::array<std::function<void()>, 2> actions;
  const std::array engines{Engine(ways_that_call(actions[0]).front()),
                           Engine(ways_that_call(actions[1]).back())};
  std::latch both_in_callbacks(2);
  std::atomic<int> refusals = 0;
  std::vector<std::jthread> threads;
  for (std::size_t own = 0; own < 2; ++own) {
    actions.at(own) = [&, own] {
      both_in_callbacks.arrive_and_wait();
      try {
        DeviceArray<int>(engines.at(1 - own), 4);
      } catch (const Error& error) {
        refusals += error.finding().id == "used-in-callback" ? 1 : 100;
      }
    };
    threads.emplace_back([&, own] { EXPECT_TRUE(raises_rightly(engines.at(own))); });
  }
  threads.clear();
  EXPECT_LE(refusals, 2);
}

TEST(OnProgress, ThatWaitsForAnotherThreadsUseOfItsEngineDoesNotHang) {
  std::function<void()> action;
  const Engine engine(ways_that_call(action).front());
  const DeviceArray<int> array(engine, 4);
  action = [&] {
    expect_finding("used-in-callback", {"may be waiting for this thread"},
                   [&] { std::async(std::launch::async, [&] { (void)array.read(); }).get(); });
  };
  EXPECT_TRUE(raises_rightly(engine));
  EXPECT_FALSE(action);
}

TEST(EventCallback, MayEnqueueAndDestroyButIsRefusedWhatWaits) {
  const Engine engine({.device = "cpu"});
  const DeviceArray<int> from(engine, raised_items);
  const DeviceArray<int> to(engine, raised_items);
  std::optional<DeviceArray<int>> spare(std::in_place, engine, 4);
  const Launch launch = raise_kernel(engine).bind(raised_range, in(from, ids::x), overwrite(to, ids::x), 1);
  std::packaged_task<void()> task([&] {
    expect_finding("used-in-callback", {"OpenCL callback"}, [&] { (void)from.read(); });
    expect_finding("used-in-callback", {}, [&] { launch.run(); });
    spare.reset();
    (void)launch.enqueue();
  });
  const std::future<void> called = task.get_future();

  // The marker has a queue of its own, and cannot end before it has its callback.
  const device::Device& opened = device_state(engine).device;
  const device::QueueHandle queue = opened.make_queue(false);
  const device::EventHandle gate(clCreateUserEvent(opened.context(), nullptr));
  device::EventHandle marker;
  ASSERT_EQ(clEnqueueMarkerWithWaitList(queue(), 1, &gate(), &marker()), CL_SUCCESS);
  const auto call = [](cl_event, cl_int, void* given) {
    std::packaged_task<void()> own = std::move(*static_cast<std::packaged_task<void()>*>(given));
    own();
  };
  ASSERT_EQ(clSetEventCallback(marker(), CL_COMPLETE, call, &task), CL_SUCCESS);
  clSetUserEventStatus(gate(), CL_COMPLETE);
  clFinish(queue());
  called.wait();
  EXPECT_THAT(to.read(), testing::Each(1));
  EXPECT_EQ(device_state(engine).budget.reserved_bytes, 2 * raised_items * sizeof(int));
}

}  // namespace
}  // namespace clfit::test
