#include "rules/slicing.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/arithmetic.hpp"
#include "model/index.hpp"
#include "rules/arguments.hpp"

namespace clfit::rules {
namespace {

constexpr std::uint64_t int_index_count = std::uint64_t{1} << 31U;

Fix wider_indices() {
  return {
      "compute indices in size_t or long; or give the array a window and use {}, so that each slice's "
      "indices start at zero.",
      {{Option::rebase}}};
}

/// The largest value of the device's size_t.
std::uint64_t largest_size(const Limits& limits) {
  return limits.address_bits >= 64 ? unlimited : (std::uint64_t{1} << limits.address_bits) - 1;
}

}  // namespace

std::optional<Finding> check_free_of_groups(const KernelFacts& kernel, bool windows_use_group_ids) {
  if (kernel.group_dependence.empty() && !windows_use_group_ids) return std::nullopt;
  const std::string cause =
      kernel.group_dependence.empty() ? "has a window in group ids" : kernel.group_dependence.front();
  return make_finding(
      FindingId::local_size_required, Severity::error,
      fmt::format("kernel \"{}\" {}, so its results depend on the work-group's shape, but the launch has no "
                  "local size.",
                  kernel.name, cause),
      {"give the local size that the kernel was written for ({}), one that divides the global size.",
       {{Option::local_size}}});
}

bool has_halo(std::span<const Subscript> window) {
  return std::ranges::any_of(window, [](const Subscript& axis) {
    if (!axis.begin || !axis.end || !same_terms(*axis.begin, *axis.end)) return false;
    const std::int64_t width = (*axis.end - *axis.begin).constant();
    return std::ranges::any_of(terms_of(*axis.begin), [&](const detail::Term& term) {
      return term.kind != detail::Term::Kind::entry && term.factor < width && term.factor > -width;
    });
  });
}

std::optional<Finding> check_no_halo(const KernelFacts& kernel, std::size_t index,
                                     std::span<const Subscript> window) {
  if (!has_halo(window)) return std::nullopt;
  return make_finding(
      FindingId::halo_in_place, Severity::error,
      fmt::format("{} is updated in place, but its window {} has a halo: a work-item would read elements "
                  "that its neighbours may or may not have overwritten.",
                  describe_parameter(kernel, index), describe_window(kernel.parameters[index].name, window)),
      "read from one array, with the halo, and write to another.");
}

std::optional<Finding> check_index_width(const KernelFacts& kernel, std::size_t index,
                                         std::uint64_t element_count) {
  if (element_count <= int_index_count) return std::nullopt;
  return make_finding(
      FindingId::index_overflow, Severity::warning,
      fmt::format("{} has {} elements, and an int index, if the kernel computes one, stops at 2^31.",
                  describe_parameter(kernel, index), element_count),
      wider_indices());
}

std::optional<Finding> check_index_wraps(const KernelFacts& kernel, std::size_t index,
                                         std::uint64_t size_bytes, std::int64_t offset_bytes,
                                         bool has_wrapped) {
  const std::uint64_t element_bytes = std::max<std::uint64_t>(kernel.parameters[index].type.size_bytes, 1);
  const std::uint64_t element_count = size_bytes / element_bytes;
  const std::int64_t position = offset_bytes / static_cast<std::int64_t>(element_bytes);
  const bool seems_wrapped = element_count > int_index_count && position < 0 &&
                             static_cast<std::uint64_t>(position) + 2 * int_index_count <
                                 std::min(element_count, 2 * int_index_count);
  if (!has_wrapped && !seems_wrapped) return std::nullopt;
  return make_finding(
      FindingId::index_overflow, Severity::error,
      fmt::format("{} has {} elements, and an index that the kernel computes in int wraps around to {}.",
                  describe_parameter(kernel, index), element_count, position),
      wider_indices());
}

std::optional<Finding> check_id_width(const KernelFacts& kernel, const Range& range, const Limits& limits) {
  for (std::size_t d = 0; d < range.global.size(); ++d) {
    const std::uint64_t end = saturating_add(range.global[d], range.offset.empty() ? 0 : range.offset[d]);
    if (end <= largest_size(limits)) continue;
    return make_finding(
        FindingId::index_overflow, Severity::error,
        fmt::format("the range of kernel \"{}\" ends at {} = {}, past this device's {}-bit size_t.",
                    kernel.name, dimension_names.at(d), end, limits.address_bits),
        {"use {}, so that each slice's ids start at zero, and pass start(x) as a long if the "
         "kernel needs the true id; or choose a 64-bit device.",
         {{Option::rebase}}});
  }
  return std::nullopt;
}

std::optional<Finding> check_address_width(const KernelFacts& kernel, std::size_t index,
                                           std::uint64_t size_bytes, const Limits& limits) {
  if (size_bytes == 0 || size_bytes - 1 <= largest_size(limits)) return std::nullopt;
  return make_finding(
      FindingId::index_overflow, Severity::error,
      fmt::format("{} has {} bytes, more than this device's {}-bit pointers can reach.",
                  describe_parameter(kernel, index), size_bytes, limits.address_bits),
      {"use {}, so that each slice's indices start at zero; or choose a 64-bit device.", {{Option::rebase}}});
}

std::optional<Finding> check_direction(const KernelFacts& kernel, std::size_t index, bool is_output) {
  const Parameter& parameter = kernel.parameters[index];
  if (is_output && parameter.writes == Seen::no) {
    return make_finding(FindingId::output_not_written,
                        parameter.is_const ? Severity::error : Severity::warning,
                        fmt::format("{} is passed as an output, but {}.", describe_parameter(kernel, index),
                                    parameter.is_const ? "is declared " + declaration_of(parameter)
                                                       : "the kernel never writes it"),
                        "pass it as an input, and check that inputs and outputs are not swapped.");
  }
  if (is_output || parameter.writes != Seen::yes) return std::nullopt;
  return make_finding(
      FindingId::input_is_written, Severity::warning,
      fmt::format("{} is passed as an input, but the kernel writes it; those changes are dropped.",
                  describe_parameter(kernel, index)),
      "to keep them, pass it as both input and output.");
}

}  // namespace clfit::rules
