// The compute units of units/, as Verilator compiled them. No other file sees Verilator.
#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <utility>

#include "accel/table/table.hpp"

namespace clfit::accel {

/// Data memory, and the address at which the units see it.
struct UnitMemory {
  std::span<std::byte> bytes;
  std::uint64_t address;
};

/// One compute unit, with what its two AXI4-Lite interfaces connect to: the scheduler's bus, and a port of
/// its own to data memory, which answers in the next cycle. On both, the board is always ready. An access
/// outside data memory has no effect, reads as 0 and is noted as a fault.
class SimulatedUnit {
 public:
  virtual ~SimulatedUnit() = default;

  /// Each begins an access to a control register, which goes on while in_access().
  void begin_read(std::uint16_t offset);
  void begin_write(std::uint16_t offset, std::uint32_t word);
  [[nodiscard]] bool in_access() const { return in_access_; }
  [[nodiscard]] std::uint32_t word_read() const { return word_read_; }

  void hold_in_reset(bool held);

  /// Whether a clock cycle could change anything.
  [[nodiscard]] bool needs_clock() const { return needs_clock_; }
  /// A cycle is a call of settle(), which lowers the clock and applies the inputs, and one of raise_clock().
  virtual void settle() = 0;
  virtual void raise_clock(const UnitMemory& memory) = 0;

  [[nodiscard]] bool interrupt() const { return interrupt_; }
  [[nodiscard]] bool busy() const { return busy_; }
  bool take_fault() { return std::exchange(faulted_, false); }

 protected:
  /// What the next settle() applies to the ports of units/compute_unit.v.
  struct Inputs {
    bool reset = false;
    bool s_awvalid = false;
    bool s_wvalid = false;
    bool s_arvalid = false;
    std::uint16_t s_address = 0;
    std::uint32_t s_wdata = 0;
    bool m_bvalid = false;
    bool m_rvalid = false;
    std::uint32_t m_rdata = 0;
  };

  std::byte* word_at(const UnitMemory& memory, std::uint64_t address);

  Inputs inputs_;
  bool interrupt_ = false;
  bool busy_ = false;
  bool needs_clock_ = true;
  bool in_access_ = false;
  bool faulted_ = false;
  std::uint32_t word_read_ = 0;
  // A write's address and data may come in different cycles.
  std::optional<std::uint64_t> write_address_;
  std::optional<std::pair<std::uint32_t, std::uint8_t>> write_data_and_strobes_;
};

/// The circuits of one board, and their waveform.
class Circuits {
 public:
  /// No waveform is written if `waveform_path` is empty.
  explicit Circuits(const std::filesystem::path& waveform_path);
  ~Circuits();

  /// Adds a unit, which lives as long as this object. Refuses a kernel for which there is no Verilog.
  SimulatedUnit& add(const TableKernel& kernel, const std::string& instance_name);

  [[nodiscard]] bool records_waveform() const { return records_waveform_; }
  /// No unit may be added after the first sample.
  void sample_waveform(std::uint64_t picoseconds);
  void commit_waveform();

 private:
  struct State;
  std::unique_ptr<State> state_;
  bool records_waveform_;
};

}  // namespace clfit::accel
