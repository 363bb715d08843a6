// An engine for one of several ranks.
#pragma once

#include <memory>

#include "clfit/engine.hpp"
#include "cluster/rank_channel.hpp"

namespace clfit::cluster {

/// Opens this rank's share of the machine's devices. A selector that matches several gives each rank one, in
/// turn; a list, or "all", is divided among the ranks. The ranks then share the engine's jobs.
Engine open_rank_engine(const std::shared_ptr<RankChannel>& channel, EngineOptions options);

}  // namespace clfit::cluster
