// Shares a job's pieces among ranks, and among runs. The first rank hands the pieces out, and runs some
// itself.
#pragma once

#include <memory>

#include "clfit/engine.hpp"
#include "cluster/checkpoint_store.hpp"
#include "cluster/rank_channel.hpp"
#include "exec/schedule/coordinator.hpp"

namespace clfit::cluster {

/// With a store, each rank writes its results there, and only the first gets merged outputs. Without one,
/// every rank ends with all results in its memory.
std::shared_ptr<exec::PieceCoordinator> make_rank_coordinator(const std::shared_ptr<RankChannel>& channel,
                                                              const std::shared_ptr<CheckpointStore>& store);

/// The ranks that share the engine's jobs, or this process alone.
std::shared_ptr<RankChannel> channel_of(const Engine& engine);

}  // namespace clfit::cluster
