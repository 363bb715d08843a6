#include "accel/dump/queue_dump.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <cstring>

#include "base/arithmetic.hpp"
#include "base/bytes.hpp"
#include "base/text.hpp"
#include "io/file/error.hpp"

namespace clfit::accel {
namespace {

using firmware::ErrorLog;
using firmware::Packet;
namespace control = firmware::control;
namespace queue = firmware::queue;

static_assert(std::endian::native == std::endian::little, "the board's structs are copied as bytes");

/// The result is shorter than `size`, or empty, if `bytes` end first.
std::string_view part_of(std::string_view bytes, std::uint64_t offset, std::uint64_t size = unlimited) {
  return bytes.substr(std::min<std::uint64_t>(offset, bytes.size()), size);
}

std::uint32_t word_at(std::string_view bytes, std::uint64_t offset) {
  return firmware::low_word(little_endian(part_of(bytes, offset, 4)));
}

[[noreturn]] void refuse_dump(const std::string& source_name, std::string_view cause, std::string fix) {
  io::refuse_at({source_name}, FindingId::bad_queue_dump, cause, std::move(fix));
}

bool starts_with_control_region(std::string_view bytes) {
  return word_at(bytes, control::interface_version) == control::version &&
         word_at(bytes, control::core_count) == 1 &&
         (word_at(bytes, control::pointer_bytes) == 4 || word_at(bytes, control::pointer_bytes) == 8) &&
         word_at(bytes, control::queue_bytes) % queue::slot_bytes == 0 &&
         word_at(bytes, control::queue_bytes) > queue::header_bytes;
}

bool starts_with_log(std::string_view bytes) {
  return word_at(bytes, offsetof(ErrorLog, magic)) == ErrorLog::expected_magic;
}

/// Other firmware may not publish the number of slots. The dump must then be queue memory and nothing more.
std::uint64_t slots_in_bare_queue(std::string_view bytes, const std::string& source_name) {
  constexpr std::uint64_t most_slots = 65536;
  const std::string_view start = bytes.substr(0, 256);
  if (!start.empty() && start.find('\0') == std::string_view::npos) {
    refuse_dump(source_name, "the file is text, or something else than a board's memory",
                "give the memory's own bytes; xxd -r makes them from a hexadecimal listing.");
  }
  const std::uint32_t published = word_at(bytes, queue::slot_count);
  const bool whole_slots = bytes.size() > queue::header_bytes && bytes.size() % queue::slot_bytes == 0;
  const std::uint64_t slots = published != 0 ? published
                              : whole_slots  ? bytes.size() / queue::slot_bytes - 1
                                             : 0;
  if (slots != 0 && slots <= most_slots) {
    // People look at a dump because a packet is damaged, so some slots may have unknown types.
    if (starts_with_log(part_of(bytes, queue::header_bytes + slots * queue::slot_bytes))) return slots;
    std::uint64_t known = 0;
    for (std::uint64_t slot = 0; slot < slots; ++slot) {
      const std::uint32_t type = word_at(bytes, queue::header_bytes + slot * queue::slot_bytes) & 0xFFU;
      if (type == Packet::empty || type == Packet::dispatch || type == Packet::barrier) ++known;
    }
    if (known != 0 && (published != 0 || 2 * known >= slots)) return slots;
  }
  refuse_dump(
      source_name, fmt::format("its {} hold no AlmaIF version 3 queue", counted(bytes.size(), "byte")),
      "copy the board's memory from its control region on, or queue memory alone: a header and slots of "
      "64 bytes each. For a simulated board's file, give the board's unit table with --table.");
}

/// The log is behind the queue, unless `other_log` starts with one.
void read_queue(std::string_view bytes, std::uint64_t slot_count, const std::string& source_name,
                QueueDump& dump, std::string_view other_log = {}) {
  const std::uint64_t queue_bytes = queue::header_bytes + slot_count * queue::slot_bytes;
  const auto require_whole = [&](const char* part, std::uint64_t found, std::uint64_t needed) {
    if (found >= needed) return;
    io::refuse_truncated({source_name}, fmt::format("it has {} of the {}'s {} bytes", found, part, needed));
  };
  require_whole("queue", bytes.size(), queue_bytes);
  dump.write_index = word_at(bytes, queue::write_index);
  dump.read_index = word_at(bytes, queue::read_index);
  dump.slots.resize(slot_count);
  std::memcpy(dump.slots.data(), bytes.data() + queue::header_bytes, queue_bytes - queue::header_bytes);

  const std::string_view log = starts_with_log(other_log) ? other_log : part_of(bytes, queue_bytes);
  if (!starts_with_log(log)) return;
  require_whole("error log", log.size(), sizeof(ErrorLog));
  ErrorLog& copy = dump.log.emplace();
  std::memcpy(&copy, log.data(), sizeof copy);
  if (copy.version != ErrorLog::current_version) {
    refuse_dump(source_name,
                fmt::format("the error log is of version {}, and this clfit reads version {}", copy.version,
                            ErrorLog::current_version),
                "use the clfit that the firmware came with, or a later one.");
  }
}

template <class Value>
std::string triple(Value value) {
  return fmt::format("{} x {} x {}", value(0U), value(1U), value(2U));
}

std::string describe_context(const QueueDump& dump, const Packet& packet, bool finished) {
  namespace context = firmware::context;
  const std::string place = fmt::format("the context at {:#x}", packet.context_address());
  const std::string_view bytes =
      part_of(dump.data, packet.context_address() - dump.data_address, context::size);
  if (bytes.size() < context::size) return "group counts and offset in " + place + ", which the dump lacks";
  if (finished) return "group counts and offset were in " + place + ", which each launch reuses";
  const auto field = [&](std::uint32_t start) {
    return [=](std::uint32_t axis) { return word_at(bytes, start + 4 * axis); };
  };
  const auto offset = field(context::global_offset);
  return fmt::format("{} groups, offset ({}, {}, {}), from {}", triple(field(context::group_count)),
                     offset(0), offset(1), offset(2), place);
}

std::string describe_arguments(const QueueDump& dump, const Packet& packet, const HostUnitTable& table) {
  const TableKernel* kernel = table.find_kernel(packet.kernel_id());
  if (kernel == nullptr) return {};
  const std::string_view block = part_of(dump.data, packet.argument_address() - dump.data_address);
  std::string text;
  std::uint64_t position = 0;
  for (const TableArgument& argument : kernel->arguments) {
    const std::uint64_t size = argument.is_buffer() ? table.board.pointer_bytes : argument.scalar_bytes;
    position = round_up(position, table.board.argument_stride);
    const std::string_view bytes = part_of(block, position, size);
    if (bytes.size() < size) break;
    const std::vector<std::uint8_t> digits(bytes.rbegin(), bytes.rend());
    text += fmt::format("    {} {} = 0x{:02x}\n", argument.type, argument.name, fmt::join(digits, ""));
    position += size;
  }
  return text;
}

std::string describe_dispatch(const QueueDump& dump, const Packet& packet, bool finished,
                              const HostUnitTable& table) {
  const std::string range =
      packet.context_address() != 0
          ? describe_context(dump, packet, finished)
          : "global " + triple([&](std::uint32_t axis) { return packet.global_size(axis); });
  return fmt::format("dispatch of {}\n  {}, local {}, {}\n  metadata at {:#x}, arguments at {:#x}\n{}",
                     kernel_label(packet.kernel_id(), table), counted(packet.dimensions(), "dimension"),
                     triple([&](std::uint32_t axis) { return packet.local_size(axis); }), range,
                     packet.metadata_address(), packet.argument_address(),
                     finished ? "" : describe_arguments(dump, packet, table));
}

std::string describe_barrier(const Packet& packet) {
  std::vector<std::uint64_t> signals;
  for (std::uint32_t index = 0; index < Packet::dependency_count; ++index) {
    if (packet.dependency(index) != 0) signals.push_back(packet.dependency(index));
  }
  return signals.empty() ? "barrier on nothing\n"
                         : fmt::format("barrier on {:#x}\n", fmt::join(signals, ", "));
}

std::string describe_packet(const QueueDump& dump, std::uint32_t index, bool finished,
                            const HostUnitTable& table) {
  const Packet& packet = dump.slots[index % dump.slots.size()];
  const char* state = finished ? "finished" : (packet.header() & Packet::taken) != 0 ? "running" : "waiting";
  const std::string title = fmt::format("packet {}, {}: ", index, state);
  std::uint32_t type = packet.type();
  // A finished packet has lost its header. Of the two kinds, only a dispatch has dimensions.
  if (finished && type == Packet::empty) type = packet.dimensions() != 0 ? Packet::dispatch : Packet::barrier;
  if (type == Packet::dispatch) return title + describe_dispatch(dump, packet, finished, table);
  if (type == Packet::barrier) return title + describe_barrier(packet);
  if (type == Packet::empty) return title + "not written yet\n";
  return title + fmt::format("malformed, with header {:#06x}\n  words: {:08x}\n", packet.header(),
                             fmt::join(packet.words, " "));
}

}  // namespace

QueueDump parse_queue_dump(std::string_view bytes, const std::string& source_name,
                           std::uint64_t board_address) {
  QueueDump dump;
  if (starts_with_control_region(part_of(bytes, board_address))) bytes = part_of(bytes, board_address);
  if (!starts_with_control_region(bytes)) {
    read_queue(bytes, slots_in_bare_queue(bytes, source_name), source_name, dump);
    return dump;
  }
  const auto address_at = [&](std::uint32_t offset) { return little_endian(part_of(bytes, offset, 8)); };
  const bool absolute = (word_at(bytes, control::features) & control::bus_master_feature) != 0;
  std::uint64_t origin = 0;
  if (absolute) {
    // This firmware's layout shows where the board is. For any other, the caller has to know.
    const bool own_layout = address_at(control::queue_start) - address_at(control::image_start) ==
                            firmware::queue_offset - firmware::image_offset;
    origin = own_layout ? address_at(control::queue_start) - firmware::queue_offset : board_address;
    dump.data_address = address_at(control::data_start);
  }
  dump.data = part_of(bytes, address_at(control::data_start) - origin, word_at(bytes, control::data_bytes));
  const std::uint32_t slot_count = word_at(bytes, control::queue_bytes) / queue::slot_bytes - 1;
  read_queue(part_of(bytes, address_at(control::queue_start) - origin), slot_count, source_name, dump,
             part_of(bytes, firmware::log_offset(slot_count)));
  return dump;
}

std::string describe_queue(const QueueDump& dump, const HostUnitTable& table) {
  const auto slot_count = static_cast<std::uint32_t>(dump.slots.size());
  std::string text = fmt::format("queue: {}, write index {}, read index {}\n", counted(slot_count, "slot"),
                                 dump.write_index, dump.read_index);
  std::uint32_t unfinished = dump.write_index - dump.read_index;
  if (unfinished > slot_count) {
    text += "the indices are further apart than the queue is long\n";
    unfinished = slot_count;
  }
  const std::uint32_t finished = std::min(dump.read_index, slot_count - unfinished);
  for (std::uint32_t shown = 0; shown < finished + unfinished; ++shown)
    text += describe_packet(dump, dump.read_index - finished + shown, shown < finished, table);

  if (!dump.log) {
    return text + fmt::format("error log: not in this dump; it takes the 1024 bytes behind the {}\n",
                              firmware::log_offset(slot_count) == control::size ? "control region" : "queue");
  }
  text += fmt::format("error log: {}\n", counted(dump.log->count, "record"));
  for (const Finding& finding : error_findings(*dump.log, table)) text += to_string(finding) + "\n";
  return text;
}

}  // namespace clfit::accel
