// Fills the queue as PoCL's driver does, by the protocol's own byte offsets. Freestanding.
#pragma once

#include <stdint.h>

#include "fake_board.hpp"

namespace clfit::test {

inline void store(void* memory, uint32_t offset, uint64_t value, uint32_t bytes) {
  for (uint32_t byte = 0; byte < bytes; ++byte) {
    static_cast<uint8_t*>(memory)[offset + byte] = static_cast<uint8_t>(value >> (8 * byte));
  }
}

/// The settings of the board that the packets in the tests were captured from.
constexpr Settings plain_settings() {
  return {.control = {0x4000'0000, 0x4000'0000, 0x3000},
          .data = {0x4001'0000, 0x4001'0000, FakeBoard::data_bytes},
          .external = {},
          .unit_data_address = 0,
          .timeout_cycles = 1'000'000,
          .queue_slots = 4,
          .cycle_nanoseconds_q16 = 10U << 16U,
          .argument_stride = 1,
          .pointer_bytes = 4,
          .absolute_addresses = 0};
}

inline void add_unit(UnitTable& table, uint32_t kernel) {
  table.units[table.unit_count] = {FakeBoard::first_unit_address + table.unit_count * FakeBoard::unit_spacing,
                                   kernel};
  ++table.unit_count;
}

class FakeHost {
 public:
  explicit FakeHost(FakeBoard& board) : board_(board), settings_(board.table.settings) {}

  void connect(uint32_t first_index = 0) {
    for (uint32_t slot = 0; slot < settings_.queue_slots; ++slot)
      store(&board_.queue_word(64 + 64 * slot), 0, 1, 2);
    board_.queue_word(40) = board_.queue_word(48) = first_index;
    board_.control[0x200 / 4] = 2;
  }

  bool can_send() {
    return board_.queue_word(40) - board_.queue_word(48) < settings_.queue_slots &&
           (*next_slot() & 0xFFFFU) == 1;
  }

  void send(const Packet& packet) {
    uint32_t* slot = next_slot();
    for (uint32_t word = 0; word < 16; ++word) slot[word] = packet.words[word];
    ++board_.queue_word(40);
  }

  /// How packets and arguments spell an offset in data memory.
  [[nodiscard]] uint64_t address_of(uint32_t offset) const {
    return offset + (settings_.absolute_addresses != 0 ? settings_.data.host_address : 0);
  }

  /// Begins a launch's block. Blocks are used in turn, and more of them exist than slots.
  void begin(Intent& intent) {
    intent.block = 0x2000 + block_count_++ % 24 * 0x800;
    intent.block_bytes = 32;
    argument_count_ = 0;
    for (uint32_t word = 0; word < 0x800 / 4; ++word)
      board_.data[intent.block / 4 + word] = word < 8 ? 0 : 0xA5A5A5A5;
  }

  /// A buffer at `offset` in data memory, or a null pointer for 0.
  void add_buffer(Intent& intent, uint32_t offset) {
    store(intent.arguments[argument_count_], 0, offset != 0 ? settings_.unit_data_address + offset : 0, 8);
    store(next_argument(intent, settings_.pointer_bytes), 0, offset != 0 ? address_of(offset) : 0,
          settings_.pointer_bytes);
  }

  void add_scalar(Intent& intent, const uint8_t* value, uint32_t bytes) {
    uint8_t* wanted = intent.arguments[argument_count_];
    uint8_t* sent = next_argument(intent, bytes);
    for (uint32_t byte = 0; byte < bytes; ++byte) wanted[byte] = sent[byte] = value[byte];
  }

  /// The launch's packet: as for a program binary if `with_context`, else as for a built-in kernel.
  Packet dispatch(const Intent& intent, bool with_context) {
    const uint32_t context = intent.block + 0x7C0;
    Packet packet = {};
    store(&packet, 0, 0x0104, 2);
    store(&packet, 2, intent.dimensions, 2);
    for (uint32_t axis = 0; axis < 3; ++axis) {
      store(&packet, 4 + 2 * axis, intent.local[axis], 2);
      store(&packet, 12 + 4 * axis, with_context ? 0 : intent.local[axis] * intent.groups[axis], 4);
      store(board_.data, context + 4 * axis, intent.groups[axis], 4);
      store(board_.data, context + 12 + 4 * axis, intent.offset[axis], 4);
      store(board_.data, context + 24 + 4 * axis, intent.local[axis], 4);
    }
    store(&packet, 32, intent.kernel_id, 8);
    store(&packet, 40, address_of(intent.block + 32), 8);
    store(&packet, 48, with_context ? address_of(context) : 0, 8);
    store(&packet, 56, address_of(intent.block), 8);
    return packet;
  }

  static Packet barrier(uint64_t signal_address, uint32_t position = 0) {
    Packet packet = {};
    store(&packet, 0, 0x0108, 2);
    store(&packet, 8 + 8 * position, signal_address, 8);
    store(&packet, 48, 6, 8);  // The driver's count can be wrong.
    return packet;
  }

  uint32_t* log() {
    return settings_.queue_slots <= 3 ? &board_.control[0x400 / 4]
                                      : &board_.queue_word(64 + 64 * settings_.queue_slots);
  }
  uint32_t error_count() { return log()[2]; }

 private:
  uint32_t* next_slot() {
    return &board_.queue_word(64 + 64 * (board_.queue_word(40) % settings_.queue_slots));
  }

  uint8_t* next_argument(Intent& intent, uint32_t bytes) {
    if (settings_.argument_stride == 128) intent.block_bytes = 32 + 128 * argument_count_;
    uint8_t* place = reinterpret_cast<uint8_t*>(board_.data) + intent.block + intent.block_bytes;
    intent.block_bytes += bytes;
    ++argument_count_;
    return place;
  }

  FakeBoard& board_;
  const Settings& settings_;
  uint32_t block_count_ = 0;
  uint32_t argument_count_ = 0;
};

}  // namespace clfit::test
