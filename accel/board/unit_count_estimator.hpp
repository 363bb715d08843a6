// Estimates how long a board's launches would take with other numbers of units.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "accel/board/activity.hpp"
#include "firmware/unit_table.hpp"

namespace clfit::accel {

/// It replays each launch in a model with two things to queue for, the scheduler and the memory channel. The
/// model's times are those that the board measured.
///
/// A pipelined unit hides some of its stalls, so they do not tell how long a start would take alone. To learn
/// that, the board gives a sample of the starts priority at the channel.
class UnitCountEstimator {
 public:
  struct Start {
    double cycles;
    double stall_cycles;
    double memory_cycles;  ///< For how long it used the channel.
  };

  /// The board has no time between packets, so one begins where the last has ended.
  void begin_packet(std::uint64_t cycle);
  /// `awake_cycles` counts the cycles in which the scheduler has not waited for an interrupt.
  void note_register_write(std::size_t unit, bool starts, std::uint64_t cycle, std::uint64_t awake_cycles);
  void note_finished_start(std::size_t unit, const Start& start, std::uint64_t cycle);
  /// The launch counts for that kernel. A chained unit does not wait for the scheduler between two starts.
  void note_launch_finished(const std::string& kernel_name, bool is_chained, std::uint64_t cycle);

  /// Whether the unit's present start, or else its next, is one of the sample. Only one unit's is.
  [[nodiscard]] bool is_sampled(std::size_t unit) const { return launch_.sampled_unit == unit; }

  [[nodiscard]] std::vector<UnitCountEstimate> estimates() const;

 private:
  struct Launch {
    std::uint64_t first_cycle = 0;
    std::optional<std::uint64_t> first_write_cycle;
    std::uint64_t last_finish_cycle = 0;
    std::array<std::optional<std::uint64_t>, firmware::max_units> unit_first_write_cycle;
    std::uint32_t started_units = 0;  ///< A bit for each.
    std::uint64_t setup_cycles = 0;   ///< For all the units' first starts.
    std::uint64_t restart_cycles = 0;
    std::uint64_t restart_count = 0;
    std::uint64_t awake_cycles_at_start = 0;
    std::vector<Start> starts;
    std::optional<std::size_t> sampled_unit;
    std::vector<Start> sample;
  };

  struct Totals {
    std::array<double, firmware::max_units> cycles{};
    /// How long each thing alone would hold up the most units, by UnitLimit.
    std::array<double, 4> bounds{};
    std::size_t most_starts = 0;  ///< Of one launch.
  };

  Launch launch_;
  std::map<std::string, Totals> totals_;
};

}  // namespace clfit::accel
