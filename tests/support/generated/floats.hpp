// Kernels of products and sums of floats, with gathers between them that need guards.
#pragma once

#include <bit>
#include <set>

#include "support/generated/kernel.hpp"

namespace clfit::test {

/// Every value that the kernel computes reaches its output. A quarter of the kernels have a barrier.
class RandomFloats {
 public:
  RandomFloats(Random& random, int item_count) : random_(random) {
    constexpr int run_words = 32;
    const std::size_t word_count = std::size_t{1} * rows * item_count;
    kernel.set_range({.global = {static_cast<std::size_t>(item_count)}, .local = {16}});
    kernel.scalars.push_back({"trips", 5});
    // Runs of neighbours lie all across the array. Their positions are floats, which nothing bounds.
    Words positions = random.words(word_count, 8 * word_count / run_words);
    for (std::size_t at = word_count; at-- > 0;) {
      const std::size_t position = std::size_t{positions[at - at % run_words]} * run_words + at % run_words;
      positions[at] = std::bit_cast<std::uint32_t>(static_cast<float>(position));
    }
    kernel.arrays = {{.name = "near", .words = floats(word_count)},
                     {.name = "far", .words = floats(8 * word_count)},
                     {.name = "positions", .words = positions},
                     {.name = "out", .use = KernelArray::Use::out, .words = Words(word_count)}};
    kernel.body = "  local float tile[16];\n  float t0 = " + gather({}) + ";\n";
    const std::string result = add_block({.values = {"t0"}}, random.among({3, 5, 8, 14}), 0);
    kernel.body += random.one_in(4) ? fmt::format(
                                          "  tile[i % 16] = {};\n  barrier(CLK_LOCAL_MEM_FENCE);\n"
                                          "  out[i] = as_uint(tile[15 - i % 16] * 0.7f + tile[0]);\n",
                                          result)
                                    : fmt::format("  out[i] = as_uint({});\n", result);
  }

  TestKernel kernel;

 private:
  static constexpr int rows = 16;

  struct Scope {
    std::vector<std::string> values;
    std::vector<std::string> counters;
  };

  Words floats(std::size_t count) {
    Words words = random_.words(count, 1U << 24U);
    for (std::uint32_t& word : words)
      word = std::bit_cast<std::uint32_t>(static_cast<float>(word) * 0x1p-23F - 1);
    return words;
  }

  std::string index(const Scope& scope) {
    const bool follows_loop = !scope.counters.empty() && !random_.one_in(3);
    return fmt::format("i + {} * n", follows_loop ? random_.among(scope.counters)
                                                  : std::to_string(random_.between(0, rows - 1)));
  }

  std::string gather(const Scope& scope) {
    return fmt::format("as_float(far[(int)as_float(positions[{}])])", index(scope));
  }

  std::string operand(const Scope& scope) {
    const int choice = random_.between(0, 11);
    if (choice < 6) return *used_.insert(random_.among(scope.values)).first;
    if (choice < 8) return fmt::format("as_float(near[{}])", index(scope));
    return choice < 11 ? gather(scope) : "0.3f";
  }

  std::string expression(const Scope& scope, int depth) {
    if (depth == 0 || random_.one_in(7)) return operand(scope);
    const std::string left = expression(scope, depth - 1);
    if (random_.one_in(25)) return fmt::format("sqrt(fabs({}))", left);
    if (random_.one_in(25)) return fmt::format("({} / (2 + fabs({})))", left, operand(scope));
    const char operation = random_.among({'*', '*', '*', '+', '+', '-'});
    return fmt::format("({} {} {})", left, operation, expression(scope, depth - 1));
  }

  void update(const Scope& scope, std::string_view operation, const std::string& value) {
    const std::string target = random_.among(scope.values);
    used_.erase(target);
    kernel.body += fmt::format("  {} {} {};\n", target, operation, value);
  }

  void add_inner_block(const Scope& scope, const std::string& header, int depth) {
    kernel.body += fmt::format("  {} {{\n", header);
    update(scope, "+=", add_block(scope, random_.between(1, 3), depth + 1));
    kernel.body += "  }\n";
  }

  /// Returns a sum that has those of the block's values that nothing has used.
  std::string add_block(Scope scope, int statement_count, int depth) {
    const std::size_t outer_count = depth == 0 ? 0 : scope.values.size();
    for (int statement = 0; statement < statement_count; ++statement) {
      const int choice = random_.between(0, depth < 2 ? 11 : 8);
      const std::string name = fmt::format("t{}", ++name_count_);
      if (choice < 9) {
        const std::string value = expression(scope, random_.among({1, 1, 2, 2, 3}));
        if (choice < 5) {
          kernel.body += fmt::format("  float {} = {};\n", name, value);
          scope.values.push_back(name);
        } else if (choice < 8 || store_count_ + 1 == rows) {
          update(scope, random_.among({"+=", "+=", "-=", "*="}), value);
        } else {
          kernel.body += fmt::format("  out[i + {} * n] = as_uint({});\n", ++store_count_, value);
        }
      } else if (choice < 11 && !random_.one_in(4)) {
        add_inner_block(scope, fmt::format("if (near[{}] >> 31)", index(scope)), depth);
      } else {
        Scope inner = scope;
        inner.counters.push_back(name);
        const char* end = random_.among({"3", "4", "trips"});
        add_inner_block(inner, fmt::format("for (int {0} = 0; {0} < {1}; ++{0})", name, end), depth);
      }
    }
    std::string sum = expression(scope, 1);
    for (std::size_t at = outer_count; at < scope.values.size(); ++at) {
      if (!used_.contains(scope.values[at])) sum += " + " + scope.values[at];
    }
    return sum;
  }

  Random& random_;
  std::set<std::string> used_;
  int name_count_ = 0;
  int store_count_ = 0;
};

}  // namespace clfit::test
