#include "accel/board/rv32_core.hpp"

#include <fmt/format.h>

#include <cstring>

#include "base/error.hpp"

namespace clfit::accel {
namespace {

enum Opcode : std::uint32_t {
  load_opcode = 0x03,
  fence_opcode = 0x0F,
  immediate_opcode = 0x13,
  auipc_opcode = 0x17,
  store_opcode = 0x23,
  register_opcode = 0x33,
  lui_opcode = 0x37,
  branch_opcode = 0x63,
  jalr_opcode = 0x67,
  jal_opcode = 0x6F,
  system_opcode = 0x73,
};

constexpr std::uint32_t bit_field(std::uint32_t word, std::uint32_t high, std::uint32_t low) {
  return word >> low & ((2U << (high - low)) - 1);
}

constexpr std::int64_t as_signed(std::uint32_t word) { return static_cast<std::int32_t>(word); }

constexpr std::uint32_t sign_extended(std::uint32_t value, std::uint32_t bits) {
  return static_cast<std::uint32_t>(as_signed(value << (32 - bits)) >> (32 - bits));
}

constexpr std::uint32_t branch_offset(std::uint32_t word) {
  return sign_extended(bit_field(word, 31, 31) << 12U | bit_field(word, 7, 7) << 11U |
                           bit_field(word, 30, 25) << 5U | bit_field(word, 11, 8) << 1U,
                       13);
}

constexpr std::uint32_t jump_offset(std::uint32_t word) {
  return sign_extended(bit_field(word, 31, 31) << 20U | bit_field(word, 19, 12) << 12U |
                           bit_field(word, 20, 20) << 11U | bit_field(word, 30, 21) << 1U,
                       21);
}

constexpr bool branch_is_taken(std::uint32_t function, std::uint32_t a, std::uint32_t b) {
  const bool holds = function < 2 ? a == b : function < 6 ? as_signed(a) < as_signed(b) : a < b;
  return holds != (function % 2 == 1);
}

/// `alternate` turns add into subtract, and a logical right shift into an arithmetic one.
constexpr std::uint32_t arithmetic(std::uint32_t function, bool alternate, std::uint32_t a, std::uint32_t b) {
  switch (function) {
    case 0:
      return alternate ? a - b : a + b;
    case 1:
      return a << b % 32;
    case 2:
      return as_signed(a) < as_signed(b) ? 1 : 0;
    case 3:
      return a < b ? 1 : 0;
    case 4:
      return a ^ b;
    case 5:
      return alternate ? static_cast<std::uint32_t>(as_signed(a) >> b % 32) : a >> b % 32;
    case 6:
      return a | b;
    default:
      return a & b;
  }
}

/// The result is in the low 32 bits.
constexpr std::uint64_t multiply_or_divide(std::uint32_t function, std::uint32_t a, std::uint32_t b) {
  switch (function) {
    case 0:
      return std::uint64_t{a} * b;
    case 1:
      return as_signed(a) * as_signed(b) >> 32U;
    case 2:
      return as_signed(a) * std::int64_t{b} >> 32U;
    case 3:
      return std::uint64_t{a} * b >> 32U;
    case 4:
      return b == 0 ? -1 : as_signed(a) / as_signed(b);
    case 5:
      return b == 0 ? UINT32_MAX : a / b;
    case 6:
      return b == 0 ? a : as_signed(a) % as_signed(b);
    default:
      return b == 0 ? a : a % b;
  }
}

}  // namespace

Rv32Core::Rv32Core(Peripherals& peripherals, std::uint32_t ram_address, std::uint32_t ram_bytes)
    : peripherals_(peripherals), ram_address_(ram_address), ram_(ram_bytes), program_counter_(ram_address) {}

void Rv32Core::load(std::uint32_t address, std::span<const std::byte> bytes) {
  if (address - ram_address_ + bytes.size() > ram_.size()) crash("an image does not fit RAM at", address);
  std::memcpy(ram_.data() + (address - ram_address_), bytes.data(), bytes.size());
}

std::uint32_t Rv32Core::step() {
  const std::uint32_t here = program_counter_;
  if (here - ram_address_ >= ram_.size()) crash("it jumped out of RAM, to", here);
  const std::uint32_t word = read(here, 4);
  const std::uint32_t function = bit_field(word, 14, 12);
  const std::uint32_t a = registers_[bit_field(word, 19, 15)];
  const std::uint32_t b = registers_[bit_field(word, 24, 20)];
  const std::uint32_t immediate = sign_extended(word >> 20U, 12);
  const bool alternate = bit_field(word, 30, 30) != 0;
  std::uint32_t& result = registers_[bit_field(word, 11, 7)];
  std::uint32_t next = here + 4;
  std::uint32_t cycles = plain_cycles;

  switch (word & 0x7FU) {
    case lui_opcode:
      result = word & 0xFFFFF000U;
      break;
    case auipc_opcode:
      result = here + (word & 0xFFFFF000U);
      break;
    case jal_opcode:
    case jalr_opcode:
      result = next;
      next = (word & 0x7FU) == jal_opcode ? here + jump_offset(word) : (a + immediate) & ~1U;
      cycles = jump_cycles;
      break;
    case branch_opcode:
      if (!branch_is_taken(function, a, b)) break;
      next = here + branch_offset(word);
      cycles = jump_cycles;
      break;
    case load_opcode:
      result = read(a + immediate, 1U << function % 4);
      if (function < 2) result = sign_extended(result, 8U << function);
      cycles = load_cycles;
      break;
    case store_opcode:
      write(a + ((immediate & ~31U) | bit_field(word, 11, 7)), b, 1U << function % 4);
      break;
    case immediate_opcode:
      result = arithmetic(function, alternate && function == 5, a, immediate);
      break;
    case register_opcode:
      if (bit_field(word, 31, 25) == 1) {
        result = static_cast<std::uint32_t>(multiply_or_divide(function, a, b));
        cycles = function < 4 ? multiply_cycles : divide_cycles;
      } else {
        result = arithmetic(function, alternate, a, b);
      }
      break;
    case fence_opcode:  // Every access has ended before the next begins.
      break;
    case system_opcode:
      result = system_instruction(word);
      break;
    default:
      crash("it met the unknown instruction", word);
  }
  registers_[0] = 0;
  program_counter_ = next;
  ++instruction_count_;
  return cycles;
}

std::uint32_t Rv32Core::system_instruction(std::uint32_t instruction) {
  constexpr std::uint32_t wfi = 0x10500073;
  constexpr std::uint32_t mie = 0x304;
  constexpr std::uint32_t mcycle = 0xB00;
  constexpr std::uint32_t minstret = 0xB02;
  const std::uint32_t csr = instruction >> 20U;
  if (csr == mcycle) return static_cast<std::uint32_t>(peripherals_.cycle());
  if (csr == minstret) return static_cast<std::uint32_t>(instruction_count_);
  if (csr != mie && instruction != wfi) crash("it met the unknown instruction", instruction);
  if (instruction == wfi) peripherals_.wait_for_interrupt();
  return 0;
}

std::uint32_t Rv32Core::read(std::uint32_t address, std::uint32_t bytes) {
  const bool in_ram = address - ram_address_ < ram_.size();
  if (bytes > 4 || address % bytes != 0 || (!in_ram && bytes != 4))
    crash("it read part of a word at", address);
  if (!in_ram) return peripherals_.read(address);
  std::uint32_t value = 0;
  std::memcpy(&value, ram_.data() + (address - ram_address_), bytes);
  return value;
}

void Rv32Core::write(std::uint32_t address, std::uint32_t value, std::uint32_t bytes) {
  const bool in_ram = address - ram_address_ < ram_.size();
  if (bytes > 4 || address % bytes != 0 || (!in_ram && bytes != 4))
    crash("it wrote part of a word at", address);
  if (!in_ram) return peripherals_.write(address, value);
  std::memcpy(ram_.data() + (address - ram_address_), &value, bytes);
}

void Rv32Core::crash(const char* cause, std::uint32_t value) const {
  fail(FindingId::accel_firmware_crash,
       fmt::format("the firmware stopped at {:#x}: {} {:#x}.", program_counter_, cause, value),
       "this is a fault in clfit; please report it with the unit table.");
}

}  // namespace clfit::accel
