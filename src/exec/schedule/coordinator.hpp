// Where a job's pieces come from and its progress goes, when other processes or runs have a share in it.
#pragma once

#include <algorithm>
#include <cstddef>
#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "clfit/report.hpp"
#include "exec/job_description.hpp"
#include "model/piece.hpp"

namespace clfit::exec {

/// Writes bytes of an output array to their place.
using Store = std::function<void(std::byte* to, std::span<const std::byte> from)>;
inline void store_in_memory(std::byte* to, std::span<const std::byte> from) { std::ranges::copy(from, to); }

/// What a coordinator may ask of the job, on the thread that calls it.
struct CoordinatorClient {
  std::function<Partition()> propose_partition;
  /// Puts a window in its array, through `store`. A partial one is folded into it in memory.
  std::function<void(const Output& output, const Store& store)> deliver;
  /// Gets the number of pieces that any rank or earlier run has finished.
  std::function<void(std::size_t finished_pieces)> note_progress;
};

/// Called only from the thread that started the job: open(), then the others, then close().
class PieceCoordinator {
 public:
  struct Claim {
    std::vector<std::size_t> pieces;
    bool is_last = false;  ///< No later claim will get a piece.
  };

  virtual ~PieceCoordinator() = default;

  [[nodiscard]] virtual std::size_t process_count() const = 0;
  /// Whether finished pieces outlive the run.
  [[nodiscard]] virtual bool is_resumable() const = 0;

  /// Comes before open(). It throws in every process if they were not all given the same job.
  virtual void require_same_job(const std::function<void(JobDescription&)>& describe) = 0;
  virtual Partition open(CoordinatorClient client) = 0;
  /// Returns pieces that only this process is to run. A device that is still busy may get none yet.
  virtual Claim claim(bool is_idle) = 0;
  /// Delivers a claimed piece's outputs.
  virtual void finish(std::size_t piece, std::vector<Output> outputs) = 0;
  /// Answers other processes. Throws if one has failed.
  virtual void serve() = 0;
  /// Returns when every piece is delivered, and makes `report` the whole job's. Others may make up for
  /// this process's `failure`; if not, or if one of them failed, it throws.
  virtual void close(Report& report, const std::optional<Error>& failure) = 0;
};

}  // namespace clfit::exec
