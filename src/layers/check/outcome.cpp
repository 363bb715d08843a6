#include "layers/check/outcome.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <cstring>

#include "base/text.hpp"
#include "layers/check/json_text.hpp"
#include "layers/check/terminal.hpp"

namespace clfit::layer {
namespace {

std::string processes(std::uint64_t count) {
  return fmt::format("{} process{}", count, count == 1 ? "" : "es");
}

std::vector<std::string> notes_of(const Journal& journal, const RunFacts& run) {
  std::vector<std::string> notes;
  const auto note_count = [&](Tally tally, std::string_view noun, std::string_view rest) {
    if (const std::uint64_t count = journal.total(tally); count != 0)
      notes.push_back(fmt::format("{} {}", counted(count, noun), rest));
  };
  note_count(Tally::kernels_without_source, "kernel",
             "came from a binary, or from source that could not be read. For such kernels the checks of "
             "dimensions, bounds, access flags, unwritten input and the data in buffers are off.");
  note_count(Tally::unknown_handles, "handle",
             "could not be checked, since the program has ways to make objects that the layer does not see.");
  note_count(Tally::unchecked_loaders, "OpenCL loader",
             "went unchecked: the layer serves four in a process.");
  note_count(Tally::abandoned_checks, "check", "had to be given up for lack of memory.");
  note_count(Tally::lost_trace_events, "event", "could not be written to the trace.");
  note_count(Tally::unprinted_findings, "finding", "could not be written to the temporary folder.");
  if (journal.total(Tally::unseen_commands) != 0) {
    notes.emplace_back(
        "the program has extension functions that enqueue past the layer, so the checks of ordering, "
        "unwritten input and unset arguments were off from then on.");
  }
  if (const std::uint64_t count = journal.total(Tally::lost_errors) + journal.total(Tally::lost_warnings);
      count != 0) {
    notes.push_back(
        fmt::format("the list of findings is full: {} more were printed, and are only counted.", count));
  }
  if (!run.unchecked_processes.empty())
    notes.push_back(
        fmt::format("the layer could not load into {}.", fmt::join(run.unchecked_processes, ", ")));
  if (run.has_lost_folder)
    notes.emplace_back("the checker's temporary folder was removed, so later processes were not checked.");

  const std::uint64_t unfinished_count =
      journal.total(Tally::processes) - journal.total(Tally::ended_processes);
  if (run.running_process_count != 0) {
    notes.push_back(fmt::format("the program left {} running, whose later calls are not in this result.",
                                processes(run.running_process_count)));
  }
  if (run.ending.signal_number != 0) {
    notes.push_back(fmt::format("the program was ended by signal {} ({}), so leaks were not looked for.",
                                run.ending.signal_number, strsignal(run.ending.signal_number)));
  } else if (unfinished_count != 0 && run.running_process_count == 0) {
    notes.push_back(fmt::format("leaks were not looked for in {} that ended by a signal, _exit or exec.",
                                processes(unfinished_count)));
  }
  return notes;
}

std::string json_list(const auto& texts) {
  std::string list;
  for (const std::string& text : texts) list += (list.empty() ? "" : ", ") + json_string(text);
  return list;
}

}  // namespace

Outcome outcome_of(const Journal& journal, const RunFacts& run) {
  Outcome outcome{.ending = run.ending,
                  .checked_programs = journal.programs(),
                  .findings = journal.entries(),
                  .notes = notes_of(journal, run),
                  .error_count = journal.total(Tally::lost_errors),
                  .warning_count = journal.total(Tally::lost_warnings)};
  if (outcome.checked_programs.empty()) {
    outcome.findings.push_back(
        {make_finding(
             FindingId::layer_not_loaded, Severity::error,
             fmt::format("the layer never loaded, so nothing was checked; {} ended with status {}.",
                         run.program, run.ending.status),
             "check that the program gets as far as calling OpenCL, and keeps its environment. clfit explain "
             "layer-not-loaded lists the other causes."),
         1});
  }
  for (const Journal::Entry& entry : outcome.findings) {
    ++(entry.finding.severity == Severity::error ? outcome.error_count : outcome.warning_count);
  }
  return outcome;
}

std::string summary_text(const Outcome& outcome) {
  std::string text;
  for (const std::string& note : outcome.notes) text += fmt::format("clfit check: note: {}\n", note);
  if (outcome.checked_programs.empty()) return for_terminal(outcome.findings.back().finding) + text;
  if (outcome.findings.empty() && outcome.notes.empty())
    return fmt::format("clfit check: no findings in {}.\n", fmt::join(outcome.checked_programs, ", "));
  text += fmt::format("clfit check: {} and {}{}.\n", counted(outcome.error_count, "error"),
                      counted(outcome.warning_count, "warning"),
                      outcome.findings.empty() ? ", but the check was incomplete" : "");
  for (const auto& [finding, count] : outcome.findings) {
    if (count > 1) text += fmt::format("  {} times: {} at {}\n", count, finding.id, finding.where);
  }
  return text;
}

std::string outcome_json(const Outcome& outcome) {
  std::vector<std::string> findings;
  findings.reserve(outcome.findings.size());
  for (const auto& [finding, count] : outcome.findings) {
    findings.push_back(
        fmt::format("\n    {{\"id\": {}, \"severity\": \"{}\", \"count\": {},\n     \"message\": {},\n     "
                    "\"fix\": {},\n     \"where\": {}}}",
                    json_string(finding.id), finding.severity == Severity::error ? "error" : "warning", count,
                    json_string(finding.message), json_string(finding.fix), json_string(finding.where)));
  }
  return fmt::format(
      "{{\n  \"version\": 1,\n  \"program_status\": {},\n  \"checked_programs\": [{}],\n  \"notes\": [{}],\n "
      " \"findings\": [{}]\n}}\n",
      outcome.ending.status, json_list(outcome.checked_programs), json_list(outcome.notes),
      fmt::join(findings, ","));
}

}  // namespace clfit::layer
