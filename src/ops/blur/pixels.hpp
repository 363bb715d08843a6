// Turns pixels that the filter kernels cannot take as they are into ones that they can, and back.
#pragma once

#include <cstddef>
#include <optional>

#include "base/element_type.hpp"
#include "clfit/blur.hpp"
#include "clfit/element_type.hpp"

namespace clfit::ops {

struct PixelFormat {
  TypeKind kind = TypeKind::u8;  ///< It may be any kind of number.
  std::size_t channels = 1;
  /// The channel of straight alpha, by which the others are weighted.
  std::optional<std::size_t> alpha_channel;
  /// Samples with this value, and NaNs, are left out. A long double holds every 64-bit integer.
  std::optional<long double> no_data;
  /// The last channel is zero where the whole pixel is left out, and is itself not filtered.
  bool has_mask = false;
};

/// The kernels filter each channel alone. A weighted average is therefore two channels on the device: the
/// sample times its weight, and the weight. The quotient of their sums is the result.
class PixelConverter {
 public:
  PixelConverter(const PixelFormat& format, const SeparableFilter& filter);

  /// False if the kernels take the stored pixels as they are. The conversions are only for when it is true.
  [[nodiscard]] bool is_needed() const { return is_needed_; }
  /// Whether from_device() reads the source's pixels, since some samples stay as they are.
  [[nodiscard]] bool needs_source() const {
    return format_.no_data || format_.has_mask || (format_.alpha_channel && is_real(format_.kind));
  }

  [[nodiscard]] TypeKind device_kind() const { return device_kind_; }
  [[nodiscard]] std::size_t device_channels() const {
    return format_.channels * (has_weight_channels_ ? 2 : 1);
  }
  [[nodiscard]] std::size_t stored_pixel_bytes() const {
    return format_.channels * scalar_bytes(format_.kind);
  }

  /// Refuses a 64-bit integer so large that sums in f64 would lose its last digits.
  void to_device(const std::byte* stored, std::size_t pixel_count, std::byte* to) const;
  void from_device(const std::byte* sums, const std::byte* source, std::size_t pixel_count,
                   std::byte* to) const;

 private:
  template <class Sample>
  class Typed;
  template <class Visitor>
  void visit(const Visitor& visitor) const;

  /// In this copy of the format, a complex number counts as two channels.
  PixelFormat format_;
  bool is_complex_;
  TypeKind device_kind_;
  bool is_needed_ = false;
  /// Whether each channel on the device is followed by its weight. If not, any alpha is the weight of all.
  bool has_weight_channels_ = false;
  /// Up to this magnitude, the rounding errors of all the taps add up to less than half a level.
  double largest_integer_;
};

}  // namespace clfit::ops
