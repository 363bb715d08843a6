#include "bench/results.hpp"

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <stdexcept>
#include <thread>

namespace clfit::bench {

void Results::add(Row row) {
  if (!(row.error <= row.error_limit)) {
    throw std::runtime_error(
        fmt::format("clfit gave a wrong result for {}: its error is {:.1e}, and the limit {:.1e}.", row.name,
                    row.error, row.error_limit));
  }
  if (rows_.empty() || rows_.back().device != row.device) {
    fmt::print("{}\n{:<44} {:<13} {:>12} {:>12} {:>8} {:>9}\n", row.device, "case", "peer", "clfit ms",
               "peer ms", "speedup", "error");
  }
  fmt::print("{:<44} {:<13} {:>12.4f} {:>12.4f} {:>7.2f}x {:>9.1e}  {}\n", row.name, row.peer,
             row.clfit_seconds * 1e3, row.peer_seconds * 1e3, row.peer_seconds / row.clfit_seconds, row.error,
             row.note);
  std::fflush(stdout);
  rows_.push_back(std::move(row));
}

std::string Results::json() const {
  auto rows = nlohmann::ordered_json::array();
  for (const Row& row : rows_) {
    rows.push_back({{"case", row.name},
                    {"device", row.device},
                    {"peer", row.peer},
                    {"clfit_seconds", row.clfit_seconds},
                    {"peer_seconds", row.peer_seconds},
                    {"error", row.error},
                    {"note", row.note}});
  }
  return nlohmann::ordered_json{{"rows", rows}}.dump(2, ' ', false,
                                                     nlohmann::json::error_handler_t::replace) +
         "\n";
}

double seconds_of(const std::function<void()>& work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

std::vector<double> median_seconds(std::span<const Timed> contestants, int runs_per_round, int rounds) {
  std::vector<std::vector<double>> samples(contestants.size());
  for (int round = 0; round < rounds; ++round) {
    for (std::size_t index = 0; index < contestants.size(); ++index) {
      // OpenMP's threads spin for a while after their work, and would slow the next contestant.
      std::this_thread::sleep_for(std::chrono::milliseconds(20));
      contestants[index]();
      for (int run = 0; run < runs_per_round; ++run) samples[index].push_back(contestants[index]());
    }
  }
  std::vector<double> medians;
  for (std::vector<double>& times : samples) {
    std::sort(times.begin(), times.end());
    medians.push_back(times[times.size() / 2]);
  }
  return medians;
}

}  // namespace clfit::bench
