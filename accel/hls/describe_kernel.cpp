#include "accel/hls/describe_kernel.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <list>

#include "base/arithmetic.hpp"
#include "base/element_type.hpp"
#include "base/text.hpp"
#include "io/file/error.hpp"

namespace clfit::accel {
namespace {

using Ports = std::list<HlsPort>;

TableArgument typed_argument(const KernelFacts& kernel, const Parameter& parameter) {
  const std::string type = parameter.type.size_bytes == 0 ? "void" : opencl_name(parameter.type);
  if (parameter.kind == ParameterKind::pointer && parameter.space != AddressSpace::local) {
    return {.name = parameter.name, .type = (parameter.is_const ? "const " : "") + type + "*"};
  }
  if (parameter.kind != ParameterKind::value || parameter.type.size_bytes == 0) {
    refuse(
        FindingId::hls_header_mismatch,
        fmt::format(
            R"(parameter "{}" of kernel "{}" is neither a buffer nor a value, and the almaif driver passes nothing else.)",
            parameter.name, kernel.name),
        "declare local memory inside the kernel, and pass images as buffers.", kernel.where);
  }
  return {.name = parameter.name, .type = type, .scalar_bytes = parameter.type.size_bytes};
}

Ports::iterator find_port(Ports& ports, const std::string& lower_case_name) {
  return std::ranges::find(ports, lower_case_name, [](const HlsPort& port) { return lower_case(port.name); });
}

/// Gives `argument` the port that has its name and `suffix`, if it has none yet.
void claim_port(TableArgument& argument, std::string_view suffix, Ports& ports) {
  // No name in VHDL starts with an underscore, so the tools put a "p" in front.
  const std::string wanted =
      (argument.name.starts_with('_') ? "p" : "") + lower_case(argument.name).append(suffix);
  const auto port = find_port(ports, wanted);
  if (argument.register_offset != 0 || port == ports.end()) return;
  argument.register_offset = port->offset;
  argument.register_bits = port->bits;
  ports.erase(port);
}

void take_arguments_from_source(const KernelFacts& source, Ports& ports, TableKernel& kernel) {
  kernel.name = source.name;
  if (source.required_local_size)
    std::ranges::copy(*source.required_local_size, kernel.required_local_size.begin());
  for (const Parameter& parameter : source.parameters)
    kernel.arguments.push_back(typed_argument(source, parameter));
  // The tools rename ports: "_r" avoids a word of VHDL or Verilog, and the others mark how they are built.
  for (const std::string_view suffix : {"", "_r", "_v", "_offset", "_r_offset", "_v_offset"}) {
    for (TableArgument& argument : kernel.arguments) claim_port(argument, suffix, ports);
  }
}

void take_range_registers(Ports& ports, TableKernel& kernel) {
  for (std::size_t value = 0; value < kernel.range_registers.size(); ++value) {
    const auto port = find_port(ports, range_value_name(value));
    if (port == ports.end() || port->bits > 32) continue;
    kernel.range_registers.at(value) = port->offset;
    ports.erase(port);
  }
}

TableArgument guessed_argument(const HlsPort& port) {
  TableArgument argument{
      .name = port.name, .type = "uint*", .register_offset = port.offset, .register_bits = port.bits};
  if (port.bits == 64) return argument;
  const std::uint64_t words = divide_up(port.bits, 32);
  argument.scalar_bytes = port.bits <= 16 ? divide_up(port.bits, 8) : 4 * words;
  argument.type = port.bits <= 8    ? "uchar"
                  : port.bits <= 16 ? "ushort"
                  : words == 1      ? "uint"
                                    : fmt::format("uint{}", words);
  return argument;
}

void warn(std::vector<Finding>& warnings, FindingId id, std::string message, std::string fix) {
  warnings.push_back(make_finding(id, Severity::warning, std::move(message), std::move(fix)));
}

void warn_of_range(const TableKernel& kernel, const KernelFacts* source, std::vector<Finding>& warnings) {
  namespace value = firmware::value;
  if (kernel.is_regrouped()) {
    warn(warnings, FindingId::hls_large_group,
         fmt::format(
             "kernel \"{}\" is built for groups of {} work-items, and the driver allows {}. The scheduler "
             "will cut each launch into the kernel's own groups.",
             kernel.name, fmt::join(kernel.required_local_size, " x "), firmware::driver_max_group_items),
         "launch it without a local size, over a whole number of its groups.");
  }
  if (kernel.whole_range) return;
  if (std::ranges::max(std::span(kernel.range_registers).subspan(value::group_id)) == 0) {
    return warn(
        warnings, FindingId::hls_no_group_id,
        fmt::format("kernel \"{}\" has no register for a group's id, so every work-group would do the same.",
                    kernel.name),
        "if one start handles the whole range, give --whole-range.");
  }
  for (std::size_t axis = 0; source != nullptr && axis < 3; ++axis) {
    const auto has = [&](std::size_t triple) { return kernel.range_registers.at(triple + axis) != 0; };
    const std::string& call = source->id_calls.at(axis);
    const bool global = call.starts_with("get_global_id");
    if (has(value::global_id) || !(global || call.starts_with("get_group_id"))) continue;
    if (has(value::group_id) && (!global || has(value::global_offset))) continue;
    const std::size_t lacking = has(value::group_id) ? value::global_offset : value::group_id;
    warn(
        warnings, FindingId::hls_range_register_missing,
        fmt::format("kernel \"{}\" calls {}, but has no register {}, so it takes that for 0 in every launch.",
                    kernel.name, call, range_value_name(lacking + axis)),
        "launch it only with ranges in which that is 0, or check that the header is of this source.");
  }
}

}  // namespace

const KernelFacts& pick_kernel(std::span<const KernelFacts> kernels, std::string_view name) {
  std::vector<std::string> names;
  std::vector<const KernelFacts*> alike;
  for (const KernelFacts& kernel : kernels) {
    if (kernel.name == name) return kernel;
    if (lower_case(kernel.name) == lower_case(name)) alike.push_back(&kernel);
    names.push_back(kernel.name);
  }
  if (alike.size() == 1) return *alike.front();
  refuse(FindingId::hls_header_mismatch,
         fmt::format("the source has no kernel called {}.", io::excerpt(name)),
         names.empty() ? "give an OpenCL C file that defines the kernel; an empty body will do."
                       : fmt::format("choose with --kernel: {}.", fmt::join(names, ", ")));
}

TableKernel describe_kernel(const HlsHeader& header, const KernelFacts* source,
                            std::vector<Finding>& warnings, const KernelChoices& choices) {
  if (!header.protocol) {
    io::refuse_at({header.source_name}, FindingId::bad_hls_header,
                  "its comments are gone, and only they tell ap_ctrl_hs from ap_ctrl_chain",
                  "use the header as the HLS tool wrote it, or give --protocol.");
  }
  TableKernel kernel{
      .name = header.kernel_name, .protocol = *header.protocol, .whole_range = choices.whole_range};
  Ports ports(header.ports.begin(), header.ports.end());
  // Parameters are matched to ports before range registers are, since a parameter may be called
  // global_size_x.
  if (source != nullptr) take_arguments_from_source(*source, ports, kernel);
  take_range_registers(ports, kernel);
  kernel.required_local_size = choices.local_size.value_or(kernel.required_local_size);
  warn_of_range(kernel, source, warnings);

  std::vector<std::string> guesses;
  for (const HlsPort& port : ports) {
    if (lower_case(port.name) == "printf_buffer") {
      warn(warnings, FindingId::hls_port_unused,
           fmt::format("the scheduler leaves register printf_buffer of kernel \"{}\" alone.", kernel.name),
           "build the kernel without printf.");
    } else if (source != nullptr) {
      io::refuse_at(
          {header.source_name}, FindingId::hls_header_mismatch,
          fmt::format("port {} is neither a 32-bit NDRange value nor a parameter of kernel \"{}\"",
                      io::excerpt(port.name), kernel.name),
          "give the source that this header was generated from. If the tool renamed a parameter, or "
          "split a struct into ports, give a signature that has those ports as parameters.");
    } else {
      const TableArgument& argument = kernel.arguments.emplace_back(guessed_argument(port));
      guesses.push_back(argument.type + " " + argument.name);
    }
  }
  if (!guesses.empty()) {
    warn(warnings, FindingId::hls_types_guessed,
         fmt::format("a header has no types, so by the registers' widths kernel \"{}\" is taken to have the "
                     "parameters ({}).",
                     kernel.name, fmt::join(guesses, ", ")),
         "give the kernel's source with --source, or correct the table.");
  }
  for (const TableArgument& argument : kernel.arguments) {
    if (argument.register_offset != 0) continue;
    warn(warnings, FindingId::hls_port_unused,
         fmt::format(R"(parameter "{}" of kernel "{}" has no register, so its value goes nowhere.)",
                     argument.name, kernel.name),
         "if the kernel uses it, give it a port on the control interface; a pointer needs offset=slave.");
  }
  return kernel;
}

}  // namespace clfit::accel
