#include "accel/hls/describe_kernel.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <list>

#include "accel/hls/range_needs.hpp"
#include "accel/table/argument_types.hpp"
#include "base/arithmetic.hpp"
#include "base/element_type.hpp"
#include "base/text.hpp"
#include "firmware/hls.hpp"
#include "io/file/error.hpp"

namespace clfit::accel {
namespace {

using LocalSize = std::array<std::uint64_t, 3>;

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

TableArgument guessed_argument(const HlsPort& port) {
  TableArgument argument{.name = port.name, .type = "uint*"};
  if (port.bits == 64) return argument;
  const std::uint64_t words = divide_up(port.bits, 32);
  argument.scalar_bytes = port.bits <= 16 ? divide_up(port.bits, 8) : 4 * words;
  argument.type = port.bits <= 8    ? "uchar"
                  : port.bits <= 16 ? "ushort"
                  : words == 1      ? "uint"
                                    : fmt::format("uint{}", words);
  return argument;
}

/// The tools rename ports: "_r" avoids a word of VHDL or Verilog, and the others mark how they are built.
constexpr std::array port_suffixes{"", "_r", "_V", "_offset", "_r_offset", "_V_offset"};

bool is_port_of(const std::string& port, const std::string& parameter, const char* suffix, bool exact_case) {
  const std::string wanted = parameter + suffix;
  // No name in VHDL starts with an underscore, so the tools put a "p" in front.
  const std::string name = parameter.starts_with('_') && port.starts_with("p_") ? port.substr(1) : port;
  return exact_case ? name == wanted : lower_case(name) == lower_case(wanted);
}

/// Whether the type that kernel.xml gives a port rules out that of the source's parameter.
bool types_differ(const HlsPort& port, const TableArgument& parameter, HlsLanguage language) {
  if (port.scalar_bytes != parameter.scalar_bytes) return true;
  const std::optional<ElementType> stated = number_in_type(port.type);
  const std::optional<ElementType> declared = number_in_type(parameter.type);
  // For C++ the tools give many values as unsigned, and for RTL every pointer as int*.
  if (!stated || !declared || language == HlsLanguage::rtl) return false;
  if (language == HlsLanguage::opencl_c)
    return stated->kind != declared->kind || stated->lanes != declared->lanes;
  if (is_real(stated->kind) || is_signed_integer(stated->kind))
    return is_real(stated->kind) != is_real(declared->kind);
  return false;
}

class KernelDescriber {
 public:
  KernelDescriber(const HlsKernel& unit, const KernelFacts* source, std::vector<Finding>& warnings,
                  const KernelChoices& choices)
      : unit_(unit), source_(source), warnings_(warnings), choices_(choices) {
    for (const HlsPort& port : unit.ports) free_ports_.push_back(&port);
  }

  TableKernel describe() && {
    kernel_.name = source_ != nullptr ? source_->name : unit_.name;
    kernel_.whole_range = choices_.whole_range;
    take_protocol();
    take_second_interface();
    // Parameters are matched to ports before range registers are, since a parameter may be called
    // global_size_x.
    if (source_ != nullptr) take_parameters();
    take_range_registers();
    take_other_ports();
    check_missing_registers();
    take_local_size();
    const bool asks_for_ids =
        source_ != nullptr &&
        std::ranges::any_of(source_->id_calls, [](const auto& call) { return !call.empty(); });
    const bool is_task = !asks_for_ids && (source_ != nullptr || unit_.language != HlsLanguage::unknown);
    check_range_needs(kernel_, source_, is_task, warnings_);
    return std::move(kernel_);
  }

 private:
  static constexpr const char* give_its_source = "give the source that the unit was built from.";

  [[noreturn]] void mismatch(std::string_view cause, std::string fix) const {
    io::refuse_at({unit_.source_name}, FindingId::hls_header_mismatch, cause, std::move(fix));
  }

  void warn(FindingId id, std::string message, std::string fix) {
    warnings_.push_back(make_finding(id, Severity::warning, std::move(message), std::move(fix)));
  }

