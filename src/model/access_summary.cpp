#include "model/access_summary.hpp"

#include <utility>

namespace clfit::plan {

AccessSummary::AccessSummary(Access access, std::uint64_t element_bytes, std::vector<Axis> axes)
    : access_(access), element_bytes_(element_bytes), axes_(std::move(axes)) {
  for (const Axis& axis : axes_) dimensions_ |= axis.dimensions;
}

std::optional<Region> AccessSummary::runs_of(std::span<const Interval> block) const {
  Region runs{.row_bytes = element_bytes_};
  bool is_described = true;
  for (std::size_t axis = block.size(); axis-- > 0;) {
    if (block[axis].empty()) return Region{};
    is_described &= runs.can_repeat(block[axis].size(), axes_[axis].stride_bytes);
    runs = runs.repeated(block[axis].size(), axes_[axis].stride_bytes);
    runs.offset_bytes += block[axis].begin * axes_[axis].stride_bytes;
  }
  return is_described ? std::optional(runs) : std::nullopt;
}

Region AccessSummary::span_of(std::span<const Interval> block) const {
  Region run{.row_bytes = element_bytes_};
  for (std::size_t axis = 0; axis < block.size(); ++axis) {
    if (block[axis].empty()) return {};
    run.offset_bytes += block[axis].begin * axes_[axis].stride_bytes;
    run.row_bytes += (block[axis].size() - 1) * axes_[axis].stride_bytes;
  }
  return run;
}

std::uint64_t AccessSummary::size_bytes(std::span<const Interval> block) const {
  std::uint64_t bytes = element_bytes_;
  for (const Interval& positions : block) bytes *= positions.size();
  return bytes;
}

}  // namespace clfit::plan
