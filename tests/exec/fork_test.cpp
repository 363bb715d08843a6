// A forked child works or is refused, and always ends.
#include <dlfcn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <future>
#include <optional>
#include <thread>

#include "base/bytes.hpp"
#include "device/opencl.hpp"
#include "two_cpus.hpp"

namespace clfit::test {
namespace {

/// The scheduler's state and switch counts of every other thread, which stay the same while none runs.
std::string states_of_other_threads() {
  std::string states;
  for (const auto& thread : std::filesystem::directory_iterator("/proc/self/task")) {
    if (thread.path().filename() == std::to_string(gettid())) continue;
    std::ifstream status(thread.path() / "status");
    for (std::string line; std::getline(status, line);)
      if (line.starts_with("State:") || line.find("ctxt_switches:") != std::string::npos) states += line;
  }
  return states;
}

void wait_until_other_threads_sleep() {
  for (std::string before = "unread";; std::this_thread::sleep_for(std::chrono::milliseconds(5))) {
    const std::string now = states_of_other_threads();
    const bool any_is_busy =
        now.find("(running)") != std::string::npos || now.find("(disk") != std::string::npos;
    if (now == std::exchange(before, now) && !any_is_busy) return;
  }
}

/// GCC's AddressSanitizer does not guard its locks against fork(), so a child hangs in malloc() or in the
/// leak check if another thread held one. Under it, and only there, this waits until no other thread is at
/// work.
pid_t fork_child() {
  if (dlsym(RTLD_DEFAULT, "__asan_init") != nullptr) wait_until_other_threads_sleep();
  return fork();
}

/// A child that hangs is ended by this alarm.
constexpr unsigned child_patience_seconds = 120;

bool is_refused_after_fork(const std::function<void()>& action) {
  try {
    action();
  } catch (const Error& error) {
    return error.finding().id == "used-after-fork";
  }
  return false;
}

int wait_status_of(pid_t child) {
  int status = -1;
  waitpid(child, &status, 0);
  return status;
}

/// The wait status of a child, which is zero if `claim` holds there.
int status_of_child(const std::function<bool()>& claim) {
  const pid_t child = fork_child();
  if (child != 0) return wait_status_of(child);
  alarm(child_patience_seconds);
  _exit(claim() ? 0 : 1);
}

TEST(Fork, AChildIsRefusedEveryUseAndMayDestroyEverything) {
  std::optional<Engine> engine(std::in_place, EngineOptions{.device = "cpu"});
  std::optional<DeviceArray<int>> from(std::in_place, *engine, raised_items);
  std::optional<DeviceArray<int>> to(std::in_place, *engine, raised_items);
  std::optional launch = raise_kernel(*engine).bind(raised_range, in(*from, ids::x), out(*to, ids::x), 1);
  std::optional event = launch->enqueue();
  const std::vector<std::function<void()>> uses{[] { devices(); },
                                                [] { Engine(); },
                                                [&] { Engine(engine->queue()); },
                                                [&] { raises_rightly(*engine); },
                                                [&] { (void)to->read(); },
                                                [&] { launch->run(); },
                                                [&] { (void)launch->enqueue(); },
                                                [&] { event->wait(); }};
  const auto refuses_and_destroys = [&] {
    const bool refuses = std::ranges::all_of(uses, is_refused_after_fork);
    event.reset();
    launch.reset();
    from.reset();
    to.reset();
    engine.reset();
    return refuses;
  };
  EXPECT_EQ(status_of_child(refuses_and_destroys), 0);
  EXPECT_THAT(to->read(), testing::Each(1));
}

TEST(Fork, AChildEndsWhileAnotherThreadIsInAJob) {
  std::promise<void> is_in_job;
  std::promise<void> has_forked;
  bool is_first = true;
  const auto pause = [&](std::size_t, std::size_t) {
    if (!std::exchange(is_first, false)) return;
    is_in_job.set_value();
    has_forked.get_future().wait();
  };
  const Engine engine({.device = "cpu,cpu", .memory_bytes = 32_KiB, .on_progress = pause});
  std::future<bool> is_right = std::async(std::launch::async, raises_rightly, engine);
  is_in_job.get_future().wait();
  EXPECT_EQ(status_of_child([&] { return is_refused_after_fork([&] { raises_rightly(engine); }); }), 0);
  // A sanitizer may change the status for the memory that the child leaves alone.
  std::fflush(nullptr);
  EXPECT_TRUE(WIFEXITED(status_of_child([]() -> bool { std::exit(0); })));
  has_forked.set_value();
  EXPECT_TRUE(is_right.get());
}

TEST(Fork, AChildOfOnProgressLeavesTheJobWithAnError) {
  pid_t child = -1;
  const auto fork_once = [&](std::size_t, std::size_t) {
    if (child == -1 && (child = fork_child()) == 0) alarm(child_patience_seconds);
  };
  for (const EngineOptions& options : each_way_to_run({.memory_bytes = 32_KiB, .on_progress = fork_once})) {
    child = -1;
    bool is_right = false;
    const bool is_refused = is_refused_after_fork([&] { is_right = raises_rightly(Engine(options)); });
    if (child == 0) _exit(is_refused ? 0 : 1);
    EXPECT_TRUE(is_right);
    EXPECT_EQ(wait_status_of(child), 0);
  }
}

/// Each of these starts the test program afresh, so that OpenCL has not been used.
class ForkDeathTest : public testing::Test {
 protected:
  void SetUp() override { GTEST_FLAG_SET(death_test_style, "threadsafe"); }
};

TEST_F(ForkDeathTest, AForkBeforeAnyUseWorksOnBothSides) {
  const auto works = [] { return raises_rightly(Engine({.device = "cpu"})); };
  EXPECT_EXIT(_exit(status_of_child(works) == 0 && works() ? 0 : 1), testing::ExitedWithCode(0), "");
}

TEST_F(ForkDeathTest, AChildIsRefusedIfTheProgramItselfHadStartedOpenCl) {
  const auto start_and_fork = [] {
    cl_platform_id platform = nullptr;
    cl_uint count = 0;
    clGetPlatformIDs(1, &platform, nullptr);
    clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 0, nullptr, &count);
    return status_of_child([] { return is_refused_after_fork([] { Engine(); }); });
  };
  EXPECT_EXIT(_exit(start_and_fork() == 0 ? 0 : 1), testing::ExitedWithCode(0), "");
}

}  // namespace
}  // namespace clfit::test
