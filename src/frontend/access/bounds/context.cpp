#include "frontend/access/bounds/context.hpp"

#include <numeric>

namespace clfit::frontend::symbolic {
namespace {

constexpr std::size_t most_constraints = 24;
/// One narrowing leads to others, up to this many in a row.
constexpr unsigned longest_propagation = 4;

/// Returns the x for which factor * x is in the range.
Range divided(const Range& range, Wide factor) {
  const Range positive = factor < 0 ? Range{-range.greatest, -range.least} : range;
  return {divide_upward(positive.least, magnitude(factor)),
          divide_down(positive.greatest, magnitude(factor))};
}

}  // namespace

void Context::undo_to(const Mark& mark) {
  for (; changes_.size() > mark.changes; changes_.pop_back()) {
    const Change& change = changes_.back();
    (change.is_of_constraint ? constraints_[change.index].range : symbols_[change.index].range) =
        change.before;
  }
  while (symbols_.size() > mark.symbols) symbols_.pop_back();
  while (divisions_.size() > mark.divisions) divisions_.pop_back();
  while (constraints_.size() > mark.constraints) constraints_.pop_back();
  is_exact = mark.is_exact;
}

SymbolId Context::add_symbol(const Symbol& symbol) {
  symbols_.push_back(symbol);
  return static_cast<SymbolId>(symbols_.size() - 1);
}

Form Context::add(const Symbol& symbol) {
  if (symbol.range.empty() || !Range{-largest_value, largest_value}.contains(symbol.range))
    return Form::any();
  return symbol.range.is_single() ? Form(symbol.range.least) : Form::of(add_symbol(symbol));
}

const Division* Context::origin_of(const Form& form, Symbol::Kind kind) const {
  if (form.size() != 1 || form.constant() != 0 || form.begin()->coefficient != 1) return nullptr;
  const Symbol& symbol = symbols_[form.begin()->symbol];
  return symbol.kind == kind && divisions_[symbol.division].kind == Division::Kind::down
             ? &divisions_[symbol.division]
             : nullptr;
}

/// Flat indices are taken apart in many ways: i / a / b is i / (a * b), and i % (a * b) % a is i % a.
std::optional<SymbolId> Context::find_equal(const Division& division, Symbol::Kind kind) const {
  const bool is_quotient = kind == Symbol::Kind::quotient;
  const auto simplest = [&](const Division& of) {
    const Division* inner = origin_of(of.dividend, kind);
    if (inner != nullptr && is_quotient && std::min(inner->modulus, of.modulus) < largest_coefficient) {
      return std::pair(&inner->dividend, inner->modulus * of.modulus);
    }
    const bool is_multiple = inner != nullptr && !is_quotient && inner->modulus % of.modulus == 0;
    return std::pair(is_multiple ? &inner->dividend : &of.dividend, of.modulus);
  };
  if (division.kind != Division::Kind::down) return std::nullopt;
  const auto [dividend, modulus] = simplest(division);
  for (const Division& other : divisions_) {
    const auto [other_dividend, other_modulus] = simplest(other);
    if (other.kind == division.kind && other_modulus == modulus &&
        other_dividend->constant() == dividend->constant() && other_dividend->has_terms_of(*dividend)) {
      return is_quotient ? other.quotient : other.remainder;
    }
  }
  return std::nullopt;
}

Division Context::add_division(const Form& dividend, Wide modulus, Division::Kind kind, Range remainder,
                               std::uint32_t sources) {
  Division division{dividend, modulus, kind};
  for (const Division& other : divisions_) {
    if (division.has_quotient() && other.kind == kind && other.modulus == modulus &&
        other.dividend.constant() == dividend.constant() && other.dividend.has_terms_of(dividend)) {
      return other;
    }
  }
  const auto symbol_for = [&](Symbol::Kind part, const Range& range) {
    const std::optional<SymbolId> known = find_equal(division, part);
    const auto index = static_cast<std::uint32_t>(divisions_.size());
    return known ? *known : add_symbol({.range = range, .kind = part, .sources = sources, .division = index});
  };
  if (division.has_quotient()) {
    const Range range = bounds(dividend);
    const Range quotient =
        kind == Division::Kind::down
            ? Range{divide_down(range.least, modulus), divide_down(range.greatest, modulus)}
            : Range{range.least / modulus, range.greatest / modulus};
    division.quotient = symbol_for(Symbol::Kind::quotient, quotient);
  }
  division.remainder = symbol_for(Symbol::Kind::remainder, remainder);
  divisions_.push_back(division);
  return division;
}

/// For any factor, form = factor * constraint + rest. A factor that cancels a term tends to give tighter
/// bounds.
Range Context::constrained_bounds(const Form& form, std::size_t first_constraint) const {
  Range range = rough_bounds(form);
  bool has_recursed = false;
  for (std::size_t i = first_constraint; i < constraints_.size() && form.size() > 1; ++i) {
    const Constraint& constraint = constraints_[i];
    std::int64_t tried = 0;
    for (const Term& term : constraint.form) {
      const std::int64_t coefficient = form.coefficient_of(term.symbol);
      if (coefficient == 0) continue;
      const std::int64_t factor = term.coefficient == 1 ? coefficient : coefficient / term.coefficient;
      if (factor == 0 || factor == tried) continue;
      tried = factor;
      const Form rest = form.plus(constraint.form, -factor);
      if (rest.is_any()) continue;
      const bool recurses = !has_recursed && rest.size() + constraint.form.size() == form.size();
      has_recursed |= recurses;
      const Range of_rest = recurses ? constrained_bounds(rest, i + 1) : rough_bounds(rest);
      const Range narrower = range.within(of_rest.plus(constraint.range.scaled(factor)));
      if (!narrower.empty()) range = narrower;
    }
  }
  return range;
}

Form Context::folded(const Form& form) const {
  if (form.is_any()) return form;
  Form result(form.constant());
  for (const Term& term : form) {
    const Range& range = symbols_[term.symbol].range;
    if (range.is_single()) {
      result.shift(range.least * term.coefficient);
    } else {
      result.append(term.coefficient, term.symbol);
    }
  }
  return result;
}

bool Context::is_free(const Form& form) const {
  return !form.is_any() && std::all_of(form.begin(), form.end(), [&](const Term& term) {
    return symbols_[term.symbol].kind == Symbol::Kind::free;
  });
}

Range Context::quotients(const Division& division) const {
  const Range difference = bounds(division.dividend).plus(symbols_[division.remainder].range.scaled(-1));
  const Range range = divided(difference, division.modulus);
  return division.has_quotient() ? range.within(symbols_[division.quotient].range) : range;
}

bool Context::narrow(SymbolId symbol, const Range& range, unsigned depth) {
  const Range before = symbols_[symbol].range;
  const Range& skipped = symbols_[symbol].skipped;
  Range after = before.within(range);
  if (skipped.contains({after.least, after.least})) after.least = skipped.greatest + 1;
  if (skipped.contains({after.greatest, after.greatest})) after.greatest = skipped.least - 1;
  if (after.empty()) return false;
  if (after == before) return true;
  changes_.push_back({false, symbol, before});
  symbols_[symbol].range = after;
  if (depth >= longest_propagation) return true;
  const Symbol::Kind kind = symbols_[symbol].kind;
  if ((kind == Symbol::Kind::quotient || kind == Symbol::Kind::remainder) &&
      !narrow_dividend(divisions_[symbols_[symbol].division], depth + 1)) {
    return false;
  }
  for (std::size_t i = 0; i < constraints_.size(); ++i) {
    if (constraints_[i].form.coefficient_of(symbol) != 0 && !narrow_terms(i, depth + 2)) return false;
  }
  return true;
}

bool Context::narrow_dividend(const Division& division, unsigned depth) {
  const Range quotient = quotients(division);
  if (quotient.empty()) return false;
  if (division.has_quotient() && !narrow(division.quotient, quotient, longest_propagation)) return false;
  Range range = quotient.scaled(division.modulus).plus(symbols_[division.remainder].range);
  if (division.kind == Division::Kind::toward_zero) {
    // The remainder has the sign of the dividend.
    if (quotient.least > 0) range.least = std::max(range.least, quotient.least * division.modulus);
    if (quotient.greatest < 0)
      range.greatest = std::min(range.greatest, quotient.greatest * division.modulus);
  }
  return constrain(division.dividend, range, depth);
}

bool Context::constrain(const Form& form, const Range& range, unsigned depth) {
  const Form terms = folded(form);
  if (terms.is_any()) {
    is_exact = false;
    return true;
  }
  const Range known = bounds(terms);
  if (range.contains(known)) return true;
  const Range wanted = range.within(known).shifted(-terms.constant());
  if (wanted.empty()) return false;
  if (terms.size() == 1)
    return narrow(terms.begin()->symbol, divided(wanted, terms.begin()->coefficient), depth);

  std::int64_t factor = 0;
  for (const Term& term : terms) factor = std::gcd(factor, term.coefficient);
  if (terms.begin()->coefficient < 0) factor = -factor;
  Constraint added{Form(), divided(wanted, factor)};
  if (added.range.empty()) return false;
  for (const Term& term : terms) added.form.append(term.coefficient / factor, term.symbol);

  std::size_t index = 0;
  while (index < constraints_.size() && !constraints_[index].form.has_terms_of(added.form)) ++index;
  if (index < constraints_.size()) {
    const Range narrower = constraints_[index].range.within(added.range);
    if (narrower.empty()) return false;
    changes_.push_back({true, index, std::exchange(constraints_[index].range, narrower)});
  } else if (index < most_constraints) {
    constraints_.push_back(added);
  } else {
    is_exact = false;
    return true;
  }
  return narrow_terms(index, depth + 1);
}

bool Context::narrow_terms(std::size_t constraint, unsigned depth) {
  // Narrowing may add constraints, which moves this one.
  const Constraint copy = constraints_[constraint];
  for (const Term& term : copy.form) {
    const Range all = rough_bounds(copy.form);
    const Range own = symbols_[term.symbol].range.scaled(term.coefficient);
    const Range allowed{copy.range.least - (all.greatest - own.greatest),
                        copy.range.greatest - (all.least - own.least)};
    if (!allowed.contains(own) && !narrow(term.symbol, divided(allowed, term.coefficient), depth))
      return false;
  }
  return true;
}

}  // namespace clfit::frontend::symbolic
