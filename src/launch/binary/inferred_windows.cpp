// Finds windows for a binary. A few footprints suggest them, and only what is then proved is kept.
#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <tuple>

#include "base/bytes.hpp"
#include "base/element_type.hpp"
#include "base/text.hpp"
#include "launch/arguments/binder.hpp"
#include "launch/arguments/numbers.hpp"
#include "launch/binary/cutting.hpp"
#include "launch/binary/motions.hpp"
#include "launch/binary/source.hpp"
#include "launch/source/accesses.hpp"
#include "model/index.hpp"

namespace clfit::launch {
namespace {

/// A parameter that holds a positive integer, which may be where the range ends.
struct RangeEnd {
  std::size_t parameter = 0;
  TypeKind kind = TypeKind::i32;
  std::uint64_t value = 0;
};

std::vector<RangeEnd> range_ends_in(const KernelFacts& kernel, const BoundLaunch& launch) {
  std::vector<RangeEnd> ends;
  for (const FixedValue& value : launch.fixed_values) {
    const ElementType& type = kernel.parameters[value.parameter].type;
    if (value.bytes.empty() || !is_integer(type.kind) || type.lanes != 1) continue;
    const auto number = std::visit([](auto held) { return static_cast<std::int64_t>(held); },
                                   load_number(type.kind, value.bytes.data()));
    if (number > 1 && number >> 62U == 0)
      ends.push_back({value.parameter, type.kind, static_cast<std::uint64_t>(number)});
  }
  return ends;
}

void follow_slices(BoundLaunch& launch, const RangeEnd& range_end, std::size_t dimension, bool is_rest) {
  std::erase_if(launch.fixed_values,
                [&](const FixedValue& value) { return value.parameter == range_end.parameter; });
  launch.step_values.push_back({.parameter = range_end.parameter,
                                .kind = range_end.kind,
                                .id = Id{dimension},
                                .end_id = range_end.value,
                                .is_rest = is_rest});
}

std::uint64_t smallest_slice_bytes(const BoundLaunch& launch) {
  const plan::Plan plan = plan_smallest_slice(launch);
  return plan.step_count() > 0 ? plan.needed_bytes() : unlimited;
}

std::int64_t rounded_down(std::int64_t bytes, std::int64_t unit) {
  return bytes / unit - (bytes % unit < 0 ? 1 : 0);
}

/// Returns the motion as a subscript along an axis whose entries have `entry_bytes`.
Subscript subscript_of(const Motion& motion, std::int64_t entry_bytes) {
  const Index moved = Index(motion.id) * (motion.stride_bytes / entry_bytes);
  return between(moved + rounded_down(motion.low_bytes, entry_bytes),
                 moved - rounded_down(-motion.high_bytes, entry_bytes));
}

/// Adds one dimension after another to those along which a launch is proved to be cut safely.
class WindowSearch {
 public:
  WindowSearch(const detail::KernelState& kernel, BoundLaunch whole)
      : kernel_(kernel), whole_(std::move(whole)), motions_(whole_.sources.size()) {
    for (plan::KernelArray& array : whole_.spec.arrays) {
      array.shape = {array.size_bytes() / array.element_bytes};
      array.window.clear();
      // What the kernel skips becomes zeros, whether or not it lies in a window.
      if (array.access == plan::Access::overwrite && !array.on_device) array.access = plan::Access::write;
    }
    for (std::size_t d = 0; d < 3; ++d) {
      if (whole_.spec.global[d] > 1 || (d == 0 && plan::volume_of(whole_.spec.ids()) == 1))
        whole_.spec.uncuttable[d] =
            fmt::format("a cut along {} would spare no memory", dimension_names.at(d));
    }
    whole_.spec.has_inferred_windows = whole_.is_cut_proved = whole_.is_like_one_launch = true;
    best_ = whole_;
  }

  BoundLaunch for_range() && {
    // Below this, a cut along a further dimension would spare too little to be worth its shorter rows.
    constexpr std::uint64_t small_slice_bytes = 1_KiB;
    std::string reason;
    for (std::size_t d = whole_.spec.dimensions; d-- > 0;) {
      const std::uint64_t unit = whole_.spec.may_split_groups ? 1 : whole_.spec.local[d];
      if (whole_.spec.global[d] < 2 * unit || (cut_ != 0 && smallest_slice_bytes(best_) < small_slice_bytes))
        continue;
      obstacle_.reset();
      if (!add_dimension(d, find_motions(kernel_, whole_, d)) && obstacle_ && reason.empty())
        reason = reason_not_to_cut(*obstacle_);
    }
    return finished(reason);
  }

