// Which of a launch's arrays may be the same memory, and what must then be done to keep the result right.

#include <algorithm>
#include <list>
#include <string>
#include <utility>
#include <vector>

#include "base/element_type.hpp"
#include "exec/operands.hpp"
#include "launch/arguments/binder.hpp"
#include "launch/source/accesses.hpp"
#include "launch/strips/arguments.hpp"
#include "model/index.hpp"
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

class AliasChecker {
 public:
  AliasChecker(BoundLaunch& launch, const detail::KernelState& kernel) : launch_(launch), kernel_(kernel) {}

  void check() {
    operands_.reserve(launch_.sources.size());
    origins_.reserve(launch_.sources.size());
    for (std::size_t array = 0; array < launch_.sources.size(); ++array) add_operands(array);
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
    const std::string& what = kernel_.descriptions[parameter];
    // A DeviceArray that is passed bare counts as updated, whatever the kernel does with it.
    const Parameter& declared = kernel_.facts.parameters[parameter];
    const bool is_only_read =
        described.on_device && described.access == plan::Access::update &&
        (declared.writes == Seen::no || (declared.is_const && declared.writes == Seen::maybe));
    const std::string& name = argument.is_strips() ? names_.emplace_back("a strip of " + what) : what;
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

  /// Whether the kernel gets the same values from an input as from a copy of it, although it writes that
  /// array.
  [[nodiscard]] bool can_read_in_place(std::size_t reader, std::size_t writer) const {
    constexpr std::uint64_t most_bare_items = 16'384;
    const detail::ArgumentData& read = *launch_.sources[reader].argument;
    const bool is_on_device = launch_.spec.arrays[reader].on_device;
    const bool is_declared_so = is_exclusive(read.window, launch_.spec);
    if (!launch_.is_inferred) return !is_on_device || is_declared_so;
    // In one buffer, a work-item would also see its own writes, which docs/windows.md allows only in these
    // cases.
    const bool may_share = is_declared_so || (read.use == detail::ArgumentData::Use::inout &&
                                              plan::volume_of(launch_.spec.ids()) <= most_bare_items);
    return (!is_on_device || may_share) && LaunchAccesses(kernel_, launch_).is_elementwise(reader, writer);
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

    const bool is_on_device = input.device != nullptr;
    if (!launch_.is_inferred)
      launch_.report(
          rules::check_no_halo(kernel_.facts, source.parameter, launch_.spec.arrays[reader].window));
    if (!is_same_array || reader == writer || origins_[other].strip != origins_[written].strip ||
        read.kind != write.kind || read.record_elements != write.record_elements || write.merge ||
        describe_strips(read) != describe_strips(write))
      return false;
    // Through a whole window, it does not matter how either argument counts its elements.
    const bool has_same_window = same_window(read.window, write.window) &&
                                 (launch_.spec.arrays[reader].shape == launch_.spec.arrays[writer].shape ||
                                  (is_on_device && is_whole(read.window)));
    if (!launch_.is_inferred && !has_same_window) return false;
    target.shares_buffer = is_on_device;
    // The device has one buffer for both, so neither update is lost.
    if (input.is_written) return is_on_device && read.use == Use::inout && write.use == Use::inout;

    plan::Access& access = launch_.spec.arrays[writer].access;
    // Skipped elements become zeros whatever the plan, so the input must then be kept elsewhere.
    if (launch_.is_inferred && !is_on_device && access == plan::Access::overwrite &&
        (target.binding.host == nullptr || !LaunchAccesses(kernel_, launch_).overwrites_all(writer))) {
      source.is_copied = source.is_overwritten_meanwhile = true;
      return true;
    }
    // Clearing it as an output would wipe the input, and a slice that ran twice would read its own results.
    target.binding.skips_upload |= access == plan::Access::overwrite && !launch_.is_inferred;
    access = plan::Access::update;
    source.is_overwritten_meanwhile = true;
    // The two windows are then separate copies.
    if (!is_on_device) source.binding.in_place_alignment_bytes = target.binding.in_place_alignment_bytes = 0;
    // The answer is the same for each of many strips.
    if (std::exchange(last_judged_, {reader, writer}) != std::pair{reader, writer})
      source.is_copied = source.is_copied || !can_read_in_place(reader, writer);
    return true;
  }

  BoundLaunch& launch_;
  const detail::KernelState& kernel_;
  std::vector<exec::Operand> operands_;
  /// Says, for the operand at the same position, which argument it belongs to.
  std::vector<Origin> origins_;
  /// The operands' names point into these strings, which a list never moves.
  std::list<std::string> names_;
  std::pair<std::size_t, std::size_t> last_judged_;
};

}  // namespace

void check_aliases(BoundLaunch& launch, const detail::KernelState& kernel) {
  AliasChecker(launch, kernel).check();
}

}  // namespace clfit::launch
