// Other libraries' dense products. Each is set up with its data already where it computes.
#pragma once

#include <cstddef>
#include <functional>
#include <string>
#include <vector>

#include "bench/results.hpp"
#include "clfit/engine.hpp"

namespace clfit::bench {

/// C (rows x columns) = A (rows x depth) times B, all row-major. Real is float or double.
template <class Real>
struct DenseInputs {
  std::size_t rows = 0;
  std::size_t columns = 0;
  std::size_t depth = 0;
  std::vector<Real> a;
  std::vector<Real> b;
};

template <class Real>
struct GemmPeer {
  std::string name;
  /// Computes C and waits for it. Returns the seconds by the host's clock.
  Timed multiply;
  /// One element of the last C, by its position.
  std::function<Real(std::size_t)> result;
  std::string note;
};

/// The inputs must outlive the peer.
template <class Real>
GemmPeer<Real> openblas_peer(const DenseInputs<Real>& inputs);
template <class Real>
GemmPeer<Real> clblast_peer(const DenseInputs<Real>& inputs, const Engine& engine);
/// In its default mode, which does not use TF32.
template <class Real>
GemmPeer<Real> cublas_peer(const DenseInputs<Real>& inputs);
/// On copies in pinned host memory, with the faster of two block sizes.
GemmPeer<float> cublasxt_peer(const DenseInputs<float>& inputs);

}  // namespace clfit::bench
