#include "launch/arguments/binder.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <functional>
#include <numeric>

#include "base/bytes.hpp"
#include "base/element_type.hpp"
#include "base/error.hpp"
#include "exec/engine_state.hpp"
#include "launch/arguments/numbers.hpp"
#include "launch/binary/cutting.hpp"
#include "launch/strips/arguments.hpp"
#include "launch/strips/strip_set.hpp"
#include "model/index.hpp"
#include "rules/arguments.hpp"
#include "rules/launch.hpp"
#include "rules/layout.hpp"

namespace clfit::launch {
namespace {

using detail::ArgumentData;
using ArgumentKind = ArgumentData::Kind;

bool has_same_layout(const ElementType& one, const ElementType& other) {
  return one.size_bytes == other.size_bytes &&
         std::ranges::equal(one.fields, other.fields, [](const Field& first, const Field& second) {
           return first.offset_bytes == second.offset_bytes && has_same_layout(first.type, second.type);
         });
}

/// Whether all that the kernel does to the array is to accumulate into it by `merge`.
bool only_accumulates(const ParameterAccesses& accesses, Merge merge) {
  using enum frontend::Accumulation;
  return accesses.accumulation == std::array{add, min, max}.at(static_cast<std::size_t>(merge));
}

plan::Access access_of(const ArgumentData& argument) {
  using enum plan::Access;
  constexpr std::array by_use{read, write, overwrite, update};
  return argument.kind == ArgumentKind::replicated ? scratch
                                                   : by_use.at(static_cast<std::size_t>(argument.use));
}

Field element_in(const ArgumentData& argument) {
  return {detail::unknown_field_name, 0, argument.type, argument.element_shape};
}

class ArgumentBinder {
 public:
  ArgumentBinder(detail::KernelState& kernel, BoundLaunch& launch)
      : kernel_(kernel), facts_(kernel.facts), limits_(kernel.engine.device().limits), launch_(launch) {}

  void bind(std::size_t index, const ArgumentData& argument) {
    switch (argument.kind) {
      case ArgumentKind::value:
        return bind_value(index, argument);
      case ArgumentKind::count:
      case ArgumentKind::start:
        return bind_step_value(index, argument);
      case ArgumentKind::local_memory:
        return bind_local_memory(index, argument);
      case ArgumentKind::strip_table:
      case ArgumentKind::matrix_part:
        return add_generated_array(index, argument);
      default:
        if (!stands_for_struct(index, argument)) return bind_array(index, argument, argument);
        ArgumentData as_structs = argument;
        const Field element = element_in(argument);
        as_structs.type = {
            .kind = TypeKind::record, .size_bytes = size_bytes_of(element), .fields = {element}};
        as_structs.element_shape.clear();
        return bind_array(index, argument, as_structs);
    }
  }

 private:
  [[nodiscard]] const std::string& describe(std::size_t index) const { return kernel_.descriptions[index]; }

  /// Checks all that the declaration tells. A struct for numbers is left to checked_layout().
  void check_declaration(std::size_t index, rules::Argument::Kind kind, const ArgumentData& argument) {
    const TypeKind declared = facts_.parameters[index].type.kind;
    ElementType type = argument.type;
    if (!argument.matches_by_name && type.kind == TypeKind::record && is_number(declared)) {
      type = {.size_bytes = type.size_bytes};
    } else if (kind == rules::Argument::Kind::array && is_number(declared) &&
               rules::holds_numbers_of(type, declared)) {
      type.kind = declared;
    }
    launch_.report(rules::check_argument(facts_, index, {kind, type}));
  }

  /// Whether a number of that type is converted to the parameter's.
  [[nodiscard]] bool converts(std::size_t index, const ElementType& given) const {
    const Parameter& parameter = facts_.parameters[index];
    return is_plain_number(given) && parameter.kind == ParameterKind::value &&
           is_plain_number(parameter.type);
  }

  /// Compares structs as the two compilers lay them out, and returns the device's type.
  ElementType checked_layout(std::size_t index, const ArgumentData& argument) {
    ElementType device = kernel_.device_type(index);
    launch_.has_other_layouts |= !has_same_layout(device, facts_.parameters[index].type);
    launch_.report(rules::check_no_pointers(facts_, index, device));
    launch_.report(rules::check_no_pointers(facts_, index, argument.type));
    launch_.report(
        rules::check_layout_is_known(facts_, index, argument.type, device, argument.matches_by_name));
    // An untyped array's structs are repacked, and its raw bytes are meant to be taken as they are.
    if (argument.matches_by_name && argument.type.kind == TypeKind::record) return device;
    const ElementType compared =
        argument.matches_by_name ? ElementType{.size_bytes = device.size_bytes} : device;
    launch_.report(rules::check_elements(facts_, index, element_in(argument), compared));
    return device;
  }

