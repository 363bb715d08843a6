#include "cli/commands/run_flags.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <charconv>
#include <sstream>

#include "cli/findings.hpp"
#include "cli/print_result.hpp"

namespace clfit::cli {
namespace {

std::string without_blanks(std::string text) {
  constexpr const char* blanks = " \t\r\n";
  text.erase(text.find_last_not_of(blanks) + 1);
  return text.erase(0, text.find_first_not_of(blanks));
}

void assign(std::vector<ParameterFlags>& sorted, const Kernel& kernel, const std::string& option,
            const std::string& text, std::optional<Assignment> ParameterFlags::*slot) {
  const std::size_t equals = text.find('=');
  const bool takes_window = slot == &ParameterFlags::input || slot == &ParameterFlags::output;
  if (equals == std::string::npos || equals + 1 == text.size() ||
      (!takes_window && text.find('[') < equals)) {
    reject(FindingId::usage,
           fmt::format("{} {} is not of the form {}.", option, text,
                       takes_window ? "WINDOW=FILE" : "NAME=VALUE"),
           takes_window ? fmt::format("write, for instance, {} 'a[x]=a.npy', with the quotes.", option)
                        : "see clfit run --help.");
  }
  const std::string target = without_blanks(text.substr(0, equals));
  const std::size_t bracket = std::min(target.find('['), target.size());
  if (bracket < target.size() && (!target.ends_with(']') || target.size() - bracket < 3)) {
    reject(FindingId::bad_window,
           fmt::format("the window {} is not a name with subscripts in one pair of brackets.", target),
           "write it like a[y, x], or leave the brackets out for a whole array.");
  }
  const std::string head = target.substr(0, bracket);
  const std::size_t colon = head.find(':');
  ParameterFlags& given = sorted[kernel.position_of(without_blanks(head.substr(0, colon)))];
  if (given.*slot)
    reject(FindingId::usage, fmt::format("{} is given twice for {}.", option, given.description),
           "give it once.");
  given.*slot = {bracket < target.size() ? target.substr(bracket + 1, target.size() - bracket - 2) : "",
                 text.substr(equals + 1)};
  if (colon == std::string::npos) return;
  const std::string type_name = head.substr(colon + 1);
  given.type = numeric_type_named(without_blanks(type_name.substr(0, type_name.find('*'))));
  if (!given.type) {
    reject(FindingId::usage, fmt::format("in {} {}, \"{}\" is not a type.", option, text, type_name),
           "use one such as int, ulong, float or float4.");
  }
}

std::string suggested_option(const KernelParameter& parameter) {
  using Kind = KernelParameter::Kind;
  if (parameter.kind == Kind::unknown)
    return fmt::format("--in, --out, --set or --scratch for {}", parameter.name);
  if (parameter.kind == Kind::value) return fmt::format("--set {}=VALUE", parameter.name);
  if (parameter.kind == Kind::local_memory) return fmt::format("--scratch {}=BYTES", parameter.name);
  return fmt::format("--{} '{}[x]=FILE'", parameter.is_written ? "out" : "in", parameter.name);
}

}  // namespace

std::vector<ParameterFlags> sort_by_parameter(const RunFlags& flags, const Kernel& kernel) {
  std::vector<ParameterFlags> sorted;
  for (const KernelParameter& parameter : kernel.parameters()) {
    sorted.push_back({parameter, fmt::format("argument {} (\"{}\") of kernel \"{}\"", sorted.size(),
                                             parameter.name, kernel.name())});
  }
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
  for (const ParameterFlags& given : sorted) {
    const bool is_array = given.input || given.output;
    const int role_count = (is_array ? 1 : 0) + (given.value ? 1 : 0) + (given.scratch ? 1 : 0);
    const std::string& what = given.description;
    if (role_count == 0) {
      missing.push_back('"' + given.parameter.name + '"');
      options.push_back(suggested_option(given.parameter));
      lacks_array = lacks_array || given.parameter.kind == KernelParameter::Kind::array;
    } else if (role_count > 1) {
      reject(FindingId::usage, what + " is given more than one of an array, a value and local memory.",
             fmt::format("use {} alone.", suggested_option(given.parameter)));
    } else if (given.shape && !is_array) {
      reject(FindingId::usage, fmt::format("--shape names {}, which is not given an array.", what),
             "leave it out.");
    } else if (given.merge && !given.output) {
      reject(FindingId::usage, fmt::format("--merge names {}, which is not an output.", what),
             "add --out for it.");
    }
  }
  if (missing.empty()) return sorted;
  reject(FindingId::arg_count_mismatch,
         fmt::format("kernel \"{}\" takes {}, but is given {}: nothing for {}.", kernel.name(),
                     count_of(sorted.size(), "argument"), sorted.size() - missing.size(),
                     fmt::join(missing, ", ")),
         fmt::format("add {}.{}", fmt::join(options, ", "),
                     lacks_array
                         ? " In place of [x], say what work-item x touches; leave it out for a whole array."
                         : ""));
}

std::vector<std::size_t> parse_sizes(const std::string& text, const std::string& option) {
  std::vector<std::size_t> sizes;
  std::string list = without_blanks(text);
  if (list.starts_with('(') && list.ends_with(')')) list = without_blanks(list.substr(1, list.size() - 2));
  std::istringstream parts(list);
  for (std::string part; std::getline(parts, part, ',');) {
    part = without_blanks(part);
    const auto [end, error] = std::from_chars(part.data(), part.data() + part.size(), sizes.emplace_back());
    if (error == std::errc() && end == part.data() + part.size()) continue;
    reject(
        FindingId::usage,
        fmt::format("{} is \"{}\", but \"{}\" is not a whole number from 0 to 2^64 - 1.", option, text, part),
        "give numbers between commas, such as 640,480.");
  }
  return sizes;
}

}  // namespace clfit::cli
