#include "launch/source/output_shape.hpp"

#include <algorithm>

namespace clfit::launch {

bool writes_own_elements(const KernelAnalysis& analysis, const plan::LaunchSpec& spec,
                         std::span<const std::vector<std::byte>> values, std::size_t parameter,
                         std::uint64_t element_bytes) {
  if (std::ranges::count(spec.global, 0) > 0) return true;
  std::vector<std::span<const std::byte>> known(values.size());
  for (std::size_t index = 0; index < values.size(); ++index) {
    if (values[index].size() == analysis.sites.kernel->parameters[index]->type->size_bytes)
      known[index] = values[index];
  }
  frontend::LaunchSummary summary(analysis.summary, {spec.dimensions, spec.global, spec.local, spec.offset},
                                  known);
  bool writes_some = false;
  Footprint footprint;
  for (const std::uint64_t eighths : {0, 1, 3, 4, 7}) {
    Box item;
    std::uint64_t element = 0;
    for (std::size_t d = 3; d-- > 0;) {
      const std::uint64_t id =
          spec.offset[d] + std::min(divide_up(spec.global[d], 8) * eighths, spec.global[d] - 1);
      item[d] = {id, id + 1};
      element = element * (spec.offset[d] + spec.global[d]) + id;
    }
    summary.find(parameter, item, footprint);
    const auto begin_bytes = static_cast<std::int64_t>(element * element_bytes);
    for (const SiteRuns& site : footprint) {
      if (!site.writes) continue;
      if (!site.is_bounded || site.runs.begin_bytes < begin_bytes ||
          site.runs.end_bytes - begin_bytes > static_cast<std::int64_t>(element_bytes))
        return false;
      writes_some = true;
    }
  }
  return writes_some;
}

}  // namespace clfit::launch
