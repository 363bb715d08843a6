// Turns a job's plan into the pieces that devices and ranks are given.
#pragma once

#include <cstddef>
#include <cstdint>

#include "exec/operation.hpp"

namespace clfit::exec {

/// With this many pieces, a broken run loses little work, and a stopped job ends soon.
inline constexpr std::uint64_t fine_piece_count = 64;

struct PartitionGoal {
  /// The job is cut into at least this many pieces, if it allows that.
  std::uint64_t piece_count = 1;
  /// Makes the last pieces smaller and smaller, so that several devices finish together.
  bool shrinks_tail = false;
  /// Heavier pieces are cut too, where the job allows.
  std::uint64_t most_weight = unlimited;
};

/// The slices of `whole` from `first_slice` on, cut further as far as that keeps the device busy. `whole` is
/// the operation's plan for the engine's first device, whose mutex the caller holds.
Partition partition_job(const Engine& engine, Operation& operation, const PlannedJob& whole,
                        std::size_t first_slice, const PartitionGoal& goal);

/// The heaviest slice that a device should start with, so that launches are short or a job of one piece can
/// be stopped; `unlimited` if its pieces will do.
std::uint64_t most_slice_weight_for(const EngineOptions& options, const JobOptions& job_options,
                                    const PlannedJob& whole, const Partition& partition);

}  // namespace clfit::exec
