// Sparse matrix times a vector or a dense block of vectors.
#pragma once

#include <complex>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <iterator>
#include <memory>
#include <optional>
#include <span>
#include <type_traits>
#include <utility>
#include <vector>

#include "clfit/detail/internals.hpp"
#include "clfit/detail/sparse.hpp"
#include "clfit/engine.hpp"
#include "clfit/files.hpp"
#include "clfit/job.hpp"
#include "clfit/report.hpp"
#include "clfit/views.hpp"

namespace clfit {

/// A std::span<const Value> that also keeps alive a temporary array from which it was made.
template <class Value>
class ValueView : public std::span<const Value> {
 public:
  ValueView() = default;
  template <std::contiguous_iterator Iterator>
  ValueView(Iterator first, std::size_t count) : std::span<const Value>(first, count) {}
  template <std::contiguous_iterator Iterator>
  ValueView(Iterator first, Iterator end) : std::span<const Value>(first, end) {}
  template <HostArray Array>
  requires(ArrayOf<Array, const Value> && !std::is_same_v<std::remove_cvref_t<Array>, ValueView>)
      // NOLINTNEXTLINE(bugprone-forwarding-reference-overload): the constraint rules out a ValueView.
      ValueView(Array&& array)
      : state_(detail::storage_of(std::forward<Array>(array))) {
    std::span<const Value>::operator=
        ({reinterpret_cast<const Value*>(state_.host), state_.size_bytes / sizeof(Value)});
  }

 private:
  friend detail::Internals;

  detail::Storage state_;
};

/// The caller's CSR arrays, counted from zero. Row r holds the entries from row_offsets[r] up to
/// row_offsets[r + 1], in any order of columns; entries that share a column add up.
/// Value is float, double, or std::complex of either. A temporary array is kept by the view.
template <class Value>
struct CsrView {
  std::size_t rows = 0;
  std::size_t columns = 0;
  IndexView row_offsets;
  IndexView column_indices;
  ValueView<Value> values;
};

template <class Offsets, class Columns, class Values>
CsrView(std::size_t, std::size_t, const Offsets&, const Columns&, const Values&)
    -> CsrView<std::remove_const_t<element_of<Values>>>;

/// The factors of y = alpha A x + beta y. With beta zero, y is never read.
template <class Value>
struct Scaling {
  Value alpha = Value(1);
  Value beta = Value(0);
};

enum class SparseFormat {
  csr,
  sliced_ell,     ///< With 16-bit column offsets, for matrices whose neighbouring rows look alike.
  column_blocks,  ///< Blocks of rows sorted by column, for f32 matrices with scattered columns.
};

struct OptimizeOptions {
  /// Allows column_blocks, whose order of summation, and so its last bits, vary from one product to the next.
  bool allow_varying_order = false;
};

struct Optimization {
  SparseFormat format = SparseFormat::csr;
  double seconds = 0;  ///< The time that choosing, converting, building and uploading took.
  /// After this many products the time saved equals `seconds`. Empty if no gain was measured.
  std::optional<std::uint64_t> products_to_pay_off;
};

namespace detail {

template <class Value>
CsrOperand csr_operand(const CsrView<Value>& matrix) {
  static_assert(kind_of<Value>() >= TypeKind::f32 && kind_of<Value>() <= TypeKind::c128,
                "a sparse matrix holds float, double or std::complex of either");
  return {matrix.rows,
          matrix.columns,
          matrix.row_offsets,
          matrix.column_indices,
          std::as_bytes(matrix.values).data(),
          matrix.values.size(),
          kind_of<Value>(),
          Internals::state_of(matrix.values).owner};
}

template <class Value>
SparseCall sparse_call(DenseView<const Value>& x, DenseView<Value>& y, const Scaling<Value>& scaling) {
  return {std::move(Internals::state_of(x)), std::move(Internals::state_of(y)), scaling.alpha, scaling.beta};
}

}  // namespace detail

/// A matrix for repeated products. It keeps on the device as much as the budget allows, and streams the
/// rest each time. The viewed arrays must outlive it. Each product compares a sample of them with what it
/// was, and takes up new values or a new structure if that differs; refresh() does so for certain.
template <class Value>
class SparseMatrix {
 public:
  /// Checks every offset and column index.
  SparseMatrix(const Engine& engine, const CsrView<Value>& matrix)
      : state_(detail::make_sparse_matrix(engine, detail::csr_operand(matrix), true)) {}

