#include "accel/board/board.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cstring>

#include "accel/board/timeline.hpp"
#include "accel/dump/queue_dump.hpp"
#include "firmware/hls.hpp"
#include "firmware/rv32/board_map.hpp"

namespace clfit::accel {
namespace {

namespace board_map = firmware::board_map;

firmware::LoadedTable packed_for_simulation(const HostUnitTable& table) {
  const firmware::LoadedTable packed = to_firmware(table);
  const auto require_free = [&](std::uint64_t address, std::uint64_t bytes) {
    if (address + bytes <= board_map::ram || address >= board_map::system + board_map::system_bytes) return;
    refuse_table(
        table.source_name,
        fmt::format("the {} bytes at {:#x} are where the simulated board's processor is", bytes, address),
        fmt::format(
            "keep the board's memory and its units clear of {:#x} to {:#x}. External memory may be larger.",
            board_map::ram, board_map::system + board_map::system_bytes));
  };
  require_free(packed.settings.control.bus_address, table.board.memory_bytes());
  for (const TableKernel& kernel : table.kernels) {
    for (const std::uint64_t address : kernel.unit_addresses)
      require_free(address, kernel.register_span_bytes());
  }
  return packed;
}

}  // namespace

Board::Board(HostUnitTable table, const MakeUnit& make_unit, const BoardOptions& options)
    : table_(std::move(table)),
      packed_(packed_for_simulation(table_)),
      waveform_(options.waveform),
      observer_(options.observer),
      timeline_(options.timeline_path.empty()
                    ? nullptr
                    : std::make_unique<Timeline>(options.timeline_path, table_.board.clock_hertz)),
      memory_(table_.board),
      channel_(options.memory_timing, table_.board.clock_hertz),
      core_(*this, board_map::ram, board_map::ram_bytes) {
  attach_units(make_unit);
  if (!options.memory_path.empty()) memory_.share_through(options.memory_path);
  reset_units(UINT32_MAX);
  core_.load(board_map::ram, firmware_image());
  core_.load(board_map::unit_table, std::as_bytes(std::span(&packed_, 1)));
  while (memory_.word(firmware::control::interface_version) != firmware::control::version)
    pass_cycles(core_.step());
  at_start_ = activity();
  estimator_.begin_packet(cycle_);
}

Board::~Board() = default;

void Board::attach_units(const MakeUnit& make_unit) {
  if (timeline_) timeline_->name_track(0, "queue");
  for (std::size_t kernel_index = 0; kernel_index < table_.kernels.size(); ++kernel_index) {
    const TableKernel& kernel = table_.kernels[kernel_index];
    for (const std::uint64_t address : kernel.unit_addresses) {
      const std::string name = fmt::format("unit{}_{}", units_.size(), kernel.name);
      auto memory = std::make_unique<UnitMemory>(memory_.buffers(),
                                                 buffer_memory_of(table_.board).unit_address, channel_);
      std::unique_ptr<Unit> unit = make_unit({kernel, kernel_index, name, *memory});
      const UnitOutputs* const outputs = &unit->outputs();
      units_.push_back({.memory = std::move(memory),
                        .unit = std::move(unit),
                        .outputs = outputs,
                        .address = firmware::low_word(address),
                        .interfaces = kernel.interfaces(),
                        .kernel = &kernel});
      if (timeline_) timeline_->name_track(units_.size(), name);
    }
  }
}

bool Board::advance(std::uint64_t cycle_limit) try {
  const std::uint64_t first_cycle = cycle_;
  while (has_work()) {
    if (cycle_ - first_cycle >= cycle_limit) return true;
    pass_cycles(core_.step());
  }
  return false;
} catch (const Error&) {
  commit_files();
  throw;
}

bool Board::has_work() const {
  const auto index = [&](std::uint32_t offset) {
    return memory_.word(firmware::queue_offset + offset).load();
  };
  return (memory_.word(firmware::control::command) == firmware::control::run_command &&
          index(firmware::queue::read_index) != index(firmware::queue::write_index)) ||
         std::ranges::any_of(units_, [](const AttachedUnit& attached) { return attached.outputs->busy; });
}

Activity Board::activity() const {
  Activity activity{.cycles = cycle_ - at_start_.cycles,
                    .packet_count = packet_count_,
                    .instruction_count = core_.instruction_count() - at_start_.instruction_count,
                    .bus_access_count = bus_access_count_ - at_start_.bus_access_count,
                    .memory_timing = channel_.timing()};
  for (const AttachedUnit& attached : units_) {
    const MemoryTraffic& traffic = attached.memory->traffic();
    activity.units.push_back({attached.kernel->name, attached.start_count, attached.busy_cycles, traffic,
                              attached.memory->first_stray(), attached.unit->is_timed()});
    activity.memory_cycles += channel_.cycles_for(traffic.bytes());
  }
  firmware::ErrorLog log{};
  std::memcpy(&log, memory_.bytes().data() + firmware::log_offset(packed_.settings.queue_slots), sizeof log);
  activity.errors = error_findings(log, table_);
  if (activity.errors.empty()) activity.estimates = estimator_.estimates();
  return activity;
}

void Board::commit_files() {
  if (waveform_ != nullptr) std::exchange(waveform_, nullptr)->commit();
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
      if (units_[index].memory->take_fault()) word |= 1U << index;
    }
  } else {
    AttachedUnit& attached = unit_at(address);
    attached.unit->begin_read(address - attached.address);
    finish_access(attached, address);
    word = attached.outputs->word_read;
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
    attached.unit->begin_write(address - attached.address, word);
    finish_access(attached, address);
  }
  pass_cycles(interconnect_cycles / 2);
}

