#include "cli/commands/run_arguments.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/bytes.hpp"
#include "base/element_type.hpp"
#include "base/error.hpp"
#include "base/text.hpp"
#include "cli/commands/run_values.hpp"
#include "cli/job.hpp"
#include "io/convert.hpp"
#include "io/read.hpp"
#include "launch/arguments/array_shape.hpp"
#include "model/index.hpp"
#include "rules/arguments.hpp"
#include "rules/slicing.hpp"

namespace clfit::cli {
namespace {

using detail::ArgumentData;

void name_constant(launch::WindowNames& names, const std::string& name,
                   const std::optional<launch::Number>& number) {
  if (!number || std::holds_alternative<double>(*number)) return;
  if (const auto* large = std::get_if<std::uint64_t>(&*number); large != nullptr && *large > INT64_MAX)
    return;
  names.constants[name] = std::visit([](auto value) { return static_cast<std::int64_t>(value); }, *number);
}

Merge parse_merge(const std::string& text, const std::string& what) {
  for (const auto& [name, operation] :
       {std::pair{"add", Merge::add}, {"min", Merge::min}, {"max", Merge::max}}) {
    if (text == name) return operation;
  }
  refuse(FindingId::usage, fmt::format("{} is to be merged by \"{}\".", what, text),
         "choose add, min or max.");
}

bool is_made_of_plain_ids(std::span<const Subscript> window) {
  return std::all_of(window.begin(), window.end(), [](const Subscript& axis) {
    return (!axis.begin && !axis.end) ||
           (axis.begin && axis.end && axis.begin->constant() == 0 && axis.end->constant() == 1);
  });
}

}  // namespace

RunArguments::RunArguments(const RunFlags& flags, detail::KernelState& kernel, const Range& range)
    : kernel_(kernel) {
  for (const std::string& define : flags.defines) {
    const std::size_t equals = define.find('=');
    if (equals != std::string::npos)
      name_constant(names_, define.substr(0, equals), parse_macro_number(define.substr(equals + 1)));
  }
  std::vector<std::string> output_paths;
  for (ParameterFlags& given : sort_by_parameter(flags, kernel.facts)) {
    if (given.output) output_paths.push_back(given.output->value);
    slots_.push_back({std::move(given)});
  }
  check_outputs(flags.job, output_paths);
  // Windows may name values and inputs, so those come first.
  for (std::size_t index = 0; index < slots_.size(); ++index) {
    Slot& slot = slots_[index];
    if (slot.flags.scratch)
      slot.argument = local_memory(parse_bytes(slot.flags.scratch->value, "--scratch")).data();
    if (slot.flags.value) read_value(index);
    if (slot.flags.input) read_input(index);
  }
  for (std::size_t index = 0; index < slots_.size(); ++index) {
    if (slots_[index].flags.input || slots_[index].flags.output) describe_array(index, range);
  }
}

ElementType RunArguments::type_of(std::size_t index) const {
  if (slots_[index].flags.type) return *slots_[index].flags.type;
  ElementType type = kernel_.device_type(index);
  if (type.kind != TypeKind::opaque && type.kind != TypeKind::pointer) return type;
  const ParameterFlags& given = slots_[index].flags;
  refuse(FindingId::arg_type_mismatch,
         fmt::format("the type of {} is not known.", rules::describe_parameter(kernel_.facts, index)),
         given.value
             ? fmt::format("give it after the position, as in --set {}:int={}.", index, given.value->value)
             : fmt::format("give it after the position, as in --out '{}:float[x]={}'.", index,
                           given.output->value));
}

void RunArguments::read_value(std::size_t index) {
  Slot& slot = slots_[index];
  if (auto finding = rules::check_argument(
          kernel_.facts, index, {rules::Argument::Kind::value, kernel_.facts.parameters[index].type})) {
    refuse(std::move(*finding));
  }
  const std::string what = rules::describe_parameter(kernel_.facts, index);
  const ElementType type = type_of(index);
  if (type.kind != TypeKind::record) {
    slot.argument = parse_value(slot.flags.value->value, type, what);
    if (slot.argument.kind != ArgumentData::Kind::value || !launch::is_plain_number(type)) return;
    return name_constant(names_, kernel_.facts.parameters[index].name,
                         launch::load_number(type.kind, slot.argument.bytes.data()));
  }
  const io::Array record = io::read_dense(slot.flags.value->value);
  if (record.element_count() != 1) {
    refuse(FindingId::shape_mismatch,
           fmt::format("{} is one struct, but {} has shape {}.", what, slot.flags.value->value,
                       format_shape(record.shape)),
           "save a structured array of one element.");
  }
  slot.argument = {.type = record.type,
                   .bytes = {record.data, record.data + record.size_bytes()},
                   .matches_by_name = true};
}

void RunArguments::read_input(std::size_t index) {
  Slot& slot = slots_[index];
  // Text has no element type of its own, so it is read as the parameter's.
  const TypeKind kind = (slot.flags.type ? *slot.flags.type : kernel_.facts.parameters[index].type).kind;
  const io::Array stored = io::read_dense(slot.flags.input->value, {.text = {kind}, .may_be_vector = true});
  const io::Array& input = slot.input.emplace(io::in_c_order(io::as_vector_if_possible(stored)));
  KernelFacts typed = kernel_.facts;
  if (slot.flags.type)
    typed.parameters[index] = {typed.parameters[index].name, ParameterKind::pointer, AddressSpace::global,
                               *slot.flags.type};
  if (auto finding = rules::check_argument(typed, index, {rules::Argument::Kind::array, input.type})) {
    finding->where = slot.flags.input->value;
    refuse(std::move(*finding));
  }
  if (!is_integer(input.type.kind) || input.shape.size() != 1) return;
  for (const std::string& name : {kernel_.facts.parameters[index].name, fmt::format("arg{}", index)}) {
    names_.tables[name] = {input.data, input.element_count(), input.type.kind};
  }
}

std::vector<Subscript> RunArguments::window_of(std::size_t index) const {
  const ParameterFlags& given = slots_[index].flags;
  std::vector<Subscript> window =
      launch::parse_window((given.input ? given.input : given.output)->target, names_);
  if (!given.input || !given.output) return window;
  const std::vector<Subscript> written = launch::parse_window(given.output->target, names_);
  // A halo has a finding of its own, which says more.
  if (describe_window("", window) == describe_window("", written) || rules::has_halo(window)) return window;
  refuse(
      FindingId::bad_window,
      fmt::format("{} is read through the window {} and written through {}.",
                  rules::describe_parameter(kernel_.facts, index), given.input->target, given.output->target),
      "give both the same window, one that covers all that a work-item reads or writes.");
}

void RunArguments::shape_output(std::size_t index, const Range& range) {
  Slot& slot = slots_[index];
  ArgumentData& argument = slot.argument;
  if (auto finding = rules::check_argument(kernel_.facts, index, {rules::Argument::Kind::array, {}}))
    refuse(std::move(*finding));
  argument.type = type_of(index);
  if (!slot.flags.shape) {
    plan::LaunchSpec job{.dimensions = range.global.size()};
    std::copy(range.global.begin(), range.global.end(), job.global.begin());
    std::copy(range.offset.begin(), range.offset.end(), job.offset.begin());
    const auto shape = is_made_of_plain_ids(argument.window) ? launch::shape_from_range(argument.window, job)
                                                             : std::vector<std::uint64_t>();
    if (shape.empty()) {
      refuse(
          FindingId::shape_mismatch,
          fmt::format(
              "the shape of the output {} is not known: only a window of plain ids takes it from the range.",
              slot.flags.output->target),
          fmt::format("add --shape {}=D0,D1,...", kernel_.facts.parameters[index].name));
    }
    argument.shape.assign(shape.begin(), shape.end());
  }
  if (argument.type.lanes == 1) return;
  // As in a file, the lanes are a last axis. A shape with more axes than the range may have that one already.
  const std::size_t stored_lanes = argument.type.size_bytes / scalar_bytes(argument.type.kind);
  if (argument.shape.size() <= range.global.size() || argument.shape.back() != stored_lanes)
    argument.shape.push_back(stored_lanes);
  argument.type = numeric_type(argument.type.kind);
}

void RunArguments::describe_array(std::size_t index, const Range& range) {
  using Use = ArgumentData::Use;
  Slot& slot = slots_[index];
  const ParameterFlags& given = slot.flags;
  ArgumentData& argument = slot.argument;
  argument = {.kind = ArgumentData::Kind::array,
              .use = !given.output                ? Use::in
                     : given.input || given.merge ? Use::inout
                                                  : Use::out,
              .window = window_of(index),
              .matches_by_name = given.input.has_value(),
              .is_zeroed = true};
  if (given.shape) argument.shape = parse_sizes(given.shape->value, "--shape");
  if (given.input) {
    argument.type = slot.input->type;
    if (!given.shape) argument.shape = slot.input->shape;
    argument.storage = {{given.output ? nullptr : const_cast<std::byte*>(slot.input->data), nullptr,
                         slot.input->size_bytes()}};
  } else {
    shape_output(index, range);
    argument.storage = {
        {.size_bytes = saturating_multiply(element_count_of(argument.shape), argument.type.size_bytes)}};
    if (argument.storage[0].size_bytes >> 62U != 0) {
      refuse(FindingId::shape_mismatch,
             fmt::format("the output {} would have shape {}, which no file can hold.", given.output->target,
                         format_shape(argument.shape)),
             "check the range and --shape.");
    }
  }
  if (!given.merge) return;
  const std::string what = rules::describe_parameter(kernel_.facts, index);
  argument.merge = parse_merge(given.merge->value, what);
  slot.merger.emplace(*argument.merge, argument.type, what);
}

std::vector<Argument> RunArguments::arguments() const {
  std::vector<Argument> arguments;
  arguments.reserve(slots_.size());
  for (const Slot& slot : slots_) arguments.emplace_back(slot.argument);
  return arguments;
}

void RunArguments::open_outputs(OutputFiles& outputs) {
  for (Slot& slot : slots_) {
    if (!slot.flags.output) continue;
    const std::string& path = slot.flags.output->value;
    const ArrayView view =
        slot.input
            ? outputs.add(path, ConstArrayView{slot.input->data, slot.argument.type, slot.argument.shape})
            : outputs.add(path, slot.argument.type, slot.argument.shape);
    slot.argument.storage.front().host = static_cast<std::byte*>(view.data);
  }
}

}  // namespace clfit::cli
