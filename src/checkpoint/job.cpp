#include "checkpoint/job.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "checkpoint/output_set.hpp"
#include "cluster/rank_coordinator.hpp"
#include "exec/executor.hpp"
#include "exec/first_device.hpp"

namespace clfit {

struct detail::JobState {
  std::function<Plan()> plan;
  std::function<Report(const JobOptions&)> run;
};

struct detail::PlanState {
  plan::Plan plan;
  std::string device_name;
  std::vector<Finding> warnings;
};

namespace {

Plan plan_job(const Engine& engine, const std::shared_ptr<exec::Operation>& operation) {
  const std::lock_guard lock(device_state(engine).mutex);
  exec::within_timeout(engine, "get ready", [engine, operation] { operation->open(engine); });
  std::vector<Finding> warnings = operation->warnings();
  std::ranges::copy(engine_state(engine).warnings, std::back_inserter(warnings));
  return detail::Internals::make<Plan>(std::make_shared<const detail::PlanState>(
      detail::PlanState{operation->plan(engine, {}).plan, engine.device().name, std::move(warnings)}));
}

Job job_of(detail::JobState state) {
  return detail::Internals::make<Job>(std::make_shared<const detail::JobState>(std::move(state)));
}

}  // namespace

Job make_job(const Engine& engine, const std::shared_ptr<exec::Operation>& operation,
             std::function<Report(const JobOptions&)> run) {
  if (!run) run = std::bind_front(run_job, engine, operation);
  return job_of({std::bind_front(plan_job, engine, operation), std::move(run)});
}

Job make_file_job(const Engine& engine, const std::filesystem::path& output,
                  const std::function<Job(OutputFiles&)>& bind) {
  const auto plan = [=] {
    OutputFiles unused(engine);
    return bind(unused).plan();
  };
  const auto run = [=](JobOptions options) {
    if (output.empty())
      refuse(FindingId::usage, "the job has no output, so it can only be planned.", "name an output file.");
    const bool has_own_files = options.outputs == nullptr;
    OutputFiles files = has_own_files ? OutputFiles(engine) : *options.outputs;
    options.outputs = &files;
    Report report = bind(files).run(options);
    if (has_own_files) files.commit();
    return report;
  };
  return job_of({plan, run});
}

Report run_job(const Engine& engine, const std::shared_ptr<exec::Operation>& operation,
               const JobOptions& options) {
  if (options.outputs == nullptr) return exec::execute(engine, operation, {options});
  return detail::Internals::state_of(*options.outputs)->run(engine, operation, options);
}

Report Job::run(const JobOptions& options) const {
  // The copy keeps the job alive even if on_progress destroys this object.
  return std::shared_ptr(state_)->run(options);
}

Plan Job::plan() const { return state_->plan(); }

std::vector<std::string> Plan::axes() const {
  std::vector<std::string> names(state_->plan.axes().begin(), state_->plan.axes().end());
  std::erase(names, "");
  return names;
}

std::size_t Plan::slice_count() const { return state_->plan.slices().size(); }

std::size_t Plan::step_count() const { return state_->plan.step_count(); }

PlannedStep Plan::step(std::size_t index) const {
  const plan::Plan& whole = state_->plan;
  if (index >= step_count())
    refuse(FindingId::usage, fmt::format("step {} was asked of a plan with {}.", index, step_count()),
           "stay below step_count().");
  const auto slice = std::ranges::partition_point(
      whole.slices(), [&](const plan::Slice& earlier) { return earlier.steps.end <= index; });
  PlannedStep step{static_cast<std::size_t>(slice - whole.slices().begin())};
  for (std::size_t axis = 0; axis < whole.axes().size(); ++axis) {
    if (whole.axes()[axis].empty()) continue;
    step.begin.push_back(whole.box(index)[axis].begin);
    step.end.push_back(whole.box(index)[axis].end);
  }
  for (std::size_t array = 0; array < whole.arrays().size(); ++array) {
    const plan::Window& window = whole.windows(index)[array];
    if (window.device_bytes == 0 && window.region.row_bytes == 0) continue;
    step.windows.push_back({whole.arrays()[array].name, window.region.span().begin, window.region.span().end,
                            window.device_bytes});
  }
  return step;
}

std::uint64_t Plan::needed_bytes() const { return state_->plan.needed_bytes(); }

std::string Plan::cut_reason() const { return state_->plan.cut_reason(); }

std::string Plan::device_name() const { return state_->device_name; }

std::vector<Finding> Plan::warnings() const { return state_->warnings; }

std::string to_string(const Plan& plan) {
  return fmt::format("On {}:\n{}", plan.device_name(),
                     plan::describe(detail::Internals::state_of(plan)->plan));
}

OutputFiles::OutputFiles(const Engine& engine, const OutputOptions& options)
    : state_(std::make_shared<detail::OutputSet>(cluster::channel_of(engine), options.resume)) {}

ArrayView OutputFiles::add(const std::filesystem::path& path, const ElementType& type,
                           std::vector<std::size_t> shape, Layout layout) {
  return state_->add(path, {nullptr, type, std::move(shape), layout}, nullptr);
}

ArrayView OutputFiles::add(const std::filesystem::path& path, const ConstArrayView& initial) {
  return state_->add(path, {nullptr, initial.type, initial.shape, initial.layout}, &initial);
}

void OutputFiles::commit() { state_->commit(); }

std::optional<Finding> check_for_journal(const std::filesystem::path& first_output) {
  const std::string path = checkpoint::journal_path_for(first_output);
  if (std::error_code ignored; !std::filesystem::exists(path, ignored)) return std::nullopt;
  return make_finding(
      FindingId::journal_unused, Severity::warning,
      path + " is left from a broken run, but this one starts afresh.",
      {"add {} to go on from it; or delete it, and the outputs' .unfinished files.", {{Option::resume}}});
}

}  // namespace clfit
