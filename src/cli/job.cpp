#include "cli/job.hpp"

#include <fmt/format.h>
#include <unistd.h>
#include <CLI/CLI.hpp>

#include <filesystem>
#include <iostream>
#include <set>
#include <utility>

#include "cli/commands.hpp"
#include "cli/file_names.hpp"
#include "cli/print_result.hpp"
#include "cli/ranks.hpp"
#include "cli/standard_streams.hpp"
#include "cluster/rank_engine.hpp"
#include "cluster/shared_ledger.hpp"
#include "core/bytes.hpp"
#include "core/error.hpp"
#include "core/text.hpp"
#include "io/file_watch.hpp"
#include "io/report_json.hpp"
#include "ops/tuning.hpp"
#include "run/engine_state.hpp"
#include "run/supervisor.hpp"

namespace clfit::cli {
namespace {

/// The options that may differ between ranks, and between a run and its resumption.
constexpr const char* limits_group = "Device and limits";

EngineOptions engine_options(const JobFlags& flags, ProgressBar& progress) {
  EngineOptions options{.device = flags.device,
                        .memory_bytes = flags.memory ? parse_bytes(*flags.memory, "--memory") : 0,
                        .max_alloc_bytes = flags.max_alloc ? parse_bytes(*flags.max_alloc, "--max-alloc") : 0,
                        .transfer = flags.transfer == "copy" ? Transfer::copy : Transfer::automatic,
                        .trace = !flags.trace_path.empty() || !flags.report_path.empty(),
                        .timeout_seconds = flags.timeout_seconds,
                        .max_launch_seconds = flags.max_launch_seconds};
  const bool shows = !flags.quiet && isatty(STDERR_FILENO) != 0;
  options.on_progress = [&progress, shows](std::size_t finished, std::size_t total) {
    extend_deadline();
    if (shows) progress.show(finished, total);
  };
  return options;
}

std::string format_seconds(double seconds) {
  return seconds < 1 ? fmt::format("{:.1f} ms", seconds * 1e3) : fmt::format("{:.2f} s", seconds);
}

std::string format_rate(double per_second, const std::string& unit) {
  constexpr std::array prefixes{"", "k", "M", "G", "T"};
  std::size_t prefix = 0;
  for (; per_second >= 999.5 && prefix + 1 < prefixes.size(); ++prefix) per_second /= 1000;
  return fmt::format("{:.3g} {}{}/s", per_second, prefixes.at(prefix), unit);
}

std::string describe_devices(const Report& report) {
  if (report.devices.size() == 1) return report.devices.front().name;
  constexpr std::size_t most_named = 4;
  if (report.devices.size() > most_named) return counted(report.devices.size(), "device");
  std::vector<std::string> shares;
  shares.reserve(report.devices.size());
  for (const DeviceShare& device : report.devices)
    shares.push_back(fmt::format("{} ({})", device.name, device.slices));
  return fmt::format("{}", fmt::join(shares, ", "));
}

/// Refuses ranks that were not all given the same command.
void check_same_command(const CLI::App& command) {
  std::string own = command.get_name();
  for (const CLI::Option* option : command.get_options()) {
    if (option->count() > 0 && option->get_group() != limits_group)
      own += fmt::format(" {} {}", option->get_name(), fmt::join(option->results(), " "));
  }
  if (const std::string first = ranks()->from_first(own); first != own) {
    refuse("usage",
           fmt::format("the ranks share one job, but this one was given \"{}\" and the first \"{}\".", own,
                       first),
           "give all the same command, or set CLFIT_MPI=0 if each is to run a job of its own.");
  }
}

void warn_of_journal(const std::string& output_path) {
  const std::string path = journal_path_for(output_path);
  if (std::error_code ignored; !std::filesystem::exists(path, ignored)) return;
  std::cerr << to_string({"journal-unused", Severity::warning,
                          fmt::format("{} is left from a broken run, but this one starts afresh.", path),
                          "add --resume to go on from it; or delete it, and the outputs' .unfinished files."})
            << '\n';
}

}  // namespace

void add_job_flags(CLI::App& command, JobFlags& flags) {
  command.preparse_callback([](std::size_t) {
    start_watchdog();
    join_ranks();
  });
  command.parse_complete_callback([&command] { check_same_command(command); });
  const std::string group = limits_group;
  command
      .add_option("--device", flags.device,
                  "An index, a type or part of a name, a list of those, or all; else $CLFIT_DEVICE, else the "
                  "first GPU")
      ->type_name("DEVICE")
      ->group(group);
  command
      .add_option("--memory", flags.memory,
                  "The most memory to use on each device, such as 4096, 64KiB or 1.5GB")
      ->type_name("SIZE")
      ->group(group);
  command.add_option("--max-alloc", flags.max_alloc, "The largest buffer to make")
      ->type_name("SIZE")
      ->group(group);
  command
      .add_option("--transfer", flags.transfer,
                  "auto uses host memory in place where the device can; copy never does")
      ->transform(CLI::IsMember({"auto", "copy"}, CLI::ignore_case))
      ->group(group);
  const auto add_seconds = [&](const char* name, double& seconds, const char* help) {
    const auto check = [&seconds, name](const double& given) {
      if (!(given > 0)) throw CLI::ValidationError(name, "it must be a positive number of seconds");
      seconds = given;
    };
    command.add_option_function<double>(name, check, help)->type_name("SECONDS")->group(group);
  };
  add_seconds("--timeout", flags.timeout_seconds, "Abandon a device that takes longer over one slice");
  add_seconds("--max-launch", flags.max_launch_seconds, "Keep each launch shorter, for a display's watchdog");
  command.add_flag("--resume", flags.resume,
                   "Keep a journal beside the output, and go on from it if there is one");
  const std::string reports = "Reports";
  command.add_flag("--plan", flags.plan_only, "Print the slices and stop")->group(reports);
  command.add_option("--report", flags.report_path, "Write the run's figures as JSON")
      ->type_name("FILE")
      ->group(reports);
  command.add_option("--trace", flags.trace_path, "Write a timeline for Perfetto")
      ->type_name("FILE")
      ->group(reports);
  command.add_flag("--quiet", flags.quiet, "No progress bar and no closing line")->group(reports);
}

void check_outputs(const JobFlags& flags, const std::vector<std::string>& paths, io::InPlace in_place) {
  if (!flags.resume && !paths.empty()) warn_of_journal(paths.front());
  for (const std::string& path : paths) {
    io::claim_output(path, in_place);
    if (!flags.plan_only) refuse_result_among_messages(path);
  }
}

JobRunner::JobRunner(const JobFlags& flags)
    : quiet_(flags.quiet),
      timeout_seconds_(flags.timeout_seconds),
      results_(std::make_shared<Results>(flags.resume)),
      engine_(open_engine(flags)) {
  check_distinct_outputs({flags.report_path, flags.trace_path});
  io::protect_input(ops::default_tuning_path());
  if (flags.plan_only) return;
  io::start_watching_inputs();
  if (results_->is_shared()) engine_.state().ledger = cluster::make_shared_ledger(ranks(), results_);
  if (!ranks()->is_first()) return;
  set_interrupt_advice(flags.resume ? "Interrupted. The same command goes on from the finished slices."
                                    : "Interrupted. No output was written.");
  if (!flags.report_path.empty()) report_file_.emplace(flags.report_path);
  if (!flags.trace_path.empty()) trace_file_.emplace(flags.trace_path);
}

Engine JobRunner::open_engine(const JobFlags& flags) {
  const Deadline deadline = deadline_to("open");
  Engine engine = cluster::open_rank_devices(*ranks(), engine_options(flags, progress_));
  // These are the last questions to the device outside the executor's watch.
  ops::Tuning::of(engine.state());
  return engine;
}

bool JobRunner::is_spread() const { return results_->is_shared() || !engine_.state().peers.empty(); }

Deadline JobRunner::deadline_to(const std::string& action) const {
  const double seconds = timeout_seconds_ > 0 ? std::max(timeout_seconds_, run::least_build_seconds) : 0;
  return {seconds,
          to_string({"device-timeout", Severity::error,
                     fmt::format("the device did not {} within {} s, and is abandoned.", action, seconds),
                     "check the device and its driver, or raise --timeout."}),
          job_failed};
}

void JobRunner::find_able_device(const std::function<void()>& prepare) {
  std::optional<Error> first;
  for (;;) {
    try {
      return prepare();
    } catch (const Error& error) {
      if (!first) first = error;
      if (engine_.state().peers.empty()) throw Error(*first);
      engine_ = engine_.state().withdraw(error.finding());
    }
  }
}

void JobRunner::print_plan(const plan::Plan& plan) const {
  for (const Finding& warning : engine_.state().warnings) std::cerr << to_string(warning) << '\n';
  print_result(fmt::format("On {}:\n{}{}", engine_.device().name, plan::describe(plan),
                           is_spread() ? "To share or resume the job, large slices are cut further.\n" : ""));
}

void JobRunner::run(const std::function<Report()>& compute, const std::string& what, double work,
                    const std::string& unit, const std::function<void()>& complete_outputs) {
  progress_.restart();
  results_->compare_ranks();
  divert_text_from_outputs();
  catch_memory_faults();
  Report report;
  try {
    report = compute();
  } catch (const Error& error) {
    results_->note_failure(error);
    throw;
  }
  progress_.erase();
  if (ranks()->is_first()) {
    for (const Finding& warning : report.warnings) std::cerr << to_string(warning) << '\n';
    // Everything is written before anything is committed, so that a full disk leaves the old files alone.
    if (report_file_) report_file_->write(io::report_json(report));
    if (trace_file_) trace_file_->write(io::trace_json(report));
    set_interrupt_advice("Interrupted while the outputs were put in place. Each is whole, old or new.");
    results_->commit(complete_outputs);
    if (report_file_) report_file_->commit();
    if (trace_file_) trace_file_->commit();
    set_interrupt_advice({});
  }
  // A device may hang as it is closed.
  if (timeout_seconds_ > 0 && ranks()->rank_count() == 1) end_process_within(2, done);
  // A report that goes to standard error is to be all that a clean run writes there.
  if (quiet_ || io::is_claimed_output("/dev/stderr")) return;
  const bool was_resumed = report.resumed_slices > 0;
  std::cerr << fmt::format(
      "{} on {}: {} in {} ({}), at most {} on the device{}\n", what, describe_devices(report),
      counted(report.slices, "slice"), format_seconds(report.seconds),
      was_resumed ? fmt::format("{} were finished before", report.resumed_slices)
                  : format_rate(work / std::max(report.seconds, 1e-9), unit),
      format_bytes(report.peak_device_bytes), report.kernel.empty() ? "" : ", kernel " + report.kernel);
}

}  // namespace clfit::cli
