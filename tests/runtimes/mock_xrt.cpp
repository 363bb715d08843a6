// Plays Xilinx's XRT. PoCL's buffer stands for the card's memory, and each buffer also has a copy on the
// host, which only some calls send. Argument n is wired to bank n, or with "xrt-one-bank" all to one. An
// xclbin is "xclbin2", a zero, the metadata, a zero, and a binary of PoCL's. Every transfer but a fill ends
// before its call returns.
#include <functional>
#include <map>
#include <optional>
#include <utility>
#include <vector>

#include "mock_layer.hpp"

namespace mock {
namespace {

struct CardBuffer {
  std::vector<std::byte> own_bytes;
  std::byte* host_copy = nullptr;
  std::size_t size_bytes = 0;
  /// From then on the card's bytes count, and a launch no longer sends the host's.
  bool is_resident = false;
  std::optional<cl_uint> bank;
};

std::map<cl_mem, CardBuffer> card_buffers;
/// Those that were set since the kernel's last launch.
std::map<cl_kernel, std::map<cl_uint, cl_mem>> buffer_arguments;
/// The layer holds one reference to it.
cl_program loaded_program = nullptr;

std::function<void()> pending_fill;

void finish_fill() {
  if (pending_fill) std::exchange(pending_fill, {})();
}

/// The wait list and the event of an enqueue.
struct Order {
  cl_command_queue queue;
  cl_uint wait_count;
  const cl_event* waits;
  cl_event* event;

