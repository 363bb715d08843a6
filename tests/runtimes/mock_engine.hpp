// Engines on the runtimes that mock_runtimes.cpp plays.
#pragma once

#include <cstdlib>
#include <random>
#include <vector>

#include "clfit/engine.hpp"

namespace clfit::test {

/// The layer goes on playing `runtime` until the next call. An empty name leaves PoCL as it is.
inline Engine engine_on(const char* runtime, const EngineOptions& options = {}) {
  setenv("OPENCL_LAYERS", MOCK_RUNTIMES_LAYER, 1);
  setenv("MOCK_RUNTIME", runtime, 1);
  return Engine(options);
}

inline std::vector<int> random_ints(std::size_t count, unsigned seed) {
  std::mt19937 random(seed);
  std::vector<int> numbers(count);
  for (int& number : numbers) number = static_cast<int>(random() % 100'000) + 1;
  return numbers;
}

}  // namespace clfit::test
