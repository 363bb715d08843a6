// Launching a kernel.
#include <fmt/ranges.h>

#include <numeric>

#include "base/element_type.hpp"
#include "layers/check/command.hpp"
#include "layers/check/hooks.hpp"
#include "layers/check/launch.hpp"
#include "layers/check/launch_pattern.hpp"
#include "layers/check/short_writes.hpp"
#include "rules/arguments.hpp"
#include "rules/launch.hpp"

namespace clfit::layer {
namespace {

/// The arguments of clEnqueueNDRangeKernel that make its range.
struct GivenRange {
  cl_uint dimensions = 1;
  const std::size_t* offset = nullptr;
  const std::size_t* global = nullptr;
  const std::size_t* local = nullptr;

  [[nodiscard]] Range range() const {
    const auto listed = [&](const std::size_t* sizes) {
      return sizes != nullptr ? std::vector(sizes, sizes + dimensions) : std::vector<std::size_t>();
    };
    return {global != nullptr ? listed(global) : std::vector<std::size_t>(dimensions), listed(local),
            listed(offset)};
  }
};

/// Nothing if no work-item runs, or the range makes no sense.
std::optional<frontend::LaunchValues> checked_values(Call& call, const GivenRange& given,
                                                     const KernelFacts& facts, const Device& device) {
  if (given.dimensions < 1 || given.dimensions > 3) {
    call.violation(FindingId::invalid_range, CL_INVALID_WORK_DIMENSION,
                   fmt::format("kernel \"{}\" is launched with work_dim {}.", facts.name, given.dimensions),
                   "pass 1, 2 or 3: the number of dimensions, not of work-items.");
    return std::nullopt;
  }
  frontend::LaunchValues values{given.dimensions};
  const std::uint64_t max_id =
      device.limits.address_bits >= 64 ? unlimited : (1ULL << device.limits.address_bits) - 1;
  for (std::size_t d = 0; d < given.dimensions; ++d) {
    const std::uint64_t global = values.global.at(d) = given.global != nullptr ? given.global[d] : 0;
    const std::uint64_t offset = values.offset.at(d) = given.offset != nullptr ? given.offset[d] : 0;
    values.local.at(d) = given.local != nullptr      ? given.local[d]
                         : facts.required_local_size ? facts.required_local_size->at(d)
                                                     : 0;
    if (global == 0) {
      Finding finding = rules::check_range(facts, given.range(), device.limits).at(0);
      if (device.version < 210) finding.severity = Severity::error;
      call.report(std::move(finding), facts.name);
      call.explain_failure();
      return std::nullopt;
    }
    if (global > INT64_MAX || offset > INT64_MAX) {
      check_not_negative(
          call, std::max(global, offset),
          fmt::format("the global {} of kernel \"{}\"", global > offset ? "size" : "offset", facts.name));
      return std::nullopt;
    }
    if (given.local != nullptr && given.local[d] > INT64_MAX) {
      check_not_negative(call, given.local[d], fmt::format("the local size of kernel \"{}\"", facts.name));
      return std::nullopt;
    }
    if (global + offset > max_id) {
      call.violation(FindingId::invalid_range,
                     global > max_id ? CL_INVALID_GLOBAL_WORK_SIZE : CL_INVALID_GLOBAL_OFFSET,
                     fmt::format("the ids of kernel \"{}\" reach {}, past this device's {}-bit size_t.",
                                 facts.name, global + offset, device.limits.address_bits),
                     "split the range into several launches.");
      return std::nullopt;
    }
  }
  return values;
}

/// Returns whether all are set and alive.
bool check_arguments(Call& call, Command& command, const Kernel& kernel) {
  const KernelFacts& facts = *kernel.code->facts;
  bool are_usable = true;
  for (std::size_t index = 0; index < kernel.arguments.size(); ++index) {
    const Argument& argument = kernel.arguments[index];
    const auto role = [&] { return rules::describe_parameter(facts, index); };
    if (!argument.is_set && (argument.was_refused || state().misses_commands)) {
      if (argument.was_refused) call.explain_failure();
    } else if (!argument.is_set) {
      call.violation(
          FindingId::arg_unset, CL_INVALID_KERNEL_ARGS, fmt::format("{} was never set.", role()),
          fmt::format("call clSetKernelArg(kernel, {}, ...) on this kernel object before the launch.", index),
          role());
    } else if (const Object* held =
                   argument.memory ? static_cast<Object*>(argument.memory.get()) : argument.sampler.get();
               held != nullptr && held->references == 0 && held->dependents == 0) {
      call.report(
          make_finding(
              FindingId::use_after_release, Severity::error,
              fmt::format("the {} set as {} has been released, and clSetKernelArg does not keep it alive.",
                          noun_of(held->kind), role()),
              "release it after the launch is enqueued, or set the argument again."),
          role());
    } else {
      if (argument.memory) command.check_placement(*argument.memory);
      continue;
    }
    are_usable = false;
  }
  return are_usable;
}

/// The device's, but with the kernel's own limit on a work-group where that is lower.
Limits limits_for(const KernelCode& code, const Device& device) {
  Limits limits = device.limits;
  for (const auto& [handle, max_items] : code.max_group_items) {
    if (handle == device.handle && max_items != 0 && !state().settings.has_profile) {
      limits.max_work_group_items = std::min(limits.max_work_group_items, max_items);
    }
  }
  return limits;
}

/// After the driver has answered, since NVIDIA's launches larger groups than it reports for the kernel.
void check_kernel_limit(Call& call, const KernelCode& code, const GivenRange& given, const Device& device) {
  if (given.local == nullptr) return;
  const std::uint64_t item_count =
      std::accumulate(given.local, given.local + given.dimensions, std::uint64_t{1}, saturating_multiply);
  const Limits limits = limits_for(code, device);
  const bool is_refused = call.status() != CL_SUCCESS;
  if (item_count <= limits.max_work_group_items || item_count > device.limits.max_work_group_items) return;
  if (!is_refused && code.facts->required_local_size) return;
  Finding finding = rules::check_range(*code.facts, given.range(), limits).back();
  if (finding.id != FindingId::work_group_too_large) return;
  finding.message += " That is its limit for this kernel, CL_KERNEL_WORK_GROUP_SIZE.";
  if (!is_refused || call.has_error()) finding.severity = Severity::warning;
  call.report(std::move(finding), code.facts->name);
}

/// What is certain before the driver is asked. `is_refused` adds what only its refusal makes certain.
void check_range(Call& call, const Kernel& kernel, const GivenRange& given, const Device& device,
                 bool is_refused) {
  const KernelFacts& facts = *kernel.code->facts;
  const auto* program = static_cast<const Program*>(kernel.parent.get());
  const bool allows_partial = !is_refused && device.has_partial_groups &&
                              (program == nullptr || program->allows_partial_groups.value_or(true));
  const auto partial = allows_partial ? rules::PartialGroups::allowed : rules::PartialGroups::refused;
  const Range range = given.range();
  for (Finding& finding : rules::check_range(facts, range, device.limits, partial)) {
    if (finding.id == FindingId::work_group_too_large) {
      finding.fix = rules::check_range(facts, range, limits_for(*kernel.code, device)).back().fix;
      call.report_limit(std::move(finding), facts.name);
    } else if (finding.id != FindingId::work_dim_mismatch || !is_refused) {
      call.report(std::move(finding), facts.name);
    }
  }
  const bool is_all_read = program == nullptr || !program->has_unread_part;
  if (auto finding = rules::check_unused_dimensions(facts, range); finding && is_all_read && !is_refused)
    call.report(std::move(*finding), facts.name);
  if (given.local != nullptr || !facts.required_local_size || call.has_error() ||
      (device.version >= 300 && !is_refused))
    return;
  call.violation(FindingId::required_size_mismatch, CL_INVALID_WORK_GROUP_SIZE,
                 fmt::format("kernel \"{}\" has reqd_work_group_size({}), but no local size is given.",
                             facts.name, fmt::join(*facts.required_local_size, ", ")),
                 fmt::format("pass local size {{{}}}.",
                             fmt::join(std::span(*facts.required_local_size).first(given.dimensions), ", ")),
                 facts.name);
}

/// Where the driver does not tell what a binary's parameters are, the arguments that it accepted do.
KernelFacts facts_as_given(const Kernel& kernel) {
  KernelFacts facts = *kernel.code->facts;
  for (std::size_t index = 0; index < facts.parameters.size(); ++index) {
    Parameter& parameter = facts.parameters[index];
    const Argument& argument = kernel.arguments[index];
    if (parameter.kind != ParameterKind::other) continue;
    if (parameter.name.empty()) parameter.name = fmt::format("argument {}", index);
    if (argument.local_bytes != 0) parameter.space = AddressSpace::local;
    if (argument.bytes.empty()) continue;
    parameter.kind = ParameterKind::value;
    parameter.type.size_bytes = argument.bytes.size();
  }
  return facts;
}

void check_resources(const Launch& launch, const Device& device) {
  const std::optional<KernelFacts> given =
      launch.facts.from_source ? std::nullopt : std::optional(facts_as_given(launch.kernel));
  const KernelFacts& facts = given ? *given : launch.facts;
  const Limits& limits = device.limits;
  const auto report = [&](std::optional<Finding> finding) {
    if (finding) launch.call.report_limit(std::move(*finding), facts.name);
  };
  std::vector<std::uint64_t> local_bytes(facts.parameters.size());
  bool takes_f64 = false;
  for (std::size_t index = 0; index < local_bytes.size(); ++index) {
    const Argument& argument = launch.kernel.arguments[index];
    const Parameter& parameter = facts.parameters[index];
    local_bytes[index] = argument.local_bytes;
    if (parameter.space == AddressSpace::constant && argument.memory && limits.constant_buffer_bytes > 0 &&
        argument.memory->bytes.size() > limits.constant_buffer_bytes) {
      report(
          make_finding(FindingId::constant_memory_overflow, Severity::error,
                       fmt::format("{} is in constant memory and has {} bytes; this device allows {}.",
                                   rules::describe_parameter(facts, index), argument.memory->bytes.size(),
                                   limits.constant_buffer_bytes),
                       "declare it global const, or pass a sub-buffer of the part that the kernel reads."));
    }
    takes_f64 = takes_f64 || parameter.type.kind == TypeKind::f64;
  }
  // A double in the body may be there only because the real device has them.
  if ((takes_f64 || facts.names_f64) && !limits.has_f64 && state().settings.has_profile) {
    report(
        make_finding(FindingId::f64_unsupported, takes_f64 ? Severity::error : Severity::warning,
                     fmt::format("kernel \"{}\" uses doubles, which this device does not have.", facts.name),
                     "use float."));
  }
  report(rules::check_local_memory(facts, local_bytes, limits));
  // The others were judged when the kernel was made.
  if (given || (launch.kernel.context && launch.kernel.context->devices.size() > 1))
    report(rules::check_parameter_space(facts, limits));
}

void check_built_for(Call& call, const Kernel& kernel, const Device& device) {
  const auto* program = static_cast<const Program*>(kernel.parent.get());
  if (program == nullptr || program->built_for.empty() || state().has_sub_devices || call.has_error()) return;
  if (std::count(program->built_for.begin(), program->built_for.end(), device.handle) != 0) return;
  call.violation(FindingId::invalid_build, CL_INVALID_PROGRAM_EXECUTABLE,
                 fmt::format("kernel \"{}\" is launched on a device that its program was not built for.",
                             kernel.code->facts->name),
                 "pass that device to clBuildProgram too, or pass 0 and NULL for all.");
}

/// Asking the system takes as long as a launch, so only a buffer's first one does.
void check_host_memory_lives(const Launch& launch, std::size_t index) {
  const Memory& memory = *launch.kernel.arguments[index].memory;
  const Storage& storage = *memory.storage;
  if (storage.host_memory == nullptr || storage.has_met_kernel ||
      is_readable(Box::at(storage.host_memory + memory.bytes.begin, memory.bytes.size()).hull()))
    return;
  launch.report(index, FindingId::use_after_release, Severity::error,
                fmt::format("{} was created CL_MEM_USE_HOST_PTR, but its host memory has been freed, or is "
                            "shorter than its {} bytes.",
                            rules::describe_parameter(launch.facts, index), memory.bytes.size()),
                "keep the memory until the buffer is released, or create it with CL_MEM_COPY_HOST_PTR.");
}

void check_memory_use(const Launch& launch, Command& command) {
  for (std::size_t index = 0; index < launch.kernel.arguments.size(); ++index) {
    Argument& argument = launch.kernel.arguments[index];
    const int findings_before = launch.call.finding_count();
    if (!argument.memory) {
      if (argument.judged_version != 0 || launch.facts.parameters[index].kind != ParameterKind::value)
        continue;
      check_value_data(launch, index);
      if (launch.call.finding_count() == findings_before) argument.judged_version = 1;
      continue;
    }
    check_host_memory_lives(launch, index);
    const std::uint64_t version =
        (launch.finds_contents(index) ? argument.memory->storage->contents.version() : 0) + 1;
    // Data that has passed is looked at again for only some of the many ways that a kernel may go through it.
    const KernelCode& code = *launch.kernel.code;
    const bool looks_again = !launch.pattern.is_sound && (code.is_new() || code.pattern_count % 4 == 0);
    if (!launch.is_untraced()) {
      if (version != argument.judged_version || looks_again) check_buffer_data(launch, index);
      const bool has_passed = launch.call.finding_count() == findings_before;
      argument.judged_version = has_passed ? version : 0;
      if (has_passed) check_written(launch, index);
    }
    for (const bool is_write : {true, false}) {
      Reach reach = (is_write ? launch.pattern.writes : launch.pattern.reads)[index];
      if (reach.hull.empty()) continue;
      reach.runs_offset = argument.memory->bytes.begin;
      reach.hull = reach.hull.shifted(reach.runs_offset);
      command.use(argument.memory, std::move(reach), is_write, launch.kernel.code->facts, index);
    }
  }
}

/// Before the launch is forwarded, since its pattern lasts only while the lock is held.
void record_writes(const Launch& launch) {
  for (std::size_t index = 0; index < launch.kernel.arguments.size(); ++index) {
    const Memory* memory = launch.kernel.arguments[index].memory.get();
    const Parameter& parameter = launch.facts.parameters[index];
    if (memory == nullptr) continue;
    Storage& storage = *memory->storage;
    storage.has_met_kernel = true;
    storage.last_upload_count = 0;
    if (parameter.writes == Seen::no) continue;
    note_short_range(launch, index);
    const Reach& reach = launch.pattern.writes[index];
    const bool is_exact = parameter.writes == Seen::yes && !launch.is_unclear() &&
                          launch.pattern.footprint->is_exhaustive && !launch.use_of(index)->has_other_writes;
    if (launch.is_solid(index, true)) {
      storage.written.add_at_least(reach.hull.shifted(memory->bytes.begin));
    } else if (!is_exact) {
      storage.written.add_at_least(memory->bytes);
    } else if (!storage.written.first_gap(reach.hull.shifted(memory->bytes.begin)).empty()) {
      for (const ByteRun run : launch.use_of(index)->writes.runs())
        storage.written.add_at_least(run.shifted(memory->bytes.begin).within(memory->bytes));
    }
    storage.contents.forget();
    const bool is_solid = reach.certainty == Reach::Certainty::dense ||
                          (reach.certainty == Reach::Certainty::exact && !reach.runs);
    // A kernel that works in place may well leave its result in a part of the buffer.
    const bool is_result = is_solid && (parameter.reads == Seen::no || launch.facts.group_dependence.empty());
    storage.result = {reach.hull.shifted(memory->bytes.begin),
                      is_result ? launch.kernel.code->facts : nullptr, index};
  }
}

/// A launch that could not be followed may write anything.
void record_unknown_writes(const Kernel& kernel) {
  for (const Argument& argument : kernel.arguments) {
    if (!argument.memory) continue;
    argument.memory->storage->written.add_at_least(argument.memory->bytes);
    argument.memory->storage->contents.forget();
  }
}

void launch_kernel(Call& call, cl_kernel handle, const GivenRange& given) {
  Command command(call);
  const auto kernel = state().objects.find<Kernel>(handle);
  if (!kernel || command.queue() == nullptr) {
    if (kernel) record_unknown_writes(*kernel);
    command.submit();
    return;
  }
  const KernelFacts& facts = *kernel->code->facts;
  const Device& device = command.queue()->device;
  if (state().timeline.is_on()) call.add_detail("kernel_name", facts.name);
  check_same_context(call, *kernel, *command.queue());
  check_built_for(call, *kernel, device);
  const std::optional<frontend::LaunchValues> values = checked_values(call, given, facts, device);
  const bool are_usable = check_arguments(call, command, *kernel);
  if (values && are_usable) {
    LaunchPattern& pattern = pattern_of(*kernel, *values, device.handle, command.clock());
    const Launch launch{call, *kernel, facts, *values, pattern, command.clock()};
    const int findings_before = call.finding_count();
    // A local size of zeros has the key of none.
    if (pattern.shape_key != kernel->code->sound_shape_key ||
        (given.local != nullptr && given.local[0] == 0)) {
      check_range(call, *kernel, given, device, false);
      check_resources(launch, device);
      if (call.finding_count() == findings_before) kernel->code->sound_shape_key = pattern.shape_key;
    }
    if (!pattern.is_sound && !launch.is_untraced()) {
      check_bounds(launch);
      for (std::size_t index = 0; index < kernel->arguments.size(); ++index) {
        if (kernel->arguments[index].memory) check_access_flags(launch, index);
      }
    }
    check_memory_use(launch, command);
    pattern.is_sound = call.finding_count() == findings_before;
    record_writes(launch);
  } else {
    if (values) check_range(call, *kernel, given, device, false);
    record_unknown_writes(*kernel);
  }
  const bool is_accepted = command.submit(false, facts.name);
  if (!values) return;
  const bool may_be_for_size = call.status() == CL_INVALID_WORK_GROUP_SIZE ||
                               call.status() == CL_INVALID_WORK_ITEM_SIZE ||
                               call.status() == CL_OUT_OF_RESOURCES;
  if (may_be_for_size && !call.has_error()) check_range(call, *kernel, given, device, true);
  if (may_be_for_size || is_accepted) check_kernel_limit(call, *kernel->code, given, device);
}

void on_launch(Call& call, cl_command_queue /*queue*/, cl_kernel kernel, cl_uint dimensions,
               const std::size_t* offset, const std::size_t* global, const std::size_t* local) {
  launch_kernel(call, kernel, {dimensions, offset, global, local});
}

void on_task(Call& call, cl_command_queue /*queue*/, cl_kernel kernel) {
  const std::size_t one = 1;
  launch_kernel(call, kernel, {1, nullptr, &one, &one});
}

}  // namespace

void install_launch_hooks(cl_icd_dispatch& table) {
  CLFIT_HOOK(clEnqueueNDRangeKernel, on_launch);
  CLFIT_HOOK(clEnqueueTask, on_task);
}

}  // namespace clfit::layer
