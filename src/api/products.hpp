// The dense and sparse products of typed views and of untyped arrays, and the checks that those of files
// share.
#pragma once

#include "clfit/gemm.hpp"
#include "clfit/sparse.hpp"

namespace clfit {

/// As gemm_result_shape() and spmv_result_shape(), with the names that a refusal gives the arrays.
std::vector<std::size_t> dense_product_shape(const ConstArrayView& a, const ConstArrayView& b,
                                             const GemmOptions<double>& options, std::string_view a_name,
                                             std::string_view b_name);
std::vector<std::size_t> sparse_product_shape(const CsrArrays& matrix, const ConstArrayView& x,
                                              std::string_view matrix_name, std::string_view x_name);

[[noreturn]] void refuse_result_shape(std::string_view name, const ConstArrayView& given,
                                      const std::vector<std::size_t>& shape);

}  // namespace clfit
