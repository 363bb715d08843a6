#include "exec/schedule/partition.hpp"

#include <algorithm>

#include "base/bytes.hpp"

namespace clfit::exec {
namespace {

std::uint64_t weight_of(std::span<const Piece> pieces) {
  std::uint64_t weight = 0;
  for (const Piece& piece : pieces) weight = saturating_add(weight, piece.weight);
  return weight;
}

/// Each piece moves a merged array both ways, which should not outweigh the rest of the job's transfers.
std::uint64_t most_pieces_for_merging(const PlannedJob& whole) {
  std::uint64_t merged_bytes = 0;
  std::uint64_t other_bytes = 64_MiB;
  for (std::size_t array = 0; array < whole.bindings.size(); ++array)
    (whole.bindings[array].fold ? merged_bytes : other_bytes) += whole.plan.fresh_bytes(array);
  return merged_bytes == 0 ? unlimited : std::max<std::uint64_t>(other_bytes / merged_bytes / 2, 8);
}

/// Cuts the pieces from `first` on.
void divide_from(const Engine& engine, Operation& operation, std::size_t first, std::uint64_t most_weight,
                 std::vector<Piece>& pieces) {
  const auto tail = std::span(pieces).subspan(first);
  if (std::ranges::none_of(tail, [&](const Piece& piece) { return piece.weight > most_weight; })) return;
  try {
    const PlannedJob divided = operation.plan(engine, {tail, most_weight, true});
    if (divided.plan.moves_reduction_order()) return;
    pieces.resize(first);
    for (const plan::Slice& slice : divided.plan.slices()) pieces.push_back(slice.part);
  } catch (const Error& error) {
    // Smaller pieces may write each other's bytes where these do not.
    if (error.finding().id != FindingId::does_not_fit) throw;
  }
}

}  // namespace

std::uint64_t most_slice_weight_for(const EngineOptions& options, const JobOptions& job_options,
                                    const PlannedJob& whole, const Partition& partition) {
  // Under a limit on launches, each of the first launches does this fraction of the job, until their time is
  // known.
  constexpr std::uint64_t first_launches_in_job = 1024;
  const bool limits_launches = options.max_launch_seconds > 0;
  if (!limits_launches && (!whole.is_cut_to_stop(job_options) || whole.unsplittable_reason.empty()))
    return unlimited;
  return std::max(weight_of(partition.pieces) / (limits_launches ? first_launches_in_job : fine_piece_count),
                  whole.least_weight_limit());
}

Partition partition_job(const Engine& engine, Operation& operation, const PlannedJob& whole,
                        std::size_t first_slice, const PartitionGoal& goal) {
  Partition partition{engine.device().name};
  std::vector<Piece>& pieces = partition.pieces;
  for (const plan::Slice& slice : std::span(whole.plan.slices()).subspan(first_slice))
    pieces.push_back(slice.part);
  if (pieces.empty()) return partition;
  const std::uint64_t total_weight = weight_of(pieces);
  const std::uint64_t most_pieces = most_pieces_for_merging(whole);
  if (!whole.unsplittable_reason.empty() || most_pieces != unlimited) {
    for (const Piece& piece : pieces) pieces.front().box = plan::hull_of(pieces.front().box, piece.box);
    pieces = {{pieces.front().box, total_weight}};
  }
  if (!whole.unsplittable_reason.empty()) return partition;

  const std::uint64_t lightest = std::max(whole.least_weight_limit(), divide_up(total_weight, most_pieces));
  std::uint64_t most_weight = std::min(divide_up(total_weight, goal.piece_count), goal.most_weight);
  divide_from(engine, operation, 0, std::max(most_weight, lightest), pieces);

  // The pieces in the last eighth of the job are cut into quarters. Those in the last quarter of that are
  // quartered again, and so once more. Devices then finish at nearly the same time.
  std::uint64_t tail_weight = total_weight / 8;
  for (int level = 0; goal.shrinks_tail && level < 3 && most_weight > lightest; ++level, tail_weight /= 4) {
    std::size_t first = pieces.size() - 1;
    for (std::uint64_t weight = pieces.back().weight; first > 0 && weight < tail_weight;)
      weight += pieces[--first].weight;
    most_weight = divide_up(most_weight, 4);
    divide_from(engine, operation, first, std::max(most_weight, lightest), pieces);
  }
  return partition;
}

}  // namespace clfit::exec
