// Launching a kernel.
#include <algorithm>

#include "layers/check/hooks/hooks.hpp"
#include "layers/check/launch/launch.hpp"
#include "layers/check/launch/memory_use.hpp"
#include "layers/check/launch/pattern.hpp"
#include "layers/check/launch/range_checks.hpp"
#include "layers/check/tracking/command.hpp"
#include "rules/arguments.hpp"

namespace clfit::layer {
namespace {

/// Returns whether all arguments are set and alive.
bool check_arguments(Call& call, EnqueuedCommand& command, const KernelRecord& kernel) {
  const KernelFacts& facts = *kernel.code->facts;
  bool are_usable = true;
  for (std::size_t index = 0; index < kernel.arguments.size(); ++index) {
    const ArgumentRecord& argument = kernel.arguments[index];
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

void check_built_for(Call& call, const KernelRecord& kernel, const DeviceRecord& device) {
  const auto* program = static_cast<const ProgramRecord*>(kernel.parent.get());
  if (program == nullptr || program->built_for.empty() || state().has_sub_devices || call.has_error()) return;
  if (std::count(program->built_for.begin(), program->built_for.end(), device.handle) != 0) return;
  call.violation(FindingId::invalid_build, CL_INVALID_PROGRAM_EXECUTABLE,
                 fmt::format("kernel \"{}\" is launched on a device that its program was not built for.",
                             kernel.code->facts->name),
                 "pass that device to clBuildProgram too, or pass 0 and NULL for all.");
}

void launch_kernel(Call& call, cl_kernel handle, const GivenRange& given) {
  EnqueuedCommand command(call);
  const auto kernel = state().objects.find<KernelRecord>(handle);
  if (!kernel || command.queue() == nullptr) {
    if (kernel) record_unknown_writes(*kernel);
    command.submit();
    return;
  }
  const KernelFacts& facts = *kernel->code->facts;
  const DeviceRecord& device = command.queue()->device;
  if (state().timeline.is_on()) call.add_detail("kernel_name", facts.name);
  check_same_context(call, *kernel, *command.queue());
  check_built_for(call, *kernel, device);
  const std::optional<frontend::LaunchValues> values = checked_values(call, given, facts, device);
  const bool are_usable = check_arguments(call, command, *kernel);
  if (values && are_usable) {
    LaunchPattern& pattern = pattern_of(*kernel, *values, device.handle, command.clock());
    const CheckedLaunch launch{call, *kernel, facts, *values, pattern, command.clock()};
    const int findings_before = call.finding_count();
    // A local size of zeros has the same key as no local size, but is an error.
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
