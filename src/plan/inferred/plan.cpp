#include "plan/inferred/plan.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <memory>
#include <numeric>
#include <utility>

#include "plan/inferred/attempt.hpp"
#include "plan/inferred/frames.hpp"
#include "plan/launch/plan.hpp"

namespace clfit::plan {
namespace {

using PlacementKind = Placement::Kind;

/// Counts the bytes that a plan moves, with the cost of starting its steps.
double cost_bytes_of(const Plan& plan) {
  double bytes = static_cast<double>(plan.step_count()) * step_cost_bytes;
  for (std::size_t array = 0; array < plan.arrays().size(); ++array)
    bytes += static_cast<double>(plan.fresh_bytes(array));
  return bytes;
}

/// Fills in what the array's windows in all steps have in common.
void note_shape(const Plan& plan, std::size_t array, Placement& placement) {
  for (std::size_t step = 0; step < plan.step_count(); ++step) {
    const Window& first = plan.windows(step)[array];
    placement.starts_at_zero &= first.region.offset_bytes == first.lead_bytes;
    for (std::size_t part = 0; part <= placement.further_parts.size(); ++part) {
      const Region& region = plan.windows(step)[placement.plan_array(array, part)].region;
      if (region.row_bytes == 0) break;
      placement.part_count = std::max(placement.part_count, part + 1);
      placement.gap_levels = std::max<std::size_t>(placement.gap_levels, region.planes > 1 ? 2
                                                                         : region.rows > 1 ? 1
                                                                                           : 0);
    }
  }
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
      whole_windows_.push_back({.region = whole.span,
                                .device_bytes = spec.arrays[array].on_device ? 0 : budget.padded(bytes),
                                .lead_bytes = whole.lead_bytes,
                                .use = whole.use});
      choices_.placements.push_back({.is_whole = inferred.arrays[array].dimensions == 0});
    }
    job_.has_gaps.resize(array_count_);
  }

  LaunchPlan plan_range() {
    std::string reason = broken_limit(spec_, whole_windows_, budget_);
    std::uint64_t total_bytes = 0;
    for (const Window& window : whole_windows_) total_bytes += window.device_bytes;
    const bool may_stream = budget_.streaming_step_bytes > 0 &&
                            total_bytes >= std::min(budget_.streaming_step_bytes, budget_.free_bytes() / 2);
    if (reason.empty() && !may_stream && !inferred_.is_verified) return completed(one_step());
    fits_whole_ = reason.empty();
    look_at_samples();
    LaunchPlan result = search();
    if (fits_whole_ && result.plan.step_count() == 1) return completed(one_step());
    if (reason.empty())
      reason = inferred_.is_verified ? "verification, which looks at the seams"
                                     : "choice, so that transfers and kernels overlap";
    if (result.plan.step_count() > 1 || result.frames.count > 0)
      result.plan.set_cut_reason(std::move(reason));
    return completed(std::move(result));
  }

  LaunchPlan plan_pieces(const LaunchPlan& whole) {
    whole_ = &whole;
    look_at_samples();
    return completed(search());
  }

 private:
  LaunchPlan one_step() {
    std::vector<Array> arrays;
    arrays.reserve(array_count_);
    for (const KernelArray& array : spec_.arrays) arrays.push_back(inferred_plan_array(array));
    LaunchPlan result{{std::move(arrays), spec_.axis_names(), budget_, ""}, choices_.placements};
    result.plan.add_slice(spec_.ids(), whole_windows_);
    return result;
  }

  [[nodiscard]] bool is_on_host(std::size_t array) const { return !spec_.arrays[array].on_device; }
  [[nodiscard]] bool is_one_of_several() const {
    const std::span<const Piece> pieces = job_.request.pieces;
    return job_.request.only_divides || pieces.size() > 1 ||
           (!pieces.empty() && pieces.front().box != spec_.ids());
  }
  /// Whether the array may stay on one device while all slices run in turn.
  [[nodiscard]] bool may_be_shared(std::size_t array) const {
    return !inferred_.arrays[array].is_written || !is_one_of_several();
  }
  [[nodiscard]] bool fits_alone(std::size_t array, std::uint64_t room_bytes) const {
    return whole_windows_[array].device_bytes <=
           std::min({room_bytes, budget_.max_alloc_bytes, spec_.arrays[array].max_bytes});
  }

