#include "launch/verify/poison.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>

#include "base/element_type.hpp"
#include "launch/arguments/numbers.hpp"

namespace clfit::launch {
namespace {

constexpr double huge_float = 1e30;

template <class Scalar>
Scalar scalar_at(std::span<const std::byte> bytes, std::size_t offset_bytes) {
  Scalar value;
  std::memcpy(&value, &bytes[offset_bytes], sizeof value);
  return value;
}

template <class Scalar>
Scalar poison_scalar(Poison poison, std::span<const std::byte> window) {
  using Limit = std::numeric_limits<Scalar>;
  if constexpr (!Limit::is_integer) {
    return poison == Poison::invalid ? Limit::quiet_NaN()
                                     : static_cast<Scalar>(poison == Poison::high ? huge_float : -huge_float);
  } else {
    Scalar value = poison == Poison::low ? 0 : 1;
    for (std::size_t at = 0; at < window.size() && poison != Poison::invalid; at += sizeof value) {
      value = poison == Poison::low ? std::min(value, scalar_at<Scalar>(window, at))
                                    : std::max(value, scalar_at<Scalar>(window, at));
    }
    return poison == Poison::past_high && value < Limit::max() ? static_cast<Scalar>(value + 1) : value;
  }
}

void fill_with_poison(const ElementType& type, Poison poison, std::span<const std::byte> window,
                      std::span<std::byte> to) {
  const auto fill = [&](auto value) { repeat_bytes(std::as_bytes(std::span(&value, 1)), to); };
  if (with_scalar_type(part_kind(type.kind),
                       [&]<class Scalar>(Scalar) { fill(poison_scalar<Scalar>(poison, window)); }))
    return;
  if (type.kind == TypeKind::f16)
    return fill(static_cast<std::uint16_t>(poison == Poison::invalid ? 0x7e00
                                           : poison == Poison::high  ? 0x7bff
                                                                     : 0xfbff));
  if (type.kind == TypeKind::boolean) return fill(poison != Poison::low);
  // Bytes of an unknown type: as an int this is -1, 1 or 0, and as a float the first is a NaN.
  fill(std::int32_t{poison == Poison::invalid ? -1 : poison == Poison::high ? 1 : 0});
  for (const Field& field : type.fields)
    repeat_bytes(poison_element(field.type, poison, {}),
                 to.subspan(field.offset_bytes, size_bytes_of(field)));
}

}  // namespace

std::vector<std::byte> poison_element(const ElementType& type, Poison poison,
                                      std::span<const std::byte> window) {
  std::vector<std::byte> element(type.size_bytes);
  if (poison != Poison::none) fill_with_poison(type, poison, window, element);
  return element;
}

bool shows_poison(const ElementType& type, std::span<const std::byte> truth,
                  std::span<const std::byte> result) {
  bool shows = false;
  with_scalar_type(part_kind(type.kind), [&]<class Scalar>(Scalar) {
    const auto is_ordinary = [](Scalar value) {
      return std::abs(static_cast<double>(value)) < huge_float * 1e-10;
    };
    for (std::size_t at = 0; at < truth.size() && !shows; at += sizeof(Scalar)) {
      shows = is_ordinary(scalar_at<Scalar>(truth, at)) && !is_ordinary(scalar_at<Scalar>(result, at));
    }
  });
  return shows;
}

}  // namespace clfit::launch
