#include "plan/inferred/plan.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <memory>
#include <numeric>
#include <utility>

#include "plan/inferred/attempt.hpp"
#include "plan/inferred/completion.hpp"
#include "plan/inferred/frames.hpp"
#include "plan/launch/plan.hpp"

namespace clfit::plan {
namespace {

using PlacementKind = Placement::Kind;

double moved_bytes_of(const Plan& plan) {
  double bytes = 0;
  for (std::size_t array = 0; array < plan.arrays().size(); ++array)
    bytes += static_cast<double>(plan.fresh_bytes(array));
  return bytes;
}

/// Translating addresses slows the kernel, so a later plan must save a tenth: of the bytes that are moved, or
/// of those and the cost of starting its steps together.
bool is_clearly_cheaper(const Plan& later, const Plan& earlier) {
  const auto cost_bytes = [](const Plan& plan) {
    return moved_bytes_of(plan) + static_cast<double>(plan.step_count()) * step_cost_bytes;
  };
  return cost_bytes(later) < 0.9 * cost_bytes(earlier) ||
         (moved_bytes_of(later) < 0.9 * moved_bytes_of(earlier) &&
          cost_bytes(later) < 1.1 * cost_bytes(earlier));
}

/// A launch on device arrays alone has nothing to choose, and a loop may plan one every few microseconds.
LaunchPlan plan_resident(const LaunchSpec& spec, const Budget& budget) {
  std::vector<Window> windows;
  windows.reserve(spec.arrays.size());
  for (const KernelArray& array : spec.arrays) windows.push_back({{0, array.size_bytes()}});
  LaunchPlan result{{plan_arrays(spec), spec.axis_names(), budget, ""},
                    std::vector<Placement>(windows.size())};
  result.plan.add_slice(spec.ids(), windows);
  return result;
}

/// It starts with the simplest placements, and changes that of one array after each attempt that fails.
class InferredPlanner {
 public:
  InferredPlanner(const LaunchSpec& spec, const InferredSpec& inferred, const Budget& budget,
                  const Request& request)
      : spec_(spec), inferred_(inferred), budget_(budget), job_{spec, inferred, budget, request} {
    for (std::size_t array = 0; array < array_count_; ++array) {
      const AccessSummary::Reach whole = job_.windows.emplace_back(spec, inferred, array).whole_reach();
      const std::uint64_t bytes = std::max<std::uint64_t>(whole.lead_bytes + whole.span.row_bytes, 1);
      job_.whole_windows.push_back({.region = whole.span,
                                    .device_bytes = spec.arrays[array].on_device ? 0 : budget.padded(bytes),
                                    .lead_bytes = whole.lead_bytes,
                                    .use = whole.use});
      choices_.placements.push_back({.is_whole = inferred.arrays[array].dimensions == 0});
    }
  }

  LaunchPlan plan_range() {
    std::string reason = broken_limit(spec_, job_.whole_windows, budget_);
    std::uint64_t total_bytes = 0;
    for (const Window& window : job_.whole_windows) total_bytes += window.device_bytes;
    const bool may_stream = budget_.streaming_step_bytes > 0 &&
                            total_bytes >= std::min(budget_.streaming_step_bytes, budget_.free_bytes() / 2);
    if (reason.empty() && !may_stream && !inferred_.is_verified) return completed(job_, one_step());
    fits_whole_ = reason.empty();
    look_at_samples();
    LaunchPlan result = search();
    if (fits_whole_ && result.plan.step_count() == 1) return completed(job_, one_step());
    if (reason.empty())
      reason = inferred_.is_verified ? "verification, which looks at the seams"
                                     : "choice, so that transfers and kernels overlap";
    if (result.plan.step_count() > 1 || result.frames.count > 0)
      result.plan.set_cut_reason(std::move(reason));
    return completed(job_, std::move(result));
  }

  LaunchPlan plan_pieces(const LaunchPlan& whole) {
    whole_ = &whole;
    look_at_samples();
    LaunchPlan result = search();
    if (!job_.request.only_divides) check_finished_slices(job_, whole.plan, result.plan);
    return completed(job_, std::move(result));
  }

