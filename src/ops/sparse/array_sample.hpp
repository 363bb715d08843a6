// Noticing that an array has changed, in a time that does not grow with it.
#pragma once

#include <cstddef>
#include <cstring>
#include <span>
#include <vector>

namespace clfit::ops {

/// A copy of short runs from all over an array, or of the whole array if it is small.
class ArraySample {
 public:
  explicit ArraySample(std::span<const std::byte> array) : array_(array) {
    if (is_complete()) copy_.assign(array.begin(), array.end());
    for (std::size_t run = 0; run < run_count && !is_complete(); ++run)
      copy_.insert(copy_.end(), run_at(run), run_at(run) + run_bytes);
  }

  [[nodiscard]] bool matches(std::span<const std::byte> array) const {
    if (array.data() != array_.data() || array.size() != array_.size()) return false;
    if (is_complete()) return array.empty() || std::memcmp(array.data(), copy_.data(), array.size()) == 0;
    for (std::size_t run = 0; run < run_count; ++run) {
      if (std::memcmp(run_at(run), &copy_[run * run_bytes], run_bytes) != 0) return false;
    }
    return true;
  }

 private:
  static constexpr std::size_t run_count = 256;
  static constexpr std::size_t run_bytes = 64;

  /// Reading four times the sample's size contiguously takes no longer than reading the scattered runs.
  [[nodiscard]] bool is_complete() const { return array_.size() <= 4 * run_count * run_bytes; }

  /// The first and the last run are the array's ends. The others lie at uneven places in equal parts of it,
  /// so that they do not all miss a change that repeats evenly, such as that of a diagonal.
  [[nodiscard]] const std::byte* run_at(std::size_t run) const {
    if (run == run_count - 1) return array_.data() + array_.size() - run_bytes;
    const std::size_t part_bytes = array_.size() / run_count;
    constexpr std::size_t golden_ratio_in_256ths = 159;
    return array_.data() + run * part_bytes +
           (part_bytes - run_bytes) * (run * golden_ratio_in_256ths % 256) / 256;
  }

  std::span<const std::byte> array_;
  std::vector<std::byte> copy_;
};

}  // namespace clfit::ops
