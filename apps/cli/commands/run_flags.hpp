// The command line of clfit run, sorted by the kernel's parameters.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "clfit/kernel.hpp"
#include "cli/job/runner.hpp"

namespace clfit::cli {

struct RunFlags {
  std::string path;
  std::string kernel;
  std::string global;
  std::string local;
  std::string offset;
  std::vector<std::string> defines;
  std::vector<std::string> include_folders;
  std::string compiler_flags;
  std::vector<std::string> inputs;
  std::vector<std::string> outputs;
  std::vector<std::string> shapes;
  std::vector<std::string> values;
  std::vector<std::string> scratches;
  std::vector<std::string> merges;
  std::optional<bool> is_task;
  bool rebase = false;
  bool binary = false;
  bool verify = false;
  JobFlags job;
};

/// What one option's "NAME[WINDOW]=VALUE" says of its parameter.
struct Assignment {
  std::string window;  ///< It is empty for a whole array.
  std::string value;
};

struct ParameterFlags {
  KernelParameter parameter;
  /// Names the parameter in a message, as the library does.
  std::string description;
  std::optional<Assignment> input;
  std::optional<Assignment> output;
  std::optional<Assignment> shape;
  std::optional<Assignment> value;
  std::optional<Assignment> scratch;
  std::optional<Assignment> merge;
  std::optional<ElementType> type;  ///< It is given as "POSITION:TYPE".

  [[nodiscard]] const ElementType& known_type() const { return type ? *type : parameter.type; }
};

/// Returns an entry for each parameter. Refuses names that the kernel lacks, and parameters given nothing or
/// too much.
std::vector<ParameterFlags> sort_by_parameter(const RunFlags& flags, const Kernel& kernel);

/// Reads "640,480"; an empty text gives no sizes. `option` names it in the refusal.
std::vector<std::size_t> parse_sizes(const std::string& text, const std::string& option);

}  // namespace clfit::cli
