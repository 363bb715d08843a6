#include "exec/schedule/piece_scheduler.hpp"

#include <algorithm>
#include <utility>

namespace clfit::exec {

PieceScheduler::PieceScheduler(std::size_t device_count, std::vector<std::uint64_t> weights)
    : devices_(device_count), weights_(std::move(weights)) {}

void PieceScheduler::offer(std::size_t piece) {
  available_.insert(piece);
  unfinished_weight_ += weight_of(piece);
}

bool PieceScheduler::may_take_ahead(const DeviceStats& device, std::size_t piece) const {
  double others_finished_weight = 0;
  bool are_others_busy = false;
  for (const DeviceStats& other : devices_) {
    if (&other == &device || (other.assigned_pieces.empty() && !other.is_expected)) continue;
    are_others_busy = true;
    others_finished_weight += other.finished_weight;
  }
  if (!are_others_busy) return true;
  double own_weight = weight_of(piece);
  for (const std::size_t assigned : device.assigned_pieces) own_weight += weight_of(assigned);
  return device.finished_weight > 0 && own_weight <= unfinished_weight_ * device.finished_weight /
                                                         (device.finished_weight + others_finished_weight);
}

std::optional<std::size_t> PieceScheduler::assign(std::size_t device) {
  DeviceStats& stats = devices_[device];
  const auto kept_back_count =
      stats.is_expected ? 0 : std::ranges::count(devices_, true, &DeviceStats::is_expected);
  if (std::ssize(available_) <= kept_back_count) return std::nullopt;
  stats.is_expected = false;
  const std::size_t piece = *available_.begin();
  if (!stats.assigned_pieces.empty() && !may_take_ahead(stats, piece)) return std::nullopt;
  available_.erase(piece);
  stats.assigned_pieces.push_back(piece);
  return piece;
}

void PieceScheduler::finish(std::size_t device) {
  DeviceStats& stats = devices_[device];
  const double weight = weight_of(stats.assigned_pieces.front());
  stats.assigned_pieces.pop_front();
  stats.finished_weight += weight;
  unfinished_weight_ -= weight;
}

void PieceScheduler::take_back(std::size_t device) {
  devices_[device].is_expected = false;
  for (const std::size_t piece : std::exchange(devices_[device].assigned_pieces, {}))
    available_.insert(piece);
}

std::optional<std::size_t> PieceScheduler::oldest_piece(std::size_t device) const {
  const std::deque<std::size_t>& pieces = devices_[device].assigned_pieces;
  return pieces.empty() ? std::nullopt : std::optional(pieces.front());
}

}  // namespace clfit::exec
