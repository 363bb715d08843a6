#include "accel/board/simulated_unit.hpp"

#include <cstring>

namespace clfit::accel {

void SimulatedUnit::begin_read(std::uint16_t offset) {
  inputs_.s_address = offset;
  inputs_.s_arvalid = in_access_ = needs_clock_ = true;
}

void SimulatedUnit::begin_write(std::uint16_t offset, std::uint32_t word) {
  inputs_.s_address = offset;
  inputs_.s_wdata = word;
  inputs_.s_awvalid = inputs_.s_wvalid = in_access_ = needs_clock_ = true;
}

void SimulatedUnit::hold_in_reset(bool held) {
  inputs_ = {.reset = held};
  write_address_.reset();
  write_data_and_strobes_.reset();
  needs_clock_ = true;
}

void SimulatedUnit::raise_clock() {
  circuit_->raise_clock();
  needs_clock_ = !outputs_.ap_idle || in_access_ || inputs_.reset;
  if (in_access_) follow_control_access();
  if (!inputs_.reset) serve_memory();
}

void SimulatedUnit::follow_control_access() {
  if (outputs_.s_awready) inputs_.s_awvalid = false;
  if (outputs_.s_wready) inputs_.s_wvalid = false;
  if (outputs_.s_arready) inputs_.s_arvalid = false;
  if (outputs_.s_rvalid) word_read_ = outputs_.s_rdata;
  in_access_ = !outputs_.s_rvalid && !outputs_.s_bvalid;
}

void SimulatedUnit::serve_memory() {
  inputs_.m_rvalid = outputs_.m_arvalid;
  if (outputs_.m_arvalid) {
    inputs_.m_rdata = 0;
    if (const std::byte* word = word_at(outputs_.m_araddr)) std::memcpy(&inputs_.m_rdata, word, 4);
  }

  if (outputs_.m_awvalid) write_address_ = outputs_.m_awaddr;
  if (outputs_.m_wvalid) write_data_and_strobes_ = {outputs_.m_wdata, outputs_.m_wstrb};
  inputs_.m_bvalid = write_address_ && write_data_and_strobes_;
  if (!inputs_.m_bvalid) return;
  std::byte* const word = word_at(*write_address_);
  const auto [data, strobes] = *write_data_and_strobes_;
  for (unsigned byte = 0; word != nullptr && byte < 4; ++byte) {
    if ((strobes >> byte & 1U) != 0) word[byte] = static_cast<std::byte>(data >> (8 * byte));
  }
  write_address_.reset();
  write_data_and_strobes_.reset();
}

std::byte* SimulatedUnit::word_at(std::uint64_t address) {
  const std::uint64_t offset = address - data_address_;
  if (offset <= data_.size() - 4) return data_.data() + offset;
  faulted_ = true;
  return nullptr;
}

}  // namespace clfit::accel
