// One running copy of a Verilated model.
#pragma once

#include <memory>
#include <string>

#include "accel/board/rtl/design.hpp"
#include "accel/board/rtl/ports.hpp"
#include "accel/board/rtl/verilator.hpp"

namespace clfit::accel {

/// An object that a loaded library made, with that library's function to destroy it.
using LibraryObject = std::unique_ptr<void, void (*)(void*)>;

class Circuit {
 public:
  /// `vcd` may be null. The design, the context and the VCD must outlive the circuit. It refuses ports that
  /// are not those of a unit, and ROMs whose files cannot be read.
  Circuit(const Design& design, const LoadedLibrary& model, void* context, const std::string& name,
          void* vcd);

  [[nodiscard]] const UnitPorts& ports() const { return ports_; }
  /// The top module's own ap_done, if it has one.
  [[nodiscard]] const Signal& done() const { return done_; }

  /// Also lets the inputs settle.
  void set_clock(bool high) {
    for (const Signal& clock : ports_.clocks) clock.set(high ? 1 : 0);
    if (const char* message = evaluate_(model_.get())) fail_with(message);
  }

  /// Changes the reset, and runs as many cycles as an HLS tool's registers on that line need. They take none
  /// of the board's time.
  void set_reset(bool held);

 private:
  [[noreturn]] void fail_with(const char* message) const;

  const Design& design_;
  const char* (*evaluate_)(void*);
  LibraryObject model_;
  UnitPorts ports_;
  Signal done_;
};

/// The bus's side of an AXI4-Lite control interface, which makes one access at a time.
class ControlMaster {
 public:
  explicit ControlMaster(const AxiSignals& axi);

  void begin_read(std::uint32_t offset);
  void begin_write(std::uint32_t offset, std::uint32_t word);
  /// Call the first just before the clock rises, and the second just after.
  void sample();
  void drive() const;

  [[nodiscard]] bool in_access() const { return in_access_; }
  [[nodiscard]] std::uint32_t word_read() const { return word_read_; }

 private:
  const AxiSignals& axi_;
  bool in_access_ = false;
  bool awvalid_ = false;
  bool wvalid_ = false;
  bool arvalid_ = false;
  std::uint32_t word_read_ = 0;
};

}  // namespace clfit::accel
