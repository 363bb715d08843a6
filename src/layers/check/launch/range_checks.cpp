// Checks a launch's range and resources against the kernel and the device's limits.
#include <fmt/ranges.h>

#include <numeric>

#include "layers/check/launch/launch.hpp"
#include "rules/launch.hpp"

namespace clfit::layer {
namespace {

Range range_of(const GivenRange& given) {
  const auto listed = [&](const std::size_t* sizes) {
    return sizes != nullptr ? std::vector(sizes, sizes + given.dimensions) : std::vector<std::size_t>();
  };
  return {given.global != nullptr ? listed(given.global) : std::vector<std::size_t>(given.dimensions),
          listed(given.local), listed(given.offset)};
}

/// Returns the device's limits, but with the kernel's own limit on a work-group where that is lower.
Limits limits_for(const KernelCode& code, const DeviceRecord& device) {
  Limits limits = device.limits;
  for (const auto& [handle, max_items] : code.max_group_items) {
    if (handle == device.handle && max_items != 0 && !state().settings.has_profile) {
      limits.max_work_group_items = std::min(limits.max_work_group_items, max_items);
    }
  }
  return limits;
}

/// Where the driver does not tell what a binary's parameters are, the arguments that it accepted do.
KernelFacts facts_as_given(const KernelRecord& kernel) {
  KernelFacts facts = *kernel.code->facts;
  for (std::size_t index = 0; index < facts.parameters.size(); ++index) {
    Parameter& parameter = facts.parameters[index];
    const ArgumentRecord& argument = kernel.arguments[index];
    if (parameter.kind != ParameterKind::other) continue;
    if (parameter.name.empty()) parameter.name = fmt::format("argument {}", index);
    if (argument.local_bytes != 0) parameter.space = AddressSpace::local;
    if (argument.bytes.empty()) continue;
    parameter.kind = ParameterKind::value;
    parameter.type.size_bytes = argument.bytes.size();
  }
  return facts;
}

}  // namespace

std::optional<trace::LaunchValues> GivenRange::checked_values() const {
  if (dimensions < 1 || dimensions > 3) {
    call.violation(FindingId::invalid_range, CL_INVALID_WORK_DIMENSION,
                   fmt::format("kernel \"{}\" is launched with work_dim {}.", facts.name, dimensions),
                   "pass 1, 2 or 3: the number of dimensions, not of work-items.");
    return std::nullopt;
  }
  trace::LaunchValues values{dimensions};
  const std::uint64_t max_id =
      device.limits.address_bits >= 64 ? unlimited : (1ULL << device.limits.address_bits) - 1;
  const auto is_negative = [&](std::uint64_t number, const char* what) {
    return number > INT64_MAX &&
           !check_not_negative(call, number, fmt::format("the {} of kernel \"{}\"", what, facts.name));
  };
  for (std::size_t d = 0; d < dimensions; ++d) {
    const std::uint64_t size = values.global.at(d) = global != nullptr ? global[d] : 0;
    const std::uint64_t start = values.offset.at(d) = offset != nullptr ? offset[d] : 0;
    values.local.at(d) = local != nullptr            ? local[d]
                         : facts.required_local_size ? facts.required_local_size->at(d)
                                                     : 0;
    if (size == 0) {
      Finding finding = rules::check_range(facts, range_of(*this), device.limits).at(0);
      if (device.version < 210) finding.severity = Severity::error;
      call.report(std::move(finding), facts.name);
      call.explain_failure();
      return std::nullopt;
    }
    if (is_negative(std::max(size, start), size > start ? "global size" : "global offset") ||
        is_negative(values.local.at(d), "local size"))
      return std::nullopt;
    if (size + start > max_id) {
      call.violation(FindingId::invalid_range,
                     size > max_id ? CL_INVALID_GLOBAL_WORK_SIZE : CL_INVALID_GLOBAL_OFFSET,
                     fmt::format("the ids of kernel \"{}\" reach {}, past this device's {}-bit size_t.",
                                 facts.name, size + start, device.limits.address_bits),
                     "split the range into several launches.");
      return std::nullopt;
    }
  }
  return values;
}

void GivenRange::check_kernel_limit() const {
  if (local == nullptr) return;
  const std::uint64_t item_count =
      std::accumulate(local, local + dimensions, std::uint64_t{1}, saturating_multiply);
  const Limits limits = limits_for(*kernel.code, device);
  const bool is_refused = call.status() != CL_SUCCESS;
  if (item_count <= limits.max_work_group_items || item_count > device.limits.max_work_group_items) return;
  if (!is_refused && facts.required_local_size) return;
  Finding finding = rules::check_range(facts, range_of(*this), limits).back();
  if (finding.id != FindingId::work_group_too_large) return;
  finding.message += " That is its limit for this kernel, CL_KERNEL_WORK_GROUP_SIZE.";
  if (!is_refused || call.has_error()) finding.severity = Severity::warning;
  call.report(std::move(finding), facts.name);
}

void GivenRange::check(bool is_refused) const {
  const auto* program = static_cast<const ProgramRecord*>(kernel.parent.get());
  const bool allows_partial = !is_refused && device.has_partial_groups &&
                              (program == nullptr || program->allows_partial_groups.value_or(true));
  const auto partial = allows_partial ? rules::PartialGroups::allowed : rules::PartialGroups::refused;
  const Range range = range_of(*this);
  for (Finding& finding : rules::check_range(facts, range, device.limits, partial)) {
    if (finding.id == FindingId::work_group_too_large) {
      finding.fix = rules::check_range(facts, range, limits_for(*kernel.code, device)).back().fix;
      call.report_limit(std::move(finding), facts.name);
    } else if (finding.id != FindingId::work_dim_mismatch || !is_refused) {
      call.report(std::move(finding), facts.name);
    }
  }
  const bool is_all_read = program == nullptr || !program->has_unread_part;
  if (auto finding = rules::check_unused_dimensions(facts, range); finding && is_all_read && !is_refused)
    call.report(std::move(*finding), facts.name);
  if (local != nullptr || !facts.required_local_size || call.has_error() ||
      (device.version >= 300 && !is_refused))
    return;
  call.violation(FindingId::required_size_mismatch, CL_INVALID_WORK_GROUP_SIZE,
                 fmt::format("kernel \"{}\" has reqd_work_group_size({}), but no local size is given.",
                             facts.name, fmt::join(*facts.required_local_size, ", ")),
                 fmt::format("pass local size {{{}}}.",
                             fmt::join(std::span(*facts.required_local_size).first(dimensions), ", ")),
                 facts.name);
}

void check_resources(const CheckedLaunch& launch, const DeviceRecord& device) {
  const std::optional<KernelFacts> given =
      launch.facts.from_source ? std::nullopt : std::optional(facts_as_given(launch.kernel));
  const KernelFacts& facts = given ? *given : launch.facts;
  const Limits& limits = device.limits;
  const auto report = [&](std::optional<Finding> finding) {
    if (finding) launch.call.report_limit(std::move(*finding), facts.name);
  };
  std::vector<std::uint64_t> local_bytes(facts.parameters.size());
  bool takes_f64 = false;
  for (std::size_t index = 0; index < local_bytes.size(); ++index) {
    const ArgumentRecord& argument = launch.kernel.arguments[index];
    const Parameter& parameter = facts.parameters[index];
    local_bytes[index] = argument.local_bytes;
    if (parameter.space == AddressSpace::constant && argument.memory && limits.constant_buffer_bytes > 0 &&
        argument.memory->bytes.size() > limits.constant_buffer_bytes) {
      report(
          make_finding(FindingId::constant_memory_overflow, Severity::error,
                       fmt::format("{} is in constant memory and has {} bytes; this device allows {}.",
                                   rules::describe_parameter(facts, index), argument.memory->bytes.size(),
                                   limits.constant_buffer_bytes),
                       "declare it global const, or pass a sub-buffer of the part that the kernel reads."));
    }
    takes_f64 = takes_f64 || parameter.type.kind == TypeKind::f64;
  }
  // A double in the body may be there only because the real device has them.
  if ((takes_f64 || facts.names_f64) && !limits.has_f64 && state().settings.has_profile) {
    report(
        make_finding(FindingId::f64_unsupported, takes_f64 ? Severity::error : Severity::warning,
                     fmt::format("kernel \"{}\" uses doubles, which this device does not have.", facts.name),
                     "use float."));
  }
  report(rules::check_local_memory(facts, local_bytes, limits));
  // For source on a single device, this was checked when the kernel was made.
  if (given || (launch.kernel.context && launch.kernel.context->devices.size() > 1))
    report(rules::check_parameter_space(facts, limits));
}

}  // namespace clfit::layer
