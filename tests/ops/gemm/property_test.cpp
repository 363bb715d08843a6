#include <cstring>
#include <optional>
#include <set>

#include "support/cut_again.hpp"
#include "support/dense_check.hpp"
#include "support/effort.hpp"
#include "support/pretend.hpp"
#include "support/property.hpp"

namespace clfit::test {
namespace {

/// A matrix in a random layout, on the host or on the device.
template <class Real>
struct PlacedDense {
  PlacedDense(std::size_t rows, std::size_t columns, bool transposed, bool poisoned)
      : host(transposed ? columns : rows, transposed ? rows : columns,
             draw(0, 1) == 0 ? Layout::row_major : Layout::column_major, draw(0U, 1U) * draw(1U, 4U)),
        on_device(draw(0, 3) == 0) {
    if (!poisoned) host = host.randomised(draw(0U, 1000U));
  }

  [[nodiscard]] std::size_t device_bytes() const {
    return on_device ? host.elements.size() * sizeof(Real) + 4096 : 0;
  }
  /// A view of a fresh copy.
  DenseView<Real> place(const Engine& engine) {
    copy = host.elements;
    device.reset();
    if (on_device) device.emplace(engine, copy);
    return on_device ? DenseView<Real>(*device, host.shape) : DenseView<Real>(copy, host.shape);
  }
  [[nodiscard]] std::vector<Real> read() const { return on_device ? device->read() : copy; }

  Dense<Real> host;
  bool on_device;
  std::vector<Real> copy;
  std::optional<DeviceArray<Real>> device;
};

/// Mostly a few tiles on every side; sometimes empty, thin, or small and deep.
std::array<std::size_t, 3> draw_gemm_sides() {
  const unsigned most = is_simulated() ? 80 : 190;
  std::array<std::size_t, 3> sides{draw(60U, most), draw(60U, most), draw(75U, most)};
  const int kind = draw(0, 7);
  if (kind == 0) sides.at(draw(0U, 2U)) = draw(0U, 1U);
  if (kind == 1) sides.at(draw(0U, 2U)) = draw(1U, 9U);
  if (kind == 2) sides = {draw(1U, 4U), draw(1U, 9U), draw(300U, 100 * most)};
  if (kind == 3) sides = {draw(16U, 20U), draw(16U, 20U), draw(1030U, 15 * most)};
  return sides;
}

template <class Real>
void check_dense_products(DeviceType shaped_for, bool plain_fma, const std::string& packing_kernel) {
  // It holds the context, and so the programs, for all the cases.
  const Engine base;
  std::set<std::string> seen;
  check_property(is_simulated() ? 6 : 48, [&] {
    const auto [rows, columns, depth] = draw_gemm_sides();
    const GemmOptions<Real> options{.alpha = draw(0, 1) == 0 ? Real(1) : Real(-0.7),
                                    .beta = draw(0, 1) == 0 ? Real(0) : Real(0.3),
                                    .transpose_a = draw(0, 1) == 0,
                                    .transpose_b = draw(0, 1) == 0,
                                    .plain_fma = plain_fma};
    PlacedDense<Real> a(rows, depth, options.transpose_a, false);
    PlacedDense<Real> b(depth, columns, options.transpose_b, false);
    PlacedDense<Real> c(rows, columns, false, options.beta == 0);
    const EngineOptions limits{
        .memory_bytes =
            (draw(16000U, 32000U) << draw(0U, 6U)) + a.device_bytes() + b.device_bytes() + c.device_bytes(),
        .max_alloc_bytes = std::max<std::size_t>(
            {draw(8000U, 16000U) << draw(0U, 6U), a.device_bytes(), b.device_bytes(), c.device_bytes()}),
        .transfer = draw(0, 1) == 0 ? Transfer::copy : Transfer::automatic};
    const Engine engine(base.queue(), limits);
    choose_kernels_as_for(engine, shaped_for);

    const Report report = gemm(engine, a.place(engine), b.place(engine), c.place(engine), options);
    const std::vector<Real> result = c.read();
    RC_ASSERT(report.kernel + ": " + first_wrong_element(a.host, b.host, c.host, result, options) ==
              report.kernel + ": ");
    RC_ASSERT(report.peak_device_bytes <= limits.memory_bytes && report.warnings.empty());
    seen.insert(report.kernel.substr(0, report.kernel.find_first_of(" -")) +
                (report.slices > 1 ? ", sliced" : ""));
    if (is_simulated() || result.empty()) return;
    gemm(engine, a.place(engine), b.place(engine), c.place(engine), options);
    const bool has_same_bits = std::memcmp(result.data(), c.read().data(), result.size() * sizeof(Real)) == 0;
    RC_ASSERT(has_same_bits);
    if (a.on_device || b.on_device || c.on_device) return;
    const bool fitted = assert_same_bits_when_cut_again(base, limits, result, [&](const Engine& other) {
      choose_kernels_as_for(other, shaped_for);
      gemm(other, a.place(other), b.place(other), c.place(other), options);
      return c.read();
    });
    if (fitted) seen.insert("cut again");
  });
  EXPECT_TRUE(seen.contains(packing_kernel));
  if (!is_simulated()) {
    EXPECT_TRUE(seen.contains(packing_kernel + ", sliced") && seen.contains("direct") &&
                seen.contains("direct, sliced") && seen.contains("cut again"));
  }
}

TEST(DenseProducts, MatchTheReferenceInF32OnCpus) {
  check_dense_products<float>(DeviceType::cpu, true, "cpu");
}
TEST(DenseProducts, MatchTheReferenceInF64OnCpus) {
  check_dense_products<double>(DeviceType::cpu, true, "cpu");
}
TEST(DenseProducts, MatchTheReferenceInF32OnGpus) {
  check_dense_products<float>(DeviceType::gpu, true, "tiled");
}
TEST(DenseProducts, MatchTheReferenceInF64OnGpus) {
  check_dense_products<double>(DeviceType::gpu, true, "tiled");
}

TEST(TensorCoreProducts, MatchTheReference) {
  if (ops::Tuning::of(device_state(Engine())).target().architecture != "sm_90")
    GTEST_SKIP() << "it needs a Hopper GPU";
  check_dense_products<float>(DeviceType::gpu, false, "tensor");
  check_dense_products<double>(DeviceType::gpu, false, "tensor");
}

}  // namespace
}  // namespace clfit::test
