// The arguments of clfit run: its values, and its arrays with their files.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "clfit/argument.hpp"
#include "cli/commands/run_flags.hpp"
#include "io/array.hpp"
#include "launch/arguments/merger.hpp"
#include "launch/arguments/window_text.hpp"
#include "launch/kernel_state.hpp"

namespace clfit::cli {

class RunArguments {
 public:
  /// Reads the inputs. Outputs have their sizes but no memory yet, which is enough to check and plan the
  /// launch.
  RunArguments(const RunFlags& flags, detail::KernelState& kernel, const Range& range);

  /// Valid for as long as this object is.
  [[nodiscard]] std::vector<Argument> arguments() const;

  /// Names the arguments to `results`, reserves the output files there, and says what they start from.
  void open_outputs(OutputFiles& outputs);

 private:
  struct Slot {
    ParameterFlags flags;
    detail::ArgumentData argument;
    std::optional<io::Array> input;
    std::optional<launch::Merger> merger;
    std::span<std::byte> output;
  };

  /// The parameter's type, or the one that the command line gives it.
  [[nodiscard]] ElementType type_of(std::size_t index) const;
  void read_value(std::size_t index);
  void read_input(std::size_t index);
  void describe_array(std::size_t index, const Range& range);
  void shape_output(std::size_t index, const Range& range);
  [[nodiscard]] std::vector<Subscript> window_of(std::size_t index) const;

  detail::KernelState& kernel_;
  std::vector<Slot> slots_;
  launch::WindowNames names_;
};

}  // namespace clfit::cli
