#include "cli/job/runner.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <functional>
#include <iostream>
#include <utility>

#include "clfit/tuning.hpp"
#include "cli/commands/commands.hpp"
#include "cli/printing.hpp"

namespace clfit::cli {
namespace {

/// The options that may differ between ranks, and between a run and its resumption.
constexpr const char* limits_group = "Device and limits";

/// A line on standard error that is redrawn as slices finish. It appears only after half a second.
class ProgressBar {
 public:
  ProgressBar() = default;
  ProgressBar(const ProgressBar&) = delete;
  ProgressBar& operator=(const ProgressBar&) = delete;
  ~ProgressBar() { erase(); }

  void show(std::size_t finished_slices, std::size_t total_slices) {
    using namespace std::chrono_literals;
    const Clock::time_point now = Clock::now();
    if (now - drawn_at_ < (visible_ ? 100ms : 500ms)) return;
    drawn_at_ = now;
    visible_ = true;
    constexpr std::size_t width = 24;
    const double share = static_cast<double>(finished_slices) / static_cast<double>(total_slices);
    const double seconds_left = std::chrono::duration<double>(now - start_).count() * (1 / share - 1);
    std::cerr << fmt::format("\r[{:<{}}] {:3.0f}%  {}/{} slices, {:.0f} s left\033[K",
                             std::string(width * finished_slices / total_slices, '#'), width, share * 100,
                             finished_slices, total_slices, seconds_left);
  }

  void erase() {
    if (std::exchange(visible_, false)) std::cerr << "\r\033[K";
  }