  void bind_value(std::size_t index, const ArgumentData& argument) {
    std::vector<std::byte> bytes = argument.bytes;
    if (const TypeKind kind = facts_.parameters[index].type.kind;
        converts(index, argument.type) && kind != argument.type.kind) {
      bytes = number_as(kind, load_number(argument.type.kind, bytes.data()), describe(index));
    } else {
      check_declaration(index, rules::Argument::Kind::value, argument);
      const ElementType device = checked_layout(index, argument);
      if (argument.matches_by_name && device.kind == TypeKind::record)
        bytes = repacked_value(argument, device, describe(index));
    }
    const std::size_t size_bytes = bytes.size();
    launch_.fixed_values.push_back({index, std::move(bytes), size_bytes});
  }

  void bind_step_value(std::size_t index, const ArgumentData& argument) {
    const ElementType& type = converts(index, argument.type) ? facts_.parameters[index].type : argument.type;
    launch_.report(rules::check_argument(facts_, index, {rules::Argument::Kind::value, type}));
    const StepValue value{index, type.kind, argument.id, argument.kind == ArgumentKind::start,
                          argument.end_id};
    if (!launch_.is_inferred || !kernel_.options.rebase) return launch_.step_values.push_back(value);
    const std::vector<std::byte> bytes =
        number_as(value.kind, launch_.value_in(launch_.spec.ids(), value), describe(index));
    launch_.fixed_values.push_back({index, bytes, bytes.size()});
  }

  void bind_local_memory(std::size_t index, const ArgumentData& argument) {
    launch_.report(rules::check_argument(facts_, index, {rules::Argument::Kind::local_memory, {}}));
    if (argument.local_bytes == 0) {
      refuse(FindingId::arg_size_mismatch,
             fmt::format("{} is given 0 bytes of local memory.", describe(index)),
             "give the bytes that one work-group needs.");
    }
    launch_.fixed_values.push_back({index, {}, argument.local_bytes});
  }

  /// bind_strips() completes it. A total is a value, and no array.
  void add_generated_array(std::size_t index, const ArgumentData& argument) {
    if (argument.strips->form == TableForm::total) return;
    launch_.spec.arrays.push_back({.name = facts_.parameters[index].name});
    launch_.sources.push_back(
        {.parameter = index, .argument = &argument, .binding = {.flags = argument.flags}});
  }

  /// Whether each element is an array that, as a whole, is to be one of the parameter's structs.
  [[nodiscard]] bool stands_for_struct(std::size_t index, const ArgumentData& argument) const {
    if (argument.element_shape.empty() || facts_.parameters[index].type.kind != TypeKind::record)
      return false;
    return argument.type.kind != TypeKind::record ||
           argument.type.size_bytes != kernel_.device_type(index).size_bytes;
  }

  /// `argument` is `given`, perhaps with another element type. Only `given` outlives the call.
  void bind_array(std::size_t index, const ArgumentData& given, const ArgumentData& argument) {
    check_declaration(index, rules::Argument::Kind::array, argument);
    const ElementType device = checked_layout(index, argument);
    plan::KernelArray& array = launch_.spec.arrays.emplace_back(
        plan::KernelArray{.name = facts_.parameters[index].name,
                          .access = access_of(argument),
                          .element_bytes = size_bytes_of(element_in(argument)),
                          .window = argument.window});
    // In lockstep every step runs the whole range, so the windows of a kernel from source would spare little.
    if (kernel_.analysis && !launch_.spec.rebased && !launch_.is_inferred) array.window.clear();
    ArraySource& source = launch_.sources.emplace_back(
        ArraySource{.parameter = index,
                    .argument = &given,
                    .type = device.kind == TypeKind::record ? device : argument.type,
                    .binding = {.flags = argument.flags}});
    if (launch_.is_inferred && (argument.storage.empty() || argument.storage.front().device == nullptr))
      choose_start_multiple(array, source);
    if (argument.merge) merge_copies(array, source, argument);
    if (argument.is_strips()) {
      if (is_number(device.kind)) array.element_bytes = std::max(array.element_bytes, device.size_bytes);
      return;
    }
    if (argument.kind == ArgumentKind::replicated) return replicate_element(array, source, given);

    set_shape(array, argument, device, launch_.spec, describe(index));
    const detail::Storage& storage = argument.storage.front();
    if (storage.device != nullptr) {
      array.on_device = true;
      source.binding.resident = storage.device;
      return;
    }
    view_host_memory(source, storage.host);
    if (argument.matches_by_name && device.kind == TypeKind::record)
      repack_elements(source, argument.type, describe(index));
    const Parameter& parameter = facts_.parameters[index];
    // An input that the kernel may write to is always copied, so that the caller's array stays as it is.
    if (plan::is_downloaded(array.access) || parameter.writes == Seen::no) {
      const bool knows_loads = parameter.reinterpreted == Seen::no && device.size_bytes > 0;
      source.binding.in_place_alignment_bytes =
          std::gcd(limits_.alignment_bytes, knows_loads ? device.size_bytes : 0);
    }
  }

