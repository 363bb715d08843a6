// What a job with output files is compared by: among ranks, and with the journal of an earlier run.
#pragma once

#include <vector>

#include "checkpoint/past_run.hpp"
#include "cluster/rank_channel.hpp"
#include "exec/job_description.hpp"

namespace clfit::checkpoint {

struct HashedJob {
  JobIdentity identity;
  std::vector<InputContent> inputs;
};

/// Reads every array of the description once.
HashedJob hash_job(const exec::JobDescription& description);

/// Every rank calls it. It refuses ranks whose jobs differ. If they all read the very same files, it takes
/// their arrays to be equal, so that no rank needs to read more than its windows.
void compare_ranks(cluster::RankChannel& ranks, exec::JobDescription description);

}  // namespace clfit::checkpoint
