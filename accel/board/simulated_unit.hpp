// One compute unit with what its two AXI4-Lite interfaces connect to: the scheduler's bus, and memory.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <utility>

#include "accel/board/circuits.hpp"

namespace clfit::accel {

/// Each unit has a port of its own to data memory, which answers in the next cycle. An access outside data
/// memory has no effect, reads as 0 and is noted as a fault.
class SimulatedUnit {
 public:
  SimulatedUnit(Circuit& circuit, std::span<std::byte> data, std::uint64_t data_address)
      : circuit_(&circuit), data_(data), data_address_(data_address) {}

  /// Each begins an access to a control register, which goes on while in_access().
  void begin_read(std::uint16_t offset);
  void begin_write(std::uint16_t offset, std::uint32_t word);
  [[nodiscard]] bool in_access() const { return in_access_; }
  [[nodiscard]] std::uint32_t word_read() const { return word_read_; }

  void hold_in_reset(bool held);

  /// Whether a clock cycle could change anything.
  [[nodiscard]] bool needs_clock() const { return needs_clock_; }
  /// A cycle is a call of settle() followed by one of raise_clock().
  void settle() { circuit_->settle(inputs_, outputs_); }
  void raise_clock();

  [[nodiscard]] bool interrupt() const { return outputs_.irq; }
  [[nodiscard]] bool busy() const { return outputs_.busy; }
  bool take_fault() { return std::exchange(faulted_, false); }

 private:
  void follow_control_access();
  void serve_memory();
  std::byte* word_at(std::uint64_t address);

  Circuit* circuit_;
  std::span<std::byte> data_;
  std::uint64_t data_address_;
  UnitInputs inputs_;
  UnitOutputs outputs_;
  bool needs_clock_ = true;
  bool in_access_ = false;
  bool faulted_ = false;
  std::uint32_t word_read_ = 0;
  // A write's address and data may come in different cycles.
  std::optional<std::uint64_t> write_address_;
  std::optional<std::pair<std::uint32_t, std::uint8_t>> write_data_and_strobes_;
};

}  // namespace clfit::accel
