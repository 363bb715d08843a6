#include "launch/arguments/array_source.hpp"

#include <algorithm>
#include <cstring>

#include "base/bytes.hpp"

namespace clfit::launch {

void view_host_memory(ArraySource& source, std::byte* host) {
  source.host = host;
  source.read = [host](const Box&, std::uint64_t offset_bytes, std::span<std::byte> to) {
    std::copy_n(host + offset_bytes, to.size(), to.begin());
  };
  source.write = [host](const Box&, std::uint64_t offset_bytes, std::span<const std::byte> from,
                        const exec::Store& store) { store(host + offset_bytes, from); };
}

void repeat_bytes(std::span<const std::byte> element, std::span<std::byte> to) {
  std::size_t filled_bytes = std::min(element.size(), to.size());
  std::copy_n(element.begin(), filled_bytes, to.begin());
  for (; filled_bytes < to.size(); filled_bytes *= 2) {
    std::memcpy(to.data() + filled_bytes, to.data(), std::min(filled_bytes, to.size() - filled_bytes));
  }
}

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

}  // namespace clfit::launch
