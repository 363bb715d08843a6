// What the built-in functions do with the pointers that they are given.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "frontend/access/sites.hpp"

namespace clfit::frontend {

/// For each i below the count, it touches `size_bytes` from pointer + (offset + i * stride) * step_bytes on.
/// The offset is 0, and the count and stride are 1, unless an argument gives them.
struct BuiltinAccess {
  std::size_t pointer_argument = 0;
  std::optional<std::size_t> offset_argument;
  std::optional<std::size_t> count_argument;
  std::optional<std::size_t> stride_argument;
  std::uint64_t step_bytes = 0;
  std::uint64_t size_bytes = 0;
  std::uint64_t alignment_bytes = 1;
  bool reads = false;
  bool writes = false;
  /// It holds only where the call's value is not used.
  Accumulation accumulation = Accumulation::none;
};

/// Returns nothing if the call has a pointer and is not known, so that it may do anything with it.
std::optional<std::vector<BuiltinAccess>> accesses_of_builtin(const tree::Node& call);

/// The operation of an atomic function of any version, such as "add" for atom_add and for
/// atomic_fetch_add_explicit, or "cmpxchg" for every compare-and-swap. It is empty for other functions.
std::string_view atomic_operation(std::string_view name);

constexpr bool is_async_copy(std::string_view name) {
  return name == "async_work_group_copy" || name == "async_work_group_strided_copy";
}

}  // namespace clfit::frontend
