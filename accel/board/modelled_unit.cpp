#include "accel/board/modelled_unit.hpp"

#include <algorithm>

#include "firmware/hls.hpp"

namespace clfit::accel {

namespace hls = firmware::hls;

ModelledUnit::ModelledUnit(const TableKernel& kernel)
    : is_chained_(kernel.protocol == Protocol::ap_ctrl_chain) {}

void ModelledUnit::begin_read(std::uint32_t offset) {
  access_ = {.offset = offset, .cycles_left = 2};
  outputs_.in_access = outputs_.needs_clock = true;
}

void ModelledUnit::begin_write(std::uint32_t offset, std::uint32_t word) {
  access_ = {.offset = offset, .word = word, .is_write = true, .cycles_left = 3};
  outputs_.in_access = outputs_.needs_clock = true;
}

void ModelledUnit::hold_in_reset(bool held) {
  in_reset_ = held;
  outputs_.needs_clock = true;
}

void ModelledUnit::raise_clock(std::uint64_t /*cycle*/) {
  Control& now = control_;
  outputs_.interrupt = now.global_enable && now.status != 0;
  outputs_.busy = now.busy_cycles_left != 0;
  outputs_.needs_clock = now.ap_start || now.running || outputs_.in_access || in_reset_;
  if (in_reset_) {
    now = {};
    return;
  }
  const bool starts = now.ap_start && !now.running;
  const bool ap_done = now.running && !outputs_.busy && !(is_chained_ && now.done_held);
  const bool ap_ready = is_chained_ ? starts : ap_done;
  const bool is_accessed = access_.cycles_left == 2;
  const bool control_is_accessed = is_accessed && access_.offset == hls::control;
  const std::uint32_t command = control_is_accessed && access_.is_write ? access_.word : 0;
  const bool is_acknowledged =
      is_chained_ ? (command & hls::ap_continue) != 0 : control_is_accessed && !access_.is_write;
  // A chained unit keeps ap_done high until it may continue, and so keeps raising the interrupt.
  const std::uint32_t events =
      now.enable & ((ap_ready ? hls::ready_interrupt : 0) |
                    (ap_done || (is_chained_ && now.done_held) ? hls::done_interrupt : 0));

  if (outputs_.busy && --now.busy_cycles_left == 0) ++outputs_.finished_start_count;
  if (starts) now.busy_cycles_left = std::max<std::uint64_t>(1, run_start());
  if (is_accessed && access_.is_write) write_now();
  if (is_accessed && !access_.is_write) outputs_.word_read = read_now(ap_ready);
  if (outputs_.in_access) outputs_.in_access = --access_.cycles_left != 0;
  now.status |= events;
  now.ap_start = (command & hls::ap_start) != 0 || (now.ap_start && !ap_ready);
  now.done_held = ap_done || (now.done_held && !is_acknowledged);
  now.running = starts || (now.running && !ap_done);
}

std::uint32_t ModelledUnit::register_word(std::uint64_t offset) const {
  return offset / 4 < registers_.size() ? registers_[offset / 4] : 0;
}

std::uint64_t ModelledUnit::register_value(std::uint64_t offset, std::uint64_t bits) const {
  return register_word(offset) | (bits > 32 ? std::uint64_t{register_word(offset + 4)} << 32U : 0);
}

std::uint32_t ModelledUnit::read_now(bool ap_ready) const {
  switch (access_.offset) {
    case hls::control:
      return (control_.ap_start ? hls::ap_start : 0) | (control_.done_held ? hls::ap_done : 0) |
             (control_.ap_start || control_.running ? 0 : hls::ap_idle) | (ap_ready ? 8U : 0);
    case hls::global_interrupt_enable:
      return control_.global_enable ? 1 : 0;
    case hls::interrupt_enable:
      return control_.enable;
    case hls::interrupt_status:
      return control_.status;
    default:
      return register_word(access_.offset);
  }
}

void ModelledUnit::write_now() {
  if (access_.offset == hls::global_interrupt_enable) control_.global_enable = (access_.word & 1U) != 0;
  if (access_.offset == hls::interrupt_enable) control_.enable = access_.word & 3U;
  if (access_.offset == hls::interrupt_status) control_.status ^= access_.word & 3U;
  const std::size_t index = access_.offset / 4;
  if (index >= registers_.size()) registers_.resize(index + 1);
  registers_[index] = access_.word;
}

}  // namespace clfit::accel
