#include "launch/strips/arguments.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "base/error.hpp"
#include "base/hash.hpp"
#include "base/text.hpp"
#include "exec/job_description.hpp"
#include "launch/strips/matrix.hpp"
#include "launch/strips/table.hpp"
#include "model/index.hpp"

namespace clfit::launch {
namespace {

using detail::ArgumentData;

void share_matrix(std::vector<ArgumentData>& arguments) {
  using enum ArgumentData::Kind;
  std::shared_ptr<const detail::StripMatrix> matrix;
  for (const ArgumentData& argument : arguments) {
    if (argument.kind != matrix_part) continue;
    if (matrix && matrix != argument.strips->matrix) {
      refuse(FindingId::usage, "the launch is given parts of two MatrixStrips.",
             "take all parts from one, so that they are cut alike.");
    }
    matrix = argument.strips->matrix;
  }
  for (ArgumentData& argument : arguments) {
    if (matrix && (argument.is_strips() || argument.kind == flat_strips)) {
      refuse(FindingId::usage, "the launch is given both a matrix and other strips.",
             "pass the other arrays whole, or along the matrix's rows.");
    }
    if (argument.kind != along_rows && argument.kind != along_columns) continue;
    if (!matrix) {
      refuse(FindingId::bad_window,
             "an array is to follow the rows or columns of a matrix, but there is none.",
             "pass a part of a matrix too, or leave that window out.");
    }
    argument.strips = std::make_shared<detail::StripsData>(detail::StripsData{.matrix = matrix});
  }
}

/// The length of an array that exists already, if its window is x on its first axis.
std::optional<std::size_t> length_along_x(const ArgumentData& argument) {
  const std::array x{Subscript(ids::x)};
  const std::string_view text = argument.text;
  if (trimmed(text.substr(0, text.find(','))) != "x" &&
      (argument.window.empty() || !same_window(std::span(argument.window).first(1), x)))
    return std::nullopt;
  if (argument.is_strips()) return argument.storage.size();
  if (!argument.shape.empty()) return argument.shape.front();
  if (!argument.untyped) {
    return argument.storage.front().size_bytes / argument.type.size_bytes /
           element_count_of(argument.element_shape);
  }
  const std::vector<std::size_t>& shape = argument.untyped->given.shape;
  return shape.empty() ? std::nullopt : std::optional(shape.front());
}

[[noreturn]] void ask_for_range(const KernelFacts& kernel, const std::string& reason, bool may_be_task) {
  refuse(FindingId::usage, fmt::format("kernel \"{}\" is given no range, but {}.", kernel.name, reason),
         may_be_task ? Fix("give {}; or add {} if the kernel loops over its data itself.",
                           {{Option::global_size}, {Option::task}})
                     : Fix("give {}.", {{Option::global_size}}));
}

void require_task(const KernelFacts& kernel, const Range& range) {
  for (const std::string& call : kernel.id_calls) {
    if (!call.empty()) ask_for_range(kernel, "it calls " + call, false);
  }
  const std::array<std::size_t, 3> one{1, 1, 1};
  if (kernel.required_local_size.value_or(one) != one)
    ask_for_range(kernel, "it requires groups of several work-items", false);
  if (!range.is_task.value_or(true)) ask_for_range(kernel, "it is said to be no task", false);
}

}  // namespace

bool runs_in_lockstep(const ArgumentData& argument) {
  using enum ArgumentData::Kind;
  return argument.kind == lockstep || argument.kind == flat_strips || argument.kind == matrix_part ||
         argument.kind == along_rows;
}

bool is_unstated_table(const ArgumentData& argument) {
  return argument.kind == ArgumentData::Kind::strip_table && !argument.strips->form;
}

void complete_strip_arguments(std::vector<ArgumentData>& arguments) {
  constexpr auto table = ArgumentData::Kind::strip_table;
  share_matrix(arguments);
  if (std::ranges::count(arguments, table, &ArgumentData::kind) > 0) return;
  for (auto argument = arguments.begin(); argument != arguments.end(); ++argument) {
    if (!argument->is_strips()) continue;
    argument = arguments.insert(
        argument + 1,
        {.kind = table, .strips = std::make_shared<detail::StripsData>(), .flags = argument->flags});
  }
}

std::optional<std::size_t> first_axis_of(const ArgumentData& argument) {
  using enum ArgumentData::Kind;
  if (argument.kind == flat_strips) return argument.strips->offsets.back();
  if (argument.kind == along_rows) return argument.strips->matrix->csr.rows;
  if (argument.kind == along_columns) return argument.strips->matrix->csr.columns;
  return std::nullopt;
}

Range range_or_task(const detail::KernelState& kernel, Range range, std::span<Argument> arguments) {
  if (!range.global.empty()) return range;
  const KernelFacts& facts = kernel.facts;
  require_task(facts, range);
  bool is_in_lockstep = false;
  bool has_windows = false;
  std::optional<std::size_t> length;
  for (Argument& given : arguments) {
    ArgumentData& argument = detail::Internals::state_of(given);
    const bool has_window = !argument.window.empty() || !argument.text.empty();
    if (argument.kind == ArgumentData::Kind::strips && !has_window) {
      argument.kind = ArgumentData::Kind::lockstep;
      argument.record_elements = 1;
    }
    is_in_lockstep |= runs_in_lockstep(argument);
    if (!has_window || argument.kind == ArgumentData::Kind::text) continue;
    has_windows = true;
    const std::optional<std::size_t> own = length_along_x(argument);
    if (own && length && own != length)
      ask_for_range(facts, fmt::format("its arrays have both {} and {} entries along x", *length, *own),
                    false);
    if (own) length = own;
  }
  if (is_in_lockstep && has_windows) {
    refuse(FindingId::bad_window,
           fmt::format("kernel \"{}\" is given no range, but an array beside its strips has a window in ids.",
                       facts.name),
           {"leave the window out; beside a matrix, y takes {} and x takes {}.",
            {{Option::along_rows}, {Option::along_columns}}});
  }
  if (has_windows && !length) ask_for_range(facts, "no input has the window x to take a length from", false);
  // An ordinary binary whose range was forgotten would compute one element.
  if (!is_in_lockstep && !kernel.analysis && kernel.is_task != Seen::yes && !range.is_task)
    ask_for_range(facts, "nothing says that it is a task", true);
  range.global = {length.value_or(1)};
  range.is_task = has_windows;
  return range;
}

std::string describe_strips(const ArgumentData& argument) {
  using enum ArgumentData::Kind;
  if (!argument.strips) return {};
  const detail::StripsData& given = *argument.strips;
  if (argument.kind == strip_table) {
    return fmt::format(", a table of {} in {} for [{}]", name_of(given.form.value()),
                       name_of(given.table.unit), given.table.of);
  }
  if (argument.kind == flat_strips)
    return ", cut at offsets with " + exec::describe_hash(hash_of(std::as_bytes(std::span(given.offsets))));
  if (argument.kind != matrix_part) return argument.kind == along_rows ? ", along rows" : ", along columns";
  return fmt::format(", the {} of a matrix in {}", names_of(given.parts),
                     counted(given.matrix->strip_count, "strip"));
}

}  // namespace clfit::launch
