// An RV32IM processor, so that the board runs the firmware's real instructions and pays for each.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <vector>

namespace clfit::accel {

/// A small in-order core without caches, branch prediction or traps. Anything that would trap throws
/// "accel-firmware-crash".
class Rv32Core {
 public:
  /// The cycles that an instruction takes. One that goes to the bus also waits for it.
  static constexpr std::uint32_t plain_cycles = 1;
  static constexpr std::uint32_t load_cycles = 2;
  static constexpr std::uint32_t jump_cycles = 3;  ///< A branch that is taken counts as a jump.
  static constexpr std::uint32_t multiply_cycles = 3;
  static constexpr std::uint32_t divide_cycles = 34;

  /// Everything outside the core and its RAM. Each call may let time pass.
  class Peripherals {
   public:
    virtual ~Peripherals() = default;
    virtual std::uint32_t read(std::uint32_t address) = 0;
    virtual void write(std::uint32_t address, std::uint32_t word) = 0;
    virtual void wait_for_interrupt() = 0;
    [[nodiscard]] virtual std::uint64_t cycle() const = 0;
  };

  /// Execution starts at the first byte of RAM.
  Rv32Core(Peripherals& peripherals, std::uint32_t ram_address, std::uint32_t ram_bytes);

  void load(std::uint32_t address, std::span<const std::byte> bytes);

  /// Runs one instruction, and returns its cycles.
  std::uint32_t step();

  [[nodiscard]] std::span<const std::byte> ram() const { return ram_; }
  [[nodiscard]] std::uint64_t instruction_count() const { return instruction_count_; }

 private:
  [[noreturn]] void crash(const char* cause, std::uint32_t value) const;
  std::uint32_t read(std::uint32_t address, std::uint32_t bytes);
  void write(std::uint32_t address, std::uint32_t value, std::uint32_t bytes);
  std::uint32_t system_instruction(std::uint32_t instruction);

  Peripherals& peripherals_;
  std::uint32_t ram_address_;
  std::vector<std::byte> ram_;
  std::array<std::uint32_t, 32> registers_{};
  std::uint32_t program_counter_;
  std::uint64_t instruction_count_ = 0;
};

}  // namespace clfit::accel
