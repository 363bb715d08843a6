// The public Job, Plan and OutputFiles, as a user calls them.
#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <numeric>
#include <stdexcept>
#include <stop_token>
#include <vector>

#include "clfit/clfit.hpp"
#include "support/findings.hpp"
#include "support/temporary_folder.hpp"

namespace clfit::test {
namespace {

constexpr std::size_t item_count = 16384;
constexpr std::uint64_t budget_bytes = 32768;
constexpr std::uint64_t max_alloc_bytes = 8192;

std::vector<int> counting_from(int first) {
  std::vector<int> numbers(item_count);
  std::iota(numbers.begin(), numbers.end(), first);
  return numbers;
}

std::vector<int> numbers_in(const ConstArrayView& array) {
  const auto* const first = static_cast<const int*>(array.data);
  return {first, first + array.element_count()};
}

/// Options whose job is stopped once it has finished two slices.
JobOptions stopping_early(OutputFiles* outputs = nullptr) {
  const std::stop_source source;
  const auto stop_at_second = [source = source](std::size_t finished, std::size_t) mutable {
    if (finished == 2) source.request_stop();
  };
  return {.stop = source.get_token(), .on_progress = stop_at_second, .outputs = outputs};
}

/// Its job adds 1 to each element of an array in place, so a slice that runs twice or never shows.
class Jobs : public testing::Test {
 protected:
  template <class Array>
  [[nodiscard]] Job increment(Array& array) const {
    return kernel.bind({.global = {item_count}, .local = {64}}, inout(array, ids::x)).job();
  }

  template <class Array>
  [[nodiscard]] Job two_outputs(const ArrayView& ones, Array& twos) const {
    return Kernel(engine,
                  "kernel void k(global int* a, global int* b) { size_t i = get_global_id(0); a[i] = 1; b[i] "
                  "= 2; }")
        .bind({.global = {item_count}, .local = {64}}, out(ones, ids::x), out(twos, ids::x))
        .job();
  }

  [[nodiscard]] ArrayView add_input(OutputFiles& files) const {
    return files.add(path, ConstArrayView{input.data(), int_type, {item_count}});
  }

