// The command as one of several ranks, under mpirun or srun.
#pragma once

#include "clfit/ranks.hpp"

namespace clfit::cli {

/// This process alone, until a command that runs a job has joined the others.
inline Ranks& ranks() {
  static Ranks of_process;
  return of_process;
}

}  // namespace clfit::cli
