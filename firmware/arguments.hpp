// Reads a launch's arguments, and notices if the driver has laid them out otherwise than the table says.
#pragma once

#include <stdint.h>

#include "almaif.hpp"
#include "bus.hpp"
#include "error_log.hpp"
#include "memory.hpp"
#include "unit_table.hpp"

namespace clfit::firmware {

/// It is made for one packet.
template <Bus Board, class Kernel>
class ArgumentReader {
 public:
  /// `words` gets Argument::value_words() for each argument in turn.
  ArgumentReader(Board& bus, const Settings& settings, const Kernel& kernel, uint32_t* words)
      : bus_(bus), settings_(settings), kernel_(kernel), words_(words) {}

  /// Returns false once it has reported why the arguments cannot be used.
  bool read(const Packet& packet, const MemoryRegion& memory, Reporter<Board>& reporter) {
    if (kernel_.argument_count == 0) return true;
    block_ = find_block(memory, packet.argument_address(), 1);
    if (block_ == 0) return reporter.report_address(argument_block, packet.argument_address());
    room_bytes_ = memory.bus_address + memory.bytes - block_;
    data_address_ = memory.host_address;

    const uint32_t stride = settings_.argument_stride;
    unpack(stride);
    // No field of a packet gives the stride. But only drivers with slots send a global size beside a context.
    const bool must_have_slots = packet.context_address() != 0 && packet.global_size(0) != 0;
    if (kernel_.argument_count > 1 &&
        (must_have_slots ? stride == 1 : gap_belies(stride) || other_stride_fits_better(stride))) {
      return reporter.report(Fault::wrong_argument_stride, 0, stride);
    }
    if (fault_ == Fault::none) return true;
    if (fault_ == Fault::null_buffer) return reporter.report(fault_, use_ - first_argument);
    return reporter.report_address(use_, use_ == argument_block ? packet.argument_address() : pointer_);
  }

 private:
  /// Whether all is zeros from the first argument into the second slot, but for where the other stride would
  /// have the next arguments. Only a long gap counts.
  bool gap_belies(uint32_t stride) {
    const uint32_t first_end = bytes_of(kernel_.arguments[0]);
    if (packed_end_ > argument_slot_bytes / 2 || room_bytes_ <= argument_slot_bytes) return false;
    const bool packed = stride == 1;
    return are_zeros(first_end, packed_end_) == packed &&
           are_zeros(argument_slot_bytes, argument_slot_bytes + 4) != packed &&
           are_zeros(packed_end_, argument_slot_bytes);
  }

  [[gnu::noinline]] bool are_zeros(uint32_t start, uint32_t end) {
    for (; start < end; start += 4) {
      if (read_bytes(start, end - start) != 0) return false;
    }
    return true;
  }

  /// Whether more of the pointers look like the driver's with the other stride. If not, the arguments are
  /// left unpacked with `stride`.
  bool other_stride_fits_better(uint32_t stride) {
    const uint32_t odd_count = odd_pointer_count_;
    if (odd_count == 0) return false;
    unpack(1 + argument_slot_bytes - stride);
    // What looks like a second slot may be the arguments of an earlier launch, behind its signal.
    if (fault_ == Fault::none && odd_pointer_count_ < odd_count &&
        (stride != 1 || bus_.read(block_ + argument_slot_bytes - metadata::size) != metadata::finished)) {
      return true;
    }
    unpack(stride);
    return false;
  }

