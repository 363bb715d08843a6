// Random launches: a range, arrays with windows, and a kernel that touches the corners of each window.
#pragma once

#include <fmt/format.h>

#include <array>
#include <cmath>
#include <cstdint>
#include <string>
#include <vector>

#include "clfit/range.hpp"
#include "clfit/window.hpp"
#include "support/property.hpp"

namespace clfit::test {

using ItemIds = std::array<std::int64_t, 3>;

/// A subscript that covers `width` positions from constant + factor * (id / divisor) + other_factor * other
/// id. A ragged one goes from the table's entry for the id up to the next entry.
struct RandomAxis {
  std::int64_t extent = 1;
  bool is_whole = false;
  bool is_ragged = false;
  Id id;
  std::int64_t constant = 0;
  std::int64_t factor = 1;
  std::int64_t divisor = 1;
  std::size_t other_dimension = 0;
  std::int64_t other_factor = 0;
  std::int64_t width = 1;
};

struct RandomArray {
  std::vector<RandomAxis> axes;

  [[nodiscard]] std::vector<std::size_t> shape() const {
    std::vector<std::size_t> extents;
    extents.reserve(axes.size());
    for (const RandomAxis& axis : axes) extents.push_back(axis.extent);
    return extents;
  }
  [[nodiscard]] std::size_t size() const {
    std::size_t count = 1;
    for (const RandomAxis& axis : axes) count *= axis.extent;
    return count;
  }
};

/// The kernel's parameters are: `table`, the inputs, the output, 16 counters, and an int for each of three
/// dimensions, which is the length of rows that follow that id. All arrays hold uints.
class RandomLaunch {
 public:
  explicit RandomLaunch(std::int64_t most_items)
      : rebased(draw(0, 2) == 0), uses_groups(draw(0, 2) == 0), dimensions(draw<std::size_t>(1, 3)) {
    const auto most_side =
        static_cast<std::int64_t>(std::pow(most_items, 1.0 / static_cast<double>(dimensions)));
    for (std::size_t d = 0; d < dimensions; ++d) {
      local[d] = draw<std::int64_t>(1, 4);
      global[d] = draw<std::int64_t>(1, most_side);
      if (uses_groups) global[d] += (local[d] - global[d] % local[d]) % local[d];
      offset[d] = rebased || draw(0, 1) == 0 ? 0 : draw<std::int64_t>(0, 5);
    }
    has_local = uses_groups || draw(0, 1) == 0;
    table_dimension = any_dimension();
    table.push_back(draw(0U, 3U));
    while (std::ssize(table) <= end_of(table_dimension))
      table.push_back(table.back() + draw(0U, 1U) * draw(0U, 9U));
    for (int count = draw(1, 3); count > 0; --count) inputs.push_back(random_input());
    for (std::size_t d = 0; d < dimensions; ++d) {
      const bool is_rebased_row = rebased && dimensions > 1;
      RandomAxis axis{
          .id = {d}, .constant = is_rebased_row ? 0 : draw(0, 2), .factor = is_rebased_row ? 1 : draw(1, 2)};
      axis.width = draw<std::int64_t>(1, axis.factor);
      axis.extent = axis.constant + axis.factor * end_of(d) + (is_rebased_row ? 0 : draw(0, 2));
      output.axes.insert(draw(0, 3) == 0 ? output.axes.end() : output.axes.begin(), axis);
    }
  }

  [[nodiscard]] Range range() const {
    const auto sizes = [&](const ItemIds& ids) {
      return std::vector<std::size_t>(ids.begin(), ids.begin() + dimensions);
    };
    return {sizes(global), has_local ? sizes(local) : std::vector<std::size_t>(), sizes(offset)};
  }

  /// The positions that one work-item touches, before clipping.
  [[nodiscard]] std::pair<std::int64_t, std::int64_t> reach(const RandomAxis& axis,
                                                            const ItemIds& ids) const {
    if (axis.is_whole) return {0, axis.extent};
    const std::size_t d = axis.id.dimension;
    if (axis.is_ragged) return {table[ids[d]], table[ids[d] + 1]};
    const std::int64_t id = axis.id.of_group ? (ids[d] - offset[d]) / local[d] : ids[d];
    const std::int64_t begin =
        axis.constant + axis.factor * (id / axis.divisor) + axis.other_factor * ids[axis.other_dimension];
    return {begin, begin + axis.width};
  }

  [[nodiscard]] std::vector<Subscript> window(const RandomArray& array) const {
    std::vector<Subscript> subscripts;
    for (const RandomAxis& axis : array.axes) {
      const Index begin = axis.constant + axis.factor * (Index(axis.id) / axis.divisor) +
                          axis.other_factor * Index(Id{axis.other_dimension});
      subscripts.push_back(axis.is_whole    ? Subscript()
                           : axis.is_ragged ? between(entry(table, axis.id), entry(table, axis.id + 1))
                                            : between(begin, begin + axis.width));
    }
    return subscripts;
  }
  [[nodiscard]] Subscript table_window() const {
    return between(Id{table_dimension}, Id{table_dimension} + 2);
  }

