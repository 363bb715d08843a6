// Compares the form of each table with what the kernel's source does with it. The source is followed through
// the first records of every strip, once with the tables as they are, and again with each other form.
#include <fmt/format.h>

#include <algorithm>
#include <optional>

#include "base/error.hpp"
#include "base/text.hpp"
#include "frontend/trace/tracer.hpp"
#include "launch/arguments/numbers.hpp"
#include "launch/strips/strip_set.hpp"

namespace clfit::launch {
namespace {

/// What is certain of a kernel's accesses to the strips that one table describes.
struct TableOutcome {
  /// The access to the table that reaches furthest.
  std::optional<trace::Touch> last_read;
  bool overruns_table = false;
  /// An access past an end of one of the arrays, and that array's parameter.
  std::optional<std::pair<trace::Touch, std::size_t>> overrun;
  bool touches_padding = false;
  /// Some array is touched at both ends of each strip that was followed.
  bool reaches_all = false;
  /// The last strip is left alone in all arrays, though others are not.
  bool skips_last_strip = false;

  [[nodiscard]] bool strays() const { return overruns_table || overrun || touches_padding; }
  [[nodiscard]] bool agrees() const { return reaches_all && !strays(); }
};

class TableChecker {
 public:
  TableChecker(const BoundLaunch& launch, const detail::KernelState& kernel, const StripSet& set)
      : launch_(launch),
        kernel_(kernel),
        set_(set),
        tracer_(*kernel.analysis->unit, *kernel.analysis->sites.kernel),
        positions_{0, followed_records * launch.lockstep.positions_per_record},
        arguments_(kernel.facts.parameters.size()),
        contents_(arguments_.size()) {
    const plan::LaunchSpec& spec = launch.spec;
    if (!spec.is_task)
      shape_ = {spec.dimensions, spec.global, spec.local, spec.rebased ? plan::Extents{} : spec.offset};
    for (const FixedValue& value : launch.fixed_values)
      arguments_[value.parameter] = {.bytes = value.bytes,
                                     .array_bytes = value.bytes.empty() ? value.size_bytes : 0};
    const Box box =
        launch.lockstep.empty() ? spec.ids() : Box{positions_.within({0, launch.lockstep.position_count})};
    for (const StepValue& value : launch.step_values) {
      const std::uint64_t number = launch.value_in(box, value);
      // The low bytes are enough: a number that its parameter cannot hold is never launched.
      const auto bytes = std::as_bytes(std::span(&number, 1)).first(numeric_type(value.kind).size_bytes);
      set_contents(value.parameter, {bytes.begin(), bytes.end()});
    }
    for (std::size_t array = 0; array < launch.sources.size(); ++array) {
      const ArraySource& source = launch.sources[array];
      arguments_[source.parameter].array_bytes = spec.arrays[array].size_bytes();
    }
    const std::vector<PackedStrips> packed = set.pack(positions_);
    for (const StripArray& strips : set.arrays) {
      const ArraySource& source = launch.sources[strips.array];
      const std::uint64_t size_bytes = strips.size_bytes(packed[strips.layout]);
      if (source.argument->kind != detail::ArgumentData::Kind::matrix_part ||
          size_bytes > most_content_bytes || !set.find_overflow(packed).empty())
        continue;
      std::vector<std::byte> bytes(size_bytes);
      source.read({positions_}, 0, bytes);
      set_contents(source.parameter, std::move(bytes));
    }
  }

  void check() {
    const std::vector<std::optional<TableOutcome>> outcomes = follow(set_);
    for (std::size_t index = 0; index < outcomes.size(); ++index) {
      const TableOutcome outcome = outcomes[index].value_or(TableOutcome{});
      if (set_.tables[index].form != TableForm::total && !outcome.agrees())
        look_for_other_form(index, outcome);
    }
    for (std::size_t index = 0; index < outcomes.size(); ++index) {
      const StripTable& table = set_.tables[index];
      const TableOutcome outcome = outcomes[index].value_or(TableOutcome{});
      if (table.is_in_doubt) require_pairs(table, outcome);
      if (table.is_stated && table.form != TableForm::total) check_strip_count(table, outcome);
    }
    for (std::size_t index = 0; index < outcomes.size(); ++index) {
      if (set_.tables[index].is_stated && outcomes[index])
        check_overrun(set_.tables[index], *outcomes[index]);
    }
  }

 private:
  /// Loops are often unrolled by a power of two up to this.
  static constexpr std::uint64_t followed_records = 16;
  static constexpr std::uint64_t most_content_bytes = std::uint64_t{1} << 24U;
  static constexpr trace::Effort effort{.sample_steps = 1'000'000, .exhaustive_steps = 4'000'000};

  void set_contents(std::size_t parameter, std::vector<std::byte> bytes) {
    contents_[parameter] = std::move(bytes);
    if (!kernel_.analysis->parameters[parameter].writes) arguments_[parameter].bytes = contents_[parameter];
  }

  [[nodiscard]] std::size_t strip_count_of(const StripTable& table) const {
    return set_.layouts[set_.layout_of(table)].strip_count;
  }

