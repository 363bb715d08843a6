// Devices of invented speeds play out a job in simulated time.
#include "run/dealer.hpp"

#include <algorithm>
#include <limits>
#include <numeric>

#include "support/property.hpp"

namespace clfit::test {
namespace {

constexpr double forever = std::numeric_limits<double>::max();

struct PlayedDevice {
  double weight_per_second = 1;
  /// It hangs in the piece that it is running then.
  double hangs_at = forever;
  std::deque<std::size_t> hand;
  double busy_until = 0;
};

/// As run/cutting.cpp tapers them.
std::vector<std::uint64_t> tapered_weights(std::size_t device_count) {
  std::vector<std::uint64_t> weights(7 * device_count, 64);
  for (const std::uint64_t weight : {16, 4}) weights.insert(weights.end(), 3 * device_count, weight);
  weights.insert(weights.end(), 4 * device_count, 1);
  return weights;
}

/// Returns when the last piece had its first result. Each device takes up to three pieces, as its pipeline
/// would.
double play(std::vector<PlayedDevice> devices, const std::vector<std::uint64_t>& weights) {
  std::vector<run::Dealer::Member> members;
  for (std::size_t index = 0; index < devices.size(); ++index) members.push_back({std::to_string(index), 1});
  run::Dealer dealer(members, weights, false);
  for (std::size_t piece = 0; piece < weights.size(); ++piece) dealer.offer(piece);
  std::vector<int> results(weights.size());
  const auto start_next = [&](PlayedDevice& device, double now) {
    const double end = now + static_cast<double>(weights[device.hand.front()]) / device.weight_per_second;
    device.busy_until = end < device.hangs_at ? end : forever;
  };
  for (double now = 0; now < 1e4; now += 0.25) {
    for (std::size_t index = 0; index < devices.size(); ++index) {
      PlayedDevice& device = devices[index];
      if (!device.hand.empty() && device.busy_until <= now + 1e-9) {
        if (dealer.finish(index, now, 0)) ++results[device.hand.front()];
        device.hand.pop_front();
        if (!device.hand.empty()) start_next(device, now);
      }
      while (device.hand.size() < 3) {
        const auto deal = dealer.deal(index, now);
        if (!deal) break;
        device.hand.push_back(deal->piece);
        if (device.hand.size() == 1) start_next(device, now);
      }
    }
    if (std::count(results.begin(), results.end(), 1) == std::ssize(results)) return now;
  }
  return forever;
}

double total_of(const std::vector<std::uint64_t>& weights) {
  return std::accumulate(weights.begin(), weights.end(), 0.);
}

TEST(Dealer, EqualDevicesEndTogether) {
  for (const std::size_t count : {2, 3, 8}) {
    const auto weights = tapered_weights(count);
    EXPECT_LT(play(std::vector<PlayedDevice>(count), weights),
              1.03 * total_of(weights) / static_cast<double>(count));
  }
}

TEST(Dealer, SlowDevicesNeverCostTheFastestFivePercent) {
  check_property(30, [] {
    std::vector<PlayedDevice> devices(draw(2U, 4U));
    for (PlayedDevice& device : devices) device.weight_per_second = 1.0 / (draw(2, 4) << draw(0, 12));
    devices[draw(0UL, devices.size() - 1)].weight_per_second = 1;
    const auto weights = tapered_weights(devices.size());
    RC_ASSERT(play(devices, weights) < 1.05 * total_of(weights));
  });
}

TEST(Dealer, AnotherRunsThePiecesOfADeviceThatHangs) {
  const auto weights = tapered_weights(2);
  for (const double hangs_at : {0, 3, 100, 450})
    EXPECT_LT(play({{1, hangs_at}, {1}}, weights), 1.05 * total_of(weights)) << hangs_at;
}

TEST(Dealer, TellsAJobBoundByKernelsFromOneBoundByTransfers) {
  for (const std::uint64_t piece_bytes : {10'000'000, 1'000'000'000}) {
    run::Dealer dealer({{"card"}, {"host", 0, true}}, {1, 1, 1}, false);
    std::vector<bool> verdicts;
    // The first piece includes compiling, and the second ends too soon to tell.
    for (const double now : {5.0, 5.02, 5.1}) {
      dealer.offer(verdicts.size());
      dealer.deal(0, verdicts.size() < 2 ? 5.0 * static_cast<double>(verdicts.size()) : 5.02);
      dealer.finish(0, now, piece_bytes);
      verdicts.push_back(dealer.is_bound_by_kernels());
    }
    EXPECT_EQ(verdicts, (std::vector{false, false, piece_bytes == 10'000'000}));
  }
}

TEST(Dealer, ADismissedDevicesPiecesGoBackAndItsLateResultsDoNotCount) {
  run::Dealer dealer({{"a"}, {"b"}}, {1}, true);
  dealer.offer(0);
  EXPECT_TRUE(dealer.deal(0, 0).has_value());
  dealer.dismiss(0);
  EXPECT_FALSE(dealer.deal(0, 1).has_value());
  EXPECT_TRUE(dealer.deal(1, 1).has_value());
  EXPECT_FALSE(dealer.finish(0, 2, 0));
  EXPECT_TRUE(dealer.finish(1, 2, 0));
}

}  // namespace
}  // namespace clfit::test
