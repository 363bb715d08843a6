// The types of a table's arguments, and those that PoCL gives its built-in kernels.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "clfit/element_type.hpp"

namespace clfit::accel {

/// The number or vector that an argument's type is or points to. A struct, or void, gives nothing.
std::optional<ElementType> number_in_type(std::string_view type);

struct BuiltInKernel {
  std::string_view name;
  std::vector<std::string_view> parameter_types;  ///< As in TableArgument, or "pipe".
};

/// The kernel that PoCL 6.0 and later have under that id. A greater id gives null: users add their own there.
const BuiltInKernel* find_built_in_kernel(std::uint64_t id);

}  // namespace clfit::accel
