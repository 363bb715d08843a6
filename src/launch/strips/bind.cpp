// Gives a launch's strips their tables, and tells the planner what a step in lockstep needs.
#include <fmt/format.h>

#include <algorithm>
#include <memory>
#include <numeric>

#include "base/error.hpp"
#include "base/text.hpp"
#include "launch/arguments/binder.hpp"
#include "launch/strips/arguments.hpp"
#include "launch/strips/fields.hpp"
#include "launch/strips/strip_set.hpp"

namespace clfit::launch {
namespace {

class TableBinder {
 public:
  TableBinder(BoundLaunch& launch, detail::KernelState& kernel, StripSet& set)
      : launch_(launch), kernel_(kernel), set_(set) {}

  void add(std::size_t parameter, const detail::ArgumentData& argument) {
    StripTable table = checked_table(kernel_, parameter, argument);
    const std::string& of = argument.strips->table.of;
    table.described = !table.is_stated ? strips_of(parameter, parameter - 1)
                      : of.empty()     ? default_strips(table)
                                       : strips_of(parameter, kernel_.position_of(of));
    const StripArray& strips = set_.arrays[table.described];
    table.record_units = strips.record_units(table.unit);
    if (table.form != TableForm::total) {
      shape_array(table, set_.layouts[strips.layout].strip_count);
    } else if (!is_in_lockstep(strips)) {
      refuse(FindingId::usage,
             fmt::format("{} is to be the total of strips that are not in lockstep.", describe(parameter)),
             "pass them with Lockstep, or read the last offset from their table.");
    }
    set_.tables.push_back(std::move(table));
  }

  /// Refuses plain strips that no table describes, and pads those whose tables allow it.
  void settle_plain_layout(std::size_t layout) {
    using enum TableForm;
    const auto has = [&](auto... forms) {
      return std::ranges::any_of(set_.tables, [&](const StripTable& table) {
        return set_.layout_of(table) == layout && ((table.form == forms) || ...);
      });
    };
    const StripArray& first = *std::ranges::find(set_.arrays, layout, &StripArray::layout);
    const bool tells_ends = has(bases, ends, lengths, bases_and_lengths, begins_and_ends, total);
    const std::size_t strip_count = set_.layouts[layout].strip_count;
    if (!tells_ends && !has(begins) && strip_count > 1) refuse_without_table(first);
    if (!tells_ends && is_in_lockstep(first) && !count_tells_lengths(layout)) {
      if (has_count() && strip_count > 1) refuse_count_as_length(first);
      launch_.lockstep.uncuttable = fmt::format(
          "no argument tells the kernel how long a launch's strips of \"{}\" are", name_of(first));
      launch_.lockstep.fix = {"pass their lengths with {}", {{Option::strip_table}}};
    }
    if (!tells_ends && is_in_lockstep(first) && !kernel_.analysis) add_spare_ends(layout);
    // A kernel that finds a strip's begin from the strip before would take padding for data.
    if (has(bases) || !(has(bases_and_lengths, begins_and_ends) || (has(begins) && has(ends, lengths))))
      return;
    const std::uint64_t alignment_bytes = kernel_.engine.device().limits.alignment_bytes;
    std::uint64_t& records = set_.layouts[layout].alignment_records;
    for (const StripArray& strips : set_.arrays) {
      if (strips.layout == layout)
        records = std::lcm(records, alignment_bytes / std::gcd(alignment_bytes, strips.record_bytes));
    }
  }

  /// Gives each step its own tables, and describes the steps to the planner.
  void connect_lockstep() {
    const auto steps = std::make_shared<StripSet>(set_);
    std::vector<std::string> names;
    std::erase_if(steps->tables,
                  [&](const StripTable& table) { return !is_in_lockstep(set_.arrays[table.described]); });
    for (const StripTable& table : steps->tables) {
      names.push_back(kernel_.facts.parameters[table.parameter].name);
      connect_table(table, set_.layouts[set_.layout_of(table)]);
    }
    std::vector<StripArray> arrays = set_.arrays;
    std::erase_if(arrays, [&](const StripArray& strips) { return !is_in_lockstep(strips); });
    for (const StripArray& strips : arrays) launch_.lockstep.arrays.push_back(strips.array);
    launch_.lockstep.measure = [steps, names, arrays, table_bytes = table_bytes_](const Interval& positions) {
      const std::vector<PackedStrips> packed = steps->pack(positions);
      plan::LockstepSpec::Step step{table_bytes, steps->is_matrix() ? steps->find_overflow(packed) : ""};
      for (const StripArray& strips : arrays) step.bytes.push_back(strips.size_bytes(packed[strips.layout]));
      for (std::size_t index = 0; index < names.size(); ++index) {
        const StripTable& table = steps->tables[index];
        if (const Field* field = table.overflowing_field(packed[steps->layout_of(table)]))
          step.overflow = describe_reach(names[index], *field);
      }
      return step;
    };
  }

