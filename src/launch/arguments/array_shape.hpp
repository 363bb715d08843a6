// The axes that an array's window counts in.
#pragma once

#include <string>
#include <vector>

#include "clfit/argument.hpp"
#include "plan/launch/spec.hpp"

namespace clfit::launch {

/// Sets the shape and the element size of `array`, which has its name and window already. `device_type` is
/// what the parameter points to, and `what` describes the parameter. Refuses a shape that is wrong or
/// ambiguous.
void set_shape(plan::KernelArray& array, const detail::ArgumentData& argument, const ElementType& device_type,
               const plan::LaunchSpec& spec, const std::string& what);

/// Refuses a shape that does not hold exactly so many elements.
void check_element_count(std::uint64_t element_count, const std::vector<std::uint64_t>& shape,
                         const std::string& what);

/// The shape that the range gives an array whose window is made of plain global ids: an axis for each of
/// those, then for the other dimensions, slowest first. It is empty for any other window.
std::vector<std::uint64_t> shape_from_range(std::span<const Subscript> window, const plan::LaunchSpec& spec);

}  // namespace clfit::launch
