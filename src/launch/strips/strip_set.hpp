// All the strips of one launch, and the steps that bind them.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "launch/bound_launch.hpp"
#include "launch/kernel_state.hpp"
#include "launch/strips/layout.hpp"
#include "launch/strips/table.hpp"

namespace clfit::launch {

/// One of the launch's arrays that holds strips.
struct StripArray {
  std::size_t array = 0;   ///< Its position in BoundLaunch::sources.
  std::size_t layout = 0;  ///< Its position in StripSet::layouts.
  std::uint64_t record_bytes = 1;
  /// The size of what its parameter points to.
  std::uint64_t element_bytes = 1;
  /// So many records follow the last strip, as the end of the last row does.
  std::uint64_t final_records = 0;

  [[nodiscard]] std::uint64_t size_bytes(const PackedStrips& packed) const {
    return (packed.padded_records + final_records) * record_bytes;
  }
  [[nodiscard]] std::uint64_t record_units(TableUnit unit) const {
    return unit == TableUnit::records ? 1
           : unit == TableUnit::bytes ? record_bytes
                                      : record_bytes / element_bytes;
  }
};

/// It is a plain value, so that other forms of its tables can be tried on a copy.
struct StripSet {
  std::vector<StripLayout> layouts;
  std::vector<StripArray> arrays;
  std::vector<StripTable> tables;
  /// Given a step's packing of each layout, it names an integer of a matrix that overflows, or returns an
  /// empty string. It is null for other strips.
  std::function<std::string(std::span<const PackedStrips>)> find_overflow;
  /// It is set if a matrix's values are passed. Its `places_in` is not.
  std::optional<ProbedStrips> matrix_values;

  [[nodiscard]] bool is_matrix() const { return static_cast<bool>(find_overflow); }
  [[nodiscard]] std::size_t layout_of(const StripTable& table) const {
    return arrays[table.described].layout;
  }
  [[nodiscard]] std::vector<PackedStrips> pack(const Interval& positions) const {
    std::vector<PackedStrips> packed;
    packed.reserve(layouts.size());
    for (const StripLayout& layout : layouts) packed.push_back(layout.pack(positions));
    return packed;
  }
};

/// Completes what the binder has begun: the arrays that hold strips, their tables, and `launch.lockstep`.
/// `arguments` has one entry for each parameter.
void bind_strips(BoundLaunch& launch, detail::KernelState& kernel,
                 std::span<const detail::ArgumentData> arguments);

// The rest are the steps of bind_strips() that have files of their own.

/// Adds Strips and flat arrays with their layouts, which are not padded yet.
void add_plain_strips(BoundLaunch& launch, const detail::KernelState& kernel, StripSet& set);
/// Lets the launch reach those arrays, once their tables have settled the padding.
void connect_plain_strips(BoundLaunch& launch, const detail::KernelState& kernel, const StripSet& set);

/// Adds and connects the parts of a matrix, and the arrays that follow it.
void add_matrix_strips(BoundLaunch& launch, detail::KernelState& kernel, StripSet& set);
/// Refuses parts that the kernel could not place without a further table.
void check_matrix_tables(const BoundLaunch& launch, const detail::KernelState& kernel, const StripSet& set);

/// Returns how to reach a flat array that the binder has given its shape. Refuses one that is not in host
/// memory, or whose first axis is not that of its strips or its matrix.
StripMemory flat_memory(const BoundLaunch& launch, const detail::KernelState& kernel, std::size_t array);
/// Makes each step pack its own records of the array.
void connect_in_lockstep(ArraySource& source, const StripLayout& layout, const StripMemory& memory);

/// Refuses a table whose form the kernel's source contradicts, and one that is in doubt unless the source
/// settles it.
void check_tables_against_source(const BoundLaunch& launch, const detail::KernelState& kernel,
                                 const StripSet& set);

}  // namespace clfit::launch
