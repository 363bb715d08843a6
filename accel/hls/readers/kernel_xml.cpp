// kernel.xml describes a kernel to the vendor's linker and runtime. An <arg> with an id is a parameter; one
// without is a value that the runtime supplies. Either may be repeated, once for each of its components.
#include <fmt/format.h>

#include <algorithm>
#include <pugixml.hpp>
#include <sstream>

#include "accel/hls/readers/register_listing.hpp"
#include "base/text.hpp"
#include "base/text_encoding.hpp"
#include "clfit/element_type.hpp"

namespace clfit::accel {
namespace {

/// The values of an <arg>'s addressQualifier.
enum class AddressQualifier : std::uint64_t { value, global, constant, local, stream };

/// A C or C++ type without its qualifiers and stars, as OpenCL C spells it.
std::string opencl_spelling(std::string type) {
  std::ranges::replace_if(
      type, [](char letter) { return letter == '*' || letter == '&'; }, ' ');
  static const std::map<std::string, std::string> synonyms{
      {"unsigned", "uint"}, {"signed char", "char"}, {"long long", "long"}, {"unsigned long long", "ulong"},
      {"int8_t", "char"},   {"uint8_t", "uchar"},    {"int16_t", "short"},  {"uint16_t", "ushort"},
      {"int32_t", "int"},   {"uint32_t", "uint"},    {"int64_t", "long"},   {"uint64_t", "ulong"},
      {"bool", "uchar"}};
  std::string plain;
  std::istringstream words(type);
  for (std::string word; words >> word;) {
    const std::array dropped{"const",    "volatile", "restrict",   "struct",
                             "__global", "global",   "__constant", "constant"};
    if (std::ranges::find(dropped, word) == dropped.end()) plain += (plain.empty() ? "" : " ") + word;
  }
  const auto synonym = synonyms.find(plain);
  return synonym != synonyms.end() ? synonym->second : plain;
}

class KernelXml {
 public:
  KernelXml(std::string_view bytes, const std::string& source_name) : source_name_(source_name) {
    text_ = decode_text_file(bytes, source_name);
    const pugi::xml_parse_result result =
        document_.load_buffer(text_.data(), text_.size(), pugi::parse_default, pugi::encoding_utf8);
    if (!result) {
      refuse_hls_file(place_at(result.offset), "the XML is malformed: " + lower_case(result.description()),
                      "the file may be cut short or edited; copy it again.");
    }
    // Files that were joined have several roots.
    for (const pugi::xml_node root : document_.children("root")) {
      for (const pugi::xml_node kernel : root.children("kernel")) kernels_.push_back(kernel);
    }
    if (kernels_.empty()) {
      refuse_hls_file({source_name}, "the XML has no <kernel> in a <root>",
                      "give the kernel's kernel.xml, .xo or x<kernel>_hw.h, or the folder that has it.");
    }
    if (kernels_.size() > 256)
      refuse_node(kernels_.back(), "the file has more than 256 kernels", use_as_written);
  }

  [[nodiscard]] std::vector<std::string> names() const {
    std::vector<std::string> all;
    all.reserve(kernels_.size());
    for (const pugi::xml_node kernel : kernels_) all.push_back(text_of(kernel, "name"));
    return all;
  }

  [[nodiscard]] HlsKernel interpret(std::size_t index) const {
    const pugi::xml_node node = kernels_.at(index);
    const std::string language = text_of(node, "language");
    HlsKernel kernel{.source_name = source_name_,
                     .name = text_of(node, "name"),
                     .protocol = protocol_of(node),
                     .language = language == "clc"            ? HlsLanguage::opencl_c
                                 : language.starts_with("ip") ? HlsLanguage::rtl
                                                              : HlsLanguage::cpp,
                     .local_size = sizes_of(node.child("compileWorkGroupSize")),
                     .max_local_size = sizes_of(node.child("maxWorkGroupSize"))};
    check_interfaces(node);

    std::map<std::uint64_t, Components> parameters;
    std::map<std::string, Components> supplied;
    std::size_t register_count = 0;
    for (const pugi::xml_node arg : node.child("args").children("arg")) {
      if (++register_count > max_listed_registers) refuse_register_count(place_at(arg.offset_debug()));
      check_address_space(arg);
      (text_of(arg, "id").empty() ? supplied[text_of(arg, "name")] : parameters[number_of(arg, "id")])
          .push_back(arg);
    }
    for (const auto& [id, components] : parameters) {
      if (id != kernel.ports.size()) {
        refuse_node(components.front(), fmt::format("no argument has the id {}", kernel.ports.size()),
                    "number the arguments from 0, in the order of the kernel's parameters.");
      }
      kernel.ports.push_back(parameter_port(components));
    }
    for (const auto& [name, components] : supplied) add_supplied_ports(name, components, kernel.ports);
    return kernel;
  }

 private:
  using Components = std::vector<pugi::xml_node>;
  static constexpr const char* use_as_written = "use the file as the tool wrote it.";

