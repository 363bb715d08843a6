// Decides conditions, assumes them, and evaluates the choices that they make.
#include "frontend/access/bounds/evaluator.hpp"

namespace clfit::frontend::symbolic {
namespace {

/// Selects that are nested deeper have their operands bounded without their conditions.
constexpr unsigned deepest_assuming_select = 4;

/// Whether one range for the form may cover values between its own.
bool may_have_gaps(const Context& context, const Form& form) {
  return std::any_of(form.begin(), form.end(), [&](const Term& term) {
    const Symbol& symbol = context[term.symbol];
    if (symbol.range.is_single()) return false;
    return magnitude(term.coefficient) > 1 || symbol.has_gaps || symbol.kind == Symbol::Kind::remainder;
  });
}

}  // namespace

Evaluator::Truth Evaluator::decide(Id id) {
  const Expression& expression = graph_.expressions[id];
  const auto truth_of = [](bool is_certain, bool is_impossible) {
    return is_certain ? Truth::yes : is_impossible ? Truth::no : Truth::maybe;
  };
  const Effort effort(*this);
  if (effort.is_spent()) return Truth::maybe;
  const std::uint32_t position = value_positions_[id];
  if (expression.op < Op::less || (position != 0 && values_[position - 1].form.is_constant())) {
    const Range range = context_.rough_bounds(evaluate(id));
    return truth_of(range.least > 0, range == Range{0, 0});
  }
  if (expression.op == Op::less || expression.op == Op::equal) {
    const Form left = evaluate(expression.a);
    const Range range = context_.bounds(left.minus(evaluate(expression.b)));
    if (expression.op == Op::less) return truth_of(range.greatest < 0, range.least >= 0);
    return truth_of(range == Range{0, 0}, !range.contains({0, 0}));
  }
  const Truth first = decide(expression.a);
  if (expression.op == Op::negation) return truth_of(first == Truth::no, first == Truth::yes);
  const Truth decisive = expression.op == Op::both ? Truth::no : Truth::yes;
  if (first == decisive) return first;
  const Truth second = decide(expression.b);
  return second == decisive || first != Truth::maybe ? second : Truth::maybe;
}

bool Evaluator::assume(Id id, bool holds) {
  const Expression& expression = graph_.expressions[id];
  if (expression.op == Op::constant) return (expression.value != 0) == holds;
  const Effort effort(*this);
  context_.is_exact &= !effort.is_spent();
  if (effort.is_spent()) return true;
  if (expression.op == Op::negation) return assume(expression.a, !holds);
  if (const std::uint32_t position = value_positions_[id]; position != 0) {
    const Form known = values_[position - 1].form;
    if (known.is_constant()) return (known.constant() != 0) == holds;
    if (!context_.constrain(known, holds ? Range{1, 1} : Range{0, 0})) return false;
  }

  bool is_possible = true;
  if (expression.op == Op::less || expression.op == Op::equal) {
    is_possible = assume_comparison(expression, holds);
  } else if (expression.op == (holds ? Op::both : Op::either)) {
    is_possible = assume(expression.a, holds) && assume(expression.b, holds);
  } else if (expression.op == Op::both || expression.op == Op::either) {
    // One of the two is enough, so something follows only if the other is ruled out.
    const Truth enough = holds ? Truth::yes : Truth::no;
    const Truth first = decide(expression.a);
    const Truth second = first == enough ? enough : decide(expression.b);
    if (second == enough) return true;
    if (first != Truth::maybe || second != Truth::maybe) {
      is_possible = assume(first != Truth::maybe ? expression.b : expression.a, holds);
    } else {
      context_.is_exact = false;
    }
  } else {
    context_.is_exact = false;
    if (expression.op == Op::last) {
      enter(graph_.loops[expression.index]);
      is_possible = assume(expression.b, true) && assume(expression.a, holds);
    }
  }
  remember(id, Form(holds ? 1 : 0));
  return is_possible;
}

bool Evaluator::assume_comparison(const Expression& expression, bool holds) {
  const Form left = evaluate(expression.a);
  const Form difference = left.minus(evaluate(expression.b));
  const Range range = context_.bounds(difference);
  Range wanted{0, 0};
  if (expression.op == Op::less) {
    wanted = holds ? Range{-infinity, -1} : Range{0, infinity};
  } else if (!holds && range.least < 0 && range.greatest > 0) {
    context_.is_exact = false;
    return true;
  } else if (!holds) {
    wanted = range.least < 0 ? Range{-infinity, -1} : Range{1, infinity};
  }
  if (wanted.contains(range)) return true;
  context_.is_exact &= context_.is_free(difference);
  if (!context_.constrain(difference, wanted)) return false;
  if (expression.op != Op::less || is_testing_extreme_) return true;
  // From x <= min(a, b) it follows that x <= a and x <= b.
  for (const Term& term : difference) {
    if (context_[term.symbol].kind != Symbol::Kind::choice) continue;
    const Expression& choice = graph_.expressions[context_[term.symbol].expression];
    const bool wants_least = (term.coefficient < 0) == holds;
    for (const Id operand : {choice.a, choice.b}) {
      if (is_extreme(choice, operand, wants_least) &&
          !context_.constrain(difference.with(term.symbol, evaluate(operand)), wanted)) {
        return false;
      }
    }
  }
  return true;
}

/// Whether the choice is never above the operand, or never below it.
bool Evaluator::is_extreme(const Expression& choice, Id operand, bool is_least) {
  if (choice.op != Op::select) return choice.op == (is_least ? Op::min : Op::max);
  // The operand must be defined where it is not chosen, too.
  if (graph_.expressions[operand].is_opaque) return false;
  const Form value = evaluate(operand);
  const Trial trial(*this);
  // If its condition looked for extremes too, each select in a chain would double the work.
  is_testing_extreme_ = true;
  const bool is_possible = assume(choice.c, operand != choice.a);
  is_testing_extreme_ = false;
  if (!is_possible) return true;
  const Range excess = context_.bounds(evaluate(operand == choice.a ? choice.b : choice.a).minus(value));
  return is_least ? excess.greatest <= 0 : excess.least >= 0;
}

Form Evaluator::select(Id id, const Expression& expression) {
  const Truth truth = decide(expression.c);
  if (truth != Truth::maybe) return evaluate(truth == Truth::yes ? expression.a : expression.b);
  Symbol choice{.range = {}, .kind = Symbol::Kind::choice, .sources = expression.sources, .expression = id};
  const auto bounds_of = [&](Id operand) {
    const Form form = evaluate(operand);
    choice.has_gaps |= may_have_gaps(context_, form);
    return context_.bounds(form);
  };
  const auto bounds_if = [&](bool holds) -> std::optional<Range> {
    const Id operand = holds ? expression.a : expression.b;
    if (select_depth_ > deepest_assuming_select) return bounds_of(operand);
    const Trial trial(*this);
    return assume(expression.c, holds) ? std::optional(bounds_of(operand)) : std::nullopt;
  };
  ++select_depth_;
  const std::optional<Range> first = bounds_if(true);
  const std::optional<Range> second = bounds_if(false);
  --select_depth_;
  if (!first || !second) return evaluate(first ? expression.a : expression.b);
  choice.range = first->hull(*second);
  choice.has_gaps |= first->greatest + 1 < second->least || second->greatest + 1 < first->least;
  return context_.add(choice);
}

Form Evaluator::extreme(Id id, const Expression& expression) {
  const Form a = evaluate(expression.a);
  const Form b = evaluate(expression.b);
  const bool is_min = expression.op == Op::min;
  const Range difference = context_.bounds(a.minus(b));
  if (difference.greatest <= 0) return is_min ? a : b;
  if (difference.least >= 0) return is_min ? b : a;
  const Range left = context_.bounds(a);
  const Range right = context_.bounds(b);
  const auto chosen = [&](Wide x, Wide y) { return is_min ? std::min(x, y) : std::max(x, y); };
  return context_.add({.range = {chosen(left.least, right.least), chosen(left.greatest, right.greatest)},
                       .kind = Symbol::Kind::choice,
                       .has_gaps = may_have_gaps(context_, a) || may_have_gaps(context_, b),
                       .sources = expression.sources,
                       .expression = id});
}

}  // namespace clfit::frontend::symbolic
