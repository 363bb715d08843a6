// Each fault at each OpenCL call of each kind of job: the result is right or there is an error, and nothing
// leaks.
#include <cstdlib>
#include <optional>

#include "base/bytes.hpp"
#include "device/opencl.hpp"
#include "exec/engine_state.hpp"
#include "support/scenarios.hpp"
#include "two_faulty_devices.hpp"

namespace clfit::test {
namespace {

class Sweep : public testing::TestWithParam<Scenario> {
 protected:
  struct Counts {
    int right = 0;
    int failed = 0;
  };

  void TearDown() override {
    heal();
    EXPECT_EQ(faults().references, earlier_references_);
  }

  /// Lets call 1, 2, ... meet the fault that `arm` sets, until the job ends before that call. `inspect` gets
  /// every run's report or error. With `skips_calls`, only calls 1, 4, 16... do.
  Counts sweep(EngineOptions options, const std::function<void()>& arm,
               const std::function<void(const Report*, const Error*)>& inspect, bool skips_calls = false) {
    const Scenario& scenario = GetParam();
    const std::vector<float> expected = scenario.plain_output(scenario.memory_bytes);
    options.memory_bytes = scenario.memory_bytes;
    std::optional<Engine> engine;
    Counts counts;
    for (std::int64_t call = 1;; call += skips_calls ? 3 * call : 1) {
      SCOPED_TRACE(call);
      if (!engine) engine.emplace(options);
      if (stages) device_state(*engine).staging = {.bytes_until_worthwhile = 0};
      heal();
      arm();
      faults().call = call;
      std::vector<float> output = scenario.first_output();
      try {
        const Report report = scenario.run(*engine, output);
        EXPECT_TRUE(output == expected);
        if (faults().counted_calls >= call) inspect(&report, nullptr);
        ++counts.right;
      } catch (const Error& error) {
        inspect(nullptr, &error);
        ++counts.failed;
      }
      const std::vector<float> at_return = output;
      const bool is_past_the_end = faults().counted_calls < call && counts.right > 0;
      heal();
      EXPECT_TRUE(output == at_return) << "it was written after the call had returned";
      if (is_past_the_end || HasFailure()) return counts;
      if (options.timeout_seconds > 0) engine.reset();
    }
  }

  /// Whether the first device's transfers go through pinned memory, as a GPU's do.
  bool stages = false;

 private:
  /// Another test of this process may have left an engine to a device that hung.
  std::int64_t earlier_references_ = faults().references;
};

TEST_P(Sweep, AFailedCallOnTheOnlyDeviceGivesAnErrorOrNoHarm) {
  const Counts counts = sweep(
      {.device = "0"}, [] { faults().status = CL_INVALID_OPERATION; },
      [](const Report*, const Error* error) {
        if (error != nullptr) {
          // No call's failure is the caller's mistake.
          EXPECT_EQ(error->finding().id, "device-failure") << error->what();
        }
      });
  EXPECT_GT(counts.failed, 10);
}

TEST_P(Sweep, ACallThatFindsNoMemoryLeadsToAnotherPlan) {
  int replanned = 0;
  sweep(
      {.device = "0"}, [] { faults().status = CL_MEM_OBJECT_ALLOCATION_FAILURE; },
      [&](const Report* report, const Error* error) {
        if (error != nullptr) {
          EXPECT_NE(error->finding().id, "internal-error") << error->what();
        }
        if (report != nullptr && !report->warnings.empty()) ++replanned;
      });
  EXPECT_GT(replanned, 10);
}

TEST_P(Sweep, TheOtherDeviceFinishesForOneThatDies) {
  for (const int device : {0, 1}) {
    const Counts counts = sweep(
        {.device = "0,1"},
        [&] {
          faults().device = device;
          faults().lasts = 1;
          faults().status = CL_OUT_OF_RESOURCES;
        },
        [](const Report*, const Error* error) { EXPECT_EQ(error, nullptr) << error->what(); });
    EXPECT_GT(counts.right, 3);
  }
}

TEST_P(Sweep, TheOtherDeviceFinishesForOneThatDiesWhileItStages) {
  stages = true;
  for (const bool is_other_weak : {false, true}) {
    SCOPED_TRACE(is_other_weak);
    if (is_other_weak) setenv("FAULTY_SLOW", "1", 1);
    const Counts counts = sweep(
        {.device = "0,1", .transfer = Transfer::copy},
        [] {
          faults().device = 0;
          faults().lasts = 1;
          faults().status = CL_OUT_OF_RESOURCES;
        },
        [](const Report*, const Error* error) { EXPECT_EQ(error, nullptr) << error->what(); });
    unsetenv("FAULTY_SLOW");
    EXPECT_GT(counts.right, 3);
  }
}

TEST_P(Sweep, TheOtherDeviceFinishesForOneThatHangs) {
  const Counts counts = sweep(
      {.device = "0,1", .timeout_seconds = 1},
      [] {
        faults().spares_first_thread = true;
        faults().device = 1;
        faults().stalls = 1;
      },
      [](const Report*, const Error* error) { EXPECT_EQ(error, nullptr) << error->what(); }, true);
  EXPECT_GT(counts.right, 1);
}

TEST_P(Sweep, AHungDeviceIsAbandonedAndTheSliceNamed) {
  const Counts counts = sweep(
      {.device = "0", .timeout_seconds = 0.02},
      [] {
        faults().spares_first_thread = true;
        faults().device = 0;
        faults().stalls = 1;
      },
      [](const Report*, const Error* error) {
        if (error != nullptr) {
          EXPECT_THAT(error->what(), testing::ContainsRegex("device-timeout.* slice [0-9]+ of"));
        }
      });
  EXPECT_GT(counts.failed, 5);
}

TEST_P(Sweep, LessMemoryThanTheBudgetGivesTheSameBits) {
  const Scenario& scenario = GetParam();
  const std::vector<float> expected = scenario.plain_output(0);
  for (const char* selector : {"0", "0,1"}) {
    for (auto* limit_bytes : {&faults().memory_bytes, &faults().max_alloc_bytes}) {
      const Engine engine({.device = selector});
      *limit_bytes =
          static_cast<std::int64_t>(scenario.memory_bytes / (limit_bytes == &faults().memory_bytes ? 1 : 4));
      std::vector<float> output = scenario.first_output();
      const Report report = scenario.run(engine, output);
      EXPECT_TRUE(output == expected) << testing::PrintToString(warning_ids(report));
      // The pieces of two devices may be small enough as they are.
      EXPECT_TRUE(report.devices.size() > 1 ||
                  warning_ids(report) == std::vector<std::string>{"budget-shrunk"});
      heal();
    }
  }
}

INSTANTIATE_TEST_SUITE_P(, Sweep, testing::ValuesIn(scenarios()), testing::PrintToStringParamName());

}  // namespace
}  // namespace clfit::test
