#include "layers/check/data/short_writes.hpp"

#include <bit>
#include <cstring>

#include "base/element_type.hpp"
#include "rules/arguments.hpp"

namespace clfit::layer {
namespace {

/// What a launch's other arguments say of the number of elements that it is meant to write.
struct CountHints {
  bool name_range = false;
  bool name_buffer = false;
};

CountHints count_hints(const CheckedLaunch& launch, std::uint64_t buffer_count) {
  const std::uint64_t item_count = launch.item_count();
  CountHints hints;
  for (std::size_t index = 0; index < launch.kernel.arguments.size(); ++index) {
    const ArgumentRecord& argument = launch.kernel.arguments[index];
    const ElementType& type = launch.facts.parameters[index].type;
    if (!argument.memory) {
      std::uint64_t value = 0;
      if (!is_integer(type.kind) || type.lanes != 1 || argument.bytes.empty()) continue;
      std::memcpy(&value, argument.bytes.data(), std::min(argument.bytes.size(), sizeof value));
      hints.name_range = hints.name_range || value == item_count;
      hints.name_buffer = hints.name_buffer || value == buffer_count;
      continue;
    }
    const std::uint64_t read_end_bytes = launch.use_of(index)->reads.hull().end;
    if (type.size_bytes == 0 || read_end_bytes == 0) continue;
    const std::uint64_t read_count = divide_up(read_end_bytes, type.size_bytes);
    const std::uint64_t given_count =
        argument.memory->storage->written.first_in(argument.memory->bytes).size() / type.size_bytes;
    // An input that is read to its end leaves nothing for more work-items to do.
    hints.name_range = hints.name_range || (read_count >= given_count && read_count >= item_count);
    hints.name_buffer = hints.name_buffer || (read_count == item_count && given_count == buffer_count);
  }
  return hints;
}

}  // namespace

void note_short_range(const CheckedLaunch& launch, std::size_t index) {
  const MemoryRecord& memory = *launch.kernel.arguments[index].memory;
  const std::uint64_t element_bytes = launch.facts.parameters[index].type.size_bytes;
  const std::uint64_t item_count = launch.item_count();
  const AccessedBytes& accessed = launch.pattern.writes[index];
  if (accessed.hull.end >= memory.bytes.size() || !memory.storage->written.first_in(memory.bytes).empty())
    return;
  const bool is_one_run = (accessed.certainty == AccessedBytes::Certainty::exact && !accessed.runs) ||
                          launch.is_solid(index, true);
  const bool is_element_per_item =
      is_one_run && launch.values.dimensions == 1 && element_bytes != 0 &&
      !launch.facts.id_calls[0].empty() &&
      accessed.hull == Interval{0, saturating_multiply(item_count, element_bytes)};
  if (!is_element_per_item || launch.is_unclear() || memory.bytes.size() % element_bytes != 0) return;

  const std::uint64_t buffer_count = memory.bytes.size() / element_bytes;
  const std::uint64_t missed_count = buffer_count - item_count;
  const std::uint64_t group_items = launch.values.local[0];
  const bool is_rounded_down = missed_count < group_items && item_count % group_items == 0;
  if (!is_rounded_down && item_count != 1) return;
  const CountHints hints = count_hints(launch, buffer_count);
  // A few spare elements, such as a terminator or a guard, mostly number a power of two.
  const bool is_telling = hints.name_buffer || (is_rounded_down && !std::has_single_bit(missed_count));
  if (hints.name_range || !is_telling) return;
  memory.storage->short_write = {
      accessed.hull.shifted(memory.bytes.begin), memory.bytes,
      fmt::format(
          "{} has {} elements, and the kernel ran {} work-item{}",
          rules::describe_parameter(launch.facts, index), buffer_count, item_count,
          is_rounded_down ? fmt::format("s, which is that rounded down to groups of {}", group_items) : ""),
      is_rounded_down
          ? fmt::format("round the global size up to {}, and check the index against {} in the kernel.",
                        item_count + group_items, buffer_count)
          : fmt::format("pass a global size of {} to clEnqueueNDRangeKernel.", buffer_count)};
}

void note_short_copy(const Part& from, const Part& to) {
  const BufferStorage::Result& result = from.storage().result;
  if (!result.kernel || from.box.start != result.bytes.begin) return;
  const ElementType& type = result.kernel->parameters[result.parameter].type;
  const Interval copied = to.box.hull();
  const Interval meant = Interval{0, result.bytes.size()}.shifted(copied.begin);
  // One element is copied on purpose, even if its size happens to be the count.
  if (type.size_bytes < 2 || copied.size() == type.size_bytes ||
      saturating_multiply(copied.size(), type.size_bytes) != meant.size() ||
      !to.storage().written.first_in(meant).empty()) {
    return;
  }
  to.storage().short_write = {
      copied, meant,
      fmt::format("they were copied from {}, and {} is its number of elements",
                  rules::describe_parameter(*result.kernel, result.parameter), copied.size()),
      fmt::format("give the copy its size in bytes: {} * sizeof({}) = {}.", copied.size(), opencl_name(type),
                  meant.size())};
}

void check_short_write(Call& call, const Part& from) {
  const BufferStorage& storage = from.storage();
  if (!storage.short_write || storage.is_aliased || state().misses_commands) return;
  const auto& [written, meant, cause, fix] = *storage.short_write;
  if (!from.box.is_contiguous() || from.box.hull() != meant ||
      !storage.written.first_in({written.end, meant.end}).empty()) {
    return;
  }
  call.report(make_finding(FindingId::read_before_write, Severity::warning,
                           fmt::format("{} fetches {} bytes, but only the first {} were written: {}.",
                                       call.name(), meant.size(), written.size(), cause),
                           fix));
}

}  // namespace clfit::layer
