#include "bench/sparse_matrices.hpp"

#include <algorithm>
#include <cmath>
#include <functional>
#include <numeric>
#include <random>

#include "base/arithmetic.hpp"
#include "base/host/parallel.hpp"

namespace clfit::bench {
namespace {

constexpr std::size_t band_rows = 1U << 14U;

/// `add_row` appends a row's columns. Bands of rows are made side by side, each from a seed of its own.
CsrPattern square_pattern(
    std::string name, std::size_t rows,
    const std::function<void(std::size_t row, std::mt19937_64&, std::vector<std::int32_t>&)>& add_row) {
  CsrPattern pattern{std::move(name), rows, std::vector<std::int32_t>(rows + 1)};
  std::vector<std::vector<std::int32_t>> bands(divide_up(rows, band_rows));
  parallel_for(bands.size(), [&](std::size_t band) {
    std::mt19937_64 random(band);
    std::vector<std::int32_t>& columns = bands[band];
    for (std::size_t row = band * band_rows; row < std::min(rows, (band + 1) * band_rows); ++row) {
      const auto first = std::ssize(columns);
      add_row(row, random, columns);
      std::sort(columns.begin() + first, columns.end());
      columns.erase(std::unique(columns.begin() + first, columns.end()), columns.end());
      pattern.row_offsets[row + 1] = static_cast<std::int32_t>(std::ssize(columns) - first);
    }
  });
  std::partial_sum(pattern.row_offsets.begin(), pattern.row_offsets.end(), pattern.row_offsets.begin());
  pattern.column_indices.reserve(pattern.row_offsets.back());
  for (const std::vector<std::int32_t>& band : bands)
    pattern.column_indices.insert(pattern.column_indices.end(), band.begin(), band.end());
  return pattern;
}

CsrPattern scattered_pattern(std::string name, std::size_t rows,
                             std::size_t (*row_length)(std::mt19937_64&)) {
  return square_pattern(std::move(name), rows,
                        [=](std::size_t, std::mt19937_64& random, std::vector<std::int32_t>& columns) {
                          for (std::size_t left = row_length(random); left > 0; --left)
                            columns.push_back(static_cast<std::int32_t>(random() % rows));
                        });
}

}  // namespace

CsrPattern stencil_pattern(std::size_t rows) {
  const int side = static_cast<int>(std::lround(std::cbrt(static_cast<double>(rows))));
  return square_pattern("stencil", std::size_t{1} * side * side * side,
                        [side](std::size_t row, std::mt19937_64&, std::vector<std::int32_t>& columns) {
                          const auto point = static_cast<int>(row);
                          for (int neighbour = 0; neighbour < 27; ++neighbour) {
                            const int x = point % side + neighbour % 3 - 1;
                            const int y = point / side % side + neighbour / 3 % 3 - 1;
                            const int z = point / side / side + neighbour / 9 - 1;
                            if (std::min({x, y, z}) >= 0 && std::max({x, y, z}) < side)
                              columns.push_back((z * side + y) * side + x);
                          }
                        });
}

CsrPattern power_law_pattern(std::size_t rows) {
  return scattered_pattern("power-law", rows, [](std::mt19937_64& random) {
    const double lomax = std::pow(1 - std::uniform_real_distribution<double>()(random), -1 / 1.3) - 1;
    return static_cast<std::size_t>(std::min(1 + 4 * lomax, 200000.0));
  });
}

CsrPattern uniform_pattern(std::size_t rows) {
  return scattered_pattern("uniform", rows, [](std::mt19937_64& /*random*/) { return std::size_t{16}; });
}

template <class Value>
std::vector<Value> random_values(std::size_t count, unsigned seed) {
  constexpr std::size_t block_values = 1U << 20U;
  std::vector<Value> values(count);
  parallel_for(divide_up(count, block_values), [&](std::size_t block) {
    std::mt19937_64 random(block << 8U | seed);
    for (std::size_t at = block * block_values; at < std::min(count, (block + 1) * block_values); ++at) {
      values[at] = static_cast<Value>(static_cast<std::int64_t>(random())) * Value(0x1p-63);
    }
  });
  return values;
}

template <class Value>
double SparseCase<Value>::error_of(const std::vector<Value>& y) const {
  using Wide = std::conditional_t<std::is_same_v<Value, float>, double, long double>;
  std::vector<Wide> differences(divide_up(pattern.rows(), band_rows));
  std::vector<Wide> sizes(differences.size());
  parallel_for(sizes.size(), [&](std::size_t band) {
    Wide difference = 0;
    Wide size = 0;
    for (std::size_t at = band * band_rows * vectors;
         at < std::min(y.size(), (band + 1) * band_rows * vectors); ++at) {
      const std::size_t row = at / vectors;
      Wide exact = 0;
      for (std::int32_t entry = pattern.row_offsets[row]; entry < pattern.row_offsets[row + 1]; ++entry) {
        exact += Wide{values[entry]} * x[pattern.column_indices[entry] * vectors + (at - row * vectors)];
      }
      difference += (y[at] - exact) * (y[at] - exact);
      size += exact * exact;
    }
    differences[band] = difference;
    sizes[band] = size;
  });
  const Wide difference = std::accumulate(differences.begin(), differences.end(), Wide{0});
  return difference == 0 ? 0
                         : static_cast<double>(
                               std::sqrt(difference / std::accumulate(sizes.begin(), sizes.end(), Wide{0})));
}

template std::vector<float> random_values(std::size_t, unsigned);
template std::vector<double> random_values(std::size_t, unsigned);
template struct SparseCase<float>;
template struct SparseCase<double>;

}  // namespace clfit::bench
