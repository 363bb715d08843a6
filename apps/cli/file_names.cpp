#include "cli/file_names.hpp"

#include <CLI/CLI.hpp>

#include "clfit/process.hpp"

namespace clfit::cli {

void refuse_empty_file_names(CLI::App& app) {
  for (CLI::Option* option : app.get_options()) {
    if (option->get_type_name() != "FILE") continue;
    option->check([](const std::string& name) { return name.empty() ? "the file's name is empty" : ""; });
  }
  for (CLI::App* command : app.get_subcommands({})) refuse_empty_file_names(*command);
}

void check_distinct_outputs(const std::vector<std::string>& paths) {
  for (const std::string& path : paths) claim_output(path);
}

}  // namespace clfit::cli