  void take_protocol() {
    if (!unit_.protocol && !choices_.protocol) {
      io::refuse_at({unit_.source_name}, FindingId::bad_hls_header,
                    "its comments are gone, and only they tell ap_ctrl_hs from ap_ctrl_chain",
                    "use the header as the HLS tool wrote it, or give --protocol.");
    }
    kernel_.protocol = unit_.protocol ? *unit_.protocol : *choices_.protocol;
    if (choices_.protocol.value_or(kernel_.protocol) == kernel_.protocol) return;
    mismatch(fmt::format("the unit is {}, and would not answer to {}", protocol_name(kernel_.protocol),
                         protocol_name(*choices_.protocol)),
             "leave out --protocol, or give the files of the build that has that protocol.");
  }

  void take_second_interface() {
    if (std::ranges::any_of(unit_.ports, &HlsPort::on_second_interface)) {
      kernel_.second_interface_offset =
          choices_.second_interface_offset.value_or(default_second_interface_offset);
    } else if (choices_.second_interface_offset) {
      mismatch("the unit has no input on a second control interface", "leave out --second-interface.");
    }
    for (const HlsPort& port : unit_.ports) {
      if (kernel_.second_interface_offset == 0 || port.on_second_interface ||
          port.offset < kernel_.second_interface_offset)
        continue;
      mismatch(fmt::format("port {}, at {:#x}, reaches into the second interface", io::excerpt(port.name),
                           port.offset),
               "give --second-interface the distance between the two interfaces on the bus.");
    }
  }

  [[nodiscard]] std::uint64_t offset_of(const HlsPort& port) const {
    return saturating_add(port.offset, port.on_second_interface ? kernel_.second_interface_offset : 0);
  }

  void connect(TableArgument& argument, const HlsPort& port) const {
    argument.register_offset = offset_of(port);
    argument.register_bits = port.bits;
  }

  /// Removes the first free port whose name `matches`, and returns it, or null.
  template <class Predicate>
  const HlsPort* claim_port(Predicate matches) {
    const auto found = std::ranges::find_if(free_ports_, matches, &HlsPort::name);
    if (found == free_ports_.end()) return nullptr;
    const HlsPort* port = *found;
    free_ports_.erase(found);
    return port;
  }

  void take_parameters() {
    for (const Parameter& parameter : source_->parameters)
      kernel_.arguments.push_back(typed_argument(*source_, parameter));
    std::vector<const HlsPort*> ports(kernel_.arguments.size());
    for (const bool exact_case : {true, false}) {
      for (const char* suffix : port_suffixes) {
        for (std::size_t index = 0; index < ports.size(); ++index) {
          if (ports[index] != nullptr) continue;
          ports[index] = claim_port([&](const std::string& port) {
            return is_port_of(port, kernel_.arguments[index].name, suffix, exact_case);
          });
        }
      }
    }
    const HlsPort* before = nullptr;
    for (std::size_t index = 0; index < ports.size(); ++index) {
      if (ports[index] == nullptr) continue;
      const HlsPort& port = *ports[index];
      TableArgument& argument = kernel_.arguments[index];
      connect(argument, port);
      if (port.type.empty()) continue;
      if (before != nullptr && before > &port) {
        mismatch(fmt::format("argument {} comes before {}, and in the source after it",
                             io::excerpt(port.name), io::excerpt(before->name)),
                 give_its_source);
      }
      before = &port;
      if (types_differ(port, argument, unit_.language)) {
        const auto sized = [](const std::string& type, std::uint64_t bytes) {
          return bytes == 0 ? type : fmt::format("{} ({})", type, counted(bytes, "byte"));
        };
        mismatch(
            fmt::format("argument \"{}\" is {}, and in the source {}", argument.name,
                        sized(port.type, port.scalar_bytes), sized(argument.type, argument.scalar_bytes)),
            give_its_source);
      }
    }
  }

