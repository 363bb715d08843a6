// Binds the parts of a sparse matrix, and the arrays that follow its rows or columns.
#include <fmt/format.h>

#include <algorithm>
#include <memory>

#include "base/element_type.hpp"
#include "base/error.hpp"
#include "base/text.hpp"
#include "exec/engine_state.hpp"
#include "launch/arguments/binder.hpp"
#include "launch/strips/fields.hpp"
#include "launch/strips/matrix.hpp"
#include "launch/strips/strip_set.hpp"

namespace clfit::launch {
namespace {

using ArgumentKind = detail::ArgumentData::Kind;

constexpr std::size_t layout_for(MatrixAxis axis) { return static_cast<std::size_t>(axis); }

bool holds_integers(MatrixPart part) { return part != MatrixPart::values && part != MatrixPart::zeros; }

/// Returns the first of the launch's arrays that holds the part, or null.
const ArraySource* source_with(const BoundLaunch& launch, MatrixPart part) {
  const auto found = std::ranges::find_if(launch.sources, [&](const ArraySource& source) {
    return source.argument->kind == ArgumentKind::matrix_part &&
           std::ranges::count(source.argument->strips->parts, part) > 0;
  });
  return found == launch.sources.end() ? nullptr : &*found;
}

class MatrixBinder {
 public:
  MatrixBinder(BoundLaunch& launch, detail::KernelState& kernel, StripSet& set,
               const detail::StripMatrix& matrix)
      : launch_(launch), kernel_(kernel), set_(set), cut_(std::make_shared<const MatrixCut>(matrix)) {
    for (const MatrixAxis axis : {MatrixAxis::nonzeros, MatrixAxis::rows, MatrixAxis::local_row_offsets})
      set.layouts.push_back({matrix.strip_count, std::bind_front(&MatrixCut::records_of, cut_, axis)});
  }

  void bind() {
    for_each(ArgumentKind::matrix_part, &MatrixBinder::add_part);
    for_each(ArgumentKind::along_rows, &MatrixBinder::add_along_rows);
    numbering_.gathers_columns = must_gather();
    for_each(ArgumentKind::along_columns, &MatrixBinder::add_along_columns);
    for (const Part& part : parts_) connect(part);
    note_values();
    check_indexed_arrays();
    keep_whole_if_rows_are_unknown();
    set_.find_overflow = std::bind_front(find_overflow, parts_, numbering_);
    plan::LockstepSpec& lockstep = launch_.lockstep;
    lockstep.position_count = cut_->position_count();
    lockstep.positions_per_record = cut_->strip_count();
    lockstep.granules = cut_->granules();
    lockstep.largest_position = cut_->position_of_longest_row();
    lockstep.axis = "positions";
    lockstep.smallest_step = "the matrix's longest row";
    lockstep.whole_array_fix = {"give x the window {} and y the window {}",
                                {{Option::along_columns}, {Option::along_rows}}};
    for (StepValue& value : launch_.step_values) count_rows(value);
  }

 private:
  struct Part {
    std::size_t array = 0;
    std::string name;
    std::vector<MatrixPart> parts;
    /// It has a field for each of `parts`.
    ElementType record;
  };

  void for_each(ArgumentKind kind, void (MatrixBinder::*add)(std::size_t)) {
    for (std::size_t array = 0; array < launch_.sources.size(); ++array) {
      if (launch_.sources[array].argument->kind == kind)
        at_parameter(launch_.sources[array].parameter, [&] { (this->*add)(array); });
    }
  }

  [[nodiscard]] const std::string& describe(std::size_t array) const {
    return kernel_.descriptions[launch_.sources[array].parameter];
  }

  void check_field(std::size_t array, MatrixPart part, const Field& field) const {
    const TypeKind kind = cut_->csr().value_kind;
    const bool holds_values =
        part_kind(field.type.kind) == part_kind(kind) && size_bytes_of(field) == scalar_bytes(kind);
    if (part == MatrixPart::zeros || (part == MatrixPart::values ? holds_values : is_one_integer(field)))
      return;
    refuse(FindingId::arg_type_mismatch,
           fmt::format("{} is given the matrix's {}, which are {}, but takes {}{}.", describe(array),
                       names_of({&part, 1}),
                       part == MatrixPart::values ? opencl_name(numeric_type(kind)) : "integers",
                       opencl_name(field.type), field.name.empty() ? "" : " as \"" + field.name + '"'),
           "check which part goes where, or convert the values to that type.");
  }