  /// y = alpha A x + beta y; returns when y is complete. A y that overlaps x or the matrix is refused.
  /// The same operands, device and limits give the same bits every time.
  Report multiply(DenseView<const Value> x, DenseView<Value> y, const Scaling<Value>& scaling = {}) const {
    return detail::multiply(*state_, detail::sparse_call(x, y, scaling));
  }

  /// Says that the arrays have new contents. It checks them again, and converts them again if optimize() had.
  void refresh() const { detail::refresh(*state_); }

  /// Converts the matrix to a format that suits its structure and the device, if there is one, and times a
  /// few products before and after. The copy takes about as much host memory as the CSR arrays. It serves
  /// products with one vector that fits the limits whole; others still use the CSR arrays, as does an engine
  /// that several ranks share.
  Optimization optimize(const OptimizeOptions& options = {}) { return detail::optimize(*state_, options); }

 private:
  friend detail::Internals;

  std::shared_ptr<detail::SparseMatrixState> state_;
};

/// One product, as SparseMatrix::multiply, that leaves nothing of the matrix on the device.
template <class Value>
Report spmv(const Engine& engine, const CsrView<Value>& matrix,
            std::type_identity_t<DenseView<const Value>> x, std::type_identity_t<DenseView<Value>> y,
            const std::type_identity_t<Scaling<Value>>& scaling = {}) {
  return detail::multiply_once(engine, detail::csr_operand(matrix), detail::sparse_call(x, y, scaling));
}

/// The product that spmv() runs, as a job that can be planned, stopped, traced and sent to OutputFiles. Each
/// run after the first checks the matrix again, so its arrays may change between runs.
template <class Value>
Job spmv_job(const Engine& engine, const CsrView<Value>& matrix,
             std::type_identity_t<DenseView<const Value>> x, std::type_identity_t<DenseView<Value>> y,
             const std::type_identity_t<Scaling<Value>>& scaling = {}) {
  return detail::make_sparse_job(detail::make_sparse_matrix(engine, detail::csr_operand(matrix), false),
                                 detail::sparse_call(x, y, scaling));
}

/// The product that matrix.multiply() runs, as a job. It follows refresh() and optimize().
template <class Value>
Job spmv_job(const SparseMatrix<Value>& matrix, std::type_identity_t<DenseView<const Value>> x,
             std::type_identity_t<DenseView<Value>> y,
             const std::type_identity_t<Scaling<Value>>& scaling = {}) {
  return detail::make_sparse_job(detail::Internals::state_of(matrix), detail::sparse_call(x, y, scaling));
}

/// The same for untyped arrays. The values, x and y have one type: f32, f64, c64 or c128. y has the shape
/// that spmv_result_shape() gives, and the factors of a real product must be real.
Job spmv_job(const Engine& engine, const CsrArrays& matrix, const ConstArrayView& x, const ArrayView& y,
             const Scaling<std::complex<double>>& scaling = {});

/// The shape of A x, which has as many axes as x. Refuses an x that does not suit the matrix.
std::vector<std::size_t> spmv_result_shape(const CsrArrays& matrix, const ConstArrayView& x);

/// A job that multiplies a file that read_sparse() accepts by one that read_array() does, and writes .npy.
/// They are read here. An empty `x` stands for a vector of ones. `precision` is f32 or f64, and by default
/// the widest among the files.
FileJob spmv_file_job(const Engine& engine, const std::filesystem::path& matrix,
                      const std::filesystem::path& x, const std::filesystem::path& output,
                      std::optional<TypeKind> precision = std::nullopt);

}  // namespace clfit
