// From a job's plan to the pieces that are dealt out.
#pragma once

#include <cstddef>
#include <vector>

#include "exec/operation.hpp"

namespace clfit::exec {

/// Enough that little is lost when a run ends early, or waited for when it is stopped.
inline constexpr std::uint64_t fine_piece_count = 64;

struct PartitionGoal {
  /// So that there are at least this many, where the job allows.
  std::uint64_t piece_count = 1;
  /// Whether the last pieces are ever smaller. They measure devices at the start, and even them out at the
  /// end.
  bool shrinks_tail = false;
  /// Heavier pieces are cut too, where the job allows.
  std::uint64_t most_weight = unlimited;
};

/// The slices of `whole` from `first_slice` on, cut further as far as that keeps the device busy. `whole` is
/// the work's plan for the engine's first device, whose mutex the caller holds.
Partition partition_job(const Engine& engine, Operation& operation, const PlannedJob& whole,
                        std::size_t first_slice, const PartitionGoal& goal);

std::uint64_t weight_of(std::span<const Piece> pieces);

/// The heaviest slice that a device should start with, so that launches are short or a job of one piece can
/// be stopped; `unlimited` if its pieces will do.
std::uint64_t most_slice_weight_for(const EngineOptions& options, const JobOptions& job_options,
                                    const PlannedJob& whole, const Partition& partition);

}  // namespace clfit::exec
