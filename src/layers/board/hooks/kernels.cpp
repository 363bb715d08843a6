// Kernels and their arguments, which the unit table describes.
#include "layers/board/hooks/hooks.hpp"

#include <fmt/format.h>

#include "device/driver/info.hpp"

namespace clfit::layer::board {
namespace {

cl_int retain_kernel(cl_kernel handle) {
  const auto kernel = kernel_of(handle);
  const std::lock_guard lock(state().mutex);
  ++kernel->references;
  return CL_SUCCESS;
}

cl_int release_kernel(cl_kernel handle) {
  const auto kernel = kernel_of(handle);
  const std::lock_guard lock(state().mutex);
  if (--kernel->references == 0) state().kernels.erase(handle);
  return CL_SUCCESS;
}

cl_kernel clone_kernel(cl_kernel handle) {
  BoardKernel copy = *kernel_of(handle);
  copy.references = 1;
  return add_kernel(std::move(copy));
}

cl_int set_argument(cl_kernel handle, cl_uint index, std::size_t bytes, const void* value) {
  const auto kernel = kernel_of(handle);
  const auto refuse_argument = [&](cl_int status, std::string_view cause) {
    refuse_call(status, fmt::format("argument {} of kernel \"{}\" {}.", index, kernel->name, cause),
                "make the program and the unit table agree on the kernel's parameters.");
  };
  if (index >= kernel->arguments.size())
    refuse_argument(CL_INVALID_ARG_INDEX, "is set, but the unit table does not have it");
  const ArgumentDescription& wanted = kernel->description->arguments[index];
  if (bytes != (wanted.scalar_bytes != 0 ? wanted.scalar_bytes : sizeof(cl_mem))) {
    refuse_argument(CL_INVALID_ARG_SIZE, fmt::format("is given {} bytes, but is \"{} {}\" in the unit table",
                                                     bytes, wanted.type, wanted.name));
  }
  KernelArgument argument{.is_set = true};
  if (wanted.scalar_bytes != 0) {
    require(value != nullptr, CL_INVALID_ARG_VALUE);
    argument.value.assign(static_cast<const std::byte*>(value), static_cast<const std::byte*>(value) + bytes);
  } else if (value != nullptr) {
    std::memcpy(&argument.buffer, value, bytes);
    std::unique_lock lock(state().mutex);
    const bool is_buffer = argument.buffer == nullptr || state().buffers.contains(argument.buffer);
    lock.unlock();
    if (!is_buffer)
      refuse_argument(CL_INVALID_MEM_OBJECT, "is given no buffer, but is one in the unit table");
  }
  kernel->arguments[index] = std::move(argument);
  return CL_SUCCESS;
}

cl_int get_kernel_info(cl_kernel handle, cl_kernel_info name, std::size_t capacity, void* value,
                       std::size_t* size) {
  const auto kernel = kernel_of(handle);
  const Answer answer{capacity, value, size};
  switch (name) {
    case CL_KERNEL_FUNCTION_NAME:
      return answer.text(kernel->name);
    case CL_KERNEL_ATTRIBUTES:
      return answer.text("");
    case CL_KERNEL_NUM_ARGS:
      return answer.value<cl_uint>(kernel->arguments.size());
    case CL_KERNEL_REFERENCE_COUNT:
      return answer.value<cl_uint>(kernel->references);
    case CL_KERNEL_PROGRAM:
      return answer.value<cl_program>(kernel->program());
    case CL_KERNEL_CONTEXT:
      return next().clGetProgramInfo(kernel->program(), CL_PROGRAM_CONTEXT, capacity, value, size);
    default:
      return CL_INVALID_VALUE;
  }
}

cl_int get_argument_info(cl_kernel handle, cl_uint index, cl_kernel_arg_info name, std::size_t capacity,
                         void* value, std::size_t* size) {
  constexpr std::string_view const_word = "const ";
  const std::vector<ArgumentDescription>& arguments = kernel_of(handle)->description->arguments;
  require(index < arguments.size(), CL_INVALID_ARG_INDEX);
  const ArgumentDescription& argument = arguments[index];
  const bool is_buffer = argument.scalar_bytes == 0;
  const bool is_const = argument.type.starts_with(const_word);
  const Answer answer{capacity, value, size};
  switch (name) {
    case CL_KERNEL_ARG_NAME:
      return answer.text(argument.name);
    case CL_KERNEL_ARG_TYPE_NAME:
      return answer.text(argument.type.substr(is_const ? const_word.size() : 0));
    case CL_KERNEL_ARG_ADDRESS_QUALIFIER:
      return answer.value<cl_uint>(is_buffer ? CL_KERNEL_ARG_ADDRESS_GLOBAL : CL_KERNEL_ARG_ADDRESS_PRIVATE);
    case CL_KERNEL_ARG_ACCESS_QUALIFIER:
      return answer.value<cl_uint>(CL_KERNEL_ARG_ACCESS_NONE);
    case CL_KERNEL_ARG_TYPE_QUALIFIER:
      return answer.value<cl_bitfield>(is_buffer && is_const ? CL_KERNEL_ARG_TYPE_CONST
                                                             : CL_KERNEL_ARG_TYPE_NONE);
    default:
      return CL_INVALID_VALUE;
  }
}

cl_int get_work_group_info(cl_kernel handle, cl_device_id /*device*/, cl_kernel_work_group_info name,
                           std::size_t capacity, void* value, std::size_t* size) {
  const Triple& required = kernel_of(handle)->description->required_local_size;
  const Answer answer{capacity, value, size};
  switch (name) {
    case CL_KERNEL_WORK_GROUP_SIZE:
      return answer.value<std::size_t>(max_group_items);
    case CL_KERNEL_COMPILE_WORK_GROUP_SIZE:
      // A packed binary keeps a size that is too large from the driver.
      return answer.value<Triple>(items_in(required) > max_group_items ? Triple{} : required);
    case CL_KERNEL_PREFERRED_WORK_GROUP_SIZE_MULTIPLE:
      return answer.value<std::size_t>(preferred_group_multiple);
    case CL_KERNEL_LOCAL_MEM_SIZE:
    case CL_KERNEL_PRIVATE_MEM_SIZE:
      return answer.value<cl_ulong>(0);
    default:
      return CL_INVALID_VALUE;
  }
}

}  // namespace

cl_kernel add_kernel(BoardKernel kernel) {
  const auto shared = std::make_shared<BoardKernel>(std::move(kernel));
  auto* const handle = reinterpret_cast<cl_kernel>(shared.get());
  const std::lock_guard lock(state().mutex);
  state().kernels[handle] = shared;
  return handle;
}

std::shared_ptr<BoardKernel> kernel_of(cl_kernel handle) {
  const std::lock_guard lock(state().mutex);
  const auto found = state().kernels.find(handle);
  require(found != state().kernels.end(), CL_INVALID_KERNEL);
  return found->second;
}

void install_kernel_hooks(cl_icd_dispatch& table) {
  CLFIT_BOARD_HOOK(clRetainKernel, retain_kernel);
  CLFIT_BOARD_HOOK(clReleaseKernel, release_kernel);
  CLFIT_BOARD_HOOK(clCloneKernel, clone_kernel);
  CLFIT_BOARD_HOOK(clSetKernelArg, set_argument);
  CLFIT_BOARD_HOOK(clGetKernelInfo, get_kernel_info);
  CLFIT_BOARD_HOOK(clGetKernelArgInfo, get_argument_info);
  CLFIT_BOARD_HOOK(clGetKernelWorkGroupInfo, get_work_group_info);
  leave_out(table.clSetKernelArgSVMPointer);
  leave_out(table.clSetKernelExecInfo);
  leave_out(table.clGetKernelSubGroupInfo);
  leave_out(table.clGetKernelSubGroupInfoKHR);
}

}  // namespace clfit::layer::board
