// A simulated board: the RV32 build of the firmware on a processor, and Verilog compute units on its bus.
#pragma once

#include <array>
#include <cstdint>
#include <deque>
#include <filesystem>
#include <optional>
#include <span>
#include <vector>

#include "accel/board/activity.hpp"
#include "accel/board/board_memory.hpp"
#include "accel/board/circuits.hpp"
#include "accel/board/rv32_core.hpp"
#include "accel/board/simulated_unit.hpp"
#include "accel/board/timeline.hpp"
#include "accel/table.hpp"

namespace clfit::accel {

/// The firmware that the board runs: code and constants, as they lie in memory.
std::span<const std::byte> firmware_image();

/// Each is left out if its path is empty.
struct BoardFiles {
  std::filesystem::path memory;
  std::filesystem::path waveform;
  std::filesystem::path timeline;
};

/// All parts share one clock.
class Board final : private Rv32Core::MarginFill {
 public:
  /// What the interconnect adds to each of the processor's accesses, there and back.
  static constexpr std::uint32_t interconnect_cycles = 4;
  /// What memory and the board's own registers take. A unit takes as long as its handshake does.
  static constexpr std::uint32_t memory_cycles = 2;

  /// Returns when the firmware has started and the board is ready for a driver.
  Board(Table table, const BoardFiles& files);

  /// Runs until the board has no work, or for about `cycle_limit` cycles. False if it has none left.
  bool advance(std::uint64_t cycle_limit);

  [[nodiscard]] const Table& table() const { return table_; }
  [[nodiscard]] const BoardMemory& memory() const { return memory_; }
  [[nodiscard]] Activity activity() const;
  [[nodiscard]] bool driver_has_connected() const { return memory_.word(firmware::control::command) != 0; }

  /// Puts the waveform and the timeline in place. The board must not run on afterwards.
  void commit_files();

 private:
  using GroupId = std::array<std::uint32_t, 3>;

  struct Station {
    Station(const SimulatedUnit& its_unit, std::uint32_t its_address, const TableKernel& its_kernel)
        : unit(its_unit),
          address(its_address),
          span_bytes(firmware::low_word(its_kernel.register_span_bytes())),
          kernel(&its_kernel),
          activity{its_kernel.name} {}

    SimulatedUnit unit;
    std::uint32_t address;
    std::uint32_t span_bytes;
    const TableKernel* kernel;
    UnitActivity activity;
    std::optional<std::uint64_t> busy_since;
    GroupId written_group{};
    std::deque<GroupId> started_groups;
  };

  std::uint32_t read(std::uint32_t address) override;
  void write(std::uint32_t address, std::uint32_t word) override;
  void wait_for_interrupt() override;
  [[nodiscard]] std::uint64_t cycle() const override { return cycle_; }

  void add_stations();
  [[nodiscard]] bool has_work() const;
  [[nodiscard]] std::uint32_t interrupt_lines() const;
  Station& station_at(std::uint32_t address);
  void reset_units(std::uint32_t units);
  void pass_cycles(std::uint32_t count);
  void note_unit_write(Station& station, std::uint32_t offset, std::uint32_t word);
  void note_memory_write(std::uint32_t offset, std::uint32_t word);
  void note_busy(Station& station);

  Table table_;
  firmware::UnitTable packed_;
  Circuits circuits_;
  std::vector<Circuit*> unit_circuits_;
  std::optional<Timeline> timeline_;
  BoardMemory memory_;  ///< After all that can be refused, since it makes a file.
  std::vector<Station> stations_;
  Rv32Core core_;

  std::uint64_t cycle_ = 0;
  std::uint64_t next_tick_cycle_ = 0;
  std::uint64_t bus_access_count_ = 0;
  std::uint64_t packet_count_ = 0;
  std::uint64_t packet_first_cycle_ = 0;
  Activity at_start_;
};

}  // namespace clfit::accel
