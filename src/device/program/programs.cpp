#include "device/program/programs.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <utility>
#include <vector>

#include "base/error.hpp"
#include "base/opencl_names.hpp"
#include "device/runtime_use.hpp"

namespace clfit::device {
namespace {

[[noreturn]] void refuse_without_compiler(const Device& device) {
  refuse(FindingId::build_error, fmt::format("{} has no compiler for OpenCL C.", device.info.name),
         "build the kernel with the vendor's tools and run the binary, or choose another device.");
}

/// PoCL walks over all the kernels of a program to release one, so further ones get a copy of the program.
bool has_many_kernels(const ProgramHandle& program) {
  constexpr cl_uint most_references = 512;
  return info_of(program()).get<cl_uint>(CL_PROGRAM_REFERENCE_COUNT) > most_references;
}

}  // namespace

Programs::Programs(const Device& device, DiskCache disk)
    : device_(device), disk_(std::move(disk)), alias_(device.quirks.shares_kernels_by_hash) {}

ProgramHandle Programs::from_source(const std::string& source, const std::string& options) {
  // Operations ask for their programs at every call, so the key in memory must cost no system call. It holds
  // the whole environment, in place of the result of describe_options().
  std::string key = options + '\0' + source;
  for (char** variable = environ; variable != nullptr && *variable != nullptr; ++variable)
    (key += '\0') += *variable;
  const auto known = std::ranges::find(recent_, key, &BuiltProgram::key);
  if (known != recent_.end() && has_many_kernels(known->program)) {
    recent_.erase(known);
  } else if (known != recent_.end()) {
    recent_.splice(recent_.begin(), recent_, known);
    return known->program;
  }
  const std::optional<std::string> setting = setting_of(options);
  if (!setting) return build(source, options, std::nullopt);
  ProgramHandle program = build(source, options, *setting + source);
  recent_.push_front({std::move(key), program});
  if (recent_.size() > most_programs_in_memory) recent_.pop_back();
  return program;
}

std::optional<std::string> Programs::setting_of(const std::string& options) {
  const std::optional<std::string> setting = describe_options(options);
  if (!setting) return std::nullopt;
  if (runtime_.empty()) runtime_ = describe_runtime(device_);
  return runtime_ + *setting;
}

ProgramHandle Programs::build(const std::string& source, const std::string& options,
                              const std::optional<std::string>& disk_key) {
  cl_int status = CL_SUCCESS;
  if (const auto binary = disk_key ? disk_.load(*disk_key) : std::nullopt) {
    if (ProgramHandle program = load(*binary, options, status); status == CL_SUCCESS) return program;
  }
  ProgramHandle program = compile(source, options);
  const std::string binary = binary_of(program, device_.id);
  // A temporary binary needs no alias, since its hash is unique, and must not be cached, since its folder is
  // its own.
  if (is_temporary_pocl_binary(binary)) return program;
  if (disk_key) disk_.store(*disk_key, binary);
  if (!alias_.changes_binaries()) return program;
  if (binary.empty()) require_memory_to_export_binary();
  program = load(binary, options, status);
  check(status, "load the program that was just built");
  return program;
}

ProgramHandle Programs::compile(const std::string& source, const std::string& options) {
  cl_int status = CL_SUCCESS;
  ProgramHandle program = make_program(device_.context(), source, &status);
  // A platform of the embedded profile that has no compiler gives this status.
  if (status == CL_INVALID_OPERATION) refuse_without_compiler(device_);
  check(status, "create a program");
  const CompilerMemoryGuard guard;
  ++compilations_;
  status = build_program(program(), device_.id, options.c_str());
  if (status == CL_SUCCESS) return program;
  if (status == CL_COMPILER_NOT_AVAILABLE) refuse_without_compiler(device_);
  const std::string log = build_info_of(program(), device_.id).text(CL_PROGRAM_BUILD_LOG);
  if (log.empty() && status != CL_BUILD_PROGRAM_FAILURE && status != CL_INVALID_BUILD_OPTIONS)
    fail_call(status, "build a program for " + device_.info.name);
  refuse(FindingId::build_error,
         fmt::format("the program does not build on {}: {}.\n{}", device_.info.name, describe_status(status),
                     log),
         "mend the first error in the compiler's log.");
}

ProgramHandle Programs::load(std::string_view binary, const std::string& options, cl_int& status) const {
  const std::string own = alias_.applied_to(binary);
  const auto* bytes = reinterpret_cast<const unsigned char*>(own.data());
  const std::size_t size_bytes = binary.size();
  ProgramHandle program(driver.clCreateProgramWithBinary(device_.context(), 1, &device_.id, &size_bytes,
                                                         &bytes, nullptr, &status));
  // Given any options, even empty ones, PoCL withholds the parameters' names and types.
  const char* given_options = options.empty() ? nullptr : options.c_str();
  if (status == CL_SUCCESS) status = build_program(program(), device_.id, given_options);
  return status == CL_SUCCESS ? program : ProgramHandle();
}

ProgramHandle Programs::from_binary(std::string_view binary) {
  if (last_binary_.program() != nullptr && last_binary_.key == binary) return last_binary_.program;
  last_binary_ = {};
  if (is_cut_pocl_binary(binary)) {
    refuse(FindingId::invalid_binary,
           fmt::format(
               "the PoCL program binary of {} bytes is truncated or damaged: its parts do not fit in it.",
               binary.size()),
           "copy it again in binary mode, or build it anew.");
  }
  cl_int status = CL_SUCCESS;
  last_binary_ = {std::string(binary), load(binary, "", status)};
  if (status == CL_SUCCESS) return last_binary_.program;
  const char* const fix =
      status == CL_OUT_OF_RESOURCES
          ? "an FPGA holds one binary at a time, so destroy the kernels of any other first."
          : "use a binary that was built for this device and driver.";
  refuse(FindingId::invalid_binary,
         fmt::format("{} does not accept the program binary of {} bytes: {}.", device_.info.name,
                     binary.size(), describe_status(status)),
         fix);
}

ProgramHandle Programs::from_built_in(const std::string& kernel_name) const {
  // Intel's runtime accepts any name, and crashes later.
  std::string offered = info_of(device_.id).text(CL_DEVICE_BUILT_IN_KERNELS);
  std::erase(offered, ' ');
  if (kernel_name.empty() || (';' + offered + ';').find(';' + kernel_name + ';') == std::string::npos) {
    refuse(FindingId::kernel_not_found,
           fmt::format("{} has no built-in kernel \"{}\".", device_.info.name, kernel_name),
           offered.empty() ? "this device has none; choose another." : "choose from: " + offered + ".");
  }
  auto program = call_checked<ProgramHandle>("load built-in kernel " + kernel_name,
                                             driver.clCreateProgramWithBuiltInKernels, device_.context(), 1,
                                             &device_.id, kernel_name.c_str());
  // The specification asks for no build here, but PoCL does; where it is needless, its failure is harmless.
  build_program(program(), device_.id, nullptr);
  return program;
}

std::string binary_of(const ProgramHandle& program, cl_device_id device) {
  if (!has_memory_to_export_binary()) return {};
  // The answers have an entry for each device of the program's context.
  const auto count = info_of(program()).require<cl_uint>(CL_PROGRAM_NUM_DEVICES, "query a program");
  const auto query = [&](cl_uint name, auto& entries) {
    // NOLINTNEXTLINE(bugprone-sizeof-expression): handles are pointers.
    return driver.clGetProgramInfo(program(), name, count * sizeof entries[0], entries.data(), nullptr) ==
           CL_SUCCESS;
  };
  std::vector<cl_device_id> ids(count);
  std::vector<std::size_t> sizes(count);
  if (!query(CL_PROGRAM_DEVICES, ids) || !query(CL_PROGRAM_BINARY_SIZES, sizes)) return {};
  std::vector<std::string> binaries(count);
  std::vector<char*> targets(count);
  for (cl_uint index = 0; index < count; ++index) {
    binaries[index].resize(sizes[index]);
    targets[index] = binaries[index].data();
  }
  const std::size_t own = std::find(ids.begin(), ids.end(), device) - ids.begin();
  return own < count && query(CL_PROGRAM_BINARIES, targets) ? std::move(binaries[own]) : std::string();
}

}  // namespace clfit::device
