// Adds each finding to the shared log once, and counts its repeats. The launcher prints them from there.
#pragma once

#include <fmt/format.h>

#include <string>
#include <unordered_map>

#include "base/hash.hpp"
#include "layers/check/log/finding_log.hpp"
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

  void report(FindingAtSite report) {
    constexpr std::size_t max_remembered = 1U << 16U;
    Finding& finding = report.finding;
    const std::string_view muted_ids = finding_log_.settings().muted_ids.data();
    if (muted_ids.find(fmt::format(",{},", finding.id)) != std::string_view::npos) return;
    const std::uint64_t what =
        hash_of_text(report.subject, hash_of_text(finding.id, static_cast<std::uint64_t>(finding.severity)));
    const std::uint64_t key =
        hash_of(std::as_bytes(std::span(report.site.frames)), hash_of_text(report.site.function, what));
    if (const auto known = slots_.find(key); known != slots_.end()) return finding_log_.repeat(known->second);

    // Addresses differ between processes and between the copies of an unrolled loop; lines do not.
    finding.where = source_lines_.describe(report.site);
    const auto [slot, is_new] = finding_log_.add(hash_of_text(finding.where, what), finding);
    if (slots_.size() == max_remembered) slots_.clear();
    slots_[key] = slot;
    if (!is_new) return;
    if (finding_log_.has_run_ended()) {
      // This process has outlived the launcher, which can no longer print for it.
      if (finding_log_.shares_launchers_stderr()) print_to_stderr(for_terminal(finding));
    } else if (slot == SharedFindingLog::no_slot && !overflow_.append(to_string(finding))) {
      finding_log_.count(Counter::unprinted_findings);
    }
  }

  void after_fork() { overflow_.leave_part_to_parent(); }

 private:
  SharedFindingLog& finding_log_;
  LineLog overflow_;
  SourceLines source_lines_;
  std::unordered_map<std::uint64_t, SharedFindingLog::Slot> slots_;
};

}  // namespace clfit::layer
