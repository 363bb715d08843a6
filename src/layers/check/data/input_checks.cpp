// Whether what a kernel reads has been written, and whether it writes all that it seems meant to.
#include "base/element_type.hpp"
#include "layers/check/launch/launch.hpp"

#include <bit>
#include <cstring>

namespace clfit::layer {
namespace {

/// One buffer argument of a launch. Offsets count from the argument's start.
struct Input : CheckedArgument {
  const MemoryRecord& memory = *record.memory;
  const BufferStorage& storage = *memory.storage;
  const std::uint64_t element_bytes = type.size_bytes;

  void check() const {
    if (parameter.reads == Seen::no || state().misses_commands) return;
    if (storage.written.first_gap(memory.bytes).empty()) return check_last_upload();
    const Interval written = written_from(0);
    const Interval gap = first_unwritten_read();
    const bool is_one_run = !written.empty() && written_from(written.end).empty();
    const bool is_repeated =
        is_one_run && storage.last_upload == placed(written) && storage.last_upload_count > 1;
    const bool is_count =
        is_one_run && !is_repeated && element_bytes > 1 && written.size() != element_bytes &&
        (written.size() * element_bytes == memory.bytes.size() || is_count_of_reads(written.size()));
    const bool is_surely_missed = written.empty() || (is_count && read_bytes() == 0);
    if (gap.empty() ? !is_surely_missed || !reads_somewhere() : is_padding_of_last_group(gap)) return;
    if (is_written_through_alias()) return;
    if (is_count) return report_count(written.size(), type);
    if (is_one_run && !is_repeated && type.lanes > 1 && written.size() > element_bytes &&
        written.size() * scalar_bytes(type.kind) == memory.bytes.size()) {
      return report_count(written.size(), numeric_type(type.kind));
    }
    if (written.empty()) {
      return warn(
          FindingId::read_before_write,
          fmt::format("{} is read by the kernel, but nothing has written any of its {} bytes.", name(),
                      memory.bytes.size()),
          "upload or fill it first, or create it with CL_MEM_COPY_HOST_PTR. A new buffer is not zeroed.");
    }
    const std::uint64_t pitch_bytes = written_from(written.end).begin - written.begin;
    if (!is_one_run && element_bytes > 1 && written.size() > element_bytes &&
        written.size() * element_bytes == pitch_bytes) {
      warn(FindingId::count_not_bytes,
           fmt::format("of each row of {1} bytes in {2}, only {0} were written, and {0} is a row's "
                       "number of elements.",
                       written.size(), pitch_bytes, name()),
           fmt::format("give the width of a region in bytes: {}.", pitch_bytes));
    }
    warn(FindingId::read_before_write,
         fmt::format("{} is read at byte {}, but nothing has written bytes {} to {} of its {}.", name(),
                     gap.begin, gap.begin, gap.end, memory.bytes.size()),
         is_repeated
             ? fmt::format("the same {0} bytes were uploaded {1} times: advance the offset by {0} each time.",
                           written.size(), storage.last_upload_count)
             : "write all that the kernel reads; offsets and sizes are in bytes.");
  }

 private:
  [[nodiscard]] Interval placed(Interval run) const {
    return run.shifted(memory.bytes.begin).within(memory.bytes);
  }
  [[nodiscard]] Interval relative(Interval run) const { return run.shifted(0 - memory.bytes.begin); }
  [[nodiscard]] Interval written_from(std::uint64_t offset) const {
    return relative(storage.written.first_in({memory.bytes.begin + offset, memory.bytes.end}));
  }
  [[nodiscard]] std::uint64_t read_bytes() const { return use != nullptr ? use->reads.hull().size() : 0; }
  [[nodiscard]] bool is_count_of_reads(std::uint64_t size_bytes) const {
    return size_bytes == divide_up(read_bytes(), element_bytes);
  }

  /// Whether it reads what it cannot have written itself, at offsets that are not known.
  [[nodiscard]] bool reads_somewhere() const {
    if (use != nullptr && use->has_other_first_reads) return true;
    return parameter.reads == Seen::yes && !parameter.may_overwrite &&
           (use == nullptr || launch.is_unclear() || use->has_other_reads);
  }

  /// Returns the bytes from the first that the kernel reads and nothing has written, up to the next that is
  /// written.
  [[nodiscard]] Interval first_unwritten_read() const {
    if (use == nullptr) return {};
    const ByteSet& reads = parameter.may_overwrite ? use->first_reads : use->reads;
    const std::vector<Interval> hull{reads.hull()};
    for (const Interval run : !parameter.may_overwrite && is_solid(false) ? hull : reads.runs()) {
      // A wide read may take in padding, which the kernel then ignores.
      const Interval gap =
          storage.written.first_gap(placed(run), std::min(run.size(), use->widest_read_bytes));
      if (!gap.empty()) return relative(storage.written.first_gap({gap.begin, memory.bytes.end}));
    }
    return {};
  }

