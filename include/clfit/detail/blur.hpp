// Private. The untyped functions behind the templates of clfit/blur.hpp.
#pragma once

#include "clfit/engine.hpp"
#include "clfit/image.hpp"
#include "clfit/job.hpp"
#include "clfit/views.hpp"

namespace clfit {

struct Gaussian;
struct SeparableFilter;

namespace detail {

struct ImageOperand {
  Storage storage;
  ImageShape shape;
  TypeKind kind = TypeKind::f32;
};

/// Returns the Gaussian's taps. It refuses a sigma that is out of range.
SeparableFilter separable_form(const Gaussian& gaussian);
Job make_filter_job(const Engine& engine, const ImageOperand& source, const ImageOperand& target,
                    const SeparableFilter& separable);
Job make_blur_job(const Engine& engine, const ImageOperand& source, const ImageOperand& target,
                  const Gaussian& gaussian);

}  // namespace detail
}  // namespace clfit
