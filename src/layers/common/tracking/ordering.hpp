// Which commands the program has ordered, and which it knows to have finished: vector clocks.
#pragma once

#include <algorithm>
#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

namespace clfit::layer {

/// Commands that run one after another: an in-order queue, a chain in an out-of-order one, or a user event.
struct Lane {
  std::uint64_t tip = 0;       ///< The position of its last command.
  std::uint64_t finished = 0;  ///< The host has been told that all up to here are complete.
  std::uint64_t flushed = 0;   ///< All up to here have been sent to the device.
  bool is_user_event = false;
};

/// Identifies one command by its lane and its position there.
struct Stamp {
  std::shared_ptr<Lane> lane;
  std::uint64_t position = 0;

  [[nodiscard]] bool is_finished() const { return position <= lane->finished; }
};

/// A command and all that must finish before it, without those known to be finished.
class Clock {
 public:
  /// Whether the command `stamp` has finished, or must finish before this clock's command starts.
  [[nodiscard]] bool covers(const Stamp& stamp) const {
    return stamp.is_finished() || std::ranges::any_of(stamps_, [&](const Stamp& own) {
             return own.lane == stamp.lane && own.position >= stamp.position;
           });
  }

  [[nodiscard]] bool covers(const Clock& other) const {
    return std::ranges::all_of(other.stamps_, [&](const Stamp& stamp) { return covers(stamp); });
  }
  void add(const Stamp& stamp) {
    if (stamp.is_finished()) return;
    for (Stamp& own : stamps_) {
      if (own.lane != stamp.lane) continue;
      own.position = std::max(own.position, stamp.position);
      return;
    }
    std::erase_if(stamps_, [](const Stamp& own) { return own.is_finished(); });
    stamps_.push_back(stamp);
  }

  void add(const Clock& other) {
    for (const Stamp& stamp : other.stamps_) add(stamp);
  }
  /// Records that the host has learned that all of these commands are complete.
  void mark_finished() const {
    for (const Stamp& stamp : stamps_) stamp.lane->finished = std::max(stamp.lane->finished, stamp.position);
  }
  /// Returns a user event that these commands wait for and that has not been set, if there is one.
  [[nodiscard]] std::optional<Stamp> awaited_user_event() const {
    for (const Stamp& stamp : stamps_) {
      if (stamp.lane->is_user_event && !stamp.is_finished()) return stamp;
    }
    return std::nullopt;
  }

  [[nodiscard]] bool waits_for_user_event() const { return awaited_user_event().has_value(); }

 private:
  friend class QueueOrder;
  std::vector<Stamp> stamps_;  ///< The latest command on each lane.
};

/// How a command stands to the others in an out-of-order queue.
enum class Fence {
  none,
  after_all,   ///< A marker without a wait list.
  before_all,  ///< A barrier with a wait list.
  full,        ///< A barrier without a wait list.
};

class QueueOrder {
 public:
  bool is_in_order = true;

  /// Adds a command. `clock` comes with its wait list, and leaves with all that it follows, and itself.
  Stamp append(Clock& clock, Fence fence) {
    // Past this many, chains share lanes. That invents an order, which can only hide a finding.
    constexpr std::size_t max_lanes = 32;
    clock.add(is_in_order || fence == Fence::after_all || fence == Fence::full ? all_ : last_barrier_);
    auto lane = std::ranges::find_if(lanes_, [&](const auto& own) { return clock.covers({own, own->tip}); });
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

  [[nodiscard]] const Clock& all() const { return all_; }
  /// Records that all its commands so far have been sent to the device.
  void flush() {
    for (const auto& lane : lanes_) lane->flushed = lane->tip;
  }
  /// Whether one of the commands of `clock` is in another queue, which has not been flushed since.
  [[nodiscard]] bool finds_unflushed_queue(const Clock& clock) const {
    return std::ranges::any_of(clock.stamps_, [&](const Stamp& stamp) {
      return !stamp.lane->is_user_event && !stamp.is_finished() && stamp.position > stamp.lane->flushed &&
             std::ranges::find(lanes_, stamp.lane) == lanes_.end();
    });
  }

 private:
  Clock all_;
  Clock last_barrier_;
  std::vector<std::shared_ptr<Lane>> lanes_;
  std::size_t shared_count_ = 0;
};

}  // namespace clfit::layer
