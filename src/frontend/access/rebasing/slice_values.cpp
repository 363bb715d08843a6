#include "frontend/access/rebasing/slice_values.hpp"

#include "frontend/access/symbolic/builder.hpp"
#include "model/index.hpp"

namespace clfit::frontend::symbolic {
namespace {

std::vector<detail::OffsetTable> tables_in(const std::optional<Index>& bound) {
  std::vector<detail::OffsetTable> tables;
  const Subscript alone = bound ? between(*bound, 0) : Subscript();
  for_each_term({&alone, 1}, [&](const detail::Term& term) {
    if (term.kind == detail::Term::Kind::entry) tables.push_back(term.table);
  });
  return tables;
}

}  // namespace

SliceValues::SliceValues(const Graph& graph, const RebasedLaunch& launch, unsigned cut_dimensions,
                         unsigned first_slices)
    : graph_(graph),
      launch_(launch),
      cut_dimensions_(cut_dimensions),
      first_slices_(first_slices),
      most_trips_(graph.loops.size(), any_value.greatest) {
  const auto use_groups = [&](std::size_t d) {
    if (!launch.is_task) unit_[d] = std::max<std::uint64_t>(launch.shape.local[d], 1);
  };
  for (const Expression& expression : graph.expressions) {
    if (expression.op == Op::local_id || expression.op == Op::group_id || expression.op == Op::local_size) {
      use_groups(expression.index);
    }
  }
  for (const RebasedArray& array : launch.arrays) {
    for_each_term(array.window, [&](const detail::Term& term) {
      if (term.kind == detail::Term::Kind::id && term.id.of_group) use_groups(term.id.dimension);
    });
  }
  for (std::size_t d = 0; d < 3; ++d) counts_.emplace_back(d, end_id(d));
  for (const RebasedValue& value : launch.slice_values) {
    if (value.id.of_group) use_groups(value.id.dimension);
    if (!value.is_rest && value.end_id && *value.end_id < end_id(value.id.dimension))
      counts_.emplace_back(value.id.dimension, *value.end_id);
  }

  evaluate_all();
  if (!launch.is_task) return;
  for (std::uint32_t index = 0; index < graph.loops.size(); ++index) {
    const Loop& loop = graph.loops[index];
    if (loop.statement == nullptr || !loop.is_counted || loop.repeats_if.size() != 1) continue;
    for (std::size_t d = 0; d < 3; ++d) {
      const std::optional<Bound> bound = bound_in(loop.repeats_if.front(), d, (*this)[loop.trip]);
      if (bound && !bound->is_negated) position_loops_[d].push_back(index);
    }
  }
  varying_carried_.clear();
  evaluate_all();
}

/// Carried variables are taken to be invariant until one of their values is not.
void SliceValues::evaluate_all() {
  constexpr unsigned most_passes = 10;
  for (unsigned pass = 0;; ++pass) {
    values_.assign(graph_.expressions.size(), {});
    ranges_.assign(values_.size(), {any_value, any_value});
    for (Id id = 1; id < values_.size(); ++id) {
      Value& value = values_[id] = evaluate(id);
      value.is_invariant = value.known_bits == 0 && uncut(value.polynomial) == value.polynomial;
      ranges_[id] = find_ranges(id);
    }
    // A variable may seem to vary only because a loop has no limit yet.
    if (pass < most_passes / 2 && limit_trips()) continue;
    const std::size_t known = varying_carried_.size();
    for (const Loop& loop : graph_.loops) {
      for (const Loop::Carried& carried : loop.carried) {
        if (pass >= most_passes || !is_invariant(carried.initial) || !is_invariant(carried.next)) {
          varying_carried_.insert(carried.value);
        }
      }
    }
    if (varying_carried_.size() == known) return;
  }
}

SliceValues::Value SliceValues::evaluate(Id id) const {
  const Expression& expression = graph_.expressions[id];
  Value invariant{Polynomial::of(first_invariant + id)};
  const Value& a = values_[expression.a];
  const Value& b = values_[expression.b];
  const unsigned known_bits = a.known_bits == 0 || b.known_bits == 0 ? a.known_bits + b.known_bits
                                                                     : std::min(a.known_bits, b.known_bits);
  const bool has_left = a.known_bits == 0 && a.polynomial.is_constant();
  const bool has_right = b.known_bits == 0 && b.polynomial.is_constant();
  const Wide left = a.polynomial.constant();
  const Wide right = b.polynomial.constant();
  if (has_left && has_right) {
    if (const std::optional<Wide> value = folded(expression.op, left, right)) return {Polynomial(*value)};
  }
  if (std::optional<Value> value =
          a.is_invariant && b.is_invariant && expression.op < Op::less ? std::nullopt : decided(expression))
    return *value;
  // One of two values that move together moves with them.
  const auto either_value = [&] {
    if (a.is_invariant && b.is_invariant) return invariant;
    const Polynomial difference = a.polynomial - b.polynomial;
    return known_bits == 0 && uncut(difference) == difference ? Value{a.polynomial + invariant.polynomial}
                                                              : Value{};
  };
  // A long sum of values that are the same in both runs is so too, though no polynomial can hold it.
  const auto combined = [&](Polynomial result) {
    return !result.is_valid() && a.is_invariant && b.is_invariant ? invariant
                                                                  : Value{std::move(result), known_bits};
  };
  switch (expression.op) {
    case Op::constant:
      return {Polynomial(expression.value)};
    case Op::unknown:
      return invariant;
    case Op::scalar:
      return {of_scalar(id)};
    case Op::global_id:
    case Op::local_id:
    case Op::group_id:
    case Op::global_size:
    case Op::local_size:
    case Op::global_offset:
    case Op::dimensions:
      return {of_launch(expression)};
    case Op::trip:
      for (std::size_t d = 0; d < 3; ++d) {
        if (position_loops_[d] == std::vector{expression.index}) return {position(d)};
      }
      return invariant;
    case Op::carried:
      return is_position_loop(expression.index) || varying_carried_.contains(id) ? Value{} : invariant;
    case Op::last:
      return is_position_loop(expression.index) || !a.is_invariant ? Value{} : invariant;
    case Op::element:
      // Its address is checked as that of an access.
      return table_in(expression.index) != nullptr ? Value{Polynomial::of(first_entry + id)} : invariant;
    case Op::load:
      return a.is_invariant ? invariant : a;
    case Op::add:
      return combined(a.polynomial + b.polynomial);
    case Op::subtract:
      return combined(a.polynomial - b.polynomial);
    case Op::multiply:
      return combined(a.polynomial * b.polynomial);
    case Op::divide_down:
      if (has_right && right > 0 && known_bits == 0 && !a.is_invariant)
        return {a.polynomial.divided_by(right)};
      break;
    case Op::power_of_two:
      if (has_left && left >= 0 && left < 64) return {Polynomial(power_of_two(static_cast<unsigned>(left)))};
      break;
    case Op::wrap:
    case Op::checked:
    case Op::limited:
      return fitted(id);
    case Op::select:
      if (const Polynomial& holds = (*this)[expression.c]; holds.is_constant())
        return holds.constant() != 0 ? a : b;
      return is_invariant(expression.c) ? either_value() : Value{};
    case Op::min:
    case Op::max:
      return either_value();
    case Op::both:
    case Op::either:
      if (const Wide decisive = expression.op == Op::either ? 1 : 0; has_left || has_right)
        return (has_left ? left : right) == decisive ? Value{Polynomial(decisive)} : has_left ? b : a;
      break;
    case Op::less:
    case Op::equal: {
      const Polynomial difference = a.polynomial - b.polynomial;
      return known_bits == 0 && (uncut(difference) == difference || bound_in(id)) ? invariant : Value{};
    }
    case Op::negation:
      if (has_left) return {Polynomial(1 - left)};
      break;
    default:
      break;
  }
  return a.is_invariant && (expression.b == 0 || b.is_invariant) ? invariant : Value{};
}

SliceValues::Value SliceValues::fitted(Id id) const {
  const Expression& expression = graph_.expressions[id];
  const IntegerType type = expression.type;
  const Value& value = values_[expression.a];
  const bool has_all_bits =
      value.known_bits == 0 || (value.known_bits >= type.bits && expression.op != Op::limited);
  if (has_all_bits && value.polynomial.is_constant()) {
    const Wide constant = value.polynomial.constant();
    if (expression.op == Op::wrap || type.wrapped(constant) == constant)
      return {Polynomial(type.wrapped(constant))};
  }
  if (value.known_bits == 0 && value.polynomial.is_valid() &&
      std::ranges::all_of(ranges_[expression.a],
                          [&](const Range& range) { return type.range().contains(range); }))
    return value;
  // A position, a count or an offset, plus a little, is within any type of 32 bits.
  const auto is_small = [&](const std::pair<const Polynomial::Monomial, Wide>& term) {
    if (term.first.empty()) return term.second > 0 && term.second <= 1024;
    const std::uint32_t variable = term.first.front();
    const bool is_trip =
        variable >= first_invariant && graph_.expressions[variable - first_invariant].op == Op::trip;
    if (term.first.size() > 1 || (variable >= first_invariant && !is_trip)) return false;
    if (variable >= first_distance && variable < first_local_id) return type.bits == 64 && term.second > 0;
    if (variable < first_distance) return term.second > 0 && term.second <= unit_[variable];
    return term.second ==
           (variable >= first_count && variable < first_count + 3 ? unit_[variable - first_count] : 1);
  };
  const auto& terms = value.polynomial.terms();
  const bool keeps_value = type.bits >= 32 && (expression.op == Op::checked || type == offset_type ||
                                               std::all_of(terms.begin(), terms.end(), is_small));
  if (keeps_value && value.known_bits == 0) return value;
  if (has_all_bits && uncut(value.polynomial) == value.polynomial)
    return {Polynomial::of(first_invariant + id)};
  if (type.bits < 32) return {};
  return {value.polynomial, has_all_bits ? type.bits : value.known_bits};
}

Polynomial SliceValues::of_launch(const Expression& expression) const {
  const std::uint32_t d = expression.index;
  if (expression.op == Op::global_offset) return lead(d);
  if (launch_.is_task) {
    if (expression.op == Op::dimensions) return Polynomial::of(first_invariant);
    return Polynomial(expression.op == Op::global_size || expression.op == Op::local_size ? 1 : 0);
  }
  switch (expression.op) {
    case Op::global_id:
      return position(d) + lead(d);
    case Op::local_id:
      return unit_[d] > 1 ? Polynomial::of(first_local_id + d) : Polynomial(0);
    case Op::group_id:
      return Polynomial::of(first_position + d);
    case Op::global_size:
      return count(d, end_id(d));
    case Op::local_size:
      return Polynomial(unit_[d]);
    default:
      return Polynomial(launch_.shape.dimensions);
  }
}

Polynomial SliceValues::of_scalar(Id id) const {
  const Scalar& scalar = graph_.scalars[graph_.expressions[id].index];
  for (const RebasedValue& value : launch_.slice_values) {
    if (value.parameter != scalar.parameter) continue;
    const std::size_t d = value.id.dimension;
    if (value.is_rest) {
      const Polynomial rest = Polynomial(value.end_id.value_or(0)) - shift(value.id);
      return scalar.type.range().contains(ranges_of(rest).front()) ? rest : Polynomial::invalid();
    }
    if (value.is_start)
      return distance(value.id) + Polynomial(value.id.of_group ? 0 : launch_.shape.offset[d]);
    if (!value.id.of_group) return count(d, value.end_id.value_or(end_id(d)));
    if (!is_cut(d)) return Polynomial::of(first_invariant + id);
    return value.end_id || launch_.is_task ? Polynomial::invalid() : count(d, end_id(d)).divided_by(unit_[d]);
  }
  const std::optional<Wide> known = scalar.read(launch_.values);
  return known ? Polynomial(*known) : Polynomial::of(first_invariant + id);
}

Polynomial SliceValues::position(std::size_t dimension) const {
  const auto d = static_cast<std::uint32_t>(dimension);
  const Polynomial units = Polynomial::of(first_position + d);
  return unit_[d] > 1 ? units * unit_[d] + Polynomial::of(first_local_id + d) : units;
}

Polynomial SliceValues::distance(clfit::Id id) const {
  if (!is_cut(id.dimension) || is_first(id.dimension)) return Polynomial(0);
  if (id.of_group && launch_.is_task) return Polynomial::invalid();
  return Polynomial::of(first_distance + static_cast<std::uint32_t>(id.dimension)) *
         (id.of_group ? 1 : unit_[id.dimension]);
}

Polynomial SliceValues::lead(std::size_t dimension) const {
  const bool has_lead = is_cut(dimension) && !is_first(dimension) && launch_.lead_ids.at(dimension) > 0;
  return has_lead ? Polynomial::of(first_lead + static_cast<std::uint32_t>(dimension)) : Polynomial(0);
}

Polynomial SliceValues::shift(clfit::Id id) const {
  return id.of_group ? distance(id) : distance(id) - lead(id.dimension);
}

bool SliceValues::surely_varies(Id id) const {
  std::vector<Id> pending{id};
  for (std::size_t at = 0; at < pending.size() && at < 1000; ++at) {
    const Value& value = values_[pending[at]];
    const Expression& expression = graph_.expressions[pending[at]];
    if (pending[at] == 0 || value.is_invariant) continue;
    if (value.polynomial.is_valid() && !(uncut(value.polynomial) == value.polynomial)) return true;
    if (expression.op == Op::less || expression.op == Op::equal) {
      const Polynomial difference = (*this)[expression.a] - (*this)[expression.b];
      if (difference.is_valid() && !(uncut(difference) == difference)) return true;
    } else if (expression.op == Op::select) {
      pending.push_back(expression.c);
    } else if (expression.op > Op::equal) {
      pending.insert(pending.end(), {expression.a, expression.b});
    }
  }
  return false;
}

Polynomial SliceValues::count(std::size_t dimension, std::uint64_t end) const {
  end = std::min(end, end_id(dimension));
  if (!is_cut(dimension)) return Polynomial(end - std::min(end, launch_.shape.offset[dimension]));
  const auto found = std::find(counts_.begin(), counts_.end(), std::pair(dimension, end));
  if (found == counts_.end() || launch_.shape.global[dimension] % unit_[dimension] != 0)
    return Polynomial::invalid();
  const auto index = static_cast<std::uint32_t>(found - counts_.begin());
  return Polynomial::of(first_count + index) * (index < 3 ? unit_[dimension] : 1);
}

/// The tables of the two bounds of an axis move together, with the first axis that names them.
Polynomial SliceValues::base(const detail::OffsetTable& table) const {
  std::uint32_t axis = 0;
  for (const RebasedArray& array : launch_.arrays) {
    for (const Subscript& subscript : array.window) {
      ++axis;
      const std::vector<detail::OffsetTable> begins = tables_in(subscript.begin);
      const std::vector<detail::OffsetTable> ends = tables_in(subscript.end);
      if (std::count(begins.begin(), begins.end(), table) + std::count(ends.begin(), ends.end(), table) == 0)
        continue;
      if ((dimensions_used({&subscript, 1}) & cut_dimensions_) == 0) return Polynomial(0);
      return begins.size() == 1 && ends.size() <= 1 ? Polynomial::of(first_base + axis)
                                                    : Polynomial::invalid();
    }
  }
  return Polynomial::invalid();
}

const detail::OffsetTable* SliceValues::table_in(std::size_t parameter) const {
  for (const RebasedArray& array : launch_.arrays) {
    if (array.parameter == parameter && array.table) return &*array.table;
  }
  return nullptr;
}

bool SliceValues::is_position_loop(std::uint32_t loop) const {
  return std::any_of(position_loops_.begin(), position_loops_.end(),
                     [&](const std::vector<std::uint32_t>& loops) {
                       return std::find(loops.begin(), loops.end(), loop) != loops.end();
                     });
}

Polynomial SliceValues::uncut(const Polynomial& polynomial) const {
  const auto replacement = [&](std::uint32_t variable) {
    Polynomial same = Polynomial::of(variable);
    if (variable < first_distance)
      return is_cut(variable) && !is_first(variable) ? same + Polynomial::of(first_distance + variable)
                                                     : same;
    if (variable < first_local_id || (variable >= first_lead && variable < first_count)) return Polynomial(0);
    if (variable >= first_count && variable < first_base) {
      const auto& [d, end] = counts_[variable - first_count];
      return Polynomial((end - std::min(end, launch_.shape.offset[d])) /
                        (variable < first_count + 3 ? unit_[d] : 1));
    }
    if (variable < first_entry || variable >= first_invariant) return same;
    return same + base(*table_in(graph_.expressions[variable - first_entry].index));
  };
  Polynomial result = polynomial.is_valid() ? Polynomial() : polynomial;
  for (const auto& [monomial, coefficient] : polynomial.terms()) {
    if (monomial.empty() || monomial.front() >= first_invariant) {
      result.add(monomial, coefficient);
      continue;
    }
    Polynomial term(coefficient);
    for (const std::uint32_t variable : monomial) term = term * replacement(variable);
    result = std::move(result) + term;
  }
  return result;
}

std::optional<SliceValues::Bound> SliceValues::bound_in(Id condition) const {
  for (std::size_t d = 0; d < 3; ++d) {
    if (const std::optional<Bound> bound = bound_in(condition, d, position(d))) return bound;
  }
  return std::nullopt;
}

std::optional<SliceValues::Bound> SliceValues::bound_in(Id condition, std::size_t dimension,
                                                        const Polynomial& position) const {
  const bool is_negated = graph_.expressions[condition].op == Op::negation;
  const Expression& test = graph_.expressions[is_negated ? graph_.expressions[condition].a : condition];
  if (!is_cut(dimension) || test.op != Op::less || position.terms().empty() ||
      values_[test.a].known_bits + values_[test.b].known_bits != 0) {
    return std::nullopt;
  }
  // The test is k * (position - count) + r < 0 with r below k, or the negation of that.
  Polynomial difference = (*this)[test.a] - (*this)[test.b];
  const auto& [monomial, coefficient] = *position.terms().begin();
  const Wide factor = difference.coefficient_of(monomial) / coefficient;
  if (factor < 0) difference = Polynomial(-1) - difference;
  for (const auto& [d, end] : counts_) {
    if (d == dimension && factor != 0 &&
        difference.divided_by(magnitude(factor)) == position - count(d, end)) {
      return Bound{d, end, is_negated != (factor < 0)};
    }
  }
  return std::nullopt;
}

}  // namespace clfit::frontend::symbolic
