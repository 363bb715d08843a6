#include "layers/check/launcher/checked_run.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <nlohmann/json.hpp>

#include <algorithm>
#include <array>
#include <chrono>
#include <cstring>
#include <set>
#include <thread>

#include "base/text.hpp"
#include "layers/check/log/finding_log.hpp"
#include "layers/common/launcher/layer_environment.hpp"
#include "process/signals.hpp"

namespace clfit::layer {
namespace {

bool is_finding_id(std::string_view text) {
#define CLFIT_LISTED_ID(name) FindingId::name,
  constexpr std::array ids{CLFIT_FINDING_IDS(CLFIT_LISTED_ID)};
#undef CLFIT_LISTED_ID
  return std::ranges::any_of(ids, [&](FindingId id) { return text == id; });
}

Settings settings_of(const CheckOptions& options) {
  Settings settings{.is_deep = options.deep,
                    .has_trace = !options.trace_file.empty(),
                    .prints_findings = options.print,
                    .has_profile = options.like.has_value(),
                    .max_alloc_bytes = options.max_alloc_bytes,
                    .max_work_group_items = options.max_work_group_items};
  if (options.like) {
    const Limits& limits = settings.profile = options.like->limits;
    settings.profile_version = opencl_version_number(options.like->version);
    if (limits.alignment_bytes == 0 || limits.max_work_group_items == 0 ||
        std::ranges::min(limits.max_work_item_sizes) == 0) {
      refuse(FindingId::bad_profile,
             "the device to judge by has an alignment or a limit on work-groups of 0.",
             "start from a device of devices() or read_profile(), and change its limits.");
    }
  }
  const std::set<std::string> muted(options.muted_ids.begin(), options.muted_ids.end());
  for (const std::string& id : muted) {
    if (!is_finding_id(id))
      refuse(FindingId::usage, fmt::format("\"{}\" is not the id of a finding.", id),
             "mute ids as Finding::id spells them, such as \"missing-sync\".");
  }
  fmt::format_to_n(settings.muted_ids.data(), settings.muted_ids.size() - 1, ",{},", fmt::join(muted, ","));
  return settings;
}

std::string processes(std::uint64_t count) {
  return fmt::format("{} process{}", count, count == 1 ? "" : "es");
}

/// Says which checks the layers had to leave out.
std::vector<std::string> notes_of(const SharedFindingLog& finding_log) {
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
  const std::uint64_t lost_count =
      finding_log.total(Counter::lost_errors) + finding_log.total(Counter::lost_warnings);
  if (lost_count != 0) {
    notes.push_back(fmt::format("the list of findings is full: {} more {}are only counted.", lost_count,
                                finding_log.settings().prints_findings ? "were printed, and " : ""));
  }
  return notes;
}

/// Notes what went unchecked because a process was ended early or still runs. `running_count` processes have
/// outlived the program, which only a wrapper can tell.
void note_ending(CheckResult& result, const SharedFindingLog& finding_log, std::size_t running_count,
                 bool is_wrapper) {
  const auto note = [&](std::string text) { result.notes.push_back(std::move(text)); };
  const std::uint64_t unfinished_count =
      finding_log.total(Counter::processes) - finding_log.total(Counter::ended_processes);
  if (running_count != 0) {
    note(fmt::format("the program left {} running, whose later calls are not in this result.",
                     processes(running_count)));
  }
  if (const int number = result.ending.signal_number; number != 0) {
    note(fmt::format("the program was ended by signal {} ({}), so leaks were not looked for.", number,
                     strsignal(number)));
  } else if (unfinished_count != 0 && running_count == 0) {
    note(fmt::format("leaks were not looked for in {} that ended by a signal, _exit or exec{}.",
                     processes(unfinished_count), is_wrapper ? "" : ", or outlived the program"));
  }
}

CheckResult result_of(const SharedFindingLog& finding_log, const std::string& program, ProgramEnding ending) {
  const std::set<std::string> programs = finding_log.programs();
  CheckResult result{.ending = ending,
                     .checked_programs = {programs.begin(), programs.end()},
                     .findings = finding_log.entries(),
                     .notes = notes_of(finding_log),
                     .error_count = finding_log.total(Counter::lost_errors),
                     .warning_count = finding_log.total(Counter::lost_warnings)};
  if (result.checked_programs.empty()) {
    result.findings.push_back(
        {make_finding(
             FindingId::layer_not_loaded, Severity::error,
             fmt::format("the layer never loaded, so nothing was checked; {} ended with status {}.", program,
                         ending.status),
             "check that the program gets as far as calling OpenCL, and keeps its environment. clfit explain "
             "layer-not-loaded lists the other causes."),
         1});
  }
  for (const CountedFinding& entry : result.findings)
    ++(entry.finding.severity == Severity::error ? result.error_count : result.warning_count);
  return result;
}

}  // namespace

CheckResult run_checked(const std::vector<std::string>& words, const CheckOptions& options,
                        const io::TraceWriter::Sink& write_trace) {
  constexpr std::chrono::milliseconds poll_period(10);
  // Children that are about to end are waited for. A server that the program has started is not.
  constexpr std::chrono::seconds wait_for_children(2);
  constexpr const char* layer_name = "libclfit_check_layer.so";

  const Settings settings = settings_of(options);
  const std::filesystem::path module_folder = absolute(options.module_folder);
  if (options.wrap) process::block_all_signals();
  const RunFolder folder;
  SharedFindingLog finding_log = SharedFindingLog::create(folder.path() / finding_log_name, settings);
  const process::Child child(
      {.words = words,
       .environment = environment_with_layer(words[0], module_folder / layer_name, folder.path()),
       .is_wrapped = options.wrap},
      module_folder);
  UncheckedProcesses unchecked(folder.path() / layer_name);
  const auto print_new_findings = [&] {
    if (!options.print) return;
    for (const CountedFinding& entry : finding_log.take_new_entries())
      print_to_stderr(for_terminal(entry.finding));
  };

  std::optional<ProgramEnding> ending;
  while (!(ending = child.wait_for(poll_period))) {
    print_new_findings();
    unchecked.sample(child);
  }
  const auto deadline = std::chrono::steady_clock::now() + wait_for_children;
  std::size_t running_count = 0;
  while ((running_count = child.running_processes().size()) != 0 &&
         std::chrono::steady_clock::now() < deadline) {
    print_new_findings();
    unchecked.sample(child);
    std::this_thread::sleep_for(poll_period);
  }
  finding_log.end_run();
  print_new_findings();
  if (options.print) {
    read_line_log(folder.path() / overflow_name,
                  [](std::string_view line) { print_to_stderr(std::string(line) + '\n'); });
  }

  if (settings.has_trace) {
    io::TraceWriter trace(write_trace);
    read_line_log(folder.path() / trace_name, [&](std::string_view event) { trace.add(event); });
    trace.finish();
  }
  CheckResult result = result_of(finding_log, words[0], *ending);
  if (const std::set<std::string> names = unchecked.described(); !names.empty())
    result.notes.push_back(fmt::format("the layer could not load into {}.", fmt::join(names, ", ")));
  if (!exists(folder.path() / layer_name))
    result.notes.emplace_back(
        "the checker's temporary folder was removed, so later processes were not checked.");
  note_ending(result, finding_log, running_count, options.wrap);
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