  /// Returns an outcome for each table, or none for each if the tables cannot hold these few records.
  std::vector<std::optional<TableOutcome>> follow(const StripSet& set) {
    std::vector<std::optional<TableOutcome>> outcomes(set.tables.size());
    const std::vector<PackedStrips> packed = set.pack(positions_);
    for (const StripArray& strips : set.arrays)
      arguments_[launch_.sources[strips.array].parameter].array_bytes =
          strips.size_bytes(packed[strips.layout]);
    for (const StripTable& table : set.tables) {
      if (table.overflowing_field(packed[set.layout_of(table)]) != nullptr) return outcomes;
      set_contents(table.parameter, table.bytes(packed[set.layout_of(table)]));
      if (table.form != TableForm::total)
        arguments_[table.parameter].array_bytes = contents_[table.parameter].size();
    }
    const trace::Accesses accesses =
        tracer_.find({shape_.dimensions, shape_.global, shape_.local, shape_.offset, arguments_}, effort);
    for (std::size_t index = 0; index < outcomes.size(); ++index)
      outcomes[index] = judge(set, set.tables[index], packed[set.layout_of(set.tables[index])], accesses);
    return outcomes;
  }

  [[nodiscard]] TableOutcome judge(const StripSet& set, const StripTable& table, const PackedStrips& packed,
                                   const trace::Accesses& accesses) const {
    TableOutcome outcome{.last_read = accesses.arrays[table.parameter].highest};
    outcome.overruns_table =
        outcome.last_read && std::cmp_greater(outcome.last_read->end, contents_[table.parameter].size());
    std::vector<Interval> places;
    for (std::size_t strip = 0; strip < packed.parts.size(); ++strip) {
      if (!packed.place_of(strip).empty()) places.push_back(packed.place_of(strip));
    }
    bool is_complete = accesses.is_exhaustive && !accesses.skipped_code;
    bool touches_any = false;
    bool touches_last = places.empty();
    for (const StripArray& strips : set.arrays) {
      const std::size_t parameter = launch_.sources[strips.array].parameter;
      const trace::ArrayUse& use = accesses.arrays[parameter];
      if (strips.layout != set.layout_of(table)) continue;
      is_complete = is_complete && !use.has_other_reads && !use.has_other_writes;
      if (!use.highest || !use.lowest) continue;
      if (use.lowest->begin < 0) outcome.overrun = {*use.lowest, parameter};
      if (std::cmp_greater(use.highest->end, strips.size_bytes(packed)))
        outcome.overrun = {*use.highest, parameter};
      const auto touches = [&](const Interval& records) {
        const Interval bytes{records.begin * strips.record_bytes, records.end * strips.record_bytes};
        return !bytes.empty() && (!use.reads.first_in(bytes).empty() || !use.writes.first_in(bytes).empty());
      };
      bool reaches_all = !places.empty();
      for (std::size_t at = 0; at < places.size(); ++at) {
        const auto [begin, end] = places[at];
        const bool is_last = at + 1 == places.size();
        if (accesses.is_exhaustive || is_last)
          reaches_all &= touches({begin, begin + 1}) && touches({end - 1, end});
        outcome.touches_padding |= touches({end, is_last ? packed.padded_records : places[at + 1].begin});
      }
      outcome.reaches_all |= reaches_all;
      touches_any = true;
      touches_last = touches_last || touches(places.back());
    }
    // Rows without nonzeros may rightly be left alone, so only the first layout of a matrix tells.
    const bool may_be_skipped = set.find_overflow && set.layout_of(table) > 0;
    outcome.skips_last_strip = is_complete && touches_any && !touches_last && !may_be_skipped;
    return outcome;
  }

  [[nodiscard]] std::string where(const TableOutcome& outcome) const {
    return outcome.last_read ? tracer_.where(*outcome.last_read) : kernel_.facts.where;
  }

  /// Refuses the table if the kernel certainly goes wrong with it, and visits just the strips with another.
  void look_for_other_form(std::size_t index, const TableOutcome& outcome) {
    using enum TableForm;
    const StripTable& table = set_.tables[index];
    if (!outcome.strays() && !outcome.skips_last_strip && !table.is_in_doubt) return;
    StripSet other = set_;
    other.layouts[set_.layout_of(table)].alignment_records = 1;
    // Without padding, a kernel that reads whole lines of memory would seem to suit any form.
    if (follow(other)[index].value_or(TableOutcome{}).agrees() && table.is_stated) return;
    for (const TableUnit unit : {table.unit, TableUnit::elements, TableUnit::records, TableUnit::bytes}) {
      for (const TableForm form : {bases, begins_and_ends, bases_and_lengths, lengths, begins, ends}) {
        std::optional<StripTable> changed = table.in_form(form);
        const std::uint64_t units = set_.arrays[table.described].record_units(unit);
        if (!changed || (units == table.record_units && (form == table.form || unit != table.unit))) continue;
        changed->record_units = units;
        other.tables[index] = std::move(*changed);
        if (!follow(other)[index].value_or(TableOutcome{}).agrees()) continue;
        refuse(FindingId::strip_table_mismatch,
               fmt::format("{} {} a table of {} in {}, but the kernel reads it as {} in {}.",
                           kernel_.descriptions[table.parameter],
                           table.is_stated ? "is said to be" : "would get", name_of(table.form),
                           name_of(table.unit), name_of(form), name_of(unit)),
               {"state that form with {}.", {{Option::strip_table}}}, where(outcome));
      }
    }
  }

