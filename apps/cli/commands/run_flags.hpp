// The command line of clfit run, sorted by the kernel's parameters.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "clfit/range.hpp"
#include "cli/job.hpp"
#include "model/kernel_facts.hpp"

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

/// One option's "TARGET=VALUE".
struct Assignment {
  std::string target;  ///< The parameter, with its window if it has one.
  std::string value;
};

struct ParameterFlags {
  std::optional<Assignment> input;
  std::optional<Assignment> output;
  std::optional<Assignment> shape;
  std::optional<Assignment> value;
  std::optional<Assignment> scratch;
  std::optional<Assignment> merge;
  std::optional<ElementType> type;  ///< From "POSITION:TYPE".
};

/// An entry for each parameter. Refuses names that the kernel lacks, and parameters given nothing or too
/// much.
std::vector<ParameterFlags> sort_by_parameter(const RunFlags& flags, const KernelFacts& kernel);

/// Reads "640,480"; an empty text gives no sizes. `option` names it in the refusal.
std::vector<std::size_t> parse_sizes(const std::string& text, const std::string& option);

/// The parts of "1, 2" or "(1, 2)", without blanks.
std::vector<std::string> split_list(std::string_view text);

}  // namespace clfit::cli
