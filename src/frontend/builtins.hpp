// The built-in functions of OpenCL C, by what they mean for a launch and for memory.
#pragma once

#include <cstdint>
#include <string_view>

namespace clfit::frontend {

enum class Builtin : std::uint8_t {
  unknown,  ///< It may do anything with a pointer.
  // Work-item functions that take a dimension: ids, then sizes.
  global_id,
  local_id,
  group_id,
  global_size,
  local_size,
  enqueued_local_size,
  num_groups,
  global_offset,
  // Those that take none.
  work_dim,
  global_linear_id,
  local_linear_id,

  barrier,
  group_function,  ///< Of a work-group or a sub-group.
  async_copy,
  vector_load,
  vector_store,
  atomic,
  atomic_load,
  atomic_store,
  image_read,
  image_write,
  stores_in_last,  ///< Such as sincos and frexp.
  no_access,       ///< Takes pointers or images, but touches none of their data.
  convert,         ///< convert_T
  as_type,         ///< as_T
  // Integer functions that indices are made of.
  min,
  max,
  clamp,
  abs,
  mul24,
  mad24,
  select,
  any,
  all,
};

Builtin classify_builtin(std::string_view name);

/// These need no value to have been there.
constexpr bool is_atomic_exchange(std::string_view name) {
  return name.ends_with("_xchg") || name.starts_with("atomic_exchange");
}

constexpr bool is_work_item_function(Builtin builtin) {
  return builtin >= Builtin::global_id && builtin <= Builtin::local_linear_id;
}
constexpr bool takes_dimension(Builtin builtin) {
  return builtin >= Builtin::global_id && builtin <= Builtin::global_offset;
}
constexpr bool asks_for_id(Builtin builtin) {
  return builtin >= Builtin::global_id && builtin <= Builtin::group_id;
}
constexpr bool depends_on_group_shape(Builtin builtin) {
  using enum Builtin;
  return builtin == local_id || builtin == group_id || (builtin >= local_size && builtin <= num_groups) ||
         (builtin >= local_linear_id && builtin <= async_copy);
}

}  // namespace clfit::frontend
