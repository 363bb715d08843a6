#include "layers/check/launcher/result.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <nlohmann/json.hpp>

#include <cstring>

#include "base/text.hpp"
#include "io/json/writer.hpp"
#include "layers/check/log/terminal.hpp"

namespace clfit::layer {
namespace {

std::string processes(std::uint64_t count) {
  return fmt::format("{} process{}", count, count == 1 ? "" : "es");
}

std::vector<std::string> notes_of(const SharedFindingLog& finding_log, const RunFacts& run) {
  std::vector<std::string> notes;
  const auto note_count = [&](Counter counter, std::string_view noun, std::string_view rest) {
    if (const std::uint64_t count = finding_log.total(counter); count != 0)
      notes.push_back(fmt::format("{} {}", counted(count, noun), rest));
  };
  note_count(Counter::kernels_without_source, "kernel",
             "came from a binary, or from source that could not be read. For such kernels the checks of "
             "dimensions, bounds, access flags, unwritten input and the data in buffers are off.");
  note_count(Counter::unknown_handles, "handle",
             "could not be checked, since the program has ways to make objects that the layer does not see.");
  note_count(Counter::unchecked_loaders, "OpenCL loader",
             "went unchecked: the layer serves four in a process.");
  note_count(Counter::abandoned_checks, "check", "had to be given up for lack of memory.");
  note_count(Counter::lost_trace_events, "event", "could not be written to the trace.");
  note_count(Counter::unprinted_findings, "finding", "could not be written to the temporary folder.");
  if (finding_log.total(Counter::unseen_commands) != 0) {
    notes.emplace_back(
        "the program has extension functions that enqueue past the layer, so the checks of ordering, "
        "unwritten input and unset arguments were off from then on.");
  }
  if (const std::uint64_t count =
          finding_log.total(Counter::lost_errors) + finding_log.total(Counter::lost_warnings);
      count != 0) {
    notes.push_back(fmt::format("the list of findings is full: {} more {}are only counted.", count,
                                finding_log.settings().prints_findings ? "were printed, and " : ""));
  }
  if (!run.unchecked_processes.empty())
    notes.push_back(
        fmt::format("the layer could not load into {}.", fmt::join(run.unchecked_processes, ", ")));
  if (run.has_lost_folder)
    notes.emplace_back("the checker's temporary folder was removed, so later processes were not checked.");

  const std::uint64_t unfinished_count =
      finding_log.total(Counter::processes) - finding_log.total(Counter::ended_processes);
  if (run.running_process_count != 0) {
    notes.push_back(fmt::format("the program left {} running, whose later calls are not in this result.",
                                processes(run.running_process_count)));
  }
  if (run.ending.signal_number != 0) {
    notes.push_back(fmt::format("the program was ended by signal {} ({}), so leaks were not looked for.",
                                run.ending.signal_number, strsignal(run.ending.signal_number)));
  } else if (unfinished_count != 0 && run.running_process_count == 0) {
    notes.push_back(fmt::format("leaks were not looked for in {} that ended by a signal, _exit or exec{}.",
                                processes(unfinished_count),
                                run.has_seen_orphans ? "" : ", or outlived the program"));
  }
  return notes;
}

}  // namespace

CheckResult result_of(const SharedFindingLog& finding_log, const RunFacts& run) {
  const std::set<std::string> programs = finding_log.programs();
  CheckResult result{.ending = run.ending,
                     .checked_programs = {programs.begin(), programs.end()},
                     .findings = finding_log.entries(),
                     .notes = notes_of(finding_log, run),
                     .error_count = finding_log.total(Counter::lost_errors),
                     .warning_count = finding_log.total(Counter::lost_warnings)};
  if (result.checked_programs.empty()) {
    result.findings.push_back(
        {make_finding(
             FindingId::layer_not_loaded, Severity::error,
             fmt::format("the layer never loaded, so nothing was checked; {} ended with status {}.",
                         run.program, run.ending.status),
             "check that the program gets as far as calling OpenCL, and keeps its environment. clfit explain "
             "layer-not-loaded lists the other causes."),
         1});
  }
  for (const CountedFinding& entry : result.findings) {
    ++(entry.finding.severity == Severity::error ? result.error_count : result.warning_count);
  }
  return result;
}

std::string summary_text(const CheckResult& result) {
  std::string text;
  for (const std::string& note : result.notes) text += fmt::format("clfit check: note: {}\n", note);
  if (result.checked_programs.empty()) return for_terminal(result.findings.back().finding) + text;
  if (result.findings.empty() && result.notes.empty())
    return fmt::format("clfit check: no findings in {}.\n", fmt::join(result.checked_programs, ", "));
  text += fmt::format("clfit check: {} and {}{}.\n", counted(result.error_count, "error"),
                      counted(result.warning_count, "warning"),
                      result.findings.empty() ? ", but the check was incomplete" : "");
  for (const auto& [finding, count] : result.findings) {
    if (count > 1) text += fmt::format("  {} times: {} at {}\n", count, finding.id, finding.where);
  }
  return text;
}

}  // namespace clfit::layer

std::string clfit::check_json(const CheckResult& result) {
  auto findings = io::JsonValue::array();
  for (const auto& [finding, count] : result.findings) {
    findings.push_back({{"id", finding.id},
                        {"severity", finding.severity == Severity::error ? "error" : "warning"},
                        {"count", count},
                        {"message", finding.message},
                        {"fix", finding.fix},
                        {"where", finding.where}});
  }
  return io::json_document({{"version", 1},
                            {"program_status", result.ending.status},
                            {"checked_programs", result.checked_programs},
                            {"notes", result.notes},
                            {"findings", findings}});
}
