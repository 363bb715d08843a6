#include <fmt/format.h>
#include <fmt/ranges.h>
#include <CLI/CLI.hpp>

#include <algorithm>
#include <array>
#include <charconv>
#include <map>
#include <memory>
#include <optional>
#include <sstream>
#include <utility>

#include "clfit/files.hpp"
#include "clfit/kernel.hpp"
#include "cli/commands/commands.hpp"
#include "cli/job/runner.hpp"
#include "cli/printing.hpp"

namespace clfit::cli {
namespace {

struct RunFlags {
  std::string path;
  std::string source;
  std::string kernel;
  std::string global;
  std::string local;
  std::string offset;
  KernelOptions options;
  /// The texts given to each of the `argument_options`, by its name.
  std::map<std::string, std::vector<std::string>> assignments;
  std::optional<bool> is_task;
  bool binary = false;
  bool verify = false;
  JobFlags job;
};

/// What one option's "NAME[WINDOW]=VALUE" says of its parameter.
struct Assignment {
  std::string window;  ///< It is empty for a whole array.
  std::string value;
};

struct ParameterFlags {
  KernelParameter parameter;
  std::string description;  ///< It names the parameter in a message.
  std::optional<Assignment> input;
  std::optional<Assignment> output;
  std::optional<Assignment> shape;
  std::optional<Assignment> value;
  std::optional<Assignment> scratch;
  std::optional<Assignment> merge;
  std::optional<ElementType> type;  ///< It is given as "POSITION:TYPE".

