// Copies of host memory that is too large for the caches.
#pragma once

#include <cstddef>
#include <span>

namespace clfit {

/// memcpy that does not read the target into the cache first, which would double the traffic to memory.
void copy_past_cache(std::byte* to, std::span<const std::byte> from);

/// Copies as copy_past_cache() does, on several threads if there is enough to copy.
void copy_on_several_cores(std::byte* to, std::span<const std::byte> from);

}  // namespace clfit
