#include "launch/verify/static_bounds.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <set>

#include "base/element_type.hpp"
#include "frontend/footprint.hpp"
#include "launch/arguments/numbers.hpp"
#include "model/index.hpp"
#include "plan/launch/index_hull.hpp"
#include "rules/arguments.hpp"
#include "rules/slicing.hpp"

namespace clfit::launch {
namespace {

/// Following so many steps takes some tenths of a millisecond.
constexpr std::uint64_t most_followed_steps = 20'000;

/// Returns a further sentence for the fix, if the window has one of the usual faults other than a missing
/// halo.
Fix narrow_window_hint(const plan::LaunchSpec& spec, const plan::KernelArray& array) {
  if (spec.rebased) return " In rebased mode, pass bounds and row lengths as count(x) of the slice.";
  if (array.window.size() != 1) return {};
  const unsigned used = dimensions_used(array.window);
  if (array.shape.size() > 1 && array.window[0].end) {
    const plan::Bounds end =
        plan::HullFinder(spec).of(*array.window[0].end, plan::IdBounds(spec, spec.ids()));
    if (end.high / 2 < static_cast<std::int64_t>(array.shape[0])) return {};
    return fmt::format(" Its subscript counts the rows of the shape ({}); ", fmt::join(array.shape, ", ")) +
           Fix("to count elements, reshape it, as with {}.",
               {{Option::shape, fmt::format("{}={}", array.name, array.size_bytes() / array.element_bytes)}});
  }
  if (used == (1U << spec.dimensions) - 1) return {};
  return " It has one axis, so its subscript counts elements; to count rows, give it a shape.";
}

/// How far an access reaches outside an array; zero if it is within.
std::uint64_t stray_bytes(const frontend::Touch& touch, std::uint64_t size_bytes) {
  if (touch.begin < 0) return 0 - static_cast<std::uint64_t>(touch.begin);
  return std::max(static_cast<std::uint64_t>(touch.end), size_bytes) - size_bytes;
}

/// The farthest write outside the array, else the farthest read.
std::optional<frontend::Touch> worst_stray(const frontend::ArrayUse& use, std::uint64_t size_bytes) {
  for (const auto& [low, high] :
       {std::pair(use.lowest_write, use.highest_write), {use.lowest, use.highest}}) {
    if (!low) continue;
    const frontend::Touch touch =
        stray_bytes(*low, size_bytes) >= stray_bytes(*high, size_bytes) ? *low : *high;
    if (stray_bytes(touch, size_bytes) > 0) return touch;
  }
  return std::nullopt;
}

/// Kernels do read a little past an edge and discard it. Beyond that, the range or the array is the wrong
/// one, and the read may end the process.
bool is_far_outside(const frontend::Touch& touch, std::uint64_t size_bytes) {
  return stray_bytes(touch, size_bytes) > std::max<std::uint64_t>(4096, size_bytes / 2);
}

class StaticBoundsCheck {
 public:
  StaticBoundsCheck(const detail::KernelState& kernel, const BoundLaunch& launch)
      : facts_(kernel.facts),
        launch_(launch),
        finder_(*kernel.source, facts_.name),
        values_(facts_.parameters.size()),
        size_bytes_(values_.size()) {
    for (const FixedValue& value : launch.fixed_values) {
      values_[value.parameter].bytes = value.bytes;
      if (value.bytes.empty()) size_bytes_[value.parameter] = value.size_bytes;
    }
    for (std::size_t array = 0; array < launch.sources.size(); ++array) {
      const ArraySource& source = launch.sources[array];
      size_bytes_[source.parameter] = launch.spec.arrays[array].size_bytes();
      // Other arrays may be filled between binding and running.
      if (source.is_offset_table && source.binding.host != nullptr && !launch.spec.rebased)
        values_[source.parameter].bytes = {source.binding.host, *size_bytes_[source.parameter]};
    }
  }

  void check(const plan::Plan& plan, std::vector<Finding>& warnings) {
    const std::size_t last = plan.step_count() - 1;
    const frontend::TracedAccesses of_last = follow_step(plan, last);
    const bool is_rebased = launch_.spec.rebased;
    throw_or_collect(
        check_ends(is_rebased || last == 0 ? of_last : follow(launch_.spec.ids(), launch_.spec.ids())),
        warnings);
    for (const std::size_t step : std::set<std::size_t>{0, last / 2, last})
      throw_or_collect(check_windows(plan, step, step == last ? of_last : follow_step(plan, step)), warnings);
    if (is_rebased && last > 0) throw_or_collect(check_whole_arrays(plan.box(last), of_last), warnings);
  }

