#include "layers/check/reporting/reporter.hpp"

#include <fmt/format.h>

#include "base/hash.hpp"
#include "layers/check/log/terminal.hpp"

namespace clfit::layer {

void Reporter::report(FindingAtSite report) {
  constexpr std::size_t max_remembered = 1U << 16U;
  Finding& finding = report.finding;
  if (std::string_view(finding_log_.settings().muted_ids.data()).find(fmt::format(",{},", finding.id)) !=
      std::string_view::npos)
    return;
  const auto add_text = [](std::uint64_t hash, std::string_view text) {
    return hash_of(std::as_bytes(std::span(text)), hash);
  };
  const std::uint64_t what =
      add_text(add_text(static_cast<std::uint64_t>(finding.severity), finding.id), report.subject);
  const std::uint64_t key =
      hash_of(std::as_bytes(std::span(report.site.frames)), add_text(what, report.site.function));
  if (const auto known = slots_.find(key); known != slots_.end()) return finding_log_.repeat(known->second);

  // Addresses differ between processes and between the copies of an unrolled loop; lines do not.
  finding.where = source_lines_.describe(report.site);
  const auto [slot, is_new] = finding_log_.add(add_text(what, finding.where), finding);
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

}  // namespace clfit::layer