  /// Runs `action` on the buffer after the earlier commands.
  template <class Action>
  cl_int run(cl_mem buffer, Action action) const {
    CardBuffer& card = card_buffers.at(buffer);
    if (!card.bank) return CL_OUT_OF_RESOURCES;
    finish_fill();
    if (wait_count > 0) real.clWaitForEvents(wait_count, waits);
    real.clFinish(queue);
    action(card);
    return real.clEnqueueMarkerWithWaitList(queue, 0, nullptr, event);
  }
  void send(cl_mem buffer, std::size_t offset_bytes, std::size_t size_bytes) const {
    const CardBuffer& card = card_buffers.at(buffer);
    if (!card.is_resident) return;
    real.clEnqueueWriteBuffer(queue, buffer, CL_TRUE, offset_bytes, size_bytes, card.host_copy + offset_bytes,
                              0, nullptr, nullptr);
  }
  void fetch(cl_mem buffer, std::size_t offset_bytes, std::size_t size_bytes) const {
    const CardBuffer& card = card_buffers.at(buffer);
    if (!card.is_resident) return;
    real.clEnqueueReadBuffer(queue, buffer, CL_TRUE, offset_bytes, size_bytes, card.host_copy + offset_bytes,
                             0, nullptr, nullptr);
  }
};

cl_int xrt_platform_info(cl_platform_id platform, cl_platform_info name, std::size_t capacity_bytes,
                         void* value, std::size_t* size_bytes) {
  if (name == CL_PLATFORM_NAME) return Answer{capacity_bytes, value, size_bytes}.with_text("Xilinx");
  return real.clGetPlatformInfo(platform, name, capacity_bytes, value, size_bytes);
}

cl_int xrt_argument_info(cl_kernel kernel, cl_uint index, cl_kernel_arg_info name, std::size_t capacity_bytes,
                         void* value, std::size_t* size_bytes) {
  if (name == CL_KERNEL_ARG_TYPE_QUALIFIER) return CL_INVALID_VALUE;
  const cl_int status = real.clGetKernelArgInfo(kernel, index, name, capacity_bytes, value, size_bytes);
  if (status != CL_SUCCESS || name != CL_KERNEL_ARG_ADDRESS_QUALIFIER) return status;
  auto& space = *static_cast<cl_kernel_arg_address_qualifier*>(value);
  space = std::map<cl_uint, cl_uint>{
      {CL_KERNEL_ARG_ADDRESS_PRIVATE, 0},
      {CL_KERNEL_ARG_ADDRESS_GLOBAL, 1},
      {CL_KERNEL_ARG_ADDRESS_CONSTANT, 2},
      {CL_KERNEL_ARG_ADDRESS_LOCAL,
       3}}.at(space);
  return status;
}

cl_program xrt_load(cl_context context, cl_uint device_count, const cl_device_id* devices,
                    const std::size_t* sizes_bytes, const unsigned char** binaries, cl_int* statuses,
                    cl_int* status) {
  if (loaded_program != nullptr) {
    cl_uint references = 0;
    real.clGetProgramInfo(loaded_program, CL_PROGRAM_REFERENCE_COUNT, sizeof references, &references,
                          nullptr);
    *status = CL_OUT_OF_RESOURCES;
    if (references > 1) return nullptr;
    real.clReleaseProgram(loaded_program);
  }
  const std::string_view xclbin(reinterpret_cast<const char*>(*binaries), *sizes_bytes);
  const std::size_t begin = xclbin.find('\0', sizeof "xclbin2") + 1;
  const unsigned char* inner = *binaries + begin;
  const std::size_t inner_bytes = xclbin.size() - begin;
  loaded_program =
      real.clCreateProgramWithBinary(context, device_count, devices, &inner_bytes, &inner, statuses, status);
  real.clRetainProgram(loaded_program);
  return loaded_program;
}

cl_mem xrt_create_buffer(cl_context context, cl_mem_flags flags, std::size_t size_bytes, void* host,
                         cl_int* status) {
  *status = CL_INVALID_HOST_PTR;
  if ((flags >> 31U & 1U) != 0 && host == nullptr) return nullptr;
  std::vector<std::byte> leftovers(size_bytes, std::byte{0x5A});
  cl_mem buffer = real.clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, size_bytes, leftovers.data(), status);
  CardBuffer& card = card_buffers[buffer] = {.own_bytes = std::move(leftovers), .size_bytes = size_bytes};
  card.host_copy = host != nullptr ? static_cast<std::byte*>(host) : card.own_bytes.data();
  if (plays("xrt-one-bank")) card.bank = 0;
  return buffer;
}

cl_mem xrt_create_sub_buffer(cl_mem parent, cl_mem_flags flags, cl_buffer_create_type type, const void* place,
                             cl_int* status) {
  cl_mem buffer = real.clCreateSubBuffer(parent, flags, type, place, status);
  const auto& region = *static_cast<const cl_buffer_region*>(place);
  const CardBuffer& whole = card_buffers.at(parent);
  card_buffers[buffer] = {{}, whole.host_copy + region.origin, region.size, whole.is_resident, whole.bank};
  return buffer;
}

cl_int xrt_set_argument(cl_kernel kernel, cl_uint index, std::size_t size_bytes, const void* value) {
  cl_uint space = 0;
  xrt_argument_info(kernel, index, CL_KERNEL_ARG_ADDRESS_QUALIFIER, sizeof space, &space, nullptr);
  if (space == 1 || space == 2) {
    cl_mem buffer = *static_cast<const cl_mem*>(value);
    std::optional<cl_uint>& bank = card_buffers.at(buffer).bank;
    const cl_uint wired_bank = plays("xrt-one-bank") ? 0 : index;
    if (bank.value_or(wired_bank) != wired_bank) return CL_MEM_OBJECT_ALLOCATION_FAILURE;
    bank = wired_bank;
    buffer_arguments[kernel][index] = buffer;
  }
  return real.clSetKernelArg(kernel, index, size_bytes, value);
}

cl_int xrt_launch(cl_command_queue queue, cl_kernel kernel, cl_uint dimensions, const std::size_t* offset,
                  const std::size_t* global, const std::size_t* local, cl_uint wait_count,
                  const cl_event* waits, cl_event* event) {
  finish_fill();
  for (const auto& [index, buffer] : std::exchange(buffer_arguments[kernel], {})) {
    CardBuffer& card = card_buffers.at(buffer);
    if (!std::exchange(card.is_resident, true)) Order{.queue = queue}.send(buffer, 0, card.size_bytes);
  }
  return real.clEnqueueNDRangeKernel(queue, kernel, dimensions, offset, global, local, wait_count, waits,
                                     event);
}

cl_int xrt_migrate(cl_command_queue queue, cl_uint /*count*/, const cl_mem* buffers,
                   cl_mem_migration_flags flags, cl_uint wait_count, const cl_event* waits, cl_event* event) {
  const Order order{queue, wait_count, waits, event};
  return order.run(*buffers, [&](CardBuffer& card) {
    card.is_resident = true;
    if ((flags & CL_MIGRATE_MEM_OBJECT_CONTENT_UNDEFINED) == 0) order.send(*buffers, 0, card.size_bytes);
  });
}

cl_int xrt_write(cl_command_queue queue, cl_mem buffer, cl_bool /*blocks*/, std::size_t offset_bytes,
                 std::size_t size_bytes, const void* from, cl_uint wait_count, const cl_event* waits,
                 cl_event* event) {
  const Order order{queue, wait_count, waits, event};
  return order.run(buffer, [&](CardBuffer& card) {
    std::memmove(card.host_copy + offset_bytes, from, size_bytes);
    order.send(buffer, offset_bytes, size_bytes);
  });
}

cl_int xrt_read(cl_command_queue queue, cl_mem buffer, cl_bool /*blocks*/, std::size_t offset_bytes,
                std::size_t size_bytes, void* to, cl_uint wait_count, const cl_event* waits,
                cl_event* event) {
  const Order order{queue, wait_count, waits, event};
  return order.run(buffer, [&](CardBuffer& card) {
    order.fetch(buffer, offset_bytes, size_bytes);
    std::memmove(to, card.host_copy + offset_bytes, size_bytes);
  });
}

/// It does not copy the pattern, and reads it only when the next command comes.
cl_int xrt_fill(cl_command_queue queue, cl_mem buffer, const void* pattern, std::size_t pattern_bytes,
                std::size_t offset_bytes, std::size_t size_bytes, cl_uint wait_count, const cl_event* waits,
                cl_event* event) {
  const Order order{queue, wait_count, waits, event};
  return order.run(buffer, [&](CardBuffer& card) {
    pending_fill = [=, bytes = card.host_copy + offset_bytes] {
      for (std::size_t at = 0; at < size_bytes; at += pattern_bytes)
        std::memcpy(bytes + at, pattern, pattern_bytes);
      order.send(buffer, offset_bytes, size_bytes);
    };
  });
}

/// It copies on the card, and from then on takes all of the target for resident.
cl_int xrt_copy(cl_command_queue queue, cl_mem from, cl_mem to, std::size_t from_bytes, std::size_t to_bytes,
                std::size_t size_bytes, cl_uint wait_count, const cl_event* waits, cl_event* event) {
  return Order{queue, wait_count, waits, event}.run(to, [&](CardBuffer& card) {
    real.clEnqueueCopyBuffer(queue, from, to, from_bytes, to_bytes, size_bytes, 0, nullptr, nullptr);
    card.is_resident = true;
  });
}

/// It never sends anything. Origins count bytes along their first dimension only, as clfit's do.
cl_int xrt_write_rectangle(cl_command_queue queue, cl_mem buffer, cl_bool /*blocks*/,
                           const std::size_t* origin, const std::size_t* /*host_origin*/,
                           const std::size_t* extent, std::size_t row_pitch, std::size_t plane_pitch,
                           std::size_t host_row_pitch, std::size_t host_plane_pitch, const void* from,
                           cl_uint wait_count, const cl_event* waits, cl_event* event) {
  return Order{queue, wait_count, waits, event}.run(buffer, [&](CardBuffer& card) {
    for (std::size_t plane = 0; plane < extent[2]; ++plane) {
      for (std::size_t row = 0; row < extent[1]; ++row) {
        std::memcpy(card.host_copy + origin[0] + plane * plane_pitch + row * row_pitch,
                    static_cast<const std::byte*>(from) + plane * host_plane_pitch + row * host_row_pitch,
                    extent[0]);
      }
    }
  });
}

/// Only for reading.
void* xrt_map(cl_command_queue queue, cl_mem buffer, cl_bool /*blocks*/, cl_map_flags /*flags*/,
              std::size_t offset_bytes, std::size_t size_bytes, cl_uint wait_count, const cl_event* waits,
              cl_event* event, cl_int* status) {
  const Order order{queue, wait_count, waits, event};
  *status = order.run(buffer, [&](CardBuffer&) { order.fetch(buffer, offset_bytes, size_bytes); });
  return card_buffers.at(buffer).host_copy + offset_bytes;
}

cl_int xrt_unmap(cl_command_queue queue, cl_mem buffer, void* /*mapped*/, cl_uint wait_count,
                 const cl_event* waits, cl_event* event) {
  return Order{queue, wait_count, waits, event}.run(buffer, [](CardBuffer&) {});
}

/// The table as it was before add_xrt().
cl_icd_dispatch other_runtimes;

template <auto entry, auto replacement, class Result, class... Parameters>
Result on_xrt_only(Parameters... parameters) {
  return plays("xrt") ? replacement(parameters...) : (other_runtimes.*entry)(parameters...);
}

}  // namespace

