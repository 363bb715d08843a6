#include "launch/binary_facts.hpp"

#include <array>

#include "base/element_type.hpp"
#include "base/text.hpp"
#include "clfit/argument.hpp"

namespace clfit::launch {
namespace {

/// Returns nothing for a value that is no address space, such as XRT's 4 for a stream.
std::optional<AddressSpace> address_space_of(cl_kernel_arg_address_qualifier qualifier) {
  using enum AddressSpace;
  // XRT answers with the numbers of its own metadata, which no other runtime uses.
  constexpr std::array xrt_spaces{private_memory, global, constant, local};
  if (qualifier < xrt_spaces.size()) return xrt_spaces.at(qualifier);
  switch (qualifier) {
    case CL_KERNEL_ARG_ADDRESS_GLOBAL:
      return global;
    case CL_KERNEL_ARG_ADDRESS_CONSTANT:
      return constant;
    case CL_KERNEL_ARG_ADDRESS_LOCAL:
      return local;
    case CL_KERNEL_ARG_ADDRESS_PRIVATE:
      return private_memory;
    default:
      return std::nullopt;
  }
}

/// Takes the `const` out of "const float" or "float const", as HLS tools spell types. Returns whether it did.
bool remove_const(std::string& type_name) {
  constexpr std::string_view before = "const ";
  constexpr std::string_view after = " const";
  const std::size_t size = type_name.size();
  if (type_name.starts_with(before)) type_name.erase(0, before.size());
  if (type_name.ends_with(after)) type_name.resize(type_name.size() - after.size());
  return type_name.size() != size;
}

/// Returns nothing for an argument that the runtime counts but sets itself, as Intel's FPGA runtime does with
/// the two that it appends for printf.
std::optional<Parameter> queried_parameter(const device::KernelHandle& kernel, cl_uint index) {
  const device::Info query = device::argument_info_of(kernel(), index);
  Parameter parameter;
  cl_kernel_arg_address_qualifier qualifier = 0;
  const cl_int status = query.read(CL_KERNEL_ARG_ADDRESS_QUALIFIER, qualifier);
  if (status == CL_INVALID_ARG_INDEX) return std::nullopt;
  if (status != CL_SUCCESS) return parameter;
  parameter.name = query.text(CL_KERNEL_ARG_NAME);
  const std::optional<AddressSpace> space = address_space_of(qualifier);
  if (!space) return parameter;
  parameter.space = *space;
  const std::string type_name = query.text(CL_KERNEL_ARG_TYPE_NAME);
  std::string element_name(trimmed(std::string_view(type_name).substr(0, type_name.find('*'))));
  const bool is_named_const = remove_const(element_name);
  // A typedef could stand for anything, even one called f32.
  const std::optional<ElementType> number = numeric_type_named(element_name);
  parameter.type =
      number && kind_name(number->kind) != element_name ? *number : ElementType{.name = element_name};
  parameter.kind = parameter.space == AddressSpace::private_memory               ? ParameterKind::value
                   : type_name.starts_with("image") && type_name.ends_with("_t") ? ParameterKind::image
                                                                                 : ParameterKind::pointer;
  cl_kernel_arg_type_qualifier qualifiers = 0;
  // The runtime that has numbers of its own does not know this query, and would print an error.
  if (qualifier >= CL_KERNEL_ARG_ADDRESS_GLOBAL) query.read(CL_KERNEL_ARG_TYPE_QUALIFIER, qualifiers);
  parameter.is_const = parameter.space == AddressSpace::constant || is_named_const ||
                       (qualifiers & CL_KERNEL_ARG_TYPE_CONST) != 0;
  if (parameter.is_const) parameter.writes = Seen::no;
  return parameter;
}

}  // namespace

KernelFacts binary_facts(const device::KernelHandle& kernel, const std::string& name, cl_device_id device) {
  KernelFacts facts{.name = name, .adapts_to_dimensions = true};
  const auto count =
      device::info_of(kernel()).require<cl_uint>(CL_KERNEL_NUM_ARGS, "count a kernel's parameters");
  bool uses_local_memory = false;
  for (cl_uint index = 0; index < count; ++index) {
    std::optional<Parameter> parameter = queried_parameter(kernel, index);
    if (!parameter) break;
    uses_local_memory |= parameter->space == AddressSpace::local;
    facts.parameters.push_back(std::move(*parameter));
  }
  std::array<std::size_t, 3> required{};
  device::work_group_info_of(kernel(), device).read(CL_KERNEL_COMPILE_WORK_GROUP_SIZE, required);
  if (required[0] > 0) facts.required_local_size = required;
  cl_ulong local_bytes = 0;
  device::work_group_info_of(kernel(), device).read(CL_KERNEL_LOCAL_MEM_SIZE, local_bytes);
  // Some drivers count a few bytes of their own.
  if (local_bytes > 4) facts.declared_local_bytes = local_bytes;
  if (uses_local_memory || facts.declared_local_bytes > 0)
    facts.group_dependence.emplace_back("uses local memory");
  return facts;
}

bool is_xclbin_task(std::string_view binary, const std::string& name) {
  if (!binary.starts_with("xclbin2")) return false;
  // The metadata section is plain XML, in which the tools write a kernel's name first.
  const std::size_t begin = binary.find("<kernel name=\"" + name + '"');
  if (begin == std::string_view::npos) return false;
  const std::string_view tag = binary.substr(begin, binary.find('>', begin) - begin);
  return tag.find(" language=\"") != std::string_view::npos &&
         tag.find(" language=\"clc\"") == std::string_view::npos;
}

}  // namespace clfit::launch
