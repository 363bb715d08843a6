// A kernel's accesses, with their addresses and conditions as expressions over the integers.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "frontend/tree/tree.hpp"

namespace clfit::frontend::symbolic {

__extension__ using Wide = __int128;

constexpr Wide power_of_two(unsigned exponent) { return Wide{1} << exponent; }
constexpr Wide magnitude(Wide value) { return value < 0 ? -value : value; }

/// The divisor must be positive.
constexpr Wide divide_down(Wide value, Wide divisor) {
  if (divisor == 1) return value;
  if (value >= 0 && value < divisor) return 0;
  const Wide quotient = value / divisor;
  return quotient * divisor > value ? quotient - 1 : quotient;
}
constexpr Wide divide_upward(Wide value, Wide divisor) { return -divide_down(-value, divisor); }

/// The integers from `least` to `greatest`, both included.
struct Range {
  Wide least = 0;
  Wide greatest = 0;

  [[nodiscard]] constexpr bool empty() const { return least > greatest; }
  [[nodiscard]] constexpr bool is_single() const { return least == greatest; }
  [[nodiscard]] constexpr bool contains(const Range& other) const {
    return least <= other.least && other.greatest <= greatest;
  }
  [[nodiscard]] constexpr Range within(const Range& other) const {
    return {std::max(least, other.least), std::min(greatest, other.greatest)};
  }
  [[nodiscard]] constexpr Range hull(const Range& other) const {
    return {std::min(least, other.least), std::max(greatest, other.greatest)};
  }
  [[nodiscard]] constexpr Range shifted(Wide by) const { return {least + by, greatest + by}; }
  [[nodiscard]] constexpr Range plus(const Range& other) const {
    return {least + other.least, greatest + other.greatest};
  }
  [[nodiscard]] constexpr Range scaled(Wide by) const {
    return by < 0 ? Range{greatest * by, least * by} : Range{least * by, greatest * by};
  }
  bool operator==(const Range&) const = default;
};

struct IntegerType {
  std::uint8_t bits = 64;
  bool is_signed = true;

  [[nodiscard]] constexpr Range range() const {
    return is_signed ? Range{-power_of_two(bits - 1U), power_of_two(bits - 1U) - 1}
                     : Range{0, power_of_two(bits) - 1};
  }
  [[nodiscard]] constexpr Wide wrapped(Wide value) const {
    const Wide least = range().least;
    return ((value - least) & (power_of_two(bits) - 1)) + least;
  }
  /// Its arithmetic has no defined result on overflow.
  [[nodiscard]] constexpr bool may_overflow() const { return is_signed && bits >= 32; }
  bool operator==(const IntegerType&) const = default;
};

inline constexpr IntegerType truth_type{1, false};
inline constexpr IntegerType offset_type{64, true};

/// An index into Graph::expressions. Zero stands for none.
using Id = std::uint32_t;
/// An index into Graph::paths. Zero stands for the path that every work-item takes.
using PathId = std::uint32_t;

/// Arithmetic is that of the mathematical integers. Only `wrap` and `checked` bring a value into a type.
enum class Op : std::uint8_t {
  constant,  ///< It has `value`.
  unknown,   ///< Any value of `type`. It is a different one in each trip of the loops around it.
  scalar,    ///< Graph::scalars[index].

  // These concern the dimension `index`.
  global_id,
  local_id,
  group_id,
  global_size,
  local_size,
  global_offset,
  dimensions,

  trip,     ///< The number of trips that the loop `index` has completed.
  carried,  ///< A variable at the start of a trip of the loop `index`. See Loop::carried.
  last,     ///< The value `a` in the trip that leaves the loop `index`, in which `b` holds.
  element,  ///< The `type` at the byte offset `a` in the array `index`, provided that nothing writes there.
  load,     ///< It is the element `a` if that is known, and unknown otherwise.

