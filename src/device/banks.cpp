#include "device/banks.hpp"

#include <fmt/format.h>

#include "base/error.hpp"
#include "device/transfer.hpp"

namespace clfit::device {

void make_resident(const Device& device, cl_mem buffer) {
  constexpr std::string_view action = "place a buffer in its memory bank";
  EventHandle event;
  check(driver.clEnqueueMigrateMemObjects(device.upload_queue(), 1, &buffer,
                                          CL_MIGRATE_MEM_OBJECT_CONTENT_UNDEFINED, 0, nullptr, &event()),
        action);
  check(outcome_of(event), action);
}

void prepare_device_array(const Device& device, cl_mem buffer) {
  if (!device.quirks.banks_follow_arguments) return;
  // Mapping is the one use of a buffer without a bank that fails at once, and leaves the runtime usable.
  cl_int status = CL_SUCCESS;
  Mapping mapping{.buffer = buffer};
  mapping.host = map_buffer(device.upload_queue(), buffer, CL_MAP_READ, 1, &status);
  if (status != CL_SUCCESS) {
    refuse(
        FindingId::usage,
        fmt::format("{} has no memory bank for a device array: no binary is loaded, its arguments lie in "
                    "different banks, or the bank is full.",
                    device.info.name),
        "pass host arrays, which go to their arguments' banks; load the binary first; or create the buffer "
        "in its bank yourself, and wrap it in a DeviceArray.");
  }
  unmap(device.upload_queue, mapping);
  make_resident(device, buffer);
}

cl_mem_flags usable_flags(const Device& device, cl_mem_flags flags) {
  constexpr cl_mem_flags xilinx_extended_pointer = cl_mem_flags{1} << 31U;
  return device.quirks.banks_follow_arguments && (flags & xilinx_extended_pointer) != 0 ? 0 : flags;
}

}  // namespace clfit::device
