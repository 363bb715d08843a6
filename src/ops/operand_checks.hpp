// Checks of the operands of the built-in operations. Each refuses what would crash or mislead.
#pragma once

#include <cstdint>
#include <string_view>

#include "clfit/limits.hpp"
#include "clfit/sparse.hpp"
#include "clfit/views.hpp"
#include "exec/job_description.hpp"
#include "plan/sparse/spec.hpp"

namespace clfit::ops {

/// Refuses a precision that the device does not have.
void check_precision(TypeKind kind, const DeviceInfo& device);

/// Returns the operand's strides. Refuses a shape or layout that its array does not have.
plan::DensePlacement checked_placement(std::string_view name, const detail::DenseOperand& operand,
                                       std::uint64_t element_bytes);

/// Refuses an x or y that does not suit the matrix or the other, and what exec::check_operands() refuses.
void check_product_operands(const Engine& engine, const detail::CsrOperand& matrix,
                            const detail::DenseOperand& x, const detail::DenseOperand& y);

/// Applies exec::check_operands() to an input and an output.
void check_apart(const Engine& engine, std::string_view input_name, const detail::DenseOperand& input,
                 std::string_view output_name, const detail::DenseOperand& output,
                 std::uint64_t element_bytes);

/// Adds a checked operand's shape and, if it `is_read`, its elements.
void describe_operand(exec::JobDescription& description, const std::string& name,
                      const detail::DenseOperand& operand, std::uint64_t element_bytes, bool is_read);
/// Adds an untyped output whose shape follows from the inputs: all of it if it `is_read`, and otherwise only
/// a layout that is not row-major.
void describe_output(exec::JobDescription& description, const std::string& name, const ConstArrayView& array,
                     bool is_read);
/// Adds the parts of a checked matrix's arrays that its rows use.
void describe_matrix(exec::JobDescription& description, const detail::CsrOperand& matrix);

}  // namespace clfit::ops