  add,
  subtract,
  multiply,
  divide,  ///< It rounds toward zero.
  remainder,
  divide_down,
  power_of_two,
  bit_and,
  bit_or,
  bit_xor,
  min,
  max,
  wrap,     ///< `a` modulo 2^bits, in the range of `type`.
  checked,  ///< It is `a` in the range of `type`. Beyond that, a compiler may wrap it or widen it.
  limited,  ///< It is `a` in the range of `type`, and anything otherwise.
  select,   ///< c ? a : b.

  // These have the value 0 or 1.
  less,
  equal,
  both,
  either,
  negation,
};

struct Expression {
  Op op = Op::unknown;
  IntegerType type;
  /// It depends on something other than ids, scalars and trips.
  bool is_opaque = false;
  /// It is the same in all trips of any loop that is nested deeper than this.
  std::uint16_t loop_depth = 0;
  /// Has a bit for each dimension and loop that it depends on. Loops may share a bit.
  std::uint32_t sources = 0;
  std::uint32_t index = 0;
  Id a = 0;
  Id b = 0;
  Id c = 0;
  Wide value = 0;

  bool operator==(const Expression&) const = default;
};

/// The conditions under which a work-item gets somewhere: those of `parent`, and one more.
struct Path {
  PathId parent = 0;
  std::uint32_t length = 0;
  /// If there is none, the path enters `loop`, and is at the start of any of its trips.
  Id condition = 0;
  std::uint32_t loop = 0;
};

/// One execution of a loop statement. Its counters are expressions in `trip`.
struct Loop {
  /// A variable that changes from trip to trip, and is no counter.
  struct Carried {
    Id value = 0;
    Id initial = 0;
    Id next = 0;
  };

  std::uint16_t depth = 1;
  Id trip = 0;
  /// All of these hold in a trip that another one follows.
  std::vector<Id> repeats_if;
  /// They are tested at the start of each trip, and nothing else ends the loop.
  bool is_counted = false;
  std::vector<Carried> carried;
  /// It is null for a loop that no access or escape refers to.
  const tree::Node* statement = nullptr;
};

/// A value that goes where the graph does not follow it: into memory, a floating-point number or a branch.
struct Escape {
  Id value = 0;
  const tree::Node* node = nullptr;
};

/// An integer within an argument that is passed by value.
struct Scalar {
  std::size_t parameter = 0;
  std::uint64_t offset_bytes = 0;
  IntegerType type;

  /// `values` has the bytes of each parameter that is known.
  [[nodiscard]] std::optional<Wide> read(std::span<const std::span<const std::byte>> values) const;
};

/// One site, as it is reached through one chain of calls.
struct Access {
  const tree::Node* node = nullptr;
  std::size_t site = 0;  ///< It means nothing for local memory.
  PathId path = 0;
  Id offset = 0;  ///< It counts bytes. Without one, the access may be anywhere.
  std::uint64_t size_bytes = 0;
  bool reads = false;
  bool writes = false;
  /// It touches each of its bytes, as a store to one lane or of a struct with padding does not.
  bool is_gapless = false;
  /// Its pointer is into one array on every path.
  bool has_known_array = false;
  /// Its path or its offset is opaque.
  bool is_opaque = false;
  /// It stands for stores to one address on all the branches of `path`, each of which has its own entry too.
  bool joins_branches = false;
};

/// A parameter of the kernel, or a variable that has an address.
struct Array {
  const tree::Variable* variable = nullptr;
  std::vector<Access> accesses;
  unsigned dimensions = 0;
  std::vector<std::size_t> tables;
};

struct Graph {
  std::vector<Expression> expressions{Expression{}};
  std::vector<Path> paths{Path{}};
  std::vector<Loop> loops;
  std::vector<Scalar> scalars;
  /// Only a graph of all effects has these.
  std::vector<Escape> escapes;
  /// The kernel's parameters come first.
  std::vector<Array> arrays;
  std::size_t parameter_count = 0;
  /// Says for each dimension whether some expression has a local id or a group id.
  std::array<bool, 3> is_grouped{};
  unsigned address_bits = 64;
};

}  // namespace clfit::frontend::symbolic
