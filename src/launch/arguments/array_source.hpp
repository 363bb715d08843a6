// Where an array argument's bytes come from and go to.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <span>

#include "clfit/argument.hpp"
#include "exec/operation.hpp"

namespace clfit::launch {

struct ArraySource {
  std::size_t parameter = 0;
  /// It is null for the table of Strips, which is no argument of its own.
  const detail::ArgumentData* argument = nullptr;
  ElementType type;  ///< The type of an element on the device.
  /// What the executor is told, except for the functions that depend on a device or a plan. Its `host` is set
  /// only if `read` and `write` merely copy.
  exec::Binding binding;

  // These reach a host array. `box` is the step's. Offsets count in the whole array as the kernel sees it,
  // and fall between its elements.
  std::function<void(const Box& box, std::uint64_t offset_bytes, std::span<std::byte> to)> read;
  std::function<void(const Box& box, std::uint64_t offset_bytes, std::span<const std::byte> from,
                     const exec::Store& store)>
      write;

  bool is_offset_table = false;
  /// The offset table that this array holds, if it is one and must start at zero in each slice.
  std::optional<detail::OffsetTable> rebased_table;
  /// The array exists only as each step's window, so offsets mean nothing.
  bool is_per_step = false;
};

/// Makes `source` a view of host memory.
void view_host_memory(ArraySource& source, std::byte* host);

/// Fills `to` with copies of `element`; the last may be cut short.
void repeat_bytes(std::span<const std::byte> element, std::span<std::byte> to);

}  // namespace clfit::launch
