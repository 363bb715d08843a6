#include "cluster/same_job.hpp"

#include <fmt/format.h>

#include "base/error.hpp"
#include "cluster/wire.hpp"

namespace clfit::cluster {
namespace {

/// Describes the first difference between a rank and the first rank. It is empty if there is none.
std::string first_difference(const std::vector<std::string>& descriptions) {
  for (std::size_t rank = 1; rank < descriptions.size(); ++rank) {
    if (descriptions[rank] == descriptions.front()) continue;
    WireReader first(descriptions.front());
    WireReader other(descriptions[rank]);
    while (!first.at_end() && !other.at_end()) {
      const std::string_view name = first.text();
      if (other.text() != name) break;
      const std::string_view value = first.text();
      if (const std::string_view other_value = other.text(); other_value != value)
        return fmt::format("{} is {} on rank 0, and {} on rank {}", name, value, other_value, rank);
    }
    return fmt::format("rank {} has other arguments than rank 0", rank);
  }
  return {};
}

}  // namespace

void require_same_job(RankChannel& channel,
                      const std::vector<std::pair<std::string, std::string>>& description) {
  WireWriter own;
  for (const auto& [name, value] : description) own.text(name).text(value);
  const std::string difference = channel.from_first(first_difference(channel.gather(own.take())));
  if (difference.empty()) return;
  refuse(FindingId::ranks_differ, fmt::format("the ranks share one job, but {}.", difference),
         "give every rank the same kernel, options and inputs.");
}

}  // namespace clfit::cluster
