// A process that mpirun or srun started beside others, for a program that does not link MPI itself.
// A program that does uses clfit/mpi.hpp.
#pragma once

#include <cstddef>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>

#include "clfit/engine.hpp"
#include "clfit/error.hpp"

namespace clfit {

namespace detail {
struct RanksState;
}

/// The processes that share a job. Every rank makes the same calls in the same order.
class Ranks {
 public:
  /// Makes a group whose only rank is this process.
  Ranks();
  /// Starts MPI if a launcher started several processes and $CLFIT_MPI is not 0. `module_folder` is lib/clfit
  /// in the prefix where clfit is installed.
  static Ranks join(const std::filesystem::path& module_folder);

  [[nodiscard]] std::size_t count() const;
  [[nodiscard]] bool is_first() const;
  /// An engine whose jobs the ranks share. Those of one machine spread over its devices.
  [[nodiscard]] Engine open_engine(const EngineOptions& options) const;
  /// Returns the first rank's `text` on every rank.
  [[nodiscard]] std::string from_first(std::string text) const;

  /// Each rank's last message to the others, with its failure if it had one. Returns the first failure of
  /// any.
  [[nodiscard]] std::optional<Error> leave(const std::optional<Error>& failure) const;
  /// Ends MPI. Print errors before this, since a launcher kills every rank once one has exited with a
  /// failure.
  void end() const;

 private:
  std::shared_ptr<detail::RanksState> state_;
};

}  // namespace clfit