  /// The range of a task is the value that its loop counts up to.
  BoundLaunch for_task() && {
    for (const RangeEnd& range_end : range_ends_in(kernel_.facts, whole_)) {
      BoundLaunch task = whole_;
      task.spec = {.global = {range_end.value, 1, 1},
                   .arrays = whole_.spec.arrays,
                   .may_split_groups = true,
                   .rebased = true,
                   .has_inferred_windows = true,
                   .is_task = true};
      follow_slices(task, range_end, 0, false);
      if (set_windows(task, find_motions(kernel_, task, 0), 0) && is_proved(task, 1) &&
          smallest_slice_bytes(task) < smallest_slice_bytes(best_))
        best_ = std::move(task);
    }
    return finished(obstacle_ ? reason_not_to_cut(*obstacle_)
                              : "the kernel is a task, and no argument is its length");
  }

 private:
  /// The first `most_ends` values that are nearest to the range's end, and within a factor of two of it.
  [[nodiscard]] std::vector<RangeEnd> range_ends_near(std::uint64_t end) const {
    // Each subset of them costs a proof, whose time grows with the kernel.
    constexpr std::size_t large_kernel_expressions = 2000;
    const std::size_t most_ends =
        kernel_.analysis->summary.expression_count() < large_kernel_expressions ? 4 : 2;
    std::vector<RangeEnd> ends = range_ends_in(kernel_.facts, best_);
    std::erase_if(ends, [&](const RangeEnd& range_end) {
      return range_end.value > 2 * end + 1024 || 2 * range_end.value + 1024 < end;
    });
    std::ranges::stable_sort(ends, {}, [&](const RangeEnd& range_end) {
      return std::max(range_end.value, end) - std::min(range_end.value, end);
    });
    ends.resize(std::min(ends.size(), most_ends));
    return ends;
  }

  bool add_dimension(std::size_t d, const std::vector<Motion>& motions) {
    const std::vector<RangeEnd> ends = range_ends_near(whole_.spec.global[d]);
    for (unsigned chosen = 0; chosen < 1U << ends.size(); ++chosen) {
      for (const bool is_rest : {false, true}) {
        BoundLaunch launch = best_;
        bool is_sensible = chosen != 0 || is_rest;
        for (std::size_t at = 0; at < ends.size(); ++at) {
          if ((chosen >> at & 1U) == 0) continue;
          follow_slices(launch, ends[at], d, is_rest);
          // Only then is the count of the whole range the value that was given.
          is_sensible &= is_rest || ends[at].value <= whole_.spec.global[d];
        }
        launch.spec.uncuttable[d].clear();
        if (!is_sensible || !set_windows(launch, motions, d) || !find_lead(launch, motions, d, is_rest))
          continue;
        if (smallest_slice_bytes(launch) >= smallest_slice_bytes(best_)) return false;
        best_ = std::move(launch);
        cut_ |= 1U << d;
        for (std::size_t array = 0; array < motions.size(); ++array) {
          if (motions[array].stride_bytes != 0) motions_[array] = motions[array];
        }
        return true;
      }
    }
    return false;
  }

  /// Sets the smallest lead with which the cut is proved, if there is one.
  bool find_lead(BoundLaunch& launch, const std::vector<Motion>& motions, std::size_t d, bool may_lead) {
    std::uint64_t least = 0;
    for (const Motion& motion : motions) {
      if (motion.low_bytes < 0)
        least = std::max(least, std::bit_ceil(divide_up(-motion.low_bytes, motion.stride_bytes)));
    }
    const auto proves = [&](std::uint64_t lead) {
      launch.spec.lead_ids[d] = lead;
      return is_proved(launch, cut_ | 1U << d);
    };
    if (least == 0 && proves(0)) return true;
    const std::uint64_t most =
        std::max(least, std::bit_floor(std::min<std::uint64_t>(launch.spec.global[d] / 4, 4096)));
    if (!may_lead || most == 0 || most >= launch.spec.global[d]) return false;
    if (!takes_global_offset(kernel_)) {
      if (least > 0)
        note({"reads before its own ids, and its logic takes no global offset", kernel_.facts.where});
      return false;
    }
    if (!proves(most)) return false;
    std::uint64_t lead = std::max<std::uint64_t>(least, 1);
    while (!proves(lead)) lead *= 2;
    return true;
  }