  [[nodiscard]] std::string source() const {
    std::string text =
        "uint mixed(uint hash, uint value) { return hash * 2654435761u + value; }\nkernel void k(global "
        "const uint* table";
    for (std::size_t input = 0; input < inputs.size(); ++input)
      text += fmt::format(", global const uint* restrict a{}", input);
    text += ", global uint* const o, global uint* counters, int n0, int n1, int n2) {\n  uint hash = 1;\n";
    for (std::size_t input = 0; input < inputs.size(); ++input) {
      text += at_corners(inputs[input], fmt::format("hash = mixed(hash, a{}[at])", input));
    }
    for (std::size_t d = 0; d < dimensions && !rebased; ++d) {
      text += fmt::format(
          "  hash = mixed(hash, get_global_id({0}) + 9 * get_global_size({0}) + 77 * "
          "get_global_offset({0}));\n",
          d);
      if (uses_groups)
        text += fmt::format("  hash = mixed(hash, get_group_id({0}) + 9 * get_num_groups({0}));\n", d);
    }
    if (uses_groups) {
      text += "  local uint shared[64];\n  shared[0";
      for (std::size_t d = 0; d < dimensions; ++d)
        text += fmt::format(" + {} * get_local_id({})", 1U << 2 * d, d);
      text +=
          "] = hash;\n  barrier(CLK_LOCAL_MEM_FENCE);\n  hash = mixed(hash, shared[get_local_size(0) - "
          "1]);\n";
    }
    text +=
        "  hash ^= as_uint((float)(hash >> 8) * 0.3f + 0.7f);\n  atomic_add(&counters[hash % 16], "
        "hash);\n";
    return text + at_corners(output, "if (hash % 5 != 0) o[at] = o[at] * 3 + hash") + "}\n";
  }

  bool rebased;
  bool uses_groups;
  std::size_t dimensions;
  bool has_local = false;
  ItemIds global{1, 1, 1};
  ItemIds local{1, 1, 1};
  ItemIds offset{};
  std::size_t table_dimension = 0;
  std::vector<std::uint32_t> table;
  std::vector<RandomArray> inputs;
  RandomArray output;

 private:
  [[nodiscard]] std::size_t any_dimension() const { return draw<std::size_t>(0, dimensions - 1); }
  [[nodiscard]] std::int64_t end_of(std::size_t d) const { return offset[d] + global[d]; }

  RandomAxis random_axis(bool is_outermost) const {
    const int kind = draw(0, 6);
    if (kind == 0) return {.extent = draw(1, 5), .is_whole = true};
    RandomAxis axis{.id = {any_dimension()}};
    axis.extent = end_of(axis.id.dimension);
    if (rebased && !is_outermost) return axis;
    if (kind == 1) return {.extent = table.back() + 1, .is_ragged = true, .id = {table_dimension}};
    axis.id.of_group = uses_groups && kind == 2;
    axis.factor = draw(1, 3);
    axis.divisor = kind == 3 ? draw(2, 5) : 1;
    axis.other_dimension = any_dimension();
    axis.other_factor = kind == 4 ? draw(1, 3) : 0;
    axis.width = draw(1, 5);
    axis.constant = draw(rebased ? 0 : -3, 2);
    axis.extent =
        axis.factor * axis.extent + axis.other_factor * end_of(axis.other_dimension) + (rebased ? 7 : 0);
    if (kind == 5 && !rebased) {
      axis.constant += axis.extent;
      axis.factor = -axis.factor;
    }
    return axis;
  }

  [[nodiscard]] RandomArray random_input() const {
    RandomArray array;
    for (int count = draw(1, dimensions > 1 ? 3 : 1); count > 0; --count)
      array.axes.push_back(random_axis(array.axes.empty()));
    return array;
  }

  /// Loops that run `statement` with `at` on the first and last position of each axis, where the array has
  /// them.
  [[nodiscard]] std::string at_corners(const RandomArray& array, const std::string& statement) const {
    std::string loops;
    std::string at = "0";
    for (std::size_t index = 0; index < array.axes.size(); ++index) {
      const RandomAxis& axis = array.axes[index];
      const std::string id =
          fmt::format("(long)get_{}_id({})", axis.id.of_group ? "group" : "global", axis.id.dimension);
      std::string begin = fmt::format("{} + {} * ({} / {}) + {} * (long)get_global_id({})", axis.constant,
                                      axis.factor, id, axis.divisor, axis.other_factor, axis.other_dimension);
      std::string end = fmt::format("{} + {}", begin, axis.width);
      if (axis.is_whole) std::tie(begin, end) = std::pair{"0", std::to_string(axis.extent)};
      if (axis.is_ragged) std::tie(begin, end) = std::pair{"table[" + id + "]", "table[" + id + " + 1]"};
      loops += fmt::format(
          "  for (long i{0} = max((long)({1}), 0L), e{0} = min((long)({2}), {3}L); i{0} < e{0}; i{0} = "
          "max(i{0} + 1, e{0} - 1))\n",
          index, begin, end, axis.extent);
      const bool is_counted = rebased && index > 0 && !axis.is_whole;
      at = fmt::format("({}) * {} + i{}", at,
                       is_counted ? fmt::format("n{}", axis.id.dimension) : std::to_string(axis.extent),
                       index);
    }
    return fmt::format("{}    {{ const long at = {}; {}; }}\n", loops, at, statement);
  }
};

}  // namespace clfit::test
