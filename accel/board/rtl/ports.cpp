#include "accel/board/rtl/ports.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <bit>
#include <span>

#include "base/error.hpp"
#include "base/text.hpp"

namespace clfit::accel {
namespace {

struct AxiRole {
  std::string_view name;
  Signal AxiSignals::*member;
  bool is_from_master;
  bool is_required;  ///< On an interface that has its channel.
};

using Axi = AxiSignals;
constexpr std::array<AxiRole, 29> axi_roles{{
    {"awvalid", &Axi::awvalid, true, true},  {"awready", &Axi::awready, false, true},
    {"awaddr", &Axi::awaddr, true, true},    {"awid", &Axi::awid, true, false},
    {"awlen", &Axi::awlen, true, false},     {"awsize", &Axi::awsize, true, false},
    {"awburst", &Axi::awburst, true, false}, {"wvalid", &Axi::wvalid, true, true},
    {"wready", &Axi::wready, false, true},   {"wdata", &Axi::wdata, true, true},
    {"wstrb", &Axi::wstrb, true, false},     {"wlast", &Axi::wlast, true, false},
    {"bvalid", &Axi::bvalid, false, true},   {"bready", &Axi::bready, true, false},
    {"bid", &Axi::bid, false, false},        {"bresp", &Axi::bresp, false, false},
    {"arvalid", &Axi::arvalid, true, true},  {"arready", &Axi::arready, false, true},
    {"araddr", &Axi::araddr, true, true},    {"arid", &Axi::arid, true, false},
    {"arlen", &Axi::arlen, true, false},     {"arsize", &Axi::arsize, true, false},
    {"arburst", &Axi::arburst, true, false}, {"rvalid", &Axi::rvalid, false, true},
    {"rready", &Axi::rready, true, false},   {"rdata", &Axi::rdata, false, true},
    {"rid", &Axi::rid, false, false},        {"rresp", &Axi::rresp, false, false},
    {"rlast", &Axi::rlast, false, false},
}};

/// Whether this is an optional AXI signal, which the board may leave at 0.
bool is_axi_side_signal(std::string_view role) {
  constexpr std::array ends{"user", "prot", "cache", "lock", "qos", "region", "wid"};
  return std::ranges::any_of(ends, [&](std::string_view end) { return role.ends_with(end); });
}

/// The parts of a name between its underscores, in lower case, without numbers and the "i" of an input.
std::vector<std::string> port_words(std::string_view name) {
  std::vector<std::string> words(1);
  for (const char letter : lower_case(name)) {
    if (letter == '_') words.emplace_back();
    if (letter >= 'a' && letter <= 'z') words.back() += letter;
  }
  std::erase_if(words, [](const std::string& word) { return word.empty() || word == "i" || word == "in"; });
  return words;
}

bool is_one_of(std::string_view word, std::initializer_list<std::string_view> choices) {
  return std::ranges::find(choices, word) != choices.end();
}

/// Returns false for a signal that is none of those of one bit.
bool add_single_signal(UnitPorts& ports, std::string_view name, const Signal& signal) {
  std::vector<std::string> words = port_words(name);
  if (signal.bits != 1 || words.empty()) return false;
  const bool is_negated = words.size() > 1 && is_one_of(words.back(), {"n", "ni", "b"});
  const std::string& word = words[words.size() - (is_negated ? 2 : 1)];
  if (!signal.is_input) {
    const bool is_interrupt = words.size() == 1 && is_one_of(word, {"interrupt", "irq"});
    if (is_interrupt) ports.interrupt = signal;
    return is_interrupt;
  }
  if (!is_negated && is_one_of(word, {"clk", "aclk", "clock"})) {
    ports.clocks.push_back(signal);
  } else if (is_one_of(word, {"rst", "arst", "reset", "areset"})) {
    ports.resets.push_back({signal, is_negated});
  } else if (is_one_of(word, {"rstn", "arstn", "resetn", "aresetn", "nrst", "nreset"})) {
    ports.resets.push_back({signal, true});
  } else if (name == "ap_ce") {
    ports.clock_enable = signal;
  } else {
    return false;
  }
  return true;
}

void check_axi_interface(const AxiSignals& axi, bool is_master, std::string_view module_name) {
  const auto refuse_axi = [&](const std::string& cause) {
    refuse_rtl(module_name, fmt::format("its interface {} {}", axi.name, cause),
               "give it AXI4-Lite for control, with 32 bits of data, and AXI4 masters for memory.");
  };
  for (const AxiRole& role : axi_roles) {
    const Signal& signal = axi.*role.member;
    const bool is_for_reads = role.name.starts_with("ar") || role.name.starts_with('r');
    const bool has_channel = !is_master || (is_for_reads ? axi.arvalid : axi.awvalid).bits != 0;
    if (signal.bits == 0 && role.is_required && has_channel) refuse_axi(fmt::format("has no {}", role.name));
    if (signal.bits != 0 && signal.is_input == (role.is_from_master == is_master))
      refuse_axi(fmt::format("has {} in the wrong direction", role.name));
  }
  for (const Signal& data : {axi.wdata, axi.rdata}) {
    const bool is_legal =
        is_master ? std::has_single_bit(data.bits) && data.bits >= 8 && data.bits <= 1024 : data.bits == 32;
    if (data.bits != 0 && !is_legal) refuse_axi(fmt::format("has {} bits of data", data.bits));
  }
  if (axi.wstrb.bits != 0 && axi.wstrb.bits * 8 != axi.wdata.bits) refuse_axi("has no strobe for each byte");
  if (std::max({axi.awaddr.bits, axi.araddr.bits, axi.awid.bits, axi.arid.bits}) > 64)
    refuse_axi("has addresses or ids of more than 64 bits");
  if (!is_master && axi.awlen.bits != 0) refuse_axi("is a slave for bursts");
}

[[noreturn]] void refuse_inputs(const std::vector<std::string>& names, std::string_view module_name) {
  for (const std::string& name : names) {
    for (const std::string_view end : {"_tvalid", "_tready", "_empty_n", "_full_n"}) {
      if (!lower_case(name).ends_with(end)) continue;
      refuse_rtl(module_name,
                 fmt::format("{} is a stream, and the board has nothing to connect to it",
                             name.substr(0, name.size() - end.size())),
                 "pass the data in a buffer (m_axi), or wrap the kernels at both ends in one module.");
    }
  }
  const std::span shown(names.data(), std::min<std::size_t>(names.size(), 5));
  refuse_rtl(module_name,
             fmt::format("the board has nothing to connect to its input{} {}{}", names.size() == 1 ? "" : "s",
                         fmt::join(shown, ", "), shown.size() < names.size() ? " and others" : ""),
             "put the scalars and the return on s_axilite and the buffers on m_axi, or wrap it in a module "
             "that drives them.");
}

}  // namespace

void refuse_rtl(std::string_view module_name, std::string_view cause, std::string fix) {
  refuse(FindingId::bad_rtl, fmt::format("module {} cannot be simulated: {}.", module_name, cause),
         std::move(fix));
}

UnitPorts identify_ports(const Signals& signals, std::string_view module_name) {
  const auto split = [](const std::string& name) {
    const std::size_t role_at = name.rfind('_') + 1;
    return std::pair(name.substr(0, std::max<std::size_t>(role_at, 1) - 1), lower_case(name.substr(role_at)));
  };
  std::map<std::string, AxiSignals> interfaces;
  for (const auto& [name, signal] : signals) {
    const auto [prefix, role] = split(name);
    if (role == "awvalid" || role == "arvalid") interfaces[prefix].name = prefix;
  }

  UnitPorts ports;
  std::vector<std::string> loose_inputs;
  for (const auto& [name, signal] : signals) {
    const auto [prefix, role] = split(name);
    const auto interface = interfaces.find(prefix);
    const auto* const known = std::ranges::find(axi_roles, role, &AxiRole::name);
    if (interface != interfaces.end() && known != axi_roles.end()) {
      interface->second.*known->member = signal;
    } else if (!add_single_signal(ports, name, signal) && signal.is_input &&
               (interface == interfaces.end() || !is_axi_side_signal(role))) {
      loose_inputs.push_back(name);
    }
  }
  if (!loose_inputs.empty()) refuse_inputs(loose_inputs, module_name);

  for (const auto& [prefix, axi] : interfaces) {
    const bool is_master = !axi.awvalid.is_input && !axi.arvalid.is_input;
    check_axi_interface(axi, is_master, module_name);
    (is_master ? ports.memory_ports : ports.control_interfaces).push_back(axi);
  }
  if (ports.clocks.empty() || ports.resets.empty())
    refuse_rtl(module_name, "it lacks a clock or a reset", "name them ap_clk, and ap_rst_n or ap_rst.");
  if (ports.control_interfaces.empty() || ports.control_interfaces.size() > 2) {
    refuse_rtl(module_name,
               "it has " + counted(ports.control_interfaces.size(), "AXI4-Lite control interface"),
               "put the scalars, the buffers' addresses and the return on one or two s_axilite bundles.");
  }
  return ports;
}

}  // namespace clfit::accel
