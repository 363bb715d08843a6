// Buffers, each of which has a block of the board's memory.
#include "layers/board/hooks/hooks.hpp"

#include <fmt/format.h>

#include <chrono>

#include "clfit/limits.hpp"

namespace clfit::layer::board {
namespace {

/// The runtime gets no other flags: a launch must be able to map any buffer, and the rest name vendors'
/// banks.
constexpr cl_mem_flags kernel_access_flags = CL_MEM_READ_WRITE | CL_MEM_WRITE_ONLY | CL_MEM_READ_ONLY;

/// With Xilinx's flag CL_MEM_EXT_PTR_XILINX, the host pointer leads to this.
struct BankAndPointer {
  static constexpr cl_mem_flags flag = 1U << 31U;
  unsigned bank;
  void* host;
};

void forget_buffer(cl_mem handle, void* /*data*/) {
  const std::lock_guard lock(state().mutex);
  const BoardBuffer buffer = state().buffers.extract(handle).mapped();
  if (!buffer.is_sub_buffer) state().connection->free_buffer(buffer.block);
  state().buffer_freed.notify_all();
}

cl_mem remember_buffer(cl_mem handle, const BoardBuffer& buffer) {
  {
    const std::lock_guard lock(state().mutex);
    state().buffers[handle] = buffer;
  }
  next().clSetMemObjectDestructorCallback(handle, forget_buffer, nullptr);
  return handle;
}

Block allocate_block(std::size_t bytes) {
  // The runtime may destroy a released buffer a moment after its last command has completed.
  constexpr std::chrono::milliseconds patience(200);
  std::optional<Block> block;
  std::unique_lock lock(state().mutex);
  state().buffer_freed.wait_for(
      lock, patience, [&] { return (block = state().connection->allocate_buffer(bytes)).has_value(); });
  if (block) return *block;
  lock.unlock();
  // It is no error yet, since a program may go on with smaller buffers.
  report(make_finding(FindingId::accel_memory_full, Severity::warning,
                      fmt::format("a buffer of {} did not fit what is free of the board's {}.",
                                  format_bytes(bytes), format_bytes(state().board.buffer_bytes())),
                      "give the board more memory, and see that its file has space."));
  throw Refusal{bytes > state().board.buffer_bytes() ? CL_INVALID_BUFFER_SIZE
                                                     : CL_MEM_OBJECT_ALLOCATION_FAILURE};
}

cl_mem create_buffer(cl_context context, cl_mem_flags flags, std::size_t bytes, void* host) {
  if ((flags & BankAndPointer::flag) != 0 && host != nullptr) host = static_cast<BankAndPointer*>(host)->host;
  const bool uses_host = (flags & CL_MEM_USE_HOST_PTR) != 0;
  const bool copies_host = (flags & CL_MEM_COPY_HOST_PTR) != 0;
  require(context != nullptr && state().connection, CL_INVALID_CONTEXT);
  require(bytes != 0, CL_INVALID_BUFFER_SIZE);
  require(!uses_host || (flags & (CL_MEM_COPY_HOST_PTR | CL_MEM_ALLOC_HOST_PTR)) == 0, CL_INVALID_VALUE);
  require((host != nullptr) == (uses_host || copies_host), CL_INVALID_HOST_PTR);

  const Block block = allocate_block(bytes);
  std::byte* const on_board = state().connection->bytes_of(block);
  if (copies_host) std::memcpy(on_board, host, bytes);
  cl_int status = CL_SUCCESS;
  cl_mem handle = next().clCreateBuffer(context, (flags & kernel_access_flags) | CL_MEM_USE_HOST_PTR, bytes,
                                        uses_host ? host : on_board, &status);
  if (status != CL_SUCCESS) state().connection->free_buffer(block);
  require_success(status);
  return remember_buffer(handle, {block, flags});
}

cl_mem create_buffer_with_properties(cl_context context, const cl_mem_properties* /*properties*/,
                                     cl_mem_flags flags, std::size_t bytes, void* host) {
  return create_buffer(context, flags, bytes, host);
}

BoardBuffer buffer_of(cl_mem handle) {
  const std::lock_guard lock(state().mutex);
  const auto found = state().buffers.find(handle);
  require(found != state().buffers.end(), CL_INVALID_MEM_OBJECT);
  return found->second;
}

cl_mem create_sub_buffer(cl_mem parent, cl_mem_flags flags, cl_buffer_create_type type, const void* region) {
  const BoardBuffer whole = buffer_of(parent);
  cl_mem handle = created_by(next().clCreateSubBuffer, parent, flags & kernel_access_flags, type, region);
  const auto [origin, bytes] = *static_cast<const cl_buffer_region*>(region);
  const cl_mem_flags replaced = (flags & kernel_access_flags) != 0 ? kernel_access_flags : 0;
  return remember_buffer(handle,
                         {{whole.block.offset + origin, bytes}, (whole.flags & ~replaced) | flags, true});
}

cl_int get_buffer_info(cl_mem handle, cl_mem_info name, std::size_t capacity, void* value,
                       std::size_t* size) {
  const Answer answer{capacity, value, size};
  const cl_mem_flags flags = buffer_of(handle).flags;
  if (name == CL_MEM_FLAGS) return answer.value<cl_mem_flags>(flags);
  if (name == CL_MEM_HOST_PTR && (flags & CL_MEM_USE_HOST_PTR) == 0) return answer.value<void*>(nullptr);
  return next().clGetMemObjectInfo(handle, name, capacity, value, size);
}

}  // namespace

void install_buffer_hooks(cl_icd_dispatch& table) {
  CLFIT_BOARD_HOOK(clCreateBuffer, create_buffer);
  CLFIT_BOARD_HOOK(clCreateBufferWithProperties, create_buffer_with_properties);
  CLFIT_BOARD_HOOK(clCreateSubBuffer, create_sub_buffer);
  CLFIT_BOARD_HOOK(clGetMemObjectInfo, get_buffer_info);
  leave_out(table.clCreateImage);
  leave_out(table.clCreateImage2D);
  leave_out(table.clCreateImage3D);
  leave_out(table.clCreateImageWithProperties);
  leave_out(table.clCreatePipe);
  leave_out(table.clSVMAlloc);
}

}  // namespace clfit::layer::board
