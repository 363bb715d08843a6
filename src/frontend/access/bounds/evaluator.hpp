// Bounds a graph's expressions for one launch and one box of its work-items.
//
// An expression becomes an affine form. What is not affine gets a symbol with a range, which remembers how it
// was made, and an address is split into cases on such symbols only at the end.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "frontend/access/bounds/context.hpp"
#include "frontend/access/bounds/runs.hpp"
#include "frontend/access/summary.hpp"

namespace clfit::frontend::symbolic {

class Evaluator {
 public:
  enum class Arithmetic : std::uint8_t {
    as_compiled,
    wrapping,   ///< Signed overflow wraps too.
    unlimited,  ///< Nothing of 32 bits wraps or overflows.
  };

  Evaluator(const Graph& graph, const LaunchShape& launch,
            std::span<const std::span<const std::byte>> values);

  /// Starts on the accesses of one array. What does not depend on the array is kept, if the box is the same.
  void begin(const Box& box, std::span<const std::size_t> tables = {}, const TableReader* reader = nullptr,
             Arithmetic arithmetic = Arithmetic::as_compiled);
  /// The pieces are valid until the next call.
  std::span<const Piece> pieces_of(const Access& access);
  /// Returns nothing if no work-item makes the access. The symbols are valid until the next call.
  std::optional<Form> offset_of(const Access& access);

  [[nodiscard]] const Context& context() const { return context_; }
  /// The global id, in symbols that are the same for all accesses.
  [[nodiscard]] Form global_id(std::size_t dimension) const;
  [[nodiscard]] const LaunchShape& launch() const { return launch_; }
  /// Counts all the work that it has done.
  [[nodiscard]] std::uint64_t steps() const { return steps_; }

 private:
  enum class Truth : std::uint8_t { no, yes, maybe };

  struct Mark {
    Context::Mark context;
    std::size_t values = 0;
  };

  /// Undoes all that is assumed and evaluated during its life.
  class Trial {
   public:
    explicit Trial(Evaluator& evaluator) : evaluator_(evaluator), mark_(evaluator.mark()) {}
    Trial(const Trial&) = delete;
    Trial& operator=(const Trial&) = delete;
    ~Trial() { evaluator_.undo_to(mark_); }

   private:
    Evaluator& evaluator_;
    Mark mark_;
  };

  /// Counts a step and a level of recursion. Past their limits, nothing is known.
  class Effort {
   public:
    explicit Effort(Evaluator& evaluator) : evaluator_(evaluator) {
      ++evaluator.steps_;
      ++evaluator.depth_;
    }
    Effort(const Effort&) = delete;
    Effort& operator=(const Effort&) = delete;
    ~Effort() { --evaluator_.depth_; }

    [[nodiscard]] bool is_spent() const {
      return evaluator_.steps_ > evaluator_.last_step_ || evaluator_.depth_ > 256;
    }

   private:
    Evaluator& evaluator_;
  };

  struct Value {
    Value(const Form& value, Id expression, std::uint32_t position)
        : form(value), id(expression), previous(position) {}

    Form form;
    Id id;
    std::uint32_t previous;
  };

  /// A part of the current path.
  struct Assumed {
    PathId path = 0;
    Mark before;
    bool is_possible = true;
  };

  /// A form that was taken to stay within a type's range.
  struct Premise {
    Form form;
    Range range;
  };

  /// A loop's condition as an affine form in its trip.
  struct Linearized {
    std::vector<Premise> premises;
    /// These stand for what changes from trip to trip in another way.
    std::vector<SymbolId> varying;
  };

  // The following, in evaluator.cpp, bound each access and remember the values found.
  [[nodiscard]] Mark mark() const { return {context_.mark(), values_.size()}; }
  void undo_to(const Mark& mark);
  void remember(Id id, const Form& form);
  void allow_steps();
  bool follow(PathId path);
  void split(const Form& offset, const Range& limits, std::uint64_t size_bytes, unsigned most_cases);
  bool split_division(const Form& offset, SymbolId symbol, const Range& limits, std::uint64_t size_bytes,
                      unsigned most_cases);
  bool split_choice(const Form& offset, SymbolId symbol, const Range& limits, std::uint64_t size_bytes,
                    unsigned most_cases);
  bool identify(SymbolId symbol, const Form& value);
  Form element(const Expression& expression);

  // The following, in arithmetic.cpp, bound the value of an integer expression.
  Form evaluate(Id id);
  Form compute(Id id, const Expression& expression);
  Form opaque(const Range& range, const Expression& expression);
  Form sum(const Form& a, const Form& b, Wide factor, const Expression& expression);
  [[nodiscard]] Form recombined(Form form) const;
  Form product(const Form& a, const Form& b, const Expression& expression);
  Form divide(const Form& dividend, const Form& divisor, const Expression& expression);
  /// Returns the quotient and the remainder.
  std::pair<Form, Form> divide_down_by(const Form& dividend, Wide modulus, const Expression& expression);
  std::optional<Form> masked(const Form& value, Wide mask, const Expression& expression);
  Form bitwise(const Form& a, const Form& b, const Expression& expression);
  Form fit(const Form& value, const Expression& expression);

  // The following, in conditions.cpp, decide conditions and narrow the bounds by them.
  Truth decide(Id id);
  /// Returns false if no work-item is left.
  bool assume(Id id, bool holds);
  bool assume_comparison(const Expression& expression, bool holds);
  bool is_extreme(const Expression& choice, Id operand, bool is_least);
  Form select(Id id, const Expression& expression);
  Form extreme(Id id, const Expression& expression);

  // The following, in trips.cpp, bound how often a loop runs.
  void enter(const Loop& loop);
  bool bound_trips(const Loop& loop, Id condition, SymbolId trip);
  Form linearize(Id id, const Loop& loop, Linearized& found);
  void bound_carried(const Loop& loop);
  Form last(const Expression& expression);

  const Graph& graph_;
  LaunchShape launch_;
  std::vector<std::optional<Wide>> scalars_;

  std::optional<Box> box_;
  std::span<const std::size_t> tables_;
  const TableReader* reader_ = nullptr;
  Arithmetic arithmetic_ = Arithmetic::as_compiled;

  Context context_;
  std::vector<Value> values_;
  /// Has for each expression one more than its position in `values_`, or zero.
  std::vector<std::uint32_t> value_positions_;
  std::vector<Assumed> assumed_;
  /// The state just after the last of `assumed_`.
  Mark end_of_path_;
  std::vector<PathId> missing_paths_;
  std::vector<Piece> pieces_;
  std::size_t first_piece_ = 0;
  std::uint64_t steps_ = 0;
  /// These are values of `steps_`: that at begin(), and the last for the current condition or address.
  std::uint64_t first_step_ = 0;
  std::uint64_t last_step_ = 0;
  unsigned depth_ = 0;
  unsigned select_depth_ = 0;
  bool is_testing_extreme_ = false;
};

/// Bounds a variable of the type, which a compiler may have widened if it can overflow.
inline Range widest_range(IntegerType type) {
  return type.may_overflow() ? offset_type.range() : type.range();
}

}  // namespace clfit::frontend::symbolic
