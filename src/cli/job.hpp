// What every command that runs a job shares: its flags, its engine and its closing line.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "clfit/engine.hpp"
#include "clfit/report.hpp"
#include "cli/progress_bar.hpp"
#include "cli/results.hpp"
#include "cli/watchdog.hpp"
#include "io/file_claims.hpp"
#include "io/output_file.hpp"
#include "plan/plan.hpp"

namespace CLI {
class App;
}

namespace clfit::cli {

struct JobFlags {
  std::string device;
  std::optional<std::string> memory;
  std::optional<std::string> max_alloc;
  std::string transfer = "auto";
  std::string report_path;
  std::string trace_path;
  double timeout_seconds = 0;
  double max_launch_seconds = 0;
  bool resume = false;
  bool plan_only = false;
  bool quiet = false;
};

/// `flags` must live as long as `command`.
void add_job_flags(CLI::App& command, JobFlags& flags);

/// Claims the files of a job's results, which may update inputs of the kind that `in_place` says. Warns of a
/// journal that the run would not use.
void check_outputs(const JobFlags& flags, const std::vector<std::string>& paths,
                   io::InPlace in_place = io::InPlace::npy_file);

class JobRunner {
 public:
  /// Opens the device and the report files, so that a mistake in these shows before any long read.
  explicit JobRunner(const JobFlags& flags);

  JobRunner(const JobRunner&) = delete;
  JobRunner& operator=(const JobRunner&) = delete;

  [[nodiscard]] const Engine& engine() const { return engine_; }
  [[nodiscard]] Results& results() const { return *results_; }
  /// Whether slices may finish in any order.
  [[nodiscard]] bool is_spread() const;

  /// Under --timeout, ends the process unless the result goes first. `action` completes "did not ...".
  [[nodiscard]] Deadline deadline_to(const std::string& action) const;

  /// Calls `prepare`, which tries the job on engine(). While that throws and other devices remain, the engine
  /// loses its first device. If none will do, it throws the first error.
  void find_able_device(const std::function<void()>& prepare);

  void print_plan(const plan::Plan& plan) const;

  /// Calls `compute`. Then the first rank calls `complete_outputs`, commits the results and writes the
  /// reports. The closing line starts with `what`, and gives the speed as `work` (in `unit`) a second.
  void run(const std::function<Report()>& compute, const std::string& what, double work,
           const std::string& unit, const std::function<void()>& complete_outputs = {});

 private:
  Engine open_engine(const JobFlags& flags);

  bool quiet_;
  double timeout_seconds_;
  ProgressBar progress_;
  std::shared_ptr<Results> results_;
  Engine engine_;
  std::optional<io::OutputFile> report_file_;
  std::optional<io::OutputFile> trace_file_;
};

}  // namespace clfit::cli
