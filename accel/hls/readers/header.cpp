#include <fmt/format.h>

#include <algorithm>
#include <filesystem>

#include "accel/hls/readers/register_listing.hpp"
#include "base/text.hpp"

namespace clfit::accel {
namespace {

/// Macros are X<KERNEL>_<BUNDLE>_ADDR_<PORT>_DATA and ..._BITS_<PORT>_DATA. What stands before _ADDR_ is
/// called a prefix here, and each control interface has its own.
class HeaderReader {
 public:
  HeaderReader(std::string_view bytes, const std::string& source_name) : source_name_(source_name) {
    std::vector<RegisterListing> listings = read_listings(
        bytes, source_name, [&](std::string_view code, std::uint64_t line) { read_code(code, line); });
    listings.resize(2);
    if (listings[1].protocol && !listings[0].protocol) std::swap(listings[0], listings[1]);
    control_.listing = std::move(listings[0]);
    second_.listing = std::move(listings[1]);
  }

  HlsKernel interpret() {
    control_.prefix = find_control_prefix();
    HlsKernel kernel{
        .source_name = source_name_, .name = kernel_name(), .protocol = control_.listing.protocol};
    for (const auto& [name, macro] : macros_) {
      const std::string prefix = prefix_of(name);
      if (!name.starts_with(prefix + "_addr_") || !(name.ends_with("_data") || name.ends_with("_base")))
        continue;
      if (prefix != control_.prefix && second_.prefix.empty()) second_.prefix = prefix;
      if (prefix != control_.prefix && prefix != second_.prefix)
        refuse_third_interface({source_name_, macro.line});
      read_register(prefix == control_.prefix ? control_ : second_, name.substr(prefix.size() + 6), macro,
                    kernel);
    }
    std::ranges::sort(kernel.ports, {},
                      [](const HlsPort& port) { return std::pair(port.on_second_interface, port.offset); });
    for (const Interface* interface : {&control_, &second_}) {
      for (const auto& [offset, listed] : interface->listing.registers) {
        if (listed.output) {
          kernel.outputs.push_back(listed.name);
        } else if (!is_inside_a_port(kernel.ports, interface == &second_, offset)) {
          refuse_header(listed.line,
                        fmt::format("register {:#x} is listed, but no macro gives its address", offset),
                        "the file may be cut short or edited; copy it again.");
        }
      }
    }
    return kernel;
  }

 private:
  static constexpr const char* give_generated_file =
      "give the kernel's .xo, kernel.xml or x<kernel>_hw.h, or the folder that the HLS tool wrote them to.";
  static constexpr const char* copy_again = "the file may be cut short; copy it again.";

  struct Macro {
    std::string value;
    std::uint64_t line;
  };

  struct Interface {
    std::string prefix;
    RegisterListing listing;
  };

  static bool is_inside_a_port(const std::vector<HlsPort>& ports, bool second, std::uint64_t offset) {
    return std::ranges::any_of(ports, [&](const HlsPort& port) {
      return port.on_second_interface == second && offset >= port.offset &&
             offset - port.offset <= (port.bits - 1) / 8;
    });
  }

  [[noreturn]] void refuse_header(std::uint64_t line, std::string_view cause, std::string fix) const {
    refuse_hls_file({source_name_, line}, cause, std::move(fix));
  }

  void read_code(std::string_view code, std::uint64_t line) {
    if (!code.starts_with('#')) return;
    code.remove_prefix(1);
    if (take_word(code) != "define") return;
    const std::string name = lower_case(take_word(code));
    if (name.find("_addr_") == std::string::npos && name.find("_bits_") == std::string::npos) return;
    const auto [entry, added] = macros_.try_emplace(name, Macro{std::string(code), line});
    // The tools repeat the name that ends with "_data_", once for each further word of a wide port.
    if (!added && entry->second.value != code && !name.ends_with('_')) {
      refuse_header(line, fmt::format("this macro has another value on line {}", entry->second.line),
                    "keep one, or rename ports whose names differ only in letter case.");
    }
  }

