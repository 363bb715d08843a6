#include "ops/blur/filter.hpp"

#include <fmt/format.h>

#include <cmath>
#include <limits>
#include <numeric>
#include <utility>

#include "base/element_type.hpp"
#include "base/error.hpp"
#include "base/text.hpp"
#include "checkpoint/job.hpp"
#include "exec/executor.hpp"
#include "ops/blur/kernels.hpp"
#include "ops/blur/operation.hpp"
#include "ops/operand_checks.hpp"

namespace clfit::ops {
namespace {

using ImagePlace = plan::ImagePlacement::Place;

constexpr double largest_sigma = 1000;
constexpr std::size_t most_taps = 65535;
/// The kernels count along an axis, and its mirror image, in an int.
constexpr std::uint64_t longest_side = 1'000'000'000;

std::vector<double> gaussian_taps(double sigma) {
  if (!(sigma >= 0 && sigma <= largest_sigma)) {
    refuse(FindingId::bad_filter,
           fmt::format("sigma is {}, but must be from 0 to {} pixels.", sigma, largest_sigma),
           sigma > 0 ? "to blur more widely, shrink the image first." : "give 0 to leave an axis alone.");
  }
  const int radius = static_cast<int>(std::floor(4 * sigma + 0.5));
  if (radius == 0) return {1};
  std::vector<double> taps;
  for (int distance = -radius; distance <= radius; ++distance)
    taps.push_back(std::exp(-0.5 / (sigma * sigma) * (distance * distance)));
  const double sum = std::accumulate(taps.begin(), taps.end(), 0.0);
  for (double& tap : taps) tap /= sum;
  return taps;
}

void check_taps(std::string_view name, const std::vector<double>& taps, TypeKind real_kind) {
  if (taps.size() > most_taps) {
    refuse(FindingId::bad_filter,
           fmt::format("{} has {} taps; the limit is {}.", name, taps.size(), most_taps),
           "shrink the image first, or apply a shorter filter several times.");
  }
  const double largest =
      real_kind == TypeKind::f32 ? std::numeric_limits<float>::max() : std::numeric_limits<double>::max();
  for (std::size_t index = 0; index < taps.size(); ++index) {
    if (std::abs(taps[index]) <= largest) continue;
    refuse(
        FindingId::bad_filter,
        fmt::format("{}[{}] is {}, which is no finite {}.", name, index, taps[index], kind_name(real_kind)),
        "check how the taps were computed.");
  }
}

void check_image_shape(const ImageShape& shape) {
  if (shape.channels < 1)
    refuse(FindingId::shape_mismatch, "the image has 0 channels.", "give 1 for a grey image, and 3 for RGB.");
  if (shape.rows > longest_side || shape.columns > longest_side / shape.channels) {
    refuse(FindingId::size_too_large,
           fmt::format("the image has {} rows of {} x {} samples; the limit is {} for each.", shape.rows,
                       shape.columns, shape.channels, longest_side),
           "check the shape, or split the image.");
  }
}

/// An image is a row-major matrix of samples.
detail::DenseOperand as_matrix(const detail::ImageOperand& image) {
  const ImageShape& shape = image.shape;
  return {image.storage,
          {shape.rows, shape.columns * shape.channels, Layout::row_major, shape.row_stride_samples}};
}

plan::ImagePlacement checked_image(std::string_view name, const detail::ImageOperand& image) {
  check_image_shape(image.shape);
  const plan::DensePlacement matrix = checked_placement(name, as_matrix(image), scalar_bytes(image.kind));
  return {matrix.on_device ? ImagePlace::device : ImagePlace::host, matrix.row_stride_elements};
}

void check_image_pair(const Engine& engine, const detail::ImageOperand& source,
                      const detail::ImageOperand& target) {
  const auto size = [](const ImageShape& shape) {
    return fmt::format("{} x {} x {}", shape.rows, shape.columns, shape.channels);
  };
  if (size(source.shape) != size(target.shape)) {
    refuse(FindingId::shape_mismatch,
           fmt::format("the source is {} and the target {} (rows x columns x channels).", size(source.shape),
                       size(target.shape)),
           "give both one size; only their row strides may differ.");
  }
  check_apart(engine, "the source", as_matrix(source), "the target", as_matrix(target),
              scalar_bytes(source.kind));
}

void check_page(const PageFormat& page) {
  const PixelConverter converter(page.pixels, page.filter);
  check_image_shape({page.rows, page.columns, converter.device_channels()});
  const TypeKind real_kind = real_kind_for(converter.device_kind());
  check_taps("taps_x", page.filter.taps_x, real_kind);
  check_taps("taps_y", page.filter.taps_y, real_kind);
  if (page.filter.taps_x.size() > longest_side / converter.device_channels()) {
    refuse(FindingId::size_too_large,
           fmt::format("{} taps along a row reach over more than {} samples of {} channels.",
                       page.filter.taps_x.size(), longest_side, page.pixels.channels),
           "filter the channels in groups.");
  }
}

Report filter_operands(const Engine& engine, const detail::ImageOperand& source,
                       const detail::ImageOperand& target, const SeparableFilter& filter,
                       const PixelFormat& pixels) {
  const plan::ImagePlacement source_placement = checked_image("the source", source);
  const plan::ImagePlacement target_placement = checked_image("the target", target);
  check_image_pair(engine, source, target);
  const bool is_on_device =
      source_placement.place == ImagePlace::device || target_placement.place == ImagePlace::device;
  if (is_on_device && (pixels.alpha_channel || pixels.no_data)) {
    refuse(FindingId::usage, "alpha and no-data are weighted on the host, but an image is a device array.",
           "pass host arrays, or premultiply the colours and leave alpha_channel out.");
  }
  const ImageStack stack{{{source.shape.rows, source.shape.columns, pixels, filter}}, {0}};
  return ImageFilter(engine, stack)
      .apply({source.storage, source_placement}, {target.storage, target_placement});
}

}  // namespace

ImageFilter::ImageFilter(const Engine& engine, ImageStack stack) : engine_(engine), stack_(std::move(stack)) {
  for (PageFormat& page : stack_.formats) {
    if (page.filter.taps_x.empty()) page.filter.taps_x = {1};
    if (page.filter.taps_y.empty()) page.filter.taps_y = {1};
    check_page(page);
    check_device_can_filter(page, engine.device());
  }
}

Report ImageFilter::apply(const StackArray& source, const StackArray& target) const {
  return exec::execute(engine_, std::make_shared<BlurOperation>(stack_, source, target));
}

Job ImageFilter::job(const StackArray& source, const StackArray& target) const {
  return make_job(engine_, std::make_shared<BlurOperation>(stack_, source, target));
}

Job ImageFilter::job(const RowStream& stream) const {
  return make_job(engine_, std::make_shared<BlurOperation>(stack_, stream));
}

plan::Plan ImageFilter::plan_for_stream() const {
  const std::lock_guard lock(device_state(engine_).mutex);
  return BlurOperation(stack_, RowStream{}).plan(engine_, {}).plan;
}

Report ImageFilter::apply(const RowStream& stream) const {
  return exec::execute(engine_, std::make_shared<BlurOperation>(stack_, stream));
}

}  // namespace clfit::ops

namespace clfit::detail {

SeparableFilter separable_form(const Gaussian& gaussian) {
  return {ops::gaussian_taps(gaussian.sigma_x), ops::gaussian_taps(gaussian.sigma_y), gaussian.border};
}

Report filter_image(const Engine& engine, const ImageOperand& source, const ImageOperand& target,
                    const SeparableFilter& filter) {
  return ops::filter_operands(engine, source, target, filter, {source.kind, source.shape.channels});
}

Report blur_image(const Engine& engine, const ImageOperand& source, const ImageOperand& target,
                  const Gaussian& gaussian) {
  const std::size_t channels = source.shape.channels;
  if (gaussian.alpha_channel && *gaussian.alpha_channel >= channels) {
    refuse(FindingId::shape_mismatch,
           fmt::format("alpha_channel is {}, but the image has {}.", *gaussian.alpha_channel,
                       counted(channels, "channel")),
           "count the channels from 0: the alpha of RGBA is 3.");
  }
  return ops::filter_operands(engine, source, target, separable_form(gaussian),
                              {source.kind, channels, gaussian.alpha_channel, gaussian.no_data});
}

}  // namespace clfit::detail
