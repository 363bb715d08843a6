#include "ops/blur/pixels.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <limits>
#include <type_traits>
#include <vector>

#include "base/error.hpp"
#include "base/half.hpp"

namespace clfit::ops {
namespace {

/// Pages follow one another without padding, so a sample may lie at any address.
template <class Value>
Value sample_at(const std::byte* samples, std::size_t index) {
  std::array<std::byte, sizeof(Value)> bytes;
  std::memcpy(bytes.data(), samples + index * sizeof(Value), sizeof(Value));
  return std::bit_cast<Value>(bytes);
}

template <class Value>
void set_sample(std::byte* samples, std::size_t index, Value value) {
  std::memcpy(samples + index * sizeof(Value), &value, sizeof(Value));
}

}  // namespace

/// What the channels of a pixel are for.
struct ChannelRoles {
  bool operator==(const ChannelRoles&) const = default;

  std::size_t channels = 1;
  std::size_t alpha_channel = 1;  ///< It equals `channels` if there is no alpha.
  bool has_mask = false;
  bool has_no_data = false;
  bool is_complex = false;
  bool has_weights = false;  ///< On the device, each channel is followed by its weight.
  bool reads_source = false;
};

constexpr ChannelRoles plain_band;
constexpr ChannelRoles band_with_no_data{.has_no_data = true, .has_weights = true, .reads_source = true};
constexpr ChannelRoles unsigned_rgba{.channels = 4, .alpha_channel = 3};

template <class Sample>
class PixelConverter::Typed {
 public:
  explicit Typed(const PixelConverter& converter)
      : roles_{.channels = converter.format_.channels,
               .alpha_channel = converter.format_.alpha_channel.value_or(converter.format_.channels),
               .has_mask = converter.format_.has_mask,
               .has_no_data = converter.format_.no_data.has_value(),
               .is_complex = converter.is_complex_,
               .has_weights = converter.has_weight_channels_,
               .reads_source = converter.needs_source()},
        largest_integer_(converter.largest_integer_) {
    if (!roles_.has_no_data) return;
    const long double value = *converter.format_.no_data;
    if constexpr (is_integral) {
      if (value >= Range::lowest() && value <= Range::max() && value == std::floor(value))
        no_data_ = static_cast<Sample>(value);
    } else {
      no_data_ = static_cast<Sample>(static_cast<double>(value));
      is_near_limit_ =
          std::is_same_v<Sample, float> && std::isfinite(value) && std::abs(value) > near_float_limit;
    }
  }

  void to_device(const std::byte* stored, std::size_t pixel_count, std::byte* to) const {
    with_roles([ =, self = *this, sample_count = pixel_count * roles_.channels ](const ChannelRoles roles)
                   __attribute__((always_inline)) {
                     for (std::size_t first = 0; first < sample_count; first += roles.channels)
                       self.weigh_pixel(roles, stored, first, to);
                   });
  }

  void from_device(const std::byte* sums, const std::byte* source, std::size_t pixel_count,
                   std::byte* to) const {
    with_roles([ =, self = *this, sample_count = pixel_count * roles_.channels ](const ChannelRoles roles)
                   __attribute__((always_inline)) {
                     for (std::size_t first = 0; first < sample_count; first += roles.channels)
                       self.average_pixel(roles, sums, source, first, to);
                   });
  }

 private:
  static constexpr bool is_integral = std::is_integral_v<Sample>;
  using Sum = std::conditional_t<sizeof(Sample) <= 2 || std::is_same_v<Sample, float>, float, double>;
  using Range = std::numeric_limits<Sample>;

  /// A transparent pixel has a weight too small to show beside any other, so that where all are transparent
  /// the colours get their plain average. A float could be large enough to show, and so has no weight: where
  /// all are transparent, it stays as it is.
  static constexpr Sum least_opacity = !is_integral ? 0 : sizeof(Sum) == 4 ? 0x1p-60 : 0x1p-200;
  /// Files often spell the largest f32, a common no-data value, with too few digits.
  static constexpr double near_float_limit = 3.4028e38;

