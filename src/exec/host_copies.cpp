#include "exec/host_copies.hpp"

#include <algorithm>

#include "base/bytes.hpp"
#include "base/host/free_memory.hpp"
#include "exec/stream/window_mover.hpp"

namespace clfit::exec {
namespace {

/// Returns the most bytes that any one step copies in host memory.
std::uint64_t most_copied_bytes(const detail::DeviceState& first, const PlannedJob& whole, bool copies_all,
                                bool copies_outputs) {
  std::uint64_t most_bytes = 0;
  for (std::size_t step = 0; step < whole.plan.step_count(); ++step) {
    std::uint64_t bytes = 0;
    for (std::size_t array = 0; array < whole.bindings.size(); ++array) {
      const plan::Access access = whole.plan.arrays()[array].access;
      const bool is_copied = copies_all || (copies_outputs && plan::is_downloaded(access)) ||
                             window_in_place(first, whole, step, array).empty();
      if (is_copied && access != plan::Access::scratch) bytes += whole.plan.windows(step)[array].device_bytes;
    }
    most_bytes = std::max(most_bytes, bytes);
  }
  return most_bytes;
}

/// The bytes to share out among pieces. Windows that are used in place count too, since those of a piece may
/// be misaligned or have gaps. A job that is bound by arithmetic moves its inputs again for each piece, so it
/// gets larger pieces, by its outputs alone, and its inputs come in several steps.
std::uint64_t bytes_to_divide(const PlannedJob& whole) {
  std::uint64_t bytes = 0;
  for (std::size_t array = 0; array < whole.bindings.size(); ++array) {
    const plan::Access access = whole.plan.arrays()[array].access;
    if (whole.is_compute_bound ? plan::is_downloaded(access) : access != plan::Access::scratch)
      bytes = saturating_add(bytes, whole.plan.fresh_bytes(array));
  }
  return whole.is_compute_bound ? bytes / 2 : bytes;
}

}  // namespace

CopyLimits copy_limits_for(const detail::DeviceState& first, const PlannedJob& whole,
                           std::size_t device_count, bool copies_outputs) {
  if (first.budget.copied_step_bytes == 0 || whole.plan.is_cut_only_at_need()) return {};
  const bool copies_all =
      !first.works_in_host_memory() || first.options.timeout_seconds > 0 || device_count > 1;
  if (!first.budget.is_large_copy(most_copied_bytes(first, whole, copies_all, copies_outputs))) return {};

  // A device holds up to eight copies of this size, which should leave half of the memory free.
  const std::uint64_t step_bytes = std::min(
      first.budget.copied_step_bytes, std::max(free_host_memory().least_bytes() / 16 / device_count, 1_MiB));
  std::uint64_t weight = 0;
  for (const plan::Slice& slice : whole.plan.slices()) weight = saturating_add(weight, slice.part.weight);
  const std::uint64_t piece_count = std::max<std::uint64_t>(divide_up(bytes_to_divide(whole), step_bytes), 1);
  return {std::max(divide_up(weight, piece_count), whole.least_weight_limit()),
          copies_all || whole.is_compute_bound ? step_bytes : unlimited};
}

}  // namespace clfit::exec
