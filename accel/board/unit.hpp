// What a simulated board needs of a compute unit, however that is simulated.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>

#include "accel/board/unit_memory.hpp"
#include "accel/table/table.hpp"

namespace clfit::accel {

/// What a unit shows after each call. One that wraps another copies it.
struct UnitOutputs {
  bool in_access = false;       ///< An access to a control register has begun, and not ended.
  std::uint32_t word_read = 0;  ///< The result of the last read that has ended.
  bool interrupt = false;
  bool busy = false;        ///< It spent the last cycle on a start.
  bool needs_clock = true;  ///< If not, the board may leave cycles out until the next access or reset.
  std::uint64_t finished_start_count = 0;  ///< A start that is ended by a reset does not count.
};

/// A compute unit with an HLS control interface. It reaches data memory through the UnitMemory that it was
/// made with, which also notes its faults. Any call may throw, which ends the simulation.
class Unit {
 public:
  virtual ~Unit() = default;

  /// Each begins an access to a control register. Offsets count from the unit's address, as in the table.
  virtual void begin_read(std::uint32_t offset) = 0;
  virtual void begin_write(std::uint32_t offset, std::uint32_t word) = 0;

  /// A reset is held for two cycles at least. It drops the unit's starts and its memory traffic.
  virtual void hold_in_reset(bool held) = 0;

  /// A cycle is a call of lower_clock(), at which a circuit's inputs settle, and then one of raise_clock().
  virtual void lower_clock() {}
  virtual void raise_clock(std::uint64_t cycle) = 0;

  /// Whether its cycles and its traffic are those of real logic, so that a report may advise on them.
  [[nodiscard]] virtual bool is_timed() const { return false; }

  [[nodiscard]] const UnitOutputs& outputs() const { return outputs_; }

 protected:
  UnitOutputs outputs_;
};

/// The references outlive the unit.
struct UnitSetup {
  const TableKernel& kernel;
  std::size_t kernel_index;  ///< Its place among the table's kernels.
  std::string name;          ///< Such as "unit2_vector_add".
  UnitMemory& memory;
};

using MakeUnit = std::function<std::unique_ptr<Unit>(const UnitSetup&)>;

/// A record of the units' signals.
class Waveform {
 public:
  virtual ~Waveform() = default;

  /// No unit may be made after the first sample.
  virtual void sample(std::uint64_t picoseconds) = 0;
  /// Gives the file its name. No sample may follow.
  virtual void commit() = 0;
};

}  // namespace clfit::accel