  /// The median size of an array's packed windows for a few tiles along the range's diagonal.
  std::uint64_t typical_bytes(std::size_t array, const Extents& tile) {
    std::array<std::uint64_t, 7> sizes{};
    for (std::size_t sample = 0; sample < sizes.size(); ++sample) {
      const Box box = tile_at(spec_, spec_.ids(), tile, static_cast<double>(sample) / (sizes.size() - 1));
      sizes.at(sample) = job_.windows[array].size_bytes(box, true);
      if (!job_.has_gaps[array])
        job_.has_gaps[array] = sizes.at(sample) != job_.windows[array].size_bytes(box, false);
    }
    std::ranges::sort(sizes);
    return sizes[sizes.size() / 2];
  }

  /// An array of which every group may touch most stays whole, so that it is sent only once.
  void look_at_samples() {
    for (std::size_t array = 0; array < array_count_; ++array) {
      const InferredArray& inferred = inferred_.arrays[array];
      Placement& placement = choices_.placements[array];
      if (!is_on_host(array)) continue;
      const std::uint64_t hull_bytes = job_.windows[array].hull().region.row_bytes;
      const bool is_spread =
          typical_bytes(array, spec_.local) >= hull_bytes - hull_bytes / 4 &&
          typical_bytes(array, spec_.may_split_groups ? small_tile() : spec_.local) >= hull_bytes / 2;
      if (inferred_.is_verified && inferred.dimensions != 0) continue;
      placement.is_whole =
          ((is_spread || inferred.dimensions == 0) && (may_be_shared(array) || inferred.is_merged)) ||
          (inferred.is_merged && fits_alone(array, budget_.free_bytes() / 4));
    }
  }

  /// A few work-items of a group.
  [[nodiscard]] Extents small_tile() const {
    return {divide_up(spec_.local[0], 4), divide_up(spec_.local[1], 4), divide_up(spec_.local[2], 4)};
  }

  /// Tries the present choices with whole runs and with packed parts, and returns the cheaper plan. If there
  /// is none, `failed_` holds the last attempt.
  std::optional<LaunchPlan> try_choices() {
    const bool may_pack =
        std::ranges::count(job_.has_gaps, true) > 0 && (!fits_whole_ || inferred_.is_verified);
    const bool must_pack = may_pack && (inferred_.is_verified || (whole_ != nullptr && whole_->is_packed));
    std::optional<LaunchPlan> best;
    for (const bool packs : {false, true}) {
      if (packs ? !may_pack || (best && job_.request.only_divides) : must_pack) continue;
      choices_.packs = packs;
      auto attempt = std::make_unique<CutAttempt>(job_, choices_);
      if (!attempt->cut()) {
        failed_ = std::move(attempt);
        continue;
      }
      LaunchPlan found = attempt->take_plan();
      // Translating addresses slows the kernel, so packing must clearly pay.
      if (!best || cost_bytes_of(found.plan) < 0.9 * cost_bytes_of(best->plan)) best = std::move(found);
    }
    return best;
  }

  [[nodiscard]] std::vector<std::uint64_t> paged_bytes() const {
    std::vector<std::uint64_t> bytes;
    for (std::size_t array = 0; array < array_count_; ++array) {
      if (choices_.placements[array].kind == PlacementKind::paged)
        bytes.push_back(spec_.arrays[array].size_bytes());
    }
    return bytes;
  }

  [[nodiscard]] PageFrames frames_in(std::uint64_t room_bytes) const {
    const std::vector<std::uint64_t> bytes = paged_bytes();
    constexpr std::uint64_t most_buffers = 32;
    return choose_frames(
        bytes, room_bytes,
        std::clamp<std::uint64_t>(inferred_.most_added_buffers / 2 / bytes.size(), 1, most_buffers), budget_);
  }

