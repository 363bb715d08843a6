// A unit's ports, told apart by their names and directions.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace clfit::accel {

/// A port of a running model. One that the model lacks has no bits, and is not set.
struct Signal {
  std::byte* place = nullptr;  ///< Its value, lowest byte first, in 1, 2, 4 or 8 bytes or whole words.
  std::uint32_t bits = 0;
  bool is_input = false;

  [[nodiscard]] bool is_high(bool if_absent = false) const {
    return bits == 0 ? if_absent : *place != std::byte{};
  }
  /// This and set() reach the lowest 64 bits.
  [[nodiscard]] std::uint64_t get(std::uint64_t if_absent = 0) const {
    if (bits == 0) return if_absent;
    std::uint64_t value = 0;
    std::memcpy(&value, place, low_bytes());
    return value;
  }
  void set(std::uint64_t value) const {
    if (bits == 0) return;
    if (bits < 64) value &= (std::uint64_t{1} << bits) - 1;
    if (bits <= 8) {
      *place = static_cast<std::byte>(value);
    } else {
      std::memcpy(place, &value, low_bytes());
    }
  }

 private:
  [[nodiscard]] std::size_t low_bytes() const { return bits >= 64 ? 8 : (bits + 7) / 8; }
};

using Signals = std::map<std::string, Signal, std::less<>>;

/// The signals of an AXI4 or AXI4-Lite interface that the board uses.
struct AxiSignals {
  std::string name;
  Signal awvalid, awready, awaddr, awid, awlen, awsize, awburst;
  Signal wvalid, wready, wdata, wstrb, wlast;
  Signal bvalid, bready, bid, bresp;
  Signal arvalid, arready, araddr, arid, arlen, arsize, arburst;
  Signal rvalid, rready, rdata, rid, rresp, rlast;
};

struct UnitPorts {
  struct Reset {
    Signal signal;
    bool is_active_low;
  };

  std::vector<Signal> clocks;
  std::vector<Reset> resets;
  Signal clock_enable;
  Signal interrupt;
  std::vector<AxiSignals> control_interfaces;
  std::vector<AxiSignals> memory_ports;
};

/// Refuses a module with an input that the board has nothing for, or without what a unit must have.
UnitPorts identify_ports(const Signals& signals, std::string_view module_name);

/// Refuses a Verilog module with the finding "bad-rtl".
[[noreturn]] void refuse_rtl(std::string_view module_name, std::string_view cause, std::string fix);

}  // namespace clfit::accel
