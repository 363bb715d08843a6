// Data memory as the units reach it: through an interconnect that they share.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <utility>

namespace clfit::accel {

struct MemoryTiming {
  std::uint64_t bytes_per_second = 4'000'000'000;  ///< For the reads and writes of all units together.
  std::uint64_t latency_cycles = 30;  ///< From a transfer's turn until its data or its response arrives.
};

/// The one way to data memory. It serves transfers in the order in which they are asked for.
class MemoryChannel {
 public:
  MemoryChannel(const MemoryTiming& timing, std::uint64_t clock_hertz)
      : timing_(timing),
        cycles_per_byte_(static_cast<double>(clock_hertz) / static_cast<double>(timing.bytes_per_second)) {}

  /// Queues a transfer, and returns the cycle in which its last byte passes. That is `cycle` or later. One
  /// with priority waits only for others with priority, and the rest make up for it.
  std::uint64_t take_turn(std::uint64_t cycle, std::uint64_t bytes, bool has_priority) {
    constexpr double rounding = 1e-4;
    const auto queue_in = [&](double& free_at) {
      // It may use what is left of the cycle before, so that one port alone can fill the channel.
      free_at = std::max(free_at, static_cast<double>(cycle) - 1) + cycles_for(bytes);
      return std::max(cycle, static_cast<std::uint64_t>(std::max(0.0, free_at - rounding)));
    };
    const std::uint64_t passed = queue_in(free_at_);
    return has_priority ? queue_in(free_for_priority_at_) : passed;
  }

  [[nodiscard]] double cycles_for(std::uint64_t bytes) const {
    return cycles_per_byte_ * static_cast<double>(bytes);
  }
  [[nodiscard]] const MemoryTiming& timing() const { return timing_; }

 private:
  MemoryTiming timing_;
  double cycles_per_byte_;
  double free_at_ = 0;
  double free_for_priority_at_ = 0;
};

struct MemoryTraffic {
  std::uint64_t read_bytes = 0;
  std::uint64_t written_bytes = 0;
  std::uint64_t stall_cycles = 0;  ///< The cycles in which a transfer waited for the channel.

  [[nodiscard]] std::uint64_t bytes() const { return read_bytes + written_bytes; }
};

struct StrayAccess {
  std::uint64_t address;
  bool is_write;
};

/// One unit's view of data memory. An access outside it is stray: it has no effect, and the unit is cut off
/// from memory until the board reconnects it.
class UnitMemory {
 public:
  /// It is called before the bytes change, so it can still see the old ones.
  using WriteObserver = std::function<void(std::uint64_t address, std::span<const std::byte> bytes)>;

  UnitMemory(std::span<std::byte> bytes, std::uint64_t address, MemoryChannel& channel)
      : bytes_(bytes), address_(address), channel_(channel) {}

  /// All of data memory, unchecked and unobserved, and the address at which the unit sees its first byte.
  [[nodiscard]] std::span<std::byte> bytes() const { return bytes_; }
  [[nodiscard]] std::uint64_t address() const { return address_; }

  /// Each takes effect at once, and returns false if it was stopped. A read then gives zeros.
  bool read(std::uint64_t address, std::span<std::byte> bytes);
  bool write(std::uint64_t address, std::span<const std::byte> bytes);
  /// For a unit that uses bytes() and checks its own accesses.
  void note_stray(const StrayAccess& access);
  /// For a unit that went astray at an address that it cannot tell.
  void note_fault() { has_fault_ = is_cut_off_ = true; }
  void observe_writes(WriteObserver observer) { observer_ = std::move(observer); }

  /// Counts a transfer, and returns the cycle in which the channel has passed it.
  std::uint64_t take_turn(std::uint64_t cycle, std::uint64_t bytes, bool is_write);
  void set_priority(bool has_priority) { has_priority_ = has_priority; }
  [[nodiscard]] std::uint64_t latency_cycles() const { return channel_.timing().latency_cycles; }
  [[nodiscard]] const MemoryTraffic& traffic() const { return traffic_; }

  [[nodiscard]] bool has_fault() const { return has_fault_; }
  bool take_fault() { return std::exchange(has_fault_, false); }
  /// Does nothing while a fault has not been taken.
  void reconnect() { is_cut_off_ = has_fault_; }
  [[nodiscard]] const std::optional<StrayAccess>& first_stray() const { return first_stray_; }

 private:
  std::byte* reach(std::uint64_t address, std::size_t size_bytes, bool is_write);

  std::span<std::byte> bytes_;
  std::uint64_t address_;
  MemoryChannel& channel_;
  WriteObserver observer_;
  MemoryTraffic traffic_;
  std::uint64_t stalled_until_ = 0;
  bool has_priority_ = false;
  bool has_fault_ = false;
  bool is_cut_off_ = false;
  std::optional<StrayAccess> first_stray_;
};

}  // namespace clfit::accel
