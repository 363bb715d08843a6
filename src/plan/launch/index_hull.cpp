#include "plan/launch/index_hull.hpp"

#include <algorithm>

#include "model/index.hpp"

namespace clfit::plan {
namespace {

using detail::Term;

constexpr std::int64_t farthest = (std::int64_t{1} << 62) - 1;

std::int64_t saturated(std::int64_t value) { return std::clamp(value, -farthest, farthest); }

std::int64_t divide_down(std::int64_t value, std::int64_t divisor) {
  return value / divisor - (value % divisor < 0 ? 1 : 0);
}

}  // namespace

std::int64_t add_scaled(std::int64_t sum, std::int64_t value, std::int64_t factor) {
  std::int64_t product = 0;
  if (__builtin_mul_overflow(value, factor, &product))
    product = (value < 0) == (factor < 0) ? farthest : -farthest;
  return saturated(sum + saturated(product));
}

Bounds IdBounds::of(Id id) const {
  const std::size_t d = id.dimension;
  if (spec_ == nullptr || d >= spec_->dimensions) return {};
  const auto id_of = [&](std::uint64_t item) {
    return static_cast<std::int64_t>(id.of_group ? (item - spec_->offset[d]) / spec_->local[d] : item);
  };
  return {id_of(box_[d].begin), id_of(box_[d].end - 1)};
}

HullFinder::HullFinder(const LaunchSpec& spec) {
  for (const KernelArray& array : spec.arrays) {
    for_each_term(array.window, [&](const Term& term) {
      const auto is_known = [&](const auto& known) { return known.first == term.table; };
      if (term.kind != Term::Kind::entry || std::any_of(is_sorted_.begin(), is_sorted_.end(), is_known))
        return;
      std::size_t position = 1;
      while (position < term.table.size &&
             table_value(term.table, position - 1) <= table_value(term.table, position))
        ++position;
      is_sorted_.emplace_back(term.table, position >= term.table.size);
    });
  }
}

Bounds HullFinder::of(const Term& term, const IdBounds& ids) const {
  if (term.kind == Term::Kind::id) return ids.of(term.id);
  const Bounds inner = of(*term.inner, ids);
  if (term.kind == Term::Kind::quotient)
    return {divide_down(inner.low, term.divisor), divide_down(inner.high, term.divisor)};

  const auto last_position = static_cast<std::int64_t>(term.table.size - 1);
  const std::size_t first = std::clamp<std::int64_t>(inner.low, 0, last_position);
  const std::size_t last = std::clamp<std::int64_t>(inner.high, 0, last_position);
  Bounds entries{table_value(term.table, first), table_value(term.table, last)};
  if (std::find(is_sorted_.begin(), is_sorted_.end(), std::pair{term.table, true}) != is_sorted_.end())
    return entries;
  for (std::size_t position = first; position <= last; ++position) {
    const std::int64_t value = table_value(term.table, position);
    entries = {std::min(entries.low, value), std::max(entries.high, value)};
  }
  return entries;
}

Bounds HullFinder::of(const Index& index, const IdBounds& ids) const {
  Bounds sum{saturated(index.constant()), saturated(index.constant())};
  for (const Term& term : terms_of(index)) {
    Bounds part = of(term, ids);
    if (term.factor < 0) std::swap(part.low, part.high);
    sum = {add_scaled(sum.low, part.low, term.factor), add_scaled(sum.high, part.high, term.factor)};
  }
  return sum;
}

}  // namespace clfit::plan
