// Rules for a kernel's arguments. Each check returns the finding that its comment names, or nothing if the
// rule holds.
#pragma once

#include <cstddef>
#include <optional>
#include <string>

#include "base/error.hpp"
#include "model/kernel_facts.hpp"

namespace clfit::rules {

/// What the host passes for one parameter.
struct Argument {
  enum class Kind {
    array,  ///< A buffer.
    value,  ///< Bytes passed by value.
    local_memory,
  };
  Kind kind = Kind::value;
  ElementType type;  ///< The type of the value or of the array's elements. It is opaque if unknown.
};

/// `argument 2 ("gain") of kernel "amplify"`, for messages. Positions count from 0, as in clSetKernelArg.
std::string describe_parameter(const KernelFacts& kernel, std::size_t index);

/// The parameter as OpenCL C declares it, such as "global const float* samples".
std::string declaration_of(const Parameter& parameter);

/// arg-count-mismatch (error): there is not exactly one argument for each parameter.
std::optional<Finding> check_argument_count(const KernelFacts& kernel, std::size_t given_count);

/// Judges the argument for parameter `index`. All are errors:
///
/// - arg-address-space: an array, a value or a size of local memory where one of the others belongs.
/// - arg-type-mismatch: other numbers than the parameter's, or a struct for numbers or the reverse. An array
///   of float suits float4* and one of complex suits float2* or float*; anything suits void*; an opaque array
///   suits any pointer. A value must match exactly, so convert scalars first.
/// - arg-size-mismatch: an opaque value of another size than the parameter.
///
/// Two structs pass here: compare them with check_layout (rules/layout.hpp).
std::optional<Finding> check_argument(const KernelFacts& kernel, std::size_t index, const Argument& argument);

}  // namespace clfit::rules
