#include "model/access_summary.hpp"

#include <utility>

namespace clfit::plan {

namespace {

unsigned dimensions_of_axes(std::span<const BlockSummary::Axis> axes) {
  unsigned dimensions = 0;
  for (const BlockSummary::Axis& axis : axes) dimensions |= axis.dimensions;
  return dimensions;
}

}  // namespace

BlockSummary::BlockSummary(Access access, std::uint64_t element_bytes, std::vector<Axis> axes)
    : AccessSummary(access, dimensions_of_axes(axes)),
      element_bytes_(element_bytes),
      axes_(std::move(axes)),
      block_(axes_.size()) {}

std::span<const Interval> BlockSummary::block_of(const Box& box) const {
  find_block(box, block_);
  return block_;
}

AccessSummary::Reach BlockSummary::find_reach(const Box& box) const {
  const std::span<const Interval> block = block_of(box);
  return {runs_of(block), span_of(block)};
}

AccessSummary::Size BlockSummary::find_largest(const Box& box, const Extents& tile) const {
  find_widest_block(box, tile, block_);
  return {size_bytes(block_), span_of(block_).row_bytes};
}

std::optional<Region> BlockSummary::runs_of(std::span<const Interval> block) const {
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

Region BlockSummary::span_of(std::span<const Interval> block) const {
  Region run{.row_bytes = element_bytes_};
  for (std::size_t axis = 0; axis < block.size(); ++axis) {
    if (block[axis].empty()) return {};
    run.offset_bytes += block[axis].begin * axes_[axis].stride_bytes;
    run.row_bytes += (block[axis].size() - 1) * axes_[axis].stride_bytes;
  }
  return run;
}

std::uint64_t BlockSummary::size_bytes(std::span<const Interval> block) const {
  std::uint64_t bytes = element_bytes_;
  for (const Interval& positions : block) bytes *= positions.size();
  return bytes;
}

}  // namespace clfit::plan
