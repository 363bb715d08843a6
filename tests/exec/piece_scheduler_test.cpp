#include "exec/schedule/piece_scheduler.hpp"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <deque>
#include <numeric>

namespace clfit::test {
namespace {

using exec::PieceScheduler;

/// As a job for two devices is cut: sixteen pieces, of which the last ones are cut again and again.
std::vector<std::uint64_t> shrinking_weights() {
  std::vector<std::uint64_t> weights(14, 64);
  for (const auto& [count, weight] : {std::pair{6, 16}, {6, 4}, {8, 1}})
    weights.insert(weights.end(), count, weight);
  return weights;
}

PieceScheduler with_all_offered(std::size_t device_count, const std::vector<std::uint64_t>& weights) {
  PieceScheduler scheduler(device_count, weights);
  for (std::size_t piece = 0; piece < weights.size(); ++piece) scheduler.offer(piece);
  return scheduler;
}

/// Runs a job on devices of these speeds, each of which asks for up to three pieces at once. Returns how many
/// times as fast that is as a device of speed 1.
double simulated_speedup(const std::vector<double>& speeds) {
  const std::vector<std::uint64_t> weights = shrinking_weights();
  PieceScheduler scheduler = with_all_offered(speeds.size(), weights);
  std::vector<std::deque<double>> ends(speeds.size());
  std::vector<int> runs(weights.size());
  for (double now = 0;;) {
    for (std::size_t depth = 1; depth <= 3; ++depth) {
      for (std::size_t device = 0; device < speeds.size(); ++device) {
        const auto piece = ends[device].size() < depth ? scheduler.assign(device) : std::nullopt;
        if (!piece) continue;
        ++runs[*piece];
        ends[device].push_back((ends[device].empty() ? now : ends[device].back()) +
                               static_cast<double>(weights[*piece]) / speeds[device]);
      }
    }
    const auto next = std::ranges::min_element(
        ends, {}, [](const std::deque<double>& own) { return own.empty() ? 1e99 : own.front(); });
    if (next->empty()) {
      EXPECT_THAT(runs, testing::Each(1));
      return std::accumulate(weights.begin(), weights.end(), 0.0) / now;
    }
    now = next->front();
    next->pop_front();
    scheduler.finish(next - ends.begin());
  }
}

TEST(PieceScheduler, EqualDevicesFinishTogether) { EXPECT_GT(simulated_speedup({1, 1}), 1.95); }

TEST(PieceScheduler, ADeviceThatIsUpToFourTimesSlowerStillHelps) {
  for (const double speed : {0.25, 0.3, 0.4, 0.5, 0.7, 0.9})
    EXPECT_GT(simulated_speedup({1, speed}), 1 + speed / 2) << speed;
}

TEST(PieceScheduler, ALoneDeviceMayAskAheadForEveryPiece) {
  PieceScheduler scheduler = with_all_offered(2, {5, 5, 5});
  for (const std::size_t piece : {0, 1, 2}) EXPECT_EQ(scheduler.assign(0), piece);
  EXPECT_EQ(scheduler.assign(0), std::nullopt);
}

TEST(PieceScheduler, APieceIsKeptBackForADeviceThatIsStartingUntilItLeaves) {
  PieceScheduler scheduler = with_all_offered(2, {5, 5});
  scheduler.expect(1);
  EXPECT_EQ(scheduler.assign(0), 0U);
  scheduler.finish(0);
  EXPECT_EQ(scheduler.assign(0), std::nullopt);
  scheduler.take_back(1);
  EXPECT_EQ(scheduler.assign(0), 1U);
}

TEST(PieceScheduler, TheUnfinishedPiecesOfAFailedDeviceGoToAnother) {
  PieceScheduler scheduler = with_all_offered(2, {5, 5});
  EXPECT_EQ(scheduler.assign(0), 0U);
  EXPECT_EQ(scheduler.assign(0), 1U);
  scheduler.finish(0);
  EXPECT_EQ(scheduler.assign(1), std::nullopt);
  scheduler.take_back(0);
  EXPECT_EQ(scheduler.assign(1), 1U);
  EXPECT_FALSE(scheduler.has_available());
}

}  // namespace
}  // namespace clfit::test
