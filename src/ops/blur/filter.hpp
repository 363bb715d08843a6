// Separable filters bound to an engine and a stack of images: checks, plans and runs them.
#pragma once

#include "clfit/engine.hpp"
#include "clfit/report.hpp"
#include "model/plan.hpp"
#include "ops/blur/stack.hpp"

namespace clfit::ops {

class ImageFilter {
 public:
  /// Refuses sizes and taps past the limits, and samples that the engine's first device cannot sum.
  ImageFilter(const Engine& engine, ImageStack stack);

  /// The caller has checked that the arrays hold the stack and do not overlap.
  [[nodiscard]] Report apply(const StackArray& source, const StackArray& target) const;

  /// For a stack that is nowhere in one piece.
  [[nodiscard]] plan::Plan plan_for_stream() const;
  [[nodiscard]] Report apply(const RowStream& stream) const;

  [[nodiscard]] Job job(const StackArray& source, const StackArray& target) const;
  [[nodiscard]] Job job(const RowStream& stream) const;

 private:
  Engine engine_;
  ImageStack stack_;
};

}  // namespace clfit::ops