  /// Offsets and ids are those of the whole job, also in rebased mode.
  frontend::TracedAccesses follow_step(const plan::Plan& plan, std::size_t step) {
    const Box& ids = plan.box(step);
    if (!launch_.spec.rebased) return follow(ids, launch_.spec.ids());
    frontend::TracedAccesses footprint = follow(ids, ids);
    for (std::size_t array = 0; array < launch_.sources.size(); ++array) {
      frontend::ArrayUse& use = footprint.arrays.at(launch_.sources[array].parameter);
      if (!use.highest || launch_.spec.arrays[array].on_device) continue;
      const plan::Window& window = plan.windows(step)[array];
      // A window that was clipped to nothing lies past the array's end.
      const auto start_bytes = static_cast<std::int64_t>(
          window.region.size_bytes() == 0 ? launch_.spec.arrays[array].size_bytes()
                                          : window.region.offset_bytes - window.lead_bytes);
      for (auto* extreme : {&use.lowest, &use.highest, &use.lowest_write, &use.highest_write}) {
        std::optional<frontend::Touch>& touch = *extreme;
        if (!touch) continue;
        touch->begin = plan::add_scaled(start_bytes, touch->begin, 1);
        touch->end = plan::add_scaled(start_bytes, touch->end, 1);
        for (std::size_t d = 0; d < 3; ++d) touch->item.at(d) += ids.at(d).begin;
      }
    }
    return footprint;
  }

  [[nodiscard]] std::optional<Finding> check_windows(const plan::Plan& plan, std::size_t step,
                                                     const frontend::TracedAccesses& footprint) const {
    for (std::size_t array = 0; array < launch_.sources.size(); ++array) {
      const std::size_t parameter = launch_.sources[array].parameter;
      const frontend::ArrayUse& use = footprint.arrays.at(parameter);
      if (!use.highest || launch_.spec.arrays[array].on_device) continue;
      const Region& region = plan.windows(step)[array].region;
      const Interval window = launch_.spec.rebased
                                  ? Interval{region.offset_bytes, region.offset_bytes + region.size_bytes()}
                                  : region.span();
      for (const frontend::Touch& touch : {*use.lowest, *use.highest}) {
        const Interval bytes{static_cast<std::uint64_t>(touch.begin), static_cast<std::uint64_t>(touch.end)};
        const bool is_within_array = touch.begin >= 0 && bytes.end <= *size_bytes_[parameter];
        if (!is_within_array || (bytes.begin >= window.begin && bytes.end <= window.end)) continue;
        Finding finding = narrow_window(facts_, launch_, array, plan::describe_box(plan, plan.box(step)),
                                        touch.is_write ? "writes" : "reads");
        finding.where = finder_.where(touch);
        return finding;
      }
    }
    return std::nullopt;
  }

 private:
  /// Follows the work-items `ids` in a launch of those in `launched`.
  frontend::TracedAccesses follow(const Box& ids, const Box& launched) {
    std::vector<frontend::ArgumentValue> arguments = values_;
    std::vector<std::vector<std::byte>> step_bytes;
    step_bytes.reserve(launch_.step_values.size());
    for (const StepValue& value : launch_.step_values) {
      const std::uint64_t number = launch_.value_in(launched, value);
      // A count or a start that is too large for its parameter's type is left unknown.
      if (is_integer(value.kind) && number >> (8 * scalar_bytes(value.kind) - 1) == 0)
        arguments[value.parameter].bytes = step_bytes.emplace_back(number_as(value.kind, number, {}));
    }
    frontend::LaunchValues values{
        .dimensions = launch_.spec.dimensions, .local = launch_.spec.local, .arguments = arguments};
    frontend::ItemBox part;
    for (std::size_t d = 0; d < 3; ++d) {
      values.offset.at(d) = launch_.spec.rebased ? 0 : launched.at(d).begin;
      values.global.at(d) = launched.at(d).size();
      part.first.at(d) = ids.at(d).begin - launched.at(d).begin;
      part.count.at(d) = ids.at(d).size();
    }
    return finder_.sample(values, part, most_followed_steps);
  }