 private:
  [[nodiscard]] const std::string& describe(std::size_t parameter) const {
    return kernel_.descriptions[parameter];
  }
  [[nodiscard]] const std::string& name_of(const StripArray& strips) const {
    return launch_.spec.arrays[strips.array].name;
  }
  [[nodiscard]] bool is_in_lockstep(const StripArray& strips) const {
    return launch_.sources[strips.array].is_per_step;
  }
  /// Such an array is laid out as the nonzeros are only when it does not fit.
  [[nodiscard]] bool is_gathered(const StripArray& strips) const {
    return launch_.sources[strips.array].argument->kind == detail::ArgumentData::Kind::along_columns;
  }

  [[nodiscard]] std::size_t strips_of(std::size_t table_parameter, std::size_t parameter) const {
    const auto found = std::ranges::find(set_.arrays, parameter, [&](const StripArray& strips) {
      return launch_.sources[strips.array].parameter;
    });
    if (found != set_.arrays.end() && !is_gathered(*found)) return found - set_.arrays.begin();
    refuse(FindingId::strip_table_mismatch,
           fmt::format("{} is to be a table of \"{}\", which is not cut into strips.",
                       describe(table_parameter), kernel_.facts.parameters[parameter].name),
           {"name an array that is; beside a matrix, y needs the window {}.", {{Option::along_rows}}});
  }

  /// The first array of the first layout. Refuses if a parallel array would give the table other entries.
  [[nodiscard]] std::size_t default_strips(const StripTable& table) const {
    const auto first = std::ranges::min_element(set_.arrays, {}, &StripArray::layout);
    if (first == set_.arrays.end()) {
      refuse(
          FindingId::strip_table_mismatch,
          fmt::format("{} is to be a table, but no argument is cut into strips.", describe(table.parameter)),
          "pass strips, or the parts of a matrix.");
    }
    for (const StripArray& other : set_.arrays) {
      if (other.layout != first->layout || is_gathered(other) ||
          other.record_units(table.unit) == first->record_units(table.unit))
        continue;
      refuse(
          FindingId::strip_table_mismatch,
          fmt::format("{} counts {}, but a record has {} of those in \"{}\" and {} in \"{}\".",
                      describe(table.parameter), launch::name_of(table.unit), first->record_units(table.unit),
                      name_of(*first), other.record_units(table.unit), name_of(other)),
          {"say in {} which array it is of, or that it counts records.", {{Option::strip_table}}});
    }
    return first - set_.arrays.begin();
  }

  void shape_array(const StripTable& table, std::size_t strip_count) {
    const std::size_t array = launch_.array_of(table.parameter);
    const std::vector<Field>& fields = table.row.fields;
    const ElementType& first = fields.front().type;
    const bool is_uniform =
        fields.back().type.kind == first.kind && table.row.size_bytes == fields.size() * first.size_bytes;
    ArraySource& source = launch_.sources[array];
    source.type = is_uniform ? first : table.row;
    source.is_offset_table = true;
    plan::KernelArray& described = launch_.spec.arrays[array];
    described.element_bytes = source.type.size_bytes;
    described.shape = {table.row_count(strip_count)};
    if (is_uniform && fields.size() > 1) described.shape.push_back(fields.size());
  }

  /// N + 1 bases are easily misstated as N begins, and no small trial can run on strips without ends. With
  /// one more entry, the kernel is right either way.
  void add_spare_ends(std::size_t layout) {
    const std::uint64_t end_record = set_.layouts[layout].pack({0, unlimited}).end_record();
    for (StripTable& table : set_.tables) {
      if (set_.layout_of(table) != layout ||
          end_record * table.record_units > largest_in(table.row.fields.front()))
        continue;
      table.has_spare_end = true;
      ++launch_.spec.arrays[launch_.array_of(table.parameter)].shape.front();
    }
  }

  [[nodiscard]] bool has_count() const {
    return std::ranges::count(launch_.step_values, false, &StepValue::is_start) > 0;
  }

  [[noreturn]] void refuse_count_as_length(const StripArray& strips) const {
    refuse(
        FindingId::strip_table_mismatch,
        fmt::format("only count(x) tells the kernel how long the strips of \"{}\" are, but they do not all "
                    "have {}.",
                    name_of(strips), counted(launch_.lockstep.position_count, "record")),
        {"pad them to one length, or pass their lengths with {}.", {{Option::strip_table}}});
  }

  [[nodiscard]] bool count_tells_lengths(std::size_t layout) const {
    const std::vector<Interval> parts = set_.layouts[layout].pack({0, unlimited}).parts;
    return has_count() && std::ranges::all_of(parts, [&](const Interval& part) {
             return part.size() == launch_.lockstep.position_count;
           });
  }