  /// Fills the words, and sets the members that say how that went.
  [[gnu::noinline]] void unpack(uint32_t stride) {
    fault_ = Fault::none;
    odd_pointer_count_ = packed_end_ = 0;
    uint32_t* words = words_;
    uint32_t end = 0;
    bool may_be_shifted = false;
    for (uint32_t index = 0; index < kernel_.argument_count; ++index) {
      const Argument& argument = kernel_.arguments[index];
      const uint32_t bytes = bytes_of(argument);
      const uint32_t start = (end + stride - 1) & (0U - stride);
      packed_end_ += bytes;
      if (start + bytes > room_bytes_) {
        odd_pointer_count_ = UINT32_MAX;
        return note_fault(Fault::address_outside_memory, argument_block);
      }
      const uint32_t word_count = argument.value_words();
      for (uint32_t word = 0; word < word_count; ++word) {
        words[word] = 4 * word < bytes ? read_bytes(start + 4 * word, bytes - 4 * word) : 0;
      }
      if (argument.is_buffer()) {
        // The driver gives a null buffer no slot. It writes zeros right behind the argument before, and all
        // later ones move up. Padding may be zeros too, so only a slot without a pointer shows it.
        const bool may_be_null = start != end && read_bytes(end, 4) == 0;
        // If only the last argument can be null, nothing has moved.
        if (may_be_null && (index + 1 != kernel_.argument_count || (words[0] | words[1]) != 0))
          may_be_shifted = true;
        translate_pointer(words, first_argument + index, may_be_shifted);
      }
      words += word_count;
      end = start + bytes;
    }
  }

  /// Turns a host address into the address at which the units see the same byte. A null pointer stays null.
  void translate_pointer(uint32_t* words, uint32_t use, bool may_be_shifted) {
    Wide pointer = join_words(words[0], words[1]);
    if (fault_ == Fault::none) pointer_ = pointer;
    const Wide offset = pointer - data_address_;
    bool is_buffer = false;
    if (pointer == 0) {
      // It stays as it is.
    } else if (offset < settings_.data.bytes) {
      is_buffer = low_word(offset) >= driver_reserved_bytes;
      pointer = settings_.unit_data_address + low_word(offset);
    } else if (pointer - settings_.external.host_address <
               settings_.external.bytes + settings_.high_external_bytes) {
      is_buffer = true;
      pointer = pointer + settings_.unit_external_shift;
    } else if (!may_be_shifted) {
      note_fault(Fault::address_outside_memory, use);
    }
    if (!is_buffer && may_be_shifted) note_fault(Fault::null_buffer, use);
    if (!is_buffer || words[0] % driver_buffer_alignment != 0) ++odd_pointer_count_;
    words[0] = low_word(pointer);
    words[1] = high_word(pointer);
  }

  void note_fault(Fault fault, uint32_t use) {
    if (fault_ != Fault::none) return;
    fault_ = fault;
    use_ = use;
  }

  [[nodiscard]] uint32_t bytes_of(const Argument& argument) const {
    return argument.is_buffer() ? settings_.pointer_bytes : argument.scalar_bytes;
  }

  /// Reads up to four bytes at any alignment, since packed arguments have no padding.
  [[gnu::noinline]] uint32_t read_bytes(uint32_t offset, uint32_t bytes) {
    const uint32_t skipped = offset % 4;
    const uint32_t address = block_ + offset - skipped;
    uint32_t word = bus_.read(address) >> (8 * skipped);
    if (skipped != 0 && skipped + bytes > 4) word |= bus_.read(address + 4) << (32 - 8 * skipped);
    return bytes < 4 ? word & ((1U << (8 * bytes)) - 1) : word;
  }

  Board& bus_;
  const Settings& settings_;
  const Kernel& kernel_;
  uint32_t* words_;
  uint32_t block_ = 0;
  uint32_t room_bytes_ = 0;  ///< From the block to the end of data memory.
  Wide data_address_ = 0;    ///< What a pointer to the start of data memory holds.

  // These say how the last unpack() went.
  uint32_t packed_end_ = 0;         ///< The sum of the arguments' sizes.
  Fault fault_ = Fault::none;       ///< The first fault.
  uint32_t use_ = 0;                ///< Its AddressUse.
  Wide pointer_ = 0;                ///< Its pointer.
  uint32_t odd_pointer_count_ = 0;  ///< The pointers that are not like those of the driver's buffers.
};

}  // namespace clfit::firmware
