// Works out where a launch may be cut, whatever the budget.
#include <fmt/format.h>

#include <algorithm>
#include <numeric>

#include "base/error.hpp"
#include "model/index.hpp"
#include "plan/launch/windows.hpp"

namespace clfit::plan {
namespace {

using detail::Term;

/// Widens the granules so that every rounded-down quotient in `index` steps only between slices.
void respect_divisors(const LaunchSpec& spec, const Index& index, std::uint64_t divisor, Extents& granule) {
  for (const Term& term : terms_of(index)) {
    const std::uint64_t period =
        divisor / std::gcd(divisor, static_cast<std::uint64_t>(std::abs(term.factor)));
    if (term.kind == Term::Kind::id) {
      const std::size_t d = term.id.dimension;
      const std::uint64_t items = saturating_multiply(period, term.id.of_group ? spec.local[d] : 1);
      granule[d] = saturating_multiply(granule[d] / std::gcd(granule[d], items), items);
    } else {
      respect_divisors(spec, *term.inner,
                       term.kind == Term::Kind::quotient ? saturating_multiply(period, term.divisor) : 1,
                       granule);
    }
  }
}

unsigned dimensions_in(const std::optional<Index>& index) {
  const Subscript alone = index ? between(*index, 0) : Subscript();
  return dimensions_used({&alone, 1});
}

/// Says why a kernel whose ids start at zero would index this window wrongly, or returns an empty string.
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

void forbid_unsafe_rebasing(const LaunchSpec& spec, std::array<std::string, 3>& uncuttable) {
  for (const KernelArray& array : spec.arrays) {
    for (const Subscript& subscript : array.window) {
      const unsigned used = dimensions_used({&subscript, 1});
      const std::string obstacle = array.on_device ? "is of a device array, which cannot start at the slice"
                                                   : obstacle_to_rebasing(subscript);
      for (std::size_t d = 0; d < spec.dimensions && !obstacle.empty(); ++d) {
        if ((used >> d & 1U) == 0) continue;
        uncuttable[d] = fmt::format("the window {} {}, and in rebased mode each slice's ids start at zero",
                                    describe_window(array.name, array.window), obstacle);
      }
    }
  }
}

}  // namespace

std::array<std::string, 3> set_cut_rules(const LaunchSpec& spec, RangeSpec& range) {
  std::array<std::string, 3> uncuttable = spec.uncuttable;
  if (spec.rebased) forbid_unsafe_rebasing(spec, uncuttable);
  Extents fine{1, 1, 1};
  for (const KernelArray& array : spec.arrays) {
    for (const Subscript& subscript : array.window) {
      const bool needs_exact_steps = spec.rebased || is_downloaded(array.access);
      if (subscript.begin && needs_exact_steps) respect_divisors(spec, *subscript.begin, 1, fine);
    }
    for_each_term(array.window, [&](const Term& term) {
      if (term.kind != Term::Kind::entry) return;
      for (std::size_t d = 0; d < spec.dimensions; ++d) {
        if ((dimensions_in(*term.inner) >> d & 1U) != 0)
          range.ragged_dimension = std::max(d, range.ragged_dimension.value_or(0));
      }
    });
  }
  for (std::size_t d = 0; d < spec.dimensions; ++d) {
    std::uint64_t& granule = fine[d];
    if (spec.rebased && spec.offset[d] > 0 && (!uncuttable[d].empty() || spec.offset[d] % granule != 0)) {
      refuse(FindingId::bad_window,
             fmt::format("the range starts at {} = {}, but {}.", dimension_names.at(d), spec.offset[d],
                         uncuttable[d].empty()
                             ? fmt::format("a rebased slice must start at a multiple of {}", granule)
                             : uncuttable[d]),
             "leave the offset out, or run the kernel from source with true ids.");
    }
    if (!uncuttable[d].empty()) granule = spec.global[d];
    range.granule[d] = saturating_multiply(granule / std::gcd(granule, spec.local[d]), spec.local[d]);
    // The ids of a rebased kernel may well be ints.
    if (spec.rebased && spec.global[d] >> 31U != 0) range.longest[d] = std::uint64_t{1} << 30U;
  }
  if (!spec.may_split_groups) return uncuttable;
  range.fine_granule = fine;
  // Verification wants seams even in a range of one group.
  if (spec.margin_bytes > 0) range.granule = fine;
  return uncuttable;
}

}  // namespace clfit::plan
