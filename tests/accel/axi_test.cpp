// The board's side of AXI4, with a master that the test plays.
#include <algorithm>
#include <array>
#include <bit>
#include <deque>
#include <random>
#include <vector>

#include "accel/board/rtl/axi_memory_port.hpp"
#include "support/findings.hpp"

namespace clfit::test {
namespace {

using namespace accel;

/// The ports of a unit with one master, "m".
struct Pins {
  explicit Pins(std::uint32_t bus_bytes) {
    for (const std::string prefix : {"s_", "m_"}) {
      const std::uint32_t data_bits = prefix == "m_" ? 8 * bus_bytes : 32;
      const auto add_all = [&](std::initializer_list<const char*> roles, std::uint32_t bits,
                               bool is_from_master) {
        for (const char* role : roles) add(prefix + role, bits, is_from_master == (prefix == "s_"));
      };
      add_all({"AWVALID", "WVALID", "ARVALID", "RREADY", "BREADY", "WLAST"}, 1, true);
      add_all({"AWREADY", "WREADY", "ARREADY", "RVALID", "BVALID", "RLAST"}, 1, false);
      add_all({"AWADDR", "ARADDR"}, 64, true);
      add_all({"WDATA"}, data_bits, true);
      add_all({"WSTRB"}, data_bits / 8, true);
      add_all({"RDATA"}, data_bits, false);
      if (prefix == "s_") continue;
      add_all({"AWID", "ARID", "AWLEN", "ARLEN", "AWSIZE", "ARSIZE", "AWBURST", "ARBURST"}, 8, true);
      add_all({"RID", "BID", "RRESP", "BRESP", "RUSER"}, 8, false);
    }
    add("ap_clk", 1, true);
    add("ap_rst_n", 1, true);
  }

  void add(const std::string& name, std::uint32_t bits, bool is_input) {
    signals[name] = {values.emplace_back().data(), bits, is_input};
  }

  std::deque<std::array<std::byte, 128>> values;
  Signals signals;
};

struct Request {
  std::uint64_t address;
  std::uint32_t beat_count;
  std::uint32_t size = 2;
  std::uint32_t type = 1;
  std::uint32_t id = 0;

  /// The bytes that a beat covers, as the standard defines them.
  [[nodiscard]] std::pair<std::uint64_t, std::uint64_t> bytes_of(std::uint64_t beat) const {
    const std::uint64_t bytes = 1U << size;
    const std::uint64_t all = bytes * beat_count;
    std::uint64_t first = beat == 0 || type == 0 ? address : address / bytes * bytes + beat * bytes;
    if (type == 2) first = address / all * all + first % all;
    return {first, first / bytes * bytes + bytes};
  }
};

constexpr std::uint64_t base = 0x5'0000'0000;

struct Master {
  explicit Master(std::uint32_t bytes, const MemoryTiming& timing = {})
      : bus_bytes(bytes), channel(timing, 100'000'000) {
    for (std::byte& byte : memory) byte = static_cast<std::byte>(random());
  }

  /// Returns whether the handshake took place.
  bool tick(const Signal& valid = {}, const Signal& ready = {}) {
    const bool moves = valid.is_high() && ready.is_high();
    port.sample(cycle);
    port.drive(cycle++);
    return moves;
  }

  void send(const Signal& valid, const Signal& ready) {
    valid.set(1);
    while (!tick(valid, ready)) continue;
    valid.set(0);
  }

  void ask(const Request& request, bool is_write) {
    (is_write ? axi.awaddr : axi.araddr).set(request.address);
    (is_write ? axi.awlen : axi.arlen).set(request.beat_count - 1);
    (is_write ? axi.awsize : axi.arsize).set(request.size);
    (is_write ? axi.awburst : axi.arburst).set(request.type);
    (is_write ? axi.awid : axi.arid).set(request.id);
    is_write ? send(axi.awvalid, axi.awready) : send(axi.arvalid, axi.arready);
  }

  void await(const Signal& valid) {
    while (!valid.is_high()) tick();
  }

  Request random_request() {
    Request request{.size = static_cast<std::uint32_t>(random() % std::bit_width(bus_bytes)),
                    .type = static_cast<std::uint32_t>(random() % 3),
                    .id = static_cast<std::uint32_t>(random() % 256)};
    request.beat_count = request.type == 2 ? 2U << random() % 4 : 1 + random() % 16;
    request.address = base + random() % 2 * 4096 + random() % 2048;
    if (request.type == 2) request.address -= request.address % (1U << request.size);
    return request;
  }

