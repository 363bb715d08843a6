// The checks that every blur passes before it becomes a job.
#include <fmt/format.h>

#include <array>
#include <cmath>
#include <limits>
#include <numeric>
#include <utility>

#include "base/element_type.hpp"
#include "base/error.hpp"
#include "base/text.hpp"
#include "checkpoint/job.hpp"
#include "ops/able_device.hpp"
#include "ops/blur/kernels.hpp"
#include "ops/blur/operation.hpp"
#include "ops/operand_checks.hpp"

namespace clfit::ops {
namespace {

constexpr double largest_sigma = 1000;
constexpr std::size_t most_taps = 65535;
/// The kernels index an axis and its mirror image with an int, so twice a side must fit in one.
constexpr std::uint64_t longest_side = 1'000'000'000;

std::vector<double> gaussian_taps(double sigma) {
  if (!(sigma >= 0 && sigma <= largest_sigma)) {
    refuse(FindingId::bad_filter,
           fmt::format("sigma is {}, but must be from 0 to {} pixels.", sigma, largest_sigma),
           sigma > 0 ? "to blur more widely, shrink the image first." : "give 0 to leave an axis alone.");
  }
  const int radius = static_cast<int>(std::floor(4 * sigma + 0.5));
  if (radius == 0) return {1};
  std::vector<double> taps(2 * radius + 1);
  for (int distance = 0; distance <= radius; ++distance)
    taps[radius - distance] = taps[radius + distance] =
        std::exp(-0.5 / (sigma * sigma) * (distance * distance));
  const double sum = std::accumulate(taps.begin(), taps.end(), 0.0);
  for (double& tap : taps) tap /= sum;
  return taps;
}

void check_taps(std::string_view name, const std::vector<double>& taps, TypeKind sum_kind) {
  if (taps.size() > most_taps) {
    refuse(FindingId::bad_filter,
           fmt::format("{} has {} taps; the limit is {}.", name, taps.size(), most_taps),
           "shrink the image first, or apply a shorter filter several times.");
  }
  const double largest =
      sum_kind == TypeKind::f32 ? std::numeric_limits<float>::max() : std::numeric_limits<double>::max();
  for (std::size_t index = 0; index < taps.size(); ++index) {
    if (std::abs(taps[index]) <= largest) continue;
    refuse(FindingId::bad_filter,
           fmt::format("{}[{}] is {}, which is no finite {}.", name, index, taps[index], kind_name(sum_kind)),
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

/// Views an image as a row-major matrix of samples, so that the checks of matrices apply to it.
detail::DenseOperand as_matrix(const detail::ImageOperand& image) {
  const ImageShape& shape = image.shape;
  return {image.storage,
          {shape.rows, shape.columns * shape.channels, Layout::row_major, shape.row_stride_samples}};
}

ImagePlacement checked_image(std::string_view name, const detail::ImageOperand& image) {
  check_image_shape(image.shape);
  const plan::DensePlacement matrix = checked_placement(name, as_matrix(image), scalar_bytes(image.kind));
  return {matrix.on_device ? ImagePlace::device : ImagePlace::host, matrix.row_stride_elements};
}

Job job_for_operands(const Engine& engine, const detail::ImageOperand& source,
                     const detail::ImageOperand& target, SeparableFilter filter, const PixelFormat& pixels) {
  const ImagePlacement source_placement = checked_image("the source", source);
  const ImagePlacement target_placement = checked_image("the target", target);
  const auto size_of = [](const ImageShape& shape) {
    return std::array{shape.rows, shape.columns, shape.channels};
  };
  if (size_of(source.shape) != size_of(target.shape)) {
    refuse(FindingId::shape_mismatch,
           fmt::format("the source is {} and the target {} (rows x columns x channels).",
                       fmt::join(size_of(source.shape), " x "), fmt::join(size_of(target.shape), " x ")),
           "give both one size; only their row strides may differ.");
  }
  check_apart(engine, "the source", as_matrix(source), "the target", as_matrix(target),
              scalar_bytes(source.kind));
  const bool is_on_device =
      source_placement.place == ImagePlace::device || target_placement.place == ImagePlace::device;
  if (is_on_device && (pixels.alpha_channel || pixels.no_data)) {
    refuse(FindingId::usage, "alpha and no-data are weighted on the host, but an image is a device array.",
           "pass host arrays, or premultiply the colours and leave alpha_channel out.");
  }
  ImageStack stack{.pages = {0}};
  stack.formats.push_back(checked_page({source.shape.rows, source.shape.columns, pixels, std::move(filter)}));
  const auto operation =
      std::make_shared<BlurOperation>(std::move(stack), StackArray{source.storage, source_placement},
                                      StackArray{target.storage, target_placement});
  return make_job(first_able_engine(engine, operation), operation);
}

}  // namespace

PageFormat checked_page(PageFormat page) {
  if (page.filter.taps_x.empty()) page.filter.taps_x = {1};
  if (page.filter.taps_y.empty()) page.filter.taps_y = {1};
  if (static_cast<std::size_t>(page.filter.border) >= border_names.size())
    refuse(FindingId::bad_filter, "the border is not a value of Border.",
           "give one such as Border::reflect.");
  if (const auto alpha = page.pixels.alpha_channel; alpha && *alpha >= page.pixels.channels) {
    refuse(FindingId::shape_mismatch,
           fmt::format("alpha_channel is {}, but the image has {}.", *alpha,
                       counted(page.pixels.channels, "channel")),
           "count the channels from 0: the alpha of RGBA is 3.");
  }
  const PixelConverter converter(page.pixels, page.filter);
  check_image_shape({page.rows, page.columns, converter.device_channels()});
  const TypeKind sum_kind = real_kind_for(converter.device_kind());
  check_taps("taps_x", page.filter.taps_x, sum_kind);
  check_taps("taps_y", page.filter.taps_y, sum_kind);
  if (page.filter.taps_x.size() > longest_side / converter.device_channels()) {
    refuse(FindingId::size_too_large,
           fmt::format("{} taps along a row reach over more than {} samples of {} channels.",
                       page.filter.taps_x.size(), longest_side, page.pixels.channels),
           "filter the channels in groups.");
  }
  return page;
}

Engine first_able_engine(const Engine& engine, const std::shared_ptr<BlurOperation>& operation) {
  Engine able = able_engine(engine, operation);
  operation->check_can_run_on(able.device());
  return able;
}

}  // namespace clfit::ops

namespace clfit::detail {

SeparableFilter separable_form(const Gaussian& gaussian) {
  return {ops::gaussian_taps(gaussian.sigma_x), ops::gaussian_taps(gaussian.sigma_y), gaussian.border};
}

Job make_filter_job(const Engine& engine, const ImageOperand& source, const ImageOperand& target,
                    const SeparableFilter& separable) {
  return ops::job_for_operands(engine, source, target, separable, {source.kind, source.shape.channels});
}

Job make_blur_job(const Engine& engine, const ImageOperand& source, const ImageOperand& target,
                  const Gaussian& gaussian) {
  return ops::job_for_operands(
      engine, source, target, separable_form(gaussian),
      {source.kind, source.shape.channels, gaussian.alpha_channel, gaussian.no_data});
}

}  // namespace clfit::detail
