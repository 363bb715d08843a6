#include <cuda_runtime.h>
#include <cusparse.h>

#include <algorithm>
#include <array>
#include <memory>
#include <stdexcept>

#include "base/arithmetic.hpp"
#include "base/host/parallel.hpp"
#include "bench/peers/cuda.hpp"
#include "bench/peers/sparse_peers.hpp"

namespace clfit::bench {

template <>
void check(cusparseStatus_t status) {
  if (status != CUSPARSE_STATUS_SUCCESS)
    throw std::runtime_error(std::string("cuSPARSE: ") + cusparseGetErrorString(status));
}

namespace {

constexpr cusparseOperation_t as_it_is = CUSPARSE_OPERATION_NON_TRANSPOSE;
constexpr std::int32_t slice_rows = 32;

/// A case's operands on the device. With padded entries, the matrix's arrays are in sliced ELL.
template <class Value>
struct CusparseOperands {
  CusparseOperands(const SparseCase<Value>& product, const std::vector<std::int32_t>& offsets,
                   const std::vector<std::int32_t>& indices, const std::vector<Value>& values,
                   bool is_sliced_ell)
      : rows(std::ssize(product.pattern.row_offsets) - 1),
        columns(static_cast<std::int64_t>(product.pattern.columns)),
        vectors(static_cast<std::int64_t>(product.vectors)),
        nonzeros(product.pattern.row_offsets.back()),
        padded_entries(is_sliced_ell ? std::ssize(values) : 0),
        arrays{device_copy(offsets), device_copy(indices), device_copy(values)},
        x(device_copy(product.x)),
        y(device_bytes(rows * vectors * sizeof(Value))) {}

  std::int64_t rows;
  std::int64_t columns;
  std::int64_t vectors;
  std::int64_t nonzeros;
  std::int64_t padded_entries;
  std::array<std::shared_ptr<void>, 3> arrays;  ///< Offsets, columns and values.
  std::shared_ptr<void> x;
  std::shared_ptr<void> y;
  std::shared_ptr<cusparseContext> handle = owned<cusparseContext>(cusparseDestroy, cusparseCreate);
};

template <class Value>
std::vector<Value> transposed(const std::vector<Value>& matrix, std::size_t rows, std::size_t columns) {
  std::vector<Value> result(matrix.size());
  parallel_for(columns < rows ? columns : rows, [&](std::size_t line) {
    for (std::size_t along = 0; along < std::max(rows, columns); ++along) {
      const auto [row, column] = columns < rows ? std::pair{along, line} : std::pair{line, along};
      result[column * rows + row] = matrix[row * columns + column];
    }
  });
  return result;
}

/// One algorithm, preprocessed. It has its own descriptor of the matrix, since preprocessing changes that.
template <class Value>
class CusparseProduct {
 public:
  /// `algorithm` is one of SpMV for one vector, and one of SpMM for more.
  CusparseProduct(CusparseOperands<Value> operands, int algorithm, cusparseOrder_t order)
      : on_(std::move(operands)), algorithm_(algorithm), order_(order) {
    const auto& arrays = on_.arrays;
    a_ = owned<cusparseSpMatDescr>(cusparseDestroySpMat, [&](cusparseSpMatDescr_t* a) {
      return on_.padded_entries > 0
                 ? cusparseCreateSlicedEll(a, on_.rows, on_.columns, on_.nonzeros, on_.padded_entries,
                                           slice_rows, arrays[0].get(), arrays[1].get(), arrays[2].get(),
                                           CUSPARSE_INDEX_32I, CUSPARSE_INDEX_32I, CUSPARSE_INDEX_BASE_ZERO,
                                           type)
                 : cusparseCreateCsr(a, on_.rows, on_.columns, on_.nonzeros, arrays[0].get(), arrays[1].get(),
                                     arrays[2].get(), CUSPARSE_INDEX_32I, CUSPARSE_INDEX_32I,
                                     CUSPARSE_INDEX_BASE_ZERO, type);
    });
    x_ = dense_of(on_.x.get(), on_.columns);
    y_ = dense_of(on_.y.get(), on_.rows);
    std::size_t scratch_bytes = 0;
    call(cusparseSpMV_bufferSize, cusparseSpMM_bufferSize, &scratch_bytes);
    scratch_ = device_bytes(scratch_bytes);
    if (on_.padded_entries == 0) call(cusparseSpMV_preprocess, cusparseSpMM_preprocess, scratch_.get());
  }

  double multiply() {
    return seconds_until_finished([&] { call(cusparseSpMV, cusparseSpMM, scratch_.get()); });
  }

  [[nodiscard]] std::vector<Value> result() const {
    std::vector<Value> y(on_.rows * on_.vectors);
    check(cudaMemcpy(y.data(), on_.y.get(), y.size() * sizeof(Value), cudaMemcpyDeviceToHost));
    return order_ == CUSPARSE_ORDER_ROW ? y : transposed(y, on_.vectors, on_.rows);
  }

 private:
  static constexpr cudaDataType type = sizeof(Value) == 4 ? CUDA_R_32F : CUDA_R_64F;

  struct Dense {
    std::shared_ptr<cusparseDnVecDescr> vector;
    std::shared_ptr<cusparseDnMatDescr> block;
  };