void Board::wait_for_interrupt() {
  while (cycle_ < next_tick_cycle_ && interrupt_lines() == 0) {
    pass_cycles(1);
    ++sleep_cycles_;
  }
}

std::uint32_t Board::interrupt_lines() const {
  std::uint32_t lines = 0;
  for (std::size_t index = 0; index < units_.size(); ++index) {
    if (units_[index].outputs->interrupt || units_[index].memory->has_fault()) lines |= 1U << index;
  }
  return lines;
}

Board::AttachedUnit& Board::unit_at(std::uint32_t address) {
  for (AttachedUnit& attached : units_) {
    for (const auto& [offset, span_bytes] : attached.interfaces) {
      if (address - attached.address - offset < span_bytes) return attached;
    }
  }
  fail(FindingId::accel_firmware_crash,
       fmt::format("the firmware accessed {:#x}, where the board has nothing.", address),
       "this is a fault in clfit; please report it with the unit table.");
}

/// A real bus would wait for ever, and the firmware with it.
void Board::finish_access(const AttachedUnit& attached, std::uint32_t address) {
  constexpr std::uint32_t limit_cycles = 100'000;
  for (std::uint32_t waited = 0; attached.outputs->in_access; ++waited) {
    if (waited == limit_cycles) {
      fail(FindingId::bad_rtl,
           fmt::format("a unit of {} did not answer an access to its register {:#x} in {} cycles.",
                       attached.kernel->name, address - attached.address, limit_cycles),
           "look at its control interface with --waveform.");
    }
    pass_cycles(1);
  }
}

void Board::reset_units(std::uint32_t units) {
  for (const bool held : {true, false}) {
    for (std::size_t index = 0; index < units_.size(); ++index) {
      if ((units >> index & 1U) == 0) continue;
      AttachedUnit& attached = units_[index];
      attached.unit->hold_in_reset(held);
      if (held) continue;
      note_finished_start(attached);
      attached.started_groups.clear();
      attached.memory->reconnect();
    }
    pass_cycles(2);
  }
}

