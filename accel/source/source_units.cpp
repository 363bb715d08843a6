#include "accel/source/source_units.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "accel/board/modelled_unit.hpp"
#include "base/text.hpp"
#include "firmware/hls.hpp"

namespace clfit::accel {

class SourceUnits::SourceUnit final : public ModelledUnit {
 public:
  SourceUnit(SourceUnits& owner, const UnitSetup& setup, const UnitSource& source, RunnerProcess& runner)
      : ModelledUnit(setup.kernel), owner_(owner), memory_(setup.memory), source_(source), runner_(runner) {}

 private:
  std::uint64_t run_start() override {
    // Once a group has not ended, the launch will fail, and no other needs to be waited for.
    constexpr std::uint64_t for_ever = UINT64_MAX;
    if (owner_.is_stuck_) return for_ever;
    if (memory_.has_fault()) return 1;
    owner_.has_source_start_ = true;
    const Start start =
        source_.start_in([&](std::uint64_t offset) { return register_word(offset); }, memory_.address());
    if (auto fault = runner_.run(start)) {
      owner_.note_finding(source_, std::move(fault->finding));
      owner_.is_stuck_ = fault->never_ends;
      if (fault->never_ends) return for_ever;
      fault->access ? memory_.note_stray(*fault->access) : memory_.note_fault();
    }
    std::uint64_t items = 1;
    for (std::size_t axis = 0; axis < 3; ++axis)
      items *= start.range.local_size.at(axis) * start.range.group_count.at(axis);
    return items;
  }

  SourceUnits& owner_;
  UnitMemory& memory_;
  const UnitSource& source_;
  RunnerProcess& runner_;
};

SourceUnits::SourceUnits(const SourceFiles& files, const HostUnitTable& table,
                         const std::filesystem::path& runner)
    : setup_{runner, files, table.board}, sources_(read_unit_sources(files, table)) {}

SourceUnits::~SourceUnits() = default;

std::unique_ptr<Unit> SourceUnits::make(const UnitSetup& setup, const std::filesystem::path& board_file) {
  ++unit_count_;
  const UnitSource& source = sources_.at(setup.kernel_index).value();
  kernels_from_source_.insert(source.kernel.name);
  RunnerProcess& runner = runners_
                              .try_emplace(setup.kernel_index, setup_, source, board_file,
                                           buffer_memory_of(setup_.board).host_address)
                              .first->second;
  return std::make_unique<SourceUnit>(*this, setup, source, runner);
}

std::unique_ptr<Unit> SourceUnits::watch(const UnitSetup& setup, std::unique_ptr<Unit> unit) {
  const std::size_t unit_index = unit_count_++;
  const std::optional<UnitSource>& source = sources_.at(setup.kernel_index);
  if (!source) {
    kernels_without_source_.insert(setup.kernel.name);
    return unit;
  }
  if (!comparison_) comparison_.emplace(buffer_memory_of(setup_.board).bytes);
  runners_.try_emplace(setup.kernel_index, setup_, *source, comparison_->copy_path(), 0);
  WatchedUnit& watched = watched_[unit_index] = {unit.get(), &setup.memory, setup.kernel_index};
  setup.memory.observe_writes([this, &watched](std::uint64_t address, std::span<const std::byte> bytes) {
    if (watched.starts.empty()) return;
    // A unit finishes its starts in order, so the write is taken to be that of the oldest one that still
    // runs.
    const std::uint64_t finished = watched.unit->outputs().finished_start_count - watched.finished_before;
    comparison_->add_write(watched.starts[std::min<std::uint64_t>(finished, watched.starts.size() - 1)],
                           address - watched.memory->address(), bytes);
  });
  return unit;
}

void SourceUnits::note_register_write(std::size_t unit_index, std::uint32_t offset, std::uint32_t word) {
  const auto found = watched_.find(unit_index);
  if (found == watched_.end()) return;
  WatchedUnit& watched = found->second;
  watched.registers[offset] = word;
  if (offset != firmware::hls::control || (word & firmware::hls::ap_start) == 0) return;
  if (watched.starts.empty()) watched.finished_before = watched.unit->outputs().finished_start_count;
  compared_kernel_ = watched.kernel_index;
  Start start = sources_[watched.kernel_index].value().start_in(
      [&](std::uint64_t at) { return watched.registers[at]; }, watched.memory->address());
  watched.starts.push_back(comparison_.value().add_start(std::move(start), watched.memory->bytes()));
}

void SourceUnits::note_packet_end(bool has_failed) {
  if (const std::optional<std::size_t> index = std::exchange(compared_kernel_, std::nullopt)) {
    const UnitSource& source = sources_[*index].value();
    // Where some builds of a kernel have Verilog and others none, only a part of the launch was seen.
    if (has_source_start_) kernels_without_source_.insert(source.kernel.name);
    if (has_failed || has_source_start_) {
      comparison_.value().discard();
    } else if (auto finding = comparison_.value().compare(source, runners_.at(*index))) {
      note_finding(source, std::move(*finding));
    }
    for (auto& entry : watched_) entry.second.starts.clear();
  }
  has_source_start_ = is_stuck_ = false;
  ++packet_count_;
}

void SourceUnits::note_finding(const UnitSource& source, Finding finding) {
  if (!reported_.insert(source.kernel.name + ' ' + finding.id).second) return;
  finding.message = fmt::format("packet {}: {}", packet_count_, finding.message);
  findings_.push_back(std::move(finding));
}

std::string SourceUnits::summary() const {
  std::string text;
  if (!kernels_from_source_.empty()) {
    text += fmt::format(
        "source: the units of {} take one cycle for each work-item, so their cycles say nothing of "
        "real logic\n",
        fmt::join(kernels_from_source_, ", "));
  }
  if (!comparison_) return text;
  const auto [equal_groups, rounded_numbers] = comparison_->counts();
  text += fmt::format("comparison: {} gave the same result in Verilog as from source",
                      counted(equal_groups, "group"));
  if (rounded_numbers != 0)
    text += fmt::format(", but for the rounding of {}", counted(rounded_numbers, "number"));
  if (!kernels_without_source_.empty())
    text += fmt::format("; not compared: {}", fmt::join(kernels_without_source_, ", "));
  return text + '\n';
}

}  // namespace clfit::accel