  [[nodiscard]] Dense dense_of(void* memory, std::int64_t rows) const {
    return {
        owned<cusparseDnVecDescr>(
            cusparseDestroyDnVec,
            [&](cusparseDnVecDescr_t* vector) { return cusparseCreateDnVec(vector, rows, memory, type); }),
        owned<cusparseDnMatDescr>(cusparseDestroyDnMat, [&](cusparseDnMatDescr_t* block) {
          return cusparseCreateDnMat(block, rows, on_.vectors,
                                     order_ == CUSPARSE_ORDER_ROW ? on_.vectors : rows, memory, type, order_);
        })};
  }

  template <class ForVector, class ForBlock, class Last>
  void call(ForVector for_vector, ForBlock for_block, Last last) {
    const Value alpha = 1;
    const Value beta = 0;
    check(on_.vectors == 1
              ? for_vector(on_.handle.get(), as_it_is, &alpha, a_.get(), x_.vector.get(), &beta,
                           y_.vector.get(), type, static_cast<cusparseSpMVAlg_t>(algorithm_), last)
              : for_block(on_.handle.get(), as_it_is, as_it_is, &alpha, a_.get(), x_.block.get(), &beta,
                          y_.block.get(), type, static_cast<cusparseSpMMAlg_t>(algorithm_), last));
  }

  CusparseOperands<Value> on_;
  int algorithm_;
  cusparseOrder_t order_;
  std::shared_ptr<cusparseSpMatDescr> a_;
  Dense x_;
  Dense y_;
  std::shared_ptr<void> scratch_;
};

template <class Value>
SparsePeer<Value> peer_of(const CusparseOperands<Value>& operands, int algorithm, cusparseOrder_t order,
                          const std::string& note) {
  const auto product = std::make_shared<CusparseProduct<Value>>(operands, algorithm, order);
  return {"cusparse", [product] { return product->multiply(); }, [product] { return product->result(); },
          note};
}

}  // namespace

template <class Value>
SparsePeer<Value> cusparse_peer(const SparseCase<Value>& product) {
  CusparseOperands<Value> operands(product, product.pattern.row_offsets, product.pattern.column_indices,
                                   product.values, false);
  std::vector<SparsePeer<Value>> peers;
  if (product.vectors == 1) {
    peers = {peer_of(operands, CUSPARSE_SPMV_CSR_ALG1, CUSPARSE_ORDER_ROW, "CSR_ALG1"),
             peer_of(operands, CUSPARSE_SPMV_CSR_ALG2, CUSPARSE_ORDER_ROW, "CSR_ALG2")};
  } else {
    for (const cusparseOrder_t order : {CUSPARSE_ORDER_ROW, CUSPARSE_ORDER_COL}) {
      if (order == CUSPARSE_ORDER_COL)
        operands.x = device_copy(transposed(product.x, product.pattern.columns, product.vectors));
      for (const auto& [algorithm, name] : {std::pair{CUSPARSE_SPMM_CSR_ALG1, "CSR_ALG1"},
                                            {CUSPARSE_SPMM_CSR_ALG2, "CSR_ALG2"},
                                            {CUSPARSE_SPMM_CSR_ALG3, "CSR_ALG3"}}) {
        peers.push_back(
            peer_of(operands, algorithm, order,
                    std::string(name) + (order == CUSPARSE_ORDER_ROW ? ", row-major" : ", column-major")));
      }
    }
  }
  std::vector<double> seconds(peers.size(), 1e9);
  for (std::size_t run = 0; run < 6 * peers.size(); ++run)
    seconds[run / 6] = std::min(seconds[run / 6], peers[run / 6].multiply());
  return peers[std::min_element(seconds.begin(), seconds.end()) - seconds.begin()];
}

template <class Value>
std::optional<SparsePeer<Value>> cusparse_sliced_ell_peer(const SparseCase<Value>& product) {
  const CsrPattern& pattern = product.pattern;
  std::vector<std::int32_t> offsets{0};
  for (std::size_t first = 0; first < pattern.rows(); first += slice_rows) {
    std::int64_t width = 0;
    for (std::size_t row = first; row < std::min(first + slice_rows, pattern.rows()); ++row) {
      width = std::max<std::int64_t>(width, pattern.row_offsets[row + 1] - pattern.row_offsets[row]);
    }
    const std::int64_t end = offsets.back() + width * slice_rows;
    if (end > std::min<std::int64_t>(2 * std::ssize(product.values), INT32_MAX)) return std::nullopt;
    offsets.push_back(static_cast<std::int32_t>(end));
  }
  std::vector<std::int32_t> indices(offsets.back(), -1);
  std::vector<Value> values(offsets.back());
  for (std::size_t row = 0; row < pattern.rows(); ++row) {
    std::size_t place = offsets[row / slice_rows] + row % slice_rows;
    for (std::int32_t entry = pattern.row_offsets[row]; entry < pattern.row_offsets[row + 1];
         ++entry, place += slice_rows) {
      indices[place] = pattern.column_indices[entry];
      values[place] = product.values[entry];
    }
  }
  SparsePeer<Value> peer = peer_of(CusparseOperands<Value>(product, offsets, indices, values, true),
                                   CUSPARSE_SPMV_SELL_ALG1, CUSPARSE_ORDER_ROW, "SELL_ALG1");
  peer.name = "cusparse-ell";
  return peer;
}

template SparsePeer<float> cusparse_peer(const SparseCase<float>&);
template SparsePeer<double> cusparse_peer(const SparseCase<double>&);
template std::optional<SparsePeer<float>> cusparse_sliced_ell_peer(const SparseCase<float>&);
template std::optional<SparsePeer<double>> cusparse_sliced_ell_peer(const SparseCase<double>&);

}  // namespace clfit::bench
