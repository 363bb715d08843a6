// Launching a kernel.

#include "layers/check/hooks/hooks.hpp"
#include "layers/check/launch/launch.hpp"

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
          FindingId::use_after_release, Severity::error,
          fmt::format("the {} set as {} has been released, and clSetKernelArg does not keep it alive.",
                      noun_of(held->kind), role()),
          "release it after the launch is enqueued, or set the argument again.", role());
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
  if (program->built_for.contains(device.handle)) return;
  call.violation(FindingId::invalid_build, CL_INVALID_PROGRAM_EXECUTABLE,
                 fmt::format("kernel \"{}\" is launched on a device that its program was not built for.",
                             kernel.code->facts->name),
                 "pass that device to clBuildProgram too, or pass 0 and NULL for all.");
}

/// The system call takes as long as a launch, so it is made only at a buffer's first launch.
void check_host_memory_lives(const CheckedArgument& argument) {
  const MemoryRecord& memory = *argument.record.memory;
  const BufferStorage& storage = *memory.storage;
  if (storage.host_memory == nullptr || storage.was_kernel_argument ||
      is_readable(ByteBox::at(storage.host_memory + memory.bytes.begin, memory.bytes.size()).hull()))
    return;
  argument.launch.report(
      argument.index, FindingId::use_after_release, Severity::error,
      fmt::format("{} was created CL_MEM_USE_HOST_PTR, but its host memory has been freed, or is "
                  "shorter than its {} bytes.",
                  argument.name(), memory.bytes.size()),
      "keep the memory until the buffer is released, or create it with CL_MEM_COPY_HOST_PTR.");
}

/// Runs the data checks on each argument, and tells `command` which bytes the launch reads and writes.
void check_memory_use(const CheckedLaunch& launch, EnqueuedCommand& command) {
  for (std::size_t index = 0; index < launch.kernel.arguments.size(); ++index) {
    const CheckedArgument checked{launch, index};
    ArgumentRecord& argument = checked.record;
    const int findings_before = launch.call.finding_count();
    if (!argument.memory) {
      if (argument.judged_version != 0 || checked.parameter.kind != ParameterKind::value) continue;
      check_data(checked);
      if (launch.call.finding_count() == findings_before) argument.judged_version = 1;
      continue;
    }
    check_host_memory_lives(checked);
    const std::uint64_t version =
        (checked.finds_contents() ? argument.memory->storage->contents.version() : 0) + 1;
    // Data that has passed is looked at again for only some of the many ways that a kernel may go through it.
    const KernelCode& code = *launch.kernel.code;
    const bool looks_again = !launch.pattern.is_sound && (code.is_new() || code.pattern_count % 4 == 0);
    if (!launch.is_untraced()) {
      if (version != argument.judged_version || looks_again) check_data(checked);
      const bool has_passed = launch.call.finding_count() == findings_before;
      argument.judged_version = has_passed ? version : 0;
      if (has_passed) check_written(checked);
    }
    for (const bool is_write : {true, false}) {
      AccessedBytes accessed = (is_write ? launch.pattern.writes : launch.pattern.reads)[index];
      if (accessed.hull.empty()) continue;
      accessed.runs_offset = argument.memory->bytes.begin;
      accessed.hull = accessed.hull.shifted(accessed.runs_offset);
      command.use(argument.memory, std::move(accessed), is_write, launch.kernel.code->facts, index);
    }
  }
}

