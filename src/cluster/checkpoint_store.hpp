// Where the results of a shared job are kept, outside any process's memory.
#pragma once

#include <cstddef>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "model/piece.hpp"

namespace clfit::cluster {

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

  // On the first rank.

  /// Leaves the outputs as the unfinished pieces expect them.
  virtual std::optional<Checkpoint> restore() = 0;
  /// If there was no past.
  virtual void begin(const Partition& partition) = 0;
  virtual void record(std::size_t piece, std::string_view ranges, std::span<const Output> partials) = 0;

  // On every rank.

  /// `to` lies in one of the job's outputs.
  virtual void store(std::byte* to, std::span<const std::byte> from) = 0;
  /// Makes the bytes stored since the last call visible to other machines, and returns what a later run needs
  /// in order to trust them.
  virtual std::string take_written_ranges() = 0;

  /// On each rank but the first, after its last piece. Throws if its results cannot be trusted.
  virtual void end_share() = 0;
};

}  // namespace clfit::cluster
