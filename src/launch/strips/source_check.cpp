// Compares the form of each table with what the kernel's source does with it. The source is followed through
// the first records of every strip, once with the tables as they are, and again with each other form.
#include <fmt/format.h>

#include <algorithm>
#include <cstring>
#include <optional>
#include <utility>

#include "base/element_type.hpp"
#include "base/error.hpp"
#include "base/text.hpp"
#include "frontend/trace/tracer.hpp"
#include "launch/strips/strip_set.hpp"

namespace clfit::launch {
namespace {

/// What is certain of a kernel's accesses to the arrays of one layout.
struct Coverage {
  /// An access past an end of one of the arrays, and that array's parameter.
  std::optional<std::pair<trace::Touch, std::size_t>> overrun;
  bool touches_padding = false;
  /// Some array is touched at both ends of each strip that was followed.
  bool reaches_all = false;
  /// All accesses are known, and no array is touched so.
  bool falls_short = false;
  bool touches_any = false;
  /// All accesses are known, and the last strip is left alone, though others are not.
  bool skips_last_strip = false;
};

/// The same for one table and the strips that it describes.
struct TableOutcome : Coverage {
  /// The access to the table that reaches furthest.
  std::optional<trace::Touch> last_read;
  bool overruns_table = false;

  [[nodiscard]] bool strays() const { return overruns_table || overrun || touches_padding; }
  [[nodiscard]] bool agrees() const { return reaches_all && !strays(); }
};

Coverage find_coverage(const BoundLaunch& launch, const StripSet& set, std::size_t layout,
                       const PackedStrips& packed, const trace::Accesses& accesses) {
  std::vector<Interval> places;
  for (std::size_t strip = 0; strip < packed.parts.size(); ++strip) {
    if (!packed.place_of(strip).empty()) places.push_back(packed.place_of(strip));
  }
  Coverage found;
  bool is_complete = accesses.is_exhaustive && !accesses.skipped_code && !places.empty();
  bool touches_last = places.empty();
  for (const StripArray& strips : set.arrays) {
    if (strips.layout != layout) continue;
    const std::size_t parameter = launch.sources[strips.array].parameter;
    const trace::ArrayUse& use = accesses.arrays[parameter];
    is_complete = is_complete && !use.has_other_reads && !use.has_other_writes;
    if (!use.highest || !use.lowest) continue;
    if (use.lowest->begin < 0) found.overrun = {*use.lowest, parameter};
    if (std::cmp_greater(use.highest->end, strips.size_bytes(packed)))
      found.overrun = {*use.highest, parameter};
    const auto touches = [&](const Interval& records) {
      const Interval bytes{records.begin * strips.record_bytes, records.end * strips.record_bytes};
      return !bytes.empty() && (!use.reads.first_in(bytes).empty() || !use.writes.first_in(bytes).empty());
    };
    bool reaches_all = !places.empty();
    for (std::size_t at = 0; at < places.size(); ++at) {
      const Interval& place = places[at];
      const bool is_last = at + 1 == places.size();
      if (accesses.is_exhaustive || is_last)
        reaches_all &= touches({place.begin, place.begin + 1}) && touches({place.end - 1, place.end});
      found.touches_padding |= touches({place.end, is_last ? packed.padded_records : places[at + 1].begin});
    }
    found.reaches_all |= reaches_all;
    found.touches_any = true;
    touches_last = touches_last || touches(places.back());
  }
  found.falls_short = is_complete && !found.reaches_all;
  found.skips_last_strip = is_complete && found.touches_any && !touches_last;
  return found;
}

/// Any table of a matrix may lead into any of its arrays. The kernel must reach all nonzeros, but may leave
/// rows without any alone.
void judge_as_matrix(TableOutcome& outcome, std::span<const Coverage> layouts) {
  const Coverage& nonzeros = layouts.front();
  outcome.reaches_all &= nonzeros.reaches_all;
  outcome.falls_short = nonzeros.falls_short;
  outcome.skips_last_strip = nonzeros.skips_last_strip;
  for (const Coverage& layout : layouts) {
    if (layout.overrun) outcome.overrun = layout.overrun;
  }
}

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
    const std::vector<TableOutcome> outcomes = follow(set_);
    for (std::size_t index = 0; index < outcomes.size(); ++index) {
      if (set_.tables[index].form != TableForm::total && !outcomes[index].agrees())
        look_for_other_form(index, outcomes[index]);
      const bool is_wrong =
          set_.tables[index].is_stated && (outcomes[index].strays() || outcomes[index].falls_short);
      // The few tables that describe the same strips are near each other.
      for (std::size_t earlier = index - std::min<std::size_t>(index, 3); is_wrong && earlier < index;
           ++earlier)
        look_for_swap(index, earlier);
    }
    for (std::size_t index = 0; index < outcomes.size(); ++index) {
      const StripTable& table = set_.tables[index];
      if (table.is_in_doubt) require_pairs(table, outcomes[index]);
      if (table.is_stated && table.form != TableForm::total) check_strip_count(table, outcomes[index]);
    }
    for (std::size_t index = 0; index < outcomes.size(); ++index) {
      if (set_.tables[index].is_stated) check_overrun(set_.tables[index], outcomes[index]);
      if (set_.is_matrix()) check_all_nonzeros(set_.tables[index], outcomes[index]);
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

  /// Returns an outcome for each table. They say nothing if the tables cannot hold these few records.
  std::vector<TableOutcome> follow(const StripSet& set) {
    std::vector<TableOutcome> outcomes(set.tables.size());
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
    std::vector<Coverage> layouts;
    layouts.reserve(packed.size());
    for (std::size_t layout = 0; layout < packed.size(); ++layout)
      layouts.push_back(find_coverage(launch_, set, layout, packed[layout], accesses));
    for (std::size_t index = 0; index < outcomes.size(); ++index) {
      const StripTable& table = set.tables[index];
      const std::optional<trace::Touch>& last = accesses.arrays[table.parameter].highest;
      outcomes[index] = {layouts[set.layout_of(table)], last,
                         last && std::cmp_greater(last->end, contents_[table.parameter].size())};
      if (set.is_matrix()) judge_as_matrix(outcomes[index], layouts);
    }
    return outcomes;
  }

  [[nodiscard]] std::string where(const TableOutcome& outcome) const {
    return outcome.last_read ? tracer_.where(*outcome.last_read) : kernel_.facts.where;
  }

  /// The same table of other arrays, and then in other forms and units.
  [[nodiscard]] std::vector<StripTable> alternatives_to(const StripTable& table) const {
    using enum TableForm;
    std::vector<StripTable> found;
    const auto add = [&](std::size_t described, TableForm form, TableUnit unit) {
      std::optional<StripTable> other = table.in_form(form);
      if (!other) return;
      other->described = described;
      other->unit = unit;
      other->record_units = set_.arrays[described].record_units(unit);
      const auto is_same = [&](const StripTable& known) {
        return set_.layout_of(known) == set_.layout_of(*other) && known.form == form &&
               known.record_units == other->record_units;
      };
      if (!is_same(table) && std::ranges::none_of(found, is_same)) found.push_back(std::move(*other));
    };
    for (std::size_t described = 0; described < set_.arrays.size() && set_.is_matrix(); ++described)
      add(described, table.form, table.unit);
    for (const TableUnit unit : {table.unit, TableUnit::elements, TableUnit::records, TableUnit::bytes}) {
      for (const TableForm form : {bases, begins_and_ends, bases_and_lengths, lengths, begins, ends})
        add(table.described, form, unit);
    }
    return found;
  }

  [[nodiscard]] std::string describe(const StripTable& table) const {
    return fmt::format("{} in {} of \"{}\"", name_of(table.form), name_of(table.unit),
                       launch_.spec.arrays[set_.arrays[table.described].array].name);
  }

  /// Refuses the table if the kernel certainly goes wrong with it, and visits just the strips with another.
  void look_for_other_form(std::size_t index, const TableOutcome& outcome) {
    const StripTable& table = set_.tables[index];
    if (!outcome.strays() && !outcome.falls_short && !table.is_in_doubt) return;
    StripSet other = set_;
    // Other forms are tried without padding, which some of them cannot have.
    if (std::exchange(other.layouts[set_.layout_of(table)].alignment_records, 1) > 1 &&
        follow(other)[index].agrees())
      return;
    for (const StripTable& alternative : alternatives_to(table)) {
      other.tables[index] = alternative;
      if (!follow(other)[index].agrees()) continue;
      refuse(FindingId::strip_table_mismatch,
             fmt::format(
                 "{} {} a table of {}, but the kernel reads it as {}.", kernel_.descriptions[table.parameter],
                 table.is_stated ? "is said to be" : "would get", describe(table), describe(alternative)),
             {"state that with {}.", {{Option::strip_table}}}, where(outcome));
    }
  }

  /// Two tables that have each other's places go wrong, whichever of them alone is changed.
  void look_for_swap(std::size_t index, std::size_t earlier) {
    const auto as = [](const StripTable& own, const StripTable& model) {
      std::optional<StripTable> table = own.in_form(model.form);
      if (!table || own.form == TableForm::total || model.form == TableForm::total) return own;
      table->described = model.described;
      table->unit = model.unit;
      table->record_units = model.record_units;
      return std::move(*table);
    };
    StripSet other = set_;
    other.tables[index] = as(set_.tables[index], set_.tables[earlier]);
    other.tables[earlier] = as(set_.tables[earlier], set_.tables[index]);
    const std::vector<TableOutcome> outcomes = follow(other);
    if (!outcomes[index].agrees() || !outcomes[earlier].agrees()) return;
    const auto name_at = [&](std::size_t table) {
      return kernel_.facts.parameters[set_.tables[table].parameter].name;
    };
    refuse(FindingId::strip_table_mismatch,
           fmt::format(
               "kernel \"{}\" reads \"{}\" as {}, and \"{}\" as {}, but they are given the other way round.",
               kernel_.facts.name, name_at(earlier), describe(other.tables[earlier]), name_at(index),
               describe(other.tables[index])),
           {"swap them in {}.", {{Option::strip_table}}}, kernel_.facts.where);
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
        fmt::format("with \"{}\" as a table of {}, a launch reaches outside the strips of {}.",
                    kernel_.facts.parameters[table.parameter].name, describe(table),
                    kernel_.descriptions[outcome.overrun->second]),
        {"check what each {} holds and which array it is of. If the kernel takes several elements at a time, "
         "make those one record.",
         {{Option::strip_table}}},
        tracer_.where(outcome.overrun->first));
  }

