#include <CLI/CLI.hpp>

#include <memory>

#include "cli/commands/commands.hpp"
#include "cli/explain/explanations.hpp"
#include "cli/print_result.hpp"

namespace clfit::cli {

void add_explain_command(CLI::App& app) {
  CLI::App& command =
      *app.add_subcommand("explain", "Print the causes and cures of a status code or a finding");
  const auto topic = std::make_shared<std::string>();
  CLI::Option* given =
      command.add_option("CODE|ID", *topic, "Such as -54, CL_INVALID_WORK_GROUP_SIZE or missing-sync");
  const CLI::Option* whole =
      command.add_flag("--markdown")->description("Print the whole table")->excludes(given);
  command.callback([topic, whole] { print_result(*whole ? explanations_markdown() : explain(*topic)); });
}

}  // namespace clfit::cli
