// Evaluates arithmetic to affine forms.
#include <numeric>

#include "frontend/access/bounds/evaluator.hpp"

namespace clfit::frontend::symbolic {
namespace {

constexpr Range all_values{-largest_value, largest_value};

/// Returns the least power of two above the value.
Wide power_above(Wide value) {
  Wide power = 1;
  while (power <= value) power *= 2;
  return power;
}

Wide largest_magnitude(const Range& range) {
  return std::max(magnitude(range.least), magnitude(range.greatest));
}

/// Returns a power of two that divides every value of the form.
Wide alignment_of(const Form& form) {
  Wide bits = form.constant() | power_of_two(64);
  for (const Term& term : form) bits |= term.coefficient;
  return bits & -bits;
}

/// Returns a form with the same value modulo `modulus`, and the smallest coefficients.
Form reduced(const Form& form, Wide modulus) {
  Form result(form.constant());
  for (const Term& term : form) {
    result.append(((term.coefficient + modulus / 2) & (modulus - 1)) - modulus / 2, term.symbol);
  }
  return form.is_any() ? form : result;
}

}  // namespace

Form Evaluator::evaluate(Id id) {
  const Expression& expression = graph_.expressions[id];
  if (expression.op == Op::constant) return Form(expression.value);
  if (expression.op == Op::scalar && scalars_[expression.index]) return Form(*scalars_[expression.index]);
  if (const std::uint32_t position = value_positions_[id]; position != 0) return values_[position - 1].form;
  const Effort effort(*this);
  Form form = effort.is_spent() ? Form::any() : compute(id, expression);
  if (!form.is_any() || expression.op == Op::element) remember(id, form);
  return form;
}

Form Evaluator::compute(Id id, const Expression& expression) {
  const std::uint32_t d = expression.index;
  switch (expression.op) {
    case Op::constant:
    case Op::unknown:
    case Op::scalar:
      return opaque(expression.type.range(), expression);
    case Op::global_id:
      return global_id(d);
    case Op::local_id:
      return Form::of(d);
    case Op::group_id:
      return Form::of(3 + d);
    case Op::global_size:
      return Form(launch_.global[d]);
    case Op::local_size:
      return Form(launch_.local[d]);
    case Op::global_offset:
      return Form(launch_.offset[d]);
    case Op::dimensions:
      return Form(launch_.dimensions);
    case Op::trip:
      return Form::any();
    case Op::carried:
      return opaque(widest_range(expression.type), expression);
    case Op::last:
      return last(expression);
    case Op::element:
      return element(expression);
    case Op::load: {
      const Form known = evaluate(expression.a);
      return known.is_any() ? opaque(expression.type.range(), expression) : known;
    }
    case Op::power_of_two: {
      const Range range = context_.bounds(evaluate(expression.a)).within({0, 63});
      if (range.empty()) return Form::any();
      return opaque({power_of_two(static_cast<unsigned>(range.least)),
                     power_of_two(static_cast<unsigned>(range.greatest))},
                    expression);
    }
    case Op::min:
    case Op::max:
      return extreme(id, expression);
    case Op::wrap:
    case Op::checked:
    case Op::limited:
      return fit(evaluate(expression.a), expression);
    case Op::select:
      return select(id, expression);
    case Op::less:
    case Op::equal:
    case Op::both:
    case Op::either:
    case Op::negation: {
      const Truth truth = decide(id);
      if (truth != Truth::maybe) return Form(truth == Truth::yes ? 1 : 0);
      return context_.add(
          {.range = {0, 1}, .kind = Symbol::Kind::choice, .sources = expression.sources, .expression = id});
    }
    default:
      break;
  }
  const Form a = evaluate(expression.a);
  const Form b = evaluate(expression.b);
  switch (expression.op) {
    case Op::add:
      return sum(a, b, 1, expression);
    case Op::subtract:
      return sum(a, b, -1, expression);
    case Op::multiply:
      return product(a, b, expression);
    case Op::divide:
    case Op::remainder:
    case Op::divide_down:
      return divide(a, b, expression);
    default:
      return bitwise(a, b, expression);
  }
}

Form Evaluator::opaque(const Range& range, const Expression& expression) {
  return context_.add({.range = range, .sources = expression.sources});
}

Form Evaluator::sum(const Form& a, const Form& b, Wide factor, const Expression& expression) {
  Form total = a.plus(b, factor);
  if (total.is_any()) {
    total = opaque(context_.bounds(a).plus(context_.bounds(b).scaled(factor)), expression);
  } else if (!context_.divisions().empty()) {
    // Conditions may bound the parts better than they do the recombined sum.
    const Range range = context_.bounds(total);
    const Form parts = std::exchange(total, recombined(total));
    if (!total.has_terms_of(parts) && !context_.is_exact) context_.constrain(total, range);
  }
  return total;
}

/// Uses dividend = quotient * modulus + remainder to put one of those three in place of the other two.
Form Evaluator::recombined(Form form) const {
  const std::span<const Division> divisions = context_.divisions();
  // One replacement may allow another, with a division that came earlier or later.
  for (std::size_t i = 2 * divisions.size(); i-- > 0;) {
    const Division* division = &divisions[i % divisions.size()];
    if (!division->has_quotient()) continue;
    const Wide of_quotient = form.coefficient_of(division->quotient);
    const Wide of_remainder = form.coefficient_of(division->remainder);
    if (of_quotient == 0 && of_remainder == 0) continue;
    const Wide of_dividend = form.multiple_of(division->dividend);
    Wide factor = 0;
    if (of_remainder != 0 &&
        (of_quotient == of_remainder * division->modulus || of_dividend == -of_remainder)) {
      factor = of_remainder;
    } else if (of_dividend != 0 && of_quotient == -of_dividend * division->modulus) {
      factor = -of_dividend;
    }
    if (factor == 0) continue;
    const Form zero = division->dividend.minus(Form::of(division->remainder))
                          .plus(Form::of(division->quotient), -division->modulus);
    if (const Form simpler = form.plus(zero, factor); !simpler.is_any()) form = simpler;
  }
  return form;
}

Form Evaluator::product(const Form& a, const Form& b, const Expression& expression) {
  if (b.is_constant() && magnitude(b.constant()) <= largest_coefficient) return a.times(b.constant());
  const Range left = context_.bounds(a);
  const Range right = context_.bounds(b);
  if (right.is_single() && magnitude(right.least) <= largest_coefficient) return a.times(right.least);
  if (left.is_single() && magnitude(left.least) <= largest_coefficient) return b.times(left.least);
  if (!all_values.contains(left) || !all_values.contains(right) ||
      std::min(largest_magnitude(left), largest_magnitude(right)) > largest_coefficient) {
    return Form::any();
  }
  return opaque(left.scaled(right.least).hull(left.scaled(right.greatest)), expression);
}

Form Evaluator::divide(const Form& dividend, const Form& divisor, const Expression& expression) {
  const bool wants_remainder = expression.op == Op::remainder;
  const Range signed_by = context_.bounds(divisor);
  if ((signed_by.least <= 0 && signed_by.greatest >= 0) || !all_values.contains(signed_by))
    return Form::any();
  const Wide sign = signed_by.least < 0 ? -1 : 1;
  const Range by = signed_by.scaled(sign);
  const Range range = context_.bounds(dividend);
  if (sign < 0 && expression.op == Op::divide_down) return Form::any();
  const Range remainders{std::max(std::min<Wide>(range.least, 0), 1 - by.greatest),
                         std::min(std::max<Wide>(range.greatest, 0), by.greatest - 1)};
  if (!all_values.contains(range)) return wants_remainder ? opaque(remainders, expression) : Form::any();
  const bool rounds_down = expression.op == Op::divide_down || range.least >= 0;
  if (by.is_single() && rounds_down) {
    const auto [quotient, remainder] = divide_down_by(dividend, by.least, expression);
    return wants_remainder ? remainder : quotient.times(sign);
  }
  const auto quotient_of = [&](Wide a, Wide b) { return rounds_down ? divide_down(a, b) : a / b; };
  const Range quotients{
      std::min(quotient_of(range.least, by.least), quotient_of(range.least, by.greatest)),
      std::max(quotient_of(range.greatest, by.least), quotient_of(range.greatest, by.greatest))};
  if (quotients.is_single() && (by.is_single() || quotients.least == 0)) {
    return wants_remainder ? dividend.shifted(-quotients.least * by.least) : Form(quotients.least * sign);
  }
  if (!by.is_single()) return opaque(wants_remainder ? remainders : quotients.scaled(sign), expression);
  const Division division =
      context_.add_division(dividend, by.least, Division::Kind::toward_zero, remainders, expression.sources);
  return wants_remainder ? Form::of(division.remainder) : Form::of(division.quotient).times(sign);
}

std::pair<Form, Form> Evaluator::divide_down_by(const Form& dividend, Wide modulus,
                                                const Expression& expression) {
  const auto quotients_of = [&](const Form& form) {
    const Range range = context_.bounds(form);
    return Range{divide_down(range.least, modulus), divide_down(range.greatest, modulus)};
  };
  if (!context_.is_within(dividend, all_values)) return {Form::any(), opaque({0, modulus - 1}, expression)};
  const Range quotients = quotients_of(dividend);
  if (quotients.is_single()) return {Form(quotients.least), dividend.shifted(-quotients.least * modulus)};

  // Terms that are multiples of the modulus go straight into the quotient.
  Form quotient;
  Form rest(dividend.constant());
  Wide factor = modulus;
  for (const Term& term : dividend) {
    const Range& range = context_[term.symbol].range;
    if (range.is_single()) {
      rest.shift(range.least * term.coefficient);
    } else if (term.coefficient % modulus == 0) {
      quotient.append(term.coefficient / modulus, term.symbol);
    } else {
      rest.append(term.coefficient, term.symbol);
      factor = std::gcd(static_cast<std::int64_t>(factor % term.coefficient), term.coefficient);
    }
  }
  if (!context_.is_within(rest, all_values)) {
    return {opaque(quotients, expression), opaque({0, modulus - 1}, expression)};
  }
  Form remainder;
  if (const Range of_rest = quotients_of(rest); of_rest.is_single()) {
    quotient.shift(of_rest.least);
    remainder = rest.shifted(-of_rest.least * modulus);
  } else {
    // A factor that the other terms share with the modulus is the remainder's stride.
    Form scaled(divide_down(rest.constant(), factor));
    for (const Term& term : rest) scaled.append(term.coefficient / factor, term.symbol);
    const Division division = context_.add_division(scaled, modulus / factor, Division::Kind::down,
                                                    {0, modulus / factor - 1}, expression.sources);
    quotient = quotient.plus(Form::of(division.quotient));
    remainder = Form(rest.constant() - scaled.constant() * factor).plus(Form::of(division.remainder), factor);
  }
  if (quotient.is_any()) quotient = opaque(quotients, expression);
  if (remainder.is_any()) remainder = opaque({0, modulus - 1}, expression);
  context_.constrain(quotient, quotients);
  return {quotient, remainder};
}

/// Returns value & mask as a sum of fields of adjacent bits, if the mask has few of those.
std::optional<Form> Evaluator::masked(const Form& value, Wide mask, const Expression& expression) {
  Form total;
  for (unsigned fields = 0; mask != 0; ++fields) {
    const Wide low = mask & -mask;
    if (fields == 3 || low > largest_coefficient) return std::nullopt;
    const Wide high = (mask + low) & -(mask + low);
    Form field = low == 1 ? value : divide_down_by(value, low, expression).first;
    if (high != 0) field = divide_down_by(field, high / low, expression).second;
    total = total.plus(field, low);
    mask &= mask + low;
  }
  return total.is_any() ? std::nullopt : std::optional(total);
}

Form Evaluator::bitwise(const Form& a, const Form& b, const Expression& expression) {
  const Range left = context_.bounds(a);
  const Range right = context_.bounds(b);
  const bool is_and = expression.op == Op::bit_and;
  // The operand that is a constant, or else the one with fewer bits, comes second.
  const auto size_of = [](const Range& range) {
    return range.is_single() ? -1 : range.least < 0 ? infinity : range.greatest;
  };
  if (size_of(left) < size_of(right)) return bitwise(b, a, expression);
  if (!all_values.contains(right)) return Form::any();
  if (left.is_single()) {
    return Form(is_and                        ? left.least & right.least
                : expression.op == Op::bit_or ? left.least | right.least
                                              : left.least ^ right.least);
  }
  // With a second operand that is not negative, the first one keeps its bits from `block` up.
  const Wide block = power_above(right.greatest);
  const bool keeps_high_bits = right.least >= 0 && all_values.contains(left);
  if (keeps_high_bits && alignment_of(a) >= block) return is_and ? Form() : a.plus(b);
  if (keeps_high_bits && left.least >= 0 && alignment_of(b) > left.greatest)
    return is_and ? Form() : a.plus(b);

  const Wide size = power_above(std::max(largest_magnitude(left), largest_magnitude(right)));
  Range range{-size, size - 1};
  if (is_and && (left.least >= 0 || right.least >= 0)) {
    range = {0, std::min(left.least >= 0 ? left.greatest : infinity,
                         right.least >= 0 ? right.greatest : infinity)};
  } else if (!is_and && keeps_high_bits) {
    range = {expression.op == Op::bit_or ? left.least : left.least & -block, left.greatest | (block - 1)};
    range = range.within({left.least - right.greatest, left.greatest + right.greatest});
  }
  const std::optional<Form> common = right.is_single() ? masked(a, right.least, expression) : std::nullopt;
  if (!common) return opaque(range, expression);
  const Form result = is_and ? *common : a.plus(b).plus(*common, expression.op == Op::bit_or ? -1 : -2);
  if (result.is_any()) return opaque(range, expression);
  context_.constrain(result, range);
  return result;
}

Form Evaluator::fit(const Form& value, const Expression& expression) {
  const Range range = expression.type.range();
  if (context_.is_within(value, range)) return value;
  if (arithmetic_ == Arithmetic::unlimited && expression.type.bits == 32) return value;
  if (expression.op == Op::limited) return Form::any();
  const Wide modulus = power_of_two(expression.type.bits);
  if (expression.op == Op::checked && arithmetic_ == Arithmetic::as_compiled) {
    if (!context_.is_within(value, all_values)) return opaque(offset_type.range(), expression);
    const Range either = range.hull(context_.bounds(value)).within(offset_type.range());
    return Form::of(
        context_.add_division(value, modulus, Division::Kind::overflow, either, expression.sources)
            .remainder);
  }

  // An operand that has wrapped already has the same low bits as it had before.
  Form unwrapped = value;
  for (const Term& term : value) {
    if (context_[term.symbol].kind != Symbol::Kind::remainder) continue;
    const Division& division = context_.divisions()[context_[term.symbol].division];
    if (!division.has_quotient() && division.modulus >= modulus) {
      unwrapped = unwrapped.with(term.symbol, division.dividend);
    }
  }
  unwrapped = reduced(unwrapped.is_any() ? value : unwrapped, modulus);
  const Range bounds = context_.bounds(unwrapped);
  if (!all_values.contains(bounds)) return opaque(range, expression);
  const Wide periods = divide_down(bounds.least - range.least, modulus);
  if (range.contains(bounds.shifted(-periods * modulus))) return unwrapped.shifted(-periods * modulus);
  return Form::of(
      context_.add_division(unwrapped, modulus, Division::Kind::wrap, range, expression.sources).remainder);
}

}  // namespace clfit::frontend::symbolic
