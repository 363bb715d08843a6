// Kernels of random statements, with every access that they make. The accesses come from running the
// statements on the host, so they owe nothing to clfit's front end.
#pragma once

#include <map>

#include "support/generated/statements.hpp"

namespace clfit::test {

struct ProgramOptions {
  int item_count = 0;
  std::size_t array_count = 0;
  std::int64_t most_array_bytes = 0;
  /// The kernel is free of races, and its arrays get random words.
  bool is_runnable = false;
};

/// No work-item does anything undefined. Each array but the tables ends with the last word that is touched.
class RandomProgram {
 public:
  RandomProgram(Random& random, const ProgramOptions& options) : options_(options) {
    kernel.set_range(random_range(random, options.item_count));
    if (random.one_in(3)) kernel.range.local.clear();
    for (int index = 0; index < kernel.item_count(); ++index) items_.push_back({index, position_of(index)});
    RandomStatements statements(random, kernel);
    while (kernel.arrays.size() < options.array_count) try_statement(statements);
    add_result();
    place_arrays();
    for (std::size_t array = 0; array < kernel.arrays.size() && options.is_runnable; ++array) {
      Words& words = kernel.arrays[array].words;
      if (words.empty()) words = random.words(size_bytes[array] / 4);
    }
  }

  [[nodiscard]] std::array<int, 3> position_of(int item) const {
    const int row = item / kernel.global(0);
    return {item % kernel.global(0), row % kernel.global(1), row / kernel.global(1)};
  }

  TestKernel kernel;
  std::vector<Touch> touches;
  std::vector<std::uint64_t> size_bytes;

 private:
  /// Keeps the statement if all work-items can run it.
  void try_statement(RandomStatements& statements) {
    const std::size_t array_count = kernel.arrays.size();
    const std::size_t declarations_length = kernel.declarations.size();
    const std::size_t variable_count = statements.variables().size();
    const Statement statement = statements.any(2);
    try {
      std::vector<Touch> added;
      std::vector<HostItem> remaining;
      for (HostItem item : items_) {
        item.touches = &added;
        item.steps_left = 50;
        if (statement.run(item) != Flow::returned) remaining.push_back(std::move(item));
      }
      require_usable(3 * std::ssize(remaining) >= 2 * std::int64_t{kernel.item_count()});
      for (const Touch& touch : added)
        require_usable(2 * std::abs(touch.offset_bytes) < options_.most_array_bytes);
      if (options_.is_runnable) require_no_race(added);
      items_ = std::move(remaining);
      touches.insert(touches.end(), added.begin(), added.end());
      kernel.body += "  " + statement.text + '\n';
    } catch (const Unusable&) {
      kernel.arrays.resize(array_count);
      kernel.declarations.resize(declarations_length);
      statements.variables().resize(variable_count);
    }
  }

  /// An array is written in one place, so two writes meet only if they have one offset.
  static void require_no_race(const std::vector<Touch>& added) {
    std::map<std::pair<std::size_t, std::int64_t>, int> writers;
    for (const Touch& touch : added) {
      if (!touch.writes || touch.is_atomic) continue;
      require_usable(writers.try_emplace({touch.array, touch.offset_bytes}, touch.item).first->second ==
                     touch.item);
    }
  }

  void add_result() {
    for (const HostItem& item : items_)
      touches.push_back({kernel.arrays.size(), item.index, std::int64_t{4} * item.index, 4, false, true});
    kernel.arrays.push_back({.name = "result", .use = KernelArray::Use::inout});
    kernel.body = "  uint hash = i;\n" + kernel.body + "  result[i] = hash;\n";
  }

  /// Where an index is negative, the kernel first moves the array's pointer forward.
  void place_arrays() {
    std::vector<std::int64_t> moved_words(kernel.arrays.size());
    for (const Touch& touch : touches)
      moved_words[touch.array] = std::max(moved_words[touch.array], (3 - touch.offset_bytes) / 4);
    for (std::size_t array = 0; array < kernel.arrays.size(); ++array) {
      size_bytes.push_back(4 * std::max<std::size_t>(1, kernel.arrays[array].words.size()));
      if (moved_words[array] > 0)
        kernel.body.insert(0, fmt::format("  {} += {};\n", kernel.arrays[array].name, moved_words[array]));
    }
    for (Touch& touch : touches) {
      touch.offset_bytes += 4 * moved_words[touch.array];
      size_bytes[touch.array] = std::max<std::uint64_t>(size_bytes[touch.array],
                                                        (touch.offset_bytes + touch.size_bytes + 3) / 4 * 4);
    }
  }

  ProgramOptions options_;
  std::vector<HostItem> items_;  ///< Those that have not returned.
};

}  // namespace clfit::test
