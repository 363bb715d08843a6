// What a checked run found and what it could not check, as text and as JSON.
#pragma once

#include <cstdint>
#include <set>
#include <string>
#include <vector>

#include "layers/check/journal.hpp"
#include "process/child.hpp"

namespace clfit::layer {

struct Outcome {
  process::Ending ending;
  std::set<std::string> checked_programs;  ///< If it is empty, the last finding says so.
  std::vector<Journal::Entry> findings;
  std::vector<std::string> notes;  ///< What was not checked or not kept, and why.
  std::uint64_t error_count = 0;
  std::uint64_t warning_count = 0;
};

/// What the launcher knows of a run, beside the journal.
struct RunFacts {
  std::string program;
  process::Ending ending;
  std::set<std::string> unchecked_processes;
  std::size_t running_process_count = 0;  ///< Of those that outlived the program.
  bool has_lost_folder = false;
};

Outcome outcome_of(const Journal& journal, const RunFacts& run);

/// The lines that follow the findings: notes, totals and repeats.
std::string summary_text(const Outcome& outcome);
std::string outcome_json(const Outcome& outcome);

}  // namespace clfit::layer
