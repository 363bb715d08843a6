// A kernel with its range and data, and the seeded choices from which such kernels are generated.
#pragma once

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <cstdlib>
#include <optional>
#include <random>
#include <string>
#include <vector>

#include "clfit/range.hpp"

namespace clfit::test {

using Words = std::vector<std::uint32_t>;

/// Returns the number that an environment variable holds, or `otherwise`.
inline std::uint64_t number_from_environment(const char* name, std::uint64_t otherwise) {
  const char* text = std::getenv(name);
  return text != nullptr ? std::strtoull(text, nullptr, 10) : otherwise;
}

/// The seeds of a test's cases count up from CLFIT_TEST_SEED, and CLFIT_TEST_KERNELS says how many there are.
inline std::vector<std::uint64_t> case_seeds(std::size_t default_count) {
  std::vector<std::uint64_t> seeds(number_from_environment("CLFIT_TEST_KERNELS", default_count));
  std::generate(seeds.begin(), seeds.end(),
                [next = number_from_environment("CLFIT_TEST_SEED", 1)]() mutable { return next++; });
  return seeds;
}

class Random {
 public:
  explicit Random(std::uint64_t seed) : engine_(seed) {}

  /// Both ends are included.
  int between(int low, int high) { return low + static_cast<int>(engine_() % (high - low + 1U)); }
  bool one_in(int count) { return between(1, count) == 1; }
  template <class Choices>
  auto among(const Choices& choices) {
    return choices.at(engine_() % choices.size());
  }
  template <class Choice>
  Choice among(std::initializer_list<Choice> choices) {
    return among(std::vector(choices));
  }
  Words words(std::size_t count, std::uint64_t end = 1ULL << 32U) {
    Words result(count);
    for (std::uint32_t& word : result) word = engine_() % end;
    return result;
  }

 private:
  std::mt19937_64 engine_;
};

struct KernelArray {
  enum class Use : std::uint8_t { in, out, inout };

  std::string name;
  Use use = Use::in;
  /// What it holds before the launch. An `out` array starts as zeros whatever this says.
  Words words;
  /// An earlier `in` array that is passed for this parameter too, in place of `words`.
  std::optional<std::size_t> same_as;
  /// That array is passed as a DeviceArray both times.
  bool is_on_device = false;
  /// The order of its words depends on that of atomic operations.
  bool is_unordered = false;
};

struct KernelScalar {
  std::string name;
  std::int32_t value = 0;
};

/// The kernel is `k`. It takes the arrays as pointers to uint, and then the scalars as ints. Its body sees
/// the work-item's position (x, y, z) from the range's offset, its linear position i, and the range's sides
/// w, h and d, with their product n.
struct TestKernel {
  /// Sets the range, and the scalars that describe it. Call it first.
  void set_range(const Range& whole) {
    range = whole;
    for (std::size_t axis = 0; axis < 3; ++axis)
      scalars.push_back({std::string(1, "whd"[axis]), global(axis)});
  }

  [[nodiscard]] int global(std::size_t axis) const { return side(range.global, axis, 1); }
  [[nodiscard]] int local(std::size_t axis) const { return side(range.local, axis, 1); }
  [[nodiscard]] int offset(std::size_t axis) const { return side(range.offset, axis, 0); }
  [[nodiscard]] int item_count() const { return global(0) * global(1) * global(2); }
  [[nodiscard]] int group_items() const { return local(0) * local(1) * local(2); }

  [[nodiscard]] std::string source() const {
    std::vector<std::string> parameters;
    parameters.reserve(arrays.size() + scalars.size());
    for (const KernelArray& array : arrays) {
      parameters.push_back(
          fmt::format("global {}uint* {}", array.use == KernelArray::Use::in ? "const " : "", array.name));
    }
    for (const KernelScalar& scalar : scalars) parameters.push_back("int " + scalar.name);
    std::string ids;
    for (std::size_t axis = 0; axis < 3; ++axis) {
      std::string position = axis < range.global.size() ? fmt::format("get_global_id({})", axis) : "0";
      if (offset(axis) != 0) position += fmt::format(" - get_global_offset({})", axis);
      ids += fmt::format("  const int {} = {};\n", "xyz"[axis], position);
    }
    return fmt::format(
        "{}kernel void k({}) {{\n{}  const int i = (z * h + y) * w + x, n = w * h * d;\n{}}}\n", declarations,
        fmt::join(parameters, ", "), ids, body);
  }

  Range range;
  std::vector<KernelArray> arrays;
  std::vector<KernelScalar> scalars;
  /// The types and functions that come before the kernel.
  std::string declarations;
  std::string body;
  std::string compiler_flags;
  /// It gets the guards without branches that are otherwise kept for one vendor's compiler.
  bool avoids_branches = false;

 private:
  static int side(const std::vector<std::size_t>& sides, std::size_t axis, int otherwise) {
    return axis < sides.size() ? static_cast<int>(sides[axis]) : otherwise;
  }
};

/// A range of one to three dimensions, with a local size and about `item_count` work-items.
inline Range random_range(Random& random, int item_count) {
  const int dimensions = random.between(1, 3);
  const auto side = static_cast<int>(std::pow(item_count, 1.0 / dimensions));
  const bool has_offset = random.one_in(3);
  Range range;
  for (int axis = 0; axis < dimensions; ++axis) {
    const int local = random.between(1, std::array{12, 4, 2}.at(dimensions - 1));
    range.local.push_back(local);
    range.global.push_back(std::size_t{1} * local *
                           std::max(2, random.between(side * 3 / 4, side * 5 / 4) / local));
    range.offset.push_back(has_offset ? random.between(0, 9) : 0);
  }
  return range;
}

}  // namespace clfit::test