/// Call it before the launch is forwarded, since its pattern lasts only while the lock is held.
void record_writes(const CheckedLaunch& launch) {
  for (std::size_t index = 0; index < launch.kernel.arguments.size(); ++index) {
    const CheckedArgument argument{launch, index};
    const MemoryRecord* memory = argument.record.memory.get();
    const Parameter& parameter = argument.parameter;
    if (memory == nullptr) continue;
    BufferStorage& storage = *memory->storage;
    storage.was_kernel_argument = true;
    storage.last_upload_count = 0;
    if (parameter.writes == Seen::no) continue;
    note_short_range(argument);
    const AccessedBytes& accessed = launch.pattern.writes[index];
    const Interval hull = accessed.hull.shifted(memory->bytes.begin);
    const bool is_exact = parameter.writes == Seen::yes && !launch.is_unclear() &&
                          launch.pattern.traced->is_exhaustive && !argument.use->has_other_writes;
    if (argument.is_solid(true)) {
      storage.written.add_at_least(hull);
    } else if (!is_exact) {
      storage.written.add_at_least(memory->bytes);
    } else if (!storage.written.first_gap(hull).empty()) {
      for (const Interval run : argument.use->writes.runs())
        storage.written.add_at_least(run.shifted(memory->bytes.begin).within(memory->bytes));
    }
    storage.contents.forget();
    const bool is_solid =
        accessed.certainty == Certainty::dense || (accessed.certainty == Certainty::exact && !accessed.runs);
    // A kernel that works in place may well leave its result in a part of the buffer.
    const bool is_result = is_solid && (parameter.reads == Seen::no || launch.facts.group_dependence.empty());
    storage.result = {hull, is_result ? launch.kernel.code->facts : nullptr, index};
  }
}

/// Records that a launch which could not be followed may have written any byte of its buffers.
void record_unknown_writes(const KernelRecord& kernel) {
  for (const ArgumentRecord& argument : kernel.arguments) {
    if (argument.memory) argument.memory->mark_overwritten();
  }
}

void on_launch(EnqueuedCommand& command, const Known<KernelRecord>& kernel, cl_uint dimensions,
               const std::size_t* offset, const std::size_t* global, const std::size_t* local) {
  Call& call = command.call;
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
  const GivenRange range{call, *kernel, device, dimensions, offset, global, local};
  const std::optional<trace::LaunchValues> values = range.checked_values();
  const bool are_usable = check_arguments(call, command, *kernel);
  if (values && are_usable) {
    LaunchPattern& pattern = pattern_of(*kernel, *values, device.handle, command.clock());
    const CheckedLaunch launch{call, *kernel, facts, *values, pattern, command.clock()};
    const int findings_before = call.finding_count();
    // A local size of zeros has the same key as no local size, but is an error.
    if (pattern.shape_key != kernel->code->sound_shape_key || (local != nullptr && local[0] == 0)) {
      range.check(false);
      check_resources(launch, device);
      if (call.finding_count() == findings_before) kernel->code->sound_shape_key = pattern.shape_key;
    }
    if (!pattern.is_sound && !launch.is_untraced()) {
      check_bounds(launch);
      for (std::size_t index = 0; index < kernel->arguments.size(); ++index) {
        if (kernel->arguments[index].memory) check_access_flags({launch, index});
      }
    }
    check_memory_use(launch, command);
    pattern.is_sound = call.finding_count() == findings_before;
    record_writes(launch);
  } else {
    if (values) range.check(false);
    record_unknown_writes(*kernel);
  }
  const bool is_accepted = command.submit(false, facts.name);
  if (!values) return;
  const bool may_be_for_size = call.status() == CL_INVALID_WORK_GROUP_SIZE ||
                               call.status() == CL_INVALID_WORK_ITEM_SIZE ||
                               call.status() == CL_OUT_OF_RESOURCES;
  if (may_be_for_size && !call.has_error()) range.check(true);
  if (may_be_for_size || is_accepted) range.check_kernel_limit();
}

void on_task(EnqueuedCommand& command, cl_kernel kernel) {
  const std::size_t one = 1;
  on_launch(command, kernel, 1, nullptr, &one, &one);
}

}  // namespace

void install_launch_hooks(cl_icd_dispatch& table) {
  CLFIT_HOOK(clEnqueueNDRangeKernel, on_launch);
  CLFIT_HOOK(clEnqueueTask, on_task);
}

}  // namespace clfit::layer
