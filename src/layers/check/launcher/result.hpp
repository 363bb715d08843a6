// What a checked run found and what it could not check, as text and as JSON.
#pragma once

#include <cstdint>
#include <set>
#include <string>

#include "clfit/check.hpp"
#include "layers/check/log/finding_log.hpp"

namespace clfit::layer {

/// What the launcher knows of a run, beside the finding log.
struct RunFacts {
  std::string program;
  ProgramEnding ending;
  std::set<std::string> unchecked_processes;
  std::size_t running_process_count = 0;  ///< How many processes outlived the program.
  bool has_lost_folder = false;
  bool has_seen_orphans = false;  ///< If not, a process that has not ended may still be running.
};

CheckResult result_of(const SharedFindingLog& finding_log, const RunFacts& run);

/// The lines that follow the findings: notes, totals and repeats.
std::string summary_text(const CheckResult& result);

}  // namespace clfit::layer
