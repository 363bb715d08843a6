#include "ops/gemm/benchmark.hpp"

#include <algorithm>
#include <cmath>
#include <memory>

#include "ops/gemm/sample.hpp"

namespace clfit::ops {
namespace {

class ResidentGemm {
 public:
  ResidentGemm(const Engine& engine, TypeKind kind, std::size_t side, bool plain_fma)
      : engine_(engine),
        sample_(kind, side, side, side),
        a_(engine, sample_.a.bytes()),
        b_(engine, sample_.b.bytes()),
        c_(engine, sample_.c.bytes()),
        request_(sample_.request()) {
    request_.a.storage = detail::storage_of(a_);
    request_.b.storage = detail::storage_of(b_);
    request_.c.storage = detail::storage_of(c_);
    request_.options.plain_fma = plain_fma;
  }

  [[nodiscard]] Report run() const { return multiply_dense(engine_, request_); }

  bool check() {
    c_.read(sample_.c.bytes());
    const bool is_right = sample_.is_right();
    sample_.c.poison();
    c_.write(sample_.c.bytes());
    return is_right;
  }

 private:
  Engine engine_;
  GemmSample sample_;
  DeviceArray<std::byte> a_;
  DeviceArray<std::byte> b_;
  DeviceArray<std::byte> c_;
  GemmRequest request_;
};

TuningBenchmark make_gemm_benchmark(const Engine& engine, TypeKind kind, double scale, bool plain_fma) {
  // The side is a little short of a round size, so that the kernels meet partial tiles too.
  const std::size_t side = std::max<std::size_t>(std::lround(64 * std::cbrt(scale)), 2) * 64 - 4;
  const auto product = std::make_shared<ResidentGemm>(engine, kind, side, plain_fma);
  return {[product] { return product->run(); }, [product] { return product->check(); }};
}

}  // namespace

TuningBenchmark make_plain_gemm_benchmark(const Engine& engine, TypeKind kind, double scale) {
  return make_gemm_benchmark(engine, kind, scale, true);
}

TuningBenchmark make_tensor_gemm_benchmark(const Engine& engine, TypeKind kind, double scale) {
  return make_gemm_benchmark(engine, kind, scale, false);
}

}  // namespace clfit::ops
