#include "launch/untyped/resolve.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <optional>
#include <utility>

#include "base/arithmetic.hpp"
#include "base/element_type.hpp"
#include "base/error.hpp"
#include "base/view_checks.hpp"
#include "launch/arguments/binder.hpp"
#include "launch/arguments/numbers.hpp"
#include "launch/source/output_shape.hpp"
#include "launch/strips/arguments.hpp"
#include "model/index.hpp"
#include "rules/arguments.hpp"
#include "rules/layout.hpp"
#include "rules/slicing.hpp"

namespace clfit::launch {
namespace {

using detail::ArgumentData;

bool needs_resolving(const ArgumentData& argument) {
  return argument.kind == ArgumentData::Kind::text || argument.untyped || !argument.text.empty() ||
         !argument.parameter.empty() || argument.declared_type;
}

bool is_new_output(const ArgumentData& argument) { return argument.untyped && argument.untyped->make; }

bool is_input_view(const ArgumentData& argument) {
  return argument.untyped && argument.use == ArgumentData::Use::in;
}

bool is_made_of_plain_ids(std::span<const Subscript> window) {
  return std::ranges::all_of(window, [](const Subscript& axis) {
    return (!axis.begin && !axis.end) ||
           (axis.begin && axis.end && axis.begin->constant() == 0 && axis.end->constant() == 1);
  });
}

void refuse_if(std::optional<Finding> finding) {
  if (finding) refuse(std::move(*finding));
}

void check_array_view(const ConstArrayView& view, const std::string& what) {
  require_valid_view(view, what);
  if (view.layout == Layout::column_major &&
      std::ranges::count_if(view.shape, [](std::size_t extent) { return extent > 1; }) > 1) {
    refuse(FindingId::shape_mismatch,
           fmt::format("{} is in column-major order, and windows count in row-major order.", what),
           "convert it with in_row_major(), or view it as row-major with its shape reversed.");
  }
}

class ArgumentResolver {
 public:
  ArgumentResolver(detail::KernelState& kernel, const Range& range)
      : kernel_(kernel),
        facts_(kernel.facts),
        range_(range),
        slots_(facts_.parameters.size()),
        values_(slots_.size()) {
    check_range_form(range);
    for (const std::string& define : kernel.options.defines) {
      const std::size_t equals = define.find('=');
      if (equals == std::string::npos) continue;
      if (const auto number = parse_macro_number(define.substr(equals + 1)))
        names_.constants[define.substr(0, equals)] = *number;
    }
  }

  std::vector<ArgumentData> resolve(std::vector<ArgumentData> arguments) {
    has_matrix_ = std::ranges::count(arguments, ArgumentData::Kind::matrix_part, &ArgumentData::kind) > 0;
    sort_by_parameter(std::move(arguments));
    // Windows may name values and inputs, so those come first.
    for (std::size_t index = 0; index < slots_.size(); ++index) {
      if (slots_[index].argument)
        at_parameter(index, [&] { resolve_value_or_input(index, *slots_[index].argument); });
    }
    std::vector<ArgumentData> resolved;
    for (std::size_t index = 0; index < slots_.size(); ++index) {
      if (!slots_[index].argument) continue;
      ArgumentData& argument = resolved.emplace_back(std::move(*slots_[index].argument));
      at_parameter(index, [&] {
        parse_own_window(index, argument);
        if (slots_[index].copy) join_with_copy(index, argument, *slots_[index].copy);
        if (argument.untyped) find_memory(index, argument);
      });
    }
    return resolved;
  }

 private:
  struct Slot {
    std::optional<ArgumentData> argument;
    /// A new output that starts as a copy of `argument`, which is an input.
    std::optional<ArgumentData> copy;
  };

  [[nodiscard]] std::string describe(std::size_t index) const {
    return rules::describe_parameter(facts_, index);
  }

  void sort_by_parameter(std::vector<ArgumentData> arguments) {
    std::size_t next = 0;
    for (ArgumentData& argument : arguments) {
      const std::size_t index = argument.parameter.empty() ? next : kernel_.position_of(argument.parameter);
      next = index + 1;
      if (next > slots_.size())
        refuse_if(rules::check_argument_count(facts_, std::max(next, arguments.size())));
      Slot& slot = slots_[index];
      if (slot.argument && is_new_output(*slot.argument) && is_input_view(argument))
        std::swap(*slot.argument, argument);
      if (slot.argument && !slot.copy && is_input_view(*slot.argument) && is_new_output(argument)) {
        slot.copy = std::move(argument);
        continue;
      }
      if (slot.argument)
        refuse(FindingId::usage, describe(index) + " is given more than one argument.", "give it one.");
      slot.argument = std::move(argument);
    }
    const auto is_taken = [](const Slot& slot) { return slot.argument.has_value(); };
    const auto missing = std::ranges::find_if_not(slots_, is_taken);
    if (missing == slots_.end()) return;
    Finding finding = rules::check_argument_count(facts_, std::ranges::count_if(slots_, is_taken)).value();
    finding.message +=
        fmt::format(" It has nothing for \"{}\".", facts_.parameters[missing - slots_.begin()].name);
    refuse(std::move(finding));
  }

