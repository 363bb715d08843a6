#include "layers/check/data/plausibility.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstring>

#include "base/element_type.hpp"

namespace clfit::layer {
namespace {

using Bits = std::uint64_t;
using enum TypeKind;

Bits bits_at(std::span<const std::byte> bytes, std::size_t offset, std::size_t size_bytes) {
  Bits bits = 0;
  std::memcpy(&bits, &bytes[offset], size_bytes);
  return bits;
}

double value_of(Bits bits, TypeKind kind) {
  return kind == f32 ? std::bit_cast<float>(static_cast<std::uint32_t>(bits)) : std::bit_cast<double>(bits);
}

std::string shown(Bits bits, TypeKind kind) {
  if (is_real(kind)) return fmt::format("{:.6g}", value_of(bits, kind));
  if (scalar_bytes(kind) == 4)
    bits = kind == i32 ? static_cast<Bits>(static_cast<std::int32_t>(bits)) : bits & UINT32_MAX;
  return is_signed_integer(kind) ? std::to_string(static_cast<std::int64_t>(bits)) : std::to_string(bits);
}

TypeMismatch mismatch(TypeKind declared, TypeKind meant, Bits bits) {
  return {meant, shown(bits, declared), shown(bits, meant)};
}

/// Whether these bits, read as a float, are a denormal, nearly one, or a NaN that no arithmetic makes.
bool is_small_int(Bits bits) {
  const auto value = static_cast<std::int32_t>(bits);
  return value > -(1 << 22) && value < (1 << 26) && value != 0x00800000;
}
bool is_small_long(Bits bits) {
  const auto value = static_cast<std::int64_t>(bits);
  return value > -(1LL << 50) && value < (1LL << 52);
}

bool is_between(double value, double low, double high) {
  return std::abs(value) >= low && std::abs(value) <= high;
}
bool is_everyday_float(Bits bits) { return is_between(value_of(bits, f32), 1e-6, 1e9); }
bool is_everyday_double(Bits bits) { return is_between(value_of(bits, f64), 1e-12, 1e15); }

/// Whether it is a float that someone might type: one of at most four digits, or a whole number.
bool is_round_float(Bits bits, TypeKind kind) {
  const double value = value_of(bits, kind);
  if (!is_between(value, 1e-4, 1e6) || std::has_single_bit(bits) || std::has_single_bit(bits + 1))
    return false;
  if (kind == f32 && value < 0 &&
      std::countr_zero(bits) + std::countl_one(static_cast<std::uint32_t>(bits)) == 32)
    return false;  // These bits are probably a mask.
  const double scale = std::pow(10.0, 3 - std::floor(std::log10(std::abs(value))));
  const double rounded = std::round(value * scale) / scale;
  return value == std::round(value) ||
         (kind == f32 ? static_cast<float>(rounded) == value : rounded == value);
}

/// Whether it is a threshold such as 1e-38, which has the bits of a large integer.
bool is_tiny_threshold(Bits bits, TypeKind kind) {
  const double value = value_of(bits, kind);
  if (bits < (kind == f32 ? 1ULL << 19U : 1ULL << 40U) || !(value > 0)) return false;
  const double typed = std::strtod(fmt::format("{:.1e}", value).c_str(), nullptr);
  return kind == f32 ? static_cast<float>(typed) == value : typed == value;
}

/// A sample of up to 64 values, without the zeros.
class Samples {
 public:
  Samples(std::span<const std::byte> bytes, std::size_t size_bytes, std::size_t stride_bytes) {
    const std::size_t available =
        bytes.size() < size_bytes ? 0 : (bytes.size() - size_bytes) / stride_bytes + 1;
    // An odd step keeps the sample from always hitting the same lane of a vector.
    for (std::size_t at = 0; at < available; at += (available / values_.size() + 1) | 1U) {
      const Bits bits = bits_at(bytes, at * stride_bytes, size_bytes);
      if (bits != 0) values_.at(count_++) = bits;
    }
  }

