// A user's launch, as its planner sees it.
#pragma once

#include <array>
#include <cstdint>
#include <numeric>
#include <optional>
#include <string>
#include <vector>

#include "base/arithmetic.hpp"
#include "base/region.hpp"
#include "clfit/window.hpp"
#include "model/index.hpp"
#include "model/plan.hpp"

namespace clfit::plan {

struct KernelArray {
  std::string name;
  Access access = Access::read;
  std::uint64_t element_bytes = 1;
  std::vector<std::uint64_t> shape;
  /// Has a subscript for each of the first axes. The others are whole.
  std::vector<Subscript> window;
  bool on_device = false;
  /// Limits this array's buffers alone. The reason names the limit in messages.
  std::uint64_t max_bytes = unlimited;
  std::string max_bytes_reason;
  /// With true ids, a buffer that holds one run starts at a multiple of this in the array.
  std::uint64_t start_multiple_bytes = 1;

  [[nodiscard]] std::uint64_t size_bytes() const {
    return std::accumulate(shape.begin(), shape.end(), element_bytes, saturating_multiply);
  }
};

struct LaunchSpec {
  std::size_t dimensions = 1;
  /// These count work-items. Every id is below 2^62.
  Extents global{1, 1, 1};
  Extents local{1, 1, 1};
  Extents offset{0, 0, 0};
  std::vector<KernelArray> arrays;

  /// The kernel does not depend on its groups, so a slice may be smaller than one where nothing else fits.
  bool may_split_groups = false;
  /// The kernel gets no true ids, so its ids and its windows start at zero in each step.
  bool rebased = false;
  /// The windows are not the user's, but proved from a binary's source.
  bool has_inferred_windows = false;
  /// The kernel is started once for each step, and loops over the step's ids itself.
  bool is_task = false;
  /// A rebased step that does not start the range starts at this id or later, and is launched with it as its
  /// global offset. Its kernel can then reach back from its first id. It is zero if the range has an offset.
  Extents lead_ids{};
  /// Says for each dimension whether a rebased kernel gets the step's extent as an argument.
  std::array<bool, 3> is_told_extent{};
  /// Says for each dimension why it cannot be cut, or is empty if it can.
  std::array<std::string, 3> uncuttable;

  /// Is above zero in a verified run. Windows are then exact and have a margin of this size on either side,
  /// and every dimension is cut even if the job fits.
  std::uint64_t margin_bytes = 0;

  /// Returns an array whose rows get shorter when the range is cut along `dimension`, or null.
  [[nodiscard]] const KernelArray* array_with_columns_in(std::size_t dimension) const {
    for (const KernelArray& array : arrays) {
      if (array.window.size() > 1 &&
          (dimensions_used(std::span(array.window).subspan(1)) >> dimension & 1U) != 0)
        return &array;
    }
    return nullptr;
  }
  [[nodiscard]] std::array<std::string, 3> axis_names() const {
    std::array<std::string, 3> axes;
    for (std::size_t d = 0; d < dimensions; ++d) axes.at(d) = dimension_names.at(d);
    return axes;
  }
  /// The first id that a rebased kernel gets in the step with this box.
  [[nodiscard]] Extents first_ids_in(const Box& box) const {
    return {std::min(box[0].begin, lead_ids[0]), std::min(box[1].begin, lead_ids[1]),
            std::min(box[2].begin, lead_ids[2])};
  }
  /// The ids of the whole launch.
  [[nodiscard]] Box ids() const {
    return {{{offset[0], offset[0] + global[0]},
             {offset[1], offset[1] + global[1]},
             {offset[2], offset[2] + global[2]}}};
  }
};

}  // namespace clfit::plan
