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

}  // namespace clfit::cluster
