#include "layers/check/launch/pattern.hpp"

#include "base/element_type.hpp"
#include "base/hash.hpp"

namespace clfit::layer {
namespace {

/// Keeps the time spent following work-items to an allowance for each kernel's first launches, which cost far
/// more to compile; half a microsecond a launch; and about a hundredth of the time that passes.
class StepBudget {
 public:
  static constexpr std::uint64_t sample_steps = 60'000;

  frontend::Effort grant(const KernelCode& code) {
    constexpr std::uint64_t whole_range_steps = 400'000;
    if (state().settings.is_deep) return {10'000'000, 400'000'000};
    if (has_allowance(code))
      return {sample_steps, code.spent_steps < allowance_steps / 2 ? whole_range_steps : 0};
    const std::uint64_t now_ns = Timeline::now_ns();
    earn(static_cast<std::int64_t>((now_ns - std::exchange(last_ns_, now_ns)) / 1000));
    return steps_ <= 0 ? frontend::Effort{}
                       : frontend::Effort{sample_steps, steps_ == max_steps ? whole_range_steps / 2 : 0};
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

/// Gathers the words of a key, which are then hashed in one call. Its memory is reused, since every launch
/// needs two keys.
class KeyWords {
 public:
  KeyWords& add(std::uint64_t word) {
    words_.push_back(word);
    return *this;
  }
  void clear() { words_.clear(); }
  /// The key is never zero, which marks an unused pattern.
  [[nodiscard]] std::uint64_t key() const { return hash_of(std::as_bytes(std::span(words_))) | 1U; }

 private:
  std::vector<std::uint64_t> words_;
};

/// It is guarded by the layer's lock, and never destroyed, since a program may launch from a static
/// destructor.
KeyWords& key_words = *new KeyWords;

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
std::uint64_t shape_key_of(const KernelRecord& kernel, const frontend::LaunchValues& values,
                           cl_device_id device) {
  key_words.clear();
  key_words.add(reinterpret_cast<std::uintptr_t>(device)).add(values.dimensions);
  for (std::size_t d = 0; d < values.dimensions; ++d)
    key_words.add(values.global.at(d)).add(values.local.at(d));
  for (const ArgumentRecord& argument : kernel.arguments)
    key_words.add(argument.memory ? argument.memory->bytes.size() : argument.local_bytes);
  return key_words.key();
}

std::uint64_t key_of(const KernelRecord& kernel, const frontend::LaunchValues& values,
                     std::uint64_t shape_key, const Clock& clock) {
  key_words.clear();
  key_words.add(shape_key).add(values.offset[0]).add(values.offset[1]).add(values.offset[2]);
  for (std::size_t index = 0; index < kernel.arguments.size(); ++index) {
    const ArgumentRecord& argument = kernel.arguments[index];
    if (argument.memory) {
      key_words.add(argument.memory->flags);
      if (has_steady_integers(kernel, index, clock))
        key_words.add(argument.memory->storage->contents.version()).add(argument.memory->bytes.begin);
    } else {
      key_words.add((argument.is_null ? 1U : 0U) | (argument.is_svm ? 2U : 0U));
      if (holds_integers(kernel.code->facts->parameters[index].type)) key_words.add(hash_of(argument.bytes));
    }
  }
  return key_words.key();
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
std::shared_ptr<const frontend::TracedAccesses> find_footprint(KernelRecord& kernel,
                                                               frontend::LaunchValues values,
                                                               const Clock& clock, bool was_glanced_at) {
  constexpr std::uint64_t glance_steps = 150;
  KernelCode& code = *kernel.code;
  frontend::Effort effort = step_budget.grant(code);
  if (effort.sample_steps == 0 && may_misuse_a_buffer(kernel)) effort.sample_steps = StepBudget::sample_steps;
  if (effort.sample_steps == 0 && was_glanced_at) return nullptr;
  code.argument_values.resize(kernel.arguments.size());
  for (std::size_t index = 0; index < kernel.arguments.size(); ++index) {
    const ArgumentRecord& argument = kernel.arguments[index];
    frontend::ArgumentValue& value = code.argument_values[index];
    value = {argument.bytes, argument.is_null,
             argument.memory ? argument.memory->bytes.size() : argument.local_bytes};
    if (argument.memory && has_steady_integers(kernel, index, clock))
      value.bytes = argument.memory->storage->contents.known_from(argument.memory->bytes);
  }
  values.arguments = code.argument_values;
  if (effort.sample_steps == 0 && !code.footprints->last_item_strays(values, glance_steps)) return nullptr;
  effort.sample_steps = std::max(effort.sample_steps, StepBudget::sample_steps);
  auto footprint = std::make_shared<frontend::TracedAccesses>(code.footprints->find(values, effort));
  step_budget.spend(code, footprint->steps);
  return footprint;
}

AccessedBytes bytes_accessed_in(const LaunchPattern& pattern, const KernelRecord& kernel, std::size_t index,
                                bool is_write, std::uint64_t item_count) {
  const MemoryRecord& memory = *kernel.arguments[index].memory;
  const Parameter& parameter = kernel.code->facts->parameters[index];
  const Interval whole{0, memory.bytes.size()};
  const bool is_untraced = !pattern.footprint && kernel.code->footprints;
  AccessedBytes guess{whole,
                      is_untraced ? AccessedBytes::Certainty::untraced : AccessedBytes::Certainty::guessed};
  const Seen seen = is_write ? parameter.writes : parameter.reads;
  // Where the code does not tell, take it to read, and to write only a buffer that is good for nothing else.
  const bool is_traced =
      pattern.footprint &&
      !(is_write ? pattern.footprint->arrays[index].writes : pattern.footprint->arrays[index].reads).empty();
  if (seen == Seen::maybe && !is_traced)
    return is_write == ((memory.flags & CL_MEM_WRITE_ONLY) != 0) ? guess : AccessedBytes{};
  if (seen == Seen::no) return {};
  if (!pattern.footprint) return guess;
  const frontend::TracedAccesses& footprint = *pattern.footprint;
  const frontend::ArrayUse& use = footprint.arrays[index];
  const ByteSet& runs = is_write ? use.writes : use.reads;
  const bool has_others = is_write ? use.has_other_writes : use.has_other_reads;
  if (runs.empty()) return has_others || footprint.skipped_code ? guess : AccessedBytes{};
  const bool is_exact = footprint.is_exhaustive && !has_others && !footprint.skipped_code;
  const Interval hull = runs.hull().within(whole);
  if (is_exact && runs.runs().size() == 1) return {hull};
  // With about an element for each work-item, a sample's hull has no holes to speak of. So the elements of a
  // dense access have a size, which those of a void* lack.
  const bool is_dense = !footprint.is_exhaustive && !hull.empty() &&
                        hull.size() <= saturating_multiply(item_count, parameter.type.size_bytes);
  return {hull,
          is_exact   ? AccessedBytes::Certainty::exact
          : is_dense ? AccessedBytes::Certainty::dense
                     : AccessedBytes::Certainty::sampled,
          std::shared_ptr<const ByteSet>(pattern.footprint, &runs)};
}

}  // namespace

LaunchPattern& pattern_of(KernelRecord& kernel, const frontend::LaunchValues& values, cl_device_id device,
                          const Clock& clock) {
  KernelCode& code = *kernel.code;
  const std::size_t count = kernel.arguments.size();
  const std::uint64_t shape_key = shape_key_of(kernel, values, device);
  const std::uint64_t key = key_of(kernel, values, shape_key, clock);
  LaunchPattern& pattern = code.patterns.at((key >> 1U) % code.patterns.size());
  step_budget.earn_for_launch();
  const bool is_known = pattern.key == key;
  if (is_known && (pattern.footprint || !code.footprints)) return pattern;
  pattern.footprint = code.footprints ? find_footprint(kernel, values, clock, is_known) : nullptr;
  if (is_known && !pattern.footprint) return pattern;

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

}  // namespace clfit::layer
