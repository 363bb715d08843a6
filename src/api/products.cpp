#include "api/products.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <initializer_list>
#include <utility>

#include "base/element_type.hpp"
#include "base/error.hpp"
#include "base/view_checks.hpp"
#include "ops/gemm/product.hpp"
#include "ops/sparse/product.hpp"

namespace clfit {
namespace {

template <class Value>
ops::GemmRequest typed_gemm_request(DenseView<const Value>& a, DenseView<const Value>& b, DenseView<Value>& c,
                                    const GemmOptions<Value>& options) {
  using detail::Internals;
  return {detail::kind_of<Value>(),
          std::move(Internals::state_of(a)),
          std::move(Internals::state_of(b)),
          std::move(Internals::state_of(c)),
          {options.alpha, options.beta, options.transpose_a, options.transpose_b, options.plain_fma}};
}

/// Refuses an array whose elements are not single numbers of one of these kinds, or that has no memory.
detail::Storage operand_storage(std::string_view name, const ConstArrayView& array,
                                std::initializer_list<TypeKind> kinds) {
  const ElementType& type = array.type;
  if (std::ranges::count(kinds, type.kind) == 0 || type.lanes != 1 ||
      type.size_bytes != scalar_bytes(type.kind)) {
    std::vector<std::string> names(kinds.size());
    std::ranges::transform(kinds, names.begin(), kind_name);
    refuse(FindingId::wrong_element_type,
           fmt::format("{} has elements of {} bytes and type {}, but this product needs {}.", name,
                       type.size_bytes, kind_name(type.kind), fmt::join(names, " or ")),
           "convert the arrays with converted().");
  }
  require_valid_view(array, name);
  return storage_of_view(array);
}

/// A matrix as it is stored. A vector is a row if `is_row`, and a column otherwise.
DenseShape stored_shape(const ConstArrayView& array, bool is_row = false) {
  if (array.shape.size() == 2) return {array.shape[0], array.shape[1], array.layout};
  return is_row ? DenseShape{1, array.element_count()} : DenseShape{array.element_count(), 1};
}

IndexView checked_indices(std::string_view name, const ConstArrayView& array) {
  IndexView indices;
  detail::Internals::state_of(indices) = {
      operand_storage(name, array, {TypeKind::i32, TypeKind::u32, TypeKind::i64, TypeKind::u64}),
      array.type.kind};
  return indices;
}

/// Refuses a factor that single precision would turn into infinity or zero, or that is complex in a real
/// product.
void check_factor(std::string_view name, std::complex<double> factor, TypeKind kind) {
  const bool is_real_factor = factor.imag() == 0;
  converted({&factor, numeric_type(is_real_factor ? TypeKind::f64 : TypeKind::c128)}, kind, name);
}

}  // namespace

void refuse_result_shape(std::string_view name, const ConstArrayView& given,
                         const std::vector<std::size_t>& shape) {
  refuse(FindingId::shape_mismatch,
         fmt::format("the product has shape {}, but {} has shape {}.", format_shape(shape), name,
                     format_shape(given.shape)),
         "pass an array of the product's shape.");
}

Report gemm(const Engine& engine, DenseView<const float> a, DenseView<const float> b, DenseView<float> c,
            const GemmOptions<float>& options) {
  return ops::multiply_dense(engine, typed_gemm_request(a, b, c, options));
}

Report gemm(const Engine& engine, DenseView<const double> a, DenseView<const double> b, DenseView<double> c,
            const GemmOptions<double>& options) {
  return ops::multiply_dense(engine, typed_gemm_request(a, b, c, options));
}

Job gemm_job(const Engine& engine, DenseView<const float> a, DenseView<const float> b, DenseView<float> c,
             const GemmOptions<float>& options) {
  return ops::make_gemm_job(engine, typed_gemm_request(a, b, c, options));
}

Job gemm_job(const Engine& engine, DenseView<const double> a, DenseView<const double> b, DenseView<double> c,
             const GemmOptions<double>& options) {
  return ops::make_gemm_job(engine, typed_gemm_request(a, b, c, options));
}

Job gemm_job(const Engine& engine, const ConstArrayView& a, const ConstArrayView& b, const ArrayView& c,
             const GemmOptions<double>& options) {
  const std::vector<std::size_t> shape = gemm_result_shape(a, b, options);
  const TypeKind kind = a.type.kind;
  // Storing a vector the other way round undoes its transposition.
  ops::GemmRequest request{.kind = kind, .options = options, .arrays = {a, b, c}};
  request.a = {operand_storage("A", a, {TypeKind::f32, TypeKind::f64}),
               stored_shape(a, !options.transpose_a)};
  request.b = {operand_storage("B", b, {kind}), stored_shape(b, options.transpose_b)};
  request.c.storage = operand_storage("C", c, {kind});
  const std::size_t rows = a.shape.size() == 2 ? shape.front() : 1;
  const std::size_t columns = b.shape.size() == 2 ? shape.back() : 1;
  if (c.shape != shape && c.shape != std::vector{rows, columns}) refuse_result_shape("C", c, shape);
  request.c.shape = {rows, columns, c.layout};
  // A vector gets the same strides, and so the same bits, whether or not it is transposed.
  if (a.shape.size() == 1 && options.transpose_a) request.a.shape.layout = Layout::column_major;
  if (b.shape.size() == 1 && options.transpose_b) request.b.shape.layout = Layout::column_major;
  check_factor("alpha", options.alpha, kind);
  check_factor("beta", options.beta, kind);
  return ops::make_gemm_job(engine, std::move(request));
}

std::vector<std::size_t> gemm_result_shape(const ConstArrayView& a, const ConstArrayView& b,
                                           const GemmOptions<double>& options) {
  return dense_product_shape(a, b, options, "A", "B");
}

std::vector<std::size_t> dense_product_shape(const ConstArrayView& a, const ConstArrayView& b,
                                             const GemmOptions<double>& options, std::string_view a_name,
                                             std::string_view b_name) {
  const auto factor = [](const ConstArrayView& array, std::string_view name, bool transposed, bool is_left) {
    if (array.shape.size() != 1 && array.shape.size() != 2) {
      refuse(FindingId::shape_mismatch,
             fmt::format("{} has shape {}, which is neither a matrix nor a vector.", name,
                         format_shape(array.shape)),
             "give an array of one or two dimensions.");
    }
    DenseShape sides = stored_shape(array, is_left);
    transposed &= array.shape.size() == 2;
    if (transposed) std::swap(sides.rows, sides.columns);
    return std::pair{sides, fmt::format("{}{} is {} x {}", name, transposed ? " transposed" : "", sides.rows,
                                        sides.columns)};
  };
  const auto [left, left_text] = factor(a, a_name, options.transpose_a, true);
  const auto [right, right_text] = factor(b, b_name, options.transpose_b, false);
  std::vector<std::size_t> shape;
  if (a.shape.size() == 2) shape.push_back(left.rows);
  if (b.shape.size() == 2) shape.push_back(right.columns);
  if (left.columns == right.rows) return shape;
  const Fix hint = shape.size() < 2 ? Fix()
                   : left.columns == right.columns
                       ? Fix("; transposing B would do ({})", {{Option::transpose_b}})
                   : left.rows == right.rows ? Fix("; transposing A would do ({})", {{Option::transpose_a}})
                   : left.rows == right.columns ? Fix("; the other order would do")
                                                : Fix();
  refuse(FindingId::shape_mismatch,
         fmt::format("{} and {}, but {} columns cannot meet {} rows.", left_text, right_text, left.columns,
                     right.rows),
         Fix("B needs as many rows as A has columns") + hint + ".");
}

Report detail::multiply_once(const Engine& engine, const CsrOperand& matrix, SparseCall call) {
  return ops::multiply_sparse(ops::make_sparse_product(engine, matrix, false), std::move(call));
}

Job detail::make_sparse_job(std::shared_ptr<SparseMatrixState> matrix, SparseCall call) {
  return ops::make_sparse_job(std::move(matrix), std::move(call), {}, /*may_change=*/true);
}

Job spmv_job(const Engine& engine, const CsrArrays& matrix, const ConstArrayView& x, const ArrayView& y,
             const Scaling<std::complex<double>>& scaling) {
  return sparse_product_job(engine, matrix, x, y, scaling, /*may_change=*/true);
}

detail::CsrOperand csr_operand_of(const CsrArrays& matrix) {
  return {matrix.rows,
          matrix.columns,
          checked_indices("the array of row offsets", matrix.row_offsets),
          checked_indices("the array of column indices", matrix.column_indices),
          static_cast<const std::byte*>(matrix.values.data),
          matrix.values.element_count(),
          matrix.values.type.kind,
          matrix.values.owner};
}

Job sparse_product_job(const Engine& engine, const CsrArrays& matrix, const ConstArrayView& x,
                       const ArrayView& y, const Scaling<std::complex<double>>& scaling, bool may_change) {
  if (const std::vector<std::size_t> shape = spmv_result_shape(matrix, x); y.shape != shape)
    refuse_result_shape("y", y, shape);
  const TypeKind kind = matrix.values.type.kind;
  operand_storage("the array of values", matrix.values,
                  {TypeKind::f32, TypeKind::f64, TypeKind::c64, TypeKind::c128});
  detail::SparseCall call{{operand_storage("x", x, {kind}), stored_shape(x)},
                          {operand_storage("y", y, {kind}), stored_shape(y)},
                          scaling.alpha,
                          scaling.beta};
  check_factor("alpha", scaling.alpha, kind);
  check_factor("beta", scaling.beta, kind);
  const detail::CsrOperand operand = csr_operand_of(matrix);
  return ops::make_sparse_job(detail::make_sparse_matrix(engine, operand, false), std::move(call),
                              {matrix.values, matrix.row_offsets, matrix.column_indices, x, y}, may_change);
}

std::vector<std::size_t> spmv_result_shape(const CsrArrays& matrix, const ConstArrayView& x) {
  return sparse_product_shape(matrix, x, "the matrix", "x");
}

std::vector<std::size_t> sparse_product_shape(const CsrArrays& matrix, const ConstArrayView& x,
                                              std::string_view matrix_name, std::string_view x_name) {
  std::vector<std::size_t> shape = x.shape;
  if ((shape.size() != 1 && shape.size() != 2) || shape[0] != matrix.columns) {
    refuse(FindingId::shape_mismatch,
           fmt::format("{} is {} x {}, but {} has shape {}.", matrix_name, matrix.rows, matrix.columns,
                       x_name, format_shape(shape)),
           fmt::format("x must be a vector of {0} entries or a matrix of {0} rows{1}.", matrix.columns,
                       shape.size() == 2 && shape[1] == matrix.columns ? ": transpose it" : ""));
  }
  shape[0] = matrix.rows;
  return shape;
}

}  // namespace clfit
