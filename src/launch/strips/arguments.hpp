// What the arguments of strips hold, and what is added to them before they are bound.
#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "clfit/strips.hpp"
#include "launch/kernel_state.hpp"

namespace clfit::detail {

struct StripMatrix {
  CsrOperand csr;
  std::size_t strip_count = 1;
};

/// An argument sets those members that its kind has.
struct StripsData {
  /// A table has none if it merely follows Strips, in a launch that states no table.
  std::optional<TableForm> form;
  TableOptions table;
  /// Where a flat array is cut.
  std::vector<std::size_t> offsets;
  /// The matrix that the argument is a part of, or that it follows.
  std::shared_ptr<const StripMatrix> matrix;
  std::vector<MatrixPart> parts;
};

}  // namespace clfit::detail

namespace clfit::launch {

/// Whether each step gets its own piece of the argument, while it runs the whole range.
bool runs_in_lockstep(const detail::ArgumentData& argument);

/// Whether it is the table that was added after Strips.
bool is_unstated_table(const detail::ArgumentData& argument);

/// Adds a table after each Strips if the launch states none, and gives the launch's matrix to the arrays that
/// follow it.
void complete_strip_arguments(std::vector<detail::ArgumentData>& arguments);

/// How long the first axis of a flat array must be, if it is cut into strips or follows a matrix.
std::optional<std::size_t> first_axis_of(const detail::ArgumentData& argument);

/// Returns `range` if it has a global size. Otherwise the kernel is a single task, and its data gives the
/// range: Strips without a window then go into lockstep, or else x counts the arrays that have the window x.
Range range_or_task(const detail::KernelState& kernel, Range range, std::span<Argument> arguments);

/// Returns text such as ", a table of bases in bytes" for a job's description. It is empty for Strips.
std::string describe_strips(const detail::ArgumentData& argument);

}  // namespace clfit::launch
