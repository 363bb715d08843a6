// Where an array argument's bytes come from and go to.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "clfit/window.hpp"
#include "device/opencl.hpp"
#include "exec/schedule/coordinator.hpp"
#include "launch/arguments/merger.hpp"
#include "plan/launch/spec.hpp"

namespace clfit::launch {

/// Offsets count in the array as the kernel sees it whole, and fall between its elements.
struct ArraySource {
  std::size_t parameter = 0;
  ElementType type;  ///< Of an element on the device.
  cl_mem_flags flags = 0;

  /// Set for a device array, and then nothing below is.
  cl::Buffer resident;

  /// `work` is the step's box in the plan.
  std::function<void(const Box& box, std::uint64_t offset_bytes, std::span<std::byte> to)> read;
  std::function<void(const Box& box, std::uint64_t offset_bytes, std::span<const std::byte> from,
                     const exec::Store& store)>
      write;
  /// Set where those two merely copy, so that transfers can do without them.
  std::byte* host = nullptr;
  std::uint64_t in_place_alignment_bytes = 0;
  bool skips_upload = false;  ///< As in exec::Binding.
  /// Or the one element that every element is a copy of.
  std::vector<std::byte> repeated_element;

  bool is_offset_table = false;
  /// The offset table that this array holds, if it is one and must start at zero in each slice.
  std::optional<detail::Table> rebased_table;
  /// The array exists only as each step's window, so offsets mean nothing.
  bool is_per_step = false;
  bool is_zeroed = false;
  std::optional<Merger> merger;
  bool starts_at_identity = false;
};

/// Makes `source` a view of host memory.
void view_host_memory(ArraySource& source, std::byte* host);

/// Fills `to` with copies of `element`; the last may be cut short.
void repeat_bytes(std::span<const std::byte> element, std::span<std::byte> to);

/// Writes zeros to the parts of an output that lie in none of `regions`, which do not overlap.
void clear_outside(const ArraySource& source, const plan::KernelArray& array,
                   std::span<const Region> regions);

}  // namespace clfit::launch
