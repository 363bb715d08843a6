// Which commands the program has ordered, and which it knows to have finished: vector clocks.
#pragma once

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

class QueueOrder;

/// A command and all that must finish before it, without those known to be finished.
class Clock {
 public:
  /// Whether `stamp` is finished, or is before this.
  [[nodiscard]] bool covers(const Stamp& stamp) const;
  [[nodiscard]] bool covers(const Clock& other) const;
  void add(const Stamp& stamp);
  void add(const Clock& other);
  /// Records that the host has learned that all of these commands are complete.
  void mark_finished() const;
  /// Returns a user event that these commands wait for and that has not been set, if there is one.
  [[nodiscard]] std::optional<Stamp> awaited_user_event() const;
  [[nodiscard]] bool waits_for_user_event() const { return awaited_user_event().has_value(); }
  /// Whether one of these commands is in a queue that has not been flushed since, other than `own`.
  [[nodiscard]] bool has_unflushed_command(const QueueOrder& own) const;

 private:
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
  Stamp append(Clock& clock, Fence fence);
  [[nodiscard]] const Clock& all() const { return all_; }
  /// Records that all its commands so far have been sent to the device.
  void flush();
  [[nodiscard]] bool has_lane(const std::shared_ptr<Lane>& lane) const;

 private:
  Clock all_;
  Clock last_barrier_;
  std::vector<std::shared_ptr<Lane>> lanes_;
  std::size_t shared_count_ = 0;
};

}  // namespace clfit::layer
