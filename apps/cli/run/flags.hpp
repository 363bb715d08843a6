// The flags of clfit run that give a kernel its arguments.
#pragma once

#include <cstddef>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "clfit/kernel.hpp"
#include "cli/usage/command_line.hpp"

namespace clfit::cli {

struct ArgumentFlags {
  /// The texts given to each option of the form NAME=VALUE, by the option's name.
  std::map<std::string, std::vector<std::string>> assignments;
  std::string matrix_path;
  /// A number of strips, or a file of their offsets.
  std::string strips;
};

/// `flags` must live as long as `command`.
void add_argument_flags(CLI::App& command, ArgumentFlags& flags);

/// What one option's "NAME[WINDOW]=VALUE" says of its parameter.
struct Assignment {
  std::string window;  ///< It is empty for a whole array.
  std::string value;
};

struct ParameterFlags {
  KernelParameter parameter;
  std::string description;  ///< It names the parameter in a message.
  std::optional<Assignment> input;
  std::optional<Assignment> output;
  std::optional<Assignment> shape;
  std::optional<Assignment> value;
  std::optional<Assignment> scratch;
  std::optional<Assignment> merge;
  std::optional<Assignment> table;
  std::optional<Assignment> part;
  std::optional<ElementType> type;  ///< It is given as "POSITION:TYPE".

  [[nodiscard]] const ElementType& known_type() const { return type ? *type : parameter.type; }
};

/// Returns an entry for each parameter. Refuses names that the kernel lacks, and parameters given nothing or
/// too much.
std::vector<ParameterFlags> sort_by_parameter(const ArgumentFlags& flags, const Kernel& kernel);

/// Reads "640,480"; an empty text gives no sizes. `option` names it in the refusal.
std::vector<std::size_t> parse_sizes(const std::string& text, const std::string& option);

}  // namespace clfit::cli
