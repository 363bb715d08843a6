#include "launch/bound_launch.hpp"

#include "launch/arguments/numbers.hpp"

namespace clfit::launch {

void view_host_memory(ArraySource& source, std::byte* host) {
  source.binding.host = host;
  source.read = [host](const Box&, std::uint64_t offset_bytes, std::span<std::byte> to) {
    std::copy_n(host + offset_bytes, to.size(), to.begin());
  };
  source.write = [host](const Box&, std::uint64_t offset_bytes, std::span<const std::byte> from,
                        const exec::Store& store) { store(host + offset_bytes, from); };
}

std::vector<std::byte> BoundLaunch::bytes_in(const Box& box, const StepValue& value,
                                             const std::string& what) const {
  if (!value.is_rest) return number_as(value.kind, value_in(box, value), what);
  const std::size_t d = value.id.dimension;
  const std::uint64_t shift = box[d].begin - spec.first_ids_in(box)[d];
  return number_as(value.kind, static_cast<std::int64_t>(value.end_id.value_or(0) - shift), what);
}

std::uint64_t pointee_bytes(const KernelFacts& kernel, const ArraySource& source) {
  const ElementType& declared = kernel.parameters[source.parameter].type;
  if (declared.kind == TypeKind::opaque) return 1;
  return std::max<std::uint64_t>((declared.kind == TypeKind::record ? source.type : declared).size_bytes, 1);
}

}  // namespace clfit::launch
