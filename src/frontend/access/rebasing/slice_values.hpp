// Says how each integer of a kernel differs between a rebased slice and the uncut launch.
//
// A value in a slice is a polynomial in the work-item's position there, the slice's start and its counts, and
// in values that are the same in both runs. Its value in the uncut launch follows by substitution.
#pragma once

#include <unordered_set>

#include "frontend/access/rebasing/polynomial.hpp"
#include "frontend/access/rebasing/rebasing.hpp"

namespace clfit::frontend::symbolic {

class SliceValues {
 public:
  /// The comparison position < count along one dimension, or its negation.
  struct Bound {
    std::size_t dimension = 0;
    std::uint64_t end_id = 0;
    bool is_negated = false;
  };

  /// `first_slices` has a bit for each dimension with a lead along which the slice is the first.
  SliceValues(const Graph& graph, const RebasedLaunch& launch, unsigned cut_dimensions,
              unsigned first_slices);

  /// It is invalid if it is no polynomial. It may be right only modulo 2^32.
  [[nodiscard]] const Polynomial& operator[](Id id) const { return values_[id].polynomial; }
  [[nodiscard]] Polynomial uncut(const Polynomial& polynomial) const;
  /// Whether the value is the same in both runs.
  [[nodiscard]] bool is_invariant(Id id) const { return values_[id].is_invariant; }
  /// Whether it is known to differ, or compares values whose difference is.
  [[nodiscard]] bool surely_varies(Id id) const;
  [[nodiscard]] std::optional<Bound> bound_in(Id condition) const;

  [[nodiscard]] bool is_cut(std::size_t dimension) const { return (cut_dimensions_ >> dimension & 1U) != 0; }
  /// The id within the slice.
  [[nodiscard]] Polynomial position(std::size_t dimension) const;
  /// How much further on the slice starts than the range.
  [[nodiscard]] Polynomial distance(clfit::Id id) const;
  /// How much less the slice's kernel gets for the id than that of the uncut launch.
  [[nodiscard]] Polynomial shift(clfit::Id id) const;
  /// Counts the slice's ids below `end_id`. It is invalid unless the kernel can know that number.
  [[nodiscard]] Polynomial count(std::size_t dimension, std::uint64_t end_id) const;
  /// How much more is subtracted from the table's entries in the slice than in the uncut launch.
  [[nodiscard]] Polynomial base(const detail::OffsetTable& table) const;
  [[nodiscard]] std::uint64_t end_id(std::size_t d) const {
    return launch_.shape.offset[d] + launch_.shape.global[d];
  }

  /// Lists for each dimension that is cut the loops of a task that run from zero to a count.
  [[nodiscard]] const std::array<std::vector<std::uint32_t>, 3>& position_loops() const {
    return position_loops_;
  }

 private:
  struct Value {
    Polynomial polynomial = Polynomial::invalid();
    /// Unless it is zero, the polynomial gives only this many of the value's low bits.
    unsigned known_bits = 0;
    bool is_invariant = false;
  };

  static constexpr Range any_value{-power_of_two(100), power_of_two(100)};
  /// Holds all the values that something has in a slice, and then those in the uncut launch.
  using Ranges = std::array<Range, 2>;

  /// Each variable is one of these plus a dimension, or a position in a list, or an expression's id.
  enum Variable : std::uint32_t {
    first_position = 0,  ///< It counts units of `unit_` ids, as do the next and the count of a whole slice.
    first_distance = 3,
    first_local_id = 6,
    first_lead = 9,
    first_count = 1U << 20U,
    first_base = 2U << 20U,
    first_entry = 3U << 20U,
    first_invariant = 4U << 20U,
  };

  void evaluate_all();
  [[nodiscard]] Value evaluate(Id id) const;
  [[nodiscard]] Polynomial of_launch(const Expression& expression) const;
  [[nodiscard]] Polynomial of_scalar(Id id) const;
  [[nodiscard]] Value fitted(Id id) const;
  [[nodiscard]] std::optional<Bound> bound_in(Id condition, std::size_t dimension,
                                              const Polynomial& position) const;
  [[nodiscard]] Polynomial lead(std::size_t dimension) const;
  [[nodiscard]] bool is_first(std::size_t dimension) const { return (first_slices_ >> dimension & 1U) != 0; }

  // slice_ranges.cpp has these.
  [[nodiscard]] Range range_of_variable(std::uint32_t variable, bool is_uncut) const;
  [[nodiscard]] Ranges ranges_of(const Polynomial& polynomial) const;
  /// The expression has its value already.
  [[nodiscard]] Ranges find_ranges(Id id) const;
  /// Returns the ranges within which the value `a` less the value `b` lies.
  [[nodiscard]] Ranges ranges_of_difference(Id a, Id b) const;
  /// Returns the value of a comparison, a least or a greatest that has the same outcome in all of both runs.
  [[nodiscard]] std::optional<Value> decided(const Expression& expression) const;
  /// Returns whether any limit is new.
  bool limit_trips();

  [[nodiscard]] const detail::OffsetTable* table_in(std::size_t parameter) const;
  [[nodiscard]] bool is_position_loop(std::uint32_t loop) const;

  const Graph& graph_;
  const RebasedLaunch& launch_;
  unsigned cut_dimensions_;
  unsigned first_slices_;
  /// It is the local size if anything depends on groups, and 1 otherwise.
  std::array<std::uint64_t, 3> unit_{1, 1, 1};
  /// Has the dimension and the end id of each count.
  std::vector<std::pair<std::size_t, std::uint64_t>> counts_;
  std::array<std::vector<std::uint32_t>, 3> position_loops_;
  std::unordered_set<Id> varying_carried_;
  std::vector<Value> values_;
  std::vector<Ranges> ranges_;
  /// Has for each loop the most trips that it completes.
  std::vector<Wide> most_trips_;
};

}  // namespace clfit::frontend::symbolic
