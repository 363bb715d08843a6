// Other libraries' sparse products. Each is set up with its data already where it computes.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "bench/results.hpp"
#include "bench/sparse_matrices.hpp"

using cl_command_queue = struct _cl_command_queue*;

namespace clfit::bench {

/// Its case must outlive it.
template <class Value>
struct SparsePeer {
  std::string name;
  /// Computes y = A x and waits for it. Returns the seconds by the host's clock.
  Timed multiply;
  std::function<std::vector<Value>()> result;
  std::string note;
};

/// For one vector.
template <class Value>
SparsePeer<Value> eigen_peer(const SparseCase<Value>& product);
SparsePeer<float> viennacl_peer(const SparseCase<float>& product, cl_command_queue queue);

/// With the fastest of the CSR algorithms, after its preprocessing, and for a block the faster layout.
template <class Value>
SparsePeer<Value> cusparse_peer(const SparseCase<Value>& product);
/// For one vector. Empty if padding would more than double the matrix.
template <class Value>
std::optional<SparsePeer<Value>> cusparse_sliced_ell_peer(const SparseCase<Value>& product);

}  // namespace clfit::bench
