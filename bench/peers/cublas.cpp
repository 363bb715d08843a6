#include <cublasXt.h>
#include <cublas_v2.h>

#include <algorithm>
#include <cstring>

#include "bench/peers/cuda.hpp"
#include "bench/peers/gemm_peers.hpp"

namespace clfit::bench {

template <>
void check(cublasStatus_t status) {
  if (status != CUBLAS_STATUS_SUCCESS)
    throw std::runtime_error(std::string("cuBLAS: ") + cublasGetStatusString(status));
}

namespace {

/// cuBLAS is column-major, so it computes the transpose of C as B^T A^T.
template <class Real, class Gemm, class Handle>
void call_gemm(Gemm gemm, Handle handle, const DenseInputs<Real>& inputs, const void* a, const void* b,
               void* c) {
  const Real alpha = 1;
  const Real beta = 0;
  const auto [rows, columns, depth] = std::tuple<int, int, int>(inputs.rows, inputs.columns, inputs.depth);
  check(gemm(handle, CUBLAS_OP_N, CUBLAS_OP_N, columns, rows, depth, &alpha, static_cast<const Real*>(b),
             columns, static_cast<const Real*>(a), depth, &beta, static_cast<Real*>(c), columns));
}

std::shared_ptr<void> pinned_floats(std::size_t count, const float* initial = nullptr) {
  auto memory =
      owned<void>(cudaFreeHost, [&](void** host) { return cudaMallocHost(host, count * sizeof(float)); });
  if (initial != nullptr) std::memcpy(memory.get(), initial, count * sizeof(float));
  return memory;
}

}  // namespace

template <class Real>
GemmPeer<Real> cublas_peer(const DenseInputs<Real>& inputs) {
  const auto c = device_bytes(inputs.rows * inputs.columns * sizeof(Real));
  const auto multiply = [&inputs, a = device_copy(inputs.a), b = device_copy(inputs.b), c,
                         handle = owned<cublasContext>(cublasDestroy, cublasCreate)] {
    return seconds_until_finished([&] {
      if constexpr (std::is_same_v<Real, float>) {
        call_gemm(cublasSgemm, handle.get(), inputs, a.get(), b.get(), c.get());
      } else {
        call_gemm(cublasDgemm, handle.get(), inputs, a.get(), b.get(), c.get());
      }
    });
  };
  return {"cublas", multiply, [c](std::size_t position) {
            Real value = 0;
            check(cudaMemcpy(&value, static_cast<Real*>(c.get()) + position, sizeof value,
                             cudaMemcpyDeviceToHost));
            return value;
          }};
}
template GemmPeer<float> cublas_peer(const DenseInputs<float>&);
template GemmPeer<double> cublas_peer(const DenseInputs<double>&);

GemmPeer<float> cublasxt_peer(const DenseInputs<float>& inputs) {
  const auto a = pinned_floats(inputs.a.size(), inputs.a.data());
  const auto b = pinned_floats(inputs.b.size(), inputs.b.data());
  const auto c = pinned_floats(inputs.rows * inputs.columns);
  GemmPeer<float> best{
      "cublasxt", {}, [c](std::size_t position) { return static_cast<float*>(c.get())[position]; }};
  double best_seconds = 0;
  for (const std::size_t blocks : {2, 4}) {
    const auto handle = owned<cublasXtContext>(cublasXtDestroy, cublasXtCreate);
    int device = 0;
    check(cublasXtDeviceSelect(handle.get(), 1, &device));
    check(cublasXtSetBlockDim(handle.get(), static_cast<int>(inputs.rows / blocks)));
    const Timed multiply = [&inputs, a, b, c, handle] {
      return seconds_of([&] { call_gemm(cublasXtSgemm, handle.get(), inputs, a.get(), b.get(), c.get()); });
    };
    multiply();
    if (const double seconds = multiply(); !best.multiply || seconds < best_seconds) {
      best_seconds = seconds;
      best.multiply = multiply;
      best.note = "pinned, blocks of " + std::to_string(inputs.rows / blocks);
    }
  }
  return best;
}

}  // namespace clfit::bench
