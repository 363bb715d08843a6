#include "clfit/check.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/error.hpp"
#include "io/file/claims.hpp"
#include "io/file/descriptor.hpp"
#include "io/file/output/output_file.hpp"
#include "layers/check/launcher/checked_run.hpp"
#include "layers/check/log/finding_log.hpp"
#include "process/program_files.hpp"

namespace clfit {
namespace {

void require_runnable(const std::vector<std::string>& command, const CheckOptions& options) {
  const auto has_zero_byte = [](const std::string& word) { return word.find('\0') != std::string::npos; };
  if (command.empty() || std::ranges::any_of(command, has_zero_byte)) {
    refuse(FindingId::usage, "the command to check is empty, or one of its words holds a zero byte.",
           "pass the program's name, and then each of its arguments.");
  }
  if (options.module_folder.empty()) {
    refuse(FindingId::usage, "the folder of the checking layer is not given.",
           "set CheckOptions::module_folder to lib/clfit in the prefix where clfit is installed.");
  }
}

/// Claims refuse this too, but only in a process that has called protect_files().
void require_distinct_outputs(const std::filesystem::path& one, const std::filesystem::path& other) {
  if (one.empty() || other.empty() || !io::plain_target(one)) return;
  const auto resolved = [](const std::filesystem::path& path) {
    std::error_code left_to_the_output;
    return weakly_canonical(absolute(io::link_target(path)), left_to_the_output);
  };
  if (resolved(one).empty() || resolved(one) != resolved(other)) return;
  refuse(FindingId::usage, fmt::format("{} is named for both the findings and the trace.", one.string()),
         "give each a file of its own.");
}

}  // namespace

CheckResult check_program(const std::vector<std::string>& command, const CheckOptions& options) {
  require_runnable(command, options);
  process::protect_program_files(command);
  claim_output(options.json_file);
  claim_output(options.trace_file);
  require_distinct_outputs(options.json_file, options.trace_file);
  std::optional<io::OutputFile> json;
  std::optional<io::OutputFile> trace;
  if (!options.json_file.empty()) json.emplace(options.json_file);
  if (!options.trace_file.empty()) trace.emplace(options.trace_file);
  const process::OutputWatch outputs({options.json_file, options.trace_file});
  CheckResult result =
      layer::run_checked(command, options, [&](std::string_view text) { trace->write(text); });
  if (options.print) layer::print_to_stderr(layer::summary_text(result));
  outputs.require_unused();
  if (json) {
    json->write(check_json(result));
    json->commit();
  }
  if (trace) trace->commit();
  return result;
}

}  // namespace clfit
