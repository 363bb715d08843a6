// The processes below this one.
#pragma once

#include <sys/types.h>

#include <set>
#include <vector>

namespace clfit::process {

/// The running descendants of this process, but for those in `left_out` and theirs.
std::vector<pid_t> running_descendants(const std::set<pid_t>& left_out = {});

}  // namespace clfit::process
