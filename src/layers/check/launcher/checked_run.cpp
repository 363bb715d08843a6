#include "layers/check/launcher/checked_run.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <set>
#include <thread>

#include "base/error.hpp"
#include "layers/check/launcher/result.hpp"
#include "layers/check/log/line_log.hpp"
#include "layers/check/log/terminal.hpp"
#include "layers/common/launcher/layer_environment.hpp"
#include "layers/common/launcher/run_folder.hpp"
#include "layers/common/launcher/unchecked_processes.hpp"
#include "process/child.hpp"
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
  return result_of(finding_log, {words[0], *ending, unchecked.described(), running_count,
                                 !std::filesystem::exists(folder.path() / layer_name), options.wrap});
}

}  // namespace clfit::layer
