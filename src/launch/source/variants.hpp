// The forms of one kernel that have been built for one device.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <vector>

#include "device/opencl.hpp"
#include "exec/enqueued_check.hpp"
#include "exec/stream/launcher.hpp"
#include "frontend/rewrite/rewrite.hpp"

namespace clfit::detail {
struct KernelState;
}  // namespace clfit::detail

namespace clfit::launch {

struct BuiltVariant {
  device::KernelHandle kernel;
  /// These follow the kernel's own parameters.
  std::vector<frontend::AddedBuffer> buffers;
  std::vector<frontend::Word> words;
  bool has_words_in_buffer = false;
  bool has_guards = false;
  /// The most work-items in a group that the runtime promises to launch.
  std::size_t max_group_items = SIZE_MAX;
  /// Launches share the kernel. This says whose arguments it holds, and is zero if nobody's.
  std::uint64_t arguments_of = 0;
};

/// The caller holds the device's mutex.
class KernelVariants {
 public:
  /// Builds the variant unless it is there, or one that differs only by guarding more sites. The result lasts
  /// as long as this does. Refuses a variant whose arguments do not fit the device. Wherever the
  /// original can be launched on `grid`, so can the result.
  BuiltVariant& find(const detail::KernelState& kernel, frontend::Variant variant, const exec::Grid& grid);
  /// The check for the kernel's launches that are only enqueued.
  const std::shared_ptr<exec::EnqueuedCheck>& enqueued_check(const detail::KernelState& kernel);

 private:
  BuiltVariant& find_or_build(const detail::KernelState& kernel, const frontend::Variant& variant);

  std::map<frontend::Variant, BuiltVariant> built_;
  /// The sites that any launch has needed guarded. New scalars then need a new variant only if this grows.
  std::vector<bool> guarded_sites_;
  std::shared_ptr<exec::EnqueuedCheck> enqueued_check_;
};

/// A small buffer with these bytes, outside the budget.
device::BufferHandle buffer_with(const device::Device& device, std::span<const std::byte> bytes);

}  // namespace clfit::launch
