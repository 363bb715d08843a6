#include "cli/commands/run_arguments.hpp"

#include <fmt/format.h>

#include <span>
#include <utility>

#include "clfit/files.hpp"
#include "cli/findings.hpp"

namespace clfit::cli {
namespace {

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
         fmt::format("give it after the position, as in {}.", example));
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

}  // namespace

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
    // The library knows an input of the wrong type by its parameter, and the user wants to know its file.
    Finding finding = error.finding();
    for (const ParameterFlags& given : sorted) {
      if (given.input && finding.id == FindingId::arg_type_mismatch &&
          finding.message.starts_with(given.description))
        finding.where = given.input->value;
    }
    throw Error(std::move(finding), error.stage());
  }
}

}  // namespace clfit::cli
