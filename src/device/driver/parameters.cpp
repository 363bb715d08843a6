#include "device/driver/info.hpp"

#include "base/text.hpp"

namespace clfit::device {
namespace {

/// This is CL_KERNEL_ARG_TYPE_PIPE, which the headers of OpenCL 1.2 lack.
constexpr cl_kernel_arg_type_qualifier pipe_qualifier = 1U << 3U;

/// Returns nothing for a value that is no address space, such as XRT's 4 for a stream.
std::optional<AddressSpace> address_space_of(cl_kernel_arg_address_qualifier qualifier) {
  using enum AddressSpace;
  // XRT answers with the numbers 0 to 3 of its own metadata, which no other runtime uses.
  if (qualifier == CL_KERNEL_ARG_ADDRESS_PRIVATE || qualifier == 0) return private_memory;
  if (qualifier == CL_KERNEL_ARG_ADDRESS_GLOBAL || qualifier == 1) return global;
  if (qualifier == CL_KERNEL_ARG_ADDRESS_CONSTANT || qualifier == 2) return constant;
  if (qualifier == CL_KERNEL_ARG_ADDRESS_LOCAL || qualifier == 3) return local;
  return std::nullopt;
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

}  // namespace

std::optional<Parameter> query_parameter(cl_kernel kernel, cl_uint index) {
  const Info query = argument_info_of(kernel, index);
  Parameter parameter;
  cl_kernel_arg_address_qualifier qualifier = 0;
  const cl_int status = query.read(CL_KERNEL_ARG_ADDRESS_QUALIFIER, qualifier);
  if (status == CL_INVALID_ARG_INDEX) return std::nullopt;
  if (status != CL_SUCCESS) return parameter;
  parameter.name = query.text(CL_KERNEL_ARG_NAME);
  // PoCL's header renames each built-in function by a macro, and so also a parameter called "length".
  if (constexpr std::string_view prefix = "_cl_"; parameter.name.starts_with(prefix))
    parameter.name.erase(0, prefix.size());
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
  if ((qualifiers & pipe_qualifier) != 0) parameter.kind = ParameterKind::other;
  if (parameter.is_const) parameter.writes = Seen::no;
  return parameter;
}

}  // namespace clfit::device
