// What the peers from NVIDIA share.
#pragma once

#include <cuda_runtime.h>

#include <functional>
#include <memory>
#include <stdexcept>
#include <string>
#include <vector>

#include "bench/results.hpp"

namespace clfit::bench {

/// Throws unless a call succeeded. Each peer adds its library's kind of status.
template <class Status>
void check(Status status);

template <>
inline void check(cudaError_t status) {
  if (status != cudaSuccess) throw std::runtime_error(std::string("CUDA: ") + cudaGetErrorString(status));
}

/// Owns the handle that `create` stores, and ends it with `destroy`.
template <class Object, class Destroy, class Create>
std::shared_ptr<Object> owned(Destroy destroy, Create create) {
  Object* handle = nullptr;
  check(create(&handle));
  return {handle, destroy};
}

inline std::shared_ptr<void> device_bytes(std::size_t bytes) {
  return owned<void>(cudaFree, [&](void** memory) { return cudaMalloc(memory, bytes); });
}

template <class Element>
std::shared_ptr<void> device_copy(const std::vector<Element>& host) {
  auto memory = device_bytes(host.size() * sizeof(Element));
  check(cudaMemcpy(memory.get(), host.data(), host.size() * sizeof(Element), cudaMemcpyHostToDevice));
  return memory;
}

/// Times `enqueue` and the wait for its work by the host's clock, as a call of clfit is timed.
inline double seconds_until_finished(const std::function<void()>& enqueue) {
  return seconds_of([&] {
    enqueue();
    check(cudaStreamSynchronize(nullptr));
  });
}

}  // namespace clfit::bench
