// Finds which bytes a launch touches, within a budget of time, and checks that it may touch them.
#include <fmt/ranges.h>

#include "base/element_type.hpp"
#include "base/hash.hpp"
#include "layers/check/launch/launch.hpp"

namespace clfit::layer {
namespace {

/// Keeps the time spent following work-items to an allowance for each kernel's first launches, which cost far
/// more to compile; half a microsecond a launch; and about a hundredth of the time that passes.
class StepBudget {
 public:
  static constexpr std::uint64_t sample_steps = 60'000;

  trace::Effort grant(const KernelCode& code) {
    constexpr std::uint64_t whole_range_steps = 400'000;
    if (state().settings.is_deep) return {10'000'000, 400'000'000};
    if (has_allowance(code))
      return {sample_steps, code.spent_steps < allowance_steps / 2 ? whole_range_steps : 0};
    const std::uint64_t now_ns = Timeline::now_ns();
    earn(static_cast<std::int64_t>((now_ns - std::exchange(last_ns_, now_ns)) / 1000));
    return steps_ <= 0 ? trace::Effort{}
                       : trace::Effort{sample_steps, steps_ == max_steps ? whole_range_steps / 2 : 0};
  }
  void earn_for_launch() { earn(40); }
  void spend(KernelCode& code, std::uint64_t steps) {
    constexpr std::uint64_t set_up_steps = 400;
    if (!has_allowance(code))
      steps_ = std::max(steps_ - static_cast<std::int64_t>(steps + set_up_steps), -max_steps);
    code.spent_steps += steps;
  }

 private:
  static constexpr std::uint64_t allowance_steps = 1'500'000;
  static constexpr std::int64_t max_steps = 300'000;
  static bool has_allowance(const KernelCode& code) {
    return code.is_new() && code.spent_steps < allowance_steps;
  }
  void earn(std::int64_t steps) { steps_ = std::min(steps_ + steps, max_steps); }

