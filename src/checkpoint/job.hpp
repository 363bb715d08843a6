// Turns an operation into the public Job, whose runs may go to output files and resume.
#pragma once

#include <functional>
#include <memory>

#include "clfit/job.hpp"
#include "clfit/output_files.hpp"
#include "exec/operation.hpp"

namespace clfit {

/// If `run` is set, Job::run() calls it instead, and `operation` serves only Job::plan(). That is for a job
/// which has files to open or close around each run.
Job make_job(const Engine& engine, const std::shared_ptr<exec::Operation>& operation,
             std::function<Report(const JobOptions&)> run = {});

/// A job whose output is a file. For each plan and run, `bind` adds that file to the ones it is given, and
/// returns a job that writes it.
Job make_file_job(const Engine& engine, const std::filesystem::path& output,
                  const std::function<Job(OutputFiles&)>& bind);

/// As make_job(engine, operation).run(options).
Report run_job(const Engine& engine, const std::shared_ptr<exec::Operation>& operation,
               const JobOptions& options);

}  // namespace clfit
