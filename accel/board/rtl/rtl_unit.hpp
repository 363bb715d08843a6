// A circuit on the board's bus and memory.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "accel/board/rtl/axi_memory_port.hpp"
#include "accel/board/rtl/circuit.hpp"
#include "accel/board/unit.hpp"

namespace clfit::accel {

/// It tells from the scheduler's accesses which starts are under way. A circuit without an interrupt port
/// seems to interrupt while there are any, so that it is polled.
class RtlUnit final : public Unit {
 public:
  /// `first_interface` is the one with the control register.
  RtlUnit(std::unique_ptr<Circuit> circuit, std::size_t first_interface, const UnitSetup& setup);

  void begin_read(std::uint32_t offset) override;
  void begin_write(std::uint32_t offset, std::uint32_t word) override;
  void hold_in_reset(bool held) override;
  void lower_clock() override { circuit_->set_clock(false); }
  void raise_clock(std::uint64_t cycle) override;
  [[nodiscard]] bool is_timed() const override { return true; }

 private:
  /// What the access that is under way means.
  enum class Access : std::uint8_t { other, control_read, second_control_read, control_write };

  /// Chooses the interface, and returns the offset in it.
  std::uint32_t begin_access(std::uint32_t offset, Access access);
  void end_access();
  void check_protocol(bool is_done_held);
  void follow_done_signal(bool interrupt);
  void note_done();
  void note_acknowledgement();

  std::unique_ptr<Circuit> circuit_;
  const TableKernel& kernel_;
  bool is_chained_;
  std::vector<ControlMaster> masters_;
  std::vector<AxiMemoryPort> memory_ports_;

  ControlMaster* master_ = nullptr;
  Access access_ = Access::other;
  std::uint32_t command_ = 0;
  bool in_reset_ = false;
  bool is_protocol_checked_ = false;
  std::uint32_t open_start_count_ = 0;  ///< The starts whose ends the scheduler has not acknowledged.
  bool is_oldest_done_ = false;
  bool was_done_signal_high_ = false;
  std::uint32_t cycles_since_acknowledgement_ = 0;
  std::uint32_t quiet_cycles_ = 0;
};

}  // namespace clfit::accel