  /// Pages get most of the memory, or all that they can use; the windows get more only if they need it.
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
    for (const std::uint64_t room_bytes : {first_bytes, first_bytes / 2, first_bytes / 8}) {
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

  /// Whether the windows of a few work-items are nearly as large as their group's, so that smaller slices
  /// would only repeat them.
  bool is_scattered(std::size_t array) {
    const std::uint64_t group_bytes = typical_bytes(array, spec_.local);
    return group_bytes > std::min(budget_.free_bytes() / 4, budget_.max_alloc_bytes) &&
           typical_bytes(array, small_tile()) > group_bytes / 2;
  }

  /// Whether some work-items that cannot be parted certainly touch more than the device can hold.
  bool surely_cannot_fit() {
    Extents smallest = spec_.may_split_groups ? Extents{1, 1, 1} : spec_.local;
    for (std::size_t d = 0; d < 3; ++d)
      smallest[d] = spec_.uncuttable[d].empty() ? smallest[d] : spec_.global[d];
    std::uint64_t bytes = 0;
    for (std::size_t array = 0; array < array_count_; ++array) {
      if (is_on_host(array))
        bytes += job_.windows[array].certain_bytes(tile_at(spec_, spec_.ids(), smallest, 0));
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
    const auto may_be_paged = [&](std::size_t array) {
      return is_on_host(array) && choices_.placements[array].kind != PlacementKind::paged &&
             may_be_shared(array) && inferred_.arrays[array].paging_obstacle.empty() &&
             bytes[array] > 2 * budget_.alignment_bytes;
    };
    const std::size_t largest = by_size.front();
    Placement& placement = choices_.placements[largest];
    const bool is_paging_better = may_be_paged(largest) && is_scattered(largest);
    if (!is_paging_better && spec_.may_split_groups && !std::exchange(choices_.splits_groups, true))
      return true;
    if (!is_paging_better && placement.is_whole && inferred_.arrays[largest].dimensions != 0 &&
        may_be_shared(largest) && placement.kind != PlacementKind::paged) {
      placement = {.kind = inferred_.arrays[largest].is_written ? PlacementKind::in_turn
                                                                : PlacementKind::streamed};
      return true;
    }
    const auto paged = std::ranges::find_if(by_size, may_be_paged);
    if (paged == by_size.end() || surely_cannot_fit()) return false;
    choices_.placements[*paged] = {.kind = PlacementKind::paged};
    return true;
  }

  LaunchPlan search() {
    status_bytes_ = fits_whole_ || job_.request.only_divides ? 0 : budget_.padded(inferred_.status_bytes);
    std::unique_ptr<CutAttempt> without_pages;
    do {
      choices_.spared_bytes = status_bytes_;
      const bool has_pages = !paged_bytes().empty();
      if (has_pages && !without_pages) without_pages = std::move(failed_);
      failed_.reset();
      if (std::optional<LaunchPlan> found = has_pages ? try_with_pages() : try_choices())
        return std::move(*found);
    } while (failed_ && choose_again());
    // The limits that a refusal names must do for certain, and those for pages cannot be known beforehand.
    refuse_size(without_pages ? *without_pages : *failed_);
  }

  [[noreturn]] void refuse_size(CutAttempt& attempt) const {
    if (attempt.overlapped_array() && is_one_of_several()) {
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
    const std::size_t largest = std::ranges::max_element(failure.array_bytes) - failure.array_bytes.begin();
    const std::string& obstacle = inferred_.arrays[largest].paging_obstacle;
    refuse_to_fit(
        failure.least, budget_,
        fmt::format("one {} may touch {} bytes of \"{}\".{}{}{}",
                    spec_.may_split_groups ? "work-item" : "work-group", failure.array_bytes[largest],
                    spec_.arrays[largest].name, obstacle.empty() ? "" : " ", obstacle, kept_whole),
        spec_.may_split_groups ? "" : "use a smaller local size");
  }

  /// A run that lost memory midway plans only its unfinished slices. Their new windows must spare what the
  /// finished ones wrote.
  void check_finished_slices(const Plan& plan) const {
    const Box& first = job_.request.pieces.front().box;
    const std::vector<Slice>& slices = whole_->plan.slices();
    const auto open = std::ranges::find_if(
        slices, [&](const Slice& slice) { return hull_of(slice.part.box, first) == slice.part.box; });
    const auto finished = static_cast<std::size_t>(open == slices.end() ? 0 : open - slices.begin());
    std::uint64_t items = 0;
    for (const Piece& piece : job_.request.pieces) items += volume_of(piece.box);
    for (std::size_t array = 0; array < array_count_ && items < volume_of(spec_.ids()); ++array) {
      if (spec_.arrays[array].access != Access::write || !is_on_host(array)) continue;
      std::vector<OwnedRegion> written;
      append_written(whole_->plan, array, {0, finished}, 0, written);
      append_written(plan, array, {0, plan.slices().size()}, 1, written);
      if (!find_shared_bytes(std::move(written))) continue;
      refuse(FindingId::does_not_fit,
             fmt::format("with less memory, the rest of the job would overwrite finished parts of \"{}\".",
                         spec_.arrays[array].name),
             {"run it again with a lower {}.", {{Option::memory}}});
    }
  }

  LaunchPlan completed(LaunchPlan result) const {
    Plan& plan = result.plan;
    if (whole_ != nullptr && !job_.request.only_divides) check_finished_slices(plan);
    if (const PageFrames& frames = result.frames; frames.count > 0) {
      std::uint64_t bytes = budget_.padded(frames.count * frames.page_bytes);
      for (const std::uint64_t array_bytes : paged_bytes())
        bytes += budget_.padded(page_table_bytes(array_bytes, frames.page_bytes));
      plan.add_array({.name = "pages", .access = Access::scratch, .is_paged = true},
                     {{0, frames.count * frames.page_bytes}, bytes});
      plan.cut_only_at_need();
    }
    for (std::size_t array = 0; array < array_count_; ++array)
      note_shape(plan, array, result.placements[array]);
    const std::uint64_t status_bytes = budget_.padded(inferred_.status_bytes);
    const bool has_host_arrays = std::ranges::any_of(whole_windows_, &Window::device_bytes);
    if (status_bytes > 0 && has_host_arrays &&
        budget_.admits({saturating_add(plan.needed_bytes(), status_bytes), status_bytes})) {
      result.status_array = plan.arrays().size();
      plan.add_array({"", Access::scratch}, {{0, inferred_.status_bytes}, status_bytes}, status_bytes);
    }
    for (std::size_t array = 0; array < array_count_ && result.unsplittable_reason.empty(); ++array) {
      const InferredArray& inferred = inferred_.arrays[array];
      const Placement& placement = result.placements[array];
      const bool is_shared = is_on_host(array) ? placement.kind != PlacementKind::streamed ||
                                                     (placement.is_whole && !inferred.is_merged)
                                               : inferred_.needs_undo && result.frames.may_miss();
      if (inferred.is_written && is_shared && whole_windows_[array].use != WindowUse::only_read)
        result.unsplittable_reason =
            fmt::format("several slices may write the same elements of \"{}\"", spec_.arrays[array].name);
    }
    return result;
  }

  const LaunchSpec& spec_;
  const InferredSpec& inferred_;
  const Budget& budget_;
  std::size_t array_count_ = spec_.arrays.size();
  InferredJob job_;
  const LaunchPlan* whole_ = nullptr;
  /// The windows of the launch as one step.
  std::vector<Window> whole_windows_;
  bool fits_whole_ = false;
  std::uint64_t status_bytes_ = 0;
  CutAttempt::Choices choices_;
  std::unique_ptr<CutAttempt> failed_;
};

}  // namespace

LaunchPlan plan_inferred(const LaunchSpec& spec, const InferredSpec& inferred, const Budget& budget) {
  if (std::ranges::count(spec.global, 0) > 0)
    return {{plan_arrays(spec), {}, budget, ""}, std::vector<Placement>(spec.arrays.size())};
  return InferredPlanner(spec, inferred, budget, {}).plan_range();
}

LaunchPlan plan_inferred_pieces(const LaunchSpec& spec, const InferredSpec& inferred, const Budget& budget,
                                const Request& request, const LaunchPlan& whole) {
  if (!request.only_divides) return InferredPlanner(spec, inferred, budget, request).plan_pieces(whole);
  const Budget any_size{unlimited, unlimited, budget.alignment_bytes};
  return InferredPlanner(spec, inferred, any_size, request).plan_pieces(whole);
}

}  // namespace clfit::plan
