#include "frontend/access/bounds/runs.hpp"

#include <numeric>

namespace clfit::frontend::symbolic {
namespace {

constexpr Wide largest_offset = power_of_two(61);

/// The sums of one value from each of some arithmetic progressions that start at zero, as nested runs.
class Lattice {
 public:
  struct Level {
    std::int64_t count;
    std::int64_t pitch;
  };

  explicit Lattice(std::int64_t size) : run(size) {}

  /// The product of the two must not exceed largest_offset.
  void add(Wide count, Wide pitch) {
    if (count < 2) return;
    std::size_t at = level_count++;
    for (; at > 0 && levels[at - 1].pitch > pitch; --at) levels[at] = levels[at - 1];
    levels[at] = {static_cast<std::int64_t>(count), static_cast<std::int64_t>(pitch)};
  }

  /// Merges levels until each one's pitch is above the extent of what it repeats, and at most two are left.
  void nest() {
    for (std::size_t i = 0; i < level_count;) {
      if (levels[i].pitch > extent_below(i)) {
        ++i;
      } else {
        merge_down(i);
        i -= i > 0 ? 1 : 0;
      }
    }
    if (level_count <= 2) return;
    std::size_t cheapest = 0;
    for (std::size_t i = 1; i < level_count; ++i) {
      if (growth(i) < growth(cheapest)) cheapest = i;
    }
    merge_down(cheapest);
    nest();
  }

  [[nodiscard]] std::int64_t extent_below(std::size_t level) const {
    std::int64_t extent = run;
    for (std::size_t i = 0; i < level; ++i) extent += (levels[i].count - 1) * levels[i].pitch;
    return extent;
  }

  /// Returns the end of the bytes that lie before `end`, which must be positive.
  [[nodiscard]] std::int64_t end_before(std::int64_t end) const {
    std::int64_t start = 0;
    for (std::size_t i = level_count; i-- > 0;) {
      start += std::min((end - 1 - start) / levels[i].pitch, levels[i].count - 1) * levels[i].pitch;
    }
    return std::min(end, start + run);
  }

  std::int64_t run;
  std::array<Level, Form::most_terms>
      levels;  // NOLINT(cppcoreguidelines-pro-type-member-init): add() sets them.
  std::size_t level_count = 0;
  bool is_exact = true;

 private:
  /// Returns a level that covers this one and the one below it.
  [[nodiscard]] Level merged(std::size_t level) const {
    const Level& inner = levels[level - 1];
    const Level& outer = levels[level];
    const std::int64_t pitch = std::gcd(inner.pitch, outer.pitch);
    return {((inner.count - 1) * inner.pitch + (outer.count - 1) * outer.pitch) / pitch + 1, pitch};
  }

  /// Returns the factor by which merge_down() multiplies the bytes.
  [[nodiscard]] double growth(std::size_t level) const {
    const auto count = static_cast<double>(levels[level].count);
    if (level == 0) return static_cast<double>(extent_below(1)) / (static_cast<double>(run) * count);
    const Level both = merged(level);
    if (both.pitch <= extent_below(level - 1)) return static_cast<double>(largest_offset);
    return static_cast<double>(both.count) / (static_cast<double>(levels[level - 1].count) * count);
  }

