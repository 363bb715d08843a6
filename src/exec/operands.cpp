#include "exec/operands.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cstdint>
#include <utility>
#include <vector>

#include "base/error.hpp"
#include "base/region_overlap.hpp"
#include "device/runtime_use.hpp"
#include "exec/engine_state.hpp"

namespace clfit::exec {
namespace {

/// An operand's bytes in the memory that really holds them.
struct PlacedOperand {
  /// The handle of a buffer that is part of no other; zero for the host's memory, where offsets are
  /// addresses.
  std::uintptr_t allocation = 0;
  Region bytes;
  std::size_t position = 0;
};

template <class Value>
Value buffer_info(cl_mem buffer, cl_mem_info name) {
  return device::info_of(buffer).require<Value>(name, "query a device array");
}

PlacedOperand placed_operand(const Operand& operand, std::size_t position) {
  PlacedOperand placed{0, operand.bytes, position};
  const void* host = operand.host;
  if (cl_mem buffer = operand.device) {
    if (cl_mem parent = buffer_info<cl_mem>(buffer, CL_MEM_ASSOCIATED_MEMOBJECT)) {
      placed.bytes.offset_bytes += buffer_info<std::size_t>(buffer, CL_MEM_OFFSET);
      buffer = parent;
    }
    if ((buffer_info<cl_mem_flags>(buffer, CL_MEM_FLAGS) & CL_MEM_USE_HOST_PTR) != 0) {
      host = buffer_info<void*>(buffer, CL_MEM_HOST_PTR);
    } else {
      placed.allocation = reinterpret_cast<std::uintptr_t>(buffer);
    }
  }
  placed.bytes.offset_bytes += reinterpret_cast<std::uintptr_t>(host);
  return placed;
}

}  // namespace

void check_operands(const Engine& engine, std::span<const Operand> operands, const MayOverlap& may_overlap) {
  device::check_not_forked();
  std::vector<PlacedOperand> placed;
  placed.reserve(operands.size());
  for (std::size_t position = 0; position < operands.size(); ++position) {
    const Operand& operand = operands[position];
    if (operand.device != nullptr &&
        buffer_info<cl_context>(operand.device, CL_MEM_CONTEXT) != device_state(engine).device.context()) {
      refuse(FindingId::usage, fmt::format("{} is a device array of another engine.", operand.name),
             "make the array on the engine that runs the job, or on one that shares its context.");
    }
    if (operand.bytes.size_bytes() > 0 && (operand.host != nullptr || operand.device != nullptr))
      placed.push_back(placed_operand(operand, position));
  }
  std::ranges::stable_sort(placed, {}, [](const PlacedOperand& operand) {
    return std::pair{operand.allocation, operand.bytes.offset_bytes};
  });

  const auto check_pair = [&](std::size_t other, std::size_t written) {
    if (!operands[written].is_written || (may_overlap && may_overlap(other, written))) return;
    refuse(FindingId::aliased_arrays,
           fmt::format("{} and {} overlap, so writing the second would change the first.",
                       operands[other].name, operands[written].name),
           may_overlap
               ? "write to a separate array. An input and an output may be one array only if they have "
                 "the same window."
               : fmt::format("give {} an array of its own.", operands[written].name));
  };
  // Only operands that began earlier and have not ended can overlap the next. Those that are only read are
  // never compared with each other, so that any number of them may share their bytes.
  std::vector<const PlacedOperand*> open_read;
  std::vector<const PlacedOperand*> open_written;
  for (const PlacedOperand& next : placed) {
    const auto compare_with = [&](std::vector<const PlacedOperand*>& open) {
      std::erase_if(open, [&](const PlacedOperand* earlier) {
        return earlier->allocation != next.allocation || earlier->bytes.span().end <= next.bytes.offset_bytes;
      });
      for (const PlacedOperand* earlier : open) {
        if (!share_bytes(earlier->bytes, next.bytes)) continue;
        check_pair(earlier->position, next.position);
        check_pair(next.position, earlier->position);
      }
    };
    const bool is_written = operands[next.position].is_written;
    compare_with(open_written);
    if (is_written) compare_with(open_read);
    (is_written ? open_written : open_read).push_back(&next);
  }
}

}  // namespace clfit::exec
