// Which of a launch's arrays may be the same memory, and what must then be done to keep the result right.

#include <algorithm>
#include <deque>
#include <string>
#include <vector>

#include "base/element_type.hpp"
#include "exec/operands.hpp"
#include "frontend/footprint.hpp"
#include "launch/arguments/binder.hpp"
#include "model/index.hpp"
#include "rules/arguments.hpp"
#include "rules/slicing.hpp"

namespace clfit::launch {
namespace {

/// Whether a window without a halo gives no element to two work-items: each dimension has an axis to itself.
bool is_exclusive(std::span<const Subscript> window, const plan::LaunchSpec& spec) {
  for (std::size_t d = 0; d < spec.dimensions; ++d) {
    const auto follows_id = [&](const Subscript& axis) {
      if (!axis.begin || !axis.end || terms_of(*axis.begin).size() != 1) return false;
      const detail::Term& term = terms_of(*axis.begin).front();
      return term.kind == detail::Term::Kind::id && term.id == Id{d} && same_terms(*axis.begin, *axis.end);
    };
    if (spec.global[d] > 1 && std::ranges::none_of(window, follows_id)) return false;
  }
  return true;
}

/// Whether every work-item reads through `input` only bytes that it writes itself through `output`. It
/// follows each work-item through the source, so it gives up on a large range, as it does where the source
/// shows too little.
bool is_shown_elementwise(const BoundLaunch& launch, const detail::KernelState& kernel, std::size_t input,
                          std::size_t output) {
  constexpr std::uint64_t most_items = 16'384;
  constexpr std::uint64_t item_steps = 2'000;
  const plan::LaunchSpec& spec = launch.spec;
  const std::uint64_t item_count =
      saturating_multiply(saturating_multiply(spec.global[0], spec.global[1]), spec.global[2]);
  if (!kernel.source || item_count > most_items) return false;
  std::vector<frontend::ArgumentValue> values(kernel.facts.parameters.size());
  for (const FixedValue& value : launch.fixed_values) values[value.parameter].bytes = value.bytes;
  const frontend::LaunchValues range{spec.dimensions, spec.global, spec.local, spec.offset, values};
  frontend::FootprintFinder finder(*kernel.source, kernel.facts.name);
  for (std::uint64_t item = 0; item < item_count; ++item) {
    frontend::ItemBox box;
    box.first = {item % spec.global[0], item / spec.global[0] % spec.global[1],
                 item / spec.global[0] / spec.global[1]};
    const frontend::TracedAccesses footprint = finder.sample(range, box, item_steps);
    const frontend::ArrayUse& read = footprint.arrays.at(input);
    const ByteSet& written = footprint.arrays.at(output).writes;
    if (footprint.skipped_code || read.has_other_reads ||
        !std::ranges::all_of(read.reads.runs(), [&](Interval run) { return written.first_gap(run).empty(); }))
      return false;
  }
  return true;
}

class AliasChecker {
 public:
  AliasChecker(BoundLaunch& launch, const detail::KernelState& kernel) : launch_(launch), kernel_(kernel) {}

  void check() {
    for (std::size_t array = 0; array < launch_.sources.size(); ++array) {
      if (launch_.sources[array].argument != nullptr) add_operands(array);
    }
    exec::check_operands(kernel_.engine, operands_, std::bind_front(&AliasChecker::allow, this));
  }

 private:
  /// What an operand is: an array, one of its strips, or an offset table in its window.
  struct Origin {
    std::size_t array = 0;
    std::size_t strip = 0;
    bool is_table = false;
  };