 private:
  LaunchPlan one_step() {
    std::vector<Array> arrays;
    arrays.reserve(array_count_);
    for (const KernelArray& array : spec_.arrays) arrays.push_back(inferred_plan_array(array));
    LaunchPlan result{{std::move(arrays), spec_.axis_names(), budget_, ""}, choices_.placements};
    result.plan.add_slice(spec_.ids(), job_.whole_windows);
    return result;
  }

  [[nodiscard]] bool is_on_host(std::size_t array) const { return !spec_.arrays[array].on_device; }
  /// Whether the array may stay on one device while all slices run in turn.
  [[nodiscard]] bool may_be_shared(std::size_t array) const {
    return !inferred_.arrays[array].is_written || !job_.has_other_parts();
  }
  [[nodiscard]] bool fits_alone(std::size_t array, std::uint64_t room_bytes) const {
    return job_.whole_windows[array].device_bytes <=
           std::min({room_bytes, budget_.max_alloc_bytes, spec_.arrays[array].max_bytes});
  }

  [[nodiscard]] bool may_be_paged(std::size_t array) const {
    return is_on_host(array) && choices_.placements[array].kind != PlacementKind::paged &&
           may_be_shared(array) && inferred_.arrays[array].paging_obstacle.empty();
  }

  /// An array of which every group may touch most stays whole, so that it is sent only once. One that is
  /// scattered beyond the limits is paged, although slices of single work-items might fit.
  void look_at_samples() {
    for (std::size_t array = 0; array < array_count_; ++array) {
      const InferredArray& inferred = inferred_.arrays[array];
      if (!is_on_host(array)) continue;
      const bool is_spread = job_.windows[array].is_spread();
      if (inferred_.is_verified && inferred.dimensions != 0) continue;
      Placement& placement = choices_.placements[array];
      placement.is_whole =
          ((is_spread || inferred.dimensions == 0) && (may_be_shared(array) || inferred.is_merged)) ||
          (inferred.is_merged && fits_alone(array, budget_.free_bytes() / 4));
      if (!fits_whole_ && may_be_paged(array) &&
          job_.windows[array].is_scattered(std::min(budget_.free_bytes(), budget_.max_alloc_bytes)) &&
          !surely_cannot_fit())
        placement = {.kind = PlacementKind::paged};
    }
  }

  /// Tries the present choices with whole runs and with packed parts, and returns the cheapest plan. If there
  /// is none, `failed_` holds the last attempt.
  std::optional<LaunchPlan> try_choices() {
    const bool may_pack = !fits_whole_ || inferred_.is_verified;
    const bool must_pack = may_pack && (inferred_.is_verified || (whole_ != nullptr && whole_->is_packed));
    double least_bytes = 0;
    for (const Window& window : job_.whole_windows) least_bytes += static_cast<double>(window.device_bytes);
    std::optional<LaunchPlan> best;
    for (const auto& [packs, walks_y_first] : {std::pair{false, false}, {true, false}, {may_pack, true}}) {
      if ((packs ? !may_pack : must_pack) || (best && job_.request.only_divides)) continue;
      // Nothing beats a plan that moves each array once, in steps that are as large as they should be.
      if (best && moved_bytes_of(best->plan) < 1.02 * least_bytes &&
          static_cast<double>(best->plan.step_count()) <
              2 + 4 * least_bytes /
                      static_cast<double>(std::min(budget_.free_bytes(), budget_.max_alloc_bytes)))
        break;
      if (walks_y_first && (!best || spec_.global[1] == 1 || moved_bytes_of(best->plan) < 1.5 * least_bytes))
        continue;
      choices_.packs = packs;
      choices_.walks_y_first = walks_y_first;
      auto attempt = std::make_unique<CutAttempt>(job_, choices_);
      if (!attempt->cut()) {
        failed_ = std::move(attempt);
        continue;
      }
      LaunchPlan found = attempt->take_plan();
      if (!best || is_clearly_cheaper(found.plan, best->plan)) best = std::move(found);
    }
    return best;
  }

