// A control module has each register twice: in its comments, and as a constant such as
// "ADDR_GAIN_DATA_0 = 6'h10". People edit these modules for RTL kernels, so the two must agree.
#include <fmt/format.h>

#include <algorithm>

#include "accel/hls/readers/register_listing.hpp"
#include "base/arithmetic.hpp"
#include "base/text.hpp"

namespace clfit::accel {
namespace {

struct AddressConstant {
  std::optional<std::uint64_t> value;
  std::uint64_t line = 0;
};

/// The keys are what follows "ADDR_" in the names, in lower case.
using AddressConstants = std::map<std::string, AddressConstant>;

void read_address_constant(std::string_view code, std::uint64_t line, AddressConstants& constants) {
  const std::size_t equals = code.find('=');
  if (equals == std::string_view::npos) return;
  const std::string_view left = trimmed(code.substr(0, equals));
  std::string name = lower_case(left.substr(left.find_last_of(" \t]") + 1));
  if (name.starts_with("lp_")) name.erase(0, 3);  // The RTL kernel wizard marks its constants so.
  if (!name.starts_with("addr_") || !is_identifier(name)) return;
  const std::string value =
      lower_case(trimmed(code.substr(equals + 1, code.find_first_of(",;", equals) - equals - 1)));
  const std::size_t base = value.find("'h");
  constants.try_emplace(
      name.substr(5),
      AddressConstant{base == std::string::npos ? std::nullopt : parse_address("0x" + value.substr(base + 2)),
                      line});
}

/// Adds the module's ports to the kernel, and returns whether it has the control register.
bool read_control_module(const NamedText& file, HlsKernel& kernel) {
  constexpr const char* give_other_file = "correct the comments, or give the kernel's kernel.xml or .xo.";
  AddressConstants constants;
  const std::vector<RegisterListing> listings = read_listings(
      file.bytes, file.name,
      [&](std::string_view code, std::uint64_t line) { read_address_constant(code, line, constants); });
  if (listings.size() != 1) {
    refuse_hls_file(
        {file.name}, "its comments do not list the registers of one control interface",
        "give the <kernel>_control_s_axi.v that the HLS tool wrote, the folder that has it, or the "
        "kernel's kernel.xml or .xo.");
  }
  const RegisterListing& listing = listings.front();
  const bool has_control = listing.protocol.has_value();
  if (has_control) kernel.protocol = listing.protocol;

  for (const auto& [offset, listed] : listing.registers) {
    const io::Place place{file.name, listed.line};
    if (listed.output) {
      kernel.outputs.push_back(listed.name);
    } else {
      if (listed.has_handshake) refuse_handshake(place, listed.name);
      if (divide_up(listed.bits, 32) != listed.word_count)
        refuse_hls_file(place, "the comments do not give the width of port " + io::excerpt(listed.name),
                        give_other_file);
      kernel.ports.push_back(
          {.name = listed.name, .offset = offset, .bits = listed.bits, .on_second_interface = !has_control});
    }
    for (std::uint64_t word = 0; word < listed.word_count; ++word) {
      auto constant = constants.extract(fmt::format("{}_data_{}", lower_case(listed.name), word));
      // The RTL kernel wizard leaves out DATA.
      if (!constant) constant = constants.extract(fmt::format("{}_{}", lower_case(listed.name), word));
      if (listed.output || (constant && constant.mapped().value == offset + 4 * word)) continue;
      refuse_hls_file(place,
                      fmt::format("the comments have port {} at {:#x}, but the module's constants do not",
                                  io::excerpt(listed.name), offset),
                      give_other_file);
    }
  }
  for (const auto& [name, constant] : constants) {
    const io::Place place{file.name, constant.line};
    if (name.ends_with("_base")) refuse_array_in_registers(place);
    if (name.ends_with("_0"))
      refuse_hls_file(place, "the comments do not list this register", give_other_file);
  }
  return has_control;
}

}  // namespace

HlsKernel parse_control_verilog(std::span<const NamedText> files, const std::string& kernel_name) {
  HlsKernel kernel{.name = kernel_name};
  if (files.size() > 2) refuse_third_interface({files[2].name});
  for (const NamedText& file : files) {
    if (!read_control_module(file, kernel)) continue;
    if (!kernel.source_name.empty()) {
      refuse_hls_file({file.name}, "it has a control register, and so has " + kernel.source_name,
                      "keep each kernel's Verilog in a folder of its own.");
    }
    kernel.source_name = file.name;
  }
  if (kernel.source_name.empty()) refuse_without_control({files.front().name});
  std::ranges::stable_sort(kernel.ports, {}, &HlsPort::on_second_interface);
  return kernel;
}

}  // namespace clfit::accel
