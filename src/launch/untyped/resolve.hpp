// Turns arguments that are given by name, as text or as untyped arrays into ones that can be bound.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "clfit/argument.hpp"
#include "clfit/array_view.hpp"
#include "clfit/window.hpp"
#include "launch/kernel_state.hpp"

namespace clfit::launch {

/// What a window may name besides the ids. An id hides a constant of the same name.
struct WindowNames {
  std::map<std::string, std::int64_t, std::less<>> constants;
  std::map<std::string, ConstArrayView, std::less<>> tables;
};

/// Returns the subscripts of "src[y-2:y+3, :]", or none if there is no bracket. Refuses with "bad-window".
std::vector<Subscript> parse_window(std::string_view text, const WindowNames& names);

/// Reads a macro's value as the compiler does, for which 010 is eight. Returns nothing unless it is a whole
/// number.
std::optional<std::int64_t> parse_macro_number(std::string_view text);

/// Reads a number, the lanes of a vector, count(x) or start(x), for a parameter of `type` that `what`
/// describes.
detail::ArgumentData parse_value(const std::string& text, const ElementType& type, const std::string& what);

/// Returns the arguments in the order of the kernel's parameters, each with its type, its window and its
/// memory. It calls each MakeArray once, in that order.
std::vector<detail::ArgumentData> resolve_arguments(detail::KernelState& kernel, const Range& range,
                                                    std::vector<Argument> arguments);

}  // namespace clfit::launch