  /// Finds buffer-overrun for an access beyond an array or local memory: an error for a write, in an offset
  /// table or far outside, and a warning for any other read, whose value the kernel may well drop.
  [[nodiscard]] std::optional<Finding> check_ends(const frontend::TracedAccesses& footprint) const {
    std::optional<Finding> worst;
    int worst_gravity = 0;
    for (std::size_t index = 0; index < footprint.arrays.size(); ++index) {
      const frontend::ArrayUse& use = footprint.arrays[index];
      const bool is_own = index >= size_bytes_.size();
      const std::optional<std::uint64_t> size_bytes = is_own ? use.local_bytes : size_bytes_[index];
      const std::optional<frontend::Touch> stray = size_bytes ? worst_stray(use, *size_bytes) : std::nullopt;
      if (!stray) continue;
      const frontend::Touch& touch = *stray;
      if (!is_own && !launch_.spec.rebased) {
        if (auto wrapped = rules::check_index_wraps(facts_, index, *size_bytes, touch.begin)) {
          wrapped->where = finder_.where(touch);
          return wrapped;
        }
      }
      const bool corrupts =
          touch.is_write || std::ranges::any_of(launch_.sources, [&](const ArraySource& source) {
            return source.parameter == index && source.is_offset_table;
          });
      const bool is_fatal = corrupts || is_far_outside(touch, *size_bytes);
      const int gravity = corrupts ? 3 : is_fatal ? 2 : 1;
      if (gravity <= worst_gravity) continue;
      worst_gravity = gravity;
      const bool is_local = is_own || facts_.parameters[index].space == AddressSpace::local;
      worst = make_finding(
          FindingId::buffer_overrun, is_fatal ? Severity::error : Severity::warning,
          fmt::format("{} has {} bytes, but work-item ({}) {} bytes {} to {} of it.",
                      is_own ? fmt::format("the local array \"{}\"", use.local_name)
                             : rules::describe_parameter(facts_, index),
                      *size_bytes, fmt::join(std::span(touch.item).first(launch_.spec.dimensions), ", "),
                      touch.is_write ? "writes" : "reads", touch.begin, touch.end),
          is_local ? "give it more bytes, or use a smaller local size."
          : launch_.spec.rebased
              ? "shrink the range to the array, or enlarge that; and pass bounds and row lengths as "
                "count(x) of the slice."
              : "check the index in the kernel, shrink the range, or enlarge the array.",
          finder_.where(touch));
    }
    return worst;
  }

  /// Finds rebased-whole-array if the work-items `ids` touch other elements of a whole array as a slice than
  /// in one launch.
  std::optional<Finding> check_whole_arrays(const Box& ids, const frontend::TracedAccesses& as_slice) {
    const frontend::TracedAccesses in_one_launch = follow(ids, launch_.spec.ids());
    // Samples that were cut short may differ for that reason alone.
    if (std::max(as_slice.steps, in_one_launch.steps) >= most_followed_steps) return std::nullopt;
    for (std::size_t array = 0; array < launch_.sources.size(); ++array) {
      const plan::KernelArray& described = launch_.spec.arrays[array];
      const std::size_t parameter = launch_.sources[array].parameter;
      const auto& got = as_slice.arrays.at(parameter).lowest;
      const auto& meant = in_one_launch.arrays.at(parameter).lowest;
      if (!is_whole(described.window) || !got || !meant || got->begin == meant->begin) continue;
      // An array that is written may be scratch memory that each slice uses anew, so that is only a warning.
      return make_finding(
          FindingId::rebased_whole_array,
          as_slice.arrays[parameter].writes.empty() ? Severity::error : Severity::warning,
          fmt::format(
              "{} is passed whole but indexed by ids, which start at zero in each rebased slice: the last "
              "slice would start at its byte {} instead of {}.",
              rules::describe_parameter(facts_, parameter), got->begin, meant->begin),
          fmt::format("give it a window, such as {}[x]; or pass start(x) for the kernel to add.",
                      described.name),
          finder_.where(*got));
    }
    return std::nullopt;
  }

  const KernelFacts& facts_;
  const BoundLaunch& launch_;
  frontend::FootprintFinder finder_;
  std::vector<frontend::ArgumentValue> values_;
  /// It has the size of each parameter that is an array or local memory.
  std::vector<std::optional<std::uint64_t>> size_bytes_;
};

}  // namespace

Finding narrow_window(const KernelFacts& kernel, const BoundLaunch& launch, std::size_t array,
                      const std::string& ids, std::string_view verb) {
  const plan::KernelArray& described = launch.spec.arrays[array];
  return make_finding(FindingId::window_too_narrow, Severity::error,
                      fmt::format("the slice with {} {} {} outside its window, {}.", ids, verb,
                                  rules::describe_parameter(kernel, launch.sources[array].parameter),
                                  describe_window(described.name, described.window)),
                      fmt::format("widen the window to all that a work-item {}, or pass \"{}\" whole.", verb,
                                  described.name) +
                          narrow_window_hint(launch.spec, described));
}

void check_static_bounds(const detail::KernelState& kernel, const BoundLaunch& launch, const plan::Plan& plan,
                         std::vector<Finding>& warnings) {
  if (kernel.source && launch.lockstep.empty()) StaticBoundsCheck(kernel, launch).check(plan, warnings);
}

std::optional<Finding> check_step_windows(const detail::KernelState& kernel, const BoundLaunch& launch,
                                          const plan::Plan& plan, std::size_t step) {
  if (!kernel.source || !launch.lockstep.empty()) return std::nullopt;
  StaticBoundsCheck bounds(kernel, launch);
  return bounds.check_windows(plan, step, bounds.follow_step(plan, step));
}

}  // namespace clfit::launch
