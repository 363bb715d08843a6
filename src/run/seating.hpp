// Which of an engine's devices take part in a job, and from when.
#pragma once

#include <vector>

#include "run/crew.hpp"

namespace clfit::run {

/// The engine's devices that may run the job, in its order. The caller holds the first one's mutex.
std::vector<Crew::Seat> seats_for(const Engine& engine, const Job& whole);

}  // namespace clfit::run
