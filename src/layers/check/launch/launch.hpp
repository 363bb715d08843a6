// The checks of a launch.
#pragma once

#include "layers/check/tracking/command.hpp"
#include "layers/check/tracking/kernel_code.hpp"
#include "rules/arguments.hpp"

namespace clfit::layer {

struct CheckedLaunch {
  Call& call;
  KernelRecord& kernel;
  const KernelFacts& facts;
  const trace::LaunchValues& values;
  const LaunchPattern& pattern;
  const Clock& clock;

  /// Returns null if no work-item was followed.
  [[nodiscard]] const trace::ArrayUse* use_of(std::size_t index) const {
    return pattern.traced ? &pattern.traced->arrays[index] : nullptr;
  }
  /// Whether there was no time to follow a work-item. What would then be a guess is left unsaid.
  [[nodiscard]] bool is_untraced() const { return !pattern.traced && kernel.code->tracer; }
  /// Whether the kernel may do things that the traced accesses do not show.
  [[nodiscard]] bool is_unclear() const { return !pattern.traced || pattern.traced->skipped_code; }
  [[nodiscard]] std::uint64_t item_count() const { return item_count_of(values); }
  /// Reports a finding about one parameter.
  void report(std::size_t index, FindingId id, Severity severity, std::string message,
              std::string fix) const {
    call.report(id, severity, std::move(message), std::move(fix), fmt::format("{} {}", facts.name, index));
  }
};

/// One argument of a launch, with all that is known of it.
struct CheckedArgument {
  const CheckedLaunch& launch;
  std::size_t index;
  ArgumentRecord& record = launch.kernel.arguments[index];
  const Parameter& parameter = launch.facts.parameters[index];
  const ElementType& type = parameter.type;
  const trace::ArrayUse* use = launch.use_of(index);

  [[nodiscard]] std::string name() const { return rules::describe_parameter(launch.facts, index); }
  /// Whether the launch is ordered after all that gave the buffer its known contents.
  [[nodiscard]] bool finds_contents() const {
    return record.memory->storage->contents.are_in_place_for(launch.clock);
  }
  /// Whether the sampled reads or writes stand for all of their hull and nothing else: an element for each
  /// work-item of a 1-D range, but for a last group.
  [[nodiscard]] bool is_solid(bool is_write) const {
    const AccessedBytes& accessed = (is_write ? launch.pattern.writes : launch.pattern.reads)[index];
    if (accessed.certainty != Certainty::dense || launch.values.dimensions != 1 || launch.is_unclear())
      return false;
    const std::uint64_t missed_count = launch.item_count() - accessed.hull.size() / type.size_bytes;
    return !(is_write ? use->has_other_writes : use->has_other_reads) &&
           missed_count <= std::min<std::uint64_t>(launch.item_count() / 8, 1024);
  }
  void warn(FindingId id, std::string message, std::string fix) const {
    launch.report(index, id, Severity::warning, std::move(message), std::move(fix));
  }
};

/// The pattern of this launch: that of an earlier one with the same range and the same integers, or a new
/// one. It lasts until the layer's lock is released. The launch's `clock` decides which contents of its
/// buffers count as known.
LaunchPattern& pattern_of(KernelRecord& kernel, const trace::LaunchValues& values, cl_device_id device,
                          const Clock& clock);

/// The range of a call of clEnqueueNDRangeKernel as the program gave it, and its checks.
struct GivenRange {
  Call& call;
  const KernelRecord& kernel;
  const DeviceRecord& device;
  cl_uint dimensions;
  const std::size_t* offset;
  const std::size_t* global;
  const std::size_t* local;
  const KernelFacts& facts = *kernel.code->facts;

  /// Returns nothing if no work-item runs, or the range makes no sense.
  [[nodiscard]] std::optional<trace::LaunchValues> checked_values() const;
  /// Reports what is certain before the driver is asked. With `is_refused` it adds what only the driver's
  /// refusal makes certain.
  void check(bool is_refused) const;
  /// Checks the group size against the kernel's own limit. Call it after the driver has answered, since some
  /// drivers launch larger groups than they report for the kernel.
  void check_kernel_limit() const;
};

/// Checks constant and local memory, the space for arguments, and the use of doubles.
void check_resources(const CheckedLaunch& launch, const DeviceRecord& device);

/// These two check which bytes the kernel touches.
void check_bounds(const CheckedLaunch& launch);
void check_access_flags(const CheckedArgument& argument);

/// Checks that what the kernel reads of a buffer has been written.
void check_written(const CheckedArgument& argument);
/// Checks that a buffer or a value holds what its parameter is declared to hold.
void check_data(const CheckedArgument& argument);

/// Notes a range of one work-item, or one that is rounded down to whole groups, in case the program downloads
/// the whole buffer. Other ranges do not count, since correct programs download padding too. Call it before
/// the launch's writes are recorded.
void note_short_range(const CheckedArgument& argument);

}  // namespace clfit::layer
