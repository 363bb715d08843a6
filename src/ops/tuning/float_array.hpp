// Test data for the kernels' self-checks.
#pragma once

#include <cstddef>
#include <limits>
#include <random>
#include <span>
#include <vector>

#include "clfit/engine.hpp"

namespace clfit::ops {

/// An array of f32 or f64, chosen at run time, that is read and written as double.
class FloatArray {
 public:
  /// Every element starts as NaN.
  FloatArray(TypeKind kind, std::size_t size)
      : is_f32_(kind == TypeKind::f32),
        floats_(is_f32_ ? size : 0, std::numeric_limits<float>::quiet_NaN()),
        doubles_(is_f32_ ? 0 : size, std::numeric_limits<double>::quiet_NaN()) {}

  /// The elements are uniform in [-1, 1].
  static FloatArray random(TypeKind kind, std::size_t size, unsigned seed) {
    FloatArray array(kind, size);
    std::minstd_rand engine(seed);
    for (std::size_t index = 0; index < size; ++index)
      array.set(index, static_cast<double>(engine()) * 0x1p-30 - 1);
    return array;
  }

  [[nodiscard]] double operator[](std::size_t index) const {
    return is_f32_ ? floats_[index] : doubles_[index];
  }
  void set(std::size_t index, double value) {
    if (is_f32_) {
      floats_[index] = static_cast<float>(value);
    } else {
      doubles_[index] = value;
    }
  }

  /// Reads a result from the device, and leaves NaN there, so that the next run must make its own.
  void take_from(const DeviceArray<std::byte>& result) {
    result.read(bytes());
    result.write(std::vector(result.size(), std::byte{0xff}));
  }

  [[nodiscard]] double epsilon() const {
    return is_f32_ ? std::numeric_limits<float>::epsilon() : std::numeric_limits<double>::epsilon();
  }
  [[nodiscard]] std::span<std::byte> bytes() {
    return is_f32_ ? std::as_writable_bytes(std::span(floats_)) : std::as_writable_bytes(std::span(doubles_));
  }
  [[nodiscard]] detail::Storage storage() { return detail::storage_of(bytes()); }

 private:
  bool is_f32_;
  std::vector<float> floats_;
  std::vector<double> doubles_;
};

}  // namespace clfit::ops
