// What it takes to start a program: its file, its arguments and its environment.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace clfit::process {

/// It starts as this process's environment. Variables that are not changed keep their order and their bytes.
class Environment {
 public:
  Environment();

  /// The value is empty if the variable is not set.
  [[nodiscard]] std::string value_of(std::string_view name) const;
  void set(std::string_view name, std::string_view value);
  /// Sets the variable unless it is set.
  void set_default(std::string_view name, std::string_view value);
  /// Puts `item` first in a list that is separated by colons.
  void prepend(std::string_view name, std::string_view item);

  /// Each entry has the form NAME=value, as exec takes it.
  [[nodiscard]] const std::vector<std::string>& entries() const { return entries_; }

 private:
  [[nodiscard]] std::size_t index_of(std::string_view name) const;

  std::vector<std::string> entries_;
};

/// Returns the null-terminated list that exec takes. Its pointers point into `texts`.
std::vector<char*> exec_list(const std::vector<std::string>& texts);

/// The file that exec would run for this name. A name that is not on PATH is returned as it is.
std::string find_program(const std::string& name);

[[noreturn]] void refuse_start(const std::string& program, int error_number);

struct OutputOptions {
  std::string folder;        ///< Where the command runs, if not here.
  bool with_errors = false;  ///< Whether the output includes its standard error.
};

/// Runs a command with only these environment variables, and returns its standard output. That is empty if it
/// cannot be run. It starts with no signal blocked.
std::string output_of(const std::vector<std::string>& command, const std::vector<std::string>& variables,
                      const OutputOptions& options = {});

}  // namespace clfit::process
