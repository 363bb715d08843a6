#include "launch/binary/motions.hpp"

#include <algorithm>

#include "base/element_type.hpp"
#include "launch/source/accesses.hpp"
#include "model/index.hpp"

namespace clfit::launch {
namespace {

/// Samples what parts of the range touch of each array.
class MotionFinder {
 public:
  /// Both arguments must outlive this.
  MotionFinder(const detail::KernelState& kernel, const BoundLaunch& launch)
      : kernel_(kernel), launch_(launch), spec_(launch.spec), accesses_(kernel, launch) {}

  std::vector<Motion> along(std::size_t d) {
    std::vector<Motion> motions;
    motions.reserve(spec_.arrays.size());
    for (std::size_t array = 0; array < spec_.arrays.size(); ++array)
      motions.push_back(spec_.arrays[array].on_device ? Motion{}
                        : spec_.is_task               ? of_task(array)
                                                      : of_range(array, d));
    for (std::size_t array = 0; array < motions.size() && !spec_.is_task; ++array) {
      const std::vector<std::size_t> tables = accesses_.tables_of(array);
      if (motions[array].stride_bytes == 0 && !spec_.arrays[array].on_device && tables.size() == 1 &&
          is_offset_table(tables[0], motions[tables[0]]) && follows(array, tables[0], d))
        motions[array] = {.id = Id{d}, .table = tables[0]};
    }
    return motions;
  }

 private:
  [[nodiscard]] std::uint64_t unit_of(std::size_t d) const {
    return spec_.may_split_groups ? 1 : spec_.local[d];
  }

  /// The result is clipped to the array.
  [[nodiscard]] Interval hull_of(std::size_t array) const {
    const auto size = static_cast<std::int64_t>(spec_.arrays[array].size_bytes());
    std::int64_t begin = size;
    std::int64_t end = 0;
    for (const SiteRuns& site : footprint_) {
      begin = std::min(begin, site.is_bounded ? site.runs.begin_bytes : 0);
      end = std::max(end, site.is_bounded ? site.runs.end_bytes : size);
    }
    return {static_cast<std::uint64_t>(std::max<std::int64_t>(begin, 0)),
            static_cast<std::uint64_t>(std::min(end, size))};
  }

  Interval reach_of(std::size_t array, std::size_t d, const Interval& ids) {
    if (spec_.is_task) {
      LaunchAccesses of_slice(kernel_, launch_, frontend::LaunchShape{}, {ids, {0, 1}, {0, 1}});
      of_slice.find(array, of_slice.ids(), footprint_);
    } else {
      Box box = spec_.ids();
      box[d] = ids;
      accesses_.find(array, box, footprint_);
    }
    return hull_of(array);
  }

  [[nodiscard]] std::vector<Interval> samples_along(std::size_t d) const {
    const std::uint64_t unit = unit_of(d);
    const std::uint64_t count = spec_.global[d] / unit;
    std::vector<Interval> samples{{0, spec_.global[d]}};
    for (const std::uint64_t at : {std::uint64_t{0}, count / 3, count / 2, count - 1})
      samples.push_back({at * unit, (at + 1) * unit});
    return samples;
  }

  Motion of_task(std::size_t array) {
    const std::uint64_t count = std::max<std::uint64_t>(spec_.global[0] / 2, 1);
    const Interval first = reach_of(array, 0, {0, count});
    const auto stride = static_cast<std::int64_t>(reach_of(array, 0, {0, count + 1}).end - first.end);
    if (first.empty() || stride <= 0) return {};
    return {stride, static_cast<std::int64_t>(first.begin),
            static_cast<std::int64_t>(first.end) - stride * static_cast<std::int64_t>(count - 1)};
  }

