// Adds each finding to the shared log once, and counts its repeats. The launcher prints them from there.
#pragma once

#include <string>
#include <unordered_map>

#include "layers/check/log/finding_log.hpp"
#include "layers/check/log/line_log.hpp"
#include "layers/common/tracking/call_stack.hpp"

namespace clfit::layer {

/// A finding with its call site. It repeats an earlier one that has the same id, subject and site.
struct FindingAtSite {
  Finding finding;
  std::string subject;  ///< What the finding is about, such as a kernel and its parameter.
  CallSite site;
};

class Reporter {
 public:
  Reporter(SharedFindingLog& finding_log, const std::string& folder)
      : finding_log_(finding_log),
        overflow_(folder + "/" + overflow_name, finding_log, Counter::overflow_bytes) {}

  void report(FindingAtSite report);
  void after_fork() { overflow_.leave_part_to_parent(); }

 private:
  SharedFindingLog& finding_log_;
  LineLog overflow_;
  SourceLines source_lines_;
  std::unordered_map<std::uint64_t, SharedFindingLog::Slot> slots_;
};

}  // namespace clfit::layer
