#include "accel/board/unit_memory.hpp"

#include <cstring>

namespace clfit::accel {

bool UnitMemory::read(std::uint64_t address, std::span<std::byte> bytes) {
  const std::byte* const place = reach(address, bytes.size(), /*is_write=*/false);
  if (place != nullptr) {
    std::memcpy(bytes.data(), place, bytes.size());
  } else {
    std::ranges::fill(bytes, std::byte{});
  }
  return place != nullptr;
}

bool UnitMemory::write(std::uint64_t address, std::span<const std::byte> bytes) {
  std::byte* const place = reach(address, bytes.size(), /*is_write=*/true);
  if (place == nullptr) return false;
  if (observer_) observer_(address, bytes);
  std::memcpy(place, bytes.data(), bytes.size());
  return true;
}

void UnitMemory::note_stray(const StrayAccess& access) {
  note_fault();
  if (!first_stray_) first_stray_ = access;
}

std::uint64_t UnitMemory::take_turn(std::uint64_t cycle, std::uint64_t bytes, bool is_write) {
  (is_write ? traffic_.written_bytes : traffic_.read_bytes) += bytes;
  const std::uint64_t passed = channel_.take_turn(cycle, bytes, has_priority_);
  // Several ports may wait in one cycle, which counts once.
  const std::uint64_t uncounted_from = std::max(cycle, stalled_until_);
  stalled_until_ = std::max(passed, uncounted_from);
  traffic_.stall_cycles += stalled_until_ - uncounted_from;
  return passed;
}

std::byte* UnitMemory::reach(std::uint64_t address, std::size_t size_bytes, bool is_write) {
  if (is_cut_off_) return nullptr;
  const std::uint64_t offset = address - address_;
  if (offset <= bytes_.size() && size_bytes <= bytes_.size() - offset) return bytes_.data() + offset;
  note_stray({address, is_write});
  return nullptr;
}

}  // namespace clfit::accel