  [[nodiscard]] PageFrames frames_in(std::uint64_t room_bytes) const {
    const std::vector<std::uint64_t> bytes = job_.paged_bytes(choices_.placements);
    constexpr std::uint64_t most_buffers = 32;
    // Each paged array adds its table and all buffers but the first to the arguments.
    std::size_t spare_buffers = inferred_.spare_buffers();
    for (std::size_t array = 0; array < array_count_; ++array) {
      if (is_on_host(array) && choices_.placements[array].kind != PlacementKind::paged)
        spare_buffers -= job_.windows[array].most_parts() - 1;
    }
    if (spare_buffers < bytes.size()) return {};
    return choose_frames(bytes, room_bytes, std::min(spare_buffers / bytes.size(), most_buffers), budget_);
  }

  /// Pages get most of the memory, or all that they can use; the windows get more only as a last resort.
  std::optional<LaunchPlan> try_with_pages() {
    const std::uint64_t free_bytes = budget_.free_bytes() - std::min(budget_.free_bytes(), status_bytes_);
    const std::uint64_t most_bytes = free_bytes - free_bytes / 32;
    const bool may_hold_all = frames_in(most_bytes).hold_all_pages;
    const std::uint64_t first_bytes = !may_hold_all
                                          ? free_bytes - free_bytes / 4
                                          : 1 + largest_where(0, most_bytes, [&](std::uint64_t bytes) {
                                              return !frames_in(bytes).hold_all_pages;
                                            });
    const std::vector<Placement> placements = choices_.placements;
    std::optional<LaunchPlan> found;
    for (const std::uint64_t eighths : {8, 6, 4, 2, 1}) {
      if (eighths < 8 && !pages_give_way_) break;
      const std::uint64_t room_bytes = eighths == 8 ? first_bytes : first_bytes / 8 * eighths;
      const PageFrames frames = frames_in(room_bytes);
      if (frames.count == 0) break;
      bool is_allowed = true;
      for (std::size_t array = 0; array < array_count_ && inferred_.needs_undo && !frames.hold_all_pages;
           ++array) {
        if (!inferred_.arrays[array].is_written) continue;
        is_allowed = is_allowed && may_be_shared(array);
        if (is_on_host(array) && placements[array].kind == PlacementKind::streamed)
          choices_.placements[array].kind = PlacementKind::in_turn;
      }
      choices_.spared_bytes = room_bytes + status_bytes_;
      if (is_allowed) found = try_choices();
      if (!found) continue;
      found->frames = frames.hold_all_pages ? frames : frames_in(free_bytes - found->plan.needed_bytes());
      break;
    }
    choices_.placements = placements;
    return found;
  }

  /// Whether some work-items that cannot be parted certainly touch more than the device can hold.
  bool surely_cannot_fit() {
    Extents smallest = spec_.may_split_groups ? Extents{1, 1, 1} : spec_.local;
    for (std::size_t d = 0; d < 3; ++d)
      smallest[d] = spec_.uncuttable[d].empty() ? smallest[d] : spec_.global[d];
    std::uint64_t bytes = 0;
    for (std::size_t array = 0; array < array_count_; ++array) {
      if (is_on_host(array)) bytes += job_.windows[array].certain_bytes(smallest);
    }
    return bytes > budget_.free_bytes();
  }

