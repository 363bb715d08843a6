#include "clfit/blur.hpp"

#include <fmt/format.h>

#include <array>
#include <utility>

#include "base/element_type.hpp"
#include "base/error.hpp"
#include "base/view_checks.hpp"
#include "checkpoint/job.hpp"
#include "exec/operands.hpp"
#include "io/image_axes.hpp"
#include "ops/blur/operation.hpp"

namespace clfit {
namespace {

void check_image_arrays(const ConstArrayView& source, const ConstArrayView& target) {
  const auto describe = [](const ConstArrayView& array) {
    return fmt::format("{} of shape {}", opencl_name(array.type), format_shape(array.shape));
  };
  if (source.type.kind != target.type.kind || describe(source) != describe(target)) {
    refuse(source.shape == target.shape ? FindingId::wrong_element_type : FindingId::shape_mismatch,
           fmt::format("the source is {} and the target {}.", describe(source), describe(target)),
           "give both one type and one shape.");
  }
  if (source.type.kind == TypeKind::boolean)
    refuse(FindingId::wrong_element_type, "the images are arrays of bool.", "make them u8 with converted().");
  if (source.layout != Layout::row_major || target.layout != Layout::row_major) {
    refuse(FindingId::shape_mismatch, "an image is a column-major array, but its rows must be contiguous.",
           "pass the source through in_row_major(), and give a row-major target.");
  }
}

/// `pixels` has the alpha channel and the no-data value, and gets the rest from the arrays.
Job job_for_image_arrays(const Engine& engine, const ConstArrayView& source, const ArrayView& target,
                         SeparableFilter separable, ops::PixelFormat pixels, const ImageOptions& options) {
  require_valid_view(source, "the source");
  require_valid_view(target, "the target");
  const auto [page_count, shape] = io::image_axes_of({"the source"}, source, options.last_axis);
  check_image_arrays(source, target);
  pixels.kind = source.type.kind;
  pixels.channels = shape.channels;
  if (pixels.alpha_channel && is_complex(pixels.kind))
    refuse(FindingId::wrong_element_type, "a complex number cannot be alpha.", "leave alpha_channel out.");
  ops::ImageStack stack{{ops::checked_page({shape.rows, shape.columns, pixels, std::move(separable)})},
                        std::vector<std::size_t>(page_count)};
  const Region bytes{0, source.size_bytes()};
  exec::check_operands(engine, std::array{exec::Operand{"the source", source.data, nullptr, bytes},
                                          exec::Operand{"the target", target.data, nullptr, bytes, true}});
  const auto operation =
      std::make_shared<ops::BlurOperation>(std::move(stack), ops::in_host(source), ops::in_host(target));
  return make_job(ops::first_able_engine(engine, operation), operation);
}

}  // namespace

Job filter_job(const Engine& engine, const ConstArrayView& source, const ArrayView& target,
               const SeparableFilter& separable, const ImageOptions& options) {
  return job_for_image_arrays(engine, source, target, separable, {}, options);
}

Job blur_job(const Engine& engine, const ConstArrayView& source, const ArrayView& target,
             const Gaussian& gaussian, const ImageOptions& options) {
  return job_for_image_arrays(engine, source, target, detail::separable_form(gaussian),
                              {.alpha_channel = gaussian.alpha_channel, .no_data = gaussian.no_data},
                              options);
}

}  // namespace clfit
