#include "accel/board/board.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cstring>

#include "accel/dump/queue_dump.hpp"
#include "firmware/hls.hpp"
#include "firmware/rv32/board_map.hpp"
#include "io/file/output/output_file.hpp"
#include "io/json/writer.hpp"

namespace clfit::accel {
namespace {

namespace board_map = firmware::board_map;

firmware::UnitTable packed_for_simulation(const HostUnitTable& table) {
  const firmware::UnitTable packed = to_firmware(table);
  const auto require_free = [&](std::uint64_t address, std::uint64_t bytes) {
    if (address + bytes <= board_map::ram || address >= board_map::system + board_map::system_bytes) return;
    refuse_table(
        table.source_name,
        fmt::format("the {} bytes at {:#x} are where the simulated board's processor is", bytes, address),
        fmt::format("keep the board's memory and its units clear of {:#x} to {:#x}.", board_map::ram,
                    board_map::system + board_map::system_bytes));
  };
  require_free(packed.settings.control.bus_address, table.board.memory_bytes());
  for (const TableKernel& kernel : table.kernels) {
    for (const std::uint64_t address : kernel.unit_addresses)
      require_free(address, kernel.register_span_bytes());
  }
  if (table.board.external_bytes != 0) {
    refuse_table(table.source_name, "the simulated board has no external memory",
                 "remove external_address and external_bytes.");
  }
  return packed;
}

}  // namespace

/// A trace for Perfetto, with the queue on track 0 and each unit on one of its own. The events are written as
/// they come, and the file gets its name at commit().
class Timeline {
 public:
  Timeline(const std::filesystem::path& path, std::uint64_t clock_hertz)
      : file_(path),
        trace_([this](std::string_view block) { file_.write(block); }, "ns"),
        cycles_per_microsecond_(static_cast<double>(clock_hertz) / 1e6) {
    trace_.add(io::process_name_event(board_track(0).process, "simulated board"));
  }

  void name_track(std::size_t track, std::string_view name) {
    trace_.add(io::track_name_event(board_track(track), name));
  }

  void add_span(std::size_t track, std::string_view name, std::uint64_t first_cycle,
                std::uint64_t end_cycle) {
    const auto cycles = static_cast<std::int64_t>(end_cycle - first_cycle);
    trace_.add(io::span_event(board_track(track), "board", name,
                              static_cast<double>(first_cycle) / cycles_per_microsecond_,
                              static_cast<double>(cycles) / cycles_per_microsecond_, {{"cycles", cycles}}));
  }

  void commit() {
    trace_.finish();
    file_.commit();
  }

 private:
  static io::TraceTrack board_track(std::size_t track) {
    return {.thread = static_cast<std::int64_t>(track + 1)};
  }

