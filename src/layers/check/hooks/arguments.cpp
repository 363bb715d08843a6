// Setting a kernel's arguments.
#include <fmt/ranges.h>

#include <cstring>

#include "base/element_type.hpp"
#include "base/text.hpp"
#include "layers/check/hooks/hooks.hpp"
#include "layers/check/launch/launch.hpp"
#include "rules/layout.hpp"

namespace clfit::layer {
namespace {

/// One call of clSetKernelArg.
struct Setting {
  Call& call;
  const KernelRecord& kernel;
  cl_uint index;
  std::size_t size_bytes;
  const void* value;
  const KernelFacts& facts = *kernel.code->facts;
  const Parameter& parameter = facts.parameters[index];
  void* handle = nullptr;  ///< The value, if it has the size of a handle.

  /// Checks the call, and fills in what the argument now is, except for the bytes of a value.
  void read_into(ArgumentRecord& argument) {
    if (is_number() || find_record<MemoryRecord>(value)) {
      return violation(FindingId::arg_address_space, CL_INVALID_ARG_VALUE,
                       is_number() ? fmt::format("the number {} in place of an address",
                                                 reinterpret_cast<std::uintptr_t>(value))
                                   : "a cl_mem in place of an address",
                       parameter.space == AddressSpace::local
                           ? "pass the bytes that one work-group needs as the size, and NULL as the value."
                           : "pass the address of the variable, with &.");
    }
    if (value != nullptr && size_bytes == sizeof handle) std::memcpy(&handle, value, sizeof handle);
    const auto memory = handle != nullptr ? find_record<MemoryRecord>(handle) : nullptr;
    if (parameter.kind == ParameterKind::value) return check_value(memory != nullptr);
    if (parameter.kind == ParameterKind::sampler) {
      argument.sampler = find_record<SamplerRecord>(handle);
      return check_sampler();
    }
    if (parameter.space == AddressSpace::local) {
      check_local(memory != nullptr);
    } else if (parameter.kind != ParameterKind::other) {
      check_memory(memory.get());
    }
    argument.memory = memory;
    argument.is_null =
        size_bytes == sizeof handle && handle == nullptr && parameter.space != AddressSpace::local;
    const bool seems_local = parameter.kind == ParameterKind::other && value == nullptr && !argument.is_null;
    argument.local_bytes = parameter.space == AddressSpace::local || seems_local ? size_bytes : 0;
  }

 private:
  /// Nothing is mapped in a process's first megabyte.
  [[nodiscard]] bool is_number() const {
    return value != nullptr && reinterpret_cast<std::uintptr_t>(value) >> 20U == 0;
  }

  [[nodiscard]] std::string role() const { return rules::describe_parameter(facts, index); }

  void violation(FindingId id, cl_int status, const std::string& given, std::string fix) {
    call.violation(
        id, status,
        fmt::format("{} is declared {}, but is given {}.", role(), rules::declaration_of(parameter), given),
        std::move(fix), role());
  }

  void check_value(bool is_buffer) {
    const ElementType& type = parameter.type;
    if (value == nullptr)
      return violation(FindingId::arg_address_space, CL_INVALID_ARG_VALUE, "NULL, as local memory would be",
                       "pass the address of the value.");
    if (!is_buffer && (size_bytes == type.size_bytes || type.size_bytes == 0)) return;
    const rules::Argument given{is_buffer ? rules::Argument::Kind::array : rules::Argument::Kind::value,
                                {.size_bytes = size_bytes}};
    if (auto finding = rules::check_argument(facts, index, given)) call.report(std::move(*finding), role());
    if (is_buffer || type.kind != TypeKind::record) return;
    call.report(FindingId::layout_mismatch, Severity::error,
                fmt::format("{}: struct {} has {} bytes on the host and {} on the device.", role(),
                            opencl_name(type), size_bytes, type.size_bytes),
                rules::how_to_match(type), role());
  }

  [[nodiscard]] bool allows_empty_local() const {
    return kernel.context && std::ranges::all_of(kernel.context->devices, [](const DeviceRecord& device) {
             return device.platform_version >= 310;
           });
  }

  void check_local(bool is_buffer) {
    if (value != nullptr) {
      violation(FindingId::arg_address_space, CL_INVALID_ARG_VALUE, is_buffer ? "a buffer" : "data",
                "pass the bytes that one work-group needs as the size, and NULL as the value; or declare the "
                "parameter global.");
    } else if (size_bytes == 0 && !allows_empty_local()) {
      violation(FindingId::arg_size_mismatch, CL_INVALID_ARG_SIZE, "a size of 0",
                "pass the bytes that one work-group needs, and at least 1 before OpenCL 3.1.");
    } else {
      check_not_negative(call, size_bytes, "the size of " + role());
    }
  }

  void check_sampler() {
    if (value == nullptr || size_bytes != sizeof handle) {
      violation(FindingId::arg_size_mismatch, CL_INVALID_ARG_SIZE,
                value == nullptr ? "NULL" : counted(size_bytes, "byte"),
                "pass sizeof(cl_sampler) and the address of a cl_sampler.");
    } else if (!find_record<SamplerRecord>(handle)) {
      report_bad_handle(call, handle, Kind::sampler, role());
    }
  }

  /// Whether the value starts as a buffer's handle does. Only as many bytes as were given may be read.
  [[nodiscard]] bool starts_with_handle() const {
    return value != nullptr && size_bytes >= 4 &&
           std::ranges::any_of(state().objects.alive(), [&](const auto& entry) {
             return entry.second->kind == Kind::memory &&
                    std::memcmp(value, &entry.first, std::min(size_bytes, sizeof handle)) == 0;
           });
  }