  std::stop_source default_stop;
  std::size_t default_progress_count = 0;
  Engine engine{EngineOptions{.memory_bytes = budget_bytes,
                              .max_alloc_bytes = max_alloc_bytes,
                              .on_progress = [this](std::size_t, std::size_t) { ++default_progress_count; },
                              .stop = default_stop.get_token()}};
  Kernel kernel{engine, "kernel void k(global int* a) { a[get_global_id(0)] += 1; }"};
  ElementType int_type = numeric_type(TypeKind::i32);
  std::vector<int> input = counting_from(0);
  TemporaryFolder folder;
  std::filesystem::path path = folder.path() / "out.npy";
};

TEST_F(Jobs, AStoppedJobLeavesTheEngineUsable) {
  const Job job = increment(input);
  expect_finding("stopped", {}, [&] { job.run(stopping_early()); });
  EXPECT_EQ(input.front(), 1);
  EXPECT_EQ(input.back(), item_count - 1);

  std::iota(input.begin(), input.end(), 0);
  job.run();
  EXPECT_EQ(input, counting_from(1));
}

TEST_F(Jobs, AJobWithItsOwnTokenRunsAfterTheDefaultOneWasUsed) {
  const Job job = increment(input);
  default_stop.request_stop();
  expect_finding("stopped", {}, [&] { job.run(); });
  expect_finding("stopped", {}, [&] { job.run(stopping_early()); });

  std::iota(input.begin(), input.end(), 0);
  const std::stop_source unused;
  job.run({.stop = unused.get_token()});
  EXPECT_EQ(input, counting_from(1));
}

TEST_F(Jobs, ProgressAndATraceBelongToOneRun) {
  const Job job = increment(input);
  std::vector<std::size_t> progress;
  const Report traced =
      job.run({.on_progress = [&](std::size_t finished, std::size_t) { progress.push_back(finished); },
               .trace = true});
  std::vector<std::size_t> each_slice(traced.slices);
  std::iota(each_slice.begin(), each_slice.end(), 1);
  EXPECT_EQ(progress, each_slice);
  EXPECT_EQ(std::ranges::count(traced.trace, TraceSpan::Lane::kernel, &TraceSpan::lane), traced.slices);
  EXPECT_EQ(default_progress_count, 0U);

  const Report plain = job.run();
  EXPECT_TRUE(plain.trace.empty());
  EXPECT_EQ(progress, each_slice);
  EXPECT_EQ(default_progress_count, plain.slices);
  EXPECT_EQ(input, counting_from(2));
}

TEST_F(Jobs, ThePlansStepsCoverTheRangeWithinTheLimits) {
  const Plan plan = increment(input).plan();
  EXPECT_EQ(plan.axes().size(), 1U);
  EXPECT_LE(plan.needed_bytes(), budget_bytes);
  EXPECT_FALSE(plan.cut_reason().empty());
  std::uint64_t covered = 0;
  for (std::size_t index = 0; index < plan.step_count(); ++index) {
    const PlannedStep step = plan.step(index);
    EXPECT_EQ(step.slice, index);
    EXPECT_EQ(step.begin.at(0), covered);
    covered = step.end.at(0);
    ASSERT_EQ(step.windows.size(), 1U);
    EXPECT_EQ(step.windows[0].begin_bytes, step.begin[0] * sizeof(int));
    EXPECT_EQ(step.windows[0].end_bytes, step.end[0] * sizeof(int));
    EXPECT_LE(step.windows[0].device_bytes, max_alloc_bytes);
  }
  EXPECT_EQ(covered, item_count);
  EXPECT_EQ(input, counting_from(0));
  expect_finding("usage", {"step_count"}, [&] { (void)plan.step(plan.step_count()); });
}

TEST_F(Jobs, AStoppedJobResumesWhileItsFilesAndViewsStillLive) {
  OutputFiles first(engine, {.resume = true});
  const ArrayView first_view = add_input(first);
  expect_finding("stopped", {}, [&] { increment(first_view).run(stopping_early(&first)); });
  expect_finding("usage", {"no job has finished"}, [&] { first.commit(); });
  EXPECT_FALSE(std::filesystem::exists(path));

  OutputFiles second(engine, {.resume = true});
  const ArrayView view = add_input(second);
  const Report report = increment(view).run({.outputs = &second});
  second.commit();
  EXPECT_GT(report.resumed_slices, 0U);
  EXPECT_GT(report.slices, 0U);
  EXPECT_EQ(numbers_in(view), counting_from(1));
  EXPECT_EQ(numbers_in(read_array(path)), counting_from(1));
  EXPECT_EQ(std::distance(std::filesystem::directory_iterator(folder.path()), {}), 1);
}

TEST_F(Jobs, TheCallbacksExceptionComesOutOfAResumableJobWhoseJournalKnowsItsInput) {
  OutputFiles first(engine, {.resume = true});
  const ArrayView first_view = add_input(first);
  const auto give_up = [](std::size_t, std::size_t) { throw std::domain_error("the caller's own"); };
  EXPECT_THROW(increment(first_view).run({.on_progress = give_up, .outputs = &first}), std::domain_error);

  ++input.back();
  OutputFiles second(engine, {.resume = true});
  const ArrayView view = add_input(second);
  expect_finding("journal-mismatch", {"content"}, [&] { increment(view).run({.outputs = &second}); });
}

TEST_F(Jobs, OutputFilesRefuseCallsOutOfOrderAndLoseNothing) {
  OutputFiles files(engine);
  const ArrayView view = add_input(files);
  const Job job = increment(view);
  expect_finding("usage", {"no job has finished"}, [&] { files.commit(); });
  expect_finding("usage", {"no job has opened"}, [&] { job.run(); });
  job.run({.outputs = &files});
  expect_finding("usage", {"given to a job before"}, [&] { job.run({.outputs = &files}); });
  expect_finding("usage", {"after its job had run"},
                 [&] { files.add(folder.path() / "late.npy", int_type, {1}); });
  files.commit();
  expect_finding("usage", {"committed before"}, [&] { files.commit(); });
  expect_finding("usage", {"can only be read"}, [&] { job.run(); });
  EXPECT_EQ(numbers_in(read_array(path)), counting_from(1));
}

TEST_F(Jobs, ACommittedMergedOutputSurvivesARefusedRun) {
  OutputFiles files(engine);
  const ArrayView total = files.add(path, int_type, {1});
  const Job job = Kernel(engine, "kernel void k(global int* total) { atomic_inc(total); }")
                      .bind({.global = {item_count}, .local = {64}}, out(total).merged(Merge::add))
                      .job();
  job.run({.outputs = &files});
  files.commit();
  expect_finding("usage", {"can only be read"}, [&] { job.run(); });
  EXPECT_EQ(numbers_in(read_array(path)), std::vector<int>{item_count});
}

TEST_F(Jobs, OutputFilesRefuseBadOutputs) {
  OutputFiles files(engine);
  expect_finding("usage", {"null"}, [&] { files.add(path, ConstArrayView{nullptr, int_type, {4}}); });
  expect_finding("size-too-large", {}, [&] { files.add(path, int_type, {SIZE_MAX / 2, 4}); });
  const ArrayView unwritten = add_input(files);
  expect_finding("usage", {"two outputs"},
                 [&] { files.add(folder.path() / "." / "out.npy", int_type, {4}); });

  OutputFiles copies(engine);
  const ArrayView copy = copies.add(folder.path() / "copy.npy", unwritten);
  expect_finding("usage", {"starts as", "no job has opened"},
                 [&] { increment(copy).run({.outputs = &copies}); });

  OutputFiles none(engine, {.resume = true});
  expect_finding("usage", {"this one has none"}, [&] { increment(input).run({.outputs = &none}); });

  OutputFiles partly(engine, {.resume = true});
  const ArrayView one = partly.add(folder.path() / "one.npy", int_type, {item_count});
  expect_finding("usage", {"none of its output files"},
                 [&] { two_outputs(one, input).run({.outputs = &partly}); });
  EXPECT_EQ(input, counting_from(0));
}

TEST_F(Jobs, AFileThatTheJobDoesNotWriteKeepsItsOldContents) {
  write_array(path, {input.data(), int_type, {item_count}});
  OutputFiles files(engine);
  files.add(path, int_type, {item_count});
  expect_finding("usage", {"does not write"}, [&] { increment(input).run({.outputs = &files}); });
  expect_finding("usage", {"no job has finished"}, [&] { files.commit(); });
  EXPECT_EQ(numbers_in(read_array(path)), counting_from(0));
}

TEST_F(Jobs, AnOutputFileIsNotReadBeforeItsJobNorWrittenAfterIt) {
  std::vector<float> pixels(64, 1);
  const ArrayView image{pixels.data(), numeric_type(TypeKind::f32), {8, 8}};
  // With a no-data value, the pixels reach the device through a function and not from their own memory.
  const Gaussian gaussian{.sigma_x = 1, .sigma_y = 1, .no_data = -1};
  OutputFiles files(engine);
  const ArrayView view = files.add(path, image);
  expect_finding("usage", {"no job has opened"}, [&] { blur_job(engine, view, image, gaussian).run(); });
  expect_finding("usage", {"no job has opened"}, [&] { write_array(folder.path() / "copy.npy", view); });
  const Job job = blur_job(engine, image, view, gaussian);
  job.run({.outputs = &files});
  files.commit();
  expect_finding("usage", {"can only be read"}, [&] { job.run(); });
}

TEST_F(Jobs, AResumedJobCannotSwapItsOutputs) {
  for (const bool is_swapped : {false, true}) {
    OutputFiles files(engine, {.resume = true});
    ArrayView first = files.add(path, int_type, {item_count});
    ArrayView second = files.add(folder.path() / "second.npy", int_type, {item_count});
    if (is_swapped) std::swap(first, second);
    expect_finding(is_swapped ? "journal-mismatch" : "stopped", {},
                   [&] { two_outputs(first, second).run(stopping_early(&files)); });
  }
}

TEST_F(Jobs, AFinishedRunThatWasNotCommittedResumesWhileItsViewLives) {
  std::vector<ArrayView> views;
  for (const bool commits : {false, true}) {
    OutputFiles files(engine, {.resume = true});
    const Report report = increment(views.emplace_back(add_input(files))).run({.outputs = &files});
    EXPECT_EQ(report.slices == 0, commits);
    if (commits) files.commit();
  }
  EXPECT_EQ(numbers_in(read_array(path)), counting_from(1));
}

TEST_F(Jobs, AStopAfterTheLastSliceIsNoFailure) {
  const Engine watched({.timeout_seconds = 100});
  const std::stop_source source;
  const auto stop_at_last = [source = source](std::size_t finished, std::size_t total) mutable {
    if (finished == total) source.request_stop();
  };
  Kernel(watched, "kernel void k(global int* a) { a[get_global_id(0)] += 1; }")
      .bind({.global = {item_count}, .local = {64}}, inout(input, ids::x))
      .run({.stop = source.get_token(), .on_progress = stop_at_last});
  EXPECT_EQ(input, counting_from(1));
}

TEST_F(Jobs, ARebasedKernelKeepsItsResultsWhenItIsCutForTime) {
  const char* const source = "kernel void k(global int* a) { a[get_global_id(0)] += 1; }";
  // A smaller job would be too small to cut on a GPU.
  std::vector<int> numbers(1 << 22);
  const Range range{.global = {numbers.size()}, .local = {64}};
  Kernel(Engine(), source, "", {.rebase = true})
      .bind(range, inout(numbers))
      .run({.stop = default_stop.get_token()});

  const Launch launch =
      Kernel(Engine({.max_launch_seconds = 100}), source, "", {.rebase = true}).bind(range, inout(numbers));
  launch.run();
  EXPECT_EQ(std::ranges::count(numbers, 2), std::ssize(numbers));
}

TEST_F(Jobs, OneThatNoLongerFitsLeavesAMergedOutputAlone) {
  std::vector<int> totals(2048, 3);
  const Launch launch = kernel.bind({.global = {totals.size()}}, out(totals).merged(Merge::add));
  std::vector<DeviceArray<int>> held;
  while (held.size() < 8) held.emplace_back(engine, 1024);
  expect_finding("does-not-fit", {}, [&] { launch.run(); });
  EXPECT_THAT(totals, testing::Each(3));
}

}  // namespace
}  // namespace clfit::test
