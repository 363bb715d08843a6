#include <Eigen/Sparse>

#include <memory>

#include "base/host/parallel.hpp"
#include "bench/peers/sparse_peers.hpp"

namespace clfit::bench {

template <class Value>
SparsePeer<Value> eigen_peer(const SparseCase<Value>& product) {
  const auto y = std::make_shared<std::vector<Value>>(product.pattern.rows());
  Eigen::setNbThreads(static_cast<int>(host_thread_count()));
  const auto multiply = [&product, y] {
    using Vector = Eigen::Matrix<Value, Eigen::Dynamic, 1>;
    const CsrPattern& pattern = product.pattern;
    // Row-major is the order that Eigen multiplies on several threads.
    const Eigen::Map<const Eigen::SparseMatrix<Value, Eigen::RowMajor>> a(
        std::ssize(*y), std::ssize(product.x), pattern.row_offsets.back(), pattern.row_offsets.data(),
        pattern.column_indices.data(), product.values.data());
    Eigen::Map<Vector>(y->data(), a.rows()).noalias() =
        a * Eigen::Map<const Vector>(product.x.data(), a.cols());
  };
  return {"eigen", [multiply] { return seconds_of(multiply); }, [y] { return *y; },
          std::to_string(Eigen::nbThreads()) + " threads"};
}

template SparsePeer<float> eigen_peer(const SparseCase<float>&);
template SparsePeer<double> eigen_peer(const SparseCase<double>&);

}  // namespace clfit::bench