  /// Changes the choices after `failed_`, or returns false if nothing is left to try.
  bool choose_again() {
    if (const std::optional<std::size_t> array = failed_->overlapped_array()) {
      Placement& placement = choices_.placements[*array];
      const bool may_be_whole = may_be_shared(*array) || inferred_.arrays[*array].is_merged;
      if (!placement.is_whole && may_be_whole && fits_alone(*array, budget_.free_bytes() / 2)) {
        placement.is_whole = true;
        return true;
      }
      if (may_be_shared(*array)) {
        placement.kind = PlacementKind::in_turn;
        return true;
      }
    }
    const std::vector<std::uint64_t> bytes = failed_->misfit_bytes();
    std::vector<std::size_t> by_size(array_count_);
    std::iota(by_size.begin(), by_size.end(), 0);
    // An array that breaks a limit by itself comes first.
    std::ranges::stable_sort(by_size, std::greater(), [&](std::size_t array) {
      return std::pair{bytes[array] > std::min(budget_.max_alloc_bytes, spec_.arrays[array].max_bytes),
                       bytes[array]};
    });
    const std::size_t largest = by_size.front();
    Placement& placement = choices_.placements[largest];
    const bool is_paging_better =
        may_be_paged(largest) &&
        job_.windows[largest].is_scattered(
            std::min((budget_.free_bytes() - std::min(budget_.free_bytes(), choices_.spared_bytes)) / 4,
                     budget_.max_alloc_bytes));
    if (!is_paging_better && spec_.may_split_groups && !std::exchange(choices_.splits_groups, true))
      return true;
    if (!is_paging_better && placement.is_whole && inferred_.arrays[largest].dimensions != 0 &&
        may_be_shared(largest) && placement.kind != PlacementKind::paged) {
      placement = {.kind = inferred_.arrays[largest].is_written ? PlacementKind::in_turn
                                                                : PlacementKind::streamed};
      return true;
    }
    const auto paged = std::ranges::find_if(by_size, [&](std::size_t array) {
      return may_be_paged(array) && bytes[array] > 2 * budget_.alignment_bytes;
    });
    if (surely_cannot_fit()) return false;
    if (paged == by_size.end())
      return !job_.paged_bytes(choices_.placements).empty() && !std::exchange(pages_give_way_, true);
    choices_.placements[*paged] = {.kind = PlacementKind::paged};
    return true;
  }

  /// Pages an array whose windows the plan sends many times over, although the kernel may use little of each.
  /// Returns false if there is none.
  bool page_repeated_array(const Plan& plan) {
    std::vector<std::uint64_t> moved_bytes(array_count_);
    for (std::size_t part = 0; part < plan.arrays().size(); ++part)
      moved_bytes[plan.owner_of(part)] += plan.fresh_bytes(part);
    for (std::size_t array = 0; array < array_count_ && !fits_whole_ && !job_.request.only_divides; ++array) {
      if (!may_be_paged(array) || !inferred_.arrays[array].follows_tables ||
          moved_bytes[array] / 8 <= job_.whole_windows[array].device_bytes)
        continue;
      choices_.placements[array] = {.kind = PlacementKind::paged};
      return true;
    }
    return false;
  }

  /// Whether the frames could take the paged arrays' windows for the smallest slices, so that paging by
  /// choice turns no job that fits into one that fails.
  bool holds_smallest_slices(const PageFrames& frames) {
    const Extents smallest = spec_.may_split_groups ? Extents{1, 1, 1} : spec_.local;
    std::uint64_t bytes = 0;
    for (std::size_t array = 0; array < array_count_; ++array) {
      if (choices_.placements[array].kind == PlacementKind::paged && inferred_.arrays[array].follows_tables)
        bytes += job_.windows[array].typical_bytes(smallest);
    }
    constexpr std::uint64_t least_frames = 64;
    return frames.count >= least_frames && bytes <= frames.count * frames.page_bytes;
  }

  LaunchPlan search() {
    status_bytes_ = fits_whole_ || job_.request.only_divides ? 0 : budget_.padded(inferred_.status_bytes);
    std::optional<LaunchPlan> best;
    for (bool goes_on = true; goes_on;) {
      choices_.spared_bytes = status_bytes_;
      failed_.reset();
      std::optional<LaunchPlan> found =
          job_.paged_bytes(choices_.placements).empty() ? try_choices() : try_with_pages();
      goes_on = found ? page_repeated_array(found->plan) : !best && failed_ && choose_again();
      if (found && (!best || holds_smallest_slices(found->frames))) best = std::move(found);
    }
    if (best) return std::move(*best);
    if (job_.paged_bytes(choices_.placements).empty()) refuse_size(*failed_, false);

    // The limits that a refusal names must do for certain, and those for pages cannot be known beforehand.
    for (std::size_t array = 0; array < array_count_; ++array) {
      PlacementKind& kind = choices_.placements[array].kind;
      if (kind == PlacementKind::paged)
        kind = inferred_.arrays[array].is_written ? PlacementKind::in_turn : PlacementKind::streamed;
    }
    choices_.splits_groups = spec_.may_split_groups;
    choices_.spared_bytes = status_bytes_;
    if (std::optional<LaunchPlan> found = try_choices()) return std::move(*found);
    refuse_size(*failed_, true);
  }