  [[nodiscard]] const ElementType& known_type() const { return type ? *type : parameter.type; }
};

struct ArgumentOption {
  const char* name;
  std::optional<Assignment> ParameterFlags::*slot;
  const char* form;
  const char* help;
};

constexpr std::array<ArgumentOption, 6> argument_options{{
    {"--in", &ParameterFlags::input, "NAME=FILE",
     "An array to read; a binary also needs its window, as in 'src[y-2:y+3]=src.npy'"},
    {"--out", &ParameterFlags::output, "NAME=FILE", "An array to write; it starts as zeros, or as its --in"},
    {"--shape", &ParameterFlags::shape, "NAME=D0,D1,...", "An output's shape, or another shape for an input"},
    {"--set", &ParameterFlags::value, "NAME=VALUE",
     "A number, a vector's lanes, a struct's .npy, count(x) or start(x)"},
    {"--scratch", &ParameterFlags::scratch, "NAME=BYTES", "The size of a local parameter"},
    {"--merge", &ParameterFlags::merge, "NAME=add|min|max",
     "How the devices' copies of an output that the kernel accumulates into are combined"},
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

std::string suggested_option(const KernelParameter& parameter) {
  using Kind = KernelParameter::Kind;
  if (parameter.kind == Kind::unknown)
    return fmt::format("--in, --out, --set or --scratch for {}", parameter.name);
  if (parameter.kind == Kind::value) return fmt::format("--set {}=VALUE", parameter.name);
  if (parameter.kind == Kind::local_memory) return fmt::format("--scratch {}=BYTES", parameter.name);
  return fmt::format("--{} '{}[x]=FILE'", parameter.is_written ? "out" : "in", parameter.name);
}

/// Reads "640,480"; an empty text gives no sizes. `option` names it in the refusal.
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

/// Returns an entry for each parameter. Refuses names that the kernel lacks, and parameters given nothing or
/// too much.
std::vector<ParameterFlags> sort_by_parameter(const RunFlags& flags, const Kernel& kernel) {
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

Merge parse_merge(const ParameterFlags& given) {
  for (const auto& [name, operation] :
       {std::pair{"add", Merge::add}, {"min", Merge::min}, {"max", Merge::max}}) {
    if (given.merge->value == name) return operation;
  }
  reject(FindingId::usage,
         fmt::format("{} is to be merged by \"{}\".", given.description, given.merge->value),
         "choose add, min or max.");
}

/// Rejects a parameter whose type is needed, if neither the kernel nor the command line tells it.
void require_type(const ParameterFlags& given, const std::string& example) {
  const TypeKind kind = given.known_type().kind;
  if (kind != TypeKind::opaque && kind != TypeKind::pointer) return;
  reject(FindingId::arg_type_mismatch, fmt::format("the type of {} is not known.", given.description),
         fmt::format("add --source with the kernel's source or signature; or give the type after the "
                     "position, as in {}.",
                     example));
}

Argument value_argument(const ParameterFlags& given, std::size_t position) {
  const std::string& text = given.value->value;
  const KernelParameter::Kind kind = given.parameter.kind;
  // The library says best what is wrong with a value for an array.
  if (kind != KernelParameter::Kind::value && kind != KernelParameter::Kind::unknown)
    return value_from_text(text);
  require_type(given, fmt::format("--set {}:int={}", position, text));
  if (given.known_type().kind != TypeKind::record) return value_from_text(text);
  const FileArray record = read_array(text);
  if (record.element_count() != 1) {
    reject(FindingId::shape_mismatch,
           fmt::format("{} is one struct, but {} has shape {}.", given.description, text,
                       format_shape(record.shape)),
           "save a structured array of one element.");
  }
  return value_from_bytes({static_cast<const std::byte*>(record.data), record.size_bytes()}, record.type);
}

Argument input_argument(const ParameterFlags& given) {
  // Text has no element type of its own, so it is read as the parameter's.
  FileArray array =
      read_array(given.input->value, {.text_kind = given.known_type().kind, .may_be_vector = true});
  if (array.may_be_vector) array.shape = {array.element_count()};
  return in(in_row_major(array), given.input->window);
}

Argument output_argument(const ParameterFlags& given, std::size_t position, OutputFiles& outputs) {
  const std::string& path = given.output->value;
  if (!given.input) require_type(given, fmt::format("--out '{}:float[x]={}'", position, path));
  const MakeArray add_file = [&outputs, path](const ConstArrayView& wanted) {
    return wanted.data != nullptr ? outputs.add(path, wanted) : outputs.add(path, wanted.type, wanted.shape);
  };
  const Argument output = out(add_file, given.output->window);
  return given.merge ? output.merged(parse_merge(given)) : output;
}

/// Reads the input files and binds the launch. Its outputs are added to `outputs`, and take no disk space
/// yet.
Launch bind_flags(const Kernel& kernel, const Range& range, const RunFlags& flags, OutputFiles& outputs) {
  const std::vector<ParameterFlags> sorted = sort_by_parameter(flags, kernel);
  std::vector<std::string> output_paths;
  for (const ParameterFlags& given : sorted) {
    if (given.output) output_paths.push_back(given.output->value);
  }
  check_outputs(flags.job, output_paths);
  std::vector<Argument> arguments;
  for (std::size_t position = 0; position < sorted.size(); ++position) {
    const ParameterFlags& given = sorted[position];
    const auto add = [&](Argument argument) {
      if (given.type && !given.scratch) argument = argument.typed(*given.type);
      if (given.shape) argument = argument.shaped(parse_sizes(given.shape->value, "--shape"));
      arguments.push_back(argument.named(std::to_string(position)));
    };
    if (given.scratch) add(local_memory(parse_bytes(given.scratch->value, "--scratch")));
    if (given.value) add(value_argument(given, position));
    if (given.input) add(input_argument(given));
    if (given.output) add(output_argument(given, position, outputs));
  }
  try {
    return kernel.bind(range, arguments);
  } catch (const Error& error) {
    // The library knows an input of the wrong type by its position, and the user wants to know its file.
    Finding finding = error.finding();
    if (finding.id == FindingId::arg_type_mismatch && finding.argument && sorted[*finding.argument].input)
      finding.where = sorted[*finding.argument].input->value;
    throw Error(std::move(finding), error.stage());
  }
}

void run_kernel_file(const RunFlags& flags) {
  const Range range{parse_sizes(flags.global, "--global"), parse_sizes(flags.local, "--local"),
                    parse_sizes(flags.offset, "--offset"), flags.is_task};
  std::optional<KernelSource> source;
  if (!flags.source.empty()) source = {.path = flags.source, .options = flags.options};
  const KernelOptions& options = flags.options;
  if (flags.binary && !source &&
      !(options.defines.empty() && options.include_folders.empty() && options.compiler_flags.empty())) {
    reject(FindingId::usage, "-D, -I and --compiler-flags cannot change a binary, which is compiled already.",
           "leave them out, or add --source with the file that it was compiled from.");
  }
  JobRunner runner(flags.job);
  const Kernel kernel = flags.binary
                            ? Kernel::from_binary_file(runner.engine(), flags.path, flags.kernel, source)
                            : Kernel::from_file(runner.engine(), flags.path, flags.kernel, flags.options);
  const Launch launch = bind_flags(kernel, range, flags, runner.outputs());
  runner.warn(launch.warnings());
  double item_count = 1;
  for (const std::size_t items : range.global) item_count *= static_cast<double>(items);
  runner.run({flags.verify ? launch.verifying_job() : launch.job(),
              fmt::format("{} over {} work-items{}", kernel.name(), fmt::join(range.global, " x "),
                          flags.verify ? ", windows verified," : ""),
              item_count, "items"});
}

}  // namespace

void add_run_command(CLI::App& app) {
  CLI::App* command = app.add_subcommand("run", "Run an unmodified kernel over data of any size");
  command->footer(
      "Example, in which work-item x reads elements x-1 to x+1 of a, and writes element x of b:\n"
      "  clfit run k.cl --global 1000000 --in 'a[x-1:x+2]=a.npy' --out 'b[x]=b.npy' --set n=1000000");
  const auto flags = std::make_shared<RunFlags>();
  add_option(*command, "FILE", "FILE", flags->path, "OpenCL C source, or with --binary a program binary")
      ->required();
  add_option(*command, "--kernel", "NAME", flags->kernel, "Needed if the file has several");
  add_option(*command, "--global", "X[,Y[,Z]]", flags->global, "Work-items in each dimension")->required();
  add_option(*command, "--local", "X[,Y[,Z]]", flags->local,
             "Work-items in a group; needed if the kernel depends on that");
  add_option(*command, "--offset", "X[,Y[,Z]]", flags->offset, "The first id in each dimension");
  CLI::Option* binary =
      command->add_flag("--binary", flags->binary, "FILE is a program binary, which runs rebased");
  add_option(*command, "--source", "FILE", flags->source,
             "The binary's OpenCL C, so that it needs no types or windows; or its signature, for the types")
      ->needs(binary);
  add_option(*command, "-D", "NAME[=VALUE]", flags->options.defines, "Define a macro");
  add_option(*command, "-I", "DIR", flags->options.include_folders, "Look there for included files");
  add_option(*command, "--compiler-flags", "TEXT", flags->options.compiler_flags,
             "Further options of clBuildProgram");
  command->add_flag("--rebase", flags->options.rebase,
                    "Run each slice as a problem of its own, with ids from zero");
  CLI::Option* task = command->add_flag_callback(
      "--task", [flags] { flags->is_task = true; },
      "The kernel is an HLS task: start it once for each slice");
  command
      ->add_flag_callback(
          "--no-task", [flags] { flags->is_task = false; }, "Start a binary's kernel for each id")
      ->excludes(task);
  command->add_flag("--verify", flags->verify,
                    "Look for declared windows that are too narrow; several times slower");
  const std::string group = "Arguments, by a parameter's name or as POSITION[:TYPE]";
  for (const ArgumentOption& option : argument_options)
    add_option(*command, option.name, option.form, flags->assignments[option.name], option.help)
        ->group(group);
  add_job_flags(*command, flags->job);
  command->callback([flags] {
    try {
      run_kernel_file(*flags);
    } catch (const Error& error) {
      const Finding& finding = error.finding();
      const bool is_stray_access =
          finding.id == FindingId::window_too_narrow || finding.id == FindingId::buffer_overrun;
      if (!flags->verify || !is_stray_access) throw;
      print_finding(finding);
      throw CLI::RuntimeError(check_found_error);
    }
  });
}

}  // namespace clfit::cli
