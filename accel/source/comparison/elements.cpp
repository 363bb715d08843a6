#include "accel/source/comparison/elements.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <cfloat>
#include <cmath>
#include <cstring>
#include <functional>
#include <numeric>

namespace clfit::accel {
namespace {

double half_value(std::uint64_t bits) {
  const int exponent = static_cast<int>(bits >> 10U & 31U);
  const auto fraction = static_cast<double>(bits & 1023U);
  const double magnitude = exponent == 31  ? (fraction == 0 ? HUGE_VAL : NAN)
                           : exponent == 0 ? std::ldexp(fraction, -24)
                                           : std::ldexp(1024 + fraction, exponent - 25);
  return (bits & 0x8000U) != 0 ? -magnitude : magnitude;
}

std::uint64_t field_bytes(const Field& field) {
  return std::accumulate(field.shape.begin(), field.shape.end(), field.type.size_bytes, std::multiplies());
}

}  // namespace

bool Scalar::is_floating() const {
  return kind == TypeKind::f16 || kind == TypeKind::f32 || kind == TypeKind::f64;
}

std::uint64_t Scalar::bits_at(const std::byte* place) const {
  std::uint64_t bits = 0;
  std::memcpy(&bits, place, size_bytes);
  return bits;
}

double Scalar::real_at(const std::byte* place) const {
  const std::uint64_t bits = bits_at(place);
  if (kind == TypeKind::f16) return half_value(bits);
  return kind == TypeKind::f32 ? std::bit_cast<float>(static_cast<std::uint32_t>(bits))
                               : std::bit_cast<double>(bits);
}

std::string Scalar::text_at(const std::byte* place) const {
  using enum TypeKind;
  if (kind == f64) return fmt::to_string(real_at(place));
  if (is_floating()) return fmt::to_string(static_cast<float>(real_at(place)));
  const std::uint64_t bits = bits_at(place);
  if (kind != i8 && kind != i16 && kind != i32 && kind != i64) return fmt::to_string(bits);
  const std::uint64_t unused_bits = 64 - 8 * size_bytes;
  return fmt::to_string(static_cast<std::int64_t>(bits << unused_bits) >> unused_bits);
}

std::optional<Scalar> scalar_at(const ElementType& type, std::uint64_t offset_bytes, std::string* path) {
  const ElementType* part = &type;
  std::uint64_t within = offset_bytes;
  const auto note = [&](const char* pattern, const auto& value) {
    if (path != nullptr) *path += fmt::format(fmt::runtime(pattern), value);
  };
  for (bool is_array = true;;) {
    const std::uint64_t element_bytes = std::max<std::size_t>(1, part->size_bytes);
    if (is_array) note("[{}]", within / element_bytes);
    within %= element_bytes;
    if (part->kind != TypeKind::record || part->fields.empty()) break;
    const auto field = std::ranges::find_if(part->fields, [&](const Field& candidate) {
      return within - candidate.offset_bytes < field_bytes(candidate);
    });
    if (field == part->fields.end()) return std::nullopt;
    note(".{}", field->name);
    within -= field->offset_bytes;
    is_array = !field->shape.empty();
    part = &field->type;
  }
  if (part->kind > TypeKind::f64) return Scalar{.offset_bytes = offset_bytes};
  const std::uint64_t lane_bytes = numeric_type(part->kind).size_bytes;
  if (within / lane_bytes >= part->lanes) return std::nullopt;
  if (part->lanes > 1) note(".s{:x}", within / lane_bytes);
  return Scalar{part->kind, offset_bytes - within % lane_bytes, lane_bytes};
}

bool are_within(Leeway leeway, TypeKind kind, double from_source, double from_verilog,
                double typical_magnitude) {
  if (leeway == Leeway::none) return false;
  if (from_source == from_verilog || (std::isnan(from_source) && std::isnan(from_verilog))) return true;
  const double smallest_normal = kind == TypeKind::f16 ? 0x1p-14 : kind == TypeKind::f32 ? FLT_MIN : DBL_MIN;
  if (from_verilog == 0 && std::abs(from_source) < smallest_normal) return true;
  if (leeway != Leeway::rounding || !std::isfinite(from_source) || !std::isfinite(from_verilog)) return false;
  // OpenCL allows its functions up to 16 units in the last place, on either device. A half is computed as a
  // float, and only its last rounding shows.
  const double relative_error = kind == TypeKind::f16   ? 0x1p-10
                                : kind == TypeKind::f32 ? 32 * FLT_EPSILON
                                                        : 32 * DBL_EPSILON;
  return std::abs(from_source - from_verilog) <=
         relative_error * std::max(std::abs(from_source), typical_magnitude);
}

}  // namespace clfit::accel
