// How clfit reports what went wrong.
#pragma once

#include <cstddef>
#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

#include "clfit/finding_id.hpp"

namespace clfit {

enum class Severity {
  warning,  ///< Legal, but probably wrong.
  error,    ///< Breaks a rule for certain.
};

/// Something that the caller chooses, and that a fix may ask them to choose otherwise.
enum class Option {
  device,
  memory,
  max_alloc,
  timeout,
  resume,
  kernel_name,
  binary,
  source,
  rebase,
  defines,
  local_size,
  task,
  no_task,
  verify,
  input,
  output,
  value,
  shape,
  merge,
  type,
  global_size,
  strip_table,
  along_rows,
  along_columns,
  rounding,
  precision,
  transpose_a,
  transpose_b,
  plain_fma,
  last_axis,
};

/// An option that a fix mentions.
struct OptionChange {
  Option option = Option::memory;
  /// What to set it to, with sizes in bytes. It is empty if the fix gives no value.
  std::string value;
};

/// The change in the library's terms, such as "EngineOptions::memory_bytes = 4096".
std::string to_string(const OptionChange& change);

/// One thing that is wrong, with its names and numbers and a way out.
struct Finding {
  std::string id;  ///< Stable across releases, such as "work-group-too-large".
  Severity severity = Severity::error;
  std::string message;
  std::string fix;
  std::string where;  ///< A file and line or a call, where one is known.
  /// The options that `fix` mentions, in order. It contains to_string() of each, so a front end can put its
  /// own spelling in their place, and a program can apply them.
  std::vector<OptionChange> changes;
  /// The position of the kernel's parameter, if Kernel::bind() or run() refuses the argument for it.
  std::optional<std::size_t> argument;
};

/// "error[id]: message", then an "at" line and a "fix" line where the finding has them.
std::string to_string(const Finding& finding);

/// What the library throws. what() is to_string(finding()).
class Error : public std::runtime_error {
 public:
  enum class Stage {
    before_launch,  ///< Nothing ran, and the outputs are untouched.
    running,        ///< The job had started; outputs may be partly written.
  };

  Error(Finding finding, Stage stage);

  [[nodiscard]] const Finding& finding() const noexcept { return finding_; }
  [[nodiscard]] Stage stage() const noexcept { return stage_; }

 private:
  Finding finding_;
  Stage stage_;
};

}  // namespace clfit