  void take_range_registers() {
    for (std::size_t value = 0; value < kernel_.range_registers.size(); ++value) {
      const auto port = std::ranges::find(free_ports_, range_value_name(value),
                                          [](const HlsPort* each) { return lower_case(each->name); });
      if (port == free_ports_.end() || (*port)->bits > 32) continue;
      // A parameter of an OpenCL C kernel is the host's to set, whatever it is called.
      if (unit_.language == HlsLanguage::opencl_c && !(*port)->type.empty()) continue;
      kernel_.range_registers.at(value) = offset_of(**port);
      free_ports_.erase(port);
    }
  }

  void take_other_ports() {
    std::vector<std::string> guesses;
    for (const HlsPort* port : free_ports_) {
      if (lower_case(port->name) == "printf_buffer") {
        warn(FindingId::hls_port_unused,
             fmt::format("the scheduler leaves register printf_buffer of kernel \"{}\" alone.", kernel_.name),
             "build the kernel without printf.");
      } else if (source_ != nullptr) {
        mismatch(fmt::format("port {} is neither a 32-bit NDRange value nor a parameter of kernel \"{}\"",
                             io::excerpt(port->name), kernel_.name),
                 "give the source that the unit was built from. If the tool renamed a parameter, or split a "
                 "struct into ports, give a signature that has those ports as parameters.");
      } else {
        TableArgument& argument = kernel_.arguments.emplace_back(
            port->type.empty() ? guessed_argument(*port)
                               : TableArgument{port->name, port->type, port->scalar_bytes});
        connect(argument, *port);
        if (port->type.empty()) guesses.push_back(argument.type + " " + argument.name);
      }
    }
    if (guesses.empty()) return;
    warn(FindingId::hls_types_guessed,
         fmt::format(
             "these files have no types, so by the registers' widths and order kernel \"{}\" is taken to "
             "have the parameters ({}).",
             kernel_.name, fmt::join(guesses, ", ")),
         "give the kernel's source with --source, or its kernel.xml or .xo; or correct the table.");
  }

  void check_missing_registers() {
    constexpr const char* give_it_a_port =
        "give it a port on the control interface; a pointer needs m_axi with offset=slave.";
    for (std::size_t index = 0; source_ != nullptr && index < kernel_.arguments.size(); ++index) {
      const TableArgument& argument = kernel_.arguments[index];
      if (argument.register_offset != 0) continue;
      const Parameter& parameter = source_->parameters[index];
      const std::string what = fmt::format(R"(parameter "{}" of kernel "{}")", argument.name, kernel_.name);
      if (unit_.language != HlsLanguage::unknown)
        mismatch(what + " is not among the unit's arguments", give_its_source);
      for (const std::string& output : unit_.outputs) {
        if (std::ranges::any_of(port_suffixes, [&](const char* suffix) {
              return is_port_of(output, argument.name, suffix, false);
            }))
          mismatch(what + " is a register that the unit writes, so its result would reach no buffer",
                   give_it_a_port);
      }
      if (argument.is_buffer() && (parameter.reads == Seen::yes || parameter.writes == Seen::yes))
        mismatch("the source uses " + what + ", but the unit has no register for its address",
                 give_it_a_port);
      warn(FindingId::hls_port_unused, what + " has no register, so its value goes nowhere.",
           std::string("if the kernel uses it, ") + give_it_a_port);
    }
    if (source_ != nullptr || unit_.outputs.empty()) return;
    std::vector<std::string> names;
    std::ranges::transform(unit_.outputs, std::back_inserter(names), io::excerpt);
    warn(FindingId::hls_port_unused,
         fmt::format("the scheduler does not read what kernel \"{}\" writes to its registers {}.",
                     kernel_.name, fmt::join(names, ", ")),
         "let the kernel write each result that the host needs to a buffer.");
  }

