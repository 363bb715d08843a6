#include "layers/check/launch/memory_use.hpp"

#include "layers/check/data/short_writes.hpp"
#include "rules/arguments.hpp"

namespace clfit::layer {
namespace {

/// The system call takes as long as a launch, so it is made only at a buffer's first launch.
void check_host_memory_lives(const CheckedLaunch& launch, std::size_t index) {
  const MemoryRecord& memory = *launch.kernel.arguments[index].memory;
  const BufferStorage& storage = *memory.storage;
  if (storage.host_memory == nullptr || storage.was_kernel_argument ||
      is_readable(ByteBox::at(storage.host_memory + memory.bytes.begin, memory.bytes.size()).hull()))
    return;
  launch.report(index, FindingId::use_after_release, Severity::error,
                fmt::format("{} was created CL_MEM_USE_HOST_PTR, but its host memory has been freed, or is "
                            "shorter than its {} bytes.",
                            rules::describe_parameter(launch.facts, index), memory.bytes.size()),
                "keep the memory until the buffer is released, or create it with CL_MEM_COPY_HOST_PTR.");
}

}  // namespace

void check_memory_use(const CheckedLaunch& launch, EnqueuedCommand& command) {
  for (std::size_t index = 0; index < launch.kernel.arguments.size(); ++index) {
    ArgumentRecord& argument = launch.kernel.arguments[index];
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
      AccessedBytes accessed = (is_write ? launch.pattern.writes : launch.pattern.reads)[index];
      if (accessed.hull.empty()) continue;
      accessed.runs_offset = argument.memory->bytes.begin;
      accessed.hull = accessed.hull.shifted(accessed.runs_offset);
      command.use(argument.memory, std::move(accessed), is_write, launch.kernel.code->facts, index);
    }
  }
}

void record_writes(const CheckedLaunch& launch) {
  for (std::size_t index = 0; index < launch.kernel.arguments.size(); ++index) {
    const MemoryRecord* memory = launch.kernel.arguments[index].memory.get();
    const Parameter& parameter = launch.facts.parameters[index];
    if (memory == nullptr) continue;
    BufferStorage& storage = *memory->storage;
    storage.was_kernel_argument = true;
    storage.last_upload_count = 0;
    if (parameter.writes == Seen::no) continue;
    note_short_range(launch, index);
    const AccessedBytes& accessed = launch.pattern.writes[index];
    const bool is_exact = parameter.writes == Seen::yes && !launch.is_unclear() &&
                          launch.pattern.footprint->is_exhaustive && !launch.use_of(index)->has_other_writes;
    if (launch.is_solid(index, true)) {
      storage.written.add_at_least(accessed.hull.shifted(memory->bytes.begin));
    } else if (!is_exact) {
      storage.written.add_at_least(memory->bytes);
    } else if (!storage.written.first_gap(accessed.hull.shifted(memory->bytes.begin)).empty()) {
      for (const Interval run : launch.use_of(index)->writes.runs())
        storage.written.add_at_least(run.shifted(memory->bytes.begin).within(memory->bytes));
    }
    storage.contents.forget();
    const bool is_solid = accessed.certainty == AccessedBytes::Certainty::dense ||
                          (accessed.certainty == AccessedBytes::Certainty::exact && !accessed.runs);
    // A kernel that works in place may well leave its result in a part of the buffer.
    const bool is_result = is_solid && (parameter.reads == Seen::no || launch.facts.group_dependence.empty());
    storage.result = {accessed.hull.shifted(memory->bytes.begin),
                      is_result ? launch.kernel.code->facts : nullptr, index};
  }
}

void record_unknown_writes(const KernelRecord& kernel) {
  for (const ArgumentRecord& argument : kernel.arguments) {
    if (!argument.memory) continue;
    argument.memory->storage->written.add_at_least(argument.memory->bytes);
    argument.memory->storage->contents.forget();
  }
}

}  // namespace clfit::layer