  /// Returns the type that the caller says the parameter has, or else the kernel's.
  [[nodiscard]] ElementType type_of(std::size_t index, const ArgumentData& argument) const {
    ElementType type = argument.declared_type ? *argument.declared_type : kernel_.device_type(index);
    if (type.kind != TypeKind::opaque && type.kind != TypeKind::pointer) return type;
    refuse(FindingId::arg_type_mismatch, fmt::format("the type of {} is not known.", describe(index)),
           {"give it with Argument::typed(), or add {} with the kernel's source or signature.",
            {{Option::source}}});
  }

  void resolve_value_or_input(std::size_t index, ArgumentData& argument) {
    const Parameter& parameter = facts_.parameters[index];
    if (argument.kind == ArgumentData::Kind::text) {
      refuse_if(rules::check_argument(facts_, index, {rules::Argument::Kind::value, parameter.type}));
      argument = parse_value(argument.text, type_of(index, argument), describe(index));
    } else if (argument.untyped && !argument.untyped->make) {
      const ConstArrayView& view = argument.untyped->given;
      check_array_view(view, describe(index));
      argument.type = view.type;
      argument.matches_by_name = true;
      if (argument.is_read() && is_integer(view.type.kind) && view.type.lanes == 1 && view.shape.size() == 1)
        names_.tables[parameter.name] = names_.tables[fmt::format("arg{}", index)] = view;
    }
    if (argument.declared_type && !is_new_output(argument) && !argument.is_generated())
      apply_declared_type(index, argument);
    if (argument.kind != ArgumentData::Kind::value) return;
    if (argument.type.kind != TypeKind::record) values_[index] = argument.bytes;
    if (!is_plain_number(argument.type)) return;
    const Number number = load_number(argument.type.kind, argument.bytes.data());
    name_constant(parameter.name, number);
    if (parameter.kind == ParameterKind::value && is_plain_number(parameter.type) &&
        parameter.type.kind != argument.type.kind)
      values_[index] = number_as(parameter.type.kind, number, describe(index));
  }

  /// Converts a number to the type that the caller says the parameter has, and checks anything else against
  /// it.
  void apply_declared_type(std::size_t index, ArgumentData& argument) const {
    const ElementType& declared = *argument.declared_type;
    const bool is_array =
        argument.untyped || !argument.storage.empty() || argument.kind == ArgumentData::Kind::replicated;
    if (!is_array && is_plain_number(argument.type) && is_plain_number(declared)) {
      if (!argument.bytes.empty())
        argument.bytes =
            number_as(declared.kind, load_number(argument.type.kind, argument.bytes.data()), describe(index));
      argument.type = declared;
    }
    KernelFacts typed = facts_;
    typed.parameters[index] = {facts_.parameters[index].name,
                               is_array ? ParameterKind::pointer : ParameterKind::value, AddressSpace::global,
                               declared};
    refuse_if(rules::check_argument(
        typed, index,
        {is_array ? rules::Argument::Kind::array : rules::Argument::Kind::value, argument.type}));
  }

  void name_constant(const std::string& name, const Number& number) {
    if (const auto* small = std::get_if<std::int64_t>(&number)) names_.constants[name] = *small;
    if (const auto* large = std::get_if<std::uint64_t>(&number); large != nullptr && *large <= INT64_MAX)
      names_.constants[name] = static_cast<std::int64_t>(*large);
  }

  void parse_own_window(std::size_t index, ArgumentData& argument) const {
    if (!argument.text.empty())
      argument.window =
          parse_window(fmt::format("{}[{}]", facts_.parameters[index].name, argument.text), names_);
  }

  /// Makes one updated array of an input and the new output that starts as a copy of it.
  void join_with_copy(std::size_t index, ArgumentData& input, ArgumentData& copy) const {
    parse_own_window(index, copy);
    if (input.kind != copy.kind || describe_strips(input) != describe_strips(copy)) {
      refuse(FindingId::bad_window,
             describe(index) + " is cut in one way as an input, and in another as an output.",
             "give both the same window.");
    }
    // A halo has a finding of its own, which says more.
    if (!same_window(input.window, copy.window) && !rules::has_halo(input.window) &&
        asks_for_rebasing(kernel_, range_)) {
      const std::string& name = facts_.parameters[index].name;
      refuse(FindingId::bad_window,
             fmt::format("{} is read through the window {} and written through {}.", describe(index),
                         describe_window(name, input.window), describe_window(name, copy.window)),
             "give both the same window, one that covers all that a work-item reads or writes.");
    }
    input.use = ArgumentData::Use::inout;
    input.untyped->make = copy.untyped->make;
    input.flags |= copy.flags;
    if (copy.merge) input.merge = copy.merge;
    if (!copy.shape.empty()) input.shape = copy.shape;
  }

  /// Whether the kernel writes the parameter's array as one that has an element for each work-item.
  [[nodiscard]] bool has_shape_of_range(std::size_t index, std::uint64_t element_bytes) const {
    if (!kernel_.analysis) return false;
    std::vector<Finding> warnings;
    const plan::LaunchSpec spec =
        spec_for_range(kernel_, range_, asks_for_rebasing(kernel_, range_), false, warnings);
    return writes_own_elements(*kernel_.analysis, spec, values_, index, element_bytes);
  }

