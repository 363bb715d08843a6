// Programs, and the matching of their kernels to the board's by name. The runtime builds a source, for its
// errors and its kernels' names. A binary may hold anything, and offers all of the board's kernels.
#include "layers/board/hooks/hooks.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <sstream>

#include "device/driver/info.hpp"
#include "frontend/options.hpp"

namespace clfit::layer::board {
namespace {

std::shared_ptr<const LoadedProgram> loaded_program(cl_program program) {
  require(program != nullptr, CL_INVALID_PROGRAM);
  const std::lock_guard lock(state().mutex);
  const auto found = state().loaded_programs.find(program);
  return found != state().loaded_programs.end() ? found->second : nullptr;
}

/// Every new program passes through here, since it may have the handle of one that is gone.
cl_program remember_program(cl_program program, std::shared_ptr<const LoadedProgram> loaded = nullptr) {
  const std::lock_guard lock(state().mutex);
  state().loaded_programs[program] = std::move(loaded);
  return program;
}

cl_program create_loaded_program(cl_context context, LoadedProgram loaded) {
  const char* source = "\n";
  return remember_program(created_by(next().clCreateProgramWithSource, context, 1, &source, nullptr),
                          std::make_shared<const LoadedProgram>(std::move(loaded)));
}

std::vector<std::string> listed_names(const std::string& list) {
  std::vector<std::string> names;
  std::istringstream items(list);
  for (std::string name; std::getline(items >> std::ws, name, ';');) names.push_back(name);
  return names;
}

std::vector<std::string> board_kernel_names() {
  std::vector<std::string> names;
  for (const KernelDescription& kernel : state().board.kernels) names.push_back(kernel.name);
  return names;
}

std::vector<std::string> kernel_names(cl_program program) {
  const auto loaded = loaded_program(program);
  if (loaded) return loaded->binary.empty() ? loaded->built_in_names : board_kernel_names();
  require_success(device::info_of(program).status_of(CL_PROGRAM_KERNEL_NAMES));
  return listed_names(device::info_of(program).text(CL_PROGRAM_KERNEL_NAMES));
}

const KernelDescription& board_kernel(std::string_view name, cl_int status_if_absent) {
  for (const KernelDescription& kernel : state().board.kernels) {
    if (name == kernel.name || (name == kernel.built_in_name && !name.empty())) return kernel;
  }
  // clfit does without its probe, and PyOpenCL asks for a kernel whenever a private attribute is missing.
  require(name != frontend::Probe::kernel_name && !name.starts_with('_'), status_if_absent);
  refuse_call(status_if_absent,
              fmt::format("the program asked for kernel \"{}\", and the board has only {}.", name,
                          fmt::join(board_kernel_names(), ", ")),
              "add the kernel to the unit table.", FindingId::accel_unknown_kernel);
}

cl_program create_from_source(cl_context context, cl_uint count, const char** texts,
                              const std::size_t* sizes) {
  return remember_program(created_by(next().clCreateProgramWithSource, context, count, texts, sizes));
}

cl_program create_from_binary(cl_context context, cl_uint count, const cl_device_id* devices,
                              const std::size_t* sizes, const unsigned char** binaries, cl_int* statuses) {
  require(count != 0 && devices != nullptr && sizes != nullptr && binaries != nullptr, CL_INVALID_VALUE);
  require(sizes[0] != 0 && binaries[0] != nullptr, CL_INVALID_VALUE);
  if (statuses != nullptr) std::fill_n(statuses, count, CL_SUCCESS);
  return create_loaded_program(context, {.binary = {reinterpret_cast<const char*>(binaries[0]), sizes[0]}});
}

cl_program create_from_built_ins(cl_context context, cl_uint /*count*/, const cl_device_id* /*devices*/,
                                 const char* list) {
  const std::vector<std::string> names = listed_names(list != nullptr ? list : "");
  require(!names.empty(), CL_INVALID_VALUE);
  for (const std::string& name : names) board_kernel(name, CL_INVALID_VALUE);
  return create_loaded_program(context, {.built_in_names = names});
}

using BuildCallback = void (*)(cl_program, void*);

/// A link that fails may return a program all the same, for its log.
cl_program link_program(cl_context context, cl_uint device_count, const cl_device_id* devices,
                        const char* options, cl_uint count, const cl_program* programs,
                        BuildCallback callback, void* data, cl_int* status) {
  return remember_program(
      next().clLinkProgram(context, device_count, devices, options, count, programs, callback, data, status));
}

cl_int build_program(cl_program program, cl_uint count, const cl_device_id* devices, const char* options,
                     BuildCallback callback, void* data) {
  if (!loaded_program(program))
    return next().clBuildProgram(program, count, devices, options, callback, data);
  if (callback != nullptr) callback(program, data);
  return CL_SUCCESS;
}

cl_int get_program_info(cl_program program, cl_program_info name, std::size_t capacity, void* value,
                        std::size_t* size) {
  const Answer answer{capacity, value, size};
  if (const auto loaded = loaded_program(program)) {
    if (name == CL_PROGRAM_SOURCE) return answer.text("");
    if (name == CL_PROGRAM_NUM_KERNELS) return answer.value<std::size_t>(kernel_names(program).size());
    if (name == CL_PROGRAM_KERNEL_NAMES)
      return answer.text(fmt::to_string(fmt::join(kernel_names(program), ";")));
    if (name == CL_PROGRAM_BINARY_SIZES) return answer.value<std::size_t>(loaded->binary.size());
    if (name == CL_PROGRAM_BINARIES) {
      char* const copy =
          value != nullptr && capacity >= sizeof(char*) ? *static_cast<char**>(value) : nullptr;
      if (copy != nullptr) std::ranges::copy(loaded->binary, copy);
      return answer.value<char*>(copy);
    }
  }
  return next().clGetProgramInfo(program, name, capacity, value, size);
}

cl_int get_build_info(cl_program program, cl_device_id device, cl_program_build_info name,
                      std::size_t capacity, void* value, std::size_t* size) {
  const Answer answer{capacity, value, size};
  if (loaded_program(program)) {
    if (name == CL_PROGRAM_BUILD_STATUS) return answer.value<cl_build_status>(CL_BUILD_SUCCESS);
    if (name == CL_PROGRAM_BUILD_LOG || name == CL_PROGRAM_BUILD_OPTIONS) return answer.text("");
    if (name == CL_PROGRAM_BINARY_TYPE)
      return answer.value<cl_program_binary_type>(CL_PROGRAM_BINARY_TYPE_EXECUTABLE);
  }
  return next().clGetProgramBuildInfo(program, device, name, capacity, value, size);
}

BoardKernel matched_kernel(cl_program program, const std::string& name) {
  const auto loaded = loaded_program(program);
  std::optional<cl_uint> parameter_count;
  if (!loaded) {
    const device::KernelHandle own(created_by(next().clCreateKernel, program, name.c_str()));
    parameter_count = device::info_of(own()).get<cl_uint>(CL_KERNEL_NUM_ARGS);
  } else if (loaded->binary.empty()) {
    require(std::ranges::count(loaded->built_in_names, name) != 0, CL_INVALID_KERNEL_NAME);
  }
  const KernelDescription& kernel = board_kernel(name, CL_INVALID_KERNEL_NAME);
  if (parameter_count && *parameter_count != kernel.arguments.size()) {
    refuse_call(
        CL_INVALID_KERNEL_DEFINITION,
        fmt::format("kernel \"{}\" has {} parameters in the program's source, and {} in the unit table.",
                    name, *parameter_count, kernel.arguments.size()),
        "make the table from the same source, with the same macros.");
  }
  return {.description = &kernel,
          .name = name,
          .is_built_in = name == kernel.built_in_name,
          .program = device::ProgramHandle(program, true),
          .arguments = std::vector<KernelArgument>(kernel.arguments.size())};
}

cl_kernel create_kernel(cl_program program, const char* name) {
  require(name != nullptr, CL_INVALID_VALUE);
  // Xilinx's programs choose units with a name such as "vadd:{vadd_1}". Here the scheduler chooses.
  return add_kernel(matched_kernel(program, std::string(name, std::strcspn(name, ":"))));
}

cl_int create_all_kernels(cl_program program, cl_uint capacity, cl_kernel* handles, cl_uint* count) {
  const std::vector<std::string> names = kernel_names(program);
  if (handles != nullptr) {
    require(capacity >= names.size(), CL_INVALID_VALUE);
    std::vector<BoardKernel> kernels;
    kernels.reserve(names.size());
    for (const std::string& name : names) kernels.push_back(matched_kernel(program, name));
    std::ranges::transform(kernels, handles, add_kernel);
  }
  if (count != nullptr) *count = names.size();
  return CL_SUCCESS;
}

}  // namespace

void install_program_hooks(cl_icd_dispatch& table) {
  CLFIT_BOARD_HOOK(clCreateProgramWithSource, create_from_source);
  CLFIT_BOARD_HOOK(clCreateProgramWithBinary, create_from_binary);
  CLFIT_BOARD_HOOK(clCreateProgramWithBuiltInKernels, create_from_built_ins);
  CLFIT_BOARD_HOOK(clBuildProgram, build_program);
  CLFIT_BOARD_HOOK(clGetProgramInfo, get_program_info);
  CLFIT_BOARD_HOOK(clGetProgramBuildInfo, get_build_info);
  CLFIT_BOARD_HOOK(clCreateKernel, create_kernel);
  CLFIT_BOARD_HOOK(clCreateKernelsInProgram, create_all_kernels);
  table.clLinkProgram = link_program;
  leave_out(table.clCreateProgramWithIL);
}

}  // namespace clfit::layer::board
