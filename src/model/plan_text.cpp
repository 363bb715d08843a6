#include <fmt/format.h>

#include <iterator>

#include "base/bytes.hpp"
#include "base/text.hpp"
#include "model/plan.hpp"

namespace clfit::plan {
namespace {

std::string describe_region(const Array& array, const Region& region) {
  const std::uint64_t first = region.offset_bytes / array.element_bytes;
  std::string text = fmt::format("[{}:{}]", first, first + region.row_bytes / array.element_bytes);
  if (region.rows > 1)
    text += fmt::format(" x {} every {}", region.rows, region.row_pitch_bytes / array.element_bytes);
  if (region.planes > 1) {
    text += fmt::format(" x {} every {}", region.planes, region.plane_pitch_bytes / array.element_bytes);
  }
  return text;
}

std::string describe_movement(const Plan& plan, std::size_t step, std::size_t array) {
  constexpr std::array names{"in", "out", "out", "in and out", "scratch"};
  const Window& window = plan.windows(step)[array];
  std::string text = names.at(static_cast<std::size_t>(plan.arrays()[array].access));
  if (window.device_bytes == 0) return text + ", a device array";
  if (plan.inherits(step, array)) return text + ", already there";
  return window.kept ? text + ", kept" : text;
}

void describe_windows(const Plan& plan, std::size_t step, std::string& text) {
  std::size_t name_width = 0;
  for (const Array& array : plan.arrays()) name_width = std::max(name_width, array.name.size());
  for (std::size_t index = 0; index < plan.arrays().size(); ++index) {
    const Array& array = plan.arrays()[index];
    const Window& window = plan.windows(step)[index];
    if (window.device_bytes == 0 && window.region.row_bytes == 0) continue;
    fmt::format_to(std::back_inserter(text), "    {:<{}}  {:<24} {:>10}  {}\n", array.name, name_width,
                   describe_region(array, window.region), format_bytes(window.device_bytes),
                   describe_movement(plan, step, index));
  }
}

}  // namespace

std::string describe_box(const Plan& plan, const Box& box) {
  std::vector<std::string> sides;
  for (std::size_t axis = 0; axis < box.size(); ++axis) {
    if (plan.axes()[axis].empty()) continue;
    sides.push_back(fmt::format("{} {}:{}", plan.axes()[axis], box[axis].begin, box[axis].end));
  }
  return fmt::format("{}", fmt::join(sides, ", "));
}

std::string describe(const Plan& plan) {
  std::string text = counted(plan.slices().size(), "slice");
  if (plan.step_count() > plan.slices().size()) text += " in " + counted(plan.step_count(), "step");
  text +=
      plan.cut_reason().empty() ? ": the job fits the limits.\n" : ", cut by " + plan.cut_reason() + ".\n";
  const auto out = std::back_inserter(text);
  fmt::format_to(out, "The largest step needs {} bytes of the {} budget. Windows are in elements.\n",
                 plan.needed_bytes(), format_bytes(plan.budget().memory_bytes));
  if (plan.budget().is_large_copy(plan.needed_bytes()) && !plan.is_cut_only_at_need()) {
    fmt::format_to(out, "If the run copies large windows in the host's memory, it cuts them to about {}.\n",
                   format_bytes(plan.budget().copied_step_bytes));
  }
  for (std::size_t slice = 0; slice < plan.slices().size(); ++slice) {
    const Interval steps = plan.slices()[slice].steps;
    for (std::uint64_t step = steps.begin; step < steps.end; ++step) {
      std::uint64_t bytes = 0;
      for (const Window& window : plan.windows(step)) bytes += window.device_bytes;
      const std::string part = steps.size() > 1 ? fmt::format(", step {}", step - steps.begin) : "";
      fmt::format_to(out, "slice {}{}: {}; {} bytes\n", slice, part, describe_box(plan, plan.box(step)),
                     bytes);
      describe_windows(plan, step, text);
    }
  }
  return text;
}

}  // namespace clfit::plan
