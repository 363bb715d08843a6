// Follows the paths to accesses, and splits their addresses into pieces.
#include "frontend/access/bounds/evaluator.hpp"

#include <numeric>

namespace clfit::frontend::symbolic {
namespace {

constexpr unsigned most_cases_of_access = 64;
constexpr Wide most_cases_of_division = 3;
constexpr std::uint64_t most_queries_of_piece = 256;
constexpr Range no_limits{-infinity, infinity};

TypeKind kind_of(IntegerType type) {
  if (type.bits == 8) return type.is_signed ? TypeKind::i8 : TypeKind::u8;
  if (type.bits == 16) return type.is_signed ? TypeKind::i16 : TypeKind::u16;
  if (type.bits == 32) return type.is_signed ? TypeKind::i32 : TypeKind::u32;
  return type.is_signed ? TypeKind::i64 : TypeKind::u64;
}

/// Whether another term of the form depends on the same ids or trips as the symbol.
bool is_correlated(const Context& context, const Form& form, SymbolId symbol) {
  return std::any_of(form.begin(), form.end(), [&](const Term& term) {
    return term.symbol != symbol && (context[term.symbol].sources & context[symbol].sources) != 0;
  });
}

/// Adds queries for the integers that start at each byte of the runs.
void add_queries(const ByteRuns& runs, TableQuery query, std::vector<TableQuery>& queries) {
  std::array<ByteRuns::Level, 3> levels{{{runs.run_bytes, 1}, runs.levels[0], runs.levels[1]}};
  if (levels[0].count == 1) std::rotate(levels.begin(), levels.begin() + 1, levels.end());
  const auto is_few = [&] { return Wide{levels[1].count} * levels[2].count <= most_queries_of_piece; };
  if (!is_few() && levels[1].count > levels[0].count) std::swap(levels[0], levels[1]);
  if (!is_few()) {
    std::uint64_t pitch_bytes = 0;
    for (const ByteRuns::Level& level : levels) {
      if (level.count > 1) pitch_bytes = std::gcd(pitch_bytes, level.pitch_bytes);
    }
    levels = {{{static_cast<std::uint64_t>(runs.end_bytes - runs.offset_bytes), pitch_bytes}, {}, {}}};
  }
  query.stride_bytes = std::max<std::uint64_t>(levels[0].pitch_bytes, 1);
  for (std::uint64_t i = 0; i < levels[1].count * levels[2].count; ++i) {
    const Wide start = Wide{runs.offset_bytes} + Wide{i % levels[1].count} * levels[1].pitch_bytes +
                       Wide{i / levels[1].count} * levels[2].pitch_bytes;
    const Range positions =
        Range{0, levels[0].count - 1}.within({divide_upward(runs.begin_bytes - start, query.stride_bytes),
                                              divide_down(runs.end_bytes - 1 - start, query.stride_bytes)});
    if (positions.empty()) continue;
    query.offset_bytes = static_cast<std::int64_t>(start + positions.least * query.stride_bytes);
    query.count = static_cast<std::uint64_t>(positions.greatest - positions.least + 1);
    queries.push_back(query);
  }
}

}  // namespace

Evaluator::Evaluator(const Graph& graph, const LaunchShape& launch,
                     std::span<const std::span<const std::byte>> values)
    : graph_(graph), launch_(launch), value_positions_(graph.expressions.size()) {
  for (std::uint64_t& size : launch_.local) size = std::max<std::uint64_t>(size, 1);
  scalars_.reserve(graph.scalars.size());
  for (const Scalar& scalar : graph.scalars) scalars_.push_back(scalar.read(values));
  values_.reserve(std::min<std::size_t>(graph.expressions.size(), 64));
  assumed_.reserve(8);
  missing_paths_.reserve(8);
}

void Evaluator::undo_to(const Mark& mark) {
  context_.undo_to(mark.context);
  for (; values_.size() > mark.values; values_.pop_back()) {
    value_positions_[values_.back().id] = values_.back().previous;
  }
}

void Evaluator::remember(Id id, const Form& form) {
  values_.emplace_back(form, id, value_positions_[id]);
  value_positions_[id] = static_cast<std::uint32_t>(values_.size());
}

/// The symbol d is the global id, or the local id if the dimension is grouped. The group's id is 3 + d then.
Form Evaluator::global_id(std::size_t dimension) const {
  const auto symbol = static_cast<SymbolId>(dimension);
  if (!graph_.is_grouped[dimension]) return Form::of(symbol);
  return Form::of(symbol)
      .plus(Form::of(3 + symbol), launch_.local[dimension])
      .shifted(launch_.offset[dimension]);
}

void Evaluator::begin(const Box& box, std::span<const std::size_t> tables, const TableReader* reader,
                      Arithmetic arithmetic) {
  first_step_ = steps_;
  if (tables.empty()) reader = nullptr;
  if (box_ == box && reader == nullptr && reader_ == nullptr && arithmetic == arithmetic_) {
    // What one array's addresses have added must not change the bounds of the next.
    if (context_.mark() != end_of_path_.context) undo_to(end_of_path_);
    return;
  }
  box_ = box;
  tables_ = tables;
  reader_ = reader;
  arithmetic_ = arithmetic;
  undo_to({});
  assumed_.clear();
  const auto ids = [&](std::size_t d) { return Range{box[d].begin, Wide{box[d].end} - 1}; };
  const auto add_id = [&](std::size_t d, const Range& range) {
    context_.add_symbol({.range = range, .kind = Symbol::Kind::free, .sources = 1U << d});
  };
  for (std::size_t d = 0; d < 3; ++d)
    add_id(d, graph_.is_grouped[d] ? Range{0, launch_.local[d] - 1} : ids(d));
  if (graph_.is_grouped != std::array<bool, 3>{}) {
    for (std::size_t d = 0; d < 3; ++d) {
      const Range range = ids(d).shifted(-Wide{launch_.offset[d]});
      add_id(d, {divide_down(range.least, launch_.local[d]), divide_down(range.greatest, launch_.local[d])});
    }
    for (std::size_t d = 0; d < 3; ++d) context_.constrain(global_id(d), ids(d));
  }
  end_of_path_ = mark();
}

/// Once an array has cost much, only its simple conditions and addresses are still followed.
void Evaluator::allow_steps() { last_step_ = steps_ + (steps_ - first_step_ < 50'000 ? 20'000 : 200); }

/// Assumes the path's conditions, and keeps those that it shares with the last one.
bool Evaluator::follow(PathId path) {
  if (path != (assumed_.empty() ? 0 : assumed_.back().path)) {
    // Values that needed no symbol of their own are as good under more conditions.
    if (context_.mark() != end_of_path_.context) undo_to(end_of_path_);
    missing_paths_.clear();
    const auto is_assumed = [&](PathId id) {
      const std::uint32_t length = graph_.paths[id].length;
      return id == 0 || (length <= assumed_.size() && assumed_[length - 1].path == id);
    };
    for (; !is_assumed(path); path = graph_.paths[path].parent) missing_paths_.push_back(path);
    if (const std::uint32_t kept = graph_.paths[path].length; kept < assumed_.size()) {
      undo_to(assumed_[kept].before);
      assumed_.resize(kept);
    }
    for (; !missing_paths_.empty(); missing_paths_.pop_back()) {
      const Path& step = graph_.paths[missing_paths_.back()];
      Assumed added{missing_paths_.back(), mark(), assumed_.empty() || assumed_.back().is_possible};
      allow_steps();
      if (added.is_possible && step.condition == 0) enter(graph_.loops[step.loop]);
      if (added.is_possible && step.condition != 0) added.is_possible = assume(step.condition, true);
      assumed_.push_back(added);
    }
    end_of_path_ = mark();
  }
  return assumed_.empty() || assumed_.back().is_possible;
}

std::optional<Form> Evaluator::offset_of(const Access& access) {
  if (!follow(access.path)) return std::nullopt;
  allow_steps();
  return access.offset != 0 ? evaluate(access.offset) : Form::any();
}

std::span<const Piece> Evaluator::pieces_of(const Access& access) {
  pieces_.clear();
  first_piece_ = 0;
  if (const std::optional<Form> offset = offset_of(access)) {
    split(*offset, no_limits, access.size_bytes, most_cases_of_access);
  }
  return pieces_;
}

/// Adds the pieces for the values of the offset that lie within the limits.
void Evaluator::split(const Form& offset, const Range& limits, std::uint64_t size_bytes,
                      unsigned most_cases) {
  const Effort effort(*this);
  const Form form = context_.folded(offset);
  std::optional<Piece> piece = Piece{};
  if (!form.is_any() && !effort.is_spent()) {
    for (const Term* term = form.end(); term != form.begin();) {
      const SymbolId symbol = (--term)->symbol;
      const Symbol::Kind kind = context_[symbol].kind;
      if (kind == Symbol::Kind::free || kind == Symbol::Kind::opaque) continue;
      const Range known = limits.within(context_.bounds(form));
      if (kind == Symbol::Kind::choice ? split_choice(form, symbol, known, size_bytes, most_cases)
                                       : split_division(form, symbol, known, size_bytes, most_cases)) {
        return;
      }
    }
    piece = piece_of(context_, form, limits, size_bytes);
  }
  if (!piece) return;
  // A pointer of 32 bits that goes further may wrap around into the array.
  if (graph_.address_bits < 64 && !Range{-power_of_two(31), power_of_two(32)}.contains(
                                      {piece->runs.begin_bytes, piece->runs.end_bytes})) {
    piece = Piece{};
  }
  for (std::size_t i = first_piece_; i < pieces_.size(); ++i) {
    if (absorb(pieces_[i], *piece)) return;
  }
  pieces_.push_back(*piece);
}

/// Notes that the symbol has this value, and carries over what is known of it.
bool Evaluator::identify(SymbolId symbol, const Form& value) {
  if (value.is_any()) return true;
  if (!context_.constrain(value, context_[symbol].range)) return false;
  for (std::size_t i = 0, count = context_.constraints().size(); i < count; ++i) {
    const Constraint constraint = context_.constraints()[i];
    if (constraint.form.coefficient_of(symbol) != 0 &&
        !context_.constrain(constraint.form.with(symbol, value), constraint.range)) {
      return false;
    }
  }
  return true;
}

bool Evaluator::split_division(const Form& offset, SymbolId symbol, const Range& limits,
                               std::uint64_t size_bytes, unsigned most_cases) {
  const Division division = context_.divisions()[context_[symbol].division];
  const Range quotients = context_.quotients(division);
  if (quotients.empty()) return true;
  if (division.kind == Division::Kind::overflow && quotients != Range{0, 0}) {
    pieces_.emplace_back();
    return true;
  }
  const Wide cases = quotients.greatest - quotients.least + 1;
  const bool is_remainder = symbol == division.remainder;
  if (cases > std::min<Wide>(most_cases_of_division, most_cases) ||
      (!is_remainder && cases > 1 && !is_correlated(context_, offset, symbol))) {
    if (!division.has_quotient()) return false;
    // Where the offset has the dividend too, it may be bounded better by the quotient and the remainder.
    const Form parts = Form::of(division.remainder).plus(Form::of(division.quotient), division.modulus);
    const Form by_parts = offset.plus(parts.minus(division.dividend), offset.multiple_of(division.dividend));
    const Range narrower = limits.within(context_.bounds(by_parts));
    if (narrower == limits && quotients == context_[division.quotient].range) return false;
    // Conditions that came after the division may have narrowed its dividend.
    const Trial trial(*this);
    if (!narrower.empty() && context_.narrow(division.quotient, quotients))
      split(offset, narrower, size_bytes, most_cases);
    return true;
  }
  for (Wide quotient = quotients.least; quotient <= quotients.greatest; ++quotient) {
    const Trial trial(*this);
    const Form remainder = division.dividend.shifted(-quotient * division.modulus);
    context_.is_exact &= cases == 1 || context_.is_free(division.dividend);
    if (division.has_quotient() && !context_.narrow(division.quotient, {quotient, quotient})) continue;
    if (!identify(division.remainder, remainder)) continue;
    split(is_remainder ? offset.with(symbol, remainder) : offset, limits, size_bytes,
          most_cases / static_cast<unsigned>(cases));
  }
  return true;
}

bool Evaluator::split_choice(const Form& offset, SymbolId symbol, const Range& limits,
                             std::uint64_t size_bytes, unsigned most_cases) {
  if (most_cases < 2 || !(context_[symbol].has_gaps || is_correlated(context_, offset, symbol))) return false;
  const Expression& choice = graph_.expressions[context_[symbol].expression];
  for (const bool takes_first : {true, false}) {
    const Trial trial(*this);
    const bool is_condition = choice.op >= Op::less;
    if (choice.op == Op::select || is_condition) {
      if (!assume(is_condition ? context_[symbol].expression : choice.c, takes_first)) continue;
    } else {
      const Form first = evaluate(choice.a);
      const Form difference = first.minus(evaluate(choice.b)).times(choice.op == Op::min ? 1 : -1);
      context_.is_exact &= context_.is_free(difference);
      if (!context_.constrain(difference, takes_first ? Range{-infinity, 0} : Range{1, infinity})) continue;
    }
    Form value = is_condition ? Form(takes_first ? 1 : 0) : evaluate(takes_first ? choice.a : choice.b);
    if (value.is_any()) value = context_.add({.range = context_[symbol].range});
    if (identify(symbol, value))
      split(recombined(offset.with(symbol, value)), limits, size_bytes, most_cases / 2);
  }
  return true;
}

/// Returns any() unless the table's values are known.
Form Evaluator::element(const Expression& expression) {
  if (reader_ == nullptr || !std::binary_search(tables_.begin(), tables_.end(), expression.index)) {
    return Form::any();
  }
  const Form offset = evaluate(expression.a);
  const std::size_t outer_first_piece = std::exchange(first_piece_, pieces_.size());
  split(offset, no_limits, 1, most_cases_of_access);
  std::vector<TableQuery> queries;
  bool is_bounded = true;
  for (; pieces_.size() > first_piece_; pieces_.pop_back()) {
    is_bounded &= pieces_.back().is_bounded;
    if (is_bounded) add_queries(pieces_.back().runs, {expression.index, kind_of(expression.type)}, queries);
  }
  first_piece_ = outer_first_piece;
  if (!is_bounded) return Form::any();

  EntryBounds all;
  for (const TableQuery& query : queries) {
    const std::optional<EntryBounds> found = (*reader_)(query);
    if (!found) return Form::any();
    all.include(*found);
  }
  const ValueBounds& low = expression.type.is_signed ? all.top_bit_set : all.top_bit_clear;
  const ValueBounds& high = expression.type.is_signed ? all.top_bit_clear : all.top_bit_set;
  Symbol entry{.range = Range{low.least, low.greatest}.hull({high.least, high.greatest}),
               .sources = expression.sources};
  if (!low.empty() && !high.empty()) entry.skipped = {Wide{low.greatest} + 1, Wide{high.least} - 1};
  return expression.type.range().contains(entry.range) ? context_.add(entry) : Form::any();
}

}  // namespace clfit::frontend::symbolic