  /// Gives the commonest roles to `convert` as constants, so that its loops lose their branches.
  template <class Convert>
  void with_roles(Convert convert) const {
    if (roles_ == unsigned_rgba) return convert(unsigned_rgba);
    // Channels that share no alpha, mask or complex number can be converted as one long row of samples.
    const bool are_bands_apart =
        roles_.alpha_channel == roles_.channels && !roles_.has_mask && !roles_.is_complex;
    if (are_bands_apart && roles_.has_no_data) return convert(band_with_no_data);
    if (are_bands_apart) return convert(plain_band);
    convert(roles_);
  }

  [[gnu::always_inline]] void weigh_pixel(const ChannelRoles& roles, const std::byte* stored,
                                          std::size_t first, std::byte* to) const {
    const bool is_masked = is_masked_at(roles, stored, first);
    const Sum opacity =
        roles.alpha_channel == roles.channels
            ? 1
            : std::max(least_opacity, as_sum(sample_at<Sample>(stored, first + roles.alpha_channel)));
    for (std::size_t channel = 0, index = first; channel < roles.channels; ++channel, ++index) {
      const auto sample = sample_at<Sample>(stored, index);
      const bool is_left_out = is_masked || is_no_data_at(roles, stored, index) || is_mask(roles, channel);
      const Sum weight = is_left_out ? 0 : channel == roles.alpha_channel ? 1 : opacity;
      if constexpr (is_integral && sizeof(Sample) == 8) {
        if (!is_left_out) check_magnitude(sample);
      }
      // A float may be infinite or a NaN, which a weight of zero would not cancel.
      Sum weighted = !is_integral && weight == 0 ? 0 : weight * as_sum(sample);
      if (!roles.has_weights && channel == roles.alpha_channel) weighted = opacity;
      set_sample(to, roles.has_weights ? 2 * index : index, weighted);
      if (roles.has_weights) set_sample(to, 2 * index + 1, weight);
    }
  }

  [[gnu::always_inline]] void average_pixel(const ChannelRoles& roles, const std::byte* sums,
                                            const std::byte* source, std::size_t first, std::byte* to) const {
    const bool is_masked = is_masked_at(roles, source, first);
    for (std::size_t channel = 0, index = first; channel < roles.channels; ++channel, ++index) {
      // Alpha fades towards a constant border, unless that counts as no-data.
      const bool is_plain_sum = channel == roles.alpha_channel
                                    ? !roles.has_no_data && !roles.has_mask
                                    : !roles.has_weights && roles.alpha_channel == roles.channels;
      const Sum weight = is_plain_sum ? 1
                                      : sample_at<Sum>(sums, roles.has_weights ? 2 * index + 1
                                                                               : first + roles.alpha_channel);
      if (roles.reads_source &&
          (weight == 0 || is_masked || is_mask(roles, channel) || is_no_data_at(roles, source, index))) {
        set_sample(to, index, sample_at<Sample>(source, index));
        continue;
      }
      const Sum average = sample_at<Sum>(sums, roles.has_weights ? 2 * index : index) / weight;
      const Sample result = rounded(average);
      set_sample(to, index, roles.has_no_data && equals_no_data(result) ? beside(result, average) : result);
    }
  }

  static Sum as_sum(Sample sample) { return static_cast<Sum>(static_cast<double>(sample)); }

  static Sample rounded(Sum average) {
    if constexpr (is_integral && sizeof(Sample) <= 2) {
      // Adding this constant leaves no bits for a fraction. That rounds as rint does, and is faster on
      // x86-64.
      constexpr Sum shift = 0x1.8p23;
      const int level = std::bit_cast<int>(average + shift) - std::bit_cast<int>(shift);
      return static_cast<Sample>(std::clamp<int>(level, Range::lowest(), Range::max()));
    } else if constexpr (is_integral) {
      const Sum level = std::rint(average);
      return level <= static_cast<Sum>(Range::lowest()) ? Range::lowest()
             : level >= static_cast<Sum>(Range::max())  ? Range::max()
                                                        : static_cast<Sample>(level);
    } else {
      return static_cast<Sample>(average);
    }
  }

