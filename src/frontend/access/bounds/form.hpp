// Affine forms: a constant plus multiples of symbols.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>

#include "frontend/access/symbolic/graph.hpp"

namespace clfit::frontend::symbolic {

/// These keep all sums of products within a Wide.
inline constexpr Wide largest_coefficient = power_of_two(52);
inline constexpr Wide largest_value = power_of_two(66);
inline constexpr Wide infinity = power_of_two(124);

/// An index into a Context's symbols.
using SymbolId = std::uint32_t;

struct Term {
  std::int64_t coefficient;
  SymbolId symbol;

  bool operator==(const Term&) const = default;
};

/// Its terms are in the order of their symbols, and none has the coefficient zero. A form that would exceed
/// the limits becomes any(), which stands for an arbitrary integer.
class Form {
 public:
  static constexpr std::uint32_t most_terms = 12;

  // NOLINTBEGIN(cppcoreguidelines-pro-type-member-init): only the terms in use are set and copied.
  explicit Form(Wide constant = 0) : constant_(constant), is_any_(magnitude(constant) > largest_value) {}
  Form(const Form& other) { *this = other; }
  // NOLINTEND(cppcoreguidelines-pro-type-member-init)
  Form& operator=(const Form& other) {  // NOLINT(bugprone-unhandled-self-assignment): it is harmless.
    constant_ = other.constant_;
    count_ = other.count_;
    is_any_ = other.is_any_;
    terms_[0] = other.count_ > 0 ? other.terms_[0] : Term{};
    terms_[1] = other.count_ > 1 ? other.terms_[1] : Term{};
    for (std::uint32_t i = 2; i < count_; ++i) terms_[i] = other.terms_[i];
    return *this;
  }
  ~Form() = default;

  static Form any() { return Form(infinity); }
  static Form of(SymbolId symbol) {
    Form form;
    form.append(1, symbol);
    return form;
  }

  [[nodiscard]] bool is_any() const { return is_any_; }
  [[nodiscard]] bool is_constant() const { return count_ == 0 && !is_any_; }
  [[nodiscard]] Wide constant() const { return constant_; }
  [[nodiscard]] std::uint32_t size() const { return count_; }
  [[nodiscard]] const Term* begin() const { return terms_.data(); }
  [[nodiscard]] const Term* end() const { return terms_.data() + count_; }

  [[nodiscard]] std::int64_t coefficient_of(SymbolId symbol) const {
    for (const Term& term : *this) {
      if (term.symbol == symbol) return term.coefficient;
    }
    return 0;
  }
  [[nodiscard]] bool has_terms_of(const Form& other) const {
    return std::equal(begin(), end(), other.begin(), other.end());
  }
  /// Returns the factor by which all the terms of `part` are among these, or zero.
  [[nodiscard]] std::int64_t multiple_of(const Form& part) const {
    if (part.count_ == 0 || part.count_ > count_) return 0;
    const std::int64_t factor = coefficient_of(part.terms_[0].symbol) / part.terms_[0].coefficient;
    for (const Term& term : part) {
      if (coefficient_of(term.symbol) != Wide{factor} * term.coefficient) return 0;
    }
    return factor;
  }

  /// The symbol must follow those that it has.
  void append(Wide coefficient, SymbolId symbol) {
    if (coefficient == 0 || is_any_) return;
    if (count_ == most_terms || magnitude(coefficient) > largest_coefficient) return become_any();
    terms_[count_++] = {static_cast<std::int64_t>(coefficient), symbol};
  }
  void shift(Wide by) {
    if (is_any_) return;
    constant_ += by;
    if (magnitude(constant_) > largest_value) become_any();
  }
  [[nodiscard]] Form shifted(Wide by) const {
    Form form = *this;
    form.shift(by);
    return form;
  }

  /// Returns this + factor * other.
  [[nodiscard]] Form plus(const Form& other, Wide factor = 1) const {
    const bool is_too_large = is_any_ || other.is_any_ || magnitude(factor) > largest_coefficient;
    const auto small_factor = static_cast<std::int64_t>(factor);
    Form sum(is_too_large ? infinity : constant_ + other.constant_ * small_factor);
    const Term* mine = begin();
    for (const Term& term : other) {
      for (; mine != end() && mine->symbol < term.symbol; ++mine) sum.append(mine->coefficient, mine->symbol);
      Wide coefficient = Wide{term.coefficient} * small_factor;
      if (mine != end() && mine->symbol == term.symbol) coefficient += mine++->coefficient;
      sum.append(coefficient, term.symbol);
    }
    for (; mine != end(); ++mine) sum.append(mine->coefficient, mine->symbol);
    return sum;
  }
  [[nodiscard]] Form minus(const Form& other) const { return plus(other, -1); }
  [[nodiscard]] Form times(Wide factor) const { return Form().plus(*this, factor); }
  [[nodiscard]] Form with(SymbolId symbol, const Form& replacement) const {
    const std::int64_t coefficient = coefficient_of(symbol);
    return plus(of(symbol), -coefficient).plus(replacement, coefficient);
  }

 private:
  void become_any() {
    count_ = 0;
    is_any_ = true;
  }

  Wide constant_;
  std::uint32_t count_ = 0;
  bool is_any_;
  std::array<Term, most_terms> terms_;
};

}  // namespace clfit::frontend::symbolic
