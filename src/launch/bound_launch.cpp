#include "launch/bound_launch.hpp"

namespace clfit::launch {

void view_host_memory(ArraySource& source, std::byte* host) {
  source.binding.host = host;
  source.read = [host](const Box&, std::uint64_t offset_bytes, std::span<std::byte> to) {
    std::copy_n(host + offset_bytes, to.size(), to.begin());
  };
  source.write = [host](const Box&, std::uint64_t offset_bytes, std::span<const std::byte> from,
                        const exec::Store& store) { store(host + offset_bytes, from); };
}

std::uint64_t pointee_bytes(const KernelFacts& kernel, const ArraySource& source) {
  const ElementType& declared = kernel.parameters[source.parameter].type;
  if (declared.kind == TypeKind::opaque) return 1;
  return std::max<std::uint64_t>((declared.kind == TypeKind::record ? source.type : declared).size_bytes, 1);
}

}  // namespace clfit::launch
