#include "launch/outputs.hpp"

#include <algorithm>
#include <vector>

#include "base/bytes.hpp"
#include "device/transfer.hpp"

namespace clfit::launch {
namespace {

/// Writes zeros to the parts of an output that lie in none of `regions`, which do not overlap.
void clear_outside(const ArraySource& source, const plan::KernelArray& array,
                   std::span<const Region> regions) {
  const std::uint64_t size_bytes = array.size_bytes();
  std::uint64_t covered_bytes = 0;
  for (const Region& region : regions) covered_bytes += region.size_bytes();
  if (covered_bytes == size_bytes) return;
  std::vector<Interval> covered{{size_bytes, size_bytes}};
  for (const Region& region : regions) {
    for_each_row(region, false, [&](std::uint64_t offset_bytes, std::uint64_t) {
      covered.push_back({offset_bytes, offset_bytes + region.row_bytes});
    });
  }
  std::sort(covered.begin(), covered.end(),
            [](const Interval& a, const Interval& b) { return a.begin < b.begin; });
  const std::vector<std::byte> zeros(round_up(std::min(size_bytes, 64_KiB), array.element_bytes));
  std::uint64_t offset_bytes = 0;
  for (const Interval& next : covered) {
    for (; offset_bytes < next.begin; offset_bytes += zeros.size()) {
      source.write({}, offset_bytes,
                   std::span(zeros).first(std::min(zeros.size(), next.begin - offset_bytes)),
                   exec::store_in_memory);
    }
    offset_bytes = next.end;
  }
}

}  // namespace

void start_outputs(const BoundLaunch& launch, const device::Device& device) {
  for (std::size_t array = 0; array < launch.sources.size(); ++array) {
    const plan::KernelArray& described = launch.spec.arrays[array];
    const ArraySource& source = launch.sources[array];
    if (source.binding.fill_with_identity && !source.argument->is_read())
      source.binding.fill_with_identity({source.binding.host, described.size_bytes()});
    if (!described.on_device || described.access != plan::Access::write || described.size_bytes() == 0)
      continue;
    device.keep_order();
    device::fill(device.kernel_queue, source.binding.resident, {0, described.size_bytes()}, 0);
  }
}

void clear_unreached_outputs(const BoundLaunch& launch, const exec::JobContext& context,
                             std::span<const Output> written) {
  for (std::size_t array = 0; array < launch.sources.size(); ++array) {
    const plan::KernelArray& described = launch.spec.arrays[array];
    const ArraySource& source = launch.sources[array];
    if (described.access != plan::Access::write || described.on_device || source.is_per_step ||
        described.size_bytes() == 0 || context.is_output_file(source.argument->storage.front().host))
      continue;
    std::vector<Region> regions;
    for (const Output& output : written) {
      if (output.array == array) regions.push_back(output.region);
    }
    clear_outside(source, described, regions);
  }
}

}  // namespace clfit::launch