  /// Returns the type and shape of an output that starts as zeros.
  [[nodiscard]] ConstArrayView describe_new_output(std::size_t index, const ArgumentData& argument) const {
    refuse_if(rules::check_argument(facts_, index, {rules::Argument::Kind::array, {}}));
    ConstArrayView wanted{nullptr, type_of(index, argument), argument.shape};
    refuse_if(rules::check_no_pointers(facts_, index, wanted.type));
    const std::string& name = facts_.parameters[index].name;
    if (const auto length = first_axis_of(argument); length && wanted.shape.empty()) wanted.shape = {*length};
    if (wanted.shape.empty() && is_made_of_plain_ids(argument.window)) {
      plan::LaunchSpec spec{.dimensions = range_.global.size()};
      std::ranges::copy(range_.global, spec.global.begin());
      std::ranges::copy(range_.offset, spec.offset.begin());
      wanted.shape = shape_from_range(argument.window, spec);
    }
    if (wanted.shape.empty() && is_whole(argument.window) &&
        has_shape_of_range(index, wanted.type.size_bytes)) {
      for (std::size_t d = range_.global.size(); d-- > 0;)
        wanted.shape.push_back(range_.global[d] + (range_.offset.empty() ? 0 : range_.offset[d]));
    }
    if (wanted.shape.empty()) {
      refuse(FindingId::shape_mismatch,
             fmt::format("the shape of the output {} is not known: it is taken from the range only where "
                         "each work-item writes the element at its own ids.",
                         describe_window(name, argument.window)),
             has_matrix_ ? Fix("give it the window {}, or add {}",
                               {{Option::along_rows}, {Option::shape, name + "=D0,D1,..."}})
                         : Fix("add {}", {{Option::shape, name + "=D0,D1,..."}}));
    }
    if (wanted.type.lanes > 1) {
      // A shape with more axes than the range may have the axis of the lanes already.
      const std::size_t stored_lanes = wanted.type.size_bytes / scalar_bytes(wanted.type.kind);
      if (wanted.shape.size() <= range_.global.size() || wanted.shape.back() != stored_lanes)
        wanted.shape.push_back(stored_lanes);
      wanted.type = numeric_type(wanted.type.kind);
    }
    if (saturating_multiply(wanted.element_count(), wanted.type.size_bytes) >> 62U != 0) {
      refuse(FindingId::shape_mismatch,
             fmt::format("the output {} would have shape {}, which no file can hold.", name,
                         format_shape(wanted.shape)),
             {"check the range and {}.", {{Option::shape}}});
    }
    return wanted;
  }

  void find_memory(std::size_t index, ArgumentData& argument) const {
    detail::UntypedArray& untyped = *argument.untyped;
    const bool starts_as_zeros = untyped.make && !argument.is_read();
    ConstArrayView view = starts_as_zeros ? describe_new_output(index, argument) : untyped.given;
    if (!starts_as_zeros && !argument.shape.empty()) {
      check_element_count(view.element_count(), argument.shape, describe(index));
      view.shape = argument.shape;
      view.layout = Layout::row_major;
    }
    if (untyped.make) {
      const ArrayView made = untyped.make(view);
      check_array_view(made, "the new array for " + describe(index));
      if (made.type.kind != view.type.kind || made.size_bytes() != view.size_bytes()) {
        refuse(FindingId::usage,
               fmt::format("the new array for {} is {} of shape {}, but {} of shape {} was asked for.",
                           describe(index), opencl_name(made.type), format_shape(made.shape),
                           opencl_name(view.type), format_shape(view.shape)),
               "return an array of the type and shape that the function is given.");
      }
      view.data = made.data;
      view.owner = made.owner;
    }
    argument.type = view.type;
    argument.storage = {storage_of_view(view)};
    untyped.shape = view.shape;
  }

  detail::KernelState& kernel_;
  const KernelFacts& facts_;
  const Range& range_;
  std::vector<Slot> slots_;
  /// The bytes of the values, by their parameters, as far as they are known.
  std::vector<std::vector<std::byte>> values_;
  WindowNames names_;
  bool has_matrix_ = false;
};

}  // namespace

std::vector<ArgumentData> resolve_arguments(detail::KernelState& kernel, const Range& range,
                                            std::vector<Argument> arguments) {
  std::vector<ArgumentData> given;
  given.reserve(arguments.size());
  for (Argument& argument : arguments) given.push_back(std::move(detail::Internals::state_of(argument)));
  complete_strip_arguments(given);
  if (std::ranges::none_of(given, needs_resolving)) return given;
  try {
    return ArgumentResolver(kernel, range).resolve(std::move(given));
  } catch (const Error&) {
    // A wrong range is the deeper mistake, so it is reported in place of the windows and shapes that follow.
    std::vector<Finding> warnings;
    spec_for_range(kernel, range, asks_for_rebasing(kernel, range), false, warnings);
    throw;
  }
}

}  // namespace clfit::launch
