#include "run/dealer.hpp"

#include <algorithm>
#include <limits>
#include <utility>

namespace clfit::run {
namespace {

constexpr double never = std::numeric_limits<double>::infinity();
/// A device gets this many small pieces whatever its speed seems to be.
constexpr std::size_t trial_pieces = 3;
/// Of copying to fresh host memory and back, on one core.
constexpr double copied_bytes_per_second = 3e9;

}  // namespace

Dealer::Dealer(const std::vector<Member>& members, std::vector<std::uint64_t> weights, bool always_isolates)
    : weights_(std::move(weights)), always_isolates_(always_isolates), is_finished_(weights_.size()) {
  for (const Member& member : members)
    players_.push_back({.member = member, .is_dismissed = member.starts_dismissed});
}

void Dealer::offer(std::size_t piece) {
  undealt_.insert(piece);
  unfinished_weight_ += weight_of(piece);
}

bool Dealer::has_one_player() const {
  return std::count_if(players_.begin(), players_.end(),
                       [](const Player& player) { return !player.is_dismissed; }) == 1;
}

double Dealer::hand_weight(const Player& player) const {
  double weight = 0;
  for (const Deal& held : player.hand) weight += weight_of(held.piece);
  return weight;
}

double Dealer::rate_of(const Player& player, double now) const {
  if (player.finished_pieces == 0 || player.is_dismissed) return 0;
  const double measured = player.measured_weight / player.measured_seconds;
  if (player.hand.empty() || now <= player.since_seconds) return measured;
  return std::min(measured, hand_weight(player) / (now - player.since_seconds));
}

bool Dealer::is_starting_twin(const Player& player, const Player& other, double now) {
  // Twins compile for the same time, but often one after the other.
  return &other != &player && !other.is_dismissed && other.finished_pieces == 0 &&
         other.member.name == player.member.name && other.member.strength == player.member.strength &&
         (player.finished_pieces == 0 || now < 2 * player.first_finish_seconds + 0.1);
}

bool Dealer::should_take(const Player& player, double own_weight, std::size_t piece, double now) const {
  const double rate = rate_of(player, now);
  double others_rate = 0;
  double others_soonest_end = never;
  for (const Player& other : players_) {
    const double other_rate = rate_of(other, now);
    if (&other == &player || other_rate == 0) continue;
    others_rate += other_rate;
    const double free_at = other.hand.empty() ? now : other.since_seconds + hand_weight(other) / other_rate;
    others_soonest_end = std::min(others_soonest_end, std::max(free_at, now) + weight_of(piece) / other_rate);
  }
  if (others_rate == 0 || (own_weight == 0 && now + weight_of(piece) / rate <= others_soonest_end))
    return true;
  // A piece that waits in a hand is lost to the others, so that takes a margin.
  const double margin = own_weight == 0 ? 1 : 2;
  return margin * (own_weight + weight_of(piece)) / rate <= (unfinished_weight_ - own_weight) / others_rate;
}

std::optional<std::size_t> Dealer::undealt_for(const Player& player, double now) const {
  if (undealt_.empty()) return std::nullopt;
  if (has_one_player()) return *undealt_.begin();
  // The lightest pieces are last.
  if (player.finished_pieces == 0)
    return player.hand.empty() ? std::optional(*undealt_.rbegin()) : std::nullopt;
  const auto awaited = std::count_if(players_.begin(), players_.end(), [&](const Player& other) {
    return other.hand.empty() && is_starting_twin(player, other, now);
  });
  if (std::ssize(undealt_) <= awaited) return std::nullopt;
  const double own_weight = hand_weight(player);
  if (should_take(player, own_weight, *undealt_.begin(), now)) return *undealt_.begin();
  // Light pieces are kept for the end, unless the device is too slow for the heavy ones.
  if (!player.hand.empty()) return std::nullopt;

  constexpr std::size_t most_candidates = 256;
  std::optional<std::size_t> heaviest;
  auto candidate = undealt_.rbegin();
  for (std::size_t tried = 0; tried < most_candidates && candidate != undealt_.rend(); ++tried, ++candidate) {
    if ((!heaviest || weights_[*candidate] > weights_[*heaviest]) && should_take(player, 0, *candidate, now))
      heaviest = *candidate;
  }
  if (!heaviest && player.finished_pieces < trial_pieces) return *undealt_.rbegin();
  return heaviest;
}

std::optional<std::size_t> Dealer::late_piece_for(const Player& player, double now) const {
  // When each piece should be done by the quickest that holds it.
  std::vector<std::pair<std::size_t, double>> ends;
  for (const Player& other : players_) {
    const double rate = rate_of(other, now);
    double weight = 0;
    for (const Deal& held : other.hand) {
      weight += weight_of(held.piece);
      double end = rate > 0 ? other.since_seconds + weight / rate : never;
      const bool is_overdue = rate > 0 && rate < other.measured_weight / other.measured_seconds / 2;
      if (is_overdue) end = never;
      if (held.is_direct || is_finished_[held.piece] || is_starting_twin(player, other, now)) end = 0;
      const auto known = std::find_if(ends.begin(), ends.end(),
                                      [&](const auto& entry) { return entry.first == held.piece; });
      if (known == ends.end()) {
        ends.emplace_back(held.piece, end);
      } else {
        known->second = std::min(known->second, end);
      }
    }
  }
  const double rate = rate_of(player, now);
  std::optional<std::size_t> latest;
  double latest_end = 0;
  for (const auto& [piece, end] : ends) {
    // Running a piece twice costs the host something, so the gain must be clear.
    const bool gains = end == never || (rate > 0 && now + 1.5 * weight_of(piece) / rate < end);
    if (!gains || end < latest_end) continue;
    latest = piece;
    latest_end = end;
  }
  return latest;
}

bool Dealer::deserves_direct(const Player& player, double now) const {
  if (always_isolates_) return false;
  if (has_one_player()) return true;
  return player.gains_by_direct && std::none_of(players_.begin(), players_.end(), [&](const Player& other) {
           if (other.is_dismissed) return false;
           if (other.finished_pieces == 0) return other.member.strength > player.member.strength;
           return rate_of(other, now) > 2 * rate_of(player, now);
         });
}

std::optional<Dealer::Deal> Dealer::deal(std::size_t device, double now) {
  Player& player = players_[device];
  if (player.is_dismissed) return std::nullopt;
  Deal dealt;
  if (const auto piece = undealt_for(player, now)) {
    undealt_.erase(*piece);
    dealt = {*piece, deserves_direct(player, now)};
  } else if (const auto late =
                 player.hand.empty() && undealt_.empty() ? late_piece_for(player, now) : std::nullopt) {
    dealt = {*late, false};
  } else {
    return std::nullopt;
  }
  if (player.hand.empty()) player.since_seconds = now;
  player.hand.push_back(dealt);
  return dealt;
}

bool Dealer::finish(std::size_t device, double now, std::uint64_t moved_bytes) {
  Player& player = players_[device];
  if (player.hand.empty()) return false;
  const std::size_t piece = player.hand.front().piece;
  player.hand.pop_front();
  const double seconds = std::max(now - std::exchange(player.since_seconds, now), 1e-7);
  if (player.finished_pieces == 0) player.first_finish_seconds = now;
  if (++player.finished_pieces == 2)
    player.measured_weight = player.measured_bytes = player.measured_seconds = 0;
  player.measured_weight += weight_of(piece);
  player.measured_bytes += static_cast<double>(moved_bytes);
  player.measured_seconds += seconds;
  // A device that is busy computing stays isolated, which costs it little.
  player.gains_by_direct |= static_cast<double>(moved_bytes) / copied_bytes_per_second > 0.02 * seconds;
  if (is_finished_[piece]) return false;
  is_finished_[piece] = true;
  unfinished_weight_ -= weight_of(piece);
  return true;
}

void Dealer::give_back(std::size_t device) {
  for (const Deal& dropped : std::exchange(players_[device].hand, {})) {
    const bool is_held = std::any_of(players_.begin(), players_.end(), [&](const Player& other) {
      return std::any_of(other.hand.begin(), other.hand.end(),
                         [&](const Deal& held) { return held.piece == dropped.piece; });
    });
    if (!is_held && !is_finished_[dropped.piece]) undealt_.insert(dropped.piece);
  }
}

void Dealer::dismiss(std::size_t device) {
  give_back(device);
  players_[device].is_dismissed = true;
}

bool Dealer::is_bound_by_kernels() const {
  constexpr double least_seconds = 0.05;
  double bytes_per_second = 0;
  for (const Player& player : players_) {
    if (player.is_dismissed) continue;
    if (player.finished_pieces < 2 || player.measured_seconds < least_seconds) return false;
    bytes_per_second += player.measured_bytes / player.measured_seconds;
  }
  return bytes_per_second < copied_bytes_per_second;
}

std::optional<std::size_t> Dealer::oldest_piece(std::size_t device) const {
  const std::deque<Deal>& hand = players_[device].hand;
  return hand.empty() ? std::nullopt : std::optional(hand.front().piece);
}

}  // namespace clfit::run
