// What a plan may use, and whether some windows fit it.
#pragma once

#include <algorithm>
#include <cstdint>
#include <string>

#include "base/arithmetic.hpp"
#include "base/error.hpp"

namespace clfit::plan {

/// Across a bus, this many steps in flight keep it busy while the host waits for one of them.
inline constexpr std::uint64_t most_streaming_steps = 6;

/// The device memory that some buffers take together, and the size of the largest.
struct MemoryNeed {
  std::uint64_t total_bytes = 0;
  std::uint64_t largest_bytes = 0;

  void add(std::uint64_t buffer_bytes) {
    total_bytes = saturating_add(total_bytes, buffer_bytes);
    largest_bytes = std::max(largest_bytes, buffer_bytes);
  }
  /// Grows to what either of the two needs, for buffers that are not on the device at the same time.
  void cover(const MemoryNeed& other) {
    total_bytes = std::max(total_bytes, other.total_bytes);
    largest_bytes = std::max(largest_bytes, other.largest_bytes);
  }
};

struct Budget {
  std::uint64_t memory_bytes = 0;
  std::uint64_t max_alloc_bytes = 0;
  std::uint64_t alignment_bytes = 128;
  std::uint64_t reserved_bytes = 0;  ///< The part of memory_bytes that device arrays already hold.
  /// Steps of about this size keep the bus to the device busy in both directions, so a larger job is cut even
  /// if it fits. It is zero if there is no bus.
  std::uint64_t streaming_step_bytes = 0;
  /// If the device's memory is the host's, a job that makes large copies of windows runs in steps of about
  /// this size, even if it fits. It is zero for any other device.
  std::uint64_t copied_step_bytes = 0;

  /// Whether a step that copies this much in the host's memory is worth cutting.
  [[nodiscard]] bool is_large_copy(std::uint64_t bytes) const {
    return copied_step_bytes > 0 && bytes > 4 * copied_step_bytes;
  }
  [[nodiscard]] std::uint64_t free_bytes() const { return memory_bytes - reserved_bytes; }
  [[nodiscard]] std::uint64_t padded(std::uint64_t bytes) const {
    return saturating_multiply(divide_up(bytes, alignment_bytes), alignment_bytes);
  }
  /// Says how much memory to keep free for streaming steps of `step_bytes`, when the rest holds as much of
  /// `data_bytes` as it can. That is two steps, or more small ones across a bus. Data that the further steps
  /// displace must be sent again, so they take at most a quarter of the bytes that are sent anyway.
  [[nodiscard]] std::uint64_t streaming_reserve_bytes(std::uint64_t step_bytes,
                                                      std::uint64_t data_bytes) const {
    const std::uint64_t excess_bytes = data_bytes - std::min(data_bytes, free_bytes());
    return std::clamp(most_streaming_steps * std::min(step_bytes, streaming_step_bytes), 2 * step_bytes,
                      2 * step_bytes + excess_bytes / 4);
  }
  [[nodiscard]] bool admits(const MemoryNeed& need) const {
    return need.total_bytes <= free_bytes() && need.largest_bytes <= max_alloc_bytes;
  }
};

/// Says which limits a job of this size breaks, or returns an empty string.
std::string broken_limits(const MemoryNeed& whole_job, const std::string& largest_array,
                          const Budget& budget);

/// Refuses a job whose smallest slice needs `smallest`, naming the limits that would do. `cause` is a
/// sentence on what is so large, and `other_fix` a clause with another way out, or empty.
[[noreturn]] void refuse_to_fit(const MemoryNeed& smallest, const Budget& budget, const std::string& cause,
                                const Fix& other_fix = {});

}  // namespace clfit::plan
