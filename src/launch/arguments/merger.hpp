// Combining copies of an output that a kernel accumulates into.
#pragma once

#include <cstddef>
#include <span>
#include <string>

#include "clfit/argument.hpp"

namespace clfit::launch {

class Merger {
 public:
  /// Refuses a type that is not made of integers, f32 or f64.
  Merger(Merge operation, const ElementType& type, const std::string& what);

  void fill_with_identity(std::span<std::byte> array) const;
  /// `other` has as many bytes as `array`. Integer sums wrap around, as atomics do.
  void fold(const std::byte* other, std::span<std::byte> array) const;

 private:
  Merge operation_;
  TypeKind kind_;
};

}  // namespace clfit::launch
