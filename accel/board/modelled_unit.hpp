// A unit whose work is done by a function.
#pragma once

#include <cstdint>
#include <vector>

#include "accel/board/unit.hpp"

namespace clfit::accel {

/// The control interface of examples/accel/verilog/hls_control.sv, cycle for cycle, for the kernel's
/// protocol. With ap_ctrl_chain, the next start can wait in the registers, and begins when this one is done.
class ModelledUnit : public Unit {
 public:
  explicit ModelledUnit(const TableKernel& kernel);

  void begin_read(std::uint32_t offset) final;
  void begin_write(std::uint32_t offset, std::uint32_t word) final;
  void hold_in_reset(bool held) final;
  void raise_clock(std::uint64_t cycle) final;

 protected:
  /// Does all the work of one start, and returns for how many cycles the unit is then busy.
  virtual std::uint64_t run_start() = 0;

  /// What was last written at that offset, or 0.
  [[nodiscard]] std::uint32_t register_word(std::uint64_t offset) const;
  /// The value of a register of up to 64 bits.
  [[nodiscard]] std::uint64_t register_value(std::uint64_t offset, std::uint64_t bits) const;

 private:
  struct Access {
    std::uint32_t offset = 0;
    std::uint32_t word = 0;
    bool is_write = false;
    std::uint32_t cycles_left = 0;
  };

  /// All that a reset clears.
  struct Control {
    bool ap_start = false;
    bool running = false;
    bool done_held = false;
    bool global_enable = false;
    std::uint32_t enable = 0;
    std::uint32_t status = 0;
    std::uint64_t busy_cycles_left = 0;
  };

  [[nodiscard]] std::uint32_t read_now(bool ap_ready) const;
  void write_now();

  bool is_chained_;
  bool in_reset_ = false;
  Access access_;
  Control control_;
  std::vector<std::uint32_t> registers_;
};

}  // namespace clfit::accel