  void add_operands(std::size_t array) {
    const detail::ArgumentData& argument = *launch_.sources[array].argument;
    const plan::KernelArray& described = launch_.spec.arrays[array];
    const std::size_t parameter = launch_.sources[array].parameter;
    const std::string what = rules::describe_parameter(kernel_.facts, parameter);
    // A DeviceArray that is passed bare counts as updated, whatever the kernel does with it.
    const Parameter& declared = kernel_.facts.parameters[parameter];
    const bool is_only_read =
        described.on_device && described.access == plan::Access::update &&
        (declared.writes == Seen::no || (declared.is_const && declared.writes == Seen::maybe));
    const std::string& name =
        names_.emplace_back(argument.kind == detail::ArgumentData::Kind::array ? what : "a strip of " + what);
    for (std::size_t strip = 0; strip < argument.storage.size(); ++strip) {
      const detail::Storage& storage = argument.storage[strip];
      operands_.push_back({name,
                           storage.host,
                           storage.device,
                           {0, storage.size_bytes},
                           plan::is_downloaded(described.access) && !is_only_read});
      origins_.push_back({array, strip});
    }
    for_each_term(argument.window, [&](const detail::Term& term) {
      if (term.kind != detail::Term::Kind::entry) return;
      operands_.push_back({names_.emplace_back("the offset table in the window of " + what), term.table.data,
                           nullptr, elements_region({0, term.table.size}, scalar_bytes(term.table.kind))});
      origins_.push_back({.array = array, .is_table = true});
    });
  }

  bool allow(std::size_t other, std::size_t written) {
    const exec::Operand& input = operands_[other];
    const exec::Operand& output = operands_[written];
    const bool is_same_array =
        input.host == output.host && input.device == output.device && input.bytes == output.bytes;
    const std::size_t reader = origins_[other].array;
    const std::size_t writer = origins_[written].array;
    ArraySource& source = launch_.sources[reader];
    ArraySource& target = launch_.sources[writer];
    const detail::ArgumentData& read = *source.argument;
    const detail::ArgumentData& write = *target.argument;
    using Use = detail::ArgumentData::Use;
    // A kernel may advance the offsets that it is given, since each slice is planned from those that it
    // starts with.
    if (origins_[other].is_table) return is_same_array && write.use == Use::inout;

    launch_.report(rules::check_no_halo(kernel_.facts, source.parameter, launch_.spec.arrays[reader].window));
    if (!is_same_array || reader == writer || origins_[other].strip != origins_[written].strip ||
        read.kind != write.kind || read.record_elements != write.record_elements || write.merge ||
        !same_window(read.window, write.window))
      return false;
    // Through a whole window, it does not matter how either argument counts its elements.
    const bool is_on_device = input.device != nullptr;
    if (launch_.spec.arrays[reader].shape != launch_.spec.arrays[writer].shape &&
        !(is_on_device && is_whole(read.window)))
      return false;
    // The device has one buffer for both, so neither update is lost.
    if (input.is_written) return is_on_device && read.use == Use::inout && write.use == Use::inout;

    // Clearing it as an output would wipe the input, and a slice that ran twice would read its own results.
    plan::Access& access = launch_.spec.arrays[writer].access;
    target.binding.skips_upload |= access == plan::Access::overwrite;
    access = plan::Access::update;
    if (!is_on_device) {
      // The two windows are then separate copies.
      source.binding.in_place_alignment_bytes = target.binding.in_place_alignment_bytes = 0;
    } else if (!is_exclusive(read.window, launch_.spec) &&
               !std::ranges::count(launch_.copied_inputs, reader) &&
               !(read.use == Use::inout &&
                 is_shown_elementwise(launch_, kernel_, source.parameter, target.parameter))) {
      launch_.copied_inputs.push_back(reader);
    }
    return true;
  }

  BoundLaunch& launch_;
  const detail::KernelState& kernel_;
  std::vector<exec::Operand> operands_;
  /// Says, for the operand at the same position, which argument it belongs to.
  std::vector<Origin> origins_;
  /// The operands' names point into these strings, which a deque never moves.
  std::deque<std::string> names_;
};

}  // namespace

void check_aliases(BoundLaunch& launch, const detail::KernelState& kernel) {
  AliasChecker(launch, kernel).check();
}

}  // namespace clfit::launch
