#include "plan/launch/pieces.hpp"

#include <algorithm>
#include <optional>

#include "base/error.hpp"
#include "model/index.hpp"
#include "plan/launch/plan.hpp"
#include "plan/launch/slicer.hpp"

namespace clfit::plan {
namespace {

class PieceHalver {
 public:
  PieceHalver(const LaunchSpec& job, const Budget& budget, const Request& request)
      : job_(job),
        budget_(budget),
        request_(request),
        windows_(job, budget),
        slicer_(job, budget, windows_, cut_rules(job, job.may_split_groups)),
        group_granule_(cut_rules(job, false).granule),
        plan_(plan_arrays(job), axes_of(job), budget, "") {}

  Plan plan() {
    for (std::size_t index = 0; index < request_.pieces.size(); ++index) {
      plan_.begin_piece(index);
      const std::optional<Part> whole = part_of(request_.pieces[index].box);
      if (!whole) refuse(FindingId::does_not_fit, "a piece of the job has windows that cannot be moved.", "");
      add(*whole, 0, false);
    }
    return std::move(plan_);
  }

 private:
  struct Part {
    Box ids;
    std::vector<Window> windows;
    std::vector<std::vector<Interval>> boxes;
    MemoryNeed footprint;
  };

  struct Halves {
    Part first;
    Part second;
    /// The dimensions of the outputs whose windows both have, and those windows' bytes.
    unsigned shared_dimensions = 0;
    MemoryNeed shared;

    [[nodiscard]] std::uint64_t bytes() const {
      return std::max(first.footprint.total_bytes, second.footprint.total_bytes);
    }
  };

  [[nodiscard]] std::optional<Part> part_of(const Box& ids) const {
    Part part{ids, {}, std::vector<std::vector<Interval>>(job_.arrays.size())};
    const unsigned cut = slicer_.cut_of({ids[0].size(), ids[1].size(), ids[2].size()});
    const IdBounds bounds(job_, ids);
    for (std::size_t array = 0; array < job_.arrays.size(); ++array) {
      windows_.find_box(array, bounds, cut, part.boxes[array]);
      const std::optional<Window> window = windows_.window_of(array, bounds, part.boxes[array]);
      if (!window) return std::nullopt;
      part.windows.push_back(*window);
      part.footprint.add(window->device_bytes);
    }
    return part;
  }

  /// Whether a rebased kernel would get shorter rows than the first plan gave it, without being told.
  [[nodiscard]] bool shortens_rows_unseen(const Box& ids, std::size_t d) const {
    return job_.rebased && !job_.is_told_extent[d] && ids[d].size() == job_.global[d] &&
           job_.array_with_columns_in(d) != nullptr;
  }

  /// Empty if the dimension cannot be cut, or the halves would write some but not all of the same elements.
  [[nodiscard]] std::optional<Halves> halves_of(const Box& ids, std::size_t d, bool may_split_groups) const {
    const bool by_groups = ids[d].size() > group_granule_[d] || !may_split_groups;
    const std::uint64_t granule = by_groups ? group_granule_[d] : slicer_.rules().granule[d];
    if (ids[d].size() <= granule || shortens_rows_unseen(ids, d)) return std::nullopt;
    std::array<Box, 2> sides{ids, ids};
    sides[0][d].end = sides[1][d].begin = ids[d].begin + divide_up(ids[d].size(), granule) / 2 * granule;
    std::optional<Part> first = part_of(sides[0]);
    std::optional<Part> second = part_of(sides[1]);
    if (!first || !second) return std::nullopt;
    Halves halves{std::move(*first), std::move(*second)};
    for (std::size_t array = 0; array < job_.arrays.size(); ++array) {
      const std::vector<Interval>& one = halves.first.boxes[array];
      const std::vector<Interval>& other = halves.second.boxes[array];
      if (!slicer_.is_output(array) ||
          !std::equal(one.begin(), one.end(), other.begin(),
                      [](const auto& a, const auto& b) { return a.overlaps(b); }))
        continue;
      if (halves.first.windows[array] != halves.second.windows[array]) return std::nullopt;
      halves.shared_dimensions |= windows_.dimensions_of(array);
      halves.shared.add(halves.first.windows[array].device_bytes);
    }
    return halves;
  }

  /// The cut that frees the most memory. A faster dimension must be clearly better.
  [[nodiscard]] std::optional<Halves> smallest_halves(const Box& ids, unsigned fixed_dimensions) const {
    std::optional<Halves> best;
    const auto cost = [&](const Halves& halves) {
      // A shared window can no longer shrink, so it comes last unless it is small.
      const bool is_trap = !budget_.admits({2 * halves.shared.total_bytes, halves.shared.largest_bytes});
      return static_cast<double>(halves.bytes()) * (is_trap ? 1e6 : 1);
    };
    for (std::size_t d = job_.dimensions; d-- > 0;) {
      if ((fixed_dimensions >> d & 1U) != 0) continue;
      std::optional<Halves> halves = halves_of(ids, d, true);
      if (halves && (!best || cost(*halves) < 0.9 * cost(*best))) best = std::move(halves);
    }
    return best;
  }

  /// A cut into halves that can run apart.
  [[nodiscard]] std::optional<Halves> independent_halves(const Box& ids, unsigned fixed_dimensions) const {
    for (std::size_t d = job_.dimensions; d-- > 0;) {
      if ((fixed_dimensions >> d & 1U) != 0) continue;
      std::optional<Halves> halves = halves_of(ids, d, false);
      if (halves && halves->shared_dimensions == 0) return halves;
    }
    return std::nullopt;
  }

  /// `fixed_dimensions` are those of outputs that neighbouring steps share. With `joins_slice`, the part's
  /// first step is one of those.
  void add(const Part& part, unsigned fixed_dimensions, bool joins_slice) {
    const bool fits = request_.only_divides || slicer_.admits(part.windows, budget_.free_bytes());
    std::optional<Halves> halves;
    if (!fits) {
      halves = smallest_halves(part.ids, fixed_dimensions);
      if (!halves) refuse_to_fit(part.footprint, budget_, "the job cannot be cut any smaller.");
    } else if (volume_of(part.ids) > request_.most_weight) {
      halves = independent_halves(part.ids, fixed_dimensions);
    }
    if (halves) {
      fixed_dimensions |= halves->shared_dimensions;
      add(halves->first, fixed_dimensions, joins_slice);
      add(halves->second, fixed_dimensions, fixed_dimensions != 0);
    } else if (plan_.step_count() == most_kernel_steps) {
      refuse_kernel_step_count();
    } else if (joins_slice) {
      plan_.add_step(part.ids, part.windows);
    } else {
      plan_.add_slice(part.ids, part.windows);
    }
  }

  const LaunchSpec& job_;
  const Budget& budget_;
  const Request& request_;
  KernelWindows windows_;
  KernelSlicer slicer_;
  Extents group_granule_;
  Plan plan_;
};

}  // namespace

Plan plan_kernel_pieces(const LaunchSpec& job, const Budget& budget, const Request& request) {
  return PieceHalver(job, budget, request).plan();
}

}  // namespace clfit::plan