  void add_part(std::size_t array) {
    ArraySource& source = launch_.sources[array];
    const std::vector<MatrixPart>& parts = source.argument->strips->parts;
    source.type = generated_type(kernel_, source.parameter, *source.argument, ParameterKind::pointer);
    // A complex value is one field of two lanes.
    const ElementType record =
        parts.size() == 1 && source.type.kind != TypeKind::record
            ? ElementType{TypeKind::record, source.type.size_bytes, 1, "", {{"", 0, source.type}}}
            : as_fields(source.type, parts.size());
    if (record.fields.empty()) {
      refuse(FindingId::arg_type_mismatch,
             fmt::format("{} is given {} ({}), but {} has {}.", describe(array),
                         counted(parts.size(), "part"), names_of(parts), opencl_name(source.type),
                         counted(std::max(source.type.fields.size(), source.type.lanes), "field")),
             "name a part for each field, in order, with zeros for one that is not used.");
    }
    for (std::size_t field = 0; field < parts.size(); ++field)
      check_field(array, parts[field], record.fields[field]);
    plan::KernelArray& described = launch_.spec.arrays[array];
    described.element_bytes = source.type.size_bytes;
    parts_.push_back({array, described.name, parts, record});
    add_array({array, layout_for(axis_of(parts.front())), record.size_bytes, source.type.size_bytes,
               parts.front() == MatrixPart::row_offsets ? 1U : 0U});
  }

  void add_array(const StripArray& strips) {
    plan::KernelArray& described = launch_.spec.arrays[strips.array];
    described.shape = {strips.size_bytes(set_.layouts[strips.layout].pack({0, unlimited})) /
                       described.element_bytes};
    launch_.sources[strips.array].is_per_step = true;
    set_.arrays.push_back(strips);
  }

  void add_dense(std::size_t array, MatrixAxis axis, const StripMemory& memory) {
    add_array({array, layout_for(axis), memory.record_bytes,
               std::max(launch_.spec.arrays[array].element_bytes,
                        pointee_bytes(kernel_.facts, launch_.sources[array]))});
  }

  void add_along_rows(std::size_t array) {
    const StripMemory memory = flat_memory(launch_, kernel_, array);
    add_dense(array, MatrixAxis::rows, memory);
    connect_in_lockstep(launch_.sources[array], set_.layouts[layout_for(MatrixAxis::rows)], memory);
    numbering_.packs_rows = true;
  }

  /// Whether the arrays along the columns would crowd the matrix out, or cannot be reached whole.
  [[nodiscard]] bool must_gather() const {
    const plan::Budget& budget = device_state(kernel_.engine).budget;
    const std::uint64_t constant_bytes = kernel_.engine.device().limits.constant_buffer_bytes;
    plan::MemoryNeed need;
    for (std::size_t array = 0; array < launch_.sources.size(); ++array) {
      const ArraySource& source = launch_.sources[array];
      if (source.argument->kind != ArgumentKind::along_columns) continue;
      const std::uint64_t bytes = budget.padded(launch_.spec.arrays[array].size_bytes());
      if (kernel_.facts.parameters[source.parameter].space == AddressSpace::constant && constant_bytes > 0 &&
          bytes > constant_bytes)
        return true;
      need.add(bytes);
    }
    if (need.total_bytes == 0) return false;
    for (const Part& part : parts_) {
      for (std::size_t field = 0; field < part.parts.size(); ++field) {
        if (part.parts[field] == MatrixPart::columns &&
            cut_->largest_in_any_step(MatrixPart::columns, {}) > largest_in(part.record.fields[field]))
          return true;
      }
    }
    return !budget.admits(need) || need.total_bytes > budget.free_bytes() / 2;
  }

