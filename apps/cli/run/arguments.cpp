#include "cli/run/arguments.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <optional>
#include <utility>

#include "clfit/files.hpp"
#include "cli/printing.hpp"
#include "cli/run/strips.hpp"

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

ConstArrayView read_input(const ParameterFlags& given) {
  // Text has no element type of its own, so it is read as the parameter's.
  FileArray array =
      read_array(given.input->value, {.text_kind = given.known_type().kind, .may_be_vector = true});
  if (array.may_be_vector) array.shape = {array.element_count()};
  return in_row_major(array);
}

std::vector<std::size_t> shape_of(const ParameterFlags& given) {
  return given.shape ? parse_sizes(given.shape->value, "--shape") : std::vector<std::size_t>();
}

/// The length of the first array that has the window [strips] and tells its shape.
std::optional<std::size_t> count_records(const std::vector<ParameterFlags>& sorted,
                                         const std::vector<ConstArrayView>& inputs) {
  for (std::size_t position = 0; position < sorted.size(); ++position) {
    const ParameterFlags& given = sorted[position];
    const std::vector<std::size_t> shape = given.shape ? shape_of(given) : inputs[position].shape;
    if (is_cut_into_strips(given) && !shape.empty()) return shape.front();
  }
  return std::nullopt;
}

Argument output_argument(const ParameterFlags& given, std::size_t position, const RunStrips& strips,
                         OutputFiles& outputs) {
  const std::string& path = given.output->value;
  if (!given.input)
    require_type(given, fmt::format("--out '{}:float[{}]={}'", position,
                                    given.output->window.empty() ? "x" : given.output->window, path));
  const MakeArray add_file = [&outputs, path](const ConstArrayView& wanted) {
    return wanted.data != nullptr ? outputs.add(path, wanted) : outputs.add(path, wanted.type, wanted.shape);
  };
  const Argument output =
      strips.with_window(given.output->window, [&](const auto& window) { return out(add_file, window); });
  return given.merge ? output.merged(parse_merge(given)) : output;
}

Launch bind_naming_files(const Kernel& kernel, const Range& range, const std::vector<Argument>& arguments,
                         const std::vector<ParameterFlags>& sorted) {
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

}  // namespace

BoundArguments bind_flags(const Kernel& kernel, const Range& range, const ArgumentFlags& flags,
                          const JobFlags& job, OutputFiles& outputs) {
  const std::vector<ParameterFlags> sorted = sort_by_parameter(flags, kernel);
  // An output may replace an input array, but never the matrix.
  if (!flags.matrix_path.empty()) protect_input(flags.matrix_path);
  std::vector<std::string> output_paths;
  for (const ParameterFlags& given : sorted) {
    if (given.output) output_paths.push_back(given.output->value);
  }
  check_outputs(job, output_paths);
  RunStrips strips(flags, sorted);
  std::vector<ConstArrayView> inputs;
  inputs.reserve(sorted.size());
  for (const ParameterFlags& given : sorted)
    inputs.push_back(given.input ? read_input(given) : ConstArrayView());
  strips.read_files(count_records(sorted, inputs));

  std::vector<Argument> arguments;
  double input_bytes = 0;
  for (std::size_t position = 0; position < sorted.size(); ++position) {
    const ParameterFlags& given = sorted[position];
    const auto add = [&](Argument argument) {
      if (given.type && !given.scratch && !given.part) argument = argument.typed(*given.type);
      if (given.shape) argument = argument.shaped(shape_of(given));
      arguments.push_back(argument.named(std::to_string(position)));
    };
    if (given.scratch) add(local_memory(parse_bytes(given.scratch->value, "--scratch")));
    if (given.value) add(value_argument(given, position));
    if (given.table || given.part) add(strips.argument_for(position));
    if (given.input) {
      input_bytes += static_cast<double>(inputs[position].size_bytes());
      add(strips.with_window(given.input->window,
                             [&](const auto& window) { return in(inputs[position], window); }));
    }
    if (given.output) add(output_argument(given, position, strips, outputs));
  }
  const Launch launch = bind_naming_files(kernel, range, arguments, sorted);
  if (const CsrArrays* matrix = strips.matrix()) {
    const std::size_t nonzeros = matrix->values.element_count();
    return {launch,
            fmt::format("{} of a {} x {} matrix with {}", count_of(strips.count(), "strip"), matrix->rows,
                        matrix->columns, count_of(nonzeros, "nonzero")),
            static_cast<double>(nonzeros), "nnz"};
  }
  if (strips.count() > 0) return {launch, count_of(strips.count(), "strip"), input_bytes, "B"};
  if (range.global.empty()) return {launch, "its arrays", input_bytes, "B"};
  double item_count = 1;
  for (const std::size_t items : range.global) item_count *= static_cast<double>(items);
  return {launch, fmt::format("{} work-items", fmt::join(range.global, " x ")), item_count, "items"};
}

}  // namespace clfit::cli