  Motion of_range(std::size_t array, std::size_t d) {
    const std::uint64_t unit = unit_of(d);
    const auto element_bytes = static_cast<std::int64_t>(spec_.arrays[array].element_bytes);
    // The ids in the upper part of a range may all be past the kernel's own bound.
    std::int64_t per_unit = 0;
    for (std::uint64_t at = (spec_.global[d] / unit - 1) / 2;; at /= 2) {
      const Interval one = reach_of(array, d, {at * unit, (at + 1) * unit});
      const Interval next = reach_of(array, d, {(at + 1) * unit, (at + 2) * unit});
      if (!one.empty() && !next.empty()) {
        per_unit = std::max(static_cast<std::int64_t>(next.begin - one.begin),
                            static_cast<std::int64_t>(next.end - one.end));
        break;
      }
      if (at == 0) break;
    }
    if (per_unit <= 0 || per_unit % element_bytes != 0) return {};
    const bool counts_groups = per_unit / element_bytes % static_cast<std::int64_t>(unit) != 0;
    const std::uint64_t ids_per_entry = counts_groups ? unit : 1;
    Motion motion{counts_groups ? per_unit : per_unit / static_cast<std::int64_t>(unit), INT64_MAX, INT64_MIN,
                  Id{d, counts_groups}};
    for (const Interval& ids : samples_along(d)) {
      const Interval bytes = reach_of(array, d, ids);
      if (bytes.empty()) continue;
      const auto moved = [&](std::uint64_t id) {
        return motion.stride_bytes * static_cast<std::int64_t>(id / ids_per_entry);
      };
      motion.low_bytes =
          std::min(motion.low_bytes, static_cast<std::int64_t>(bytes.begin) - moved(ids.begin));
      motion.high_bytes =
          std::max(motion.high_bytes, static_cast<std::int64_t>(bytes.end) - moved(ids.end - 1));
    }
    // An id gets at least its stride, so that the windows of neighbours leave no gaps.
    motion.high_bytes = std::max(motion.high_bytes, motion.low_bytes + motion.stride_bytes);
    return motion;
  }

  /// Whether each id reads its own entry of the array and the next.
  [[nodiscard]] bool is_offset_table(std::size_t array, const Motion& motion) const {
    const ArraySource& source = launch_.sources[array];
    const auto entry_bytes = static_cast<std::int64_t>(spec_.arrays[array].element_bytes);
    return source.binding.host != nullptr && is_integer(source.type.kind) &&
           spec_.arrays[array].element_bytes == scalar_bytes(source.type.kind) && !motion.id.of_group &&
           motion.stride_bytes == entry_bytes && motion.low_bytes == 0 &&
           motion.high_bytes == 2 * entry_bytes;
  }

  bool follows(std::size_t array, std::size_t table, std::size_t d) {
    const std::uint64_t element_bytes = spec_.arrays[array].element_bytes;
    const detail::OffsetTable entries{launch_.sources[table].binding.host,
                                      spec_.arrays[table].size_bytes() / spec_.arrays[table].element_bytes,
                                      launch_.sources[table].type.kind};
    const auto bytes_at = [&](std::uint64_t id) {
      return static_cast<std::uint64_t>(table_value(entries, std::min<std::uint64_t>(id, entries.size - 1))) *
             element_bytes;
    };
    accesses_.follow_tables(array);
    return std::ranges::all_of(samples_along(d), [&](const Interval& ids) {
      const Interval bytes = reach_of(array, d, ids);
      return bytes.empty() || bytes.within({bytes_at(ids.begin), bytes_at(ids.end)}) == bytes;
    });
  }

  const detail::KernelState& kernel_;
  const BoundLaunch& launch_;
  const plan::LaunchSpec& spec_;
  LaunchAccesses accesses_;
  Footprint footprint_;
};

}  // namespace

std::vector<Motion> find_motions(const detail::KernelState& kernel, const BoundLaunch& launch,
                                 std::size_t dimension) {
  return MotionFinder(kernel, launch).along(dimension);
}

}  // namespace clfit::launch
