#include "accel/board/direct_host.hpp"

#include <algorithm>
#include <cstring>
#include <stdexcept>

#include "base/arithmetic.hpp"
#include "base/bytes.hpp"
#include "base/text.hpp"
#include "firmware/almaif.hpp"

namespace clfit::accel {

DirectHost::DirectHost(Board& board) : board_(board) {
  const BoardSettings& settings = board.table().board;
  first_pointer_ = settings.absolute_addresses ? settings.data_address() : 0;
  board.memory().word(firmware::control::command) = firmware::control::run_command;
}

std::uint64_t DirectHost::upload(std::span<const std::byte> bytes) {
  if (used_bytes_ + bytes.size() > board_.table().board.data_bytes)
    throw std::length_error("the board is full");
  const std::uint64_t pointer = first_pointer_ + used_bytes_;
  std::ranges::copy(bytes, memory_at(pointer).begin());
  used_bytes_ = round_up(used_bytes_ + bytes.size(), 64);
  return pointer;
}

std::span<std::byte> DirectHost::memory_at(std::uint64_t pointer) const {
  return board_.memory().bytes().subspan(board_.table().board.data_offset + pointer - first_pointer_);
}

std::uint64_t DirectHost::run(std::string_view kernel_name, const DirectRange& range,
                              const std::vector<std::uint64_t>& arguments) {
  using firmware::high_word;
  using firmware::low_word;
  const HostUnitTable& table = board_.table();
  const auto kernel = std::ranges::find(table.kernels, kernel_name, &TableKernel::name);
  if (kernel == table.kernels.end()) throw std::invalid_argument("the table has no such kernel");

  std::vector<std::byte> block(firmware::metadata::size);
  for (std::size_t index = 0; index < kernel->arguments.size(); ++index) {
    const TableArgument& argument = kernel->arguments[index];
    const auto value = std::as_bytes(std::span(&arguments.at(index), 1))
                           .first(argument.is_buffer() ? table.board.pointer_bytes : argument.scalar_bytes);
    block.resize(firmware::metadata::size +
                 round_up(block.size() - firmware::metadata::size, table.board.argument_stride));
    block.insert(block.end(), value.begin(), value.end());
  }
  const std::uint64_t metadata = upload(block);
  const std::uint64_t values = metadata + firmware::metadata::size;
  const std::array triples{range.groups, range.offset, range.local};
  const std::uint64_t context = upload(std::as_bytes(std::span(triples)));
  const firmware::Packet packet{
      {3U << 16U | 0x100U | firmware::Packet::dispatch, range.local[1] << 16U | range.local[0],
       range.local[2], 0, 0, 0, 0, 0, low_word(kernel->id), 0, low_word(values), high_word(values),
       low_word(context), high_word(context), low_word(metadata), high_word(metadata)}};

  const auto write_index = board_.memory().word(firmware::queue_offset + firmware::queue::write_index);
  const std::uint32_t slot = firmware::queue::slot_offset(write_index, low_word(table.board.queue_slots));
  std::memcpy(board_.memory().bytes().data() + firmware::queue_offset + slot, &packet, sizeof packet);
  ++write_index;
  board_.advance(unlimited);

  return little_endian(as_text(memory_at(metadata).subspan(firmware::metadata::finish_time, 8)));
}

}  // namespace clfit::accel
