// Random test data whose sums are exact in any order.
#pragma once

#include <random>
#include <vector>

namespace clfit::test {

/// Whole numbers from 1 to 99.
inline std::vector<float> random_whole_floats(std::size_t size, unsigned seed = 1) {
  std::minstd_rand random(seed);
  std::vector<float> numbers(size);
  for (float& number : numbers) number = static_cast<float>(1 + random() % 99);
  return numbers;
}

inline std::vector<float> times(std::vector<float> numbers, float factor) {
  for (float& number : numbers) number *= factor;
  return numbers;
}

}  // namespace clfit::test
