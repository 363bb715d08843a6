#include "layers/board/almaif/connection.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cstring>

#include "base/error.hpp"
#include "layers/board/shared/shared_word.hpp"

namespace clfit::layer::board {
namespace {

/// Byte offsets in the control region.
namespace control {
constexpr std::size_t command = 0x200;
constexpr std::size_t image_start = 0x318;
constexpr std::size_t queue_bytes = 0x320;
constexpr std::size_t queue_start = 0x328;
constexpr std::size_t data_start = 0x338;
constexpr std::size_t features = 0x340;
constexpr std::size_t pointer_bytes = 0x348;
}  // namespace control
constexpr std::uint32_t reset_command = 1;
constexpr std::uint32_t run_command = 2;

constexpr std::size_t write_index = 40;
constexpr std::size_t read_index = 48;
constexpr std::size_t slot_bytes = 64;
constexpr std::uint16_t empty_header = 0x0001;
constexpr std::uint16_t dispatch_header = 0x0104;

/// The driver keeps these parts of data memory for itself.
constexpr std::uint64_t context_offset = 0x1000;
constexpr Block printf_buffer{0x1040, 0x1000};
constexpr std::uint64_t printf_position_offset = 0x2040;
constexpr std::uint64_t first_free_offset = 0x2080;
constexpr std::uint64_t block_alignment = 64;
/// Xilinx's runtime aligns buffers to this, and its hand-written units count on that.
constexpr std::uint64_t xilinx_buffer_alignment = 4096;

struct DispatchPacket {
  std::uint16_t header = empty_header;
  std::uint16_t dimensions = 0;
  std::array<std::uint16_t, 4> local{};
  std::array<std::uint32_t, 5> global{};
  std::uint64_t kernel_id = 0;
  std::uint64_t argument_address = 0;
  std::uint64_t context_address = 0;
  std::uint64_t metadata_address = 0;
};
static_assert(sizeof(DispatchPacket) == slot_bytes);

struct Metadata {
  std::uint32_t signal = 0;
  std::uint32_t printf_address = 0;
  DispatchTimes times{0, 0};
  std::uint32_t printf_bytes = 0;
  std::uint32_t printf_position_address = 0;
};

struct RangeContext {
  std::array<std::uint32_t, 3> group_count{};
  std::array<std::uint32_t, 3> offset{};
  std::array<std::uint32_t, 3> local{};
  std::uint32_t printf_address = 0;
  std::uint32_t printf_position_address = 0;
  std::uint32_t printf_bytes = 0;
  std::uint32_t variables_address = 0;
  std::uint32_t dimensions = 0;
};

/// A number that the board's process may be using.
template <class Number = std::uint32_t>
std::atomic_ref<Number> shared_at(std::byte* address) {
  return std::atomic_ref(*reinterpret_cast<Number*>(address));
}

[[noreturn]] void refuse_connection(std::string_view cause, const char* fix) {
  refuse(FindingId::accel_call_refused, fmt::format("the program could not open the board: {}.", cause), fix);
}

}  // namespace

Connection::Connection(const BoardDescription& board)
    : argument_stride_(board.argument_stride),
      buffer_alignment_bytes_(board.platform_name == "Xilinx" ? xilinx_buffer_alignment : block_alignment) {
  file_ = ::open(board.memory_path.c_str(), O_RDWR | O_CLOEXEC);
  if (file_ < 0) refuse_connection(std::strerror(errno), "leave the board's file in place while it runs.");
  // A record lock ends with its process, and is independent of the lock that the board holds.
  struct flock whole_file {};
  whole_file.l_type = F_WRLCK;
  if (::fcntl(file_, F_SETLK, &whole_file) != 0 && (errno == EAGAIN || errno == EACCES)) {
    ::close(file_);
    refuse_connection("another process is using it", "let one process at a time use the board.");
  }

  control_ = map(board.address, ::lseek(file_, 0, SEEK_END) - board.address);
  const auto field = [&](std::size_t offset) { return shared_at<std::uint64_t>(control_ + offset).load(); };
  const bool has_absolute_addresses = (field(control::features) & 1U) != 0;
  const auto region = [&](std::size_t start) {
    return control_ + (field(start) - (has_absolute_addresses ? board.address : 0));
  };
  image_ = region(control::image_start);
  queue_ = {region(control::queue_start), field(control::queue_bytes)};
  const std::span data(region(control::data_start), board.data_bytes);
  data_address_ = board.address + (data.data() - control_);
  buffers_ = data_ =
      std::make_shared<Region>(data, has_absolute_addresses ? data_address_ : 0, first_free_offset);
  if (board.external_bytes != 0) {
    // A buffer at address 0 would be a null pointer.
    buffers_ = std::make_shared<Region>(
        std::span(map(board.external_address, board.external_bytes), board.external_bytes),
        board.external_address, board.external_address == 0 ? block_alignment : 0);
  }
  pointer_bytes_ = shared_at(control_ + control::pointer_bytes);

  // A process that was killed may have left a launch running, which would write to this one's buffers.
  if (shared_at(control_ + control::command) == run_command) static_cast<void>(wait_for_empty_queue());
  shared_at(control_ + control::command) = reset_command;
  for (std::size_t slot = slot_bytes; slot < queue_.size(); slot += slot_bytes)
    shared_at<std::uint16_t>(&queue_[slot]) = empty_header;
  shared_at(&queue_[write_index]) = 0;
  shared_at(&queue_[read_index]) = 0;
  shared_at(control_ + control::command) = run_command;
}

std::byte* Connection::map(std::uint64_t address, std::uint64_t bytes) const {
  const std::uint64_t skipped = address % ::sysconf(_SC_PAGESIZE);
  void* const start = ::mmap(nullptr, skipped + bytes, PROT_READ | PROT_WRITE, MAP_SHARED, file_,
                             static_cast<off_t>(address - skipped));
  if (start != MAP_FAILED) return static_cast<std::byte*>(start) + skipped;
  const std::string cause = std::strerror(errno);
  ::close(file_);
  refuse_connection(cause, "give the board less memory.");
}

std::optional<Block> Connection::allocate_buffer(std::uint64_t bytes) {
  const std::optional<Block> block = buffers_->allocate(bytes, buffer_alignment_bytes_);
  // The board reserves the file's space only for data memory, and a write without space would end the
  // program.
  if (!block || buffers_ == data_ ||
      ::posix_fallocate(file_, static_cast<off_t>(buffers_->packet_address(block->offset)),
                        static_cast<off_t>(bytes)) == 0)
    return block;
  buffers_->free(*block);
  return std::nullopt;
}

void Connection::add_argument(Dispatch& dispatch, std::span<const std::byte> value) const {
  dispatch.arguments.resize(round_up(dispatch.arguments.size(), argument_stride_));
  dispatch.arguments.insert(dispatch.arguments.end(), value.begin(), value.end());
}

void Connection::add_argument(Dispatch& dispatch, const std::optional<Block>& buffer) const {
  const std::uint64_t address = buffer ? buffers_->packet_address(buffer->offset) : 0;
  add_argument(dispatch, std::as_bytes(std::span(&address, 1)).first(pointer_bytes_));
}

/// Returns false if the board has ended, which frees its lock on the file.
bool Connection::wait_for_empty_queue() const {
  constexpr long patience_microseconds = 10'000;
  for (;;) {
    const std::uint32_t finished_count = shared_at(&queue_[read_index]);
    if (finished_count == shared_at(&queue_[write_index])) return true;
    if (::flock(file_, LOCK_SH | LOCK_NB) == 0) {
      ::flock(file_, LOCK_UN);
      return false;
    }
    sleep_on_word(&queue_[read_index], finished_count, patience_microseconds);
  }
}

void Connection::write_context(const Dispatch& dispatch) const {
  RangeContext context{
      .printf_address = static_cast<std::uint32_t>(data_address_ + printf_buffer.offset),
      .printf_position_address = static_cast<std::uint32_t>(data_address_ + printf_position_offset),
      .printf_bytes = printf_buffer.bytes,
      .dimensions = dispatch.dimensions};
  for (std::size_t axis = 0; axis < 3; ++axis) {
    context.group_count.at(axis) = dispatch.global.at(axis) / dispatch.local.at(axis);
    context.offset.at(axis) = dispatch.offset.at(axis);
    context.local.at(axis) = dispatch.local.at(axis);
  }
  std::memcpy(data_->at(context_offset), &context, sizeof context);
}

void Connection::send(const Dispatch& dispatch, std::uint64_t metadata_offset) const {
  DispatchPacket packet{.dimensions = static_cast<std::uint16_t>(dispatch.dimensions),
                        .kernel_id = dispatch.kernel->id,
                        .argument_address = data_->packet_address(metadata_offset + sizeof(Metadata)),
                        .metadata_address = data_->packet_address(metadata_offset)};
  std::ranges::copy(dispatch.local, packet.local.begin());
  // The later drivers, which give each argument a slot, send the global size beside a context too.
  if (dispatch.is_built_in || argument_stride_ != 1)
    std::ranges::copy(dispatch.global, packet.global.begin());
  if (!dispatch.is_built_in) {
    // The driver loads a program binary's image before each launch. In a packed binary it is the name.
    shared_at(control_ + control::command) = reset_command;
    std::ranges::copy(std::as_bytes(std::span(dispatch.kernel->name)), image_);
    shared_at(control_ + control::command) = run_command;
    write_context(dispatch);
    packet.context_address = data_->packet_address(context_offset);
  }

  const std::uint32_t index = shared_at(&queue_[write_index]);
  const std::size_t slot_count = queue_.size() / slot_bytes - 1;
  std::byte* const slot = &queue_[slot_bytes * (1 + index % slot_count)];
  std::memcpy(slot, &packet, sizeof packet);
  shared_at<std::uint16_t>(slot) = dispatch_header;
  shared_at(&queue_[write_index]) = index + 1;
  wake_on_word(&queue_[write_index]);
}

DispatchTimes Connection::run(const Dispatch& dispatch) {
  // Where buffers fill the memory, the printf buffer serves: no unit writes to it.
  const std::optional<Block> allocated =
      data_->allocate(sizeof(Metadata) + dispatch.arguments.size(), block_alignment);
  const std::uint64_t offset = allocated.value_or(printf_buffer).offset;
  Metadata metadata{
      .printf_address = static_cast<std::uint32_t>(data_address_ + printf_buffer.offset),
      .printf_bytes = printf_buffer.bytes,
      .printf_position_address = static_cast<std::uint32_t>(data_address_ + printf_position_offset)};
  std::memcpy(data_->at(offset), &metadata, sizeof metadata);
  std::ranges::copy(dispatch.arguments, data_->at(offset + sizeof metadata));
  send(dispatch, offset);

  // The signal is no sign of the end, since a unit that overruns the last buffer can write any value there.
  const bool has_ended = wait_for_empty_queue();
  std::memcpy(static_cast<void*>(&metadata), data_->at(offset), sizeof metadata);
  if (allocated) data_->free(*allocated);
  return has_ended && metadata.signal == 1 ? metadata.times : DispatchTimes{};
}

}  // namespace clfit::layer::board
