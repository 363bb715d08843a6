// Journals of 0.1.0 describe their job in the words of the command line.
#pragma once

#include "checkpoint/journal.hpp"

namespace clfit::checkpoint {

/// Rewrites such entries as the library describes the same job today. It leaves today's entries as they are.
void update_names(JobIdentity& identity);

}  // namespace clfit::checkpoint