  void merge_down(std::size_t level) {
    if (level == 0) {
      is_exact &= levels[0].pitch <= run;
      run = extent_below(1);
    } else {
      const Level& inner = levels[level - 1];
      is_exact &= levels[level].pitch % inner.pitch == 0 && levels[level].pitch / inner.pitch <= inner.count;
      levels[level - 1] = merged(level);
    }
    for (--level_count; level < level_count; ++level) levels[level] = levels[level + 1];
  }
};

Wide count_of(const Range& range) { return range.greatest - range.least + 1; }

/// Whether the terms take every value between their least and their greatest.
bool is_dense(const Context& context, const Form& form) {
  if (count_of(context.rough_bounds(form)) > largest_offset) return false;
  Lattice lattice(1);
  for (const Term& term : form)
    lattice.add(count_of(context[term.symbol].range), magnitude(term.coefficient));
  lattice.nest();
  return lattice.is_exact && lattice.level_count == 0;
}

std::int64_t common_factor(const Form& form) {
  std::int64_t factor = 0;
  for (const Term& term : form) factor = std::gcd(factor, term.coefficient);
  return factor;
}

/// Whether no other constraint that matters has one of this one's symbols, and the offset has none.
bool stands_alone(const Context& context, const Constraint& constraint, const Form& offset) {
  return std::all_of(constraint.form.begin(), constraint.form.end(), [&](const Term& term) {
    const auto constraints = context.constraints();
    return offset.coefficient_of(term.symbol) == 0 &&
           std::none_of(constraints.begin(), constraints.end(), [&](const Constraint& other) {
             return &other != &constraint && other.form.coefficient_of(term.symbol) != 0;
           });
  });
}

/// Returns the multiple of `part` that takes the last of its symbols out of the form, if that brings no
/// others in.
std::int64_t shear_of(const Context& context, const Form& form, const Form& part) {
  const Term& last = *(part.end() - 1);
  const std::int64_t factor = form.coefficient_of(last.symbol) / last.coefficient;
  const Form rest = form.plus(part, -factor);
  const bool is_small =
      count_of(context.rough_bounds(rest)) <= count_of(context.rough_bounds(form)) &&
      count_of(context.rough_bounds(part)) <= largest_offset / 32 / std::max<Wide>(magnitude(factor), 1);
  return !rest.is_any() && rest.size() < form.size() && is_small ? factor : 0;
}

Wide bytes_in(const ByteRuns& runs) {
  return Wide{runs.run_bytes} * runs.levels[0].count * runs.levels[1].count;
}

/// With `shears`, a constrained sum becomes a level even if the rest of the offset shares its symbols.
std::optional<Piece> cover(const Context& context, const Form& offset, const Range& limits,
                           std::uint64_t size_bytes, bool shears) {
  Range starts = context.bounds(offset).within(limits);
  if (starts.empty()) return std::nullopt;
  if (size_bytes > largest_coefficient || !Range{-largest_offset / 2, largest_offset / 2}.contains(starts)) {
    return Piece{};
  }
  const auto size = static_cast<std::int64_t>(size_bytes);
  const Range rough = context.rough_bounds(offset);
  Piece piece{.is_bounded = true, .is_exact = context.is_exact && context.is_free(offset), .runs = {}};
  Lattice lattice(size);
  Wide first = 0;

  // A constraint on the whole offset cuts the runs off. One on a part of it makes that part one level.
  Form rest = offset;
  const bool has_room = count_of(rough) <= largest_offset / 2;
  for (const Constraint& constraint : context.constraints()) {
    if (constraint.range.contains(context.rough_bounds(constraint.form))) continue;
    const Form folded = context.folded(constraint.form);
    if (folded.is_any() || folded.is_constant()) {
      piece.is_exact = false;
      continue;
    }
    const Form part = folded.shifted(-folded.constant());
    const Range range = context.bounds(part).within(constraint.range.shifted(-folded.constant()));
    if (range.empty()) return std::nullopt;
    if (const std::int64_t factor = part.size() == offset.size() ? offset.multiple_of(part) : 0;
        factor != 0) {
      starts = starts.within(range.scaled(factor).shifted(offset.constant()));
    } else if (const std::int64_t pitch = rest.multiple_of(part);
               pitch != 0 && has_room && is_dense(context, part)) {
      rest = rest.plus(part, -pitch);
      first += range.scaled(pitch).least;
      lattice.add(count_of(range), magnitude(pitch));
    } else if (const std::int64_t shear = shears && has_room ? shear_of(context, rest, part) : 0;
               shear != 0) {
      rest = rest.plus(part, -shear);
      first += range.scaled(shear).least;
      lattice.add(count_of(range), magnitude(shear));
      piece.is_exact = false;
    } else if (piece.is_exact && context.is_free(part)) {
      piece.is_exact = stands_alone(context, constraint, offset) && is_dense(context, part);
    }
  }
  if (has_room && !rest.is_any()) {
    first += context.rough_bounds(rest).least;
    for (const Term& term : rest)
      lattice.add(count_of(context[term.symbol].range), magnitude(term.coefficient));
  } else {
    lattice = Lattice(size);
    lattice.add(count_of(starts), 1);
    first = starts.least;
    piece.is_exact = false;
  }
  lattice.nest();

  const std::int64_t extent = lattice.extent_below(lattice.level_count);
  std::int64_t begin = 0;
  std::int64_t end = extent;
  if (const Range all{first, first + extent - size}; !starts.contains(all)) {
    // The limits move inward to offsets that the form can have.
    const std::int64_t step = std::max<std::int64_t>(common_factor(offset), 1);
    starts = starts.within(all).shifted(-offset.constant());
    starts = Range{divide_upward(starts.least, step), divide_down(starts.greatest, step)}.scaled(step);
    starts = starts.shifted(offset.constant() - first);
    if (starts.empty()) return std::nullopt;
    piece.is_exact &= step >= size || (lattice.level_count == 0 && offset.size() == 1);
    // A lattice is its own mirror image.
    begin = extent - lattice.end_before(extent - static_cast<std::int64_t>(starts.least));
    end = lattice.end_before(static_cast<std::int64_t>(starts.greatest) + size);
    if (begin >= end) return std::nullopt;
  }

  piece.is_exact &= lattice.is_exact;
  ByteRuns& runs = piece.runs;
  runs.offset_bytes = static_cast<std::int64_t>(first);
  runs.run_bytes = static_cast<std::uint64_t>(lattice.run);
  runs.begin_bytes = runs.offset_bytes + begin;
  runs.end_bytes = runs.offset_bytes + end;
  // Whole repetitions that are cut off are dropped.
  while (lattice.level_count > 0 && end - begin < extent) {
    Lattice::Level& outer = lattice.levels[lattice.level_count - 1];
    const std::int64_t skipped = (runs.begin_bytes - runs.offset_bytes) / outer.pitch;
    outer.count = (runs.end_bytes - 1 - runs.offset_bytes) / outer.pitch + 1 - skipped;
    runs.offset_bytes += skipped * outer.pitch;
    if (outer.count > 1) break;
    --lattice.level_count;
  }
  if (lattice.level_count == 0) {
    runs.offset_bytes = runs.begin_bytes;
    runs.run_bytes = static_cast<std::uint64_t>(end - begin);
  }
  for (std::size_t i = 0; i < lattice.level_count; ++i) {
    runs.levels[i] = {static_cast<std::uint64_t>(lattice.levels[i].count),
                      static_cast<std::uint64_t>(lattice.levels[i].pitch)};
  }
  return piece;
}

}  // namespace

std::optional<Piece> piece_of(const Context& context, const Form& offset, const Range& limits,
                              std::uint64_t size_bytes) {
  const std::optional<Piece> piece = cover(context, offset, limits, size_bytes, false);
  if (!piece || !piece->is_bounded || piece->is_exact || context.constraints().empty()) return piece;
  // A loop that starts at an id and walks down a column is one level only in terms of its counter.
  const std::optional<Piece> sheared = cover(context, offset, limits, size_bytes, true);
  return !sheared || (sheared->is_bounded && 2 * bytes_in(sheared->runs) <= bytes_in(piece->runs)) ? sheared
                                                                                                   : piece;
}

bool absorb(Piece& piece, const Piece& other) {
  if (!piece.is_bounded || !other.is_bounded) return piece.is_bounded == other.is_bounded;
  ByteRuns& runs = piece.runs;
  if (piece.is_exact != other.is_exact) return false;
  if (runs == other.runs) return true;
  if (runs.levels[0].count > 1 || other.runs.levels[0].count > 1 || runs.end_bytes < other.runs.begin_bytes ||
      other.runs.end_bytes < runs.begin_bytes) {
    return false;
  }
  runs.offset_bytes = runs.begin_bytes = std::min(runs.begin_bytes, other.runs.begin_bytes);
  runs.end_bytes = std::max(runs.end_bytes, other.runs.end_bytes);
  runs.run_bytes = static_cast<std::uint64_t>(runs.end_bytes - runs.begin_bytes);
  return true;
}

}  // namespace clfit::frontend::symbolic
