#include "launch/binary/source.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cctype>
#include <map>
#include <sstream>

#include "base/element_type.hpp"
#include "base/error.hpp"
#include "base/text.hpp"
#include "frontend/access/walk.hpp"
#include "frontend/facts/find_facts.hpp"
#include "rules/arguments.hpp"

namespace clfit::launch {
namespace {

[[noreturn]] void refuse_source(const KernelFacts& source, const std::string& difference) {
  refuse(FindingId::source_mismatch,
         fmt::format("the source of kernel \"{}\" is not that of the binary: {}.", source.name, difference),
         {"give the source that the binary was compiled from, with the same {}.", {{Option::defines}}},
         source.where);
}

/// `has_true_types` is false where the types come from a table or a driver, which may know only their sizes.
bool contradicts(const Parameter& told, const Parameter& declared, bool has_true_types) {
  if (told.kind == ParameterKind::other) return false;
  if (told.kind != declared.kind) return true;
  if (!has_true_types) {
    return told.kind == ParameterKind::value && is_number(told.type.kind) &&
           told.type.size_bytes != declared.type.size_bytes;
  }
  if ((told.space == AddressSpace::local) != (declared.space == AddressSpace::local)) return true;
  if (told.kind == ParameterKind::pointer && told.is_const && declared.writes == Seen::yes &&
      !declared.is_const)
    return true;
  if (!is_number(told.type.kind))
    return told.type.name.starts_with("struct ") && is_number(declared.type.kind);
  return told.type.kind != declared.type.kind || told.type.lanes != declared.type.lanes;
}

/// A bare signature may have names of its own, and may leave the attributes out.
void check_belonging(const detail::KernelState& state, const KernelFacts& source, bool is_signature) {
  const KernelFacts& binary = state.facts;
  const DeviceType device = state.engine.device().type;
  if (binary.parameters.size() != source.parameters.size()) {
    refuse_source(source,
                  fmt::format("it has {}, and the binary has {}",
                              counted(source.parameters.size(), "parameter"), binary.parameters.size()));
  }
  const bool is_compiled = state.holds_its_logic();
  for (std::size_t index = 0; index < binary.parameters.size(); ++index) {
    const Parameter& told = binary.parameters[index];
    const Parameter& declared = source.parameters[index];
    const bool is_elsewhere = std::ranges::count(source.parameters, told.name, &Parameter::name) > 0;
    const bool is_misnamed =
        !told.name.empty() && told.name != declared.name && (is_elsewhere || (is_compiled && !is_signature));
    if (!is_misnamed && !contradicts(told, declared, is_compiled)) continue;
    refuse_source(source, fmt::format("it declares argument {} as {}, and the binary as {}", index,
                                      rules::declaration_of(declared), rules::declaration_of(told)));
  }
  // An accelerator's runtime may report a size for a kernel that requires none, or the other way round.
  const bool is_exact = !is_signature && (device == DeviceType::cpu || device == DeviceType::gpu);
  if (binary.required_local_size == source.required_local_size ||
      !(is_exact || (binary.required_local_size && source.required_local_size)))
    return;
  const auto size_in = [](const KernelFacts& facts) {
    return facts.required_local_size
               ? fmt::format("the work-group size {{{}}}", fmt::join(*facts.required_local_size, ", "))
               : "no work-group size";
  };
  refuse_source(source, fmt::format("it requires {}, and the binary {}", size_in(source), size_in(binary)));
}

/// A body that stores nothing is no kernel that anyone compiled, so it only stands in for the real one.
bool is_bare_signature(const KernelAnalysis& analysis) {
  return !analysis.sites.needs_one_launch &&
         std::ranges::none_of(analysis.parameters, &ParameterAccesses::writes);
}

/// Whether the text has a word with one of these beginnings.
bool mentions(const tree::Unit& unit, std::initializer_list<std::string_view> beginnings) {
  std::istringstream lines(unit.text);
  for (std::string line; std::getline(lines, line);) {
    // A directive may hold the name of a file.
    if (line.starts_with('#')) continue;
    std::ranges::replace_if(
        line, [](unsigned char c) { return std::isalnum(c) == 0 && c != '_'; }, ' ');
    std::istringstream words(line);
    for (std::string word; words >> word;) {
      if (std::ranges::any_of(beginnings, [&](std::string_view start) { return word.starts_with(start); }))
        return true;
    }
  }
  return false;
}

/// Says why the tree does not show all that the kernel does, or returns an empty string.
std::string what_is_hidden(const frontend::KernelSites& sites) {
  const tree::Unit& unit = *sites.unit;
  if (!unit.parse_error.empty()) return "clfit cannot read all of its source: " + unit.parse_error;
  if (mentions(unit, {"__ap_int", "ap_int", "ap_uint"}))
    return "its source has integers of arbitrary width, whose arithmetic clfit does not follow";
  for (const tree::Function* function : sites.functions) {
    for (const tree::Node* node : frontend::post_order(*function->body)) {
      if (node->kind != tree::Node::Kind::call || node->value == 0) continue;
      return fmt::format("it calls {}, which its source does not define ({})", node->name,
                         unit.where(node->location));
    }
  }
  return {};
}

}  // namespace

frontend::DeviceMacros offline_macros(const DeviceInfo& device, const std::string& extensions) {
  std::map<std::string, std::string> macros{{"__OPENCL_VERSION__", "120"}, {"__OPENCL_C_VERSION__", "120"},
                                            {"CL_VERSION_1_0", "100"},     {"CL_VERSION_1_1", "110"},
                                            {"CL_VERSION_1_2", "120"},     {"__ENDIAN_LITTLE__", "1"}};
  std::istringstream list(extensions);
  for (std::string name; list >> name;) macros[name] = "1";
  const std::string maker = lower_case(device.vendor + ' ' + device.platform);
  const auto is_by = [&](std::string_view name) { return maker.find(name) != std::string::npos; };
  if (is_by("xilinx")) macros["__xilinx__"] = "1";
  if (is_by("intel")) macros["INTELFPGA_CL"] = "1";
  if (is_by("intel") || is_by("altera")) macros["ALTERA_CL"] = "1";
  return [macros](const std::vector<std::string>& names) {
    std::vector<std::optional<std::string>> answers(names.size());
    for (std::size_t at = 0; at < names.size(); ++at) {
      if (const auto known = macros.find(names[at]); known != macros.end()) answers[at] = known->second;
    }
    return answers;
  };
}

bool asks_for_ids(const KernelFacts& kernel) {
  return kernel.adapts_to_dimensions || kernel.id_calls != std::array<std::string, 3>{};
}

bool takes_global_offset(const detail::KernelState& kernel) {
  return kernel.binary_hash != 0 &&
         std::ranges::none_of(
             kernel.analysis->sites.kernel->signatures, [&](const tree::Signature& signature) {
               return kernel.unit->text_of(signature.whole).find("uses_global_work_offset") !=
                      std::string_view::npos;
             });
}

std::vector<std::string> kernel_names_in(const tree::Unit& unit) {
  std::vector<std::string> names;
  for (const tree::Function& function : unit.functions) {
    if (function.is_kernel) names.push_back(function.name);
  }
  return names;
}

void adopt_source(detail::KernelState& state, const std::string& name, unsigned address_bits) {
  const tree::Unit& unit = *state.unit;
  const auto kernel = std::ranges::find_if(unit.functions, [&](const tree::Function& function) {
    return function.is_kernel && function.name == name;
  });
  if (kernel == unit.functions.end()) {
    if (!unit.parse_error.empty()) {
      refuse(
          FindingId::build_error,
          fmt::format("the signature of kernel \"{}\" cannot be read: {}", name, unit.parse_error),
          "correct that line; or give only the kernel's signature in OpenCL C, with a semicolon after it.");
    }
    const std::vector<std::string> names = kernel_names_in(unit);
    refuse_source({.name = name, .where = unit.file_names.front()},
                  names.empty() ? "it declares no kernel, as in kernel void name(...)"
                                : fmt::format("it has only {}", fmt::join(names, ", ")));
  }
  auto analysis = std::make_shared<KernelAnalysis>(state.unit, *kernel, address_bits);
  KernelFacts source = frontend::find_facts(analysis->sites);
  const bool is_signature = unit.parse_error.empty() && is_bare_signature(*analysis);
  check_belonging(state, source, is_signature);

  if (const auto& obstacle = analysis->sites.needs_one_launch)
    state.why_one_launch = fmt::format("the kernel {} ({})", obstacle->reason, obstacle->where);
  if (!unit.parse_error.empty() &&
      mentions(unit, {"read_channel_", "write_channel_", "read_pipe", "write_pipe"}))
    state.why_one_launch =
        "the kernel may use a channel or a pipe, and clfit cannot read it: " + unit.parse_error;
  state.why_unproved = what_is_hidden(analysis->sites);
  if (state.why_unproved.empty() && is_signature) state.why_unproved = "its source is only a signature";
  if (!source.required_local_size) source.required_local_size = state.facts.required_local_size;
  if (state.why_unproved.empty()) {
    source.name = state.facts.name;
    state.facts = std::move(source);
    state.analysis = std::move(analysis);
    return;
  }
  state.facts.required_local_size = source.required_local_size;
  for (std::size_t index = 0; index < source.parameters.size(); ++index) {
    const Parameter& declared = source.parameters[index];
    state.facts.parameters[index] = {declared.name,
                                     declared.kind,
                                     declared.space,
                                     declared.type,
                                     declared.is_const,
                                     Seen::maybe,
                                     declared.is_const ? Seen::no : Seen::maybe};
    if (declared.space == AddressSpace::local) state.facts.group_dependence = {"uses local memory"};
  }
}

}  // namespace clfit::launch