 private:
  using Clock = std::chrono::steady_clock;
  Clock::time_point start_ = Clock::now();
  Clock::time_point drawn_at_ = start_;
  bool visible_ = false;
};

EngineOptions engine_options(const JobFlags& flags) {
  return {.device = flags.device,
          .memory_bytes = flags.memory ? parse_bytes(*flags.memory, "--memory") : 0,
          .max_alloc_bytes = flags.max_alloc ? parse_bytes(*flags.max_alloc, "--max-alloc") : 0,
          .transfer = flags.transfer == "copy" ? Transfer::copy : Transfer::automatic,
          .trace = !flags.trace_path.empty() || !flags.report_path.empty(),
          .timeout_seconds = flags.timeout_seconds,
          .max_launch_seconds = flags.max_launch_seconds};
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
  if (report.devices.size() > most_named) return count_of(report.devices.size(), "device");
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
  if (const std::string first = ranks().from_first(own); first != own) {
    reject(FindingId::usage,
           fmt::format("the ranks share one job, but this one was given \"{}\" and the first \"{}\".", own,
                       first),
           "give all the same command, or set CLFIT_MPI=0 if each is to run a job of its own.");
  }
}

/// Refuses a result that would go down the same pipe, or into the same redirected file, as messages do.
void refuse_result_among_messages(const std::string& path) {
  struct stat result {};
  struct stat messages {};
  if (::stat(path.c_str(), &result) != 0 || S_ISCHR(result.st_mode) ||
      ::fstat(STDERR_FILENO, &messages) != 0 || result.st_dev != messages.st_dev ||
      result.st_ino != messages.st_ino)
    return;
  reject(FindingId::usage,
         fmt::format("the output {} is also standard error, so messages would corrupt it.", path),
         "redirect standard error elsewhere, or name a file.");
}

}  // namespace

void add_job_flags(CLI::App& command, JobFlags& flags) {
  command.preparse_callback([](std::size_t) {
    watch_signals();
    ranks() = Ranks::join(module_folder());
    if (ranks().is_first()) return;
    // Only the first rank prints.
    std::cout.setstate(std::ios::failbit);
    std::cerr.setstate(std::ios::failbit);
  });
  command.parse_complete_callback([&command] { check_same_command(command); });
  command.option_defaults()->group(limits_group);
  add_option(
      command, "--device", "DEVICE", flags.device,
      "An index, a type or part of a name, a list of those, or all; else $CLFIT_DEVICE, else the first GPU");
  add_option(command, "--memory", "SIZE", flags.memory,
             "The most memory to use on each device, such as 4096, 64KiB or 1.5GB");
  add_option(command, "--max-alloc", "SIZE", flags.max_alloc, "The largest buffer to make");
  add_option(command, "--transfer", "TEXT", flags.transfer,
             "auto uses host memory in place where the device can; copy never does")
      ->transform(CLI::IsMember({"auto", "copy"}, CLI::ignore_case));
  const auto add_seconds = [&](const char* name, double& seconds, const char* help) {
    const auto check = [&seconds, name](const double& given) {
      if (!(given > 0)) throw CLI::ValidationError(name, "it must be a positive number of seconds");
      seconds = given;
    };
    command.add_option_function<double>(name, check, help)->type_name("SECONDS");
  };
  add_seconds("--timeout", flags.timeout_seconds,
              "Abandon a device that takes longer than this for one step");
  add_seconds("--max-launch", flags.max_launch_seconds, "Keep each launch shorter, for a display's watchdog");
  command.option_defaults()->group("Options");
  command.add_flag("--resume", flags.resume,
                   "Keep a journal beside the output, and go on from it if there is one");
  const std::string reports = "Reports";
  command.add_flag("--plan", flags.plan_only, "Print the slices and stop")->group(reports);
  add_option(command, "--report", "FILE", flags.report_path, "Write the run's figures as JSON")
      ->group(reports);
  add_option(command, "--trace", "FILE", flags.trace_path, "Write a timeline for Perfetto")->group(reports);
  command.add_flag("--quiet", flags.quiet, "No progress bar and no closing line")->group(reports);
}

CLI::Option* add_precision_flag(CLI::App& command, std::optional<TypeKind>& precision) {
  const auto set = [&](const std::string& name) {
    precision = name == "f32" ? TypeKind::f32 : TypeKind::f64;
  };
  return command
      .add_option_function<std::string>("--precision", set, "The default is the widest among the inputs")
      ->transform(CLI::IsMember({"f32", "f64"}, CLI::ignore_case));
}

void check_outputs(const JobFlags& flags, const std::vector<std::string>& paths, InPlace in_place) {
  if (const auto journal = flags.resume || paths.empty() ? std::nullopt : check_for_journal(paths.front()))
    print_finding(*journal);
  for (const std::string& path : paths) {
    claim_output(path, in_place);
    if (!flags.plan_only) refuse_result_among_messages(path);
  }
}

JobRunner::JobRunner(const JobFlags& flags)
    : flags_(flags), engine_(ranks().open_engine(engine_options(flags))), outputs_(engine_, {flags.resume}) {
  claim_output(flags.report_path);
  claim_output(flags.trace_path);
  protect_input(default_tuning_path());
  if (flags.plan_only) return;
  watch_inputs();
  if (!ranks().is_first()) return;
  set_interrupt_message(flags.resume ? "Interrupted. The same command goes on from the finished slices."
                                     : "Interrupted. No output was written.");
  if (!flags.report_path.empty()) report_file_.emplace(flags.report_path);
  if (!flags.trace_path.empty()) trace_file_.emplace(flags.trace_path);
}

void JobRunner::warn(const std::vector<Finding>& warnings) {
  const auto earlier_count = std::ssize(printed_warnings_);
  for (const Finding& warning : warnings) {
    if (std::count(printed_warnings_.begin(), printed_warnings_.begin() + earlier_count, warning.message) > 0)
      continue;
    print_finding(warning);
    printed_warnings_.push_back(warning.message);
  }
}

void JobRunner::run(const FileJob& job) {
  if (flags_.plan_only) {
    const Plan plan = job.plan();
    warn(plan.warnings());
    const bool is_shared = flags_.resume || ranks().count() > 1 || engine_.device_count() > 1;
    return print_result(to_string(plan) +
                        (is_shared ? "To share or resume the job, large slices are cut further.\n" : ""));
  }
  ProgressBar progress;
  JobOptions options{.outputs = &outputs_};
  if (!flags_.quiet && isatty(STDERR_FILENO) != 0)
    options.on_progress = std::bind_front(&ProgressBar::show, &progress);
  const Report report = job.run(options);
  progress.erase();
  warn(report.warnings);
  // Everything is written before anything is committed, so that a full disk leaves the old files alone.
  if (report_file_) report_file_->write(report_json(report));
  if (trace_file_) trace_file_->write(trace_json(report));
  if (ranks().is_first())
    set_interrupt_message("Interrupted while the outputs were put in place. Each is whole, old or new.");
  outputs_.commit();
  if (report_file_) report_file_->commit();
  if (trace_file_) trace_file_->commit();
  set_interrupt_message({});
  // A device may hang as it is closed.
  if (flags_.timeout_seconds > 0 && ranks().count() == 1) exit_within(2, done);
  // A report that goes to standard error is to be all that a clean run writes there.
  if (flags_.quiet || is_claimed_output("/dev/stderr")) return;
  const bool was_resumed = report.resumed_slices > 0;
  std::cerr << fmt::format(
      "{} on {}: {} in {} ({}), at most {} on the device{}\n", job.description, describe_devices(report),
      count_of(report.slices, "slice"), format_seconds(report.seconds),
      was_resumed ? fmt::format("{} were finished before", report.resumed_slices)
                  : format_rate(job.work / std::max(report.seconds, 1e-9), job.work_unit),
      format_bytes(report.peak_device_bytes), report.kernel.empty() ? "" : ", kernel " + report.kernel);
}

}  // namespace clfit::cli
