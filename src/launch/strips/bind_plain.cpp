// Binds Strips, and flat arrays that are cut at offsets.
#include <fmt/format.h>

#include <algorithm>
#include <numeric>

#include "base/error.hpp"
#include "base/text.hpp"
#include "launch/arguments/binder.hpp"
#include "launch/strips/arguments.hpp"
#include "launch/strips/fields.hpp"
#include "launch/strips/strip_set.hpp"
#include "model/index.hpp"

namespace clfit::launch {
namespace {

using detail::ArgumentData;
using RecordOffsets = std::vector<std::uint64_t>;

/// Where each of the Strips would begin if they lay one after another, and where the last would end.
RecordOffsets measure_strips(const ArgumentData& strips, std::uint64_t element_bytes,
                             const std::string& what) {
  const bool is_lockstep = strips.kind == ArgumentData::Kind::lockstep;
  if (strips.window.size() > (is_lockstep ? 0 : 1)) {
    refuse(FindingId::bad_window,
           fmt::format("{} is given strips with {} subscripts.", what, strips.window.size()),
           "give one subscript, which counts strips, or else Lockstep alone.");
  }
  const std::uint64_t record_elements = is_lockstep ? strips.record_elements : 1;
  if (record_elements == 0)
    refuse(FindingId::usage, fmt::format("the records of {} have no elements.", what),
           "give Lockstep a size of 1 or more.");
  const std::uint64_t record_bytes = saturating_multiply(element_bytes, record_elements);
  RecordOffsets offsets{0};
  for (const detail::Storage& strip : strips.storage) {
    if (strip.size_bytes % record_bytes != 0) {
      refuse(
          FindingId::shape_mismatch,
          fmt::format("strip {} of {} has {} bytes, which is not a whole number of records of {} x {} bytes.",
                      offsets.size() - 1, what, strip.size_bytes, record_elements, element_bytes),
          "pad the strip, or correct the record's size.");
    }
    offsets.push_back(offsets.back() + strip.size_bytes / record_bytes);
  }
  return offsets;
}

/// `whole` has all of its records.
StripMemory memory_of_strips(const ArgumentData& strips, std::shared_ptr<const PackedStrips> whole,
                             std::uint64_t record_bytes) {
  const auto host_at = [&strips, whole = std::move(whole), record_bytes](std::size_t strip,
                                                                         std::uint64_t offset_bytes) {
    return strips.storage[strip].host + (offset_bytes - whole->parts[strip].begin * record_bytes);
  };
  return {record_bytes,
          [=](std::size_t strip, std::uint64_t offset_bytes, std::span<std::byte> to) {
            std::copy_n(host_at(strip, offset_bytes), to.size(), to.begin());
          },
          [=](std::size_t strip, std::uint64_t offset_bytes, std::span<const std::byte> from,
              const exec::Store& store) { store(host_at(strip, offset_bytes), from); }};
}

/// Strips that the range is cut along. They are one ragged array, as are their tables, whose windows follow.
class RaggedStrips {
 public:
  RaggedStrips(BoundLaunch& launch, const StripSet& set, std::size_t layout,
               std::shared_ptr<const PackedStrips> whole)
      : launch_(launch), set_(set), whole_(std::move(whole)) {
    const auto bases = std::ranges::find_if(set.tables, [&](const StripTable& table) {
      return set.layout_of(table) == layout && table.form == TableForm::bases;
    });
    // A window that reads as the kernel's own table does can be proved to suffice.
    if (bases == set.tables.end()) return;
    StripTable in_records = *bases;
    in_records.record_units = 1;
    bases_ = std::make_shared<const RecordOffsets>(in_records.numbers(*whole_, 0));
  }

  void connect(const StripArray& strips, const StripMemory& memory) const {
    ArraySource& source = launch_.sources[strips.array];
    // The windows point into the offsets, which these functions keep.
    source.read = [memory, whole = whole_, bases = bases_](const Box&, std::uint64_t offset_bytes,
                                                           std::span<std::byte> to) {
      memory.read_packed(*whole, offset_bytes, to);
    };
    source.write = [memory, whole = whole_](const Box&, std::uint64_t offset_bytes,
                                            std::span<const std::byte> from, const exec::Store& store) {
      memory.write_packed(*whole, offset_bytes, from, store);
    };
    std::vector<Subscript>& window = launch_.spec.arrays[strips.array].window;
    window.clear();
    if (!is_cut(strips)) return;
    const Subscript& chosen = source.argument->window.front();
    Subscript& records = window.emplace_back();
    if (chosen.begin) records.begin = bases_ ? entry(*bases_, *chosen.begin) : bound_at(*chosen.begin * 2);
    if (chosen.end) records.end = bases_ ? entry(*bases_, *chosen.end) : bound_at(*chosen.end * 2 - 1);
  }

