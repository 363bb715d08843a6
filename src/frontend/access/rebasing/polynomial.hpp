// Polynomials over the integers, in numbered variables.
#pragma once

#include <map>
#include <vector>

#include "frontend/access/symbolic/graph.hpp"

namespace clfit::frontend::symbolic {

/// One that would grow too large becomes invalid, and so does all that is computed from it.
class Polynomial {
 public:
  /// Lists the variables that are multiplied, in ascending order.
  using Monomial = std::vector<std::uint32_t>;

  explicit Polynomial(Wide constant = 0) {
    if (constant != 0) add({}, constant);
  }
  static Polynomial of(std::uint32_t variable) {
    Polynomial polynomial;
    polynomial.add({variable}, 1);
    return polynomial;
  }
  static Polynomial invalid() { return Polynomial(2 * largest); }

  [[nodiscard]] bool is_valid() const { return is_valid_; }
  [[nodiscard]] const std::map<Monomial, Wide>& terms() const { return terms_; }
  [[nodiscard]] Wide coefficient_of(const Monomial& monomial) const {
    const auto found = terms_.find(monomial);
    return found != terms_.end() ? found->second : 0;
  }
  [[nodiscard]] bool is_constant() const { return is_valid_ && terms_.size() == terms_.count({}); }
  [[nodiscard]] Wide constant() const { return coefficient_of({}); }

  void add(const Monomial& monomial, Wide coefficient) {
    if ((terms_[monomial] += coefficient) == 0) terms_.erase(monomial);
    if (!is_valid_ || terms_.size() > 32 || monomial.size() > 8 ||
        magnitude(coefficient_of(monomial)) > largest) {
      is_valid_ = false;
      terms_.clear();
    }
  }

  friend Polynomial operator+(Polynomial a, const Polynomial& b) {
    for (const auto& [monomial, coefficient] : b.terms_) a.add(monomial, coefficient);
    return b.is_valid_ ? a : b;
  }
  friend Polynomial operator*(const Polynomial& a, const Polynomial& b) {
    Polynomial product = a.is_valid_ && b.is_valid_ ? Polynomial() : invalid();
    for (const auto& [left, left_coefficient] : a.terms_) {
      for (const auto& [right, right_coefficient] : b.terms_) {
        if (std::min(magnitude(left_coefficient), magnitude(right_coefficient)) > power_of_two(60))
          return invalid();
        Monomial monomial(left.size() + right.size());
        std::merge(left.begin(), left.end(), right.begin(), right.end(), monomial.begin());
        product.add(monomial, left_coefficient * right_coefficient);
      }
    }
    return product;
  }
  friend Polynomial operator*(const Polynomial& a, Wide factor) { return a * Polynomial(factor); }
  friend Polynomial operator-(const Polynomial& a, const Polynomial& b) { return a + b * -1; }
  /// An invalid polynomial equals none.
  friend bool operator==(const Polynomial& a, const Polynomial& b) {
    return a.is_valid_ && b.is_valid_ && a.terms_ == b.terms_;
  }

  /// Divides by a positive number and rounds down, if only the constant is no multiple of it.
  [[nodiscard]] Polynomial divided_by(Wide divisor) const {
    Polynomial quotient = is_valid_ ? Polynomial() : invalid();
    for (const auto& [monomial, coefficient] : terms_) {
      if (!monomial.empty() && coefficient % divisor != 0) return invalid();
      quotient.add(monomial, divide_down(coefficient, divisor));
    }
    return quotient;
  }

  /// Returns the factor of the variable in the terms that have it.
  [[nodiscard]] Polynomial factor_of(std::uint32_t variable) const {
    Polynomial factor = is_valid_ ? Polynomial() : invalid();
    for (const auto& [monomial, coefficient] : terms_) {
      Monomial others = monomial;
      const auto found = std::find(others.begin(), others.end(), variable);
      if (found == others.end()) continue;
      others.erase(found);
      factor.add(others, coefficient);
    }
    return factor;
  }

 private:
  static constexpr Wide largest = power_of_two(65);

  std::map<Monomial, Wide> terms_;
  bool is_valid_ = true;
};

}  // namespace clfit::frontend::symbolic
