#include "model/index.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cstring>
#include <limits>

#include "base/element_type.hpp"
#include "base/error.hpp"

namespace clfit {
namespace {

using detail::Term;

[[noreturn]] void refuse_index(const std::string& message) {
  refuse(FindingId::bad_window, message,
         "a bound is a sum of constants, and of ids times or divided by constants; for any other access, "
         "pass the array whole.");
}

Index index_of(std::int64_t constant, std::vector<Term> terms) {
  return detail::Internals::make<Index>(detail::TermSum{constant, std::move(terms)});
}

std::int64_t index_sum(std::int64_t a, std::int64_t b) {
  if (__builtin_add_overflow(a, b, &a)) detail::refuse_large_number();
  return a;
}

std::int64_t index_product(std::int64_t a, std::int64_t b) {
  if (__builtin_mul_overflow(a, b, &a)) detail::refuse_large_number();
  return a;
}

/// Whether the terms differ in their factors at most.
bool alike(const Term& a, const Term& b) {
  if (a.kind != b.kind || a.id != b.id || a.divisor != b.divisor || a.table != b.table) return false;
  return !a.inner || (a.inner->constant() == b.inner->constant() && same_terms(*a.inner, *b.inner));
}

void visit_terms(const Index& index, const std::function<void(const Term&)>& visit) {
  for (const Term& term : terms_of(index)) {
    visit(term);
    if (term.inner) visit_terms(*term.inner, visit);
  }
}

std::string describe_index(const Index& index) {
  std::string text;
  for (const Term& term : terms_of(index)) {
    text += term.factor < 0 ? "-" : text.empty() ? "" : "+";
    if (term.factor != 1 && term.factor != -1)
      text += std::to_string(term.factor).substr(term.factor < 0 ? 1 : 0) + "*";
    if (term.kind == Term::Kind::id) {
      text += name_of(term.id);
    } else if (term.kind == Term::Kind::quotient) {
      std::string dividend = describe_index(*term.inner);
      if (dividend.find_first_of("+-*/") != std::string::npos) dividend = fmt::format("({})", dividend);
      const std::string quotient = fmt::format("{}/{}", dividend, term.divisor);
      text += term.factor == 1 ? quotient : fmt::format("({})", quotient);
    } else {
      text += fmt::format("table[{}]", describe_index(*term.inner));
    }
  }
  if (text.empty()) return std::to_string(index.constant());
  return index.constant() == 0 ? text : fmt::format("{}{:+}", text, index.constant());
}

}  // namespace

Index operator+(const Index& a, const Index& b) {
  std::vector<Term> terms = terms_of(a);
  for (const Term& term : terms_of(b)) {
    const auto twin = std::ranges::find_if(terms, [&](const Term& known) { return alike(known, term); });
    if (twin == terms.end()) {
      terms.push_back(term);
    } else {
      twin->factor = index_sum(twin->factor, term.factor);
    }
  }
  std::erase_if(terms, [](const Term& term) { return term.factor == 0; });
  return index_of(index_sum(a.constant(), b.constant()), std::move(terms));
}

Index operator-(const Index& a, const Index& b) { return a + b * -1; }

Index operator*(const Index& a, const Index& b) {
  if (!terms_of(a).empty() && !terms_of(b).empty()) {
    refuse_index(fmt::format("a window multiplies {} by {}, and neither is a constant.", describe_index(a),
                             describe_index(b)));
  }
  if (!terms_of(b).empty()) return b * a;
  if (b.constant() == 0) return 0;
  std::vector<Term> terms = terms_of(a);
  for (Term& term : terms) term.factor = index_product(term.factor, b.constant());
  return index_of(index_product(a.constant(), b.constant()), std::move(terms));
}

Index operator/(const Index& a, const Index& b) {
  const std::int64_t divisor = b.constant();
  if (!terms_of(b).empty() || divisor <= 0) {
    refuse_index(
        fmt::format("a window divides by {}, which is not a constant above zero.", describe_index(b)));
  }
  if (divisor == 1) return a;
  if (terms_of(a).empty()) return a.constant() / divisor - (a.constant() % divisor < 0 ? 1 : 0);
  return index_of(0,
                  {{.kind = Term::Kind::quotient, .divisor = divisor, .inner = std::make_shared<Index>(a)}});
}

void detail::refuse_large_number() {
  refuse_index("a number in a window does not fit in 64 bits with a sign.");
}

Index detail::table_entry(const Storage& table, TypeKind kind, const Index& position) {
  const std::size_t size = is_integer(kind) ? table.size_bytes / scalar_bytes(kind) : 0;
  if (size == 0) refuse_index("an offset table must hold integers, at least one.");
  return index_of(0, {{.kind = Term::Kind::entry,
                       .table = {table.host, size, kind},
                       .inner = std::make_shared<Index>(position),
                       .table_owner = table.owner}});
}

std::string name_of(Id id) {
  return fmt::format("{}{}", id.of_group ? "g" : "", dimension_names.at(id.dimension));
}

bool same_terms(const Index& a, const Index& b) {
  return std::ranges::is_permutation(terms_of(a), terms_of(b), [](const Term& one, const Term& other) {
    return one.factor == other.factor && alike(one, other);
  });
}

bool same_window(std::span<const Subscript> a, std::span<const Subscript> b) {
  const auto same_bound = [](const std::optional<Index>& one, const std::optional<Index>& other) {
    return one && other ? one->constant() == other->constant() && same_terms(*one, *other) : !one && !other;
  };
  if (a.size() < b.size()) std::swap(a, b);
  return is_whole(a.subspan(b.size())) &&
         std::ranges::equal(a.first(b.size()), b, [&](const Subscript& one, const Subscript& other) {
           return same_bound(one.begin, other.begin) && same_bound(one.end, other.end);
         });
}

void for_each_term(std::span<const Subscript> window, const std::function<void(const Term&)>& visit) {
  for (const Subscript& subscript : window) {
    if (subscript.begin) visit_terms(*subscript.begin, visit);
    if (subscript.end) visit_terms(*subscript.end, visit);
  }
}

unsigned dimensions_used(std::span<const Subscript> window) {
  unsigned mask = 0;
  for_each_term(window,
                [&](const Term& term) { mask |= term.kind == Term::Kind::id ? 1U << term.id.dimension : 0; });
  return mask;
}

bool is_whole(std::span<const Subscript> window) {
  return std::ranges::none_of(window, [](const Subscript& axis) { return axis.begin || axis.end; });
}

std::int64_t table_value(const detail::OffsetTable& table, std::size_t position) {
  std::int64_t value = 0;
  with_scalar_type(table.kind, [&]<class Entry>(Entry entry) {
    std::memcpy(&entry, table.data + position * sizeof entry, sizeof entry);
    if constexpr (std::same_as<Entry, std::uint64_t>) entry = std::min<Entry>(entry, INT64_MAX);
    // NOLINTNEXTLINE(bugprone-signed-char-misuse): an i8 is a number, and keeps its sign.
    value = static_cast<std::int64_t>(entry);
  });
  return value;
}

std::string describe_window(const std::string& name, std::span<const Subscript> window) {
  std::vector<std::string> axes;
  for (const auto& [begin, end] : window) {
    const bool single = begin && end && same_terms(*begin, *end) && end->constant() - 1 == begin->constant();
    axes.push_back((begin ? describe_index(*begin) : "") +
                   (single ? "" : ":" + (end ? describe_index(*end) : "")));
  }
  return axes.empty() ? name : fmt::format("{}[{}]", name, fmt::join(axes, ", "));
}

}  // namespace clfit
