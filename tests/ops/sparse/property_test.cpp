#include <cmath>
#include <cstring>
#include <limits>
#include <optional>

#include "ops/sparse/formats/converted_matrix.hpp"
#include "ops/sparse/product.hpp"
#include "support/cut_again.hpp"
#include "support/effort.hpp"
#include "support/pretend.hpp"
#include "support/property.hpp"
#include "support/random_csr.hpp"

namespace clfit::test {
namespace {

using Exact = std::complex<long double>;

template <class Value>
std::vector<Value> random_values(std::size_t count, unsigned seed) {
  std::mt19937 random(seed);
  std::uniform_real_distribution<decltype(std::abs(Value()))> uniform(-1, 1);
  std::vector<Value> values(count);
  for (Value& value : values) {
    value = uniform(random);
    if constexpr (!std::is_floating_point_v<Value>) value.imag(uniform(random));
  }
  return values;
}

/// A dense block with gaps, which hold NaN: a read or a write of one shows in the result.
template <class Value>
struct Block {
  Block(std::size_t rows, std::size_t vectors, bool poisoned)
      : shape{rows, vectors, draw(0, 1) == 0 ? Layout::row_major : Layout::column_major},
        on_device(draw(0, 3) == 0) {
    const bool by_rows = shape.layout == Layout::row_major;
    shape.leading_dimension = std::max<std::size_t>((by_rows ? vectors : rows) + draw(0U, 2U) / 2, 1);
    elements.assign((by_rows ? rows : vectors) * shape.leading_dimension,
                    std::numeric_limits<float>::quiet_NaN());
    const auto values = random_values<Value>(poisoned ? 0 : rows * vectors, draw(0U, 1000U));
    for (std::size_t index = 0; index < values.size(); ++index)
      elements[place(index / vectors, index % vectors)] = values[index];
  }

  [[nodiscard]] std::size_t place(std::size_t row, std::size_t vector) const {
    const std::size_t leading = shape.leading_dimension;
    return shape.layout == Layout::row_major ? row * leading + vector : vector * leading + row;
  }
  [[nodiscard]] std::size_t device_bytes() const {
    return on_device ? elements.size() * sizeof(Value) + 4096 : 0;
  }

