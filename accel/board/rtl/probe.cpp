#include "accel/board/rtl/probe.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <vector>

#include "accel/board/memory.hpp"
#include "firmware/hls.hpp"

namespace clfit::accel {
namespace {

struct ProbedWord {
  std::string name;
  std::uint64_t offset;  ///< As in the table.
  std::uint32_t mask;
};

std::vector<ProbedWord> register_words_of(const TableKernel& kernel) {
  std::vector<ProbedWord> words;
  const auto add = [&](const std::string& name, std::uint64_t offset, std::uint64_t bits) {
    for (std::uint64_t bit = 0; offset != 0 && bit < bits; bit += 32)
      words.push_back({name, offset + bit / 8, bits - bit >= 32 ? ~0U : (1U << (bits - bit)) - 1});
  };
  for (std::size_t index = 0; index < kernel.range_registers.size(); ++index)
    add(range_value_name(index), kernel.range_registers.at(index), 32);
  for (const TableArgument& argument : kernel.arguments)
    add(argument.name, argument.register_offset, argument.register_bits);
  return words;
}

class UnitProbe {
 public:
  UnitProbe(Circuit& circuit, std::string_view module_name) : circuit_(circuit), module_name_(module_name) {
    for (const AxiSignals& axi : circuit.ports().control_interfaces) masters_.emplace_back(axi);
    circuit.set_reset(true);
    circuit.set_reset(false);
  }

  std::uint32_t read(std::size_t interface, std::uint64_t offset) {
    masters_[interface].begin_read(firmware::low_word(offset));
    finish_access(interface);
    return masters_[interface].word_read();
  }

  void write(std::size_t interface, std::uint64_t offset, std::uint32_t word) {
    masters_[interface].begin_write(firmware::low_word(offset), word);
    finish_access(interface);
  }

  /// Some dataflow kernels never show ap_idle. Their interrupt registers give them away.
  bool has_control_register(std::size_t interface) {
    namespace hls = firmware::hls;
    const std::uint32_t control = read(interface, hls::control);
    if ((control & (hls::ap_start | hls::ap_done)) != 0) return false;
    write(interface, hls::global_interrupt_enable, 1);
    return (control & hls::ap_idle) != 0 || read(interface, hls::global_interrupt_enable) == 1;
  }

  bool has_readable_register(std::size_t interface) {
    const std::uint32_t address_bits =
        std::min(circuit_.ports().control_interfaces[interface].awaddr.bits, 8U);
    for (std::uint32_t offset = firmware::hls::first_kernel_register; offset >> address_bits == 0;
         offset += 4) {
      write(interface, offset, offset);
      if (read(interface, offset) == offset) return true;
    }
    return false;
  }

 private:
  void finish_access(std::size_t interface) {
    ControlMaster& master = masters_[interface];
    for (int cycle = 0; master.in_access(); ++cycle) {
      if (cycle == 10'000) {
        refuse_rtl(
            module_name_,
            circuit_.ports().control_interfaces[interface].name + " does not answer after a reset",
            "check that the reset's name tells its polarity: ap_rst_n if it is active low, else ap_rst.");
      }
      circuit_.set_clock(false);
      master.sample();
      circuit_.set_clock(true);
      master.drive();
    }
  }

  Circuit& circuit_;
  std::string_view module_name_;
  std::vector<ControlMaster> masters_;
};

void require_reach(const UnitPorts& ports, std::string_view module_name, const BoardSettings& board) {
  const BufferMemory memory = buffer_memory_of(board);
  const std::uint64_t last_address = memory.unit_address + memory.bytes - 1;
  for (const AxiSignals& port : ports.memory_ports) {
    for (const Signal& address : {port.araddr, port.awaddr}) {
      if (address.bits == 0 || address.bits == 64 || last_address >> address.bits == 0) continue;
      refuse_rtl(module_name,
                 fmt::format("{} has {} bits of address, but the buffers' memory reaches to {:#x}", port.name,
                             address.bits, last_address),
                 fmt::format("lower the table's {}, or build the kernel with 64-bit addresses.",
                             board.external_bytes != 0 ? "unit_external_address" : "unit_data_address"));
    }
  }
}

}  // namespace

std::size_t probe_unit(Circuit& circuit, std::string_view module_name, const TableKernel& kernel,
                       const BoardSettings& board) {
  const std::vector<AxiSignals>& interfaces = circuit.ports().control_interfaces;
  const auto contradiction = [&](const std::string& cause) {
    refuse_rtl(module_name, cause, "make the table again from this build's files, with clfit accel table.");
  };
  require_reach(circuit.ports(), module_name, board);
  if (interfaces.size() != kernel.interfaces().size()) {
    contradiction(interfaces.size() == 2 ? "it has a second control interface, which the table lacks"
                                         : "it lacks the second control interface that the table has");
  }

  UnitProbe probe(circuit, module_name);
  std::size_t first = 0;
  while (!probe.has_control_register(first)) {
    if (++first < interfaces.size()) continue;
    refuse_rtl(module_name, "none of its interfaces has the control register of an HLS kernel",
               "build it for ap_ctrl_hs or ap_ctrl_chain, with the return on s_axilite.");
  }

  const std::vector<ProbedWord> words = register_words_of(kernel);
  const auto place_of = [&](const ProbedWord& word) {
    const bool is_second = interfaces.size() == 2 && word.offset >= kernel.second_interface_offset;
    return std::pair(is_second ? 1 - first : first,
                     word.offset - (is_second ? kernel.second_interface_offset : 0));
  };
  const auto pattern_of = [](const ProbedWord& word) {
    return (firmware::low_word(word.offset) * 0x9E37'79B1U | 1U) & word.mask;
  };
  for (const ProbedWord& word : words) {
    const auto [interface, offset] = place_of(word);
    const std::uint32_t address_bits = interfaces[interface].awaddr.bits;
    if (address_bits < 64 && offset >> address_bits != 0) {
      contradiction(fmt::format("the table has {} at {:#x}, which the {} address bits of {} do not reach",
                                word.name, offset, address_bits, interfaces[interface].name));
    }
    probe.write(interface, offset, pattern_of(word));
  }
  // Registers that people wrote may lack some bits, or may not be readable at all.
  const auto is_lost = [&](const ProbedWord& word) {
    const auto [interface, offset] = place_of(word);
    const std::uint32_t held = probe.read(interface, offset) & word.mask;
    return held == 0 || (held & ~pattern_of(word)) != 0;
  };
  const auto lost = std::ranges::find_if(words, is_lost);
  if (lost != words.end() && (!std::ranges::all_of(words, is_lost) || probe.has_readable_register(first)))
    contradiction(fmt::format("it has no register at {:#x}, where the table has {}", place_of(*lost).second,
                              lost->name));
  return first;
}

}  // namespace clfit::accel
