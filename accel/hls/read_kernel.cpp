#include "accel/hls/read_kernel.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <functional>
#include <map>
#include <set>

#include "accel/hls/readers/register_listing.hpp"
#include "base/arithmetic.hpp"
#include "base/bytes.hpp"
#include "base/text.hpp"
#include "base/text_encoding.hpp"
#include "clfit/process.hpp"
#include "io/file/input.hpp"

namespace clfit::accel {
namespace {

constexpr std::string_view control_module_suffix = "_s_axi.v";

/// The kinds of file, from the one that says the most.
enum class HlsFormat { kernel_xml, header, verilog };

/// A file's account of a kernel. It is read only if the kernel is wanted, since another may be refused.
struct Description {
  HlsFormat format;
  std::string kernel_name;
  std::function<HlsKernel()> read;
};

bool mentions(std::string_view text, std::string_view part) {
  return text.find(part) != std::string_view::npos;
}

bool is_hls_header(std::string_view lower_text) {
  return mentions(lower_text, "_addr_ap_ctrl") || mentions(lower_text, "data signal of");
}

bool declares_a_kernel(std::string_view text) {
  for (std::size_t at = 0; (at = text.find("kernel", at)) != std::string_view::npos;) {
    const std::string_view rest = text.substr(at += 6);
    const std::string_view next = rest.substr(std::min(rest.find_first_not_of(" \t\r\n"), rest.size()));
    if (next.starts_with("void") || next.starts_with("__attribute")) return true;
  }
  return false;
}

void add_xml_descriptions(NamedText file, std::vector<Description>& descriptions) {
  const auto shared = std::make_shared<const NamedText>(std::move(file));
  const std::vector<std::string> names = kernel_names_in_xml(shared->bytes, shared->name);
  for (std::size_t index = 0; index < names.size(); ++index) {
    descriptions.push_back({HlsFormat::kernel_xml, names[index],
                            [=] { return parse_kernel_xml(shared->bytes, shared->name, index); }});
  }
}

/// The top module of <top>_<bundle>_s_axi.v. Both names may have underscores, so this looks for <top>.v.
std::string top_module_of(const std::filesystem::path& file,
                          const std::function<bool(const std::filesystem::path&)>& exists) {
  std::string stem = file.filename().string();
  stem.resize(stem.size() - control_module_suffix.size());
  for (const std::string_view bundle : {"_control", "_control_r"}) {
    if (stem.ends_with(bundle)) return stem.substr(0, stem.size() - bundle.size());
  }
  for (std::size_t end = stem.size(); end > 0 && (end = stem.rfind('_', end - 1)) != std::string::npos;) {
    if (exists(file.parent_path() / (stem.substr(0, end) + ".v"))) return stem.substr(0, end);
  }
  return stem.substr(0, stem.rfind('_'));
}

/// A solution keeps the copies that it once made for a trial in Vivado, through later syntheses.
bool is_copy_for_vivado(std::string name, const GeneratedFiles& files) {
  if (mentions(name, "verilog/project.") || mentions(name, "vhdl/project.")) return true;
  const std::size_t at = name.rfind("impl/verilog/");
  return at != std::string::npos && std::ranges::binary_search(files.names(), name.replace(at, 4, "syn"));
}

std::vector<Description> descriptions_in(const GeneratedFiles& files) {
  const auto text_of = [&files](const std::string& name) {
    return NamedText{files.source_name(name), files.read(name)};
  };
  const auto exists = [&](const std::filesystem::path& path) {
    return std::ranges::binary_search(files.names(), path.string());
  };
  std::vector<Description> descriptions;
  std::map<std::filesystem::path, std::vector<std::string>> control_modules;
  std::uint64_t read_bytes = 0;
  const auto counted_text_of = [&](const std::string& name) {
    NamedText file = text_of(name);
    if ((read_bytes += file.bytes.size()) > 256_MiB) {
      io::refuse_at({files.source_name()}, FindingId::size_too_large,
                    "it has more than 256 MiB of kernel.xml and headers", "give the file of one kernel.");
    }
    return file;
  };
  for (const std::string& name : files.names()) {
    const std::filesystem::path path(name);
    const std::string leaf = path.filename().string();
    if (is_copy_for_vivado(name, files)) continue;
    if (leaf == "kernel.xml") {
      add_xml_descriptions(counted_text_of(name), descriptions);
    } else if (leaf.ends_with(control_module_suffix)) {
      control_modules[path.parent_path() / top_module_of(path, exists)].push_back(name);
    } else if (leaf.starts_with('x') && leaf.ends_with("_hw.h") &&
               // The drivers of the vendor's other cores have headers with such names too.
               is_hls_header(
                   lower_case(decode_text_file(counted_text_of(name).bytes, files.source_name(name))))) {
      descriptions.push_back({HlsFormat::header, without_doubled_name(leaf.substr(1, leaf.size() - 6)), [=] {
                                const NamedText file = text_of(name);
                                return parse_hls_header(file.bytes, file.name);
                              }});
    }
  }
  for (const auto& entry : control_modules) {
    const std::string kernel_name = without_doubled_name(entry.first.filename().string());
    descriptions.push_back({HlsFormat::verilog, kernel_name, [=, names = entry.second] {
                              std::vector<NamedText> modules;
                              std::ranges::transform(names, std::back_inserter(modules), text_of);
                              return parse_control_verilog(modules, kernel_name);
                            }});
  }
  std::ranges::stable_sort(descriptions, {}, &Description::format);
  return descriptions;
}

bool is_same_kernel_name(const std::string& one, const std::string& other) {
  return without_doubled_name(lower_case(one)) == without_doubled_name(lower_case(other));
}

const Description& choose_description(const std::vector<Description>& descriptions, const std::string& name,
                                      const std::string& source_name) {
  std::vector<std::string> names;
  for (const Description& description : descriptions) {
    if (description.format == descriptions.front().format && description.kernel_name == name)
      return description;
  }
  for (const Description& description : descriptions) {
    if (is_same_kernel_name(description.kernel_name, name)) return description;
    const std::string quoted = io::excerpt(description.kernel_name);
    if (description.format == descriptions.front().format && std::ranges::find(names, quoted) == names.end())
      names.push_back(quoted);
  }
  if (names.size() == 1) return descriptions.front();
  refuse_hls_file(
      {source_name}, name.empty() ? "it has several kernels" : "it has no kernel called " + io::excerpt(name),
      fmt::format("choose one with --kernel: {}. --add puts each further one into the same table.",
                  fmt::join(names, ", ")));
}

/// Describes a register by all that the scheduler's writes depend on, for comparisons and their messages.
std::string register_text(std::uint64_t offset, std::uint64_t bits, bool on_second_interface) {
  return fmt::format("{} at {:#x}{}", counted(divide_up(bits, 32), "word"), offset,
                     on_second_interface ? " of the second interface" : "");
}

std::string register_text(const HlsPort& port) {
  return register_text(port.offset, port.bits, port.on_second_interface);
}

/// A fact that is true of only one of the two, or nothing.
std::string first_difference(const HlsKernel& one, const HlsKernel& other) {
  if (one.protocol && other.protocol && one.protocol != other.protocol)
    return "the protocol " + std::string(protocol_name(*one.protocol));
  std::set<std::string> differences;
  for (const HlsKernel* kernel : {&one, &other}) {
    for (const HlsPort& port : kernel->ports) {
      if (!differences.erase(register_text(port))) differences.insert(register_text(port));
    }
  }
  return differences.empty() ? "" : "a register of " + *differences.begin();
}

/// A description that cannot be read is no evidence against one that can.
std::optional<HlsKernel> read_if_possible(const Description& description) {
  try {
    return description.read();
  } catch (const Error& error) {
    if (error.finding().id != FindingId::bad_hls_header) throw;
    return std::nullopt;
  }
}

HlsKernel agreed_kernel(const std::vector<Description>& descriptions, const std::string& name,
                        const std::string& source_name) {
  const Description& chosen = choose_description(descriptions, name, source_name);
  HlsKernel kernel = chosen.read();
  for (const Description& description : descriptions) {
    const bool is_same_format = description.format == chosen.format;
    if (&description == &chosen || !is_same_kernel_name(description.kernel_name, chosen.kernel_name) ||
        (is_same_format && description.kernel_name != chosen.kernel_name))
      continue;
    const std::optional<HlsKernel> other =
        is_same_format ? description.read() : read_if_possible(description);
    if (!other) continue;
    if (const std::string difference = first_difference(kernel, *other); !difference.empty()) {
      refuse(FindingId::bad_hls_header,
             fmt::format("of {} and {}, only one gives kernel {} {}.", kernel.source_name, other->source_name,
                         io::excerpt(kernel.name), difference),
             "they are of different builds. Give the file or the folder of the one that your units are; "
             "in a solution, syn/verilog has the latest.");
    }
    if (!kernel.protocol) kernel.protocol = other->protocol;
    // A header has lost the case of the name's letters.
    if (chosen.format == HlsFormat::header && description.format == HlsFormat::verilog)
      kernel.name = other->name;
  }
  return kernel;
}

/// A control module says nothing of the kernel's other interface, so its neighbours are read with it.
HlsKernel read_with_neighbours(const NamedText& file, std::string_view text) {
  namespace fs = std::filesystem;
  const auto exists = [](const fs::path& path) {
    std::error_code absent;
    return fs::is_regular_file(path, absent);
  };
  // The file may have been renamed or piped, but its module has the name that the tool gave it.
  constexpr std::string_view module_suffix =
      control_module_suffix.substr(0, control_module_suffix.size() - 2);
  std::string module;
  for (std::size_t at = 0; !module.ends_with(module_suffix);) {
    at = text.find("module", at);
    if (at == std::string_view::npos) {
      refuse_hls_file({file.name}, "this Verilog is not the module of a control interface",
                      "give the folder that has it, or the kernel's <kernel>_control_s_axi.v.");
    }
    const std::string_view rest = trimmed(text.substr(at += 6, 256));
    module = rest.substr(0, rest.find_first_of(" \t\r\n#(;"));
    if (!is_identifier(module)) module.clear();
  }
  const fs::path folder = fs::absolute(file.name).parent_path();
  const std::string top = top_module_of(folder / (module + ".v"), exists);
  std::vector<NamedText> modules{file};
  std::error_code unlisted;
  for (const fs::path& path : fs::directory_iterator(folder, unlisted)) {
    const std::string leaf = path.filename().string();
    if (!leaf.ends_with(control_module_suffix) || leaf == module + ".v" ||
        leaf == fs::path(file.name).filename() || !exists(path) || top_module_of(path, exists) != top)
      continue;
    protect_input(path);
    modules.push_back({path.string(), std::string(io::Input(path, false).contents(1_MiB).view)});
  }
  return parse_control_verilog(modules, without_doubled_name(top));
}

}  // namespace

std::variant<HlsKernel, NamedText> read_hls_kernel(const std::string& path, const std::string& name) {
  std::error_code absent;
  if (std::filesystem::is_directory(path, absent) || is_archive(path))
    return find_hls_kernel(GeneratedFiles(path), name);
  NamedText file{path, std::string(io::Input(path, false).contents(max_generated_file_bytes).view)};
  protect_input(path);
  if (file.bytes.starts_with("PK\3\4")) {
    const auto piped = std::make_shared<const std::string>(std::move(file.bytes));
    return find_hls_kernel(GeneratedFiles(path, {*piped, piped}), name);
  }
  if (file.bytes.starts_with("xclbin")) {
    refuse_hls_file({path}, "an xclbin is a whole linked design",
                    "give the .xo that its kernel was linked from.");
  }
  // Each format shows within its start, and the readers refuse a file that is too long.
  const std::string text = decode_text_file(file.bytes, path).substr(0, 1_MiB);
  if (trimmed(text).starts_with('<')) {
    std::vector<Description> descriptions;
    add_xml_descriptions(std::move(file), descriptions);
    return agreed_kernel(descriptions, name, path);
  }
  if (mentions(text, "endmodule") || mentions(text, "localparam")) return read_with_neighbours(file, text);
  if (!is_hls_header(lower_case(text)) && (declares_a_kernel(text) || path.ends_with(".cl"))) return file;
  return parse_hls_header(file.bytes, path);
}

HlsKernel find_hls_kernel(const GeneratedFiles& files, const std::string& name) {
  const std::vector<Description> descriptions = descriptions_in(files);
  if (descriptions.empty()) {
    const auto packed =
        std::ranges::find_if(files.names(), [](const std::string& file) { return file.ends_with(".xo"); });
    refuse_hls_file({files.source_name()}, "it has no kernel.xml, x<kernel>_hw.h or <kernel>_control_s_axi.v",
                    packed != files.names().end()
                        ? fmt::format("give {}.", files.source_name(*packed))
                        : "give the solution's folder after synthesis. The kernel needs an AXI4-Lite control "
                          "interface: #pragma HLS INTERFACE s_axilite port=return.");
  }
  return agreed_kernel(descriptions, name, files.source_name());
}

void require_same_registers(const TableKernel& kernel, const HlsKernel& unit) {
  const auto mismatch = [&](const std::string& cause) {
    io::refuse_at({unit.source_name}, FindingId::hls_header_mismatch, cause,
                  "make the table again from these files, with clfit accel table.");
  };
  if (unit.protocol && unit.protocol != kernel.protocol) {
    mismatch(fmt::format("the unit is {}, but kernel \"{}\" of the table is {}",
                         protocol_name(*unit.protocol), kernel.name, protocol_name(kernel.protocol)));
  }
  std::map<std::string, std::string> names_by_register;
  const auto add = [&](const std::string& name, std::uint64_t offset, std::uint64_t bits) {
    const bool second = kernel.second_interface_offset != 0 && offset >= kernel.second_interface_offset;
    if (offset != 0)
      names_by_register[register_text(offset - (second ? kernel.second_interface_offset : 0), bits, second)] =
          name;
  };
  for (std::size_t value = 0; value < kernel.range_registers.size(); ++value)
    add(range_value_name(value), kernel.range_registers.at(value), 32);
  for (const TableArgument& argument : kernel.arguments)
    add(argument.name, argument.register_offset, argument.register_bits);

  for (const HlsPort& port : unit.ports) {
    if (port.name == "printf_buffer") continue;
    const auto entry = names_by_register.extract(register_text(port));
    // A parameter may have another name than its port, but not that of another port.
    const auto is_its_name = [&](const HlsPort& other) {
      return lower_case(other.name) == lower_case(entry.mapped());
    };
    if (entry && (is_its_name(port) || std::ranges::none_of(unit.ports, is_its_name))) continue;
    mismatch(fmt::format("port {} has {}, where kernel \"{}\" of the table has {}", io::excerpt(port.name),
                         register_text(port), kernel.name,
                         entry ? io::excerpt(entry.mapped()) : "no such register"));
  }
  for (const auto& [place, name] : names_by_register)
    mismatch(fmt::format("the unit has no register of {}, where kernel \"{}\" of the table has {}", place,
                         kernel.name, io::excerpt(name)));
}

void require_same_registers(const TableKernel& kernel, const std::string& path) {
  const GeneratedFiles files(path);
  for (const Description& description : descriptions_in(files)) {
    if (!is_same_kernel_name(description.kernel_name, kernel.name)) continue;
    if (const std::optional<HlsKernel> unit = read_if_possible(description))
      require_same_registers(kernel, *unit);
  }
}

}  // namespace clfit::accel