  [[nodiscard]] io::Place place_at(std::ptrdiff_t offset) const {
    const auto before =
        std::string_view(text_).substr(0, static_cast<std::size_t>(std::max<std::ptrdiff_t>(offset, 0)));
    return {source_name_, static_cast<std::uint64_t>(std::ranges::count(before, '\n')) + 1};
  }

  [[noreturn]] void refuse_node(pugi::xml_node node, std::string_view cause, std::string fix) const {
    refuse_hls_file(place_at(node.offset_debug()), cause, std::move(fix));
  }

  static std::string text_of(pugi::xml_node node, const char* attribute) {
    return std::string(trimmed(node.attribute(attribute).value()));
  }

  static std::string argument_named(pugi::xml_node arg) {
    return "argument " + io::excerpt(text_of(arg, "name"));
  }

  [[nodiscard]] std::uint64_t number_of(pugi::xml_node node, const char* attribute) const {
    const std::string text = text_of(node, attribute);
    const std::optional<std::uint64_t> number = parse_address(text);
    if (!number || *number > UINT32_MAX) {
      refuse_node(node, fmt::format("{} of <{}> is {}", attribute, node.name(), io::excerpt(text)),
                  "make it a whole number of at most 32 bits, such as 16 or 0x10.");
    }
    return *number;
  }

  [[nodiscard]] std::uint64_t number_or(pugi::xml_node node, const char* attribute,
                                        std::uint64_t otherwise) const {
    return text_of(node, attribute).empty() ? otherwise : number_of(node, attribute);
  }

  /// Zeros mean that the kernel states no size.
  [[nodiscard]] std::optional<std::array<std::uint64_t, 3>> sizes_of(pugi::xml_node node) const {
    if (!node) return std::nullopt;
    const std::array sizes{number_of(node, "x"), number_of(node, "y"), number_of(node, "z")};
    return std::ranges::max(sizes) == 0 ? std::nullopt : std::optional(sizes);
  }

  /// Files from before ap_ctrl_chain name no protocol.
  [[nodiscard]] Protocol protocol_of(pugi::xml_node kernel) const {
    const std::string name = lower_case(text_of(kernel, "hwControlProtocol"));
    if (name == protocol_name(Protocol::ap_ctrl_chain)) return Protocol::ap_ctrl_chain;
    if (!name.empty() && name != protocol_name(Protocol::ap_ctrl_hs)) {
      refuse_node(
          kernel,
          fmt::format("the kernel's protocol is {}, so the scheduler cannot start it", io::excerpt(name)),
          "build it as ap_ctrl_hs or ap_ctrl_chain.");
    }
    return Protocol::ap_ctrl_hs;
  }

  void check_interfaces(pugi::xml_node kernel) const {
    if (const std::string mailbox = text_of(kernel, "mailbox"); !mailbox.empty() && mailbox != "none") {
      refuse_node(kernel,
                  "the kernel takes its arguments through a mailbox, which the scheduler does not fill",
                  "build it without a mailbox.");
    }
    std::size_t control_count = 0;
    for (const pugi::xml_node port : kernel.child("ports").children("port")) {
      if (text_of(port, "portType") == "stream")
        refuse_stream(port, "port " + io::excerpt(text_of(port, "name")));
      if (text_of(port, "mode") == "slave" && ++control_count > 1) {
        refuse_node(
            port,
            "the kernel has a second control interface, and this file does not say which has the pointers",
            "give its x<kernel>_hw.h, or the folder with its Verilog.");
      }
    }
    if (control_count == 0) refuse_without_control(place_at(kernel.offset_debug()));
  }

  [[noreturn]] void refuse_stream(pugi::xml_node node, const std::string& what) const {
    refuse_node(node, what + " is a stream or a pipe, and the scheduler passes only buffers and values",
                "let the kernel read and write memory, or join it with its neighbours into one kernel.");
  }

  void check_address_space(pugi::xml_node arg) const {
    const std::uint64_t number = number_of(arg, "addressQualifier");
    const auto qualifier = static_cast<AddressQualifier>(number);
    if (qualifier == AddressQualifier::stream) refuse_stream(arg, argument_named(arg));
    if (qualifier == AddressQualifier::local) {
      refuse_node(arg, argument_named(arg) + " points to local memory, which the almaif driver cannot pass",
                  "declare local memory inside the kernel.");
    }
    if (qualifier > AddressQualifier::stream)
      refuse_node(arg, fmt::format("{} has the unknown addressQualifier {}", argument_named(arg), number),
                  use_as_written);
    const std::string type = text_of(arg, "type");
    const bool is_output = type.ends_with('&') && type.find("const") == std::string::npos;
    if (qualifier == AddressQualifier::value && (type.ends_with('*') || is_output)) {
      refuse_node(
          arg, argument_named(arg) + " points into the unit's own registers, where no OpenCL buffer can be",
          "pass it by value, or make it a pointer to memory: #pragma HLS INTERFACE m_axi port=NAME "
          "offset=slave.");
    }
  }

