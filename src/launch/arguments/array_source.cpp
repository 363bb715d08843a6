#include "launch/arguments/array_source.hpp"

#include <algorithm>
#include <cstring>

namespace clfit::launch {

void view_host_memory(ArraySource& source, std::byte* host) {
  source.binding.host = host;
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

}  // namespace clfit::launch
