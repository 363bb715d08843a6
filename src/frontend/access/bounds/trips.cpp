// Bounds the trips of a loop, and the variables that it carries, by induction over its trips.
#include "frontend/access/bounds/evaluator.hpp"

namespace clfit::frontend::symbolic {
namespace {

/// No device lives to see more.
constexpr Wide most_trips = power_of_two(62);

/// Moves the ends of `range` that `next` passes out to the next of a few limits.
Range widened(Range range, const Range& next, IntegerType type, Wide greatest_initial) {
  const Range widest = widest_range(type);
  for (const Wide limit : {Wide{1}, Wide{0}, Wide{-1}, type.range().least, widest.least}) {
    if (next.least < range.least) range.least = std::min(range.least, limit);
  }
  for (const Wide limit :
       {std::min(greatest_initial, type.range().greatest), type.range().greatest, widest.greatest}) {
    if (next.greatest > range.greatest) range.greatest = std::max(range.greatest, limit);
  }
  return range;
}

}  // namespace

void Evaluator::enter(const Loop& loop) {
  // All values that come out of a loop are those of one trip.
  if (value_positions_[loop.trip] != 0) return;
  const SymbolId trip = context_.add_symbol({.range = {0, most_trips},
                                             .kind = Symbol::Kind::free,
                                             .sources = graph_.expressions[loop.trip].sources});
  remember(loop.trip, Form::of(trip));
  bool is_exact = loop.is_counted;
  for (const Id condition : loop.repeats_if) is_exact &= bound_trips(loop, condition, trip);
  context_.is_exact &= is_exact;
  if (!loop.carried.empty()) bound_carried(loop);
}

/// Evaluates as if nothing wrapped that depends on the trip, and lists what that presumes.
Form Evaluator::linearize(Id id, const Loop& loop, Linearized& found) {
  const Expression& expression = graph_.expressions[id];
  if (expression.loop_depth < loop.depth || id == loop.trip) return evaluate(id);
  const Effort effort(*this);
  if (effort.is_spent()) return Form::any();
  if (expression.op == Op::wrap || expression.op == Op::checked || expression.op == Op::limited) {
    const Form form = linearize(expression.a, loop, found);
    if (form.coefficient_of(evaluate(loop.trip).begin()->symbol) != 0) {
      found.premises.push_back({form, expression.type.range()});
      return form;
    }
    if (context_.is_within(form, expression.type.range())) return form;
  } else if (expression.op == Op::add || expression.op == Op::subtract || expression.op == Op::multiply) {
    const Form a = linearize(expression.a, loop, found);
    const Form b = linearize(expression.b, loop, found);
    if (expression.op != Op::multiply) return a.plus(b, expression.op == Op::add ? 1 : -1);
    if (const Range range = context_.bounds(a); range.is_single()) return b.times(range.least);
    if (const Range range = context_.bounds(b); range.is_single()) return a.times(range.least);
  } else if (expression.op == Op::load && graph_.expressions[expression.a].loop_depth < loop.depth) {
    if (const Form known = evaluate(expression.a); !known.is_any()) return known;
  }
  Range range;
  {
    const Trial trial(*this);
    range = context_.bounds(evaluate(id));
  }
  const Form varying = opaque(range, expression);
  for (const Term& term : varying) found.varying.push_back(term.symbol);
  return varying;
}

/// Narrows the context to the trips whose predecessors all met the condition. Returns whether it is enough
/// for that that the trip itself meets it.
bool Evaluator::bound_trips(const Loop& loop, Id condition, SymbolId trip) {
  const Expression* test = &graph_.expressions[condition];
  if (test->loop_depth < loop.depth) {
    if (decide(condition) == Truth::no) context_.narrow(trip, {0, 0});
    return true;
  }
  const bool is_negated = test->op == Op::negation;
  if (is_negated) test = &graph_.expressions[test->a];
  const bool is_unequal = test->op == Op::equal && is_negated;
  if ((test->op != Op::less && !is_unequal) || (test->sources & context_[trip].sources) == 0) return false;

  // The loop goes on only if the excess is at most zero, and each trip adds `step` to the excess.
  Linearized found;
  const Form left = linearize(test->a, loop, found);
  Form excess = left.minus(linearize(test->b, loop, found));
  if (is_unequal ? excess.coefficient_of(trip) < 0 : is_negated) excess = excess.times(-1);
  const std::int64_t step = excess.coefficient_of(trip);
  if (step <= 0) return false;
  if (is_unequal) {
    const Form terms = context_.folded(excess);
    const auto is_multiple = [&](const Term& term) { return term.coefficient % step == 0; };
    if (!found.varying.empty() || terms.is_any() || terms.constant() % step != 0 ||
        !std::all_of(terms.begin(), terms.end(), is_multiple)) {
      return false;
    }
  }
  excess.shift(is_unequal ? step : is_negated ? 0 : 1);
  for (const SymbolId symbol : found.varying) {
    const Range range = context_[symbol].range;
    excess = excess.with(symbol, Form(excess.coefficient_of(symbol) > 0 ? range.least : range.greatest));
  }
  if (excess.is_any()) return false;

  // The premises must hold in the first trip, and in any trip that follows one that met the condition.
  std::vector<Range> ranges;
  Wide greatest_excess = step;
  Wide last_trip = 0;
  {
    const Trial trial(*this);
    context_.narrow(trip, {0, 0});
    for (const Premise& premise : found.premises) ranges.push_back(context_.bounds(premise.form));
    greatest_excess = std::max(greatest_excess, context_.bounds(excess).greatest);
  }
  if (is_unequal && greatest_excess > step) return false;
  if (const Trial trial(*this);
      context_.narrow(trip, {1, most_trips}) && context_.constrain(excess, {-infinity, step})) {
    for (std::size_t i = 0; i < ranges.size(); ++i)
      ranges[i] = ranges[i].hull(context_.bounds(found.premises[i].form));
    last_trip = context_[trip].range.greatest;
  }
  for (std::size_t i = 0; i < ranges.size(); ++i) {
    if (!found.premises[i].range.contains(ranges[i])) return false;
  }
  context_.narrow(trip, {0, last_trip});
  context_.constrain(excess, {-infinity, greatest_excess});
  for (std::size_t i = 0; i < ranges.size(); ++i) context_.constrain(found.premises[i].form, ranges[i]);
  return found.varying.empty() && !test->is_opaque;
}

/// Widens the initial ranges until one more trip stays within them.
void Evaluator::bound_carried(const Loop& loop) {
  const std::size_t count = loop.carried.size();
  const auto type_of = [&](std::size_t i) { return graph_.expressions[loop.carried[i].value].type; };
  const auto bounds_of = [&](Id id, std::size_t i) {
    const Range range = context_.bounds(evaluate(id));
    return widest_range(type_of(i)).contains(range) ? range : widest_range(type_of(i));
  };
  const auto assign = [&](const std::vector<Range>& ranges) {
    for (std::size_t i = 0; i < count; ++i) {
      remember(loop.carried[i].value, opaque(ranges[i], graph_.expressions[loop.carried[i].value]));
    }
  };
  std::vector<Range> initial(count);
  for (std::size_t i = 0; i < count; ++i) initial[i] = bounds_of(loop.carried[i].initial, i);
  Wide greatest_initial = 0;
  for (const Range& range : initial) greatest_initial = std::max(greatest_initial, range.greatest);
  std::vector<Range> ranges = initial;
  std::vector<Range> reached;
  for (bool is_stable = false; !is_stable;) {
    const Trial trial(*this);
    assign(ranges);
    reached = initial;
    const auto is_possible = [&](Id condition) { return assume(condition, true); };
    if (!std::all_of(loop.repeats_if.begin(), loop.repeats_if.end(), is_possible)) break;
    is_stable = true;
    for (std::size_t i = 0; i < count; ++i) {
      reached[i] = reached[i].hull(bounds_of(loop.carried[i].next, i));
      is_stable &= ranges[i].contains(reached[i]);
      ranges[i] = widened(ranges[i], reached[i], type_of(i), greatest_initial);
    }
  }
  assign(reached);
}

Form Evaluator::last(const Expression& expression) {
  Range range{0, 0};
  {
    const Trial trial(*this);
    enter(graph_.loops[expression.index]);
    if (assume(expression.b, true)) range = context_.bounds(evaluate(expression.a));
  }
  return opaque(range, expression);
}

}  // namespace clfit::frontend::symbolic