  [[nodiscard]] std::size_t count() const { return count_; }
  [[nodiscard]] Bits first() const { return values_[0]; }
  template <class Test>
  [[nodiscard]] double share(Test test) const {
    return static_cast<double>(std::count_if(values_.begin(), values_.begin() + count_, test)) /
           static_cast<double>(count_);
  }
  template <class Test>
  [[nodiscard]] bool nearly_all(Test test) const {
    return count_ >= 3 && share(test) >= 0.9;
  }
  /// Whether at least four different values pass `test`.
  template <class Test>
  [[nodiscard]] bool vary(Test test) const {
    std::array<Bits, 4> seen{};
    std::size_t seen_count = 0;
    for (const Bits bits : std::span(values_).first(count_)) {
      if (seen_count < seen.size() && test(bits) && std::count(seen.begin(), seen.end(), bits) == 0)
        seen.at(seen_count++) = bits;
    }
    return seen_count == seen.size();
  }

 private:
  std::array<Bits, 64> values_{};
  std::size_t count_ = 0;
};

/// Judges four-byte numbers that may be the halves of eight-byte ones.
std::optional<TypeMismatch> judge_pairs(TypeKind kind, std::span<const std::byte> bytes, SizeHint hint) {
  const Samples pairs(bytes, 8, 8);
  const auto high_of = [&](TypeKind meant) {
    return TypeMismatch{meant, shown(pairs.first(), kind) + " and " + shown(pairs.first() >> 32U, kind),
                        shown(pairs.first(), meant)};
  };
  if (kind != f32) {
    const auto is_widened = [](Bits bits) {
      return bits == static_cast<Bits>(static_cast<std::int32_t>(bits));
    };
    return hint == SizeHint::twice && pairs.nearly_all(is_widened) && pairs.vary(is_widened)
               ? std::optional(high_of(i64))
               : std::nullopt;
  }
  if (!pairs.nearly_all(is_everyday_double)) return std::nullopt;
  // The low half of a double is noise, or zero for a round number.
  const auto has_noise = [](Bits bits) {
    return (bits & UINT32_MAX) != 0 && !is_between(value_of(bits, f32), 1e-15, 1e15);
  };
  const auto is_round = [](Bits bits) { return (bits & UINT32_MAX) == 0; };
  const auto is_round_and_near_one = [&](Bits bits) {
    return is_round(bits) && is_between(value_of(bits >> 32U, f32), 1, 8);
  };
  // A short table of floats may well hold a few infinities and extremes.
  const bool is_noisy = (pairs.count() >= 8 || hint == SizeHint::twice) && pairs.share(has_noise) >= 0.25 &&
                        (pairs.vary(has_noise) || pairs.nearly_all(has_noise));
  const bool are_doubles =
      is_noisy || (hint == SizeHint::twice && pairs.nearly_all(is_round)) ||
      (pairs.count() >= 16 && pairs.nearly_all(is_round_and_near_one) && pairs.vary(is_round));
  return are_doubles ? std::optional(high_of(f64)) : std::nullopt;
}

/// Returns how often, from 0 to 1, two words that lie `stride_bytes` apart are in the same class. Class 0 is
/// left out.
template <class Classify>
double agreement_at(std::span<const std::byte> bytes, std::size_t stride_bytes, Classify class_of) {
  constexpr std::size_t max_bytes = 4096;
  double pair_count = 0;
  double same_count = 0;
  for (std::size_t at = 0; at < max_bytes && at + stride_bytes + 4 <= bytes.size(); at += 4) {
    const auto first = class_of(bits_at(bytes, at, 4));
    const auto second = class_of(bits_at(bytes, at + stride_bytes, 4));
    if (first == 0 || second == 0) continue;
    ++pair_count;
    if (first == second) ++same_count;
  }
  return pair_count < 8 ? 1 : same_count / pair_count;
}

}  // namespace

std::optional<TypeMismatch> judge_value(TypeKind kind, std::span<const std::byte> bytes) {
  const std::size_t size_bytes = scalar_bytes(kind);
  if (size_bytes < 4 || bytes.size() < size_bytes) return std::nullopt;
  const Bits bits = bits_at(bytes, 0, size_bytes);
  if (bits == 0) return std::nullopt;
  if (kind == f32 && is_small_int(bits) && !is_tiny_threshold(bits, kind)) return mismatch(kind, i32, bits);
  if (kind == f64 && is_small_long(bits) && !is_tiny_threshold(bits, kind)) return mismatch(kind, i64, bits);
  const TypeKind float_kind = size_bytes == 4 ? f32 : f64;
  const bool is_round_integer =
      bits % 100'000 == 0 || (size_bytes == 4 && static_cast<std::int32_t>(bits) % 100'000 == 0);
  if (is_integer(kind) && !is_round_integer && is_round_float(bits, float_kind))
    return mismatch(kind, float_kind, bits);
  return std::nullopt;
}