  [[nodiscard]] std::string find_control_prefix() const {
    constexpr std::string_view suffix = "_addr_ap_ctrl";
    std::string prefix;
    for (const auto& [name, macro] : macros_) {
      if (!name.ends_with(suffix)) continue;
      if (!prefix.empty()) {
        refuse_header(macro.line, "the file describes more than one kernel",
                      "give each kernel's own header.");
      }
      if (number(macro) != 0)
        refuse_header(macro.line, "the control register is not at offset 0", give_generated_file);
      prefix = name.substr(0, name.size() - suffix.size());
    }
    if (macros_.empty()) refuse_header(0, "the file defines no HLS registers", give_generated_file);
    if (prefix.empty()) refuse_without_control({source_name_});
    return prefix;
  }

  /// The names of kernels and ports may have ADDR or BITS in them too. So the search begins at the last word
  /// that the macro shares with the control interface's prefix.
  [[nodiscard]] std::string prefix_of(const std::string& name) const {
    const auto shared =
        static_cast<std::size_t>(std::ranges::mismatch(name, control_.prefix).in1 - name.begin());
    const std::size_t start =
        shared == control_.prefix.size() ? shared : std::min(name.rfind('_', shared), shared);
    return name.substr(0, std::min(name.find("_addr_", start), name.find("_bits_", start)));
  }

  /// A macro does not mark where the kernel's name ends and the bundle's begins, so this takes the bundle's
  /// name from the comments, or the kernel's from the file's name.
  [[nodiscard]] std::string kernel_name() const {
    const std::string& prefix = control_.prefix;
    const std::string& bundle = control_.listing.bundle;
    const std::string file = lower_case(std::filesystem::path(source_name_).stem().string());
    std::size_t end = prefix.rfind('_');
    if (prefix.ends_with("_" + bundle)) {
      end = prefix.size() - bundle.size() - 1;
    } else if (file.ends_with("_hw") && prefix.starts_with(file.substr(0, file.size() - 2))) {
      end = file.size() - 3;
    }
    const std::string name = prefix.substr(0, end);
    return without_doubled_name(name.starts_with('x') ? name.substr(1) : name);
  }

  [[nodiscard]] std::uint64_t number(const Macro& macro) const {
    std::string_view text = macro.value;
    if (text.starts_with('(') && text.ends_with(')')) text = trimmed(text.substr(1, text.size() - 2));
    const auto value = parse_address(text.substr(0, text.find_last_not_of("uUlL") + 1));
    if (!value) {
      refuse_header(macro.line, io::excerpt(macro.value) + " is not a number",
                    "use the header as the HLS tool wrote it.");
    }
    return *value;
  }

  void read_register(const Interface& interface, const std::string& name, const Macro& macro,
                     HlsKernel& kernel) const {
    if (name.ends_with("_base")) refuse_array_in_registers({source_name_, macro.line});
    if (!name.ends_with("_data")) return;
    HlsPort port{.name = name.substr(0, name.size() - 5),
                 .offset = number(macro),
                 .on_second_interface = &interface == &second_};
    const auto& listing = interface.listing.registers;
    if (const auto listed = listing.find(port.offset); listed != listing.end()) {
      if (listed->second.output) return;
      if (lower_case(listed->second.name) == port.name) port.name = listed->second.name;
    }
    if (macros_.contains(interface.prefix + "_addr_" + lower_case(port.name) + "_ctrl"))
      refuse_handshake({source_name_, macro.line}, port.name);
    const auto bits = macros_.find(interface.prefix + "_bits_" + name);
    if (bits == macros_.end())
      refuse_header(macro.line, "no BITS macro gives the width of port " + io::excerpt(port.name),
                    copy_again);
    port.bits = number(bits->second);
    if (port.offset == 0 || port.bits == 0)
      refuse_header(macro.line, "port " + io::excerpt(port.name) + " has offset or width 0", copy_again);
    kernel.ports.push_back(std::move(port));
    if (kernel.ports.size() > max_listed_registers) refuse_register_count({source_name_, macro.line});
  }

  const std::string& source_name_;
  std::map<std::string, Macro> macros_;  ///< The keys are the names in lower case.
  Interface control_;
  Interface second_;
};

}  // namespace

HlsKernel parse_hls_header(std::string_view bytes, const std::string& source_name) {
  return HeaderReader(bytes, source_name).interpret();
}

}  // namespace clfit::accel
