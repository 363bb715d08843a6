#include "accel/board/rtl/axi_memory_port.hpp"

#include <fmt/format.h>

#include <bit>
#include <span>
#include <utility>

#include "base/error.hpp"
#include "base/text.hpp"

namespace clfit::accel {
namespace {

constexpr std::uint64_t axi_decode_error = 3;
constexpr std::uint64_t axi_page_bytes = 4096;

}  // namespace

bool AxiMemoryPort::Burst::advance() {
  const std::uint64_t next = address - address % beat_bytes + beat_bytes;
  const std::uint64_t all_bytes = std::uint64_t{beat_count} * beat_bytes;
  if (type == BurstType::incrementing) address = next;
  if (type == BurstType::wrapping) address = next % all_bytes == 0 ? next - all_bytes : next;
  return ++moved_beat_count == beat_count;
}

AxiMemoryPort::AxiMemoryPort(AxiSignals signals, UnitMemory& memory, std::string unit_name)
    : axi_(std::move(signals)), memory_(memory), unit_name_(std::move(unit_name)) {}

void AxiMemoryPort::sample(std::uint64_t cycle) {
  if (axi_.rvalid.is_high() && axi_.rready.is_high(true)) read_beats_.pop_front();
  if (axi_.bvalid.is_high() && axi_.bready.is_high(true)) responses_.pop_front();
  if (axi_.arvalid.is_high() && axi_.arready.is_high()) reads_.push_back(requested_burst(false));
  if (axi_.awvalid.is_high() && axi_.awready.is_high()) writes_.push_back(requested_burst(true));
  if (axi_.wvalid.is_high() && axi_.wready.is_high()) write_beat(cycle);
  // The buffer for read data covers the latency, and no more, so a slow unit leaves the channel to others.
  if (!reads_.empty() && cycle >= next_read_cycle_ && read_beats_.size() <= memory_.latency_cycles())
    read_beat(cycle);
}

void AxiMemoryPort::drive(std::uint64_t cycle) {
  const std::uint64_t next_cycle = cycle + 1;
  axi_.arready.set(reads_.size() < max_bursts ? 1 : 0);
  axi_.awready.set(writes_.size() + responses_.size() < max_bursts ? 1 : 0);
  axi_.wready.set(!writes_.empty() && next_cycle >= next_write_cycle_ ? 1 : 0);

  const bool has_data = !read_beats_.empty() && read_beats_.front().response.ready_cycle <= next_cycle;
  axi_.rvalid.set(has_data ? 1 : 0);
  if (has_data) {
    const ReadBeat& beat = read_beats_.front();
    std::memcpy(axi_.rdata.place, beat.data.data(), axi_.rdata.bits / 8);
    axi_.rid.set(beat.response.id);
    axi_.rresp.set(beat.response.has_failed ? axi_decode_error : 0);
    axi_.rlast.set(beat.is_last ? 1 : 0);
  }

  const bool has_response = !responses_.empty() && responses_.front().ready_cycle <= next_cycle;
  axi_.bvalid.set(has_response ? 1 : 0);
  if (has_response) {
    axi_.bid.set(responses_.front().id);
    axi_.bresp.set(responses_.front().has_failed ? axi_decode_error : 0);
  }
}

void AxiMemoryPort::reset() {
  reads_.clear();
  read_beats_.clear();
  writes_.clear();
  responses_.clear();
  for (const Signal& signal : {axi_.arready, axi_.awready, axi_.wready, axi_.rvalid, axi_.bvalid})
    signal.set(0);
}

AxiMemoryPort::Burst AxiMemoryPort::requested_burst(bool is_write) const {
  const std::uint32_t bus_bytes = (is_write ? axi_.wdata : axi_.rdata).bits / 8;
  const std::uint64_t length = (is_write ? axi_.awlen : axi_.arlen).get();
  const std::uint64_t size = (is_write ? axi_.awsize : axi_.arsize).get(std::countr_zero(bus_bytes));
  const std::uint64_t type = (is_write ? axi_.awburst : axi_.arburst).get(1);
  const Burst burst{.address = (is_write ? axi_.awaddr : axi_.araddr).get(),
                    .id = (is_write ? axi_.awid : axi_.arid).get(),
                    .beat_count = static_cast<std::uint32_t>(length + 1),
                    .beat_bytes = 1U << (size % 8),
                    .type = static_cast<BurstType>(type)};
  const auto require_that = [&](bool holds, std::string_view cause) {
    if (!holds) fail_burst(burst, is_write, cause);
  };
  require_that(size < 8 && burst.beat_bytes <= bus_bytes, "has beats that are wider than the port");
  require_that(type < 3, "is of the reserved type");
  require_that(length < (burst.type == BurstType::incrementing ? 256 : 16), "is too long for its type");
  if (burst.type == BurstType::wrapping) {
    require_that(
        length != 0 && std::has_single_bit(burst.beat_count) && burst.address % burst.beat_bytes == 0,
        "wraps, but is not aligned or has not 2, 4, 8 or 16 beats");
  } else if (burst.type == BurstType::incrementing) {
    require_that(burst.address % axi_page_bytes + length * burst.beat_bytes < axi_page_bytes,
                 "crosses a multiple of 4 KiB");
  }
  return burst;
}

void AxiMemoryPort::read_beat(std::uint64_t cycle) {
  Burst& burst = reads_.front();
  const std::uint64_t passed = memory_.take_turn(cycle, burst.beat_bytes, /*is_write=*/false);
  next_read_cycle_ = passed + 1;
  const std::uint64_t address = burst.address - burst.address % burst.beat_bytes;
  ReadBeat& beat = read_beats_.emplace_back();
  const bool was_read =
      memory_.read(address, std::span(beat.data).subspan(address % (axi_.rdata.bits / 8), burst.beat_bytes));
  beat.response = {passed + memory_.latency_cycles(), burst.id, !was_read};
  beat.is_last = burst.advance();
  if (beat.is_last) reads_.pop_front();
}

void AxiMemoryPort::write_beat(std::uint64_t cycle) {
  Burst& burst = writes_.front();
  const std::uint64_t passed = memory_.take_turn(cycle, burst.beat_bytes, /*is_write=*/true);
  next_write_cycle_ = passed + 1;

  const std::uint32_t bus_bytes = axi_.wdata.bits / 8;
  const std::uint64_t first_lane = burst.address % bus_bytes;
  const std::uint64_t end_lane = first_lane - first_lane % burst.beat_bytes + burst.beat_bytes;
  const auto is_strobed = [&](std::uint64_t lane) {
    if (axi_.wstrb.bits == 0) return lane >= first_lane && lane < end_lane;
    return lane < bus_bytes && (std::to_integer<unsigned>(axi_.wstrb.place[lane / 8]) >> lane % 8 & 1U) != 0;
  };
  for (std::uint64_t lane = 0; lane < bus_bytes; ++lane) {
    if (!is_strobed(lane)) continue;
    const std::uint64_t first = lane;
    while (is_strobed(lane)) ++lane;
    if (first < first_lane || lane > end_lane) fail_burst(burst, true, "has strobes outside its beat");
    burst.has_failed |=
        !memory_.write(burst.address - first_lane + first, {axi_.wdata.place + first, lane - first});
  }

  const bool is_last = burst.moved_beat_count + 1 == burst.beat_count;
  if (axi_.wlast.is_high(is_last) != is_last) fail_burst(burst, true, "has WLAST on the wrong beat");
  if (!burst.advance()) return;
  responses_.push_back({passed + memory_.latency_cycles(), burst.id, burst.has_failed});
  writes_.pop_front();
}

void AxiMemoryPort::fail_burst(const Burst& burst, bool is_write, std::string_view cause) const {
  fail(FindingId::bad_rtl,
       fmt::format("{} broke a rule of AXI4 on {}: its {} of {} of {}, at {:#x}, {}.", unit_name_, axi_.name,
                   is_write ? "write" : "read", counted(burst.beat_count, "beat"),
                   counted(burst.beat_bytes, "byte"), burst.address, cause),
       "mend the unit; --waveform shows the port. The almaif driver aligns buffers to 64 bytes. For a unit "
       "that counts on 4 KiB, as Xilinx's runtime gives, add --platform Xilinx.");
}

}  // namespace clfit::accel
