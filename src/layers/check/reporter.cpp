#include "layers/check/reporter.hpp"

#include <fmt/format.h>

#include "layers/check/hash.hpp"
#include "layers/check/terminal.hpp"

namespace clfit::layer {

void Reporter::report(Report report) {
  constexpr std::size_t max_remembered = 1U << 16U;
  Finding& finding = report.finding;
  if (std::string_view(journal_.settings().muted_ids.data()).find(fmt::format(",{},", finding.id)) !=
      std::string_view::npos)
    return;
  Hash what;
  what.add(finding.id).add(report.subject).add(static_cast<std::uint64_t>(finding.severity));
  const std::uint64_t key =
      Hash(what).add(report.site.function).add(std::as_bytes(std::span(report.site.frames))).value();
  if (const auto known = slots_.find(key); known != slots_.end()) return journal_.repeat(known->second);

  // Addresses differ between processes and between the copies of an unrolled loop; lines do not.
  finding.where = source_lines_.describe(report.site);
  const auto [slot, is_new] = journal_.add(what.add(finding.where).value(), finding);
  if (slots_.size() == max_remembered) slots_.clear();
  slots_[key] = slot;
  if (!is_new) return;
  if (journal_.has_run_ended()) {
    // This process has outlived the command, which can no longer print for it.
    if (journal_.is_stderr_the_commands()) print_to_stderr(for_terminal(finding));
  } else if (slot == Journal::no_slot && !overflow_.append(to_string(finding))) {
    journal_.count(Tally::unprinted_findings);
  }
}

}  // namespace clfit::layer
