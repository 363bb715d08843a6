#include "rules/arguments.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "base/element_type.hpp"
#include "base/text.hpp"

namespace clfit::rules {
namespace {

bool types_agree(const ElementType& given, const ElementType& wanted, bool is_array) {
  if (given.kind == TypeKind::opaque || wanted.kind == TypeKind::opaque) return true;
  if (given.kind == TypeKind::record) return wanted.kind == TypeKind::record;
  const bool is_byte_flag = given.kind == TypeKind::boolean && scalar_bytes(wanted.kind) == 1;
  if (part_kind(given.kind) != wanted.kind && !is_byte_flag) return false;
  return is_array || given.size_bytes == wanted.size_bytes;
}

}  // namespace

std::string describe_parameter(const KernelFacts& kernel, std::size_t index) {
  const bool has_name = index < kernel.parameters.size() && !kernel.parameters[index].name.empty();
  return fmt::format("argument {}{} of kernel \"{}\"", index,
                     has_name ? fmt::format(" (\"{}\")", kernel.parameters[index].name) : "", kernel.name);
}

std::string declaration_of(const Parameter& parameter) {
  constexpr std::array spaces{"", "global ", "constant ", "local "};
  const std::string type = opencl_name(parameter.type);
  const std::string name = parameter.name.empty() ? "" : " " + parameter.name;
  if (parameter.kind != ParameterKind::pointer) return type + name;
  return fmt::format("{}{}{}*{}", spaces.at(static_cast<std::size_t>(parameter.space)),
                     parameter.is_const && parameter.space != AddressSpace::constant ? "const " : "", type,
                     name);
}

std::optional<Finding> check_argument_count(const KernelFacts& kernel, std::size_t given_count) {
  if (given_count == kernel.parameters.size()) return std::nullopt;
  constexpr std::size_t max_listed = 24;
  std::vector<std::string> declarations;
  for (const Parameter& parameter : kernel.parameters) {
    if (declarations.size() <= max_listed)
      declarations.push_back(declarations.size() < max_listed ? declaration_of(parameter) : "...");
  }
  return make_finding(
      FindingId::arg_count_mismatch, Severity::error,
      fmt::format("kernel \"{}\" takes {}, but is given {}.", kernel.name,
                  counted(kernel.parameters.size(), "argument"), given_count),
      fmt::format("pass one for each parameter of {}({}).", kernel.name, fmt::join(declarations, ", ")));
}

std::optional<Finding> check_argument(const KernelFacts& kernel, std::size_t index,
                                      const Argument& argument) {
  using enum Argument::Kind;
  const Parameter& parameter = kernel.parameters.at(index);
  if (parameter.kind == ParameterKind::other) return std::nullopt;
  const auto mismatch = [&](FindingId id, std::string_view given, std::string fix) {
    return make_finding(id, Severity::error,
                        fmt::format("{} is declared {}, but is given {}.", describe_parameter(kernel, index),
                                    declaration_of(parameter), given),
                        std::move(fix));
  };
  const bool is_memory = parameter.kind == ParameterKind::pointer || parameter.kind == ParameterKind::image;
  const Argument::Kind wanted = !is_memory                               ? value
                                : parameter.space == AddressSpace::local ? local_memory
                                                                         : array;
  if (argument.kind != wanted) {
    constexpr std::array given{"a buffer", "a value", "a size of local memory"};
    constexpr std::array fixes{"pass a buffer, or change the parameter's declaration.",
                               "pass the value itself, or declare the parameter as a global pointer.",
                               "pass only the bytes that one work-group needs, as a size with no data; or "
                               "declare the parameter global."};
    return mismatch(FindingId::arg_address_space, given.at(static_cast<std::size_t>(argument.kind)),
                    fixes.at(static_cast<std::size_t>(wanted)));
  }
  if (wanted == local_memory) return std::nullopt;
  if (parameter.kind == ParameterKind::image ||
      !types_agree(argument.type, parameter.type, wanted == array)) {
    const std::string wanted_name = opencl_name(parameter.type);
    const std::string given_name = opencl_name(argument.type);
    return mismatch(
        FindingId::arg_type_mismatch, (wanted == array ? "an array of " : "a value of type ") + given_name,
        fmt::format("convert the data to {}, or declare the parameter with {}.", wanted_name, given_name));
  }
  const bool is_opaque = argument.type.kind == TypeKind::opaque || parameter.type.kind == TypeKind::opaque;
  const std::size_t wanted_bytes = parameter.type.size_bytes;
  if (wanted == value && is_opaque && wanted_bytes != 0 && argument.type.size_bytes != wanted_bytes) {
    const std::string host_name =
        is_number(parameter.type.kind) ? "cl_" + opencl_name(parameter.type) : opencl_name(parameter.type);
    return mismatch(FindingId::arg_size_mismatch,
                    fmt::format("{} instead of {}", counted(argument.type.size_bytes, "byte"), wanted_bytes),
                    fmt::format("pass a {}, which has {}.", host_name, counted(wanted_bytes, "byte")));
  }
  return std::nullopt;
}

}  // namespace clfit::rules
