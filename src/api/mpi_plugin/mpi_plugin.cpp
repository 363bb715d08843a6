// Starts and ends MPI for Ranks. It cannot call the library, because the program that loads it exports
// nothing.
#include <cstdio>

#include "clfit/mpi.hpp"

/// The caller owns the result.
extern "C" clfit::detail::Communicator* clfit_start_mpi() {
  int provided = 0;
  MPI_Init_thread(nullptr, nullptr, MPI_THREAD_FUNNELED, &provided);
  if (provided < MPI_THREAD_FUNNELED) {
    std::fputs(
        "error[left-out]: this MPI allows no threads, and clfit runs each device on one.\n"
        "  fix: use an MPI that provides MPI_THREAD_FUNNELED, or set CLFIT_MPI=0.\n",
        stderr);
    MPI_Abort(MPI_COMM_WORLD, 2);
  }
  MPI_Comm copy = MPI_COMM_NULL;
  MPI_Comm_dup(MPI_COMM_WORLD, &copy);
  return new clfit::detail::MpiCommunicator(copy);
}

extern "C" void clfit_end_mpi() { MPI_Finalize(); }
