// A launch whose arguments have been checked and matched with the kernel's parameters.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "base/error.hpp"
#include "clfit/argument.hpp"
#include "exec/operation.hpp"
#include "model/kernel_facts.hpp"
#include "plan/launch/lockstep.hpp"
#include "plan/launch/plan.hpp"
#include "plan/launch/spec.hpp"

namespace clfit::launch {

/// Where an array argument's bytes come from and go to.
struct ArraySource {
  std::size_t parameter = 0;
  const detail::ArgumentData* argument = nullptr;
  ElementType type;  ///< The type of an element on the device.
  /// What the executor is told, except for the functions that depend on a device or a plan. Its `host` is set
  /// only if `read` and `write` merely copy.
  exec::Binding binding;

  // These reach a host array. `box` is the step's. Offsets count in the whole array as the kernel sees it,
  // and fall between its elements.
  std::function<void(const Box& box, std::uint64_t offset_bytes, std::span<std::byte> to)> read;
  std::function<void(const Box& box, std::uint64_t offset_bytes, std::span<const std::byte> from,
                     const exec::Store& store)>
      write;

  /// What an output has as zeros where the kernel does not write.
  Interval cleared_bytes{0, unlimited};
  /// The kernel only accumulates into it, so each piece may do that in a copy of its own.
  bool is_accumulated = false;
  /// It is an input whose memory the launch also writes, as another argument.
  bool is_overwritten_meanwhile = false;
  /// The kernel reads it from a copy that is made as each run starts.
  bool is_copied = false;
  /// It is a written device array that the kernel also gets as another argument.
  bool shares_buffer = false;
  bool is_offset_table = false;
  /// The offset table that this array holds, if it is one and must start at zero in each slice.
  std::optional<detail::OffsetTable> rebased_table;
  /// If it is set, it makes a window of that table count from the slice's base. Otherwise every entry does.
  std::function<void(std::span<std::byte> window, std::uint64_t base)> subtract_base;
  /// The array exists only as each step's window, so offsets mean nothing.
  bool is_per_step = false;
};

/// A store that only learns where the bytes of a window belong. A `write` that would convert them first calls
/// `note` itself, with their offset in the array.
struct WindowLocator {
  std::function<void(std::uint64_t place, std::span<const std::byte> bytes)> note;

  void operator()(std::byte* to, std::span<const std::byte> from) const {
    note(reinterpret_cast<std::uintptr_t>(to), from);
  }
};

/// Makes the array that memory, which holds it as the kernel sees it.
void view_host_memory(ArraySource& source, std::byte* host);

/// A rewritten kernel moves the array's pointer by a multiple of this.
std::uint64_t pointee_bytes(const KernelFacts& kernel, const ArraySource& source);

/// A parameter that is the same in every step.
struct FixedValue {
  std::size_t parameter = 0;
  std::vector<std::byte> bytes;  ///< It is empty for local memory.
  std::size_t size_bytes = 0;
};

/// A parameter that gets count() or start() of each step.
struct StepValue {
  std::size_t parameter = 0;
  TypeKind kind = TypeKind::i32;
  Id id;
  bool is_start = false;
  /// Ids from here on are not counted.
  std::optional<std::uint64_t> end_id;
  /// If it is set, the parameter gets what it returns for the step's box.
  std::function<std::uint64_t(const Box&)> find;
  /// It gets `end_id` as the step's kernel numbers that id, and no count.
  bool is_rest = false;
};

/// The strips by which a binary shows whether it reads its tables as they are stated.
struct ProbedStrips {
  struct Input {
    std::size_t array = 0;
    std::uint64_t record_bytes = 0;
  };

  /// These lie in parallel. Of a matrix, it is only the array with the values.
  std::vector<Input> inputs;
  /// Where a record has the matrix's value. It is not set for other strips.
  std::optional<Field> matrix_value;
  /// Returns the records of each strip.
  std::function<std::vector<Interval>(const Interval& positions)> places_in;
};

/// Throws the finding if it is an error, and adds it to `warnings` if it is a warning.
inline void throw_or_collect(std::optional<Finding> finding, std::vector<Finding>& warnings) {
  if (!finding) return;
  if (finding->severity == Severity::error) refuse(std::move(*finding));
  warnings.push_back(std::move(*finding));
}

/// It points into the arguments that it was bound from, which must outlive it.
struct BoundLaunch {
  plan::LaunchSpec spec;
  /// It has an entry for each of `spec.arrays`.
  std::vector<ArraySource> sources;
  std::vector<FixedValue> fixed_values;
  std::vector<StepValue> step_values;
  plan::LockstepSpec lockstep;
  /// It is set if the launch has stated tables in lockstep, and no source to check them against.
  std::optional<ProbedStrips> probed_strips;
  /// The launch has tables of a matrix, and all outputs follow its rows. So the kernel must give the same
  /// result in any cut, even if the job needs none.
  bool writes_only_rows = false;
  std::vector<Finding> warnings;
  /// The device lays some struct out otherwise than the front end does, so no offset is proved.
  bool has_other_layouts = false;
  /// The plans follow what the kernel's source may touch, and declared windows are only hints.
  bool is_inferred = false;
  /// Its jobs are cut even if they fit, for several devices or ranks, for a journal, or to shorten launches.
  bool is_cut_into_pieces = false;

  /// The source shows that the cuts which `spec` allows keep the result, if the slices stay in their windows.
  bool is_cut_proved = false;
  /// Uncut, this launch of a binary is the same as one without windows.
  bool is_like_one_launch = false;
  /// If it is set, the launch was bound from these, and not from its caller's arguments.
  std::shared_ptr<const void> own_arguments;

  /// Throws an error, and keeps a warning.
  void report(std::optional<Finding> finding) { throw_or_collect(std::move(finding), warnings); }

  /// The position in `sources` of a parameter that is an array.
  [[nodiscard]] std::size_t array_of(std::size_t parameter) const {
    return std::ranges::lower_bound(sources, parameter, {}, &ArraySource::parameter) - sources.begin();
  }

  /// How long the array seems to a kernel that gets declared windows.
  [[nodiscard]] std::uint64_t bytes_seen_in(const plan::Window& window, std::size_t array) const {
    return spec.arrays[array].on_device ? spec.arrays[array].size_bytes()
                                        : window.lead_bytes + window.region.size_bytes();
  }

  /// The work-items that run in a step. In lockstep, a step's box counts positions, and all work-items run.
  [[nodiscard]] Box ids_of(const Box& box) const { return lockstep.empty() ? box : spec.ids(); }

  /// What the parameter gets in the step with that box. Refuses a number that its type cannot hold.
  [[nodiscard]] std::vector<std::byte> bytes_in(const Box& box, const StepValue& value,
                                                const std::string& what = {}) const;

  /// The count or the start in the step with that box.
  [[nodiscard]] std::uint64_t value_in(const Box& box, const StepValue& value) const {
    if (value.find) return value.find(box);
    const std::size_t d = lockstep.empty() ? value.id.dimension : 0;
    const bool counts_groups = lockstep.empty() && value.id.of_group;
    const std::uint64_t first_id =
        counts_groups ? divide_up(box[d].begin - spec.offset[d], spec.local[d]) : box[d].begin;
    if (value.is_start) return first_id;
    const std::uint64_t id_count = counts_groups ? divide_up(box[d].size(), spec.local[d]) : box[d].size();
    return std::min(id_count, std::max(value.end_id.value_or(unlimited), first_id) - first_id);
  }
};

}  // namespace clfit::launch
