// Decides which device runs which piece. It has no threads and no clock.
#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <optional>
#include <set>
#include <vector>

namespace clfit::exec {

/// Gives pieces out on demand, in the order of their numbers, so a faster device gets more of them.
class PieceScheduler {
 public:
  /// `weights` has one entry for each piece. No piece is available until it is offered.
  PieceScheduler(std::size_t device_count, std::vector<std::uint64_t> weights);

  void offer(std::size_t piece);
  /// Keeps one piece back for a device that is starting, until it has asked for one or has left. Otherwise
  /// the first device to build its kernels could take all of a short job, and a faulty device would go
  /// unnoticed.
  void expect(std::size_t device) { devices_[device].is_expected = true; }
  /// The device's next piece, if one is available. A device that is still busy asks ahead to overlap its
  /// transfers. It then gets a piece only within its share of what is left, going by its share of what has
  /// been finished.
  std::optional<std::size_t> assign(std::size_t device);
  /// The device has finished the oldest of its pieces.
  void finish(std::size_t device);
  /// The device has dropped its unfinished pieces, so they are available again.
  void take_back(std::size_t device);

  [[nodiscard]] bool has_available() const { return !available_.empty(); }
  [[nodiscard]] std::optional<std::size_t> oldest_piece(std::size_t device) const;

 private:
  struct DeviceStats {
    std::deque<std::size_t> assigned_pieces;
    double finished_weight = 0;
    bool is_expected = false;
  };

  [[nodiscard]] double weight_of(std::size_t piece) const { return static_cast<double>(weights_[piece]); }
  [[nodiscard]] bool may_take_ahead(const DeviceStats& device, std::size_t piece) const;

  std::vector<DeviceStats> devices_;
  std::vector<std::uint64_t> weights_;
  std::set<std::size_t> available_;
  double unfinished_weight_ = 0;
};

}  // namespace clfit::exec
