#include "checkpoint/job_identity.hpp"

#include <algorithm>

#include "cluster/same_job.hpp"
#include "io/file/watch.hpp"

namespace clfit::checkpoint {

HashedJob hash_job(const exec::JobDescription& description) {
  HashedJob job;
  for (const exec::JobDescription::Entry& entry : description.entries) {
    const std::size_t index = job.identity.size();
    if (entry.is_content)
      job.inputs.push_back({entry.follows_shape ? index - 1 : index, index, entry.bytes.size_bytes(),
                            entry.hash(exec::Padding::hashed)});
    job.identity.emplace_back(entry.name,
                              entry.is_content ? exec::describe_hash(job.inputs.back().hash) : entry.value);
  }
  return job;
}

void compare_ranks(cluster::RankChannel& ranks, exec::JobDescription description) {
  if (ranks.rank_count() == 1) return;
  const std::vector<std::string> files = ranks.gather(io::describe_watched_files().value_or(""));
  const auto is_as_first = [&](const std::string& own) { return !own.empty() && own == files.front(); };
  if (ranks.from_first(std::ranges::all_of(files, is_as_first) ? "same" : "other") == "same")
    std::erase_if(description.entries,
                  [](const exec::JobDescription::Entry& entry) { return entry.follows_shape; });
  cluster::require_same_job(ranks, description.texts(exec::Padding::ignored));
}

}  // namespace clfit::checkpoint
