#include <fmt/ranges.h>

#include "base/element_type.hpp"
#include "layers/check/launch/launch.hpp"
#include "rules/arguments.hpp"

namespace clfit::layer {
namespace {

/// Returns a text such as "work-item (3, 7), at blur.cl:12".
std::string describe_touch(const CheckedLaunch& launch, const frontend::Touch& touch) {
  const auto ids = std::span(touch.item).first(launch.values.dimensions);
  return fmt::format("work-item {}, at {}",
                     ids.size() == 1 ? std::to_string(ids[0]) : fmt::format("({})", fmt::join(ids, ", ")),
                     launch.kernel.code->footprints->where(touch));
}

void report_overrun(const CheckedLaunch& launch, std::size_t index, const frontend::ArrayUse& use,
                    std::uint64_t size_bytes) {
  const bool is_own = index >= launch.facts.parameters.size();
  const bool is_local = is_own || launch.facts.parameters[index].space == AddressSpace::local;
  const bool is_past_end = use.highest->end > static_cast<std::int64_t>(size_bytes);
  const frontend::Touch& touch = is_past_end ? *use.highest : *use.lowest;
  const char* verb = touch.is_write ? "writes" : "reads";
  const std::string array =
      is_own ? fmt::format("the local array \"{}\" of kernel \"{}\"", use.local_name, launch.facts.name)
             : rules::describe_parameter(launch.facts, index);
  const auto report = [&](const std::string& what, std::string fix) {
    launch.report(index, FindingId::buffer_overrun, Severity::error,
                  fmt::format("{} {} ({}).", array, what, describe_touch(launch, touch)), std::move(fix));
  };
  if (!is_own && launch.kernel.arguments[index].is_null)
    return report(fmt::format("is NULL, but the kernel {} it", verb), "pass a buffer.");
  if (!is_past_end) {
    return report(
        fmt::format("starts at byte 0, but the kernel {} from byte {} on", verb, touch.begin),
        "leave out the work-items at the edge, or clamp the index; if it is an int, it may have overflowed.");
  }
  const auto needed_bytes = static_cast<std::uint64_t>(touch.end);
  report(fmt::format("has {} bytes, but the kernel {} up to {} bytes past its end", size_bytes, verb,
                     needed_bytes - size_bytes),
         is_local ? fmt::format("give it {} bytes, or use a smaller work-group.", needed_bytes)
                  : fmt::format("check the index against the element count in the kernel, launch fewer "
                                "work-items, or make the buffer {} bytes.",
                                needed_bytes));
  if (is_own) return;
  const ElementType& type = launch.facts.parameters[index].type;
  if (type.size_bytes < 2 || size_bytes < 2 || divide_up(needed_bytes, type.size_bytes) != size_bytes) return;
  launch.report(
      index, FindingId::count_not_bytes, Severity::warning,
      fmt::format("{} was given a size of {}, which is its number of elements, not of bytes.", array,
                  size_bytes),
      fmt::format("pass {} * sizeof({}) = {}.", size_bytes, opencl_name(type), size_bytes * type.size_bytes));
}

}  // namespace

void check_bounds(const CheckedLaunch& launch) {
  if (!launch.pattern.footprint) return;
  const std::vector<frontend::ArrayUse>& arrays = launch.pattern.footprint->arrays;
  for (std::size_t index = 0; index < arrays.size(); ++index) {
    const frontend::ArrayUse& use = arrays[index];
    std::uint64_t size_bytes = use.local_bytes;
    if (index < launch.kernel.arguments.size()) {
      const ArgumentRecord& argument = launch.kernel.arguments[index];
      if (launch.facts.parameters[index].kind != ParameterKind::pointer || argument.is_svm) continue;
      if (!argument.memory && !argument.is_null && argument.local_bytes == 0) continue;
      size_bytes = argument.memory ? argument.memory->bytes.size() : argument.local_bytes;
    }
    if (use.highest && (use.lowest->begin < 0 || static_cast<std::uint64_t>(use.highest->end) > size_bytes)) {
      report_overrun(launch, index, use, size_bytes);
    }
  }
}

void check_access_flags(const CheckedLaunch& launch, std::size_t index) {
  const cl_mem_flags flags = launch.kernel.arguments[index].memory->flags;
  if ((flags & (CL_MEM_READ_ONLY | CL_MEM_WRITE_ONLY)) == 0) return;
  const bool forbids_writes = (flags & CL_MEM_READ_ONLY) != 0;
  const Parameter& parameter = launch.facts.parameters[index];
  const Seen in_code = forbids_writes ? parameter.writes : parameter.reads;
  const frontend::ArrayUse* use = launch.use_of(index);
  const bool is_seen = use != nullptr && (forbids_writes ? use->has_other_writes || !use->writes.empty()
                                                         : use->has_other_reads || !use->reads.empty());
  const bool is_certain = is_seen || (parameter.kind == ParameterKind::image && in_code == Seen::yes);
  if (!is_certain && (in_code != Seen::yes || !launch.is_unclear())) return;
  launch.report(index, FindingId::access_flags, is_certain ? Severity::error : Severity::warning,
                fmt::format("{} was created {}, but the kernel {}{} it.",
                            rules::describe_parameter(launch.facts, index),
                            forbids_writes ? "CL_MEM_READ_ONLY" : "CL_MEM_WRITE_ONLY",
                            is_certain ? "" : "has code that ", forbids_writes ? "writes to" : "reads"),
                fmt::format("create it {}: these flags say what kernels may do, not what the host does.",
                            parameter.reads == Seen::no    ? "CL_MEM_WRITE_ONLY"
                            : parameter.writes == Seen::no ? "CL_MEM_READ_ONLY"
                                                           : "CL_MEM_READ_WRITE"));
}

}  // namespace clfit::layer
