// Turns the host's addresses into the scheduler's, after checking them.
#pragma once

#include <stdint.h>

#include "almaif.hpp"
#include "unit_table.hpp"

namespace clfit::firmware {

/// Data memory as packets and arguments address it.
constexpr MemoryRegion packet_view(const Settings& settings) {
  return {settings.absolute_addresses != 0 ? settings.data.host_address : 0, settings.data.bus_address,
          settings.data.bytes};
}

/// The bus address of `bytes` at the host's `address`, or 0 unless they can be used as words of `region`.
[[gnu::noinline]] constexpr uint32_t find_block(const MemoryRegion& region, Wide address, uint32_t bytes) {
  const Wide offset = address - region.host_address;
  const bool inside = offset < region.bytes && bytes <= region.bytes - low_word(offset);
  return inside && address != 0 && low_word(address) % 4 == 0 ? region.bus_address + low_word(offset) : 0;
}

}  // namespace clfit::firmware
