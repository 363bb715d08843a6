// Gaussian blur, and any other separable filter, of an image of any size.
#pragma once

#include <cstddef>
#include <optional>
#include <type_traits>
#include <utility>
#include <vector>

#include "clfit/engine.hpp"
#include "clfit/report.hpp"
#include "clfit/views.hpp"

namespace clfit {

/// What lies beyond the edges of a row or column "a b c d". Names and meanings are scipy.ndimage's.
enum class Border {
  reflect,   ///< c b a | a b c d | d c b
  mirror,    ///< d c b | a b c d | c b a
  nearest,   ///< a a a | a b c d | d d d
  wrap,      ///< b c d | a b c d | a b c
  constant,  ///< 0 0 0 | a b c d | 0 0 0
};

/// Sigmas are in pixels, from 0, which leaves an axis alone, to 1000. The filter reaches 4 sigma, rounded.
struct Gaussian {
  double sigma_x = 0;  ///< Along a row.
  double sigma_y = 0;
  Border border = Border::reflect;
  /// The channel that holds straight (not premultiplied) alpha, such as 3 for RGBA. The other channels are
  /// weighted by it, so that transparent pixels lend no colour. It takes images in host memory.
  std::optional<std::size_t> alpha_channel = std::nullopt;
  /// Samples with this value, and NaNs, are left out of the average and stay as they are. It takes images in
  /// host memory.
  std::optional<double> no_data = std::nullopt;
};

/// Along each axis, out[i] is the sum of taps[k] * in[i + k - taps.size() / 2], as in
/// scipy.ndimage.correlate1d. An axis has up to 65535 taps; none leaves it alone.
struct SeparableFilter {
  std::vector<double> taps_x;  ///< Along a row.
  std::vector<double> taps_y;
  Border border = Border::reflect;
};

struct ImageShape {
  std::size_t rows = 0;
  std::size_t columns = 0;
  std::size_t channels = 1;  ///< They are interleaved.
  /// From one row to the next. Zero means no gap.
  std::size_t row_stride_samples = 0;
};

namespace detail {

struct ImageOperand {
  Storage storage;
  ImageShape shape;
  TypeKind kind = TypeKind::f32;
};

SeparableFilter separable_form(const Gaussian& gaussian);
Report filter_image(const Engine& engine, const ImageOperand& source, const ImageOperand& target,
                    const SeparableFilter& filter);
Report blur_image(const Engine& engine, const ImageOperand& source, const ImageOperand& target,
                  const Gaussian& gaussian);

}  // namespace detail

/// An image in host memory or in a DeviceArray. Sample is const for an input.
template <class Sample>
class ImageView {
  static_assert(detail::is_sample_kind(detail::kind_of<Sample>()),
                "an image holds uint8_t, uint16_t, int16_t, int32_t, float or double");

 public:
  template <detail::ArrayOf<Sample> Array>
  ImageView(Array&& array, const ImageShape& shape)
      : operand_{detail::storage_of(std::forward<Array>(array)), shape, detail::kind_of<Sample>()} {}

  template <class Writable>
  requires std::is_same_v<const Writable, Sample> ImageView(const ImageView<Writable>& other)
      : operand_(other.operand()) {}

  [[nodiscard]] const detail::ImageOperand& operand() const { return operand_; }

 private:
  detail::ImageOperand operand_;
};

template <class Array>
ImageView(Array&&, const ImageShape&) -> ImageView<detail::element_of<Array>>;

/// Filters each channel alone, and returns when `target` is complete. Images that differ in size or
/// overlap are refused. Sums are in float, or in double for int32_t and double; an integer result is rounded
/// once and clamped to its type. On one device the result has the same bits however the job is cut.
template <class Sample>
Report filter(const Engine& engine, std::type_identity_t<ImageView<const Sample>> source,
              ImageView<Sample> target, const SeparableFilter& separable) {
  static_assert(!std::is_const_v<Sample>, "the target must be writable");
  return detail::filter_image(engine, source.operand(), target.operand(), separable);
}

/// filter() with the weights of scipy.ndimage.gaussian_filter.
template <class Sample>
Report blur(const Engine& engine, std::type_identity_t<ImageView<const Sample>> source,
            ImageView<Sample> target, const Gaussian& gaussian) {
  static_assert(!std::is_const_v<Sample>, "the target must be writable");
  return detail::blur_image(engine, source.operand(), target.operand(), gaussian);
}

}  // namespace clfit