  /// Programs pad a buffer to whole work-groups in place of a bounds check, and ignore what comes of the
  /// padding.
  [[nodiscard]] bool is_padding_of_last_group(Interval gap) const {
    const std::uint64_t item_bytes = read_bytes() / launch.item_count();
    const std::uint64_t group_bytes = saturating_multiply(launch.values.local[0], item_bytes);
    return launch.values.dimensions == 1 && gap.end == memory.bytes.size() && gap.end == read_bytes() &&
           gap.size() > item_bytes && gap.size() < group_bytes && gap.begin > group_bytes;
  }

  [[nodiscard]] bool is_written_through_alias() const {
    for (std::size_t other = 0; other < launch.kernel.arguments.size(); ++other) {
      const auto& alias = launch.kernel.arguments[other].memory;
      if (other != index && alias && alias->storage == memory.storage &&
          alias->bytes.overlaps(memory.bytes) && launch.facts.parameters[other].writes != Seen::no)
        return true;
    }
    return false;
  }

  /// Looks for a short upload over older contents. A program that updates a part on purpose mostly updates
  /// others too.
  void check_last_upload() const {
    const Interval upload = storage.last_upload;
    if (storage.last_upload_count != 1 || storage.has_inner_upload || upload.begin != memory.bytes.begin)
      return;
    if (element_bytes >= 4 && upload.size() > 4 * element_bytes && read_bytes() == memory.bytes.size() &&
        is_count_of_reads(upload.size())) {
      warn(FindingId::count_not_bytes,
           fmt::format("the last upload replaced only the first {0} of the {1} bytes of {2}, and {0} is its "
                       "number of elements.",
                       upload.size(), memory.bytes.size(), name()),
           "if the whole array was meant, pass the size in bytes: " + describe_size(upload.size(), type));
    }
  }

  void report_count(std::uint64_t count, const ElementType& counted_type) const {
    warn(FindingId::count_not_bytes,
         fmt::format("only {0} of the {1} bytes of {2} were written before the kernel reads it, "
                     "and {0} is its number of elements.",
                     count, memory.bytes.size(), name()),
         "pass the size in bytes: " + describe_size(count, counted_type));
  }
};

/// What a launch's other arguments say of the number of elements that it is meant to write.
struct CountHints {
  bool match_range = false;
  bool match_buffer = false;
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
      hints.match_range = hints.match_range || value == item_count;
      hints.match_buffer = hints.match_buffer || value == buffer_count;
      continue;
    }
    const std::uint64_t read_end_bytes = launch.use_of(index)->reads.hull().end;
    if (type.size_bytes == 0 || read_end_bytes == 0) continue;
    const std::uint64_t read_count = divide_up(read_end_bytes, type.size_bytes);
    const std::uint64_t given_count =
        argument.memory->storage->written.first_in(argument.memory->bytes).size() / type.size_bytes;
    // An input that is read to its end leaves nothing for more work-items to do.
    hints.match_range = hints.match_range || (read_count >= given_count && read_count >= item_count);
    hints.match_buffer = hints.match_buffer || (read_count == item_count && given_count == buffer_count);
  }
  return hints;
}

}  // namespace

void check_written(const CheckedArgument& argument) { Input{argument}.check(); }

void note_short_range(const CheckedArgument& argument) {
  const CheckedLaunch& launch = argument.launch;
  const MemoryRecord& memory = *argument.record.memory;
  const std::uint64_t element_bytes = argument.type.size_bytes;
  const std::uint64_t item_count = launch.item_count();
  const AccessedBytes& accessed = launch.pattern.writes[argument.index];
  if (accessed.hull.end >= memory.bytes.size() || !memory.storage->written.first_in(memory.bytes).empty())
    return;
  const bool is_one_run =
      (accessed.certainty == Certainty::exact && !accessed.runs) || argument.is_solid(true);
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
  const bool is_suspicious = hints.match_buffer || (is_rounded_down && !std::has_single_bit(missed_count));
  if (hints.match_range || !is_suspicious) return;
  memory.storage->short_write = {
      accessed.hull.shifted(memory.bytes.begin), memory.bytes,
      fmt::format(
          "{} has {} elements, and the kernel ran {} work-item{}", argument.name(), buffer_count, item_count,
          is_rounded_down ? fmt::format("s, which is that rounded down to groups of {}", group_items) : ""),
      is_rounded_down
          ? fmt::format("round the global size up to {}, and check the index against {} in the kernel.",
                        item_count + group_items, buffer_count)
          : fmt::format("pass a global size of {} to clEnqueueNDRangeKernel.", buffer_count)};
}

}  // namespace clfit::layer
