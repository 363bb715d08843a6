// Makes sure that ranks which are to share a job were given the same one.
#pragma once

#include <string>
#include <utility>
#include <vector>

#include "cluster/rank_channel.hpp"

namespace clfit::cluster {

/// Every rank calls it with the names and values of what decides its results. If any rank's differ from the
/// first's, all throw the same error, which names the difference.
void require_same_job(RankChannel& channel,
                      const std::vector<std::pair<std::string, std::string>>& description);

}  // namespace clfit::cluster
