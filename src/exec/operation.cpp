#include "exec/operation.hpp"

#include <algorithm>

namespace clfit::exec {

void store_in_memory(std::byte* to, std::span<const std::byte> from) {
  std::copy(from.begin(), from.end(), to);
}

bool PlannedJob::has_device_arrays() const {
  return std::any_of(bindings.begin(), bindings.end(),
                     [](const Binding& binding) { return binding.resident != nullptr; });
}

bool PlannedJob::has_merged_arrays() const {
  return std::any_of(bindings.begin(), bindings.end(), [](const Binding& binding) { return !!binding.fold; });
}

void PlannedJob::deliver(const Output& output, std::span<const std::byte> bytes, const Store& store) const {
  if (bytes.empty()) return;
  const Binding& binding = bindings.at(output.array);
  if (binding.consume) return binding.consume(output.box, output.region, bytes, store);
  for_each_row(output.region, plan.arrays()[output.array].packed,
               [&](std::uint64_t array_offset_bytes, std::uint64_t window_offset_bytes) {
                 const auto row = bytes.subspan(window_offset_bytes, output.region.row_bytes);
                 if (output.is_partial) {
                   binding.fold(row.data(), {binding.host + array_offset_bytes, row.size()});
                 } else {
                   store(binding.host + array_offset_bytes, row);
                 }
               });
}

}  // namespace clfit::exec
