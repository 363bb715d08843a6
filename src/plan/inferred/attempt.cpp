#include "plan/inferred/attempt.hpp"

#include <algorithm>
#include <utility>

#include "plan/launch/plan.hpp"

namespace clfit::plan {
namespace {

Budget with_less_memory(Budget budget, std::uint64_t bytes) {
  budget.reserved_bytes += std::min(bytes, budget.free_bytes());
  return budget;
}

bool runs_one_step_at_a_time(std::span<const Placement> placements) {
  return std::ranges::any_of(
      placements, [](const Placement& placement) { return placement.kind != Placement::Kind::streamed; });
}

}  // namespace

std::vector<std::uint64_t> InferredJob::paged_bytes(std::span<const Placement> placements) const {
  std::vector<std::uint64_t> bytes;
  for (std::size_t array = 0; array < placements.size(); ++array) {
    if (placements[array].kind == Placement::Kind::paged) bytes.push_back(spec.arrays[array].size_bytes());
  }
  return bytes;
}

Array inferred_plan_array(const KernelArray& array) {
  return {array.name, array.access, array.element_bytes, /*packed=*/true, /*may_be_skipped=*/true};
}

void append_written(const Plan& plan, std::size_t array, Interval slices, std::size_t first_owner,
                    std::vector<OwnedRegion>& written) {
  for (std::size_t part = array; part < plan.arrays().size(); ++part) {
    if (plan.owner_of(part) != array) continue;
    for (const Slice& slice : std::span(plan.slices()).subspan(slices.begin, slices.size())) {
      for (std::size_t step = slice.steps.begin; step < slice.steps.end; ++step) {
        const Window& window = plan.windows(step)[part];
        if (window.region.row_bytes > 0 && window.use != WindowUse::only_read)
          written.push_back({window.region, first_owner + slice.piece});
      }
    }
  }
}

CutAttempt::CutAttempt(InferredJob& job, Choices choices)
    : job_(job),
      choices_(std::move(choices)),
      budget_(with_less_memory(job.budget, choices_.spared_bytes)),
      range_(range_spec()),
      windows_(range_, budget_),
      plan_(arrays_of_plan(), job.spec.axis_names(), job.budget, ""),
      cutter_(windows_, plan_) {}

RangeSpec CutAttempt::range_spec() {
  const LaunchSpec& spec = job_.spec;
  RangeSpec range{.walks_y_first = choices_.walks_y_first};
  const auto add = [&](std::size_t array, std::size_t part) {
    const InferredArray& inferred = job_.inferred.arrays[array];
    const Placement& placement = choices_.placements[array];
    const bool has_windows = !spec.arrays[array].on_device && placement.kind != Placement::Kind::paged;
    const unsigned dimensions = has_windows && !placement.is_whole ? inferred.dimensions : 0;
    const bool must_not_overlap = inferred.is_written && placement.kind == Placement::Kind::streamed;
    summaries_.emplace_back(must_not_overlap ? Access::update : Access::read, dimensions,
                            &job_.windows[array], choices_.packs, part);
    range.arrays.push_back({.summary = &summaries_.back(),
                            .needs_buffer = has_windows,
                            .max_bytes = job_.request.only_divides ? unlimited : spec.arrays[array].max_bytes,
                            .part_of = part > 0 ? std::optional(array) : std::nullopt});
    for (std::size_t d = 0; d < spec.dimensions && inferred.follows_tables; ++d) {
      if ((dimensions >> d & 1U) != 0 && spec.global[d] > 1)
        range.ragged_dimension = std::max(d, range.ragged_dimension.value_or(0));
    }
  };
  for (std::size_t array = 0; array < spec.arrays.size(); ++array) add(array, 0);
  for (std::size_t array = 0; array < spec.arrays.size(); ++array) {
    Placement& placement = choices_.placements[array];
    placement.further_parts = {range.arrays.size(), range.arrays.size()};
    if (!choices_.packs || summaries_[array].dimensions() == 0) continue;
    for (std::size_t part = 1; part < job_.windows[array].most_parts(); ++part) add(array, part);
    placement.further_parts.end = range.arrays.size();
  }
  Extents fine{1, 1, 1};
  for (std::size_t d = 0; d < spec.dimensions; ++d) {
    range.granule[d] = spec.local[d];
    if (!spec.uncuttable[d].empty()) range.granule[d] = fine[d] = unlimited;
  }
  if (choices_.splits_groups) range.fine_granule = fine;
  // Verification finds errors only at cuts, so it cuts even a range of one work-group.
  if (job_.inferred.is_verified && spec.may_split_groups) range.granule = fine;
  return range;
}

std::vector<Array> CutAttempt::arrays_of_plan() const {
  std::vector<Array> arrays;
  for (const RangeArray& described : range_.arrays) {
    const std::size_t array = described.part_of.value_or(arrays.size());
    arrays.push_back(inferred_plan_array(job_.spec.arrays[array]));
    arrays.back().part_of = described.part_of;
    arrays.back().is_paged = choices_.placements[array].kind == Placement::Kind::paged;
  }
  return arrays;
}

bool CutAttempt::cut_range() {
  failed_box_ = job_.spec.ids();
  windows_.find(failed_box_);
  if (job_.inferred.is_verified)
    return cutter_.cut(failed_box_, {.longest = verified_sides(job_.spec, range_.granule)});
  if (runs_one_step_at_a_time(choices_.placements)) return cutter_.cut(failed_box_, {.steps_in_flight = 1});
  return cutter_.cut(failed_box_, streaming_goal(windows_, failed_box_, false));
}

bool CutAttempt::cut_pieces() {
  const Request& request = job_.request;
  for (std::size_t index = 0; index < request.pieces.size(); ++index) {
    failed_box_ = request.pieces[index].box;
    plan_.begin_piece(index);
    if (!cutter_.cut(failed_box_, {.most_weight = request.most_weight, .steps_in_flight = 1})) return false;
  }
  // A window may be wider than what is written, and would then bring back old bytes over another piece's.
  for (std::size_t array = 0; array < job_.spec.arrays.size() && request.pieces.size() > 1; ++array) {
    const InferredArray& inferred = job_.inferred.arrays[array];
    const bool is_folded = inferred.is_merged && choices_.placements[array].is_whole;
    if (!inferred.is_written || is_folded || job_.spec.arrays[array].on_device) continue;
    std::vector<OwnedRegion> written;
    append_written(plan_, array, {0, plan_.slices().size()}, 0, written);
    if (!find_shared_bytes(std::move(written))) continue;
    overlapped_ = array;
    return false;
  }
  return true;
}

bool CutAttempt::cut() {
  if (job_.request.pieces.empty() ? cut_range() : cut_pieces()) return true;
  const std::optional<Overlap>& overlap = cutter_.last_obstacle().overlap;
  if (!overlapped_ && overlap) overlapped_ = overlap->array;
  return false;
}

LaunchPlan CutAttempt::take_plan() {
  return {.plan = std::move(plan_), .placements = choices_.placements, .is_packed = choices_.packs};
}

std::vector<std::uint64_t> CutAttempt::misfit_bytes() const {
  std::vector<std::uint64_t> bytes(job_.spec.arrays.size());
  const std::span<const Window> misfit = cutter_.last_obstacle().misfit;
  for (std::size_t part = 0; part < misfit.size(); ++part)
    bytes[plan_.owner_of(part)] += misfit[part].device_bytes;
  return bytes;
}

CutFailure CutAttempt::explain_by_samples() {
  constexpr std::uint64_t most_samples = 4096;
  const Extents granule = range_.fine_granule.value_or(range_.granule);
  Extents counts;
  for (std::size_t d = 0; d < 3; ++d) counts[d] = divide_up(failed_box_[d].size(), granule[d]);
  const std::uint64_t step_count = counts[0] * counts[1] * counts[2];
  CutFailure failure{.array_bytes = std::vector<std::uint64_t>(range_.arrays.size())};
  // An odd stride does not keep to a few columns of a range whose width is a power of two.
  const std::uint64_t stride = step_count / most_samples | 1U;
  for (std::uint64_t sample = 0; sample < step_count + stride - 1 && stride > 8 && !range_.ragged_dimension;
       sample += stride) {
    Box box = failed_box_;
    std::uint64_t rest = std::min(sample, step_count - 1);
    for (std::size_t d = 0; d < 3; rest /= counts[d++]) {
      box[d].begin += rest % counts[d] * granule[d];
      box[d].end = std::min(box[d].end, saturating_add(box[d].begin, granule[d]));
    }
    windows_.find(box);
    failure.least.cover(windows_.need());
    for (std::size_t part = 0; part < range_.arrays.size(); ++part)
      failure.array_bytes[part] = std::max(failure.array_bytes[part], windows_.found()[part].device_bytes);
  }
  return failure;
}

CutFailure CutAttempt::explain() {
  CutFailure failure = explain_by_samples();
  std::vector<Window> largest;
  largest.reserve(failure.array_bytes.size());
  for (const std::uint64_t bytes : failure.array_bytes) largest.push_back({.device_bytes = bytes});
  if (windows_.admits(largest, unlimited)) failure = cutter_.explain(failed_box_);
  for (std::size_t part = job_.spec.arrays.size(); part < failure.array_bytes.size(); ++part)
    failure.array_bytes[plan_.owner_of(part)] += failure.array_bytes[part];
  failure.array_bytes.resize(job_.spec.arrays.size());
  return failure;
}

}  // namespace clfit::plan