  /// Only a table of pairs has more than N + 1 entries.
  void require_pairs(const StripTable& table, const TableOutcome& outcome) const {
    const std::uint64_t count = strip_count_of(table);
    const bool reads_pairs = outcome.last_read && std::cmp_greater(outcome.last_read->end,
                                                                   (count + 1) * table.declared.size_bytes);
    if (count > 1 && !reads_pairs && !outcome.agrees() && kernel_.analysis->parameters[table.parameter].reads)
      ask_for_form(kernel_.facts, table.parameter);
  }

  /// The end of all bytes that the kernel may read of the table, if that is known.
  [[nodiscard]] std::optional<std::uint64_t> end_of_reads(const StripTable& table) const {
    if (launch_.has_other_layouts || kernel_.analysis->sites.needs_whole_array[table.parameter])
      return std::nullopt;
    std::vector<std::span<const std::byte>> values(arguments_.size());
    for (const FixedValue& value : launch_.fixed_values) values[value.parameter] = value.bytes;
    Box ids;
    for (std::size_t d = 0; d < 3; ++d) ids[d] = {shape_.offset[d], shape_.offset[d] + shape_.global[d]};
    Footprint footprint;
    frontend::LaunchSummary(kernel_.analysis->summary, shape_, values).find(table.parameter, ids, footprint);
    if (footprint.empty() || !std::ranges::all_of(footprint, &SiteRuns::is_bounded)) return std::nullopt;
    std::int64_t end_bytes = 0;
    for (const SiteRuns& site : footprint) end_bytes = std::max(end_bytes, site.runs.end_bytes);
    return end_bytes;
  }

  void check_strip_count(const StripTable& table, const TableOutcome& outcome) const {
    const std::uint64_t count = strip_count_of(table);
    const std::uint64_t row_bytes = table.row.size_bytes;
    const std::optional<std::uint64_t> end_bytes =
        outcome.overruns_table ? std::optional<std::uint64_t>(outcome.last_read->end) : end_of_reads(table);
    // With further arguments, the kernel may know the last strip's end without the last base.
    const bool is_alone = set_.tables.size() == 1 && launch_.step_values.empty();
    const std::uint64_t needed_rows = is_alone ? table.row_count(count) : count;
    const bool is_short = end_bytes && divide_up(*end_bytes, row_bytes) < needed_rows;
    if (!outcome.overruns_table && !is_short && !outcome.skips_last_strip) return;
    refuse(FindingId::strip_table_mismatch,
           fmt::format("{} is a table of {} for {}, which has {} {}, but the kernel {}.",
                       kernel_.descriptions[table.parameter], name_of(table.form), counted(count, "strip"),
                       table.row_count(count), has_pairs(table.form) ? "pairs" : "entries",
                       outcome.overruns_table || is_short ? fmt::format("reads {}{}", is_short ? "only " : "",
                                                                        divide_up(*end_bytes, row_bytes))
                                                          : "never reaches the last strip"),
           {"give it as many strips as it has channels, and check the form in {}.", {{Option::strip_table}}},
           where(outcome));
  }

  /// What was followed is a launch that any cut may make.
  void check_overrun(const StripTable& table, const TableOutcome& outcome) const {
    if (!outcome.overrun || !launch_.sources[set_.arrays[table.described].array].is_per_step ||
        !launch_.lockstep.uncuttable.empty())
      return;
    refuse(
        FindingId::strip_table_mismatch,
        fmt::format("with \"{}\" as a table of {} in {}, a launch reaches outside the strips of {}.",
                    kernel_.facts.parameters[table.parameter].name, name_of(table.form), name_of(table.unit),
                    kernel_.descriptions[outcome.overrun->second]),
        {"check what each {} holds and which array it is of. If the kernel takes several elements at a time, "
         "make those one record.",
         {{Option::strip_table}}},
        tracer_.where(outcome.overrun->first));
  }

  const BoundLaunch& launch_;
  const detail::KernelState& kernel_;
  const StripSet& set_;
  trace::Tracer tracer_;
  Interval positions_;
  frontend::LaunchShape shape_;
  /// These two have an entry for each parameter.
  std::vector<trace::ArgumentValue> arguments_;
  std::vector<std::vector<std::byte>> contents_;
};

}  // namespace

void check_tables_against_source(const BoundLaunch& launch, const detail::KernelState& kernel,
                                 const StripSet& set) {
  if (set.tables.empty() || std::ranges::count(launch.spec.global, 0) > 0) return;
  if (kernel.analysis) return TableChecker(launch, kernel, set).check();
  for (const StripTable& table : set.tables) {
    if (table.is_in_doubt) ask_for_form(kernel.facts, table.parameter);
  }
}

}  // namespace clfit::launch
