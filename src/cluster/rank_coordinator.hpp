// Shares a job's pieces among ranks, and among runs. The first rank hands the pieces out, and runs some
// itself.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "clfit/engine.hpp"
#include "cluster/rank_channel.hpp"
#include "exec/schedule/coordinator.hpp"

namespace clfit::cluster {

/// Keeps the results of a shared job outside any process's memory.
class CheckpointStore {
 public:
  /// What an earlier run left.
  struct Checkpoint {
    Partition partition;
    /// The pieces whose results are in place, each with its partial outputs.
    std::map<std::size_t, std::vector<Output>> finished;
  };

  virtual ~CheckpointStore() = default;

  [[nodiscard]] virtual bool is_resumable() const = 0;

  // Only the first rank calls these three.

  /// Returns what an earlier run finished, if anything, and resets the rest of each output to its initial
  /// contents.
  virtual std::optional<Checkpoint> restore() = 0;
  /// Starts a new checkpoint. It is called if restore() found none.
  virtual void begin(const Partition& partition) = 0;
  virtual void record(std::size_t piece, std::string_view ranges, std::span<const Output> partials) = 0;

  // Every rank calls these two.

  /// Writes results to their file. `to` lies in one of the job's outputs.
  virtual void store(std::byte* to, std::span<const std::byte> from) = 0;
  /// Makes the bytes stored since the last call visible to other machines, and returns what a later run needs
  /// in order to trust them.
  virtual std::string take_written_ranges() = 0;

  /// Each rank but the first calls this after its last piece. It throws if its results cannot be trusted.
  virtual void end_share() = 0;
};

/// Every rank calls it. If any rank's description differs from the first's, all throw the same error, which
/// names the difference.
void require_same_job(RankChannel& channel, const exec::JobDescription& description);

/// With a store, each rank writes its results there, and only the first gets merged outputs. Without one,
/// every rank ends with all results in its memory.
std::shared_ptr<exec::PieceCoordinator> make_rank_coordinator(const std::shared_ptr<RankChannel>& channel,
                                                              const std::shared_ptr<CheckpointStore>& store);

/// The ranks that share the engine's jobs, or this process alone.
std::shared_ptr<RankChannel> channel_of(const Engine& engine);

/// Opens this rank's share of the machine's devices. A selector that matches several gives each rank one, in
/// turn; a list, or "all", is divided among the ranks. The ranks then share the engine's jobs.
Engine open_rank_engine(const std::shared_ptr<RankChannel>& channel, EngineOptions options);

}  // namespace clfit::cluster
