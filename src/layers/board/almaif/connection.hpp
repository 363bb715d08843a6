// The host's side of the AlmaIF protocol. It leaves the same bytes in the board's memory as the almaif driver
// of PoCL 6.0. Like that driver, it shares no code with the firmware.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "layers/board/almaif/region.hpp"
#include "layers/board/shared/run_files.hpp"

namespace clfit::layer::board {

using Triple = std::array<std::uint64_t, 3>;

/// The driver allows no larger work-group.
inline constexpr std::size_t max_group_items = 64;
inline constexpr std::size_t preferred_group_multiple = 8;

constexpr std::uint64_t items_in(const Triple& size) { return size[0] * size[1] * size[2]; }

struct Dispatch {
  const KernelDescription* kernel = nullptr;
  bool is_built_in = false;  ///< The packet then holds the global size, and no offset is sent.
  std::uint32_t dimensions = 1;
  Triple offset{0, 0, 0};
  Triple global{1, 1, 1};
  Triple local{1, 1, 1};
  std::vector<std::byte> arguments;
};

/// The times of a launch on the board's clock.
struct DispatchTimes {
  /// The scheduler gives both times of a failed launch this high word, and the fault as their low word.
  static constexpr std::uint64_t failure_mark = 0xFA11ED00;

  std::uint64_t start_nanoseconds = failure_mark << 32U;
  std::uint64_t finish_nanoseconds = failure_mark << 32U;

  [[nodiscard]] bool has_failed() const { return finish_nanoseconds >> 32U == failure_mark; }
};

/// A process makes one, and keeps it to its end.
class Connection {
 public:
  /// Maps the board's memory and empties its queue. Refuses if another process is using the board.
  explicit Connection(const BoardDescription& board);

  /// A block of the memory that holds buffers, if one of that size is free.
  std::optional<Block> allocate_buffer(std::uint64_t bytes);
  void free_buffer(const Block& buffer) { buffers_->free(buffer); }
  [[nodiscard]] std::byte* bytes_of(const Block& buffer) const { return buffers_->at(buffer.offset); }

  /// Appends a value to a block of arguments, in the driver's layout.
  void add_argument(Dispatch& dispatch, std::span<const std::byte> value) const;
  void add_argument(Dispatch& dispatch, const std::optional<Block>& buffer) const;

  /// Sends the packet and waits until it is finished. Only one thread may call this. A launch fails if the
  /// board has been stopped.
  DispatchTimes run(const Dispatch& dispatch);

 private:
  [[nodiscard]] std::byte* map(std::uint64_t address, std::uint64_t bytes) const;
  void write_context(const Dispatch& dispatch) const;
  void send(const Dispatch& dispatch, std::uint64_t metadata_offset) const;
  [[nodiscard]] bool wait_for_empty_queue() const;

  int file_ = -1;
  std::byte* control_ = nullptr;
  std::byte* image_ = nullptr;
  std::span<std::byte> queue_;
  std::shared_ptr<Region> data_;
  std::shared_ptr<Region> buffers_;  ///< It is data memory too, unless there is external memory.
  std::uint64_t data_address_ = 0;
  std::uint32_t pointer_bytes_ = 0;
  std::uint64_t argument_stride_;
  std::uint64_t buffer_alignment_bytes_;
};

}  // namespace clfit::layer::board
