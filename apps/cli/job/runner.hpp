// What every command that runs a job shares: its flags, its engine and its closing line.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "clfit/engine.hpp"
#include "clfit/files.hpp"
#include "clfit/job.hpp"
#include "clfit/output_files.hpp"
#include "clfit/process.hpp"

#include <CLI/CLI.hpp>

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

CLI::Option* add_precision_flag(CLI::App& command, std::optional<TypeKind>& precision);

/// Claims the files of a job's results, which may update inputs of the kind that `in_place` says. Warns of a
/// journal that the run would not use.
void check_outputs(const JobFlags& flags, const std::vector<std::string>& paths,
                   InPlace in_place = InPlace::npy_file);

class JobRunner {
 public:
  /// Opens the device and the report files, so that a mistake in these shows before any long read.
  explicit JobRunner(const JobFlags& flags);

  [[nodiscard]] const Engine& engine() const { return engine_; }
  [[nodiscard]] OutputFiles& outputs() { return outputs_; }

  /// Prints warnings before a long run. They are not printed again after it.
  void warn(const std::vector<Finding>& warnings);
  /// Prints the job's plan if the flags ask for that. Otherwise it runs the job, commits the outputs and the
  /// reports, and prints the closing line.
  void run(const FileJob& job);

 private:
  JobFlags flags_;
  Engine engine_;
  OutputFiles outputs_;
  std::optional<OutputFile> report_file_;
  std::optional<OutputFile> trace_file_;
  std::vector<std::string> printed_warnings_;
};

}  // namespace clfit::cli