void add_xrt(cl_icd_dispatch& table) {
  using Table = cl_icd_dispatch;
  other_runtimes = table;
  table.clGetPlatformInfo = on_xrt_only<&Table::clGetPlatformInfo, xrt_platform_info>;
  table.clGetKernelArgInfo = on_xrt_only<&Table::clGetKernelArgInfo, xrt_argument_info>;
  table.clCreateProgramWithBinary = on_xrt_only<&Table::clCreateProgramWithBinary, xrt_load>;
  table.clCreateBuffer = on_xrt_only<&Table::clCreateBuffer, xrt_create_buffer>;
  table.clCreateSubBuffer = on_xrt_only<&Table::clCreateSubBuffer, xrt_create_sub_buffer>;
  table.clSetKernelArg = on_xrt_only<&Table::clSetKernelArg, xrt_set_argument>;
  table.clEnqueueNDRangeKernel = on_xrt_only<&Table::clEnqueueNDRangeKernel, xrt_launch>;
  table.clEnqueueMigrateMemObjects = on_xrt_only<&Table::clEnqueueMigrateMemObjects, xrt_migrate>;
  table.clEnqueueWriteBuffer = on_xrt_only<&Table::clEnqueueWriteBuffer, xrt_write>;
  table.clEnqueueReadBuffer = on_xrt_only<&Table::clEnqueueReadBuffer, xrt_read>;
  table.clEnqueueFillBuffer = on_xrt_only<&Table::clEnqueueFillBuffer, xrt_fill>;
  table.clEnqueueCopyBuffer = on_xrt_only<&Table::clEnqueueCopyBuffer, xrt_copy>;
  table.clEnqueueWriteBufferRect = on_xrt_only<&Table::clEnqueueWriteBufferRect, xrt_write_rectangle>;
  table.clEnqueueMapBuffer = on_xrt_only<&Table::clEnqueueMapBuffer, xrt_map>;
  table.clEnqueueUnmapMemObject = on_xrt_only<&Table::clEnqueueUnmapMemObject, xrt_unmap>;
}

}  // namespace mock
