// Gaussian blur, and any other separable filter, of an image of any size.
#pragma once

#include <array>
#include <cstddef>
#include <filesystem>
#include <iterator>
#include <optional>
#include <type_traits>
#include <utility>
#include <vector>

#include "clfit/detail/blur.hpp"
#include "clfit/detail/internals.hpp"
#include "clfit/engine.hpp"
#include "clfit/image.hpp"
#include "clfit/job.hpp"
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

/// The name of each Border, in order.
inline constexpr std::array border_names{"reflect", "mirror", "nearest", "wrap", "constant"};

/// Sigmas are in pixels, from 0, which leaves an axis alone, to 1000. The filter reaches 4 sigma, rounded.
struct Gaussian {
  double sigma_x = 0;  ///< x runs along a row.
  double sigma_y = 0;
  Border border = Border::reflect;
  /// The channel that holds straight (not premultiplied) alpha, such as 3 for RGBA. The other channels are
  /// weighted by it, so that transparent pixels lend no colour. Both images must be in host memory.
  std::optional<std::size_t> alpha_channel = std::nullopt;
  /// Samples with this value, and NaNs, are left out of the average and stay as they are. Both images must
  /// be in host memory.
  std::optional<double> no_data = std::nullopt;
};

/// Along each axis, out[i] is the sum of taps[k] * in[i + k - taps.size() / 2], as in
/// scipy.ndimage.correlate1d. An axis has up to 65535 taps; none leaves it alone.
struct SeparableFilter {
  std::vector<double> taps_x;  ///< x runs along a row.
  std::vector<double> taps_y;
  Border border = Border::reflect;
};

/// An image in host memory or in a DeviceArray. Sample is const for an input.
template <class Sample>
class ImageView {
  static_assert(detail::is_sample_kind(detail::kind_of<Sample>()),
                "an image holds uint8_t, uint16_t, int16_t, int32_t, float or double");

 public:
  template <ArrayOf<Sample> Array>
  ImageView(Array&& array, const ImageShape& shape)
      : state_{detail::storage_of(std::forward<Array>(array)), shape, detail::kind_of<Sample>()} {}

  template <class Writable>
  requires std::is_same_v<const Writable, Sample> ImageView(const ImageView<Writable>& other)
      : state_(detail::Internals::state_of(other)) {}

 private:
  friend detail::Internals;

  detail::ImageOperand state_;
};

template <class Array>
ImageView(Array&&, const ImageShape&) -> ImageView<element_of<Array>>;

/// A job that filters each channel alone. Images that differ in size or overlap are refused. Sums are in
/// float, or in double for int32_t and double; an integer result is rounded once and clamped to its type. On
/// one device the result has the same bits however the job is cut.
template <class Sample>
Job filter_job(const Engine& engine, std::type_identity_t<ImageView<const Sample>> source,
               ImageView<Sample> target, const SeparableFilter& separable) {
  static_assert(!std::is_const_v<Sample>, "the target must be writable");
  return detail::make_filter_job(engine, detail::Internals::state_of(source),
                                 detail::Internals::state_of(target), separable);
}

/// As filter_job(), with the weights of scipy.ndimage.gaussian_filter.
template <class Sample>
Job blur_job(const Engine& engine, std::type_identity_t<ImageView<const Sample>> source,
             ImageView<Sample> target, const Gaussian& gaussian) {
  static_assert(!std::is_const_v<Sample>, "the target must be writable");
  return detail::make_blur_job(engine, detail::Internals::state_of(source),
                               detail::Internals::state_of(target), gaussian);
}

/// Runs filter_job() once, and returns when `target` is complete.
template <class Sample>
Report filter(const Engine& engine, std::type_identity_t<ImageView<const Sample>> source,
              ImageView<Sample> target, const SeparableFilter& separable) {
  return filter_job<Sample>(engine, std::move(source), std::move(target), separable).run();
}

/// Runs blur_job() once, and returns when `target` is complete.
template <class Sample>
Report blur(const Engine& engine, std::type_identity_t<ImageView<const Sample>> source,
            ImageView<Sample> target, const Gaussian& gaussian) {
  return blur_job<Sample>(engine, std::move(source), std::move(target), gaussian).run();
}

/// The same jobs for two row-major arrays of one shape and of any one type of number. The shape is (rows,
/// columns) or (rows, columns, channels), after any axes that count pages. Each page is filtered alone.
Job filter_job(const Engine& engine, const ConstArrayView& source, const ArrayView& target,
               const SeparableFilter& separable, const ImageOptions& options = {});
Job blur_job(const Engine& engine, const ConstArrayView& source, const ArrayView& target,
             const Gaussian& gaussian, const ImageOptions& options = {});

/// A job that blurs every page of an image file of any size, and writes the format that the extension of
/// `output` names. The output may be the input. The file states its own alpha and no-data, so a Gaussian that
/// gives them is refused. Report::warnings names any metadata that the output does not get. The input is
/// opened here, but its rows are decoded only by run().
FileJob blur_file_job(const Engine& engine, const std::filesystem::path& input,
                      const std::filesystem::path& output, const Gaussian& gaussian,
                      const ImageOptions& options = {});

}  // namespace clfit
