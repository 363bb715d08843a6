// Gives the test's process two CPU devices, and one kernel for its tests to share.
#pragma once

#include <gmock/gmock.h>

#include <cstdlib>
#include <vector>

#include "clfit/clfit.hpp"

namespace clfit::test {

/// The least size of a slice follows the number of cores, so that is fixed too.
inline const bool has_two_cpus =
    setenv("POCL_DEVICES", "pthread pthread", 1) == 0 && setenv("POCL_MAX_PTHREAD_COUNT", "2", 1) == 0;

/// One engine for each way in which a job can be run: on the caller's thread, with copies, with a timeout,
/// and on two devices.
inline std::vector<EngineOptions> each_way_to_run(EngineOptions options = {}) {
  options.device = "cpu";
  std::vector<EngineOptions> ways(4, options);
  ways[1].transfer = Transfer::copy;
  ways[2].timeout_seconds = 60;
  ways[3].device = "cpu,cpu";
  return ways;
}

/// Sets to[i] = from[i] + 1 wherever i is a multiple of `every`.
inline Kernel raise_kernel(const Engine& engine) {
  return {engine,
          "kernel void k(global const int* from, global int* to, int every) {"
          "  size_t i = get_global_id(0); if (i % every == 0) to[i] = from[i] + 1; }"};
}

inline constexpr std::size_t raised_items = 16384;
inline const Range raised_range{.global = {raised_items}, .local = {64}};

/// Runs a job, and returns whether its result is right.
inline bool raises_rightly(const Engine& engine) {
  const std::vector<int> from(raised_items, 7);
  std::vector<int> to(raised_items, -1);
  raise_kernel(engine).run(raised_range, in(from, ids::x), out(to, ids::x), 1);
  return to == std::vector<int>(raised_items, 8);
}

}  // namespace clfit::test