  std::int64_t steps_ = max_steps;
  std::uint64_t last_ns_ = 0;
};

StepBudget step_budget;  // Guarded by the layer's lock.

/// The words of a key are gathered here, so that a launch allocates nothing for its two keys. It is guarded
/// by the layer's lock, and never destroyed, since a program may launch from a static destructor.
std::vector<std::uint64_t>& key_words = *new std::vector<std::uint64_t>;

void add_to_key(auto... words) { (key_words.push_back(words), ...); }
/// The key is never zero, which marks an unused pattern.
std::uint64_t finished_key() { return hash_of(std::as_bytes(std::span(key_words))) | 1U; }

bool holds_integers(const ElementType& type) {
  return is_integer(type.kind) || type.kind == TypeKind::record;
}

/// Whether the kernel may compute addresses from this buffer's contents, and the layer knows them.
bool has_steady_integers(const KernelRecord& kernel, std::size_t index, const Clock& clock) {
  const std::vector<Parameter>& parameters = kernel.code->facts->parameters;
  const BufferStorage& storage = *kernel.arguments[index].memory->storage;
  if (storage.contents.version() == 0 || !holds_integers(parameters[index].type) ||
      storage.host_memory != nullptr || storage.is_aliased)
    return false;
  // While a user event holds the launch back, its buffers may yet change.
  if (clock.waits_for_user_event() || !storage.contents.are_in_place_for(clock)) return false;
  for (std::size_t other = 0; other < parameters.size(); ++other) {
    const auto& memory = kernel.arguments[other].memory;
    if (memory && memory->storage.get() == &storage && parameters[other].writes != Seen::no) return false;
  }
  return true;
}

/// Hashes everything about a launch that the device's limits bear on.
std::uint64_t shape_key_of(const KernelRecord& kernel, const trace::LaunchValues& values,
                           cl_device_id device) {
  key_words.clear();
  add_to_key(reinterpret_cast<std::uintptr_t>(device), values.dimensions);
  for (std::size_t d = 0; d < values.dimensions; ++d) add_to_key(values.global.at(d), values.local.at(d));
  for (const ArgumentRecord& argument : kernel.arguments) add_to_key(argument.array_bytes());
  return finished_key();
}

std::uint64_t key_of(const KernelRecord& kernel, const trace::LaunchValues& values, std::uint64_t shape_key,
                     const Clock& clock) {
  key_words.clear();
  add_to_key(shape_key, values.offset[0], values.offset[1], values.offset[2]);
  for (std::size_t index = 0; index < kernel.arguments.size(); ++index) {
    const ArgumentRecord& argument = kernel.arguments[index];
    if (argument.memory) {
      add_to_key(argument.memory->flags);
      if (has_steady_integers(kernel, index, clock))
        add_to_key(argument.memory->storage->contents.version(), argument.memory->bytes.begin);
    } else {
      add_to_key((argument.is_null ? 1U : 0U) | (argument.is_svm ? 2U : 0U));
      if (holds_integers(kernel.code->facts->parameters[index].type)) add_to_key(hash_of(argument.bytes));
    }
  }
  return finished_key();
}

/// Whether the kernel has code that would misuse a buffer: one that is still empty, or whose flags forbid it.
bool may_misuse_a_buffer(const KernelRecord& kernel) {
  for (std::size_t index = 0; index < kernel.arguments.size(); ++index) {
    const MemoryRecord* memory = kernel.arguments[index].memory.get();
    const Parameter& parameter = kernel.code->facts->parameters[index];
    if (memory == nullptr) continue;
    if (parameter.writes == Seen::yes && (memory->flags & CL_MEM_READ_ONLY) != 0) return true;
    const bool is_empty = !parameter.may_overwrite && memory->storage->written.empty();
    if (parameter.reads == Seen::yes && (is_empty || (memory->flags & CL_MEM_WRITE_ONLY) != 0)) return true;
  }
  return false;
}

/// Returns null if the budget has no time left for it.
std::shared_ptr<const trace::Accesses> trace_launch(KernelRecord& kernel, trace::LaunchValues values,
                                                    const Clock& clock, bool was_glanced_at) {
  constexpr std::uint64_t glance_steps = 150;
  KernelCode& code = *kernel.code;
  trace::Effort effort = step_budget.grant(code);
  if (effort.sample_steps == 0 && may_misuse_a_buffer(kernel)) effort.sample_steps = StepBudget::sample_steps;
  if (effort.sample_steps == 0 && was_glanced_at) return nullptr;
  code.argument_values.resize(kernel.arguments.size());
  for (std::size_t index = 0; index < kernel.arguments.size(); ++index) {
    const ArgumentRecord& argument = kernel.arguments[index];
    trace::ArgumentValue& value = code.argument_values[index];
    value = {argument.bytes, argument.is_null, argument.array_bytes()};
    if (argument.memory && has_steady_integers(kernel, index, clock))
      value.bytes = argument.memory->storage->contents.known_from(argument.memory->bytes);
  }
  values.arguments = code.argument_values;
  if (effort.sample_steps == 0 && !code.tracer->last_item_strays(values, glance_steps)) return nullptr;
  effort.sample_steps = std::max(effort.sample_steps, StepBudget::sample_steps);
  auto traced = std::make_shared<trace::Accesses>(code.tracer->find(values, effort));
  step_budget.spend(code, traced->steps);
  return traced;
}

AccessedBytes bytes_accessed_in(const LaunchPattern& pattern, const KernelRecord& kernel, std::size_t index,
                                bool is_write, std::uint64_t item_count) {
  const MemoryRecord& memory = *kernel.arguments[index].memory;
  const Parameter& parameter = kernel.code->facts->parameters[index];
  const Interval whole{0, memory.bytes.size()};
  const bool is_untraced = !pattern.traced && kernel.code->tracer;
  AccessedBytes guess{whole, is_untraced ? Certainty::untraced : Certainty::guessed};
  const Seen seen = is_write ? parameter.writes : parameter.reads;
  // Where the code does not tell, take it to read, and to write only a buffer that is good for nothing else.
  const bool is_traced =
      pattern.traced &&
      !(is_write ? pattern.traced->arrays[index].writes : pattern.traced->arrays[index].reads).empty();
  if (seen == Seen::maybe && !is_traced)
    return is_write == ((memory.flags & CL_MEM_WRITE_ONLY) != 0) ? guess : AccessedBytes{};
  if (seen == Seen::no) return {};
  if (!pattern.traced) return guess;
  const trace::Accesses& traced = *pattern.traced;
  const trace::ArrayUse& use = traced.arrays[index];
  const ByteSet& runs = is_write ? use.writes : use.reads;
  const bool has_others = is_write ? use.has_other_writes : use.has_other_reads;
  if (runs.empty()) return has_others || traced.skipped_code ? guess : AccessedBytes{};
  const bool is_exact = traced.is_exhaustive && !has_others && !traced.skipped_code;
  const Interval hull = runs.hull().within(whole);
  if (is_exact && runs.runs().size() == 1) return {hull};
  // With about an element for each work-item, a sample's hull has no holes to speak of. So the elements of a
  // dense access have a size, which those of a void* lack.
  const bool is_dense = !traced.is_exhaustive && !hull.empty() &&
                        hull.size() <= saturating_multiply(item_count, parameter.type.size_bytes);
  const Certainty inexact = is_dense ? Certainty::dense : Certainty::sampled;
  return {hull, is_exact ? Certainty::exact : inexact, std::shared_ptr<const ByteSet>(pattern.traced, &runs)};
}

/// Returns a text such as "work-item (3, 7), at blur.cl:12".
std::string describe_touch(const CheckedLaunch& launch, const trace::Touch& touch) {
  const auto ids = std::span(touch.item).first(launch.values.dimensions);
  return fmt::format("work-item {}, at {}",
                     ids.size() == 1 ? std::to_string(ids[0]) : fmt::format("({})", fmt::join(ids, ", ")),
                     launch.kernel.code->tracer->where(touch));
}

void report_overrun(const CheckedLaunch& launch, std::size_t index, const trace::ArrayUse& use,
                    std::uint64_t size_bytes) {
  const bool is_own = index >= launch.facts.parameters.size();
  const bool is_local = is_own || launch.facts.parameters[index].space == AddressSpace::local;
  const bool is_past_end = use.highest->end > static_cast<std::int64_t>(size_bytes);
  const trace::Touch& touch = is_past_end ? *use.highest : *use.lowest;
  const char* verb = touch.is_write ? "writes" : "reads";
  const std::string array =
      is_own ? fmt::format("the local array \"{}\" of kernel \"{}\"", use.local_name, launch.facts.name)
             : rules::describe_parameter(launch.facts, index);
  const auto report = [&](const std::string& what, std::string fix) {
    launch.report(index, FindingId::buffer_overrun, Severity::error,
                  fmt::format("{} {} ({}).", array, what, describe_touch(launch, touch)), std::move(fix));
  };
  if (!is_own && launch.kernel.arguments[index].is_null)
    return report(fmt::format("is NULL, but the kernel {} it", verb), "pass a buffer.");
  if (!is_past_end) {
    return report(
        fmt::format("starts at byte 0, but the kernel {} from byte {} on", verb, touch.begin),
        "leave out the work-items at the edge, or clamp the index; if it is an int, it may have overflowed.");
  }
  const auto needed_bytes = static_cast<std::uint64_t>(touch.end);
  report(fmt::format("has {} bytes, but the kernel {} up to {} bytes past its end", size_bytes, verb,
                     needed_bytes - size_bytes),
         is_local ? fmt::format("give it {} bytes, or use a smaller work-group.", needed_bytes)
                  : fmt::format("check the index against the element count in the kernel, launch fewer "
                                "work-items, or make the buffer {} bytes.",
                                needed_bytes));
  if (is_own) return;
  const ElementType& type = launch.facts.parameters[index].type;
  if (type.size_bytes < 2 || size_bytes < 2 || divide_up(needed_bytes, type.size_bytes) != size_bytes) return;
  launch.report(index, FindingId::count_not_bytes, Severity::warning,
                fmt::format("{} was given a size of {}, which is its number of elements, not of bytes.",
                            array, size_bytes),
                "pass " + describe_size(size_bytes, type));
}

}  // namespace

LaunchPattern& pattern_of(KernelRecord& kernel, const trace::LaunchValues& values, cl_device_id device,
                          const Clock& clock) {
  KernelCode& code = *kernel.code;
  const std::size_t count = kernel.arguments.size();
  const std::uint64_t shape_key = shape_key_of(kernel, values, device);
  const std::uint64_t key = key_of(kernel, values, shape_key, clock);
  LaunchPattern& pattern = code.patterns.at((key >> 1U) % code.patterns.size());
  step_budget.earn_for_launch();
  const bool is_known = pattern.key == key;
  if (is_known && (pattern.traced || !code.tracer)) return pattern;
  pattern.traced = code.tracer ? trace_launch(kernel, values, clock, is_known) : nullptr;
  if (is_known && !pattern.traced) return pattern;

  ++code.pattern_count;
  pattern.key = key;
  pattern.shape_key = shape_key;
  pattern.is_sound = false;
  const std::uint64_t item_count = item_count_of(values);
  pattern.reads.assign(count, {});
  pattern.writes.assign(count, {});
  for (std::size_t index = 0; index < count; ++index) {
    if (!kernel.arguments[index].memory) continue;
    pattern.reads[index] = bytes_accessed_in(pattern, kernel, index, false, item_count);
    pattern.writes[index] = bytes_accessed_in(pattern, kernel, index, true, item_count);
  }
  return pattern;
}

void check_bounds(const CheckedLaunch& launch) {
  if (!launch.pattern.traced) return;
  const std::vector<trace::ArrayUse>& arrays = launch.pattern.traced->arrays;
  for (std::size_t index = 0; index < arrays.size(); ++index) {
    const trace::ArrayUse& use = arrays[index];
    std::uint64_t size_bytes = use.local_bytes;
    if (index < launch.kernel.arguments.size()) {
      const ArgumentRecord& argument = launch.kernel.arguments[index];
      if (launch.facts.parameters[index].kind != ParameterKind::pointer || argument.is_svm) continue;
      if (!argument.memory && !argument.is_null && argument.local_bytes == 0) continue;
      size_bytes = argument.array_bytes();
    }
    if (use.highest && (use.lowest->begin < 0 || static_cast<std::uint64_t>(use.highest->end) > size_bytes)) {
      report_overrun(launch, index, use, size_bytes);
    }
  }
}

void check_access_flags(const CheckedArgument& argument) {
  const auto& [launch, index, record, parameter, type, use] = argument;
  const cl_mem_flags flags = record.memory->flags;
  if ((flags & (CL_MEM_READ_ONLY | CL_MEM_WRITE_ONLY)) == 0) return;
  const bool forbids_writes = (flags & CL_MEM_READ_ONLY) != 0;
  const Seen in_code = forbids_writes ? parameter.writes : parameter.reads;
  const bool is_seen = use != nullptr && (forbids_writes ? use->has_other_writes || !use->writes.empty()
                                                         : use->has_other_reads || !use->reads.empty());
  const bool is_certain = is_seen || (parameter.kind == ParameterKind::image && in_code == Seen::yes);
  if (!is_certain && (in_code != Seen::yes || !launch.is_unclear())) return;
  launch.report(index, FindingId::access_flags, is_certain ? Severity::error : Severity::warning,
                fmt::format("{} was created {}, but the kernel {}{} it.", argument.name(),
                            forbids_writes ? "CL_MEM_READ_ONLY" : "CL_MEM_WRITE_ONLY",
                            is_certain ? "" : "has code that ", forbids_writes ? "writes to" : "reads"),
                fmt::format("create it {}: these flags say what kernels may do, not what the host does.",
                            parameter.reads == Seen::no    ? "CL_MEM_WRITE_ONLY"
                            : parameter.writes == Seen::no ? "CL_MEM_READ_ONLY"
                                                           : "CL_MEM_READ_WRITE"));
}

}  // namespace clfit::layer