  void add_along_columns(std::size_t array) {
    ArraySource& source = launch_.sources[array];
    if (source.argument->use != detail::ArgumentData::Use::in) {
      refuse(FindingId::bad_window,
             fmt::format("{} is to follow the matrix's columns, but is an output.", describe(array)),
             "pass it whole, since any launch may write any of its entries.");
    }
    const StripMemory memory = flat_memory(launch_, kernel_, array);
    if (!numbering_.gathers_columns) return;
    add_dense(array, MatrixAxis::nonzeros, memory);
    source.write = nullptr;
    source.read = [cut = cut_, memory, host = std::exchange(source.binding.host, nullptr)](
                      const Box& box, std::uint64_t, std::span<std::byte> to) {
      cut->gather(memory, host, box[0], to);
    };
  }

  void connect(const Part& part) {
    for (std::size_t index = 0; index < part.parts.size(); ++index) {
      const MatrixPart held = part.parts[index];
      const Field& field = part.record.fields[index];
      const std::uint64_t largest = cut_->largest_in_any_step(held, numbering_);
      if (!holds_integers(held) || largest <= largest_in(field)) continue;
      refuse(
          FindingId::index_overflow,
          fmt::format("the matrix's {} go up to {}, beyond {}.", names_of({&held, 1}), largest,
                      describe_reach(part.name, field)),
          held == MatrixPart::row_lengths ? Fix("use logic with wider integers.")
          : held == MatrixPart::rows
              ? Fix("give y the window {}, so that each launch numbers its own rows.", {{Option::along_rows}})
              : Fix("give x the window {}, so that each launch numbers its own columns.",
                    {{Option::along_columns}}));
    }
    launch_.sources[part.array].read = [cut = cut_, part, numbering = numbering_](
                                           const Box& box, std::uint64_t, std::span<std::byte> to) {
      cut->fill(part.parts, part.record, numbering, box[0], to);
    };
  }

  void note_values() {
    for (const Part& part : parts_) {
      const auto values = std::ranges::find(part.parts, MatrixPart::values);
      if (values == part.parts.end()) continue;
      set_.matrix_values = {{{part.array, part.record.size_bytes}},
                            part.record.fields[values - part.parts.begin()]};
    }
  }

  static std::string find_overflow(const std::vector<Part>& parts, const MatrixNumbering& numbering,
                                   std::span<const PackedStrips> packed) {
    for (const Part& part : parts) {
      for (std::size_t index = 0; index < part.parts.size(); ++index) {
        const Field& field = part.record.fields[index];
        if (holds_integers(part.parts[index]) &&
            MatrixCut::largest_in_step(part.parts[index], numbering, packed[layout_for(MatrixAxis::rows)],
                                       packed[layout_for(MatrixAxis::nonzeros)]) > largest_in(field))
          return describe_reach(part.name, field);
      }
    }
    return {};
  }

  /// The longest of the inputs or of the outputs that are passed whole.
  [[nodiscard]] const plan::KernelArray* longest_whole_array(bool is_output) const {
    const plan::KernelArray* longest = nullptr;
    for (std::size_t array = 0; array < launch_.sources.size(); ++array) {
      const plan::KernelArray& described = launch_.spec.arrays[array];
      const bool suits =
          is_output ? plan::is_downloaded(described.access) : plan::is_uploaded(described.access);
      if (launch_.sources[array].argument->kind == ArgumentKind::array && suits &&
          (longest == nullptr || element_count_of(described.shape) > element_count_of(longest->shape)))
        longest = &described;
    }
    return longest;
  }

  /// The matrix's own numbers lead into whole arrays, and nothing would stop a binary at their ends.
  void check_indexed_arrays() const {
    const detail::CsrOperand& csr = cut_->csr();
    const plan::KernelArray* input = longest_whole_array(false);
    const plan::KernelArray* output = longest_whole_array(true);
    const auto length_of = [](const plan::KernelArray* array) {
      return array != nullptr ? element_count_of(array->shape) : 0;
    };
    // In a transposed product, the columns lead into the output.
    if (length_of(output) == csr.columns && (numbering_.packs_rows || length_of(input) == csr.rows)) return;
    const auto check = [&](MatrixPart part, std::size_t count, const plan::KernelArray* array) {
      if (source_with(launch_, part) == nullptr || array == nullptr || length_of(array) >= count) return;
      refuse(FindingId::shape_mismatch,
             fmt::format("the matrix has {} {}, but \"{}\" has only {} entries.", count, names_of({&part, 1}),
                         array->name, length_of(array)),
             "pass an array with an entry for each.");
    };
    if (std::ranges::none_of(launch_.sources, [](const ArraySource& source) {
          return source.argument->kind == ArgumentKind::along_columns;
        }))
      check(MatrixPart::columns, csr.columns, input);
    if (!numbering_.packs_rows) check(MatrixPart::rows, csr.rows, output);
  }

