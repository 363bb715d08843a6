#include "accel/commands/table_kernels.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "accel/hls/describe_kernel.hpp"
#include "accel/hls/read_kernel.hpp"
#include "clfit/process.hpp"
#include "frontend/clang/client.hpp"
#include "frontend/facts/find_facts.hpp"
#include "io/file/input.hpp"

namespace clfit::accel {
namespace {

std::uint64_t address_in_flag(std::string_view flag, const std::string& text) {
  const std::optional<std::uint64_t> address = parse_address(text);
  if (!address) {
    refuse(FindingId::usage, fmt::format("{} has {}, which is no address.", flag, io::excerpt(text)),
           "write it as 0x43c00000.");
  }
  return *address;
}

KernelChoices choices_in(const cli::AccelTableFlags& flags) {
  KernelChoices choices{.whole_range = flags.whole_range};
  if (!flags.protocol.empty())
    choices.protocol = flags.protocol == "ap_ctrl_hs" ? Protocol::ap_ctrl_hs : Protocol::ap_ctrl_chain;
  if (flags.local_size.size() > 3)
    refuse(FindingId::usage, "--local has more than three sizes.", "write X[,Y[,Z]].");
  if (!flags.local_size.empty())
    std::ranges::copy(flags.local_size,
                      choices.local_size.emplace(std::array<std::uint64_t, 3>{1, 1, 1}).begin());
  if (!flags.second_interface.empty())
    choices.second_interface_offset = address_in_flag("--second-interface", flags.second_interface);
  if (choices.second_interface_offset == 0U)
    refuse(FindingId::usage, "--second-interface is 0, where the first one is.",
           "give its distance from there.");
  return choices;
}

std::vector<KernelFacts> kernels_in_source(const NamedText& source, const cli::AccelTableFlags& flags) {
  // The bodies of an FPGA's kernels may use what only its vendor's compiler knows.
  const auto unit = frontend::parse_with_clang(source.bytes, {.file_name = source.name,
                                                              .defines = flags.defines,
                                                              .include_folders = flags.include_folders,
                                                              .keeps_signatures = true,
                                                              .is_of_binary = true});
  for (const std::string& name : unit->file_names) protect_input(name);
  std::vector<KernelFacts> kernels = frontend::find_facts(*unit);
  if (kernels.empty()) {
    refuse(FindingId::build_error,
           fmt::format("no kernel's signature can be read: {}.",
                       unit->parse_error.empty() ? source.name + " defines none" : unit->parse_error),
           "write the signature in plain OpenCL C; an empty body will do.");
  }
  return kernels;
}

TableKernel generated_kernel(HlsKernel unit, const cli::AccelTableFlags& flags,
                             std::vector<Finding>& warnings) {
  if (!flags.kernel_name.empty()) unit.name = flags.kernel_name;
  if (!flags.addresses.empty() && flags.second_interface.empty() &&
      std::ranges::any_of(unit.ports, &HlsPort::on_second_interface)) {
    refuse(FindingId::usage,
           "the kernel has a second control interface, and --at gives only the first one's address.",
           "give its distance from there, such as --second-interface 0x10000.");
  }
  if (flags.source.empty()) return describe_kernel(unit, nullptr, warnings, choices_in(flags));
  const std::vector<KernelFacts> kernels =
      kernels_in_source({flags.source, io::read_file(flags.source)}, flags);
  return describe_kernel(unit, &pick_kernel(kernels, unit.name), warnings, choices_in(flags));
}

std::vector<TableKernel> made_up_kernels(const NamedText& source, const cli::AccelTableFlags& flags,
                                         std::vector<Finding>& warnings) {
  if (!flags.addresses.empty() || !flags.source.empty()) {
    refuse(
        FindingId::usage,
        fmt::format("{} is a source, which does not say where a built unit has its registers.", source.name),
        "give the kernel's .xo, kernel.xml or x<kernel>_hw.h first, and the source with --source. For units "
        "that run from source, leave out --at and --source.");
  }
  std::vector<KernelFacts> kernels = kernels_in_source(source, flags);
  if (!flags.kernel_name.empty()) kernels = {pick_kernel(kernels, flags.kernel_name)};
  if (kernels.size() > 1 &&
      (flags.id || flags.built_in_id || flags.whole_range || !flags.local_size.empty())) {
    refuse(FindingId::usage,
           fmt::format("{} has several kernels, and --id, --built-in, --local and --whole-range are for one.",
                       source.name),
           "choose it with --kernel. --add puts each further one into the same table.");
  }
  const KernelChoices choices = choices_in(flags);
  std::vector<TableKernel> described;
  described.reserve(kernels.size());
  for (const KernelFacts& kernel : kernels)
    described.push_back(describe_kernel(made_up_unit(kernel, choices), &kernel, warnings, choices));
  return described;
}

}  // namespace

std::vector<TableKernel> kernels_from_files(const cli::AccelTableFlags& flags,
                                            std::vector<Finding>& warnings) {
  const std::variant<HlsKernel, NamedText> input = read_hls_kernel(flags.input, flags.kernel_name);
  const HlsKernel* unit = std::get_if<HlsKernel>(&input);
  std::vector<TableKernel> kernels = unit != nullptr
                                         ? std::vector{generated_kernel(*unit, flags, warnings)}
                                         : made_up_kernels(std::get<NamedText>(input), flags, warnings);
  TableKernel& kernel = kernels.front();
  kernel.id = flags.built_in_id.value_or(flags.id.value_or(0));
  kernel.built_in = flags.built_in_id.has_value();
  for (const std::string& text : flags.addresses)
    kernel.unit_addresses.push_back(address_in_flag("--at", text));
  return kernels;
}

}  // namespace clfit::accel