std::optional<TypeMismatch> judge_values(TypeKind kind, std::span<const std::byte> bytes,
                                         std::size_t stride_bytes, SizeHint hint) {
  const std::size_t size_bytes = scalar_bytes(kind);
  if (size_bytes != 4 && size_bytes != 8) return std::nullopt;
  const Samples samples(bytes, size_bytes, stride_bytes);
  const auto found = [&](TypeKind meant) { return mismatch(kind, meant, samples.first()); };
  // Programs often fill unused memory with bytes of 0xFF.
  if (!samples.nearly_all([&](Bits bits) { return bits != (size_bytes == 4 ? UINT32_MAX : UINT64_MAX); }) &&
      !samples.vary(is_small_int))
    return std::nullopt;
  const auto halves = [](auto test) { return [test](Bits bits) { return test(bits) && test(bits >> 32U); }; };
  if (kind == f32 && samples.nearly_all(is_small_int)) return found(i32);
  if (kind == f64 && samples.nearly_all(is_small_long)) return found(i64);
  if ((kind == f64 || (size_bytes == 8 && hint == SizeHint::half)) &&
      samples.nearly_all(halves(is_small_int)))
    return found(i32);
  if (kind == f64 && samples.nearly_all(halves(is_everyday_float)) &&
      (hint == SizeHint::half || (samples.count() >= 16 && samples.vary(is_everyday_float)))) {
    return found(f32);
  }
  if (is_integer(kind)) {
    const TypeKind float_kind = size_bytes == 4 ? f32 : f64;
    const auto is_everyday = size_bytes == 4 ? is_everyday_float : is_everyday_double;
    // Large integers that lie close together, such as times, share their top bits and use all the others.
    const auto has_short_fraction = [&](Bits bits) { return std::countr_zero(bits) >= 6; };
    const auto has_other_exponent = [&](Bits bits) {
      return (bits ^ samples.first()) >> (8 * size_bytes - 7) != 0;
    };
    if (samples.nearly_all(is_everyday) &&
        (samples.vary(is_everyday)
             ? samples.nearly_all(has_short_fraction) || samples.share(has_other_exponent) >= 0.1
             : samples.nearly_all([&](Bits bits) { return is_round_float(bits, float_kind); }))) {
      return found(float_kind);
    }
  }
  return size_bytes == 4 && stride_bytes == 4 ? judge_pairs(kind, bytes, hint) : std::nullopt;
}

bool repeats_every(std::span<const std::byte> bytes, std::size_t stride_bytes,
                   std::size_t rather_than_bytes) {
  const auto sort_of = [](Bits bits) {
    return bits == 0 ? 0 : is_small_int(bits) ? 1 : is_everyday_float(bits) ? 2 : 3;
  };
  if (agreement_at(bytes, stride_bytes, sort_of) > 0.95 &&
      agreement_at(bytes, rather_than_bytes, sort_of) < 0.85)
    return true;
  // Records may well alternate, so at a multiple of their size this would mean nothing.
  const auto magnitude_of = [](Bits bits) {
    return is_small_int(bits) ? 1 + std::bit_width(bits) : 64 + (bits >> 23U);
  };
  const double agreement = agreement_at(bytes, stride_bytes, magnitude_of);
  return stride_bytes % rather_than_bytes != 0 && agreement > 0.8 &&
         agreement_at(bytes, rather_than_bytes, magnitude_of) < agreement - 0.4;
}

}  // namespace clfit::layer
