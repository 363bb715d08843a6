#include "launch/source/faults.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cstring>

#include "model/index.hpp"
#include "plan/launch/index_hull.hpp"
#include "rules/arguments.hpp"
#include "rules/slicing.hpp"

namespace clfit::launch {
namespace {

/// Returns a further sentence for the fix, if the window has one of the usual faults other than a missing
/// halo.
Fix usual_window_fault(const plan::LaunchSpec& spec, const plan::KernelArray& array) {
  if (spec.rebased) return " In rebased mode, pass bounds and row lengths as count(x) of the slice.";
  if (array.window.size() != 1) return {};
  const unsigned used = dimensions_used(array.window);
  if (array.shape.size() > 1 && array.window[0].end) {
    const plan::Bounds end =
        plan::HullFinder(spec).of(*array.window[0].end, plan::IdBounds(spec, spec.ids()));
    if (end.high / 2 < static_cast<std::int64_t>(array.shape[0])) return {};
    return fmt::format(" Its subscript counts the rows of the shape ({}); ", fmt::join(array.shape, ", ")) +
           Fix("to count elements, reshape it, as with {}.",
               {{Option::shape, fmt::format("{}={}", array.name, array.size_bytes() / array.element_bytes)}});
  }
  if (used == (1U << spec.dimensions) - 1) return {};
  return " It has one axis, so its subscript counts elements; to count rows, give it a shape.";
}

std::string name_item(std::span<const std::uint64_t, 3> item, const ItemNaming& naming) {
  const std::size_t dimensions = naming.dimensions > 0 ? naming.dimensions
                                 : item[2] > 0         ? 3
                                 : item[1] > 0         ? 2
                                                       : 1;
  return fmt::format("work-item ({})", fmt::join(item.first(dimensions), ", "));
}

}  // namespace

Finding describe_stray_access(const KernelFacts& kernel, const KernelAnalysis& analysis,
                              const frontend::StrayAccess& stray, std::uint64_t array_bytes,
                              const ItemNaming& naming) {
  const std::vector<const tree::Variable*>& parameters = analysis.sites.kernel->parameters;
  const auto index =
      static_cast<std::size_t>(std::ranges::find(parameters, stray.array) - parameters.begin());
  const bool is_parameter = index < parameters.size();
  const bool is_local = !is_parameter || kernel.parameters[index].space == AddressSpace::local;
  std::optional<Finding> finding;
  if (!is_local)
    finding = rules::check_index_wraps(kernel, index, array_bytes, stray.begin_bytes, stray.has_wrapped);
  if (finding) {
    finding->message += fmt::format(" That happens in {}.", name_item(stray.item, naming));
  } else {
    finding = make_finding(
        FindingId::buffer_overrun, Severity::error,
        fmt::format("{} has {} bytes{}, but {} {} bytes {} to {} of it.",
                    is_parameter ? rules::describe_parameter(kernel, index)
                                 : fmt::format("the local array \"{}\"", stray.array->name),
                    array_bytes, naming.is_rebased && !is_local ? " in a rebased slice" : "",
                    name_item(stray.item, naming), stray.is_write ? "writes" : "reads", stray.begin_bytes,
                    stray.end_bytes),
        is_local            ? "give it more bytes, or use a smaller local size."
        : naming.is_rebased ? "widen its window, or shrink the range to the array; and pass bounds and row "
                              "lengths as count(x) of the slice."
                            : "check the index in the kernel, shrink the range, or enlarge the array.");
  }
  finding->where = analysis.unit->where(stray.node->location);
  if (is_parameter) finding->argument = index;
  return std::move(*finding);
}

frontend::GuardStatus status_in(std::span<const std::byte> bytes) {
  frontend::GuardStatus status;
  std::memcpy(&status, bytes.data(), sizeof status);
  return status;
}

std::optional<Finding> describe_fault(const KernelFacts& kernel, const KernelAnalysis& analysis,
                                      const frontend::GuardStatus& status, const ItemNaming& naming,
                                      const BoundLaunch* verified) {
  using Fault = frontend::GuardStatus::Fault;
  if (status.fault == Fault::none) return std::nullopt;
  const frontend::AccessSite& site = analysis.sites.sites.at(status.site);
  const frontend::StrayAccess stray{
      site.node,
      analysis.sites.kernel->parameters.at(status.parameter),
      std::to_array(status.item),
      status.begin_bytes,
      static_cast<std::int64_t>(static_cast<std::uint64_t>(status.begin_bytes) + status.size_bytes),
      site.writes};
  if (stray.begin_bytes < 0 ||
      static_cast<std::uint64_t>(stray.begin_bytes) + status.size_bytes > status.array_bytes)
    return describe_stray_access(kernel, analysis, stray, status.array_bytes, naming);
  const std::string item = name_item(stray.item, naming);
  const char* const verb = site.writes ? "writes" : "reads";
  const std::string access =
      fmt::format("{} {} bytes {} to {} of {}", item, verb, stray.begin_bytes, stray.end_bytes,
                  rules::describe_parameter(kernel, status.parameter));
  Finding finding = make_finding(FindingId::input_changed, Severity::error,
                                 access + ", which its slice was not planned for.",
                                 "leave the arrays that hold indices as they are while the job runs.");
  if (status.fault == Fault::misaligned) {
    finding = make_finding(
        FindingId::does_not_fit, Severity::error,
        access + " through a pointer that is not aligned for its type, so that array cannot be paged.",
        {"use vload and vstore there, or raise {} and {} until the array fits.",
         {{Option::memory}, {Option::max_alloc}}});
  } else if (verified != nullptr) {
    const auto source = std::ranges::find(verified->sources, status.parameter, &ArraySource::parameter);
    finding = narrow_window(kernel, *verified, source - verified->sources.begin(), item, verb);
  }
  finding.where = analysis.unit->where(site.node->location);
  finding.argument = status.parameter;
  return finding;
}

Finding narrow_window(const KernelFacts& kernel, const BoundLaunch& launch, std::size_t array,
                      const std::string& who, std::string_view verb) {
  const plan::KernelArray& described = launch.spec.arrays[array];
  return make_finding(FindingId::window_too_narrow, Severity::error,
                      fmt::format("{} {} {} outside its window, {}.", who, verb,
                                  rules::describe_parameter(kernel, launch.sources[array].parameter),
                                  describe_window(described.name, described.window)),
                      fmt::format("widen the window to all that a work-item {}, or leave it out.", verb) +
                          usual_window_fault(launch.spec, described));
}

Finding narrow_hint(const KernelFacts& kernel, const BoundLaunch& launch, std::size_t array,
                    const std::string& ids, std::string_view verb) {
  Finding finding = narrow_window(kernel, launch, array,
                                  fmt::format("by the kernel's source, the slice with {}", ids), verb);
  finding.severity = Severity::warning;
  finding.message += " It gets all that it needs, so the result is right.";
  return finding;
}

}  // namespace clfit::launch
