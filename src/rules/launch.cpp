#include "rules/launch.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "base/arithmetic.hpp"
#include "base/text.hpp"
#include "clfit/array_view.hpp"

namespace clfit::rules {
namespace {

using Sizes = std::vector<std::size_t>;

/// These are the least that OpenCL 1.0 lets a device report. FPGA runtimes report these figures or less, and
/// enforce neither: each kernel's memories and registers are built into its binary.
constexpr std::uint64_t nominal_local_bytes = 16384;
constexpr std::uint64_t nominal_parameter_bytes = 256;

std::uint64_t parameter_bytes(const KernelFacts& kernel, const Limits& limits) {
  std::uint64_t bytes = 0;
  for (const Parameter& parameter : kernel.parameters)
    bytes += parameter.kind == ParameterKind::value ? parameter.type.size_bytes : limits.address_bits / 8;
  return bytes;
}

std::string braced(const Sizes& sizes) { return fmt::format("{{{}}}", fmt::join(sizes, ", ")); }

std::uint64_t side_limit(const Limits& limits, std::size_t dimension) {
  const std::uint64_t side = limits.max_work_item_sizes.at(dimension);
  return std::max<std::uint64_t>(
      side != 0 ? std::min(side, limits.max_work_group_items) : limits.max_work_group_items, 1);
}

/// Returns the divisors up to `limit`, largest first.
Sizes divisors_of(std::uint64_t number, std::uint64_t limit) {
  Sizes divisors;
  for (std::uint64_t divisor = 1; divisor <= limit && divisor <= number / divisor; ++divisor) {
    if (number % divisor != 0) continue;
    divisors.push_back(divisor);
    if (number / divisor <= limit) divisors.push_back(number / divisor);
  }
  if (divisors.empty()) divisors.push_back(1);
  std::sort(divisors.rbegin(), divisors.rend());
  return divisors;
}

Sizes rounded_up(Sizes global, const Sizes& local) {
  for (std::size_t d = 0; d < global.size(); ++d) global[d] = round_up(global[d], local[d]);
  return global;
}

/// Suggests another local size, and warns if the kernel depends on the old one.
std::string another_local_size(const KernelFacts& kernel, const Range& range, const Limits& limits) {
  const std::string offer = "local size " + braced(fitting_local_size(range, limits)) + " would launch";
  if (kernel.required_local_size)
    return offer + ", but the kernel and its reqd_work_group_size must change to match.";
  if (!kernel.from_source) return offer + ", if the kernel does not depend on its work-group's shape.";
  if (kernel.group_dependence.empty()) return offer + ".";
  return offer + ", but the kernel " + kernel.group_dependence.front() + ", so it must change to match.";
}

std::optional<Finding> check_dimensions(const KernelFacts& kernel, std::size_t dimensions) {
  for (std::size_t d = 3; d-- > dimensions && !kernel.adapts_to_dimensions;) {
    if (kernel.id_calls.at(d).empty()) continue;
    return make_finding(
        FindingId::work_dim_mismatch, Severity::warning,
        fmt::format("kernel \"{}\" calls {}, but was launched with work_dim {}, so that id is always 0.",
                    kernel.name, kernel.id_calls.at(d), dimensions),
        fmt::format("pass work_dim {}, with a global and a local size for each dimension.", d + 1));
  }
  return std::nullopt;
}

std::optional<Finding> check_required_size(const KernelFacts& kernel, const Range& range) {
  if (!kernel.required_local_size) return std::nullopt;
  Sizes required(kernel.required_local_size->begin(), kernel.required_local_size->end());
  Sizes given = range.local;
  given.resize(3, 1);
  if (given == required) return std::nullopt;
  while (required.size() > range.global.size() && required.back() == 1) required.pop_back();
  Sizes global = range.global;
  global.resize(required.size(), 1);
  std::string fix = "pass local size " + braced(required);
  if (const Sizes rounded = rounded_up(global, required); rounded != range.global)
    fix += ", with a global size that it divides, such as " + braced(rounded);
  return make_finding(
      FindingId::required_size_mismatch, Severity::error,
      fmt::format("kernel \"{}\" has reqd_work_group_size({}), but the local size is {}.", kernel.name,
                  fmt::join(*kernel.required_local_size, ", "), braced(range.local)),
      fix + ".");
}

std::optional<Finding> check_group_size(const KernelFacts& kernel, const Range& range, const Limits& limits) {
  std::string message;
  if (const std::size_t items = element_count_of(range.local); items > limits.max_work_group_items) {
    const std::string product =
        range.local.size() > 1 ? fmt::format("{} = ", fmt::join(range.local, " x ")) : "";
    message = fmt::format("kernel \"{}\" asks for {}{} work-items per group; this device allows {}.",
                          kernel.name, product, items, limits.max_work_group_items);
  }
  for (std::size_t d = 0; d < range.local.size() && message.empty(); ++d) {
    if (range.local[d] <= side_limit(limits, d)) continue;
    message = fmt::format(
        "kernel \"{}\" asks for local size {}; this device allows {} work-items along dimension {}.",
        kernel.name, braced(range.local), side_limit(limits, d), d);
  }
  if (message.empty()) return std::nullopt;
  return make_finding(FindingId::work_group_too_large, Severity::error, message,
                      another_local_size(kernel, range, limits));
}

std::optional<Finding> check_division(const KernelFacts& kernel, const Range& range, const Limits& limits,
                                      PartialGroups partial) {
  const bool has_zero = element_count_of(range.local) == 0;
  if (!has_zero && partial == PartialGroups::allowed && !kernel.required_local_size) return std::nullopt;
  for (std::size_t d = 0; d < range.local.size(); ++d) {
    if (range.local[d] != 0 && range.global[d] % range.local[d] == 0) continue;
    std::string fix = another_local_size(kernel, range, limits);
    if (!has_zero) {
      fix += fmt::format(" Or round the global size up to {}, with a bounds check in the kernel.",
                         braced(rounded_up(range.global, range.local)));
    }
    const std::string place = range.local.size() == 1
                                  ? ""
                                  : fmt::format(" in dimension {} (global {}, local {})", d,
                                                braced(range.global), braced(range.local));
    return make_finding(
        FindingId::local_size_not_dividing, Severity::error,
        fmt::format("kernel \"{}\": the global size {} is not a multiple of the local size {}{}.",
                    kernel.name, range.global[d], range.local[d], place),
        fix);
  }
  return std::nullopt;
}

}  // namespace

std::vector<std::size_t> fitting_local_size(const Range& range, const Limits& limits) {
  std::array<Sizes, 3> choices{Sizes{1}, Sizes{1}, Sizes{1}};
  for (std::size_t d = 0; d < range.global.size(); ++d) {
    const std::uint64_t asked = d < range.local.size() && range.local[d] != 0 ? range.local[d] : unlimited;
    choices.at(d) = divisors_of(range.global[d], std::min(asked, side_limit(limits, d)));
  }
  Sizes best{1, 1, 1};
  for (const std::size_t x : choices[0]) {
    for (const std::size_t y : choices[1]) {
      const std::uint64_t max_z = limits.max_work_group_items / x / y;
      const auto z = std::lower_bound(choices[2].begin(), choices[2].end(), max_z, std::greater<>());
      if (z != choices[2].end() && x * y * *z > element_count_of(best)) best = {x, y, *z};
    }
  }
  best.resize(range.global.size());
  return best;
}

std::vector<Finding> check_range(const KernelFacts& kernel, const Range& given, const Limits& limits,
                                 PartialGroups partial) {
  if (element_count_of(given.global) == 0) {
    return {make_finding(
        FindingId::empty_range, Severity::warning,
        fmt::format("kernel \"{}\" is launched with global size {}, so no work-item runs.", kernel.name,
                    braced(given.global)),
        "round the item count up to whole work-groups, (count + local - 1) / local * local; if there is "
        "no work, skip the launch, which OpenCL before 2.1 refuses.")};
  }
  std::vector<Finding> findings;
  if (auto finding = check_dimensions(kernel, given.global.size())) findings.push_back(std::move(*finding));
  Range range = given;
  if (range.local.empty() && kernel.required_local_size) {
    range.local.assign(kernel.required_local_size->begin(),
                       kernel.required_local_size->begin() + range.global.size());
  }
  if (range.local.empty()) return findings;
  std::optional<Finding> finding = check_required_size(kernel, range);
  if (!finding) finding = check_group_size(kernel, range, limits);
  if (!finding) finding = check_division(kernel, range, limits, partial);
  if (finding) findings.push_back(std::move(*finding));
  return findings;
}

std::optional<Finding> check_unused_dimensions(const KernelFacts& kernel, const Range& range) {
  if (kernel.id_calls[0].empty() || kernel.adapts_to_dimensions || kernel.knows_its_group)
    return std::nullopt;
  for (std::size_t d = 1; d < range.global.size(); ++d) {
    if (range.global[d] < 2 || !kernel.id_calls.at(d).empty()) continue;
    return make_finding(
        FindingId::work_dim_mismatch, Severity::warning,
        fmt::format(
            "kernel \"{}\" was launched with work_dim {} and global size {}, but never asks for an id in "
            "dimension {}, so each work-item has {} that do the same.",
            kernel.name, range.global.size(), braced(range.global), d, counted(range.global[d] - 1, "other")),
        fmt::format(
            "pass work_dim {} with the whole count of work-items, or use get_global_id({}) in the kernel.", d,
            d));
  }
  return std::nullopt;
}

std::optional<Finding> check_local_memory(const KernelFacts& kernel,
                                          std::span<const std::uint64_t> argument_bytes,
                                          const Limits& limits) {
  if (!kernel.from_source && limits.local_memory_bytes <= nominal_local_bytes) return std::nullopt;
  const auto is_local = [&](std::size_t index) {
    return kernel.parameters[index].space == AddressSpace::local;
  };
  const std::size_t count = std::min(argument_bytes.size(), kernel.parameters.size());
  std::uint64_t total_bytes = kernel.declared_local_bytes;
  for (std::size_t index = 0; index < count; ++index) {
    if (is_local(index)) total_bytes = saturating_add(total_bytes, argument_bytes[index]);
  }
  if (total_bytes <= limits.local_memory_bytes) return std::nullopt;
  std::vector<std::string> parts;
  for (std::size_t index = 0; index < count; ++index) {
    if (is_local(index))
      parts.push_back(fmt::format("{} for \"{}\"", argument_bytes[index], kernel.parameters[index].name));
  }
  const std::string fix =
      parts.empty() || kernel.declared_local_bytes >= limits.local_memory_bytes
          ? fmt::format("make the kernel's local arrays {} bytes smaller, for instance with smaller tiles.",
                        total_bytes - limits.local_memory_bytes)
          : fmt::format(
                "size local arguments for one work-group, not for the whole range: together they may take {} "
                "bytes.",
                limits.local_memory_bytes - kernel.declared_local_bytes);
  if (kernel.declared_local_bytes != 0)
    parts.push_back(fmt::format("{} for its own variables", kernel.declared_local_bytes));
  return make_finding(
      FindingId::local_memory_overflow, Severity::error,
      fmt::format("kernel \"{}\" needs {} bytes of local memory per work-group ({}); this device has {}.",
                  kernel.name, total_bytes, fmt::join(parts, ", "), limits.local_memory_bytes),
      fix);
}

std::uint64_t free_parameter_bytes(const KernelFacts& kernel, const Limits& limits) {
  if (limits.max_parameter_bytes == 0) return unlimited;
  return limits.max_parameter_bytes -
         std::min<std::uint64_t>(parameter_bytes(kernel, limits), limits.max_parameter_bytes);
}

std::optional<Finding> check_parameter_space(const KernelFacts& kernel, const Limits& limits,
                                             std::uint64_t added_bytes) {
  if (!kernel.from_source && limits.max_parameter_bytes <= nominal_parameter_bytes) return std::nullopt;
  const std::uint64_t total_bytes = added_bytes + parameter_bytes(kernel, limits);
  const std::uint64_t constant_count =
      std::ranges::count(kernel.parameters, AddressSpace::constant, &Parameter::space);
  if (limits.max_parameter_bytes != 0 && total_bytes > limits.max_parameter_bytes) {
    const std::string added = added_bytes != 0 ? fmt::format(", {} of them for slicing", added_bytes) : "";
    return make_finding(
        FindingId::too_many_args, Severity::error,
        fmt::format("kernel \"{}\" takes {} of {} bytes in all{}; this device allows {} "
                    "(CL_DEVICE_MAX_PARAMETER_SIZE).",
                    kernel.name, counted(kernel.parameters.size(), "argument"), total_bytes, added,
                    limits.max_parameter_bytes),
        "put many arrays in one buffer with a table of offsets (clfit::Strips does this), and pass a "
        "large struct in a buffer.");
  }
  if (limits.max_constant_args == 0 || constant_count <= limits.max_constant_args) return std::nullopt;
  return make_finding(
      FindingId::too_many_args, Severity::error,
      fmt::format(
          "kernel \"{}\" takes {} constant pointers; this device allows {} (CL_DEVICE_MAX_CONSTANT_ARGS).",
          kernel.name, constant_count, limits.max_constant_args),
      fmt::format("declare {} of them as global const.", constant_count - limits.max_constant_args));
}

}  // namespace clfit::rules