void Board::pass_cycles(std::uint32_t count) {
  const bool recorded = waveform_ != nullptr;
  const std::uint64_t half_cycle_picoseconds = 500'000'000'000 / table_.board.clock_hertz;
  const std::span<AttachedUnit> units = units_;
  AttachedUnit* const first = units.data();
  AttachedUnit* const end = first + units.size();
  for (; count != 0; --count) {
    // An idle unit's clock is stopped, to save time, unless the waveform has to show it.
    for (AttachedUnit* attached = first; attached != end; ++attached) {
      if (recorded || attached->outputs->needs_clock) attached->unit->lower_clock();
    }
    if (recorded) waveform_->sample(2 * cycle_ * half_cycle_picoseconds);
    const std::uint64_t cycle = cycle_++;
    for (AttachedUnit* attached = first; attached != end; ++attached) {
      if (!recorded && !attached->outputs->needs_clock) continue;
      attached->unit->raise_clock(cycle);
      if (attached->outputs->busy) ++attached->busy_cycles;
      if (attached->outputs->finished_start_count != attached->finished_start_count)
        note_finished_start(*attached);
    }
    if (recorded) waveform_->sample((2 * cycle + 1) * half_cycle_picoseconds);
  }
}

void Board::note_unit_write(AttachedUnit& attached, std::uint32_t offset, std::uint32_t word) {
  const std::size_t index = &attached - units_.data();
  if (observer_ != nullptr) observer_->note_register_write(index, offset, word);
  estimator_.note_register_write(index,
                                 offset == firmware::hls::control && (word & firmware::hls::ap_start) != 0,
                                 cycle_, cycle_ - sleep_cycles_);
  if (offset == firmware::hls::control) {
    if ((word & firmware::hls::ap_start) == 0) return;
    ++attached.start_count;
    attached.memory->reconnect();
    attached.memory->set_priority(estimator_.is_sampled(index));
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
  has_packet_failed_ |= word == firmware::failed_time_mark;
  if (in_queue == firmware::queue::read_index) {
    ++packet_count_;
    if (observer_ != nullptr) observer_->note_packet_end(std::exchange(has_packet_failed_, false));
    if (const TableKernel* kernel = std::exchange(timed_kernel_, nullptr))
      estimator_.note_launch_finished(kernel->name, kernel->protocol == Protocol::ap_ctrl_chain, cycle_);
    estimator_.begin_packet(cycle_);
    if (timeline_) timeline_->add_span(0, fmt::format("packet {}", word - 1), packet_first_cycle_, cycle_);
  } else if (in_queue < firmware::queue::bytes(packed_.settings.queue_slots) &&
             (word & firmware::Packet::taken) != 0) {
    packet_first_cycle_ = cycle_;
  }
}

void Board::note_finished_start(AttachedUnit& attached) {
  attached.finished_start_count = attached.outputs->finished_start_count;
  const std::uint64_t first_cycle =
      cycle_ - attached.busy_cycles + std::exchange(attached.busy_cycles_at_finish, attached.busy_cycles);
  const MemoryTraffic& traffic = attached.memory->traffic();
  const MemoryTraffic before = std::exchange(attached.traffic_at_finish, traffic);
  if (attached.started_groups.empty()) return;
  const std::size_t index = &attached - units_.data();
  if (attached.unit->is_timed()) {
    timed_kernel_ = attached.kernel;
    estimator_.note_finished_start(index,
                                   {static_cast<double>(cycle_ - first_cycle),
                                    static_cast<double>(traffic.stall_cycles - before.stall_cycles),
                                    channel_.cycles_for(traffic.bytes() - before.bytes())},
                                   cycle_);
    attached.memory->set_priority(estimator_.is_sampled(index));
  }
  if (timeline_) {
    const std::string name =
        attached.kernel->whole_range
            ? "whole range"
            : fmt::format("group ({})", fmt::join(attached.started_groups.front(), ", "));
    timeline_->add_span(index + 1, name, first_cycle, cycle_);
  }
  attached.started_groups.pop_front();
}

}  // namespace clfit::accel
