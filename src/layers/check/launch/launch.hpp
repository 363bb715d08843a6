// The checks of a launch that look at its memory.
#pragma once

#include "layers/check/tracking/kernel_code.hpp"

#include "base/error.hpp"

namespace clfit::layer {

struct CheckedLaunch {
  Call& call;
  KernelRecord& kernel;
  const KernelFacts& facts;
  const frontend::LaunchValues& values;
  const LaunchPattern& pattern;
  const Clock& clock;

  /// Returns null if no work-item was followed.
  [[nodiscard]] const frontend::ArrayUse* use_of(std::size_t index) const {
    return pattern.footprint ? &pattern.footprint->arrays[index] : nullptr;
  }
  /// Whether the launch is ordered after all that gave a buffer argument its known contents.
  [[nodiscard]] bool finds_contents(std::size_t index) const {
    return kernel.arguments[index].memory->storage->contents.are_in_place_for(clock);
  }
  /// Whether there was no time to follow a work-item. What would then be a guess is left unsaid.
  [[nodiscard]] bool is_untraced() const { return !pattern.footprint && kernel.code->footprints; }
  /// Whether the kernel may do things that the footprint does not show.
  [[nodiscard]] bool is_unclear() const { return !pattern.footprint || pattern.footprint->skipped_code; }
  [[nodiscard]] std::uint64_t item_count() const { return item_count_of(values); }
  /// Whether the sampled reads or writes of a parameter stand for all of their hull and nothing else: an
  /// element for each work-item of a 1-D range, but for a last group.
  [[nodiscard]] bool is_solid(std::size_t index, bool is_write) const {
    const AccessedBytes& accessed = (is_write ? pattern.writes : pattern.reads)[index];
    if (accessed.certainty != AccessedBytes::Certainty::dense || values.dimensions != 1 || is_unclear())
      return false;
    const std::uint64_t count = accessed.hull.size() / facts.parameters[index].type.size_bytes;
    return !(is_write ? use_of(index)->has_other_writes : use_of(index)->has_other_reads) &&
           item_count() - count <= std::min<std::uint64_t>(item_count() / 8, 1024);
  }
  /// Reports a finding about one parameter.
  void report(std::size_t index, FindingId id, Severity severity, std::string message,
              std::string fix) const {
    call.report(make_finding(id, severity, std::move(message), std::move(fix)),
                fmt::format("{} {}", facts.name, index));
  }
};

// footprint_checks.cpp: which bytes the kernel touches.
void check_bounds(const CheckedLaunch& launch);
void check_access_flags(const CheckedLaunch& launch, std::size_t index);

// input_checks.cpp: whether they have been written.
void check_written(const CheckedLaunch& launch, std::size_t index);

// data_checks.cpp: what the bytes hold.
void check_buffer_data(const CheckedLaunch& launch, std::size_t index);
void check_value_data(const CheckedLaunch& launch, std::size_t index);

/// The fix for a struct whose layout the host does not share.
std::string declare_on_host(const ElementType& type);

}  // namespace clfit::layer
