// Finds a work-item that certainly leaves an array.
#pragma once

#include "frontend/access/bounds/evaluator.hpp"

namespace clfit::frontend::symbolic {

std::optional<StrayAccess> find_stray_access(Evaluator& evaluator, const Box& range, const Array& array,
                                             std::uint64_t array_bytes);

}  // namespace clfit::frontend::symbolic