  void check_memory(const MemoryRecord* memory) {
    const char* const how = "pass sizeof(cl_mem) and the address of a cl_mem, made with clCreateBuffer.";
    const bool wants_image = parameter.kind == ParameterKind::image;
    if (size_bytes != sizeof handle) {
      if (starts_with_handle())
        return violation(FindingId::arg_size_mismatch, CL_INVALID_ARG_SIZE,
                         fmt::format("a buffer with a size of {}, not {}", size_bytes, sizeof handle), how);
      return violation(FindingId::arg_address_space, CL_INVALID_ARG_SIZE,
                       value == nullptr
                           ? fmt::format("a size of {} and NULL, as local memory would be", size_bytes)
                           : fmt::format("{} bytes of host data", size_bytes),
                       how);
    }
    if (handle == nullptr && !wants_image) return;
    if (memory == nullptr) {
      const bool is_handle = handle == nullptr || state().objects.find_any(handle) != nullptr ||
                             state().objects.was_released(handle);
      if (is_handle || state().misses_objects) return report_bad_handle(call, handle, Kind::memory, role());
      return violation(FindingId::arg_address_space, CL_INVALID_MEM_OBJECT,
                       fmt::format("{}, which is not a cl_mem, but a host address or a number", handle), how);
    }
    if (wants_image == memory->is_buffer()) {
      violation(FindingId::arg_type_mismatch, CL_INVALID_MEM_OBJECT, wants_image ? "a buffer" : "an image",
                "pass the other kind of memory object; clEnqueueCopyBufferToImage and its twin convert.");
    }
    check_same_context(call, *memory, kernel);
  }
};

/// Reports, and returns false, if the kernel has no such parameter.
bool check_index(Call& call, const KernelRecord& kernel, cl_uint index) {
  if (index < kernel.arguments.size()) return true;
  const KernelFacts& facts = *kernel.code->facts;
  call.violation(FindingId::arg_count_mismatch, CL_INVALID_ARG_INDEX,
                 fmt::format("argument {} is set, but kernel \"{}\" takes {}.", index, facts.name,
                             counted(facts.parameters.size(), "argument")),
                 "count arguments from 0, and check that this is the right kernel.", facts.name);
  return false;
}

std::string describe_value(const ElementType& type, std::span<const std::byte> bytes) {
  constexpr std::size_t max_bytes = 64;
  const auto as = [&]<class Number>(Number number) {
    std::memcpy(&number, bytes.data(), sizeof number);
    return fmt::format("{}", number);
  };
  if (bytes.size() == scalar_bytes(type.kind) && bytes.size() >= 4) {
    if (is_real(type.kind)) return type.kind == TypeKind::f32 ? as(0.0F) : as(0.0);
    if (is_signed_integer(type.kind)) return bytes.size() == 4 ? as(std::int32_t{}) : as(std::int64_t{});
    return bytes.size() == 4 ? as(std::uint32_t{}) : as(std::uint64_t{});
  }
  return fmt::format("bytes {:02x}", fmt::join(std::span(reinterpret_cast<const unsigned char*>(bytes.data()),
                                                         std::min(bytes.size(), max_bytes)),
                                               " "));
}

void on_set_argument(Call& call, const Known<KernelRecord>& kernel, cl_uint index, std::size_t size_bytes,
                     const void* value) {
  constexpr std::size_t max_value_bytes = 1U << 16U;
  if (!kernel || !check_index(call, *kernel, index)) return;
  ArgumentRecord& argument = kernel->arguments[index];
  ArgumentRecord given{.is_set = true};
  Setting{call, *kernel, index, size_bytes, value}.read_into(given);
  if (!call.forward()) {
    argument.was_refused = true;
    return;
  }
  if (given.memory && given.memory == argument.memory) given.judged_version = argument.judged_version;
  given.bytes = std::move(argument.bytes);
  const bool has_bytes =
      value != nullptr && !given.memory && !call.has_error() && size_bytes <= max_value_bytes;
  const std::span bytes(static_cast<const std::byte*>(value), has_bytes ? size_bytes : 0);
  given.bytes.assign(bytes.begin(), bytes.end());
  argument = std::move(given);
  if (!state().timeline.is_on()) return;
  const Parameter& parameter = kernel->code->facts->parameters[index];
  call.add_detail("parameter",
                  fmt::format("{}: {}", kernel->code->facts->name, rules::declaration_of(parameter)));
  const ElementType type = parameter.kind == ParameterKind::value ? parameter.type : ElementType{};
  if (has_bytes) call.add_detail("value", describe_value(type, bytes));
  if (const auto& memory = argument.memory)
    call.add_detail("value", fmt::format("{}, of {} bytes", memory->handle, memory->bytes.size()));
}

void on_set_svm_argument(Call& call, const Known<KernelRecord>& kernel, cl_uint index) {
  if (!kernel || !check_index(call, *kernel, index)) return;
  if (auto finding = rules::check_argument(*kernel->code->facts, index, {rules::Argument::Kind::array}))
    call.report(std::move(*finding));
  state().has_shared_virtual_memory = true;
  if (call.forward()) kernel->arguments[index] = {.is_set = true, .is_svm = true};
}

}  // namespace

void install_argument_hooks(cl_icd_dispatch& table) {
  CLFIT_HOOK(clSetKernelArg, on_set_argument);
  CLFIT_HOOK(clSetKernelArgSVMPointer, on_set_svm_argument);
}

}  // namespace clfit::layer
