// Sparse matrix times a vector or a dense block of vectors.
#pragma once

#include <complex>
#include <cstddef>
#include <cstdint>
#include <iterator>
#include <memory>
#include <optional>
#include <span>
#include <type_traits>
#include <utility>

#include "clfit/engine.hpp"
#include "clfit/report.hpp"
#include "clfit/views.hpp"

namespace clfit {
namespace detail {

/// A span that also keeps a temporary from which it was made.
template <class Value>
class ValueSpan : public std::span<const Value> {
 public:
  ValueSpan() = default;
  template <std::contiguous_iterator Iterator>
  ValueSpan(Iterator first, std::size_t count) : ValueSpan(std::span<const Value>(first, count)) {}
  template <std::contiguous_iterator Iterator>
  ValueSpan(Iterator first, Iterator end) : ValueSpan(std::span<const Value>(first, end)) {}
  template <HostArray Array>
  requires(ArrayOf<Array, const Value> && !std::is_same_v<std::remove_cvref_t<Array>, ValueSpan>)
      // NOLINTNEXTLINE(bugprone-forwarding-reference-overload): the constraint rules out a ValueSpan.
      ValueSpan(Array&& array)
      : storage_(storage_of(std::forward<Array>(array))) {
    std::span<const Value>::operator=
        ({reinterpret_cast<const Value*>(storage_.host), storage_.size_bytes / sizeof(Value)});
  }

  [[nodiscard]] const Storage& storage() const { return storage_; }

 private:
  Storage storage_;
};

}  // namespace detail

/// The caller's CSR arrays, counted from zero. Row r holds the entries from row_offsets[r] up to
/// row_offsets[r + 1], in any order of columns; entries that share a column add up.
/// Value is float, double, or std::complex of either. A temporary array is kept by the view.
template <class Value>
struct CsrView {
  std::size_t rows = 0;
  std::size_t columns = 0;
  IndexView row_offsets;
  IndexView column_indices;
  detail::ValueSpan<Value> values;  ///< A std::span<const Value>.
};

template <class Offsets, class Columns, class Values>
CsrView(std::size_t, std::size_t, const Offsets&, const Columns&, const Values&)
    -> CsrView<std::remove_const_t<detail::element_of<Values>>>;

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
  double seconds = 0;  ///< For choosing the format, converting, building its kernel and uploading.
  /// After this many products the time saved equals `seconds`. Empty if no gain was measured.
  std::optional<std::uint64_t> products_to_pay_off;
};

namespace detail {

struct CsrOperand {
  std::size_t rows = 0;
  std::size_t columns = 0;
  IndexView row_offsets;
  IndexView column_indices;
  const std::byte* values = nullptr;
  std::size_t value_count = 0;
  TypeKind value_kind = TypeKind::f64;
  /// Keeps `values` alive, if they were a temporary.
  std::shared_ptr<const void> values_owner;
};

class SparseProduct;
std::shared_ptr<SparseProduct> make_sparse_product(const Engine& engine, const CsrOperand& matrix,
                                                   bool repeated);
Report multiply(SparseProduct& product, const DenseOperand& x, const DenseOperand& y,
                const Scaling<std::complex<double>>& scaling);

class SparseMatrixState;
std::shared_ptr<SparseMatrixState> make_sparse_matrix(const Engine& engine, const CsrOperand& matrix);
/// The product of the matrix's arrays as they are now.
std::shared_ptr<SparseProduct> current_product(SparseMatrixState& matrix);
void refresh(SparseMatrixState& matrix);
Optimization optimize(SparseMatrixState& matrix, const OptimizeOptions& options);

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
          matrix.values.storage().owner};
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
      : state_(detail::make_sparse_matrix(engine, detail::csr_operand(matrix))) {}

  /// y = alpha A x + beta y; returns when y is complete. A y that overlaps x or the matrix is refused.
  /// The same operands, device and limits give the same bits every time.
  Report multiply(DenseView<const Value> x, DenseView<Value> y, const Scaling<Value>& scaling = {}) const {
    return detail::multiply(*detail::current_product(*state_), x.operand(), y.operand(),
                            {scaling.alpha, scaling.beta});
  }

  /// Says that the arrays have new contents. It checks them again, and converts
  /// them again if optimize() had.
  void refresh() const { detail::refresh(*state_); }

  /// Converts the matrix to a format that suits its structure and the device, if there is one, and times a
  /// few products before and after. The copy takes about as much host memory as the CSR arrays. It serves
  /// products with one vector that fits the limits whole; others still use the CSR arrays. So does an
  /// engine with several devices or processes, a timeout or a limit on launches.
  Optimization optimize(const OptimizeOptions& options = {}) { return detail::optimize(*state_, options); }

 private:
  std::shared_ptr<detail::SparseMatrixState> state_;
};

/// One product, as SparseMatrix::multiply, that leaves nothing of the matrix on the device.
template <class Value>
Report spmv(const Engine& engine, const CsrView<Value>& matrix,
            std::type_identity_t<DenseView<const Value>> x, std::type_identity_t<DenseView<Value>> y,
            const std::type_identity_t<Scaling<Value>>& scaling = {}) {
  const auto product = detail::make_sparse_product(engine, detail::csr_operand(matrix), false);
  return detail::multiply(*product, x.operand(), y.operand(), {scaling.alpha, scaling.beta});
}

}  // namespace clfit