  void connect(const StripTable& table, const KernelFacts& kernel) const {
    const StripArray& strips = set_.arrays[table.described];
    const std::size_t array = launch_.array_of(table.parameter);
    ArraySource& source = launch_.sources[array];
    source.read = [bytes = std::make_shared<const std::vector<std::byte>>(table.bytes(*whole_))](
                      const Box&, std::uint64_t offset_bytes, std::span<std::byte> to) {
      std::copy_n(bytes->data() + offset_bytes, to.size(), to.begin());
    };
    std::vector<Subscript>& window = launch_.spec.arrays[array].window;
    window = launch_.sources[strips.array].argument->window;
    if (table.form == TableForm::bases && is_cut(strips) && window.front().end)
      window.front().end = *window.front().end + 1;
    const bool is_rebased = launch_.spec.rebased && is_cut(strips) && table.form != TableForm::lengths;
    check_reach(table, kernel.parameters[table.parameter].name, is_rebased);
    if (!is_rebased) return;
    source.rebased_table = terms_of(bases_ ? entry(*bases_, 0) : bound_at(0)).front().table;
    source.subtract_base = std::bind_front(&StripTable::subtract_base, table);
  }

 private:
  [[nodiscard]] Index bound_at(const Index& position) const { return entry(whole_->bounds, position); }
  [[nodiscard]] bool is_cut(const StripArray& strips) const {
    return !is_whole(launch_.sources[strips.array].argument->window) && !whole_->parts.empty();
  }

  /// A rebased slice's offsets start at zero, so those only limit its size.
  void check_reach(const StripTable& table, const std::string& name, bool is_rebased) const {
    const StripArray& strips = set_.arrays[table.described];
    plan::KernelArray& data = launch_.spec.arrays[strips.array];
    for (std::size_t index = 0; index < table.row.fields.size() && !whole_->parts.empty(); ++index) {
      const Field& field = table.row.fields[index];
      const std::uint64_t largest = std::ranges::max(table.numbers(*whole_, index));
      if (largest <= largest_in(field)) continue;
      if (!is_rebased || table.holds_lengths(index)) {
        refuse(FindingId::index_overflow,
               fmt::format("the strips need a table that holds {}, which is beyond {}.", largest,
                           describe_reach(name, field)),
               {"declare the table as ulong; or cut the strips in lockstep, or by a window with {}, so that "
                "each slice's table starts at zero.",
                {{Option::rebase}}});
      }
      const std::uint64_t most_bytes = largest_in(field) / table.record_units * strips.record_bytes;
      if (most_bytes >= data.max_bytes) continue;
      data.max_bytes = most_bytes;
      data.max_bytes_reason = fmt::format("the reach of a table of {}", opencl_name(field.type));
    }
  }

