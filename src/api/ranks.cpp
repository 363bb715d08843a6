#include "clfit/ranks.hpp"

#include <dlfcn.h>
#include <fmt/format.h>

#include <cstdlib>
#include <utility>

#include "base/error.hpp"
#include "cluster/rank_coordinator.hpp"

namespace clfit {

struct detail::RanksState {
  std::shared_ptr<cluster::RankChannel> channel = std::make_shared<cluster::RankChannel>();
  void (*end_mpi)() = nullptr;
};

namespace {

/// Reads the variables of Open MPI, other MPIs and Slurm's srun. A batch script's own commands have none of
/// them.
long launched_process_count() {
  const char* wanted = std::getenv("CLFIT_MPI");
  if (wanted != nullptr && std::string_view(wanted) == "0") return 1;
  for (const char* variable : {"OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "SLURM_STEP_NUM_TASKS"}) {
    if (const char* text = std::getenv(variable)) return std::strtol(text, nullptr, 10);
  }
  return 1;
}

}  // namespace

Ranks::Ranks() : state_(std::make_shared<detail::RanksState>()) {}

Ranks Ranks::join(const std::filesystem::path& module_folder) {
  Ranks ranks;
  const long count = launched_process_count();
  if (count <= 1) return ranks;
  const std::string alone = "set CLFIT_MPI=0 if each process is to run a job of its own.";
  // Open MPI's own plugins need its symbols to be global.
  void* plugin = ::dlopen((module_folder / "libclfit_mpi_plugin.so").c_str(), RTLD_NOW | RTLD_GLOBAL);
  if (plugin == nullptr) {
    refuse(FindingId::left_out,
           fmt::format("clfit was started as {} processes, but cannot use MPI: {}.", count, ::dlerror()),
           "install Open MPI with its development files and build clfit again; or " + alone);
  }
  using Start = detail::Communicator* (*)();
  std::unique_ptr<detail::Communicator> communicator(
      reinterpret_cast<Start>(::dlsym(plugin, "clfit_start_mpi"))());
  *ranks.state_ = {std::make_shared<cluster::RankChannel>(std::move(communicator)),
                   reinterpret_cast<void (*)()>(::dlsym(plugin, "clfit_end_mpi"))};
  if (ranks.count() == 1) {
    ranks.end();
    refuse(FindingId::usage,
           fmt::format("clfit was started as {} processes, but MPI finds each alone.", count),
           "start it with the mpirun of the MPI that clfit was built with, or with srun --mpi=pmix; or " +
               alone);
  }
  return ranks;
}

std::size_t Ranks::count() const { return state_->channel->rank_count(); }

bool Ranks::is_first() const { return state_->channel->is_first(); }

Engine Ranks::open_engine(const EngineOptions& options) const {
  return cluster::open_rank_engine(state_->channel, options);
}

std::string Ranks::from_first(std::string text) const { return state_->channel->from_first(std::move(text)); }

std::optional<Error> Ranks::leave(const std::optional<Error>& failure) const {
  return state_->channel->leave(failure);
}

void Ranks::end() const {
  if (state_->end_mpi != nullptr) state_->end_mpi();
}

}  // namespace clfit