  void take_local_size() {
    std::vector<std::pair<std::string, LocalSize>> statements;
    // For any other language the tools write 1 x 1 x 1, whatever the kernel does with its ports.
    const bool is_opencl = unit_.language == HlsLanguage::opencl_c;
    if (is_opencl && unit_.local_size) statements.emplace_back("this file", *unit_.local_size);
    if (source_ != nullptr && source_->required_local_size) {
      const auto [x, y, z] = *source_->required_local_size;
      statements.emplace_back("reqd_work_group_size in the source", LocalSize{x, y, z});
    }
    if (choices_.local_size) statements.emplace_back("--local", *choices_.local_size);
    if (statements.empty()) {
      if (unit_.local_size && !kernel_.whole_range && std::ranges::max(kernel_.range_registers) == 0)
        kernel_.required_local_size = *unit_.local_size;
      return;
    }
    const auto& [first, size] = statements.front();
    for (const auto& [other, other_size] : statements) {
      if (other_size == size) continue;
      mismatch(fmt::format("the local size is {} by {}, and {} by {}", fmt::join(size, " x "), first,
                           fmt::join(other_size, " x "), other),
               other == "--local"
                   ? "leave out --local. A unit works only with the size that it was built for."
                   : give_its_source);
    }
    if (is_opencl && unit_.max_local_size &&
        !std::ranges::equal(size, *unit_.max_local_size, std::less_equal())) {
      mismatch(fmt::format("the local size is at most {} by this file, and {} by {}",
                           fmt::join(*unit_.max_local_size, " x "), fmt::join(size, " x "), first),
               "give a size that the unit was built for.");
    }
    kernel_.required_local_size = size;
  }

  const HlsKernel& unit_;
  const KernelFacts* source_;
  std::vector<Finding>& warnings_;
  const KernelChoices& choices_;
  std::list<const HlsPort*> free_ports_;
  TableKernel kernel_;
};

}  // namespace

const KernelFacts& pick_kernel(std::span<const KernelFacts> kernels, std::string_view name) {
  std::vector<std::string> names;
  std::vector<const KernelFacts*> alike;
  for (const KernelFacts& kernel : kernels) {
    if (kernel.name == name) return kernel;
    if (without_doubled_name(lower_case(kernel.name)) == lower_case(name) ||
        lower_case(kernel.name) == lower_case(name))
      alike.push_back(&kernel);
    names.push_back(kernel.name);
  }
  if (alike.size() == 1) return *alike.front();
  refuse(FindingId::hls_header_mismatch,
         fmt::format("the source has no kernel called {}.", io::excerpt(name)),
         names.empty() ? "give an OpenCL C file that defines the kernel; an empty body will do."
                       : fmt::format("choose with --kernel: {}.", fmt::join(names, ", ")));
}

HlsKernel made_up_unit(const KernelFacts& source, const KernelChoices& choices) {
  namespace value = firmware::value;
  HlsKernel unit{.source_name = source.where,
                 .name = source.name,
                 .protocol = choices.protocol.value_or(Protocol::ap_ctrl_hs)};
  std::uint64_t offset = firmware::hls::first_kernel_register;
  const auto add = [&](std::string name, std::uint64_t bits) {
    unit.ports.push_back({.name = std::move(name), .offset = offset, .bits = bits});
    offset += 4 * divide_up(bits, 32) + 4;  // The tools leave a word free behind each port.
  };
  for (const Parameter& parameter : source.parameters) {
    const TableArgument argument = typed_argument(source, parameter);
    add(argument.name, argument.is_buffer() ? 64 : 8 * argument.scalar_bytes);
  }
  add(range_value_name(value::work_dim), 32);
  for (const std::size_t triple :
       {value::global_size, value::local_size, value::num_groups, value::global_offset, value::group_id}) {
    if (triple == value::group_id && choices.whole_range) continue;
    for (std::size_t axis = 0; axis < 3; ++axis) add(range_value_name(triple + axis), 32);
  }
  return unit;
}

TableKernel describe_kernel(const HlsKernel& unit, const KernelFacts* source, std::vector<Finding>& warnings,
                            const KernelChoices& choices) {
  return KernelDescriber(unit, source, warnings, choices).describe();
}

}  // namespace clfit::accel