  std::uint32_t bus_bytes;
  std::mt19937 random{1};
  Pins pins{bus_bytes};
  AxiSignals axi = identify_ports(pins.signals, "unit").memory_ports.at(0);
  std::vector<std::byte> memory = std::vector<std::byte>(8192);
  MemoryChannel channel;
  UnitMemory view{memory, base, channel};
  AxiMemoryPort port{axi, view, "unit0"};
  std::uint64_t cycle = 0;
};

void write_burst(Master& master, const Request& request, std::vector<std::byte>& wanted) {
  const AxiSignals& axi = master.axi;
  for (std::uint32_t beat = 0; beat < request.beat_count; ++beat) {
    std::fill_n(axi.wstrb.place, 16, std::byte{});
    std::generate_n(axi.wdata.place, master.bus_bytes,
                    [&] { return static_cast<std::byte>(master.random()); });
    for (auto [address, end] = request.bytes_of(beat); address < end; ++address) {
      if (master.random() % 4 == 0) continue;
      const std::uint64_t lane = address % master.bus_bytes;
      axi.wstrb.place[lane / 8] |= std::byte{1} << lane % 8;
      wanted[address - base] = axi.wdata.place[lane];
    }
    axi.wlast.set(beat + 1 == request.beat_count ? 1 : 0);
    master.send(axi.wvalid, axi.wready);
  }
}

void expect_burst(Master& master, const Request& request, const std::vector<std::byte>& wanted) {
  const AxiSignals& axi = master.axi;
  for (std::uint32_t beat = 0; beat < request.beat_count; ++beat) {
    master.await(axi.rvalid);
    if (master.random() % 2 == 0) master.tick();
    for (auto [address, end] = request.bytes_of(beat); address < end; ++address)
      ASSERT_EQ(axi.rdata.place[address % master.bus_bytes], wanted[address - base]);
    ASSERT_EQ(axi.rid.get(), request.id);
    ASSERT_EQ(axi.rlast.is_high(), beat + 1 == request.beat_count);
    master.send(axi.rready, axi.rvalid);
  }
}

TEST(Axi, OutstandingBurstsOfEveryKindMoveTheirBytesAtEveryWidth) {
  for (std::uint32_t bus_bytes = 1; bus_bytes <= 128; bus_bytes *= 2) {
    Master master(bus_bytes);
    std::vector<std::byte> wanted = master.memory;
    for (int round = 0; round < 10; ++round) {
      std::array<Request, 8> writes{};
      std::array<Request, 8> reads{};
      for (Request& request : writes) master.ask(request = master.random_request(), true);
      for (const Request& request : writes) write_burst(master, request, wanted);
      for (const Request& request : writes) {
        master.await(master.axi.bvalid);
        EXPECT_EQ(master.axi.bid.get(), request.id);
        master.send(master.axi.bready, master.axi.bvalid);
      }
      ASSERT_EQ(master.memory, wanted);
      for (Request& request : reads) master.ask(request = master.random_request(), false);
      for (const Request& request : reads) expect_burst(master, request, wanted);
      EXPECT_TRUE(master.port.is_quiet());
    }
  }
}

TEST(Axi, DataComesAfterTheLatencyAndThenAtTheBandwidth) {
  for (const auto& [bytes_per_cycle, cycles] : {std::pair{100U, 64}, {40U, 102}, {8U, 512}}) {
    Master master(64,
                  {.bytes_per_second = std::uint64_t{bytes_per_cycle} * 100'000'000, .latency_cycles = 70});
    master.axi.rready.set(1);
    master.ask({base, 64, 6}, false);
    const std::uint64_t asked_at = master.cycle;
    while (!master.port.is_quiet()) master.tick();
    EXPECT_NEAR(master.cycle - asked_at, 70 + cycles, 2);
    EXPECT_NEAR(master.view.traffic().stall_cycles, cycles - 64, 2);
  }
}

TEST(Axi, AStrayAccessCutsTheUnitOff) {
  Master master(4);
  const std::vector<std::byte> before = master.memory;
  master.ask({base + 8192, 1}, false);
  EXPECT_TRUE(master.view.has_fault());
  master.await(master.axi.rvalid);
  EXPECT_EQ(master.axi.rresp.get(), 3U);
  std::vector<std::byte> attempted = before;
  master.ask({base, 16}, true);
  write_burst(master, {base, 16}, attempted);
  EXPECT_EQ(master.memory, before);
}

TEST(Axi, WhatTheStandardForbidsIsNamed) {
  expect_finding("bad-rtl", {"unit0", "4 KiB"}, [] { Master(4).ask({base + 4092, 2}, false); });
  expect_finding("bad-rtl", {"wider than the port"}, [] { Master(4).ask({base, 1, 3}, true); });
  expect_finding("bad-rtl", {"2, 4, 8 or 16"}, [] { Master(4).ask({base, 3, 2, 2}, false); });
  for (const auto& [sent, cause] : {std::pair{Request{base, 1}, "WLAST"}, {Request{base, 2, 4}, "strobes"}}) {
    Master master(16);
    master.ask({base, 2}, true);
    expect_finding("bad-rtl", {cause}, [&, &request = sent] { write_burst(master, request, master.memory); });
  }
}

TEST(Axi, AnInputThatTheBoardCannotDriveIsRefused) {
  for (const auto& [name, cause] : {std::pair{"pixels_TVALID", "pixels is a stream"},
                                    {"ap_start", "input ap_start"},
                                    {"clk_en", "input clk_en"},
                                    {"m_extra", "input m_extra"}}) {
    Pins pins(4);
    pins.add(name, 1, true);
    expect_finding("bad-rtl", {cause}, [&] { identify_ports(pins.signals, "unit"); });
  }
}

}  // namespace
}  // namespace clfit::test
