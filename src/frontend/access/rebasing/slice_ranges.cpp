// Bounds each integer in a rebased slice and in the uncut launch. A test such as i > 0 then has the same
// outcome in both, although i differs.
#include "frontend/access/rebasing/slice_values.hpp"

namespace clfit::frontend::symbolic {

Range SliceValues::range_of_variable(std::uint32_t variable, bool is_uncut) const {
  if (variable >= first_invariant) {
    const Expression& expression = graph_.expressions[variable - first_invariant];
    return expression.op == Op::trip ? Range{0, most_trips_[expression.index]} : any_value;
  }
  if (variable >= first_base) return any_value;
  if (variable >= first_count) return {0, launch_.shape.global[counts_[variable - first_count].first]};
  const std::size_t d = variable % 3;
  const Wide unit = unit_[d];
  const Wide lead_ids = is_cut(d) && !is_first(d) ? launch_.lead_ids[d] : 0;
  const Wide last_id = Wide{launch_.shape.global[d]} - 1;
  if (variable >= first_lead) return is_uncut ? Range{} : Range{lead_ids, lead_ids};
  if (variable >= first_local_id) return {0, unit - 1};
  if (variable >= first_distance) {
    const Wide group = launch_.keeps_groups ? std::max<Wide>(launch_.shape.local[d], 1) : 1;
    return is_uncut ? Range{} : Range{divide_upward(lead_ids, unit), last_id / group * group / unit};
  }
  // The test of a task's loop also sees the position after the last.
  return {is_uncut ? divide_upward(lead_ids, unit) : 0, (last_id + (launch_.is_task ? 1 : 0)) / unit};
}

SliceValues::Ranges SliceValues::ranges_of(const Polynomial& polynomial) const {
  constexpr Wide largest_factor = power_of_two(62);
  Ranges sums{};
  if (!polynomial.is_valid()) return {any_value, any_value};
  for (std::size_t run = 0; run < 2; ++run) {
    for (const auto& [monomial, coefficient] : polynomial.terms()) {
      const Range range = monomial.empty() ? Range{1, 1} : range_of_variable(monomial.front(), run == 1);
      if (monomial.size() > 1 || range.least < 0 ||
          (!monomial.empty() && magnitude(coefficient) > largest_factor))
        return {any_value, any_value};
      Range term = Range{range.least, std::min(range.greatest, largest_factor)}.scaled(coefficient);
      if (range.greatest > largest_factor)
        (coefficient > 0 ? term.greatest : term.least) = (coefficient > 0 ? 2 : -2) * any_value.greatest;
      if (!Range{-2 * any_value.greatest, 2 * any_value.greatest}.contains(term))
        return {any_value, any_value};
      sums[run] = sums[run].plus(term);
    }
  }
  return sums;
}

SliceValues::Ranges SliceValues::find_ranges(Id id) const {
  const Expression& expression = graph_.expressions[id];
  Ranges ranges =
      values_[id].known_bits == 0 ? ranges_of(values_[id].polynomial) : Ranges{any_value, any_value};
  for (std::size_t run = 0; run < 2; ++run) {
    const Range& a = ranges_[expression.a][run];
    const Range& b = ranges_[expression.b][run];
    Range range = any_value;
    if (expression.op == Op::add) range = a.plus(b);
    if (expression.op == Op::subtract) range = a.plus(b.scaled(-1));
    if (expression.op == Op::min) range = {std::min(a.least, b.least), std::min(a.greatest, b.greatest)};
    if (expression.op == Op::max) range = {std::max(a.least, b.least), std::max(a.greatest, b.greatest)};
    if (expression.op == Op::select) range = a.hull(b);
    if (expression.op == Op::load || expression.op == Op::wrap) range = expression.type.range();
    if (expression.op >= Op::wrap && expression.op <= Op::limited && expression.type.range().contains(a))
      range = a;
    ranges[run] = ranges[run].within(range);
    // An end that is far out stands for no end, so it must not come back within reach.
    if (ranges[run].least < any_value.least / 4) ranges[run].least = any_value.least;
    if (ranges[run].greatest > any_value.greatest / 4) ranges[run].greatest = any_value.greatest;
    if (ranges[run].empty()) ranges[run] = any_value;
  }
  return ranges;
}

SliceValues::Ranges SliceValues::ranges_of_difference(Id a, Id b) const {
  const bool is_exact = values_[a].known_bits == 0 && values_[b].known_bits == 0;
  Ranges ranges = is_exact ? ranges_of((*this)[a] - (*this)[b]) : Ranges{any_value, any_value};
  for (std::size_t run = 0; run < 2; ++run)
    ranges[run] = ranges[run].within(ranges_[a][run].plus(ranges_[b][run].scaled(-1)));
  return ranges;
}

std::optional<SliceValues::Value> SliceValues::decided(const Expression& expression) const {
  const Op op = expression.op;
  if (op != Op::less && op != Op::equal && op != Op::min && op != Op::max) return std::nullopt;
  const Ranges ranges = ranges_of_difference(expression.a, expression.b);
  const Range difference = ranges[0].hull(ranges[1]);
  if (op == Op::min || op == Op::max) {
    if (difference.least < 0 && difference.greatest > 0) return std::nullopt;
    return values_[(difference.greatest <= 0) == (op == Op::min) ? expression.a : expression.b];
  }
  if (difference.greatest < 0) return Value{Polynomial(op == Op::less ? 1 : 0)};
  if (difference.least >= (op == Op::less ? 0 : 1)) return Value{Polynomial(0)};
  return std::nullopt;
}

bool SliceValues::limit_trips() {
  bool has_changed = false;
  for (std::size_t index = 0; index < graph_.loops.size(); ++index) {
    const Loop& loop = graph_.loops[index];
    for (const Id condition : loop.repeats_if) {
      const bool is_negated = graph_.expressions[condition].op == Op::negation;
      const Expression& test = graph_.expressions[is_negated ? graph_.expressions[condition].a : condition];
      if (test.op != Op::less || values_[test.a].known_bits + values_[test.b].known_bits != 0) continue;
      // The loop repeats only while this is negative.
      Polynomial excess = (*this)[test.a] - (*this)[test.b];
      if (is_negated) excess = Polynomial(-1) - excess;
      const Polynomial trip = Polynomial::of(first_invariant + loop.trip);
      const Wide step = excess.coefficient_of(trip.terms().begin()->first);
      if (step <= 0 || !(excess - trip * step).is_constant()) continue;
      const Wide most = std::max<Wide>(divide_upward(-excess.constant(), step), 0);
      has_changed |= most < most_trips_[index];
      most_trips_[index] = std::min(most_trips_[index], most);
    }
  }
  return has_changed;
}

}  // namespace clfit::frontend::symbolic