  /// A window that starts at the device's alignment keeps that of every address. Only a kernel that reads its
  /// elements as another type depends on that, and on a CPU it would keep outputs from being used in place.
  void choose_start_multiple(plan::KernelArray& array, const ArraySource& source) const {
    const std::uint64_t bytes = pointee_bytes(facts_, source);
    const bool may_be_unaligned = facts_.parameters[source.parameter].reinterpreted == Seen::no &&
                                  (limits_.shares_host_memory || limits_.alignment_bytes % bytes != 0);
    array.start_multiple_bytes = may_be_unaligned ? bytes : std::lcm(bytes, limits_.alignment_bytes);
  }

  void merge_copies(plan::KernelArray& array, ArraySource& source, const ArgumentData& argument) const {
    if (argument.kind != ArgumentKind::array || argument.use == ArgumentData::Use::in ||
        argument.storage.front().device != nullptr) {
      refuse(
          FindingId::usage,
          fmt::format("{} is to be merged, but is not an output in host memory.", describe(source.parameter)),
          "merge only an output that is one array in host memory.");
    }
    if (!with_scalar_type(argument.type.kind, [](auto) {})) {
      refuse(FindingId::arg_type_mismatch,
             fmt::format("{} is to be merged, but holds {}.", describe(source.parameter),
                         opencl_name(argument.type)),
             "merge only integers, floats and doubles.");
    }
    // Copies of an array that the kernel uses in any other way would not add up to the one array. It is then
    // an ordinary output, unless it must start at another value than zero.
    source.is_accumulated = !kernel_.analysis ||
                            only_accumulates(kernel_.analysis->parameters[source.parameter], *argument.merge);
    if (!source.is_accumulated && (argument.is_read() || argument.merge == Merge::add)) return;
    source.binding.fill_with_identity =
        std::bind_front(fill_with_identity, *argument.merge, argument.type.kind);
    source.binding.fold = std::bind_front(fold, *argument.merge, argument.type.kind);
    array.access = plan::Access::update;
  }

  void replicate_element(plan::KernelArray& array, ArraySource& source, const ArgumentData& argument) const {
    const plan::LaunchSpec& spec = launch_.spec;
    for (std::size_t d = spec.dimensions; d-- > 0;) array.window.emplace_back(Id{d});
    array.shape = shape_from_range(array.window, spec);
    source.binding.repeated_element = argument.bytes;
    source.read = [element = argument.bytes](const Box&, std::uint64_t, std::span<std::byte> to) {
      repeat_bytes(element, to);
    };
    if (!limits_.shares_host_memory) return;
    // This device's memory is the host's, and the copies must not use it all up. The limit always allows a
    // slice that is one work-group thick.
    const std::uint64_t layer_bytes = saturating_multiply(
        array.size_bytes() / std::max<std::uint64_t>(array.shape[0], 1), spec.local[spec.dimensions - 1]);
    array.max_bytes = std::max(256_MiB, saturating_multiply(layer_bytes, 2));
    array.max_bytes_reason = "the limit on copies in the host's memory";
  }

