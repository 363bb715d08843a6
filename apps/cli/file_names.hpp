// Checks on the file names of a command line.
#pragma once

#include <string>
#include <vector>

namespace CLI {
class App;
}

namespace clfit::cli {

/// Makes every FILE option of `app` and its commands refuse an empty name, such as a shell's unset variable
/// gives.
void refuse_empty_file_names(CLI::App& app);

/// Claims these outputs, which refuses a file that is named twice or is an input. An empty path is an output
/// that was not asked for.
void check_distinct_outputs(const std::vector<std::string>& paths);

}  // namespace clfit::cli