  /// The register of one <arg>, without a type.
  [[nodiscard]] HlsPort port_of(pugi::xml_node arg) const {
    HlsPort port{
        .name = text_of(arg, "name"), .offset = number_of(arg, "offset"), .bits = 8 * number_of(arg, "size")};
    if (port.offset == 0 || port.bits == 0)
      refuse_node(arg, argument_named(arg) + " has offset or size 0", use_as_written);
    return port;
  }

  [[nodiscard]] HlsPort parameter_port(const Components& components) const {
    const pugi::xml_node arg = components.front();
    HlsPort port = port_of(arg);
    const std::string type = text_of(arg, "type");
    const std::string spelling = opencl_spelling(type);
    const std::optional<ElementType> number = numeric_type_named(spelling);
    std::uint64_t host_bytes = number_or(arg, "hostSize", port.bits / 8);
    for (const pugi::xml_node next : std::span(components).subspan(1)) {
      const HlsPort part = port_of(next);
      if (part.name != port.name)
        refuse_node(next, argument_named(next) + " has the id of " + argument_named(arg),
                    "give each its own id.");
      if (part.offset != port.offset + port.bits / 8 || host_bytes != port.bits / 8 ||
          number_or(next, "hostOffset", host_bytes) != host_bytes) {
        refuse_node(next,
                    argument_named(arg) + " is split over registers that do not follow its layout in memory",
                    "pass its components as arguments of their own, or in a buffer.");
      }
      port.bits += part.bits;
      host_bytes += number_or(next, "hostSize", part.bits / 8);
    }

    const auto qualifier = static_cast<AddressQualifier>(number_of(arg, "addressQualifier"));
    if (qualifier != AddressQualifier::value) {
      const std::string pointee = " " + type.substr(0, type.find('*')) + " ";
      const bool is_const =
          qualifier == AddressQualifier::constant || pointee.find(" const ") != std::string::npos;
      port.type = fmt::format("{}{}*", is_const ? "const " : "",
                              number                    ? opencl_name(*number)
                              : is_identifier(spelling) ? spelling
                                                        : "void");
      return port;
    }
    // A register is at least a word wide, so a narrow number has its size from its type. Any other number
    // whose size is not a stated one is only the name that the tool gives to so many bits.
    const bool is_number =
        number && (number->size_bytes == host_bytes || 8 * number->size_bytes == port.bits ||
                   (number->size_bytes < 4 && host_bytes <= 4));
    port.scalar_bytes = is_number ? number->size_bytes : host_bytes;
    port.type = is_number                            ? opencl_name(*number)
                : !number && is_identifier(spelling) ? spelling
                                                     : fmt::format("bytes{}", host_bytes);
    if (port.bits == 32) port.bits = std::min(port.bits, 8 * port.scalar_bytes);
    return port;
  }

  /// Adds the registers of a value that the runtime supplies, under the names that a header has for them.
  void add_supplied_ports(const std::string& name, Components components, std::vector<HlsPort>& ports) const {
    const auto is_range_value = [](const std::string& candidate) {
      for (std::size_t value = 0; value < firmware::value::count; ++value) {
        if (range_value_name(value) == candidate) return true;
      }
      return false;
    };
    const bool is_triple = is_range_value(name + "_x");
    if (!is_triple && !is_range_value(name) && name != "printf_buffer") {
      refuse_node(components.front(),
                  argument_named(components.front()) +
                      " is neither a parameter nor a value of the range, so nothing can supply it",
                  "give it an id. If it is a variable of the program, make it a parameter.");
    }
    std::ranges::stable_sort(components, {},
                             [&](pugi::xml_node arg) { return number_or(arg, "hostOffset", 0); });
    if (components.size() != (is_triple ? 3 : 1)) {
      refuse_node(components.front(),
                  fmt::format("{} has {}", argument_named(components.front()),
                              counted(components.size(), "component")),
                  "give the kernel's x<kernel>_hw.h, which names each register.");
    }
    for (std::size_t axis = 0; axis < components.size(); ++axis) {
      HlsPort& port = ports.emplace_back(port_of(components[axis]));
      if (is_triple) port.name += fmt::format("_{}", "xyz"[axis]);
      // The high word of a wider register stays 0.
      if (name != "printf_buffer") port.bits = 32;
    }
  }

  const std::string& source_name_;
  std::string text_;
  pugi::xml_document document_;
  std::vector<pugi::xml_node> kernels_;
};

}  // namespace

std::vector<std::string> kernel_names_in_xml(std::string_view bytes, const std::string& source_name) {
  return KernelXml(bytes, source_name).names();
}

HlsKernel parse_kernel_xml(std::string_view bytes, const std::string& source_name, std::size_t index) {
  return KernelXml(bytes, source_name).interpret(index);
}

}  // namespace clfit::accel
