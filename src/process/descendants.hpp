// Finds the descendants of a process.
#pragma once

#include <sys/types.h>

#include <set>
#include <vector>

namespace clfit::process {

/// Lists the running descendants of `ancestor`, except those in `left_out` and their own descendants.
std::vector<pid_t> running_descendants(pid_t ancestor, const std::set<pid_t>& left_out = {});

}  // namespace clfit::process
