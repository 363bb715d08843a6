// What the products of files share with the products of untyped arrays: the shape of a result, its refusal,
// and the making of a sparse job.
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

/// Refuses offsets and columns that are not integers of 32 or 64 bits. The values are not checked.
detail::CsrOperand csr_operand_of(const CsrArrays& matrix);

/// As spmv_job(). If the matrix `may_change`, each run checks it again.
Job sparse_product_job(const Engine& engine, const CsrArrays& matrix, const ConstArrayView& x,
                       const ArrayView& y, const Scaling<std::complex<double>>& scaling, bool may_change);

[[noreturn]] void refuse_result_shape(std::string_view name, const ConstArrayView& given,
                                      const std::vector<std::size_t>& shape);

}  // namespace clfit
