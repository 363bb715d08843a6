// The compute units of units/, as Verilator compiled them. No other file sees Verilator.
#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <string>

namespace clfit::accel {

/// The ports of units/compute_unit.v that ever change. On both AXI4-Lite interfaces the board is always
/// ready.
struct UnitInputs {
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

struct UnitOutputs {
  bool irq = false;
  bool busy = false;
  bool ap_idle = false;
  bool s_awready = false;
  bool s_wready = false;
  bool s_bvalid = false;
  bool s_arready = false;
  bool s_rvalid = false;
  std::uint32_t s_rdata = 0;
  bool m_awvalid = false;
  bool m_wvalid = false;
  bool m_arvalid = false;
  std::uint8_t m_wstrb = 0;
  std::uint32_t m_wdata = 0;
  std::uint64_t m_awaddr = 0;
  std::uint64_t m_araddr = 0;
};

class Circuit {
 public:
  virtual ~Circuit() = default;
  /// Lowers the clock and applies `inputs`. The outputs are then those that the next edge sees.
  virtual void settle(const UnitInputs& inputs, UnitOutputs& outputs) = 0;
  virtual void raise_clock() = 0;
};

/// The circuits of one board, and their waveform.
class Circuits {
 public:
  /// No waveform is written if `waveform_path` is empty.
  explicit Circuits(const std::filesystem::path& waveform_path);
  ~Circuits();

  /// Adds a unit, which lives as long as this object. Refuses a kernel for which there is no Verilog.
  Circuit& add(const std::string& kernel_name, bool chained, const std::string& instance_name);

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
