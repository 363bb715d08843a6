#include "cli/run/flags.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <CLI/CLI.hpp>

#include <algorithm>
#include <array>
#include <charconv>
#include <sstream>

#include "cli/printing.hpp"

namespace clfit::cli {
namespace {

struct ArgumentOption {
  const char* name;
  std::optional<Assignment> ParameterFlags::*slot;
  const char* form;
  const char* help;
};

constexpr std::array<ArgumentOption, 8> argument_options{{
    {"--in", &ParameterFlags::input, "NAME=FILE",
     "An array to read; a binary without --source needs its window, as in 'src[y-2:y+3]=src.npy'"},
    {"--out", &ParameterFlags::output, "NAME=FILE", "An array to write; it starts as zeros, or as its --in"},
    {"--shape", &ParameterFlags::shape, "NAME=D0,D1,...", "An output's shape, or another shape for an input"},
    {"--set", &ParameterFlags::value, "NAME=VALUE",
     "A number, a vector's lanes, a struct's .npy, count(x) or start(x)"},
    {"--scratch", &ParameterFlags::scratch, "NAME=BYTES", "The size of a local parameter"},
    {"--merge", &ParameterFlags::merge, "NAME=add|min|max",
     "How the devices' copies of an output that the kernel accumulates into are combined"},
    {"--table", &ParameterFlags::table, "NAME=FORM[,UNIT][,of=ARRAY]",
     "Where the strips lie: bases, begins, ends, lengths, bases_and_lengths, begins_and_ends or total; in "
     "elements, records or bytes"},
    {"--part", &ParameterFlags::part, "NAME=PART[,...]",
     "Of the matrix: values, columns, rows, local_rows, row_lengths, row_offsets or local_row_offsets; "
     "several are a struct's fields"},
}};

void assign(std::vector<ParameterFlags>& sorted, const Kernel& kernel, const std::string& option,
            const std::string& text, std::optional<Assignment> ParameterFlags::*slot) {
  const std::size_t equals = text.find('=');
  const bool takes_window = slot == &ParameterFlags::input || slot == &ParameterFlags::output;
  if (equals == std::string::npos || equals + 1 == text.size() ||
      (!takes_window && text.find('[') < equals)) {
    reject(
        FindingId::usage,
        fmt::format("{} {} is not of the form {}.", option, text, takes_window ? "NAME=FILE" : "NAME=VALUE"),
        takes_window
            ? fmt::format(
                  "write, for instance, {0} a=a.npy; or with a window {0} 'a[x]=a.npy', with the quotes.",
                  option)
            : "see clfit run --help.");
  }
  const std::string target = trimmed(text.substr(0, equals));
  const std::size_t bracket = std::min(target.find('['), target.size());
  if (bracket < target.size() && (!target.ends_with(']') || target.size() - bracket < 3)) {
    reject(FindingId::bad_window,
           fmt::format("the window {} is not a name with subscripts in one pair of brackets.", target),
           "write it like a[y, x], or leave the brackets out for a whole array.");
  }
  const std::string head = target.substr(0, bracket);
  const std::size_t colon = head.find(':');
  ParameterFlags& given = sorted[kernel.position_of(trimmed(head.substr(0, colon)))];
  if (given.*slot)
    reject(FindingId::usage, fmt::format("{} is given twice for {}.", option, given.description),
           "give it once.");
  given.*slot = {bracket < target.size() ? target.substr(bracket + 1, target.size() - bracket - 2) : "",
                 text.substr(equals + 1)};
  if (colon == std::string::npos) return;
  const std::string type_name = head.substr(colon + 1);
  given.type = numeric_type_named(trimmed(type_name.substr(0, type_name.find('*'))));
  if (!given.type) {
    reject(FindingId::usage, fmt::format("in {} {}, \"{}\" is not a type.", option, text, type_name),
           "use one such as int, ulong, float or float4.");
  }
}

std::string suggested_option(const KernelParameter& parameter, const ArgumentFlags& flags) {
  using Kind = KernelParameter::Kind;
  if (parameter.kind == Kind::unknown)
    return fmt::format("--in, --out, --set or --scratch for {}", parameter.name);
  if (parameter.kind == Kind::value) return fmt::format("--set {}=VALUE", parameter.name);
  if (parameter.kind == Kind::local_memory) return fmt::format("--scratch {}=BYTES", parameter.name);
  if (!flags.strips.empty() && parameter.is_written) return fmt::format("--out {}=FILE", parameter.name);
  if (!flags.strips.empty()) return fmt::format("an array or a table for {}", parameter.name);
  return fmt::format("--{} '{}[x]=FILE'", parameter.is_written ? "out" : "in", parameter.name);
}

std::string advice_on_arrays(const ArgumentFlags& flags) {
  if (flags.strips.empty())
    return " In place of [x], say what work-item x touches; leave it out for a whole array.";
  return flags.matrix_path.empty()
             ? " For instance: --in 'a[strips]=a.npy' --table base=bases --out 'b[strips]=b.npy'."
             : " For instance: --part val=values --part col=columns --part row=rows --table base=bases --in "
               "'x[columns]=x.npy' --out 'y[rows]=y.npy'.";
}

}  // namespace

void add_argument_flags(CLI::App& command, ArgumentFlags& flags) {
  const std::string group = "Arguments, by a parameter's name or as POSITION[:TYPE]";
  for (const ArgumentOption& option : argument_options)
    add_option(command, option.name, option.form, flags.assignments[option.name], option.help)->group(group);
  const std::string strips_group = "Strips, for logic with many channels";
  CLI::Option* strips = add_option(command, "--strips", "N|FILE", flags.strips,
                                   "Cut the matrix, or the arrays with the window [strips], into N strips; "
                                   "or those at a file's N + 1 offsets")
                            ->group(strips_group);
  add_option(command, "--matrix", "FILE", flags.matrix_path,
             "A sparse matrix for --part; give x the window [columns], and y the window [rows]")
      ->group(strips_group)
      ->needs(strips);
}

std::vector<std::size_t> parse_sizes(const std::string& text, const std::string& option) {
  std::vector<std::size_t> sizes;
  std::string list = trimmed(text);
  if (list.starts_with('(') && list.ends_with(')')) list = trimmed(list.substr(1, list.size() - 2));
  std::istringstream parts(list);
  for (std::string part; std::getline(parts, part, ',');) {
    part = trimmed(part);
    const auto [end, error] = std::from_chars(part.data(), part.data() + part.size(), sizes.emplace_back());
    if (error == std::errc() && end == part.data() + part.size()) continue;
    reject(
        FindingId::usage,
        fmt::format("{} is \"{}\", but \"{}\" is not a whole number from 0 to 2^64 - 1.", option, text, part),
        "give numbers between commas, such as 640,480.");
  }
  return sizes;
}

std::vector<ParameterFlags> sort_by_parameter(const ArgumentFlags& flags, const Kernel& kernel) {
  std::vector<ParameterFlags> sorted;
  for (const KernelParameter& parameter : kernel.parameters()) {
    sorted.push_back({parameter, fmt::format("argument {} (\"{}\") of kernel \"{}\"", sorted.size(),
                                             parameter.name, kernel.name())});
  }
  for (const ArgumentOption& option : argument_options) {
    for (const std::string& text : flags.assignments.at(option.name))
      assign(sorted, kernel, option.name, text, option.slot);
  }

  std::vector<std::string> missing;
  std::vector<std::string> options;
  bool lacks_array = false;
  for (const ParameterFlags& given : sorted) {
    const bool is_array = given.input || given.output;
    const int role_count = (is_array ? 1 : 0) + (given.value ? 1 : 0) + (given.scratch ? 1 : 0) +
                           (given.table ? 1 : 0) + (given.part ? 1 : 0);
    const std::string& what = given.description;
    if (role_count == 0) {
      missing.push_back('"' + given.parameter.name + '"');
      options.push_back(suggested_option(given.parameter, flags));
      lacks_array = lacks_array || given.parameter.kind == KernelParameter::Kind::array;
    } else if (role_count > 1) {
      reject(FindingId::usage,
             what + " is given more than one of an array, a value, local memory, a table and a part.",
             fmt::format("use {} alone.", suggested_option(given.parameter, flags)));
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
         fmt::format("add {}.{}", fmt::join(options, ", "), lacks_array ? advice_on_arrays(flags) : ""));
}

}  // namespace clfit::cli
