// Decides which device runs which piece. It has no threads and no clock: its caller tells it the time.
#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <optional>
#include <set>
#include <string>
#include <vector>

namespace clfit::run {

/// A device gets a piece only if it should finish it before the others would finish everything. One that runs
/// out of pieces also runs those that another is too slow with, and the first result counts.
class Dealer {
 public:
  struct Member {
    std::string name;
    std::uint64_t strength = 0;
    bool starts_dismissed = false;
  };

  struct Deal {
    std::size_t piece = 0;
    /// The device may use the caller's memory, so it is waited for, and nobody else runs the piece.
    bool is_direct = false;
  };

  /// Times are in seconds, from about when this is made. `weights` has one for each piece. With
  /// `always_isolates`, no deal is direct.
  Dealer(const std::vector<Member>& members, std::vector<std::uint64_t> weights, bool always_isolates);

  /// Makes a piece available.
  void offer(std::size_t piece);
  std::optional<Deal> deal(std::size_t device, double now);
  /// Of the device's oldest piece, which moved so many bytes. Returns whether it is the first result.
  bool finish(std::size_t device, double now, std::uint64_t moved_bytes);
  /// The device drops its pieces, and may get more.
  void give_back(std::size_t device);
  /// Likewise, but it gets no more unless it is admitted.
  void dismiss(std::size_t device);
  void admit(std::size_t device) { players_[device].is_dismissed = false; }

  [[nodiscard]] bool has_undealt() const { return !undealt_.empty(); }
  /// Whether the devices have worked for a while, at a rate of transfers that keeps few of the host's cores
  /// busy.
  [[nodiscard]] bool is_bound_by_kernels() const;
  [[nodiscard]] std::optional<std::size_t> oldest_piece(std::size_t device) const;

 private:
  struct Player {
    Member member;
    std::deque<Deal> hand;
    double since_seconds = 0;  ///< When it began on the first piece in its hand.
    std::size_t finished_pieces = 0;
    double first_finish_seconds = 0;
    /// Without its first piece, once it has finished another: that one paid for compiling.
    double measured_weight = 0;
    double measured_bytes = 0;
    double measured_seconds = 0;
    bool gains_by_direct = false;
    bool is_dismissed = false;
  };

  [[nodiscard]] double weight_of(std::size_t piece) const { return static_cast<double>(weights_[piece]); }
  [[nodiscard]] bool has_one_player() const;
  [[nodiscard]] double hand_weight(const Player& player) const;
  /// In weight a second; zero if not known. It falls while a piece is overdue.
  [[nodiscard]] double rate_of(const Player& player, double now) const;
  /// Whether `other` is like `player` and still has time for its first piece.
  [[nodiscard]] static bool is_starting_twin(const Player& player, const Player& other, double now);
  [[nodiscard]] bool should_take(const Player& player, double own_weight, std::size_t piece,
                                 double now) const;
  [[nodiscard]] bool deserves_direct(const Player& player, double now) const;
  [[nodiscard]] std::optional<std::size_t> undealt_for(const Player& player, double now) const;
  [[nodiscard]] std::optional<std::size_t> late_piece_for(const Player& player, double now) const;

  std::vector<Player> players_;
  std::vector<std::uint64_t> weights_;
  bool always_isolates_;
  std::set<std::size_t> undealt_;
  std::vector<bool> is_finished_;
  double unfinished_weight_ = 0;
};

}  // namespace clfit::run