  detail::KernelState& kernel_;
  const KernelFacts& facts_;
  const Limits& limits_;
  BoundLaunch& launch_;
};

/// Refuses an id of a dimension that the range lacks. Returns whether any is a group's.
bool check_ids(std::span<const ArgumentData> arguments, const KernelFacts& kernel, std::size_t dimensions) {
  bool uses_group_ids = false;
  std::size_t index = 0;
  for (const ArgumentData& argument : arguments) {
    const auto check_id = [&](const Id& id) {
      uses_group_ids |= id.of_group;
      if (id.dimension < dimensions) return;
      refuse(FindingId::bad_window,
             fmt::format("{} uses {}, but the range has no such dimension: it has {}.",
                         rules::describe_parameter(kernel, index), name_of(id), dimensions),
             "give a global size for each dimension, x first.");
    };
    if (argument.kind == ArgumentKind::count || argument.kind == ArgumentKind::start) check_id(argument.id);
    for_each_term(argument.window, [&](const detail::Term& term) {
      if (term.kind == detail::Term::Kind::id) check_id(term.id);
    });
    ++index;
  }
  return uses_group_ids;
}

/// The size of the host arrays of which a slice may need only a part.
std::uint64_t divided_bytes_of(const detail::KernelState& kernel, std::span<const ArgumentData> arguments) {
  std::uint64_t bytes = 0;
  std::size_t index = 0;
  for (const ArgumentData& argument : arguments) {
    const bool is_divided =
        !argument.storage.empty() && kernel.analysis && kernel.analysis->summary.dimensions_of(index) != 0;
    for (const detail::Storage& storage : argument.storage)
      bytes += is_divided && storage.device == nullptr ? storage.size_bytes : 0;
    ++index;
  }
  return bytes;
}

BoundLaunch bind_in_mode(detail::KernelState& kernel, const Range& range,
                         std::span<const ArgumentData> arguments, bool is_rebased) {
  BoundLaunch launch{.is_inferred = !is_rebased && std::ranges::none_of(arguments, runs_in_lockstep)};
  if (auto finding = rules::check_argument_count(kernel.facts, arguments.size())) {
    if (std::ranges::any_of(arguments, is_unstated_table))
      finding->message += " Strips count as two, their elements and their table, unless a table is stated.";
    refuse(std::move(*finding));
  }
  // A kernel that needs another dimension is the deeper mistake, so it is reported before its windows.
  launch.spec = spec_for_range(kernel, range, is_rebased, check_ids(arguments, kernel.facts, 3),
                               launch.warnings, divided_bytes_of(kernel, arguments));
  check_ids(arguments, kernel.facts, launch.spec.dimensions);

  ArgumentBinder binder(kernel, launch);
  // A binary may not say which of its parameters are local memory, so the arguments tell. It is compiled
  // already, so its limits are judged as a binary's even if its source is known.
  std::optional<KernelFacts> as_compiled;
  if (!kernel.can_be_rewritten()) as_compiled.emplace(kernel.facts).from_source = false;
  launch.spec.arrays.reserve(arguments.size());
  launch.sources.reserve(arguments.size());
  launch.fixed_values.reserve(arguments.size());
  std::vector<std::uint64_t> local_bytes(kernel.facts.parameters.size());
  std::size_t index = 0;
  for (const ArgumentData& argument : arguments) {
    at_parameter(index, [&] { binder.bind(index, argument); });
    local_bytes[index] = argument.local_bytes;
    if (argument.local_bytes > 0 && as_compiled) as_compiled->parameters[index].space = AddressSpace::local;
    ++index;
  }
  const KernelFacts& limited = as_compiled ? *as_compiled : kernel.facts;
  launch.report(rules::check_local_memory(limited, local_bytes, kernel.engine.device().limits));
  launch.report(rules::check_parameter_space(limited, kernel.engine.device().limits, 0));
  bind_strips(launch, kernel, arguments);
  check_arrays(launch, kernel);
  return launch;
}

}  // namespace

BoundLaunch bind_arguments(detail::KernelState& kernel, const Range& range,
                           std::span<const ArgumentData> arguments) {
  BoundLaunch launch = bind_in_mode(kernel, range, arguments, asks_for_rebasing(kernel, range));
  if (!launch.spec.rebased || !launch.lockstep.empty()) return launch;
  if (kernel.is_binary && kernel.analysis) {
    launch = choose_windows(kernel, std::move(launch), arguments, [&](std::span<const ArgumentData> plain) {
      return bind_in_mode(kernel, range, plain, true);
    });
  }
  const bool has_no_windows = std::ranges::all_of(launch.spec.arrays, is_whole, &plan::KernelArray::window);
  if (!kernel.why_unproved.empty() && has_no_windows && launch.spec.offset == plan::Extents{})
    launch.spec.uncuttable.fill("clfit cannot infer the kernel's windows, since " + kernel.why_unproved);
  if (!kernel.why_one_launch.empty()) launch.spec.uncuttable.fill(kernel.why_one_launch);
  if (kernel.is_binary) return launch;
  if (!kernel.analysis) {
    if (!kernel.options.rebase)
      launch.spec.uncuttable.fill("clfit cannot read the kernel's source, and so cannot give it true ids: " +
                                  kernel.unit->parse_error);
    return launch;
  }
  const std::array<std::string, 3> obstacles = obstacles_to_rebasing(kernel, launch);
  launch.is_cut_proved = true;
  if (obstacles == std::array<std::string, 3>{}) return launch;
  if (!launch.spec.is_task && starts_like_one_launch(launch, device_state(kernel.engine).budget)) {
    try {
      return bind_in_mode(kernel, range, arguments, false);
    } catch (const Error& error) {
      // Rebasing is what lets a job exceed the reach of its ids and counts.
      if (error.finding().id != FindingId::index_overflow &&
          error.finding().id != FindingId::arg_out_of_range)
        throw;
    }
  }
  for (std::size_t d = 0; d < 3; ++d) {
    if (!obstacles[d].empty()) launch.spec.uncuttable[d] = obstacles[d];
  }
  return launch;
}

}  // namespace clfit::launch
