// The data of the two examples on strips.
#pragma once

#include <cstdint>
#include <cstdlib>
#include <numeric>
#include <random>
#include <vector>

/// 512 strips of different lengths, in records of four elements, with the sum of each.
struct RandomStrips {
  /// The program's argument, if it has one, is about how many MiB they hold in all.
  RandomStrips(int argc, char** argv) {
    const std::size_t mean_records = (argc > 1 ? std::strtoull(argv[1], nullptr, 10) : 8) * 128;
    std::minstd_rand random;
    for (std::vector<std::uint32_t>& strip : strips) {
      strip.resize(4 * (random() % (2 * mean_records + 1)));
      std::iota(strip.begin(), strip.end(), random());
      sums.push_back(std::accumulate(strip.begin(), strip.end(), std::uint64_t{0}));
      total_bytes += strip.size() * sizeof strip[0];
    }
  }

  std::vector<std::vector<std::uint32_t>> strips{512};
  std::vector<std::uint64_t> sums;
  std::size_t total_bytes = 0;
};