  io::OutputFile file_;
  io::TraceWriter trace_;
  double cycles_per_microsecond_;
};

Board::Board(HostUnitTable table, const BoardFiles& files)
    : table_(std::move(table)),
      packed_(packed_for_simulation(table_)),
      circuits_(files.waveform),
      timeline_(files.timeline.empty()
                    ? nullptr
                    : std::make_unique<Timeline>(files.timeline, table_.board.clock_hertz)),
      units_(attach_units()),
      memory_(table_.board, files.memory),
      core_(*this, board_map::ram, board_map::ram_bytes) {
  reset_units(UINT32_MAX);
  core_.load(board_map::ram, firmware_image());
  core_.load(board_map::unit_table, std::as_bytes(std::span(&packed_, 1)));
  while (memory_.word(firmware::control::interface_version) != firmware::control::version)
    pass_cycles(core_.step());
  at_start_ = activity();
}

Board::~Board() = default;

std::vector<Board::AttachedUnit> Board::attach_units() {
  std::vector<AttachedUnit> units;
  if (timeline_) timeline_->name_track(0, "queue");
  for (const TableKernel& kernel : table_.kernels) {
    for (const std::uint64_t address : kernel.unit_addresses) {
      const std::string name = fmt::format("unit{}_{}", units.size(), kernel.name);
      units.push_back({.unit = circuits_.add(kernel, name),
                       .address = firmware::low_word(address),
                       .span_bytes = firmware::low_word(kernel.register_span_bytes()),
                       .kernel = &kernel});
      if (timeline_) timeline_->name_track(units.size(), name);
    }
  }
  return units;
}

bool Board::advance(std::uint64_t cycle_limit) {
  const std::uint64_t first_cycle = cycle_;
  while (has_work()) {
    if (cycle_ - first_cycle >= cycle_limit) return true;
    pass_cycles(core_.step());
  }
  return false;
}

bool Board::has_work() const {
  const auto index = [&](std::uint32_t offset) {
    return memory_.word(firmware::queue_offset + offset).load();
  };
  return (memory_.word(firmware::control::command) == firmware::control::run_command &&
          index(firmware::queue::read_index) != index(firmware::queue::write_index)) ||
         std::ranges::any_of(units_,
                             [](const AttachedUnit& attached) { return attached.unit.needs_clock(); });
}

Activity Board::activity() const {
  Activity activity{.cycles = cycle_ - at_start_.cycles,
                    .packet_count = packet_count_,
                    .instruction_count = core_.instruction_count() - at_start_.instruction_count,
                    .bus_access_count = bus_access_count_ - at_start_.bus_access_count};
  for (const AttachedUnit& attached : units_) {
    activity.units.push_back({attached.kernel->name, attached.start_count,
                              attached.busy_cycles + cycle_ - attached.busy_since.value_or(cycle_)});
  }
  firmware::ErrorLog log{};
  std::memcpy(&log, memory_.bytes().data() + packed_.settings.control.bytes - sizeof log, sizeof log);
  activity.errors = error_findings(log, table_);
  return activity;
}

void Board::commit_files() {
  circuits_.commit_waveform();
  if (timeline_) timeline_->commit();
  timeline_.reset();
}

std::uint32_t Board::read(std::uint32_t address) {
  ++bus_access_count_;
  pass_cycles(interconnect_cycles / 2);
  std::uint32_t word = 0;
  std::uint32_t further_cycles = memory_cycles;
  if (const std::uint32_t offset = address - packed_.settings.control.bus_address;
      offset < memory_.bytes().size()) {
    word = memory_.word(offset);
  } else if (address == board_map::interrupt_lines) {
    word = interrupt_lines();
    if (cycle_ >= next_tick_cycle_) next_tick_cycle_ = cycle_ + board_map::tick_period_cycles;
  } else if (address == board_map::unit_faults) {
    for (std::size_t index = 0; index < units_.size(); ++index) {
      if (units_[index].unit.take_fault()) word |= 1U << index;
    }
  } else {
    AttachedUnit& attached = unit_at(address);
    attached.unit.begin_read(static_cast<std::uint16_t>(address - attached.address));
    while (attached.unit.in_access()) pass_cycles(1);
    word = attached.unit.word_read();
    further_cycles = 0;
  }
  pass_cycles(further_cycles + interconnect_cycles / 2);
  return word;
}

void Board::write(std::uint32_t address, std::uint32_t word) {
  ++bus_access_count_;
  pass_cycles(interconnect_cycles / 2);
  if (const std::uint32_t offset = address - packed_.settings.control.bus_address;
      offset < memory_.bytes().size()) {
    pass_cycles(memory_cycles);
    memory_.word(offset) = word;
    note_memory_write(offset, word);
  } else if (address == board_map::unit_reset) {
    reset_units(word);
  } else {
    AttachedUnit& attached = unit_at(address);
    note_unit_write(attached, address - attached.address, word);
    attached.unit.begin_write(static_cast<std::uint16_t>(address - attached.address), word);
    while (attached.unit.in_access()) pass_cycles(1);
  }
  pass_cycles(interconnect_cycles / 2);
}

void Board::wait_for_interrupt() {
  while (cycle_ < next_tick_cycle_ && interrupt_lines() == 0) pass_cycles(1);
}

std::uint32_t Board::interrupt_lines() const {
  std::uint32_t lines = 0;
  for (std::size_t index = 0; index < units_.size(); ++index) {
    if (units_[index].unit.interrupt()) lines |= 1U << index;
  }
  return lines;
}

Board::AttachedUnit& Board::unit_at(std::uint32_t address) {
  for (AttachedUnit& attached : units_) {
    if (address - attached.address < attached.span_bytes) return attached;
  }
  fail(FindingId::accel_firmware_crash,
       fmt::format("the firmware accessed {:#x}, where the board has nothing.", address),
       "this is a fault in clfit; please report it with the unit table.");
}

void Board::reset_units(std::uint32_t units) {
  for (const bool held : {true, false}) {
    for (std::size_t index = 0; index < units_.size(); ++index) {
      if ((units >> index & 1U) == 0) continue;
      units_[index].unit.hold_in_reset(held);
      if (!held) units_[index].started_groups.clear();
    }
    pass_cycles(2);
  }
}

void Board::pass_cycles(std::uint32_t count) {
  const bool recorded = circuits_.records_waveform();
  const std::uint64_t half_cycle_picoseconds = 500'000'000'000 / table_.board.clock_hertz;
  const UnitMemory data{memory_.bytes().subspan(table_.board.data_offset),
                        packed_.settings.unit_data_address};
  for (; count != 0; --count, ++cycle_) {
    // An idle unit's clock is stopped, to save time, unless the waveform has to show it.
    for (AttachedUnit& attached : units_) {
      if (recorded || attached.unit.needs_clock()) attached.unit.settle();
    }
    if (recorded) circuits_.sample_waveform(2 * cycle_ * half_cycle_picoseconds);
    for (AttachedUnit& attached : units_) {
      if (attached.unit.busy() != attached.busy_since.has_value()) note_busy(attached);
      if (recorded || attached.unit.needs_clock()) attached.unit.raise_clock(data);
    }
    if (recorded) circuits_.sample_waveform((2 * cycle_ + 1) * half_cycle_picoseconds);
  }
}

void Board::note_unit_write(AttachedUnit& attached, std::uint32_t offset, std::uint32_t word) {
  if (offset == firmware::hls::control) {
    if ((word & firmware::hls::ap_start) == 0) return;
    ++attached.start_count;
    attached.started_groups.push_back(attached.written_group);
    return;
  }
  for (std::size_t axis = 0; axis < 3; ++axis) {
    if (offset == attached.kernel->range_registers.at(firmware::value::group_id + axis))
      attached.written_group.at(axis) = word;
  }
}

/// The firmware marks a packet's header when it takes the packet, and moves the read index when it has
/// finished.
void Board::note_memory_write(std::uint32_t offset, std::uint32_t word) {
  const std::uint32_t in_queue = offset - firmware::queue_offset;
  if (in_queue == firmware::queue::read_index) {
    ++packet_count_;
    if (timeline_) timeline_->add_span(0, fmt::format("packet {}", word - 1), packet_first_cycle_, cycle_);
  } else if (in_queue < firmware::queue::bytes(packed_.settings.queue_slots) &&
             (word & firmware::Packet::taken) != 0) {
    packet_first_cycle_ = cycle_;
  }
}

void Board::note_busy(AttachedUnit& attached) {
  if (!attached.busy_since) {
    attached.busy_since = cycle_;
    return;
  }
  const std::uint64_t first_cycle = *std::exchange(attached.busy_since, std::nullopt);
  attached.busy_cycles += cycle_ - first_cycle;
  if (attached.started_groups.empty()) return;
  if (timeline_) {
    const std::string name =
        attached.kernel->whole_range
            ? "whole range"
            : fmt::format("group ({})", fmt::join(attached.started_groups.front(), ", "));
    timeline_->add_span(&attached - units_.data() + 1, name, first_cycle, cycle_);
  }
  attached.started_groups.pop_front();
}

}  // namespace clfit::accel
