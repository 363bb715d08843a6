// A simulated board: the RV32 build of the firmware on a processor, and compute units on its bus.
#pragma once

#include <array>
#include <cstdint>
#include <deque>
#include <filesystem>
#include <memory>
#include <span>
#include <vector>

#include "accel/board/activity.hpp"
#include "accel/board/memory.hpp"
#include "accel/board/rv32_core.hpp"
#include "accel/board/unit.hpp"
#include "accel/board/unit_count_estimator.hpp"
#include "accel/table/table.hpp"

namespace clfit::accel {

class Timeline;

/// The firmware that the board runs: code and constants, as they lie in memory.
std::span<const std::byte> firmware_image();

/// It is told what the firmware does.
class BoardObserver {
 public:
  virtual ~BoardObserver() = default;

  /// Units are numbered in the table's order. The unit gets the word after this call.
  virtual void note_register_write(std::size_t unit_index, std::uint32_t offset, std::uint32_t word) = 0;
  virtual void note_packet_end(bool has_failed) = 0;
};

struct BoardOptions {
  /// A file whose path is empty is not written.
  std::filesystem::path memory_path;
  std::filesystem::path timeline_path;
  Waveform* waveform = nullptr;
  MemoryTiming memory_timing;
  BoardObserver* observer = nullptr;
};

/// The processor, the bus and the units all run on one clock.
class Board final : private Rv32Core::Peripherals {
 public:
  /// What the interconnect adds to each of the processor's accesses, there and back.
  static constexpr std::uint32_t interconnect_cycles = 4;
  /// What memory and the board's own registers take. A unit takes as long as its handshake does.
  static constexpr std::uint32_t memory_cycles = 2;

  /// Returns when the firmware has started and the board is ready for a driver. It calls `make_unit` for each
  /// unit, in the table's order, before it makes the memory's file.
  Board(HostUnitTable table, const MakeUnit& make_unit, const BoardOptions& options = {});
  ~Board() override;

  /// Runs until the board has no work, or for about `cycle_limit` cycles. Returns whether work is left.
  /// If it throws, it first commits the files, which then show what led to the failure.
  bool advance(std::uint64_t cycle_limit);

  [[nodiscard]] const HostUnitTable& table() const { return table_; }
  [[nodiscard]] const BoardMemory& memory() const { return memory_; }
  [[nodiscard]] Activity activity() const;
  [[nodiscard]] bool driver_has_connected() const { return memory_.word(firmware::control::command) != 0; }

  /// Finishes the waveform and the timeline, and gives them their final names. Later cycles are not recorded.
  void commit_files();

 private:
  using GroupId = std::array<std::uint32_t, 3>;

  struct AttachedUnit {
    std::unique_ptr<UnitMemory> memory;
    std::unique_ptr<Unit> unit;
    const UnitOutputs* outputs;
    std::uint32_t address;
    std::vector<ControlInterface> interfaces;
    const TableKernel* kernel;
    std::uint64_t start_count = 0;
    std::uint64_t busy_cycles = 0;
    std::uint64_t finished_start_count = 0;
    std::uint64_t busy_cycles_at_finish = 0;
    MemoryTraffic traffic_at_finish;
    GroupId written_group{};
    std::deque<GroupId> started_groups;
  };

  std::uint32_t read(std::uint32_t address) override;
  void write(std::uint32_t address, std::uint32_t word) override;
  void wait_for_interrupt() override;
  [[nodiscard]] std::uint64_t cycle() const override { return cycle_; }

  void attach_units(const MakeUnit& make_unit);
  [[nodiscard]] bool has_work() const;
  [[nodiscard]] std::uint32_t interrupt_lines() const;
  AttachedUnit& unit_at(std::uint32_t address);
  void finish_access(const AttachedUnit& attached, std::uint32_t address);
  void reset_units(std::uint32_t units);
  void pass_cycles(std::uint32_t count);
  void note_unit_write(AttachedUnit& attached, std::uint32_t offset, std::uint32_t word);
  void note_memory_write(std::uint32_t offset, std::uint32_t word);
  void note_finished_start(AttachedUnit& attached);

  HostUnitTable table_;
  firmware::LoadedTable packed_;
  Waveform* waveform_;
  BoardObserver* observer_;
  std::unique_ptr<Timeline> timeline_;
  BoardMemory memory_;
  MemoryChannel channel_;
  std::vector<AttachedUnit> units_;
  Rv32Core core_;

  std::uint64_t cycle_ = 0;
  std::uint64_t next_tick_cycle_ = 0;
  std::uint64_t bus_access_count_ = 0;
  std::uint64_t packet_count_ = 0;
  std::uint64_t packet_first_cycle_ = 0;
  bool has_packet_failed_ = false;
  std::uint64_t sleep_cycles_ = 0;
  UnitCountEstimator estimator_;
  /// The running launch's, once a timed unit has finished a start.
  const TableKernel* timed_kernel_ = nullptr;
  Activity at_start_;
};

}  // namespace clfit::accel
