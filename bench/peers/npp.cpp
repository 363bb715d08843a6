#include <cuda_runtime.h>
#include <nppi_filtering_functions.h>

#include <memory>
#include <stdexcept>

#include "bench/peers/blur_peers.hpp"
#include "bench/peers/cuda.hpp"

namespace clfit::bench {

template <>
void check(NppStatus status) {
  if (status != NPP_SUCCESS) throw std::runtime_error("NPP: status " + std::to_string(status));
}

namespace {

NppStreamContext default_stream_context() {
  NppStreamContext context{};
  cudaDeviceProp device{};
  check(cudaGetDevice(&context.nCudaDeviceId));
  check(cudaGetDeviceProperties(&device, context.nCudaDeviceId));
  context.nMultiProcessorCount = device.multiProcessorCount;
  context.nMaxThreadsPerMultiProcessor = device.maxThreadsPerMultiProcessor;
  context.nMaxThreadsPerBlock = device.maxThreadsPerBlock;
  context.nSharedMemPerBlock = device.sharedMemPerBlock;
  context.nCudaDevAttrComputeCapabilityMajor = device.major;
  context.nCudaDevAttrComputeCapabilityMinor = device.minor;
  return context;
}

template <class Sample, class Filter>
BlurPeer rows_then_columns(const BlurCase& image, Filter filter_rows, Filter filter_columns) {
  const std::size_t row_bytes = image.shape.columns * image.shape.channels * sizeof(Sample);
  const std::size_t bytes = image.shape.rows * row_bytes;
  const auto source = device_bytes(bytes);
  check(cudaMemcpy(source.get(), image.samples, bytes, cudaMemcpyHostToDevice));
  const auto between = device_bytes(bytes);
  const auto target = device_bytes(bytes);
  const auto taps = device_copy(std::vector<float>(image.taps.begin(), image.taps.end()));
  const auto pass = [=, &image, context = default_stream_context()](Filter filter, const void* from,
                                                                    void* to) {
    const NppiSize size{static_cast<int>(image.shape.columns), static_cast<int>(image.shape.rows)};
    const auto pitch = static_cast<int>(row_bytes);
    const auto count = static_cast<int>(image.taps.size());
    check(filter(static_cast<const Sample*>(from), pitch, size, {0, 0}, static_cast<Sample*>(to), pitch, size,
                 static_cast<const float*>(taps.get()), count, count / 2, NPP_BORDER_REPLICATE, context));
  };
  const auto run = [=] {
    return seconds_until_finished([&] {
      pass(filter_rows, source.get(), between.get());
      pass(filter_columns, between.get(), target.get());
    });
  };
  return {"npp", run, false,
          [=](void* to) { check(cudaMemcpy(to, target.get(), bytes, cudaMemcpyDeviceToHost)); },
          "FilterRowBorder, then FilterColumnBorder"};
}

}  // namespace

BlurPeer npp_peer(const BlurCase& image) {
  if (image.kind == TypeKind::u8) {
    return rows_then_columns<Npp8u>(image, nppiFilterRowBorder32f_8u_C3R_Ctx,
                                    nppiFilterColumnBorder32f_8u_C3R_Ctx);
  }
  return rows_then_columns<Npp32f>(image, nppiFilterRowBorder_32f_C1R_Ctx,
                                   nppiFilterColumnBorder_32f_C1R_Ctx);
}

}  // namespace clfit::bench
