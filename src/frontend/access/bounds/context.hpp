// What is known of some work-items at one place: the ranges of symbols, and of sums of them.
#pragma once

#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "frontend/access/bounds/form.hpp"

namespace clfit::frontend::symbolic {

struct Symbol {
  enum class Kind : std::uint8_t {
    free,       ///< An id or a trip. It takes every value that the context allows.
    opaque,     ///< It takes some of those values. So do all the kinds that follow.
    choice,     ///< It is one of the operands of the select, min or max `expression`.
    quotient,   ///< Of `division`.
    remainder,  ///< Of `division`.
  };

  Range range;
  Kind kind = Kind::opaque;
  /// Its range would hide a gap between the operands of the choice, or within one.
  bool has_gaps = false;
  std::uint32_t sources = 0;  ///< It has the bits of Expression::sources.
  Id expression = 0;
  std::uint32_t division = 0;
  Range skipped{1, 0};  ///< It takes none of these values.
};

/// It states that dividend = quotient * modulus + remainder.
struct Division {
  enum class Kind : std::uint8_t {
    down,
    toward_zero,
    wrap,      ///< The remainder is in a type's range. The quotient has no symbol.
    overflow,  ///< It is like `wrap`, but the remainder may have any value that the dividend has, too.
  };

  Form dividend;
  Wide modulus = 1;
  Kind kind = Kind::down;
  SymbolId quotient = 0;
  SymbolId remainder = 0;

  [[nodiscard]] bool has_quotient() const { return kind == Kind::down || kind == Kind::toward_zero; }
};

/// Its form has several terms with no common factor, and no constant.
struct Constraint {
  Form form;
  Range range;
};

/// Everything that is added or narrowed can be undone.
class Context {
 public:
  struct Mark {
    std::size_t symbols = 0;
    std::size_t divisions = 0;
    std::size_t constraints = 0;
    std::size_t changes = 0;
    bool is_exact = true;

    bool operator==(const Mark&) const = default;
  };

  Context() { symbols_.reserve(12); }

  [[nodiscard]] Mark mark() const {
    return {symbols_.size(), divisions_.size(), constraints_.size(), changes_.size(), is_exact};
  }
  void undo_to(const Mark& mark);

  /// Returns a constant if the range has one value, and any() if it is too wide.
  Form add(const Symbol& symbol);
  SymbolId add_symbol(const Symbol& symbol);
  /// Adds its symbols too, unless it has this division already.
  Division add_division(const Form& dividend, Wide modulus, Division::Kind kind, Range remainder,
                        std::uint32_t sources);

  [[nodiscard]] const Symbol& operator[](SymbolId symbol) const { return symbols_[symbol]; }
  [[nodiscard]] std::span<const Division> divisions() const { return divisions_; }
  [[nodiscard]] std::span<const Constraint> constraints() const { return constraints_; }

  /// Bounds the form by its symbols alone.
  [[nodiscard]] Range rough_bounds(const Form& form) const {
    if (form.is_any()) return {-infinity, infinity};
    Range range{form.constant(), form.constant()};
    for (const Term& term : form) range = range.plus(symbols_[term.symbol].range.scaled(term.coefficient));
    return range;
  }
  /// The range is never empty.
  [[nodiscard]] Range bounds(const Form& form) const {
    return constraints_.empty() || form.size() < 2 ? rough_bounds(form) : constrained_bounds(form, 0);
  }
  [[nodiscard]] bool is_within(const Form& form, const Range& range) const {
    return range.contains(rough_bounds(form)) || range.contains(bounds(form));
  }
  /// Replaces the symbols that have one value by it.
  [[nodiscard]] Form folded(const Form& form) const;
  [[nodiscard]] bool is_free(const Form& form) const;
  [[nodiscard]] Range quotients(const Division& division) const;

  /// These return false if no work-item is left.
  bool narrow(SymbolId symbol, const Range& range, unsigned depth = 0);
  bool constrain(const Form& form, const Range& range, unsigned depth = 0);

  /// Every combination of the free symbols' values that the ranges and constraints allow gets to the place.
  bool is_exact = true;

 private:
  struct Change {
    bool is_of_constraint = false;
    std::size_t index = 0;
    Range before;
  };

  [[nodiscard]] Range constrained_bounds(const Form& form, std::size_t first_constraint) const;
  /// The division that a form comes from, if the form is just a symbol of that kind and rounds down.
  [[nodiscard]] const Division* origin_of(const Form& form, Symbol::Kind kind) const;
  /// Returns a symbol that equals the quotient or the remainder, though it may come from another division.
  [[nodiscard]] std::optional<SymbolId> find_equal(const Division& division, Symbol::Kind kind) const;
  bool narrow_terms(std::size_t constraint, unsigned depth);
  bool narrow_dividend(const Division& division, unsigned depth);

  std::vector<Symbol> symbols_;
  std::vector<Division> divisions_;
  std::vector<Constraint> constraints_;
  std::vector<Change> changes_;
};

}  // namespace clfit::frontend::symbolic
