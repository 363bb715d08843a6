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

/// The device computes in this precision.
void check_precision(TypeKind kind, const DeviceInfo& device);

/// The offsets rise and stay within the arrays, and every column index is in range.
void check_csr(const detail::CsrOperand& matrix);

/// The operand's strides, once its storage is seen to hold its shape in its layout.
plan::DensePlacement checked_placement(std::string_view name, const detail::DenseOperand& operand,
                                       std::uint64_t element_bytes);

/// x and y suit the matrix and each other, and all pass exec::check_operands().
void check_product_operands(const Engine& engine, const detail::CsrOperand& matrix,
                            const detail::DenseOperand& x, const detail::DenseOperand& y);

/// exec::check_operands(), for an input and an output.
void check_apart(const Engine& engine, std::string_view input_name, const detail::DenseOperand& input,
                 std::string_view output_name, const detail::DenseOperand& output,
                 std::uint64_t element_bytes);

/// Adds a checked operand's shape and, if it `is_read`, its elements.
void describe_operand(exec::JobDescription& description, const std::string& name,
                      const detail::DenseOperand& operand, std::uint64_t element_bytes, bool is_read);
void describe_matrix(exec::JobDescription& description, const detail::CsrOperand& matrix);

}  // namespace clfit::ops
