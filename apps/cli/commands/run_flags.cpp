#include "cli/commands/run_flags.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <charconv>

#include "base/error.hpp"
#include "base/text.hpp"
#include "launch/binary_facts.hpp"
#include "rules/arguments.hpp"

namespace clfit::cli {
namespace {

std::size_t find_parameter(const KernelFacts& kernel, std::string_view name, const std::string& option) {
  std::vector<std::string> declarations;
  for (std::size_t index = 0; index < kernel.parameters.size(); ++index) {
    if (kernel.parameters[index].name == name) return index;
    const Parameter& parameter = kernel.parameters[index];
    declarations.push_back(parameter.kind == ParameterKind::other ? parameter.name
                                                                  : rules::declaration_of(parameter));
  }
  for (std::size_t index = 0; index < kernel.parameters.size(); ++index) {
    if (name == std::to_string(index) || name == fmt::format("arg{}", index)) return index;
  }
  refuse(FindingId::arg_count_mismatch,
         fmt::format("{} names \"{}\", but kernel \"{}\" has no such parameter.", option, name, kernel.name),
         fmt::format("use a name, or a position from 0, of {}({}).", kernel.name,
                     fmt::join(declarations, ", ")));
}

void assign(std::vector<ParameterFlags>& sorted, const KernelFacts& kernel, const std::string& option,
            const std::string& text, std::optional<Assignment> ParameterFlags::*slot) {
  const std::size_t equals = text.find('=');
  const bool takes_window = slot == &ParameterFlags::input || slot == &ParameterFlags::output;
  if (equals == std::string::npos || equals + 1 == text.size() ||
      (!takes_window && text.find('[') < equals)) {
    refuse(FindingId::usage,
           fmt::format("{} {} is not of the form {}.", option, text,
                       takes_window ? "WINDOW=FILE" : "NAME=VALUE"),
           takes_window ? fmt::format("write, for instance, {} 'a[x]=a.npy', with the quotes.", option)
                        : "see clfit run --help.");
  }
  const Assignment assignment{std::string(trimmed(std::string_view(text).substr(0, equals))),
                              text.substr(equals + 1)};
  const std::string_view head = std::string_view(assignment.target).substr(0, assignment.target.find('['));
  const std::size_t colon = head.find(':');
  const std::size_t index = find_parameter(kernel, trimmed(head.substr(0, colon)), option);
  if (sorted[index].*slot) {
    refuse(FindingId::usage,
           fmt::format("{} is given twice for {}.", option, rules::describe_parameter(kernel, index)),
           "give it once.");
  }
  sorted[index].*slot = assignment;
  if (colon == std::string_view::npos) return;
  const std::string_view type_name = head.substr(colon + 1);
  sorted[index].type = launch::numeric_type_named(trimmed(type_name.substr(0, type_name.find('*'))));
  if (!sorted[index].type) {
    refuse(FindingId::usage, fmt::format("in {} {}, \"{}\" is not a type.", option, text, type_name),
           "use one such as int, ulong, float or float4.");
  }
}

bool takes_array(const Parameter& parameter) {
  return parameter.kind != ParameterKind::other && parameter.kind != ParameterKind::value &&
         parameter.space != AddressSpace::local;
}

std::string suggested_option(const Parameter& parameter) {
  if (parameter.kind == ParameterKind::other)
    return fmt::format("--in, --out, --set or --scratch for {}", parameter.name);
  if (parameter.kind == ParameterKind::value) return fmt::format("--set {}=VALUE", parameter.name);
  if (parameter.space == AddressSpace::local) return fmt::format("--scratch {}=BYTES", parameter.name);
  return fmt::format("--{} '{}[x]=FILE'", parameter.writes == Seen::yes ? "out" : "in", parameter.name);
}

}  // namespace

std::vector<ParameterFlags> sort_by_parameter(const RunFlags& flags, const KernelFacts& kernel) {
  std::vector<ParameterFlags> sorted(kernel.parameters.size());
  for (const std::string& text : flags.inputs) assign(sorted, kernel, "--in", text, &ParameterFlags::input);
  for (const std::string& text : flags.outputs)
    assign(sorted, kernel, "--out", text, &ParameterFlags::output);
  for (const std::string& text : flags.shapes)
    assign(sorted, kernel, "--shape", text, &ParameterFlags::shape);
  for (const std::string& text : flags.values) assign(sorted, kernel, "--set", text, &ParameterFlags::value);
  for (const std::string& text : flags.scratches)
    assign(sorted, kernel, "--scratch", text, &ParameterFlags::scratch);
  for (const std::string& text : flags.merges)
    assign(sorted, kernel, "--merge", text, &ParameterFlags::merge);

  std::vector<std::string> missing;
  std::vector<std::string> options;
  bool lacks_array = false;
  for (std::size_t index = 0; index < sorted.size(); ++index) {
    const ParameterFlags& given = sorted[index];
    const bool is_array = given.input || given.output;
    const int role_count = (is_array ? 1 : 0) + (given.value ? 1 : 0) + (given.scratch ? 1 : 0);
    const std::string what = rules::describe_parameter(kernel, index);
    if (role_count == 0) {
      missing.push_back('"' + kernel.parameters[index].name + '"');
      options.push_back(suggested_option(kernel.parameters[index]));
      lacks_array = lacks_array || takes_array(kernel.parameters[index]);
    } else if (role_count > 1) {
      refuse(FindingId::usage, what + " is given more than one of an array, a value and local memory.",
             fmt::format("use {} alone.", suggested_option(kernel.parameters[index])));
    } else if (given.shape && !is_array) {
      refuse(FindingId::usage, fmt::format("--shape names {}, which is not given an array.", what),
             "leave it out.");
    } else if (given.merge && !given.output) {
      refuse(FindingId::usage, fmt::format("--merge names {}, which is not an output.", what),
             "add --out for it.");
    }
  }
  if (missing.empty()) return sorted;
  refuse(FindingId::arg_count_mismatch,
         fmt::format("kernel \"{}\" takes {}, but is given {}: nothing for {}.", kernel.name,
                     counted(sorted.size(), "argument"), sorted.size() - missing.size(),
                     fmt::join(missing, ", ")),
         fmt::format("add {}.{}", fmt::join(options, ", "),
                     lacks_array
                         ? " In place of [x], say what work-item x touches; leave it out for a whole array."
                         : ""));
}

std::vector<std::string> split_list(std::string_view text) {
  text = trimmed(text);
  if (text.size() >= 2 && text.front() == '(' && text.back() == ')') text = text.substr(1, text.size() - 2);
  std::vector<std::string> parts;
  while (!trimmed(text).empty()) {
    const std::size_t comma = text.find(',');
    parts.emplace_back(trimmed(text.substr(0, comma)));
    text.remove_prefix(comma == std::string_view::npos ? text.size() : comma + 1);
  }
  return parts;
}

std::vector<std::size_t> parse_sizes(const std::string& text, const std::string& option) {
  std::vector<std::size_t> sizes;
  for (const std::string& part : split_list(text)) {
    const auto [end, error] = std::from_chars(part.data(), part.data() + part.size(), sizes.emplace_back());
    if (error == std::errc() && end == part.data() + part.size()) continue;
    refuse(
        FindingId::usage,
        fmt::format("{} is \"{}\", but \"{}\" is not a whole number from 0 to 2^64 - 1.", option, text, part),
        "give numbers between commas, such as 640,480.");
  }
  return sizes;
}

}  // namespace clfit::cli