  [[noreturn]] void refuse_without_table(const StripArray& strips) const {
    std::string cause;
    if (!set_.tables.empty()) {
      const StripArray& other = set_.arrays[set_.tables.front().described];
      const std::vector<Interval> own = set_.layouts[strips.layout].pack({0, unlimited}).parts;
      const std::vector<Interval> others = set_.layouts[other.layout].pack({0, unlimited}).parts;
      const auto [mine, theirs] = std::ranges::mismatch(own, others);
      cause =
          fmt::format(" It cannot share that of \"{}\", since ", name_of(other)) +
          (own.size() != others.size() ? fmt::format("they have {} and {} strips.", own.size(), others.size())
           : mine == own.end()         ? "they are not cut by the same window."
                               : fmt::format("their strips {} have {} and {} records.", mine - own.begin(),
                                             mine->size(), theirs->size()));
    }
    refuse(FindingId::strip_table_mismatch,
           fmt::format("no table says where the strips of {} lie.{}",
                       describe(launch_.sources[strips.array].parameter), cause),
           {"give it a table with {}. Arrays share one if they have as many records in each strip.",
            {{Option::strip_table}}});
  }

  void connect_table(const StripTable& table, const StripLayout& layout) {
    if (table.form == TableForm::total) {
      launch_.step_values.push_back(
          {.parameter = table.parameter,
           .kind = table.row.fields.front().type.kind,
           .find = [=](const Box& box) { return table.numbers(layout.pack(box[0]), 0).front(); }});
      return;
    }
    const std::size_t array = launch_.array_of(table.parameter);
    ArraySource& source = launch_.sources[array];
    source.is_per_step = true;
    source.read = [=](const Box& box, std::uint64_t, std::span<std::byte> to) {
      std::copy_n(table.bytes(layout.pack(box[0])).begin(), to.size(), to.begin());
    };
    launch_.lockstep.arrays.push_back(array);
    table_bytes_.push_back(launch_.spec.arrays[array].size_bytes());
  }

  BoundLaunch& launch_;
  detail::KernelState& kernel_;
  StripSet& set_;
  /// The sizes of the tables that are arrays in lockstep.
  std::vector<std::uint64_t> table_bytes_;
};

/// Says which trials can show that the kernel reads a table otherwise than it is stated.
void note_trials(BoundLaunch& launch, const detail::KernelState& kernel, const StripSet& set) {
  const auto table = std::ranges::find_if(set.tables, [&](const StripTable& known) {
    return known.is_stated && launch.sources[set.arrays[known.described].array].is_per_step;
  });
  if (table == set.tables.end() || !launch.lockstep.uncuttable.empty()) return;
  launch.writes_only_rows = set.is_matrix() && kernel.why_one_launch.empty();
  for (std::size_t array = 0; array < launch.sources.size(); ++array) {
    if (plan::is_downloaded(launch.spec.arrays[array].access) && !launch.sources[array].is_per_step)
      launch.writes_only_rows = false;
  }
  if (kernel.analysis) return;
  // A matrix's first layout is that of its nonzeros.
  const std::size_t layout = set.is_matrix() ? 0 : set.layout_of(*table);
  ProbedStrips probed = set.matrix_values.value_or(ProbedStrips());
  for (const StripArray& strips : set.arrays) {
    if (!set.is_matrix() && strips.layout == layout &&
        plan::is_uploaded(launch.spec.arrays[strips.array].access))
      probed.inputs.push_back({strips.array, strips.record_bytes});
  }
  if (probed.inputs.empty()) return;
  probed.places_in = [strips = set.layouts[layout]](const Interval& positions) {
    const PackedStrips packed = strips.pack(positions);
    std::vector<Interval> places(packed.parts.size());
    for (std::size_t strip = 0; strip < places.size(); ++strip) places[strip] = packed.place_of(strip);
    return places;
  };
  launch.probed_strips = std::move(probed);
}

}  // namespace

void bind_strips(BoundLaunch& launch, detail::KernelState& kernel,
                 std::span<const detail::ArgumentData> arguments) {
  using detail::ArgumentData;
  const bool has_matrix =
      std::ranges::count(arguments, ArgumentData::Kind::matrix_part, &ArgumentData::kind) > 0;
  StripSet set;
  if (has_matrix) {
    add_matrix_strips(launch, kernel, set);
  } else {
    add_plain_strips(launch, kernel, set);
  }
  TableBinder tables(launch, kernel, set);
  for (std::size_t parameter = 0; parameter < arguments.size(); ++parameter) {
    if (arguments[parameter].kind == ArgumentData::Kind::strip_table)
      at_parameter(parameter, [&] { tables.add(parameter, arguments[parameter]); });
  }
  if (set.arrays.empty()) return;
  if (has_matrix) {
    check_matrix_tables(launch, kernel, set);
  } else {
    for (std::size_t layout = 0; layout < set.layouts.size(); ++layout) tables.settle_plain_layout(layout);
    connect_plain_strips(launch, kernel, set);
  }
  tables.connect_lockstep();
  check_tables_against_source(launch, kernel, set);
  note_trials(launch, kernel, set);
}

}  // namespace clfit::launch