  /// The caller cannot choose the lengths of a matrix's strips, so the kernel must take any.
  void check_all_nonzeros(const StripTable& table, const TableOutcome& outcome) const {
    if (set_.layout_of(table) != 0 || !outcome.falls_short || !outcome.touches_any) return;
    refuse(FindingId::strip_table_mismatch,
           fmt::format("with \"{}\" as a table of {}, the kernel leaves out nonzeros at an end of a strip.",
                       kernel_.facts.parameters[table.parameter].name, describe(table)),
           "if it needs padding, make the strips yourself, and pass them as plain ones.", where(outcome));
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

/// The size of the array that the parameter is declared as, or zero.
std::uint64_t declared_array_bytes(const detail::KernelState& kernel, std::size_t parameter) {
  if (!kernel.unit) return 0;
  for (const tree::Function& function : kernel.unit->functions) {
    if (function.is_kernel && function.name == kernel.facts.name && parameter < function.parameters.size())
      return function.parameters[parameter]->declared_array_bytes;
  }
  return 0;
}

/// A kernel that is told the number of strips may take fewer than its table has room for.
bool is_told_count(const BoundLaunch& launch, const KernelFacts& kernel, std::uint64_t strip_count) {
  return std::ranges::any_of(launch.fixed_values, [&](const FixedValue& value) {
    const TypeKind kind = kernel.parameters[value.parameter].type.kind;
    return is_integer(kind) && value.bytes.size() == scalar_bytes(kind) &&
           std::memcmp(value.bytes.data(), &strip_count, value.bytes.size()) == 0;
  });
}

/// Judges a table by a signature alone.
void check_declaration(const BoundLaunch& launch, const detail::KernelState& kernel, const StripTable& table,
                       std::uint64_t strip_count) {
  if (table.is_in_doubt) ask_for_form(kernel.facts, table.parameter);
  const std::uint64_t declared_bytes = declared_array_bytes(kernel, table.parameter);
  const std::uint64_t size_bytes = table.row_count(strip_count) * table.row.size_bytes;
  // Outside lockstep, a slice gets only some of the strips.
  if (declared_bytes == 0 || declared_bytes == size_bytes || launch.lockstep.empty() ||
      (declared_bytes > size_bytes && is_told_count(launch, kernel.facts, strip_count)))
    return;
  refuse(
      FindingId::strip_table_mismatch,
      fmt::format("{} is declared with {} entries, but a table of {} for {} has {}.",
                  kernel.descriptions[table.parameter], declared_bytes / table.declared.size_bytes,
                  name_of(table.form), counted(strip_count, "strip"), size_bytes / table.declared.size_bytes),
      {"give the kernel as many strips as it has channels, and check the form in {}.",
       {{Option::strip_table}}});
}

}  // namespace

void check_tables_against_source(const BoundLaunch& launch, const detail::KernelState& kernel,
                                 const StripSet& set) {
  if (set.tables.empty() || std::ranges::count(launch.spec.global, 0) > 0) return;
  if (kernel.analysis) return TableChecker(launch, kernel, set).check();
  for (const StripTable& table : set.tables)
    check_declaration(launch, kernel, table, set.layouts[set.layout_of(table)].strip_count);
}

}  // namespace clfit::launch
