// Proves that work-items keep to their own elements.
#pragma once

#include "frontend/access/bounds/evaluator.hpp"

namespace clfit::frontend::symbolic {

/// Whether no work-item reads an offset of `input` that another one writes in `output`.
bool is_elementwise(Evaluator& evaluator, const Box& range, const Array& input, const Array& output);

}  // namespace clfit::frontend::symbolic
