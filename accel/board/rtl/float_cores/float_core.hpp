// A configuration of AMD's Floating-Point Operator, and the arithmetic that its product guide PG060 states.
#pragma once

#include <cstdint>
#include <optional>

namespace clfit::accel {

enum class FloatOperation : std::uint8_t {
  add,
  multiply,
  divide,
  square_root,
  compare,
  multiply_add,
  reciprocal,
  reciprocal_square_root,
  exponential,
  logarithm,
  signed_to_float,
  unsigned_to_float,
  float_to_signed,
  float_to_float,
};

/// A float's fraction includes its hidden bit. An integer has no fraction.
struct NumberFormat {
  int bits = 0;
  int fraction_bits = 0;

  bool operator==(const NumberFormat&) const = default;
};

/// The codes of the operation channel. A comparison has its number in bits 5 to 3.
inline constexpr int add_code = 0;
inline constexpr int subtract_code = 1;
inline constexpr int condition_code_comparison = 7;
constexpr int comparison_code(int comparison) { return comparison << 3 | 4; }

struct FloatCore {
  FloatOperation operation = FloatOperation::add;
  NumberFormat operand;
  NumberFormat result;
  std::optional<int> fixed_code = 0;  ///< Absent if the core has an operation channel.
  int latency_cycles = 0;
  bool has_clock_enable = false;

  bool operator==(const FloatCore&) const = default;

  [[nodiscard]] int operand_count() const;
  /// Whether the guide fixes every bit. Otherwise it allows an error of one unit in the last place.
  [[nodiscard]] bool is_correctly_rounded() const;
};

/// The bits of the result channel. The models' Verilog calls this, so it takes the fields of a FloatCore.
std::uint64_t float_core_result(int operation, int operand_bits, int operand_fraction_bits, int result_bits,
                                int result_fraction_bits, int code, std::uint64_t a, std::uint64_t b,
                                std::uint64_t c);

}  // namespace clfit::accel