  void keep_whole_if_rows_are_unknown() {
    const plan::KernelArray* output = longest_whole_array(true);
    if (numbering_.packs_rows || source_with(launch_, MatrixPart::rows) != nullptr || output == nullptr ||
        element_count_of(output->shape) != cut_->csr().rows || cut_->csr().rows < 2)
      return;
    launch_.lockstep.uncuttable = fmt::format(
        "nothing tells the kernel where a launch's rows lie in \"{}\", which is whole", output->name);
    launch_.lockstep.fix = {"give it the window {}", {{Option::along_rows}}};
  }

  void count_rows(StepValue& value) const {
    if (value.is_start || value.end_id) {
      refuse(
          FindingId::usage,
          fmt::format("{} is given a position among the rows, but a launch has some rows of every strip.",
                      kernel_.descriptions[value.parameter]),
          {"pass count(x) for the number of its rows, and {} for where they lie.", {{Option::strip_table}}});
    }
    value.find = [rows = set_.layouts[layout_for(MatrixAxis::rows)]](const Box& box) {
      return rows.pack(box[0]).end_record();
    };
  }

  BoundLaunch& launch_;
  detail::KernelState& kernel_;
  StripSet& set_;
  std::shared_ptr<const MatrixCut> cut_;
  std::vector<Part> parts_;
  MatrixNumbering numbering_;
};

}  // namespace

void add_matrix_strips(BoundLaunch& launch, detail::KernelState& kernel, StripSet& set) {
  const auto part = std::ranges::find(launch.sources, ArgumentKind::matrix_part,
                                      [](const ArraySource& source) { return source.argument->kind; });
  MatrixBinder(launch, kernel, set, *part->argument->strips->matrix).bind();
}

void check_matrix_tables(const BoundLaunch& launch, const detail::KernelState& kernel, const StripSet& set) {
  const bool tells_row_ends = std::ranges::any_of(launch.sources, [](const ArraySource& source) {
    return source.argument->kind == ArgumentKind::matrix_part &&
           axis_of(source.argument->strips->parts.front()) != MatrixAxis::nonzeros;
  });
  if (!set.tables.empty() && !tells_row_ends && std::ranges::all_of(set.tables, [](const StripTable& table) {
        return table.form == TableForm::begins;
      })) {
    refuse(
        FindingId::strip_table_mismatch,
        fmt::format("{} says where the matrix's strips begin, but nothing says where they end. They differ "
                    "in length, and get neither padding nor a terminator.",
                    kernel.descriptions[set.tables.front().parameter]),
        {"with {}, state bases if the logic takes N + 1 offsets, or total for a number that ends the last "
         "strip. If it needs padding or terminators, make the strips yourself, and pass them as plain ones.",
         {{Option::strip_table}}});
  }
  const ArraySource* local = source_with(launch, MatrixPart::local_rows);
  if (local == nullptr || set.layouts.front().strip_count == 1 ||
      std::ranges::any_of(set.tables, [&](const StripTable& table) {
        return set.layout_of(table) != layout_for(MatrixAxis::nonzeros) && table.form != TableForm::total;
      }))
    return;
  refuse(FindingId::strip_table_mismatch,
         fmt::format("{} counts rows within each strip, but no table says where a strip's rows lie in y.",
                     kernel.descriptions[local->parameter]),
         {"give y the window {} and a table of its own with {}; or pass rows in place of local_rows.",
          {{Option::along_rows}, {Option::strip_table}}});
}

}  // namespace clfit::launch
