// The numbers in a kernel's buffers: which one a byte belongs to, and whether two values of it agree.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>

#include "accel/source/comparison/stored_values.hpp"
#include "clfit/element_type.hpp"

namespace clfit::accel {

/// One number in a buffer.
struct Scalar {
  TypeKind kind = TypeKind::u8;
  std::uint64_t offset_bytes = 0;  ///< It counts from the buffer's start.
  std::uint64_t size_bytes = 1;

  [[nodiscard]] bool is_floating() const;
  [[nodiscard]] std::uint64_t bits_at(const std::byte* place) const;
  /// The value of a floating-point number.
  [[nodiscard]] double real_at(const std::byte* place) const;
  [[nodiscard]] std::string text_at(const std::byte* place) const;
};

/// The number that holds this byte of an array of `type`, or nothing for padding. A byte of an unknown type
/// stands for itself. If `path` is given, it is set to the number's place, such as "[3].position.s1".
std::optional<Scalar> scalar_at(const ElementType& type, std::uint64_t offset_bytes,
                                std::string* path = nullptr);

/// Whether the values that the source and the Verilog give a floating-point number are within the leeway. A
/// sum may cancel, so a value that is smaller than `typical_magnitude` is allowed the rounding of one of that
/// size.
bool are_within(Leeway leeway, TypeKind kind, double from_source, double from_verilog,
                double typical_magnitude);

}  // namespace clfit::accel
