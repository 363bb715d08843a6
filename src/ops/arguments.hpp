// How the arrays and factors of a built-in operation reach its kernels.
#pragma once

#include <array>
#include <complex>
#include <cstddef>
#include <cstdint>
#include <cstring>

#include "base/element_type.hpp"
#include "exec/operation.hpp"

namespace clfit::ops {

inline exec::Binding binding_of(const detail::Storage& array, std::uint64_t alignment_bytes) {
  return {.host = array.host, .resident = array.device, .in_place_alignment_bytes = alignment_bytes};
}

/// A factor as a kernel argument of the product's type.
struct ValueArgument {
  ValueArgument(std::complex<double> value, TypeKind kind) : size_bytes(scalar_bytes(kind)) {
    const std::complex<float> narrow(value);
    std::memcpy(bytes.data(), part_kind(kind) == TypeKind::f32 ? static_cast<const void*>(&narrow) : &value,
                size_bytes);
  }
  [[nodiscard]] const std::byte* data() const { return bytes.data(); }
  [[nodiscard]] std::size_t size() const { return size_bytes; }

  alignas(16) std::array<std::byte, 16> bytes{};
  std::size_t size_bytes;
};

}  // namespace clfit::ops