  /// Gives the arrays their windows along `d`, beside any that they have. Returns whether they all can be.
  bool set_windows(BoundLaunch& launch, const std::vector<Motion>& motions, std::size_t d) {
    std::uint64_t row_ids = launch.spec.global[d];
    for (const StepValue& value : launch.step_values) {
      if (value.id.dimension == d && !value.is_rest) row_ids = value.end_id.value_or(row_ids);
    }
    for (std::size_t array = 0; array < motions.size(); ++array) {
      plan::KernelArray& described = launch.spec.arrays[array];
      const Motion& motion = motions[array];
      if (motion.stride_bytes == 0 && !motion.table) continue;
      const auto element_bytes = static_cast<std::int64_t>(described.element_bytes);
      const std::int64_t row_bytes = motion.stride_bytes * static_cast<std::int64_t>(row_ids);
      const bool has_columns = !motion.table && !launch.spec.is_task &&
                               motion.high_bytes - motion.low_bytes > row_bytes &&
                               described.size_bytes() % row_bytes == 0;
      if (has_columns && described.window.size() < 2 && motions_[array].stride_bytes % row_bytes == 0) {
        described.shape = {described.size_bytes() / row_bytes,
                           static_cast<std::uint64_t>(row_bytes / element_bytes)};
        described.window = {
            motions_[array].stride_bytes != 0 ? subscript_of(motions_[array], row_bytes) : Subscript(),
            subscript_of({motion.stride_bytes, 0, motion.stride_bytes, motion.id}, element_bytes)};
      } else if (!described.window.empty() || motion.stride_bytes % element_bytes != 0) {
        return false;
      } else if (motion.table) {
        const ArraySource& table = launch.sources[*motion.table];
        const auto entry_at = [&](const Index& id) {
          return detail::table_entry(table.argument->storage.front(), table.type.kind, id);
        };
        described.window = {between(entry_at(motion.id), entry_at(Index(motion.id) + 1))};
      } else if (plan::is_downloaded(described.access) &&
                 motion.high_bytes - motion.low_bytes > motion.stride_bytes) {
        note({fmt::format("may reach one element of its output {} from two slices", described.name),
              kernel_.facts.where});
        return false;
      } else {
        described.window = {subscript_of(motion, element_bytes)};
      }
    }
    follow_windows(launch, kernel_.facts);
    return true;
  }

  bool is_proved(const BoundLaunch& launch, unsigned dimensions) {
    const std::optional<frontend::Obstacle> obstacle = obstacle_to_cutting(kernel_, launch, dimensions);
    if (obstacle) note(*obstacle);
    return !obstacle;
  }

  /// Keeps the obstacle of the attempt that got furthest, since earlier ones were overcome.
  void note(const frontend::Obstacle& obstacle) {
    const auto progress_of = [](const frontend::Obstacle& met) {
      const std::string_view line = std::string_view(met.where).substr(met.where.rfind(':') + 1);
      return std::tuple(met.reason.starts_with("indexes"), !met.reason.starts_with("does not do its work"),
                        parsed_number<std::size_t>(line).value_or(0));
    };
    if (!obstacle_ || progress_of(obstacle) > progress_of(*obstacle_)) obstacle_ = obstacle;
  }

  BoundLaunch finished(const std::string& reason) {
    for (std::string& uncuttable : best_.spec.uncuttable) {
      if (!uncuttable.empty() && !reason.empty()) uncuttable = reason;
    }
    // An input that is also an output must not be read where an earlier slice has written it.
    for (std::size_t reader = 0; reader < best_.sources.size(); ++reader) {
      ArraySource& source = best_.sources[reader];
      for (std::size_t writer = 0; writer < best_.sources.size() && source.is_overwritten_meanwhile;
           ++writer) {
        const plan::KernelArray& read = best_.spec.arrays[reader];
        const plan::KernelArray& written = best_.spec.arrays[writer];
        source.is_copied |=
            plan::is_downloaded(written.access) && !read.on_device &&
            best_.sources[writer].argument->storage.front().host == source.argument->storage.front().host &&
            !(same_window(read.window, written.window) && read.shape == written.shape);
      }
    }
    return std::move(best_);
  }

  const detail::KernelState& kernel_;
  BoundLaunch whole_;
  BoundLaunch best_;
  unsigned cut_ = 0;
  /// How each array moves along the last dimension of `cut_` in which it does.
  std::vector<Motion> motions_;
  std::optional<frontend::Obstacle> obstacle_;
};

}  // namespace

BoundLaunch with_inferred_windows(const detail::KernelState& kernel, BoundLaunch whole) {
  plan::LaunchSpec& spec = whole.spec;
  if (!spec.is_task) LaunchAccesses(kernel, whole).check_for_stray_access();
  const bool has_offset = spec.offset != plan::Extents{};
  if (has_offset || std::ranges::all_of(spec.arrays, &plan::KernelArray::on_device)) {
    spec.rebased = spec.is_task;
    spec.uncuttable.fill(has_offset ? "clfit infers no windows for a binary whose range has an offset"
                                    : "all its arrays are on the device");
    spec.has_inferred_windows = whole.is_cut_proved = true;
    return whole;
  }
  const bool is_task = spec.is_task || (plan::volume_of(spec.ids()) == 1 && !asks_for_ids(kernel.facts));
  WindowSearch search(kernel, std::move(whole));
  return is_task ? std::move(search).for_task() : std::move(search).for_range();
}

}  // namespace clfit::launch
