#include "plan/launch/cuts.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>

#include "base/error.hpp"
#include "model/index.hpp"

namespace clfit::plan {
namespace {

using detail::Term;

/// Widens the granules so that every rounded-down quotient in `index` steps only between slices.
void respect_divisors(const LaunchSpec& job, const Index& index, std::uint64_t divisor, Extents& granule) {
  for (const Term& term : index.terms()) {
    const std::uint64_t period =
        divisor / std::gcd(divisor, static_cast<std::uint64_t>(std::abs(term.factor)));
    if (term.kind == Term::Kind::id) {
      const std::size_t d = term.id.dimension;
      const std::uint64_t items = saturating_multiply(period, term.id.of_group ? job.local[d] : 1);
      granule[d] = saturating_multiply(granule[d] / std::gcd(granule[d], items), items);
    } else {
      respect_divisors(job, *term.inner,
                       term.kind == Term::Kind::quotient ? saturating_multiply(period, term.divisor) : 1,
                       granule);
    }
  }
}

unsigned dimensions_in(const std::optional<Index>& index) {
  const Subscript alone = index ? between(*index, 0) : Subscript();
  return dimensions_used({&alone, 1});
}

/// Why a kernel whose ids start at zero could not find its way in this window; empty if it can.
std::string obstacle_to_rebasing(const Subscript& subscript) {
  if (dimensions_in(subscript.begin) != dimensions_in(subscript.end))
    return "has a bound that does not move with the ids";
  bool runs_backwards = false;
  bool reaches_back = subscript.begin && subscript.begin->constant() < 0;
  for_each_term({&subscript, 1}, [&](const Term& term) {
    runs_backwards |= term.factor < 0;
    reaches_back |= term.inner && term.inner->constant() < 0;
  });
  return runs_backwards ? "runs backwards" : reaches_back ? "reaches back before the slice's first id" : "";
}

void forbid_unsafe_rebasing(const LaunchSpec& job, CutRules& rules) {
  for (const KernelArray& array : job.arrays) {
    for (const Subscript& subscript : array.window) {
      const unsigned used = dimensions_used({&subscript, 1});
      const std::string obstacle = array.on_device ? "is of a device array, which cannot start at the slice"
                                                   : obstacle_to_rebasing(subscript);
      for (std::size_t d = 0; d < job.dimensions && !obstacle.empty(); ++d) {
        if ((used >> d & 1U) == 0) continue;
        rules.uncuttable[d] =
            fmt::format("the window {} {}, and in rebased mode each slice's ids start at zero",
                        describe_window(array.name, array.window), obstacle);
      }
    }
  }
}

}  // namespace

CutRules cut_rules(const LaunchSpec& job, bool splits_groups) {
  CutRules rules{.uncuttable = job.uncuttable};
  if (job.rebased) forbid_unsafe_rebasing(job, rules);
  unsigned in_every_output = 7;
  for (const KernelArray& array : job.arrays) {
    const unsigned used = dimensions_used(array.window);
    if (is_downloaded(array.access) && !array.on_device && used != 0) in_every_output &= used;
    for (const Subscript& subscript : array.window) {
      const bool needs_exact_steps = job.rebased || is_downloaded(array.access);
      if (subscript.begin && needs_exact_steps) respect_divisors(job, *subscript.begin, 1, rules.granule);
    }
    for_each_term(array.window, [&](const Term& term) {
      if (term.kind != Term::Kind::entry) return;
      for (std::size_t d = 0; d < job.dimensions; ++d) {
        if ((dimensions_in(*term.inner) >> d & 1U) != 0)
          rules.ragged_dimension = std::max(d, rules.ragged_dimension.value_or(0));
      }
    });
  }
  for (std::size_t d = 0; d < job.dimensions; ++d) {
    std::uint64_t& granule = rules.granule[d];
    if (job.rebased && job.offset[d] > 0 && (!rules.uncuttable[d].empty() || job.offset[d] % granule != 0)) {
      refuse(FindingId::bad_window,
             fmt::format("the range starts at {} = {}, but {}.", dimension_names.at(d), job.offset[d],
                         rules.uncuttable[d].empty()
                             ? fmt::format("a rebased slice must start at a multiple of {}", granule)
                             : rules.uncuttable[d]),
             "leave the offset out, or run the kernel from source with true ids.");
    }
    if (!splits_groups)
      granule = saturating_multiply(granule / std::gcd(granule, job.local[d]), job.local[d]);
    granule = rules.uncuttable[d].empty() ? std::min(granule, job.global[d]) : job.global[d];
  }
  // Slices that share a window of an output must follow one another, so that it stays on the device.
  std::stable_partition(rules.order.begin(), rules.order.end(),
                        [&](std::size_t d) { return (in_every_output >> d & 1U) == 0; });
  return rules;
}

}  // namespace clfit::plan
