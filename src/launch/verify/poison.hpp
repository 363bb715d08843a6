// Values that change a result wherever a kernel reads them.
#pragma once

#include <array>
#include <cstddef>
#include <span>
#include <vector>

#include "clfit/element_type.hpp"

namespace clfit::launch {

/// Each step is tried with several values, since a maximum passes over NaN and over low numbers, and a
/// minimum over high ones.
enum class Poison { none, invalid, high, low, past_high };
inline constexpr std::array poisons{Poison::invalid, Poison::high, Poison::low};

/// Returns one element of `type`. Integers may be indices, so they stay within the range of those in
/// `window`; past_high, which is for integers only, is one above it.
std::vector<std::byte> poison_element(const ElementType& type, Poison poison,
                                      std::span<const std::byte> window);

/// Whether `result` holds a NaN or a huge float where `truth` does not.
bool shows_poison(const ElementType& type, std::span<const std::byte> truth,
                  std::span<const std::byte> result);

}  // namespace clfit::launch
