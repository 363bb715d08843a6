#include "layers/check/checked_run.hpp"

#include <chrono>
#include <thread>
#include <utility>

#include "layers/check/line_log.hpp"
#include "layers/check/terminal.hpp"
#include "layers/common/layer_environment.hpp"
#include "layers/common/run_folder.hpp"
#include "layers/common/unchecked_processes.hpp"
#include "process/signals.hpp"

namespace clfit::layer {
namespace {

void copy_trace(const std::filesystem::path& path, const TraceSink& write) {
  constexpr std::size_t piece_bytes = 1U << 20U;
  std::string text = R"({"displayTimeUnit":"ms","traceEvents":[)";
  const char* separator = "\n";
  read_line_log(path, [&](std::string_view event) {
    text.append(std::exchange(separator, ",\n")).append(event);
    if (text.size() > piece_bytes) write(std::exchange(text, {}));
  });
  write(text + "\n]}\n");
}

}  // namespace

Outcome run_checked(const std::vector<std::string>& words, const Settings& settings,
                    const std::filesystem::path& module_folder, const TraceSink& write_trace) {
  constexpr std::chrono::milliseconds poll_period(10);
  // Children that are about to end are waited for. A server that the program has started is not.
  constexpr std::chrono::seconds wait_for_children(2);
  constexpr const char* layer_name = "libclfit_check_layer.so";

  process::block_all_signals();
  const RunFolder folder;
  Journal journal = Journal::create(folder.path() / journal_name, settings);
  const process::Child child(
      {words, environment_with_layer(words[0], module_folder / layer_name, folder.path())}, module_folder);
  UncheckedProcesses unchecked(folder.path() / layer_name);
  const auto print_new_findings = [&] {
    for (const Journal::Entry& entry : journal.take_new_entries())
      print_to_stderr(for_terminal(entry.finding));
  };

  std::optional<process::Ending> ending;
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
  journal.end_run();
  print_new_findings();
  read_line_log(folder.path() / overflow_name,
                [](std::string_view line) { print_to_stderr(std::string(line) + '\n'); });

  if (settings.has_trace) copy_trace(folder.path() / trace_name, write_trace);
  return outcome_of(journal, {words[0], *ending, unchecked.described(), running_count,
                              !std::filesystem::exists(folder.path() / layer_name)});
}

}  // namespace clfit::layer
