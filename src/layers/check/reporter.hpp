// Adds each finding to the journal once, and counts its repeats. The command prints them from there.
#pragma once

#include <string>
#include <unordered_map>

#include "layers/check/call_stack.hpp"
#include "layers/check/journal.hpp"
#include "layers/check/line_log.hpp"

namespace clfit::layer {

/// A finding with its call site. It repeats an earlier one that has the same id, subject and site.
struct Report {
  Finding finding;
  std::string subject;  ///< Such as the kernel and its parameter.
  CallSite site;
};

class Reporter {
 public:
  Reporter(Journal& journal, const std::string& folder)
      : journal_(journal), overflow_(folder + "/" + overflow_name, journal, Tally::overflow_bytes) {}

  void report(Report report);
  void after_fork() { overflow_.leave_part_to_parent(); }

 private:
  Journal& journal_;
  LineLog overflow_;
  SourceLines source_lines_;
  std::unordered_map<std::uint64_t, Journal::Slot> slots_;
};

}  // namespace clfit::layer
