// Test data for the kernels' self-checks.
#pragma once

#include <cstddef>
#include <cstring>
#include <limits>
#include <random>
#include <span>
#include <vector>

#include "base/element_type.hpp"
#include "clfit/engine.hpp"

namespace clfit::ops {

/// An array of f32 or f64, chosen at run time, that is read and written as double.
class FloatArray {
 public:
  /// Every element starts as NaN.
  FloatArray(TypeKind kind, std::size_t size)
      : is_f32_(kind == TypeKind::f32), bytes_(size * scalar_bytes(kind), std::byte{0xff}) {}

  /// The elements are uniform in [-1, 1].
  static FloatArray random(TypeKind kind, std::size_t size, unsigned seed) {
    FloatArray array(kind, size);
    std::minstd_rand engine(seed);
    for (std::size_t index = 0; index < size; ++index)
      array.set(index, static_cast<double>(engine()) * 0x1p-30 - 1);
    return array;
  }

  [[nodiscard]] double operator[](std::size_t index) const {
    return is_f32_ ? get<float>(index) : get<double>(index);
  }
  void set(std::size_t index, double value) {
    is_f32_ ? put(index, static_cast<float>(value)) : put(index, value);
  }
  void poison() { std::memset(bytes_.data(), 0xff, bytes_.size()); }

  [[nodiscard]] double epsilon() const {
    return is_f32_ ? std::numeric_limits<float>::epsilon() : std::numeric_limits<double>::epsilon();
  }
  [[nodiscard]] std::span<std::byte> bytes() { return bytes_; }
  [[nodiscard]] detail::Storage storage() { return {bytes_.data(), nullptr, bytes_.size()}; }

 private:
  template <class Float>
  [[nodiscard]] Float get(std::size_t index) const {
    Float value;
    std::memcpy(&value, &bytes_[index * sizeof value], sizeof value);
    return value;
  }
  template <class Float>
  void put(std::size_t index, Float value) {
    std::memcpy(&bytes_[index * sizeof value], &value, sizeof value);
  }

  bool is_f32_;
  std::vector<std::byte> bytes_;
};

}  // namespace clfit::ops
