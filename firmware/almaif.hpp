// The AlmaIF version 3 protocol, as PoCL's almaif driver speaks it. All of it is little-endian.
#pragma once

#include <stdint.h>

#include "wide.hpp"

namespace clfit::firmware {

/// The driver refuses larger work-groups, whatever the board could do.
inline constexpr uint32_t driver_max_group_items = 64;

/// The driver puts no buffer into the first bytes of data memory, and aligns each one.
inline constexpr uint32_t driver_reserved_bytes = 4096;
inline constexpr uint32_t driver_buffer_alignment = 64;

/// From PoCL 7.2, each argument starts a slot of this size. Earlier drivers pack them.
inline constexpr uint32_t argument_slot_bytes = 128;

/// Byte offsets in the control region.
namespace control {
inline constexpr uint32_t command = 0x200;
inline constexpr uint32_t interface_version = 0x308;
inline constexpr uint32_t core_count = 0x30C;
inline constexpr uint32_t control_bytes = 0x310;
inline constexpr uint32_t image_bytes = 0x314;
inline constexpr uint32_t image_start = 0x318;
inline constexpr uint32_t queue_bytes = 0x320;
inline constexpr uint32_t queue_start = 0x328;
inline constexpr uint32_t data_bytes = 0x330;
inline constexpr uint32_t data_start = 0x338;
inline constexpr uint32_t features = 0x340;
inline constexpr uint32_t pointer_bytes = 0x348;
inline constexpr uint32_t size = 0x400;

inline constexpr uint32_t version = 3;
inline constexpr uint32_t run_command = 2;
inline constexpr uint32_t bus_master_feature = 1;  ///< With this feature, addresses are absolute.
}  // namespace control

/// Byte offsets in queue memory: a header, then the slots. The indices count packets, in 32 bits.
namespace queue {
inline constexpr uint32_t slot_count = 24;
inline constexpr uint32_t write_index = 40;
inline constexpr uint32_t read_index = 48;
inline constexpr uint32_t header_bytes = 64;
inline constexpr uint32_t slot_bytes = 64;

constexpr uint32_t bytes(uint32_t slots) { return header_bytes + slots * slot_bytes; }
constexpr uint32_t slot_offset(uint32_t index, uint32_t slots) { return bytes(index % slots); }
}  // namespace queue

/// Byte offsets in a launch's metadata block. The kernel's arguments follow the block.
namespace metadata {
inline constexpr uint32_t signal = 0;
inline constexpr uint32_t start_time = 8;
inline constexpr uint32_t finish_time = 16;
inline constexpr uint32_t size = 32;

/// The driver reacts to no other signal. Its manual gives 2 for failure, but it then waits for ever.
inline constexpr uint32_t finished = 1;
}  // namespace metadata

/// Byte offsets of the x, y, z triples in pocl_context32. What follows them varies with the PoCL version.
namespace context {
inline constexpr uint32_t group_count = 0;
inline constexpr uint32_t global_offset = 12;
inline constexpr uint32_t local_size = 24;
inline constexpr uint32_t size = 36;
}  // namespace context

/// One queue slot. AlmaIF gives each packet type a bit of its own, whereas HSA numbers the types.
struct Packet {
  static constexpr uint32_t empty = 0x01;
  static constexpr uint32_t dispatch = 0x04;
  static constexpr uint32_t barrier = 0x08;
  /// A reserved header bit that the scheduler sets while it works on the packet.
  static constexpr uint32_t taken = 0x8000;
  static constexpr uint32_t dependency_count = 5;
  static constexpr uint32_t context_word = 12;

  uint32_t words[16];

  [[nodiscard]] constexpr uint32_t header() const { return half(0); }
  [[nodiscard]] constexpr uint32_t type() const { return words[0] & 0xFFU; }
  [[nodiscard]] constexpr Wide metadata_address() const { return pair(14); }

  [[nodiscard]] constexpr uint32_t dimensions() const { return half(1); }
  [[nodiscard]] constexpr uint32_t local_size(uint32_t axis) const { return half(2 + axis); }
  [[nodiscard]] constexpr uint32_t global_size(uint32_t axis) const { return words[3 + axis]; }
  [[nodiscard]] constexpr Wide kernel_id() const { return pair(8); }
  [[nodiscard]] constexpr Wide argument_address() const { return pair(10); }
  [[nodiscard]] constexpr Wide context_address() const { return pair(context_word); }

  /// A barrier's signal addresses: absolute in both address modes, and 0 where unused.
  [[nodiscard]] constexpr Wide dependency(uint32_t index) const { return pair(2 + 2 * index); }

 private:
  [[nodiscard]] constexpr uint32_t half(uint32_t index) const {
    return words[index / 2] >> (index % 2 * 16) & 0xFFFFU;
  }
  [[nodiscard]] constexpr Wide pair(uint32_t index) const {
    return join_words(words[index], words[index + 1]);
  }
};
static_assert(sizeof(Packet) == queue::slot_bytes);

}  // namespace clfit::firmware