  /// Returns the value next to `sample`, for an average of valid data that would otherwise read as no-data.
  static Sample beside(Sample sample, Sum average) {
    if constexpr (is_integral) {
      const bool goes_up = sample == Range::lowest() || (sample != Range::max() && average >= as_sum(sample));
      return static_cast<Sample>(goes_up ? sample + 1 : sample - 1);
    } else if constexpr (std::is_floating_point_v<Sample>) {
      return sample == 0 ? Range::min() : std::nextafter(sample, Sample{0});
    } else {
      const auto bits = std::bit_cast<std::uint16_t>(sample);
      return std::bit_cast<Sample>(static_cast<std::uint16_t>(as_sum(sample) == 0 ? bits + 1 : bits - 1));
    }
  }

  [[nodiscard]] bool equals_no_data(Sample sample) const {
    if constexpr (is_integral) {
      return sample == no_data_;
    } else {
      const Sum value = as_sum(sample);
      return value == as_sum(*no_data_) ||
             (is_near_limit_ && (as_sum(*no_data_) < 0 ? -value : value) > near_float_limit);
    }
  }

  /// Both parts of a complex number are no-data if its real part is.
  [[nodiscard]] bool is_no_data_at(const ChannelRoles& roles, const std::byte* stored,
                                   std::size_t index) const {
    if (!roles.has_no_data) return false;
    const auto sample = sample_at<Sample>(stored, roles.is_complex ? index / 2 * 2 : index);
    return equals_no_data(sample) || (!is_integral && std::isnan(as_sum(sample)));
  }

  static bool is_mask(const ChannelRoles& roles, std::size_t channel) {
    return roles.has_mask && channel + 1 == roles.channels;
  }

  static bool is_masked_at(const ChannelRoles& roles, const std::byte* stored, std::size_t first) {
    return roles.has_mask && as_sum(sample_at<Sample>(stored, first + roles.channels - 1)) == 0;
  }

  void check_magnitude(Sample sample) const {
    if (std::abs(as_sum(sample)) <= largest_integer_) return;
    refuse(FindingId::wrong_element_type,
           fmt::format(
               "the image has the sample {}, but with this filter, sums in f64 keep the last digit of an "
               "integer only up to {:.0f}.",
               sample, largest_integer_),
           "subtract an offset first, or convert the image to f64 if 15 digits are enough.");
  }

  ChannelRoles roles_;
  double largest_integer_;
  bool is_near_limit_ = false;
  std::optional<Sample> no_data_;  ///< It is empty also if no integer of this type has the value.
};

PixelConverter::PixelConverter(const PixelFormat& format, const SeparableFilter& filter)
    : format_(format),
      is_complex_(is_complex(format.kind)),
      largest_integer_(
          std::floor(0x1p51 / static_cast<double>(filter.taps_x.size() + filter.taps_y.size()))) {
  if (is_complex_)
    format_ = {.kind = part_kind(format.kind), .channels = 2 * format.channels, .no_data = format.no_data};
  static const std::vector<double> identity{1};
  if (filter.taps_x == identity && filter.taps_y == identity) {
    // A copy keeps every bit, even of a type that the kernels do not have.
    format_ = detail::is_sample_kind(format_.kind) ? PixelFormat{format_.kind, format_.channels}
                                                   : PixelFormat{TypeKind::u8, stored_pixel_bytes()};
  }
  const TypeKind kind = format_.kind;
  // A signed alpha may be negative, which a weight may not.
  has_weight_channels_ = needs_source() || (format_.alpha_channel && is_signed_integer(kind));
  is_needed_ = has_weight_channels_ || format_.alpha_channel || !detail::is_sample_kind(kind);
  device_kind_ = !is_needed_                                        ? kind
                 : scalar_bytes(kind) <= 2 || kind == TypeKind::f32 ? TypeKind::f32
                                                                    : TypeKind::f64;
}

template <class Visitor>
void PixelConverter::visit(const Visitor& visitor) const {
  if (format_.kind == TypeKind::f16) visitor(Typed<Half>(*this));
  with_scalar_type(format_.kind, [&]<class Sample>(Sample) { visitor(Typed<Sample>(*this)); });
}

void PixelConverter::to_device(const std::byte* stored, std::size_t pixel_count, std::byte* to) const {
  visit([&](const auto& typed) { typed.to_device(stored, pixel_count, to); });
}

void PixelConverter::from_device(const std::byte* sums, const std::byte* source, std::size_t pixel_count,
                                 std::byte* to) const {
  visit([&](const auto& typed) { typed.from_device(sums, source, pixel_count, to); });
}

}  // namespace clfit::ops
