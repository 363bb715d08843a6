// Turns an operation into the public Job, whose runs may go to output files and resume.
#pragma once

#include <memory>

#include "clfit/job.hpp"
#include "exec/operation.hpp"

namespace clfit {

Job make_job(const Engine& engine, std::shared_ptr<exec::Operation> operation);

/// As make_job(engine, operation).run(options).
Report run_job(const Engine& engine, const std::shared_ptr<exec::Operation>& operation,
               const JobOptions& options);

}  // namespace clfit
