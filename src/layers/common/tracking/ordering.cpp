#include "layers/common/tracking/ordering.hpp"

#include <algorithm>

namespace clfit::layer {

bool Clock::covers(const Stamp& stamp) const {
  return stamp.is_finished() || std::any_of(stamps_.begin(), stamps_.end(), [&](const Stamp& own) {
           return own.lane == stamp.lane && own.position >= stamp.position;
         });
}

bool Clock::covers(const Clock& other) const {
  return std::ranges::all_of(other.stamps_, [&](const Stamp& stamp) { return covers(stamp); });
}

void Clock::add(const Stamp& stamp) {
  if (stamp.is_finished()) return;
  for (Stamp& own : stamps_) {
    if (own.lane != stamp.lane) continue;
    own.position = std::max(own.position, stamp.position);
    return;
  }
  std::erase_if(stamps_, [](const Stamp& own) { return own.is_finished(); });
  stamps_.push_back(stamp);
}

void Clock::add(const Clock& other) {
  for (const Stamp& stamp : other.stamps_) add(stamp);
}

void Clock::mark_finished() const {
  for (const Stamp& stamp : stamps_) stamp.lane->finished = std::max(stamp.lane->finished, stamp.position);
}

std::optional<Stamp> Clock::awaited_user_event() const {
  for (const Stamp& stamp : stamps_) {
    if (stamp.lane->is_user_event && !stamp.is_finished()) return stamp;
  }
  return std::nullopt;
}

bool Clock::has_unflushed_command(const QueueOrder& own) const {
  return std::ranges::any_of(stamps_, [&](const Stamp& stamp) {
    return !stamp.lane->is_user_event && !stamp.is_finished() && stamp.position > stamp.lane->flushed &&
           !own.has_lane(stamp.lane);
  });
}

void QueueOrder::flush() {
  for (const auto& lane : lanes_) lane->flushed = lane->tip;
}

bool QueueOrder::has_lane(const std::shared_ptr<Lane>& lane) const {
  return std::ranges::find(lanes_, lane) != lanes_.end();
}

Stamp QueueOrder::append(Clock& clock, Fence fence) {
  // Past this many, chains share lanes. That invents an order, which can only hide a finding.
  constexpr std::size_t max_lanes = 32;
  clock.add(is_in_order || fence == Fence::after_all || fence == Fence::full ? all_ : last_barrier_);
  auto lane = std::find_if(lanes_.begin(), lanes_.end(), [&](const auto& own) {
    return clock.covers({own, own->tip});
  });
  if (lane == lanes_.end()) {
    lane = lanes_.size() < max_lanes
               ? lanes_.insert(lane, std::make_shared<Lane>())
               : lanes_.begin() + static_cast<std::ptrdiff_t>(shared_count_++ % max_lanes);
  }
  Stamp stamp{*lane, ++(*lane)->tip};
  clock.add(stamp);
  all_.add(clock);
  if (fence >= Fence::before_all) last_barrier_ = clock;
  return stamp;
}

}  // namespace clfit::layer