  DenseShape shape;
  bool on_device;
  std::vector<Value> elements;
};

template <class Value, class Pattern>
void assert_is_product(const Pattern& pattern, const std::vector<Value>& values,
                       const Scaling<Value>& scaling, const Block<Value>& x, const Block<Value>& old_y,
                       std::vector<Value> y) {
  using Real = decltype(std::abs(Value()));
  for (std::size_t row = 0; row < pattern.rows; ++row) {
    for (std::size_t vector = 0; vector < x.shape.columns; ++vector) {
      Value& computed = y[old_y.place(row, vector)];
      Exact exact = scaling.beta == Value(0)
                        ? Exact()
                        : Exact(scaling.beta) * Exact(old_y.elements[old_y.place(row, vector)]);
      long double magnitude = std::abs(exact);
      for (auto entry = pattern.row_offsets[row]; entry < pattern.row_offsets[row + 1]; ++entry) {
        const Exact term = Exact(scaling.alpha) * Exact(values[entry]) *
                           Exact(x.elements[x.place(pattern.column_indices[entry], vector)]);
        exact += term;
        magnitude += std::abs(term.real()) + std::abs(term.imag());
      }
      // Rounding errors of n terms grow like the square root of n.
      const long double roundings =
          6 + std::sqrt(static_cast<long double>(pattern.row_offsets[row + 1] - pattern.row_offsets[row]));
      if (!(std::abs(Exact(computed) - exact) <=
            roundings * std::numeric_limits<Real>::epsilon() * magnitude)) {
        RC_FAIL("wrong in row " + std::to_string(row) + " of vector " + std::to_string(vector));
      }
      computed = std::numeric_limits<Real>::quiet_NaN();
    }
  }
  RC_ASSERT(std::all_of(y.begin(), y.end(), [](Value value) { return std::isnan(std::real(value)); }));
}

template <class Value, class Offset, class Column>
void check_products(DeviceType shaped_for, SparseFormat format = SparseFormat::csr) {
  const unsigned size = is_simulated() ? 1 : 4;
  // It holds the context, and so the programs, for all the cases.
  const Engine base;
  int converted_count = 0;
  int cut_again_count = 0;
  check_property(is_simulated() ? 8 : 60, [&] {
    const RandomPattern<Offset, Column> pattern(draw(0U, 100 * size), draw(0U, 500 * size),
                                                draw(0U, 6000 * size), draw(0U, 100000U));
    const auto values = random_values<Value>(pattern.column_indices.size(), 1);
    const std::size_t vectors = format != SparseFormat::csr || draw(0, 2) > 0 ? 1 : draw(0U, 3 * size);
    const auto factors = random_values<Value>(2, draw(0U, 1000U));
    const Scaling<Value> scaling{factors[0], draw(0, 1) == 0 ? Value(0) : factors[1]};
    const Block<Value> x(pattern.columns, vectors, false);
    const Block<Value> old_y(pattern.rows, vectors, scaling.beta == Value(0));

    const std::uint64_t alignment_bytes = base.device().limits.alignment_bytes;
    // A converted matrix needs memory for all of x and a whole block.
    const unsigned least_shift = format == SparseFormat::csr ? 0 : 5;
    const EngineOptions options{
        .memory_bytes = ((alignment_bytes * draw(32U, 63U)) << draw(least_shift, 8U)) + x.device_bytes() +
                        old_y.device_bytes(),
        .max_alloc_bytes = std::max({(alignment_bytes * draw(8U, 15U)) << draw(least_shift, 8U),
                                     x.device_bytes(), old_y.device_bytes()}),
        .transfer = draw(0, 1) == 0 ? Transfer::copy : Transfer::automatic};
    const Engine engine(base.queue(), options);
    choose_kernels_as_for(engine, shaped_for);
    const CsrView matrix{pattern.rows, pattern.columns, pattern.row_offsets, pattern.column_indices, values};
    const bool is_repeated = draw(0, 1) == 0;
    const auto product_on = [&](const Engine& owner) {
      const detail::CsrOperand operand = detail::csr_operand(matrix);
      auto made = ops::make_sparse_product(owner, operand, is_repeated);
      if (format == SparseFormat::sliced_ell)
        made->adopt(ops::to_sliced_ell(operand, unlimited, unlimited - 1));
      if (format == SparseFormat::column_blocks)
        made->adopt(ops::to_column_blocks(operand, ops::spare_slot_count + draw(20U, 90U), draw(1U, 5U)));
      return made;
    };
    const auto product = product_on(engine);

    std::optional<DeviceArray<Value>> device_x;
    if (x.on_device) device_x.emplace(engine, x.elements);
    const auto multiply = [&] {
      std::vector<Value> y = old_y.elements;
      std::optional<DeviceArray<Value>> device_y;
      if (old_y.on_device) device_y.emplace(engine, y);
      const Report report = ops::multiply_sparse(
          product, {{device_x ? detail::storage_of(*device_x) : detail::storage_of(x.elements), x.shape},
                    {device_y ? detail::storage_of(*device_y) : detail::storage_of(y), old_y.shape},
                    scaling.alpha,
                    scaling.beta});
      RC_ASSERT(report.peak_device_bytes <= options.memory_bytes);
      converted_count += report.kernel == "sliced ELL" || report.kernel == "column blocks" ? 1 : 0;
      return device_y ? device_y->read() : y;
    };
    const std::vector<Value> y = multiply();
    assert_is_product(pattern, values, scaling, x, old_y, y);
    const std::vector<Value> again = multiply();
    if (format == SparseFormat::column_blocks)
      return assert_is_product(pattern, values, scaling, x, old_y, again);
    const bool has_same_bits =
        y.empty() || std::memcmp(y.data(), again.data(), y.size() * sizeof(Value)) == 0;
    RC_ASSERT(has_same_bits);
    if (x.on_device || old_y.on_device || is_simulated()) return;
    cut_again_count += assert_same_bits_when_cut_again(base, options, y, [&](const Engine& other) {
      choose_kernels_as_for(other, shaped_for);
      std::vector<Value> result = old_y.elements;
      ops::multiply_sparse(product_on(other), {{detail::storage_of(x.elements), x.shape},
                                               {detail::storage_of(result), old_y.shape},
                                               scaling.alpha,
                                               scaling.beta});
      return result;
    });
  });
  EXPECT_EQ(cut_again_count > 10, format != SparseFormat::column_blocks && !is_simulated());
  EXPECT_EQ(converted_count > 3, format != SparseFormat::csr);
}

// Each pairing costs several kernel builds, so the types are spread over the two shapes.
TEST(SparseProducts, MatchTheReferenceInF32OnCpus) {
  check_products<float, std::int32_t, std::int32_t>(DeviceType::cpu);
}
TEST(SparseProducts, MatchTheReferenceInF32OnGpus) {
  check_products<float, std::uint32_t, std::int32_t>(DeviceType::gpu);
}
TEST(SparseProducts, MatchTheReferenceInF64WithWideOffsetsOnGpus) {
  check_products<double, std::int64_t, std::int32_t>(DeviceType::gpu);
}
TEST(SparseProducts, MatchTheReferenceInC64WithWideIndicesOnCpus) {
  check_products<std::complex<float>, std::uint64_t, std::int64_t>(DeviceType::cpu);
}
TEST(SparseProducts, MatchTheReferenceInC128WithWideIndicesOnGpus) {
  check_products<std::complex<double>, std::int64_t, std::uint64_t>(DeviceType::gpu);
}
TEST(SparseProducts, MatchTheReferenceInSlicedEll) {
  check_products<double, std::int64_t, std::int32_t>(DeviceType::gpu, SparseFormat::sliced_ell);
}
TEST(SparseProducts, MatchTheReferenceInColumnBlocks) {
  check_products<float, std::uint32_t, std::int32_t>(DeviceType::gpu, SparseFormat::column_blocks);
}

}  // namespace
}  // namespace clfit::test
