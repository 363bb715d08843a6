#include "accel/board/rtl/rtl_unit.hpp"

#include <fmt/format.h>

#include <utility>

#include "base/error.hpp"
#include "firmware/hls.hpp"

namespace clfit::accel {

namespace hls = firmware::hls;

RtlUnit::RtlUnit(std::unique_ptr<Circuit> circuit, std::size_t first_interface, const UnitSetup& setup)
    : circuit_(std::move(circuit)),
      kernel_(setup.kernel),
      is_chained_(kernel_.protocol == Protocol::ap_ctrl_chain) {
  const UnitPorts& ports = circuit_->ports();
  masters_.emplace_back(ports.control_interfaces[first_interface]);
  if (ports.control_interfaces.size() == 2)
    masters_.emplace_back(ports.control_interfaces[1 - first_interface]);
  for (const AxiSignals& port : ports.memory_ports)
    memory_ports_.emplace_back(port, setup.memory, setup.name);
}

void RtlUnit::begin_read(std::uint32_t offset) {
  offset = begin_access(offset, offset == hls::control ? Access::control_read : Access::other);
  master_->begin_read(offset);
}

void RtlUnit::begin_write(std::uint32_t offset, std::uint32_t word) {
  offset = begin_access(offset, offset == hls::control ? Access::control_write : Access::other);
  command_ = word;
  master_->begin_write(offset, word);
}

std::uint32_t RtlUnit::begin_access(std::uint32_t offset, Access access) {
  const bool is_second = masters_.size() == 2 && offset >= kernel_.second_interface_offset;
  master_ = &masters_[is_second ? 1 : 0];
  access_ = access;
  outputs_.in_access = outputs_.needs_clock = true;
  return offset - (is_second ? firmware::low_word(kernel_.second_interface_offset) : 0);
}

void RtlUnit::hold_in_reset(bool held) {
  for (AxiMemoryPort& port : memory_ports_) port.reset();
  circuit_->set_reset(held);
  in_reset_ = held;
  open_start_count_ = quiet_cycles_ = 0;
  is_oldest_done_ = false;
  outputs_ = {.finished_start_count = outputs_.finished_start_count};
}

void RtlUnit::raise_clock(std::uint64_t cycle) {
  if (in_reset_) return circuit_->set_clock(true);
  const Signal& interrupt = circuit_->ports().interrupt;
  outputs_.interrupt = interrupt.is_high(/*if_absent=*/open_start_count_ != 0);
  outputs_.busy = open_start_count_ > (is_oldest_done_ ? 1 : 0);
  follow_done_signal(interrupt.is_high());

  // The edge sees the outputs from before it, and the inputs change after it.
  if (outputs_.in_access) master_->sample();
  for (AxiMemoryPort& port : memory_ports_) port.sample(cycle);
  circuit_->set_clock(true);
  bool is_quiet = open_start_count_ == 0 && !outputs_.in_access;
  for (AxiMemoryPort& port : memory_ports_) {
    port.drive(cycle);
    is_quiet = is_quiet && port.is_quiet();
  }
  if (outputs_.in_access) {
    master_->drive();
    if (!master_->in_access()) end_access();
  }

  // What an access or a last response sets off takes a few cycles to settle.
  constexpr std::uint32_t settling_cycles = 64;
  quiet_cycles_ = is_quiet ? quiet_cycles_ + 1 : 0;
  outputs_.needs_clock = quiet_cycles_ < settling_cycles;
}

void RtlUnit::end_access() {
  outputs_.in_access = false;
  const bool shows_done = (master_->word_read() & hls::ap_done) != 0;
  if (access_ == Access::second_control_read) return check_protocol(shows_done);
  outputs_.word_read = master_->word_read();
  if (access_ == Access::control_read && shows_done && open_start_count_ != 0) {
    note_done();
    if (!is_chained_) note_acknowledgement();
    if (!std::exchange(is_protocol_checked_, true))
      master_->begin_read(begin_access(hls::control, Access::second_control_read));
  } else if (access_ == Access::control_write) {
    // An ap_ctrl_hs unit is only started again when it is done.
    if ((command_ & (is_chained_ ? hls::ap_continue : hls::ap_start)) != 0) note_acknowledgement();
    if ((command_ & hls::ap_start) != 0) ++open_start_count_;
  }
}

/// A read clears the ap_done of ap_ctrl_hs, and not that of ap_ctrl_chain. Taken for the first, the second
/// would seem to finish each later start at once.
void RtlUnit::check_protocol(bool is_done_held) {
  if (is_done_held == is_chained_) return;
  fail(FindingId::bad_rtl,
       fmt::format("the table has kernel {} as {}, but a read {} its ap_done.", kernel_.name,
                   protocol_name(kernel_.protocol), is_done_held ? "does not clear" : "clears"),
       fmt::format("make its protocol {} in the table.",
                   protocol_name(is_done_held ? Protocol::ap_ctrl_chain : Protocol::ap_ctrl_hs)));
}

/// The scheduler may be slow to look, so this is what times a start. It affects the report alone.
void RtlUnit::follow_done_signal(bool interrupt) {
  constexpr std::uint32_t continue_cycles = 3;
  const bool is_high = circuit_->done().is_high(/*if_absent=*/interrupt && !is_chained_);
  const bool rises = is_high && !was_done_signal_high_;
  was_done_signal_high_ = is_high;
  // A chained unit's ap_done need not fall between two starts.
  const bool stays_high = ++cycles_since_acknowledgement_ > continue_cycles && is_high && is_chained_;
  if (rises || stays_high) note_done();
}

void RtlUnit::note_done() {
  if (open_start_count_ != 0 && !std::exchange(is_oldest_done_, true)) ++outputs_.finished_start_count;
}

void RtlUnit::note_acknowledgement() {
  if (open_start_count_ == 0) return;
  note_done();
  --open_start_count_;
  is_oldest_done_ = false;
  cycles_since_acknowledgement_ = 0;
}

}  // namespace clfit::accel