  BoundLaunch& launch_;
  const StripSet& set_;
  std::shared_ptr<const PackedStrips> whole_;
  /// The N + 1 offsets, if a table has that form.
  std::shared_ptr<const RecordOffsets> bases_;
};

}  // namespace

StripMemory flat_memory(const BoundLaunch& launch, const detail::KernelState& kernel, std::size_t array) {
  const ArraySource& source = launch.sources[array];
  const plan::KernelArray& described = launch.spec.arrays[array];
  const ArgumentData& argument = *source.argument;
  const std::string& what = kernel.descriptions[source.parameter];
  if (described.on_device) {
    refuse(FindingId::bad_window, fmt::format("{} is to be cut, but is a device array.", what),
           "pass it without a window, or pass a host array.");
  }
  const std::size_t wanted = first_axis_of(argument).value();
  const std::uint64_t record_bytes =
      element_count_of({described.shape.begin() + 1, described.shape.end()}) * described.element_bytes;
  const std::uint64_t element_bytes = pointee_bytes(kernel.facts, source);
  if (record_bytes == 0 || record_bytes % element_bytes != 0) {
    refuse(
        FindingId::shape_mismatch,
        fmt::format("{} is cut along its first axis, but an entry of that has {} bytes, and an element {}.",
                    what, record_bytes, element_bytes),
        {"give it a last axis for a vector's lanes, as with {}.",
         {{Option::shape,
           fmt::format("{}=N,{}", described.name, divide_up(element_bytes, described.element_bytes))}}});
  }
  if (described.shape.front() != wanted) {
    using enum ArgumentData::Kind;
    refuse(FindingId::shape_mismatch,
           fmt::format("{} has shape {}, but {}.", what, format_shape(described.shape),
                       argument.kind == flat_strips  ? "its strips have " + counted(wanted, "record")
                       : argument.kind == along_rows ? "the matrix has " + counted(wanted, "row")
                                                     : "the matrix has " + counted(wanted, "column")),
           Fix(fmt::format("its first axis must have {} entries: ", wanted)) +
               Fix("pass another array, or give its axes with {}.", {{Option::shape}}));
  }
  return {record_bytes,
          [read = source.read](std::size_t, std::uint64_t offset_bytes, std::span<std::byte> to) {
            read({}, offset_bytes, to);
          },
          [write = source.write](std::size_t, std::uint64_t offset_bytes, std::span<const std::byte> from,
                                 const exec::Store& store) { write({}, offset_bytes, from, store); }};
}

void connect_in_lockstep(ArraySource& source, const StripLayout& layout, const StripMemory& memory) {
  source.is_per_step = true;
  source.binding.host = nullptr;
  source.read = [=](const Box& box, std::uint64_t, std::span<std::byte> to) {
    memory.read_packed(layout.pack(box[0]), 0, to);
  };
  source.write = [=](const Box& box, std::uint64_t, std::span<const std::byte> from,
                     const exec::Store& store) { memory.write_packed(layout.pack(box[0]), 0, from, store); };
}

void add_plain_strips(BoundLaunch& launch, const detail::KernelState& kernel, StripSet& set) {
  // It has the first argument of each layout, with its offsets.
  std::vector<std::pair<const ArgumentData*, RecordOffsets>> known;
  for (std::size_t array = 0; array < launch.sources.size(); ++array) {
    ArraySource& source = launch.sources[array];
    const ArgumentData& argument = *source.argument;
    const bool is_flat = argument.kind == ArgumentData::Kind::flat_strips;
    if (!is_flat && !argument.is_strips()) continue;
    const std::uint64_t element_bytes = launch.spec.arrays[array].element_bytes;
    StripArray strips{.array = array,
                      .element_bytes = std::max(element_bytes, pointee_bytes(kernel.facts, source))};
    RecordOffsets offsets;
    at_parameter(source.parameter, [&] {
      offsets = is_flat ? argument.strips->offsets
                        : measure_strips(argument, element_bytes, kernel.descriptions[source.parameter]);
      strips.record_bytes = is_flat ? flat_memory(launch, kernel, array).record_bytes
                                    : element_bytes * std::max<std::uint64_t>(argument.record_elements, 1);
    });
    source.is_per_step = runs_in_lockstep(argument);
    const bool has_own_table =
        array + 1 < launch.sources.size() && is_unstated_table(*launch.sources[array + 1].argument);
    const auto parallel = std::ranges::find_if(known, [&](const auto& other) {
      return !has_own_table && runs_in_lockstep(*other.first) == source.is_per_step &&
             same_window(other.first->window, argument.window) && other.second == offsets;
    });
    strips.layout = parallel - known.begin();
    set.arrays.push_back(strips);
    if (parallel != known.end()) continue;
    for (std::size_t strip = 0; strip + 1 < offsets.size() && source.is_per_step; ++strip)
      launch.lockstep.position_count =
          std::max(launch.lockstep.position_count, offsets[strip + 1] - offsets[strip]);
    set.layouts.push_back(layout_at_offsets(offsets));
    known.emplace_back(&argument, std::move(offsets));
  }
}

void connect_plain_strips(BoundLaunch& launch, const detail::KernelState& kernel, const StripSet& set) {
  for (std::size_t layout = 0; layout < set.layouts.size(); ++layout) {
    const auto whole = std::make_shared<const PackedStrips>(set.layouts[layout].pack({0, unlimited}));
    const RaggedStrips ragged(launch, set, layout, whole);
    for (const StripArray& strips : set.arrays) {
      if (strips.layout != layout) continue;
      ArraySource& source = launch.sources[strips.array];
      const StripMemory memory = source.argument->is_strips()
                                     ? memory_of_strips(*source.argument, whole, strips.record_bytes)
                                     : flat_memory(launch, kernel, strips.array);
      plan::KernelArray& array = launch.spec.arrays[strips.array];
      array.shape = {whole->end_record() * (strips.record_bytes / array.element_bytes)};
      if (source.is_per_step) {
        connect_in_lockstep(source, set.layouts[layout], memory);
      } else {
        ragged.connect(strips, memory);
      }
    }
    for (const StripTable& table : set.tables) {
      if (set.layout_of(table) == layout && !launch.sources[set.arrays[table.described].array].is_per_step)
        ragged.connect(table, kernel.facts);
    }
  }
}

}  // namespace clfit::launch
