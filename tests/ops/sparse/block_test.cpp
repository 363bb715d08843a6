// Wide blocks of vectors, for which a GPU has several kernels.
#include <cmath>
#include <limits>

#include "base/bytes.hpp"
#include "clfit/clfit.hpp"
#include "exec/engine_state.hpp"
#include "support/effort.hpp"
#include "support/pretend.hpp"
#include "support/random_csr.hpp"
#include "support/scenarios.hpp"

namespace clfit::test {
namespace {

class WideBlock : public testing::Test {
 protected:
  static constexpr std::size_t vectors = 32;

  static Engine engine_with(std::uint64_t memory_bytes) {
    Engine engine({.memory_bytes = memory_bytes});
    choose_kernels_as_for(engine, DeviceType::gpu);
    return engine;
  }

  [[nodiscard]] CsrView<float> matrix() const {
    return {pattern.rows, pattern.columns, pattern.row_offsets, pattern.column_indices, values};
  }

  /// The first `count` vectors of y, whose rows have `vectors` entries; the others must still be NaN.
  void expect_product(std::span<const float> y, std::size_t count) const {
    for (std::size_t at = 0; at < y.size(); ++at) {
      const std::size_t row = at / vectors;
      double exact = 0;
      double magnitude = 0;
      for (int entry = pattern.row_offsets[row]; entry < pattern.row_offsets[row + 1]; ++entry) {
        const double term = double{values[entry]} * x[pattern.column_indices[entry] * vectors + at % vectors];
        exact += term;
        magnitude += std::abs(term);
      }
      ASSERT_TRUE(at % vectors < count ? std::abs(y[at] - exact) <= 1e-6 * magnitude : std::isnan(y[at]))
          << at;
    }
  }

  [[nodiscard]] std::vector<float> poisoned_y() const {
    std::vector<float> y(pattern.rows * vectors, std::numeric_limits<float>::quiet_NaN());
    return y;
  }

  void draw_matrix(unsigned seed) {
    pattern = RandomPattern<>(150, 90, seed % 2 == 0 ? 700 : 0, seed);
    values = random_floats(pattern.column_indices.size(), seed);
  }

  RandomPattern<> pattern{0, 90, 0, 0};
  std::vector<float> values;
  const std::vector<float> x = random_floats(90 * vectors, 1);
};

TEST_F(WideBlock, MatchesTheReferenceWithAndWithoutLongRows) {
  for (const Engine& engine : {engine_with(0), engine_with(64_KiB)}) {
    for (unsigned seed = 0; seed < (is_simulated() ? 2 : 16); ++seed) {
      draw_matrix(seed);
      for (const std::size_t count : {8, 30, 32}) {
        SCOPED_TRACE(testing::Message() << "seed " << seed << ", " << count << " vectors");
        std::vector<float> y = poisoned_y();
        spmv(engine, matrix(), {x, {pattern.columns, count, Layout::row_major, vectors}},
             {y, {pattern.rows, count, Layout::row_major, vectors}});
        expect_product(y, count);
      }
    }
  }
}

TEST_F(WideBlock, MayStartAtAnyAddress) {
  draw_matrix(2);
  const Engine engine = engine_with(0);
  std::vector<float> shifted(1);
  shifted.insert(shifted.end(), x.begin(), x.end());
  const std::span odd_x = std::span(shifted).subspan(1);
  std::vector<float> y = poisoned_y();
  spmv(engine, matrix(), {odd_x, {pattern.columns, vectors}}, {y, {pattern.rows, vectors}});
  expect_product(y, vectors);

  const device::BufferHandle over_host(clCreateBuffer(
      device_state(engine).device.context(), CL_MEM_USE_HOST_PTR, odd_x.size_bytes(), odd_x.data(), nullptr));
  y = poisoned_y();
  spmv(engine, matrix(), {DeviceArray<float>(engine, over_host()), {pattern.columns, vectors}},
       {y, {pattern.rows, vectors}});
  expect_product(y, vectors);
}

}  // namespace
}  // namespace clfit::test
