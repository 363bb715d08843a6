#include "frontend/builtins.hpp"

#include <array>
#include <utility>

namespace clfit::frontend {

Builtin classify_builtin(std::string_view name) {
  using enum Builtin;
  // A * stands for any ending. The first match counts.
  static constexpr auto table = std::to_array<std::pair<std::string_view, Builtin>>({
      {"get_global_id", global_id},
      {"get_local_id", local_id},
      {"get_group_id", group_id},
      {"get_global_size", global_size},
      {"get_local_size", local_size},
      {"get_enqueued_local_size", enqueued_local_size},
      {"get_num_groups", num_groups},
      {"get_global_offset", global_offset},
      {"get_work_dim", work_dim},
      {"get_global_linear_id", global_linear_id},
      {"get_local_linear_id", local_linear_id},
      {"barrier", barrier},
      {"work_group_barrier", barrier},
      {"work_group_*", group_function},
      {"sub_group_*", group_function},
      {"intel_sub_group_*", group_function},
      {"get_sub_group_*", group_function},
      {"get_max_sub_group_size", group_function},
      {"get_num_sub_groups", group_function},
      {"get_enqueued_num_sub_groups", group_function},
      {"async_work_group_copy", async_copy},
      {"async_work_group_strided_copy", async_copy},
      {"async_work_group_*", group_function},
      {"vload*", vector_load},
      {"vstore*", vector_store},
      {"atomic_work_item_fence", no_access},
      {"atomic_load*", atomic_load},
      {"atomic_store*", atomic_store},
      {"atomic_init", atomic_store},
      {"atomic_flag_clear*", atomic_store},
      {"atomic_*", atomic},
      {"atom_*", atomic},
      {"read_image*", image_read},
      {"write_image*", image_write},
      {"sincos", stores_in_last},
      {"frexp", stores_in_last},
      {"modf", stores_in_last},
      {"fract", stores_in_last},
      {"remquo", stores_in_last},
      {"lgamma_r", stores_in_last},
      {"get_image_*", no_access},
      {"prefetch", no_access},
      {"printf", no_access},
      {"convert_*", convert},
      {"as_*", as_type},
      {"min", min},
      {"max", max},
      {"clamp", clamp},
      {"abs", abs},
      {"mul24", mul24},
      {"mad24", mad24},
      {"select", select},
      {"any", any},
      {"all", all},
  });
  for (const auto& [pattern, builtin] : table) {
    if (pattern.ends_with('*') ? name.starts_with(pattern.substr(0, pattern.size() - 1)) : name == pattern) {
      return builtin;
    }
  }
  return unknown;
}

}  // namespace clfit::frontend