  [[noreturn]] void refuse_size(CutAttempt& attempt, bool was_paged) const {
    if (attempt.overlapped_array() && job_.has_other_parts()) {
      refuse(FindingId::does_not_fit,
             fmt::format("with these limits, several parts of the job would write the same bytes of \"{}\".",
                         spec_.arrays[*attempt.overlapped_array()].name),
             {"use the {} and {} that the job began with; or, if it resumes, delete its .journal and "
              ".unfinished files to start afresh.",
              {{Option::memory}, {Option::max_alloc}}});
    }
    CutFailure failure = attempt.explain();
    const std::string kept_whole = uncuttable_sentence(spec_.uncuttable);
    refuse_array_limit(spec_, failure, kept_whole);
    failure.least.total_bytes = saturating_add(failure.least.total_bytes, status_bytes_);
    if (budget_.admits(failure.least)) refuse_too_many_slices();
    // An array that cannot be paged is to blame, if it is large, even where another is larger.
    const auto blame_of = [&](std::size_t array) {
      const std::uint64_t bytes = failure.array_bytes[array];
      return std::pair{!inferred_.arrays[array].paging_obstacle.empty() &&
                           bytes > std::min(budget_.free_bytes() / 2, budget_.max_alloc_bytes),
                       bytes};
    };
    std::size_t largest = 0;
    for (std::size_t array = 1; array < array_count_; ++array)
      largest = blame_of(array) > blame_of(largest) ? array : largest;
    std::string obstacle = inferred_.arrays[largest].paging_obstacle;
    if (obstacle.empty() && was_paged)
      obstacle =
          "These limits leave too little for pages and their tables; with pages, less than the following may "
          "do.";
    refuse_to_fit(
        failure.least, budget_,
        fmt::format("one {} may touch {} bytes of \"{}\".{}{}{}",
                    spec_.may_split_groups ? "work-item" : "work-group", failure.array_bytes[largest],
                    spec_.arrays[largest].name, obstacle.empty() ? "" : " ", obstacle, kept_whole),
        spec_.may_split_groups ? "" : "use a smaller local size");
  }

  const LaunchSpec& spec_;
  const InferredSpec& inferred_;
  const Budget& budget_;
  std::size_t array_count_ = spec_.arrays.size();
  InferredJob job_;
  const LaunchPlan* whole_ = nullptr;
  bool fits_whole_ = false;
  bool pages_give_way_ = false;
  std::uint64_t status_bytes_ = 0;
  CutAttempt::Choices choices_;
  std::unique_ptr<CutAttempt> failed_;
};

}  // namespace

LaunchPlan plan_inferred(const LaunchSpec& spec, const InferredSpec& inferred, const Budget& budget) {
  if (std::ranges::count(spec.global, 0) > 0)
    return {{plan_arrays(spec), {}, budget, ""}, std::vector<Placement>(spec.arrays.size())};
  if (!inferred.is_verified && std::ranges::all_of(spec.arrays, &KernelArray::on_device))
    return plan_resident(spec, budget);
  return InferredPlanner(spec, inferred, budget, {}).plan_range();
}

LaunchPlan plan_inferred_pieces(const LaunchSpec& spec, const InferredSpec& inferred, const Budget& budget,
                                const Request& request, const LaunchPlan& whole) {
  if (!request.only_divides) return InferredPlanner(spec, inferred, budget, request).plan_pieces(whole);
  const Budget any_size{unlimited, unlimited, budget.alignment_bytes};
  return InferredPlanner(spec, inferred, any_size, request).plan_pieces(whole);
}

}  // namespace clfit::plan
