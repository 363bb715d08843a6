// Kernels that are put together from the access patterns of real programs, with random sizes and data.
#pragma once

#include <numeric>
#include <string_view>

#include "support/generated/kernel.hpp"

namespace clfit::test {

/// Each pattern adds its own arrays and a block of the body. What it reads goes into `hash`, which ends up in
/// the array `result`. No work-item of any pattern touches more than a few dozen elements.
class RandomPatterns {
 public:
  using Pattern = void (RandomPatterns::*)();

  /// The indices of these follow from ids and scalars.
  static std::vector<Pattern> regular() {
    using P = RandomPatterns;
    return {&P::halo, &P::periodic_edges, &P::columns, &P::planes,       &P::transposition,
            &P::tile, &P::grid_stride,    &P::vectors, &P::downsampling, &P::reduction};
  }
  /// Those of these come from arrays that are not written, and are near those of neighbouring work-items.
  static std::vector<Pattern> tabled() {
    using P = RandomPatterns;
    return {&P::offset_table, &P::neighbour_list, &P::missing_neighbours, &P::struct_fields};
  }
  /// Those of these may be anywhere.
  static std::vector<Pattern> irregular() {
    using P = RandomPatterns;
    return {&P::gather,        &P::scatter,       &P::histogram,
            &P::compaction,    &P::pointer_chase, &P::gather_between_barriers,
            &P::binary_search, &P::group_chase,   &P::frontier};
  }
  /// These pass one array twice.
  static std::vector<Pattern> aliased() {
    using P = RandomPatterns;
    return {&P::two_inputs, &P::input_and_output, &P::device_array_twice};
  }

  RandomPatterns(Random& random, int item_count, const std::vector<Pattern>& patterns) : random_(random) {
    kernel.set_range(random_range(random, item_count));
    count_ = kernel.item_count();
    kernel.declarations = fmt::format(
        "#define GROUP {}\n"
        "#define LANE {}\n"
        "#define GROUP_INDEX {}\n"
        "#define MIX(value) hash = hash * 31 + (value)\n"
        "typedef struct {{ uint tag; int begin; short length, unused; }} Row;\n"
        "int wrap(int at, int size) {{ return at < 0 ? at + size : at >= size ? at - size : at; }}\n"
        "int flat(int x, int y, int z, int w, int h) {{ return mad24(mad24(z, h, y), w, x); }}\n",
        kernel.group_items(), linear("get_local_id", "get_local_size"),
        linear("get_group_id", "get_num_groups"));
    input("keys", count_);
    code("uint hash = keys[i];");
    for (const Pattern pattern : patterns) {
      ++number_;
      (this->*pattern)();
    }
    kernel.arrays.push_back({.name = "result", .use = any_output(), .words = random.words(count_)});
    kernel.body +=
        random.one_in(2) ? "  if (hash % 7 == 0) return;\n  result[i] = hash;\n" : "  result[i] = hash;\n";
    const bool has_groups = kernel.body.find("barrier") != std::string::npos;
    if (!has_groups && random.one_in(2)) kernel.range.local.clear();
  }

  TestKernel kernel;

 private:
  using Use = KernelArray::Use;

  /// Joins a work-item function's answers for the range's dimensions into one position.
  [[nodiscard]] std::string linear(std::string_view id, std::string_view size) const {
    std::size_t axis = kernel.range.global.size() - 1;
    std::string text = fmt::format("{}({})", id, axis);
    while (axis-- > 0) text = fmt::format("({0} * {1}({3}) + {2}({3}))", text, size, id, axis);
    return text;
  }
  /// Each $ in a name or in code becomes the pattern's number.
  [[nodiscard]] std::string numbered(std::string_view text) const {
    std::string result;
    for (const char letter : text) result += letter == '$' ? std::to_string(number_) : std::string(1, letter);
    return result;
  }
  void code(std::string_view text) { kernel.body += "  " + numbered(text) + '\n'; }
  KernelArray& array(std::string_view name, Use use, Words words) {
    return kernel.arrays.emplace_back(
        KernelArray{.name = numbered(name), .use = use, .words = std::move(words)});
  }
  void input(std::string_view name, int word_count) { array(name, Use::in, random_.words(word_count)); }
  void output(std::string_view name, int word_count) { array(name, any_output(), random_.words(word_count)); }
  Use any_output() { return random_.one_in(2) ? Use::out : Use::inout; }
  /// Makes a number known to the kernel, as an argument or as a constant.
  int parameter(std::string_view name, int low, int high) {
    const int value = random_.between(low, high);
    if (random_.one_in(3))
      code(fmt::format("const int {} = {};", name, value));
    else
      kernel.scalars.push_back({numbered(name), value});
    return value;
  }
  Words permutation() {
    Words order(count_);
    std::iota(order.begin(), order.end(), 0);
    for (int at = 1; at < count_; ++at) std::swap(order[at], order[random_.between(0, at)]);
    return order;
  }
  Words offsets() {
    Words result{0};
    while (std::ssize(result) <= count_)
      result.push_back(result.back() + (random_.one_in(4) ? 0 : random_.between(1, 6)));
    return result;
  }

  void halo() {
    input("a$", count_);
    parameter("r$", 1, 2);
    code(random_.among({
        "for (int e = -r$; e <= r$; ++e) MIX(a$[flat(clamp(x + e, 0, w - 1), clamp(y - e, 0, h - 1), z, w, "
        "h)]);",
        "if (x >= r$ && x < w - r$) MIX(a$[i - r$] - a$[i + r$]); if (y > 0) MIX(a$[i - w]); if (z + 1 < d) "
        "MIX(a$[i + w * h]);",
        "for (int e = max(i - r$, 0); e < min(i + r$ + 1, n); ++e) MIX(a$[e]);",
    }));
  }
  void periodic_edges() {
    input("a$", count_);
    code(random_.among({
        "MIX(a$[flat((x + 1) % w, (y + h - 1) % h, (z + 1) % d, w, h)] + a$[i]);",
        "MIX(a$[flat(wrap(x - 1, w), wrap(y + 1, h), wrap(z - 1, d), w, h)]);",
        "MIX(a$[(i + n / 3) % n] - a$[i == 0 ? n - 1 : i - 1]);",
    }));
  }
  void columns() {
    input("a$", count_ * parameter("rows$", 2, 6));
    code(random_.among({
        "for (int row = 0; row < rows$; ++row) MIX(a$[row * n + i]);",
        "{ global const uint* p = a$ + i; for (int left = rows$; left > 0; --left, p += n) MIX(*p); }",
    }));
  }
  void planes() {
    output("b$", 3 * count_);
    code("b$[i] = hash; b$[2 * n + i] = ~hash; if (hash & 1) b$[2 * n - 1 - i] = 5;");
  }
  void transposition() {
    input("a$", count_);
    output("b$", count_);
    code("b$[(x * h + y) * d + z] = a$[i] + hash;");
  }
  void tile() {
    input("a$", count_);
    code("local uint tile$[GROUP];");
    code("tile$[LANE] = a$[GROUP_INDEX * GROUP + LANE];");
    code("barrier(CLK_LOCAL_MEM_FENCE);");
    code("MIX(tile$[GROUP - 1 - LANE]);");
  }
  void grid_stride() {
    output("b$", parameter("length$", 2 * count_, 4 * count_));
    code("for (size_t e = i; e < length$; e += get_global_size(0) * h * d) b$[e] += hash + e;");
  }
  void vectors() {
    input("a$", 3 * count_);
    output("b$", 4 * count_);
    code(random_.among({
        "vstore4((uint4)(vload3(i, a$), hash), n - 1 - i, b$);",
        "((global uint4*)b$)[i].yw = vload3(i, a$).zx + hash;",
    }));
  }
  void downsampling() {
    input("a$", (count_ - 1) / parameter("by$", 2, 5) + 1);
    input("c$", count_);
    code("MIX(a$[i / by$] + ((global const uchar*)c$)[(i << 2 | 1) ^ 2] + c$[i & ~7]);");
  }
  void reduction() {
    input("a$", 2 * count_);
    output("b$", count_ / kernel.group_items());
    code("local uint sums$[GROUP];");
    code("sums$[LANE] = a$[2 * i] * a$[2 * i + 1];");
    code("for (int step = 1; step < GROUP; step *= 2) {");
    code("  barrier(CLK_LOCAL_MEM_FENCE);");
    code("  if (LANE % (2 * step) == 0 && LANE + step < GROUP) sums$[LANE] += sums$[LANE + step];");
    code("}");
    code("if (LANE == 0) b$[GROUP_INDEX] = sums$[0];");
  }

  void offset_table() {
    const auto word_count = static_cast<int>(array("starts$", Use::in, offsets()).words.back());
    input("a$", word_count);
    output("b$", word_count);
    code("for (uint e = starts$[i]; e < starts$[i + 1]; ++e) { MIX(a$[e]); b$[e] = hash; }");
  }
  void neighbour_list() {
    Words list;
    for (int at = 0; at < 3 * count_; ++at)
      list.push_back(random_.one_in(9) ? at % count_
                                       : std::clamp(at % count_ + random_.between(-9, 9), 0, count_ - 1));
    array("list$", Use::in, list);
    input("a$", 2 * count_);
    code(
        "for (int e = 0; e < 3; ++e) { const int other = list$[e * n + i]; MIX(a$[other] ^ a$[n + other]); "
        "}");
  }
  /// The array is larger than any test's memory, so a window that began at its start would not fit.
  void missing_neighbours() {
    constexpr int width = 8;
    Words list;
    for (int at = 0; at < count_; ++at)
      list.push_back(random_.one_in(4) ? -1 : std::clamp(at + random_.between(-9, 9), 0, count_ - 1));
    array("list$", Use::in, list);
    input("a$", width * count_);
    const char* test = random_.among({"const int other = ((global const int*)list$)[i]; if (other >= 0)",
                                      "const int other = ((global const int*)list$)[i]; if (other != -1)",
                                      "const uint other = list$[i]; if (other != UINT_MAX)",
                                      "const uint other = list$[i]; if (other < n)"});
    code(fmt::format("{{ {} MIX(a$[{} * other]); }}", test, width));
  }
  void struct_fields() {
    const Words starts = offsets();
    Words rows = random_.words(std::size_t{3} * count_);
    for (std::size_t row = 0; row + 1 < starts.size(); ++row) {
      rows[3 * row + 1] = starts[row];
      rows[3 * row + 2] = (rows[3 * row + 2] << 16U) + starts[row + 1] - starts[row];
    }
    array("rows$", Use::in, rows);
    input("a$", static_cast<int>(starts.back()));
    code(
        "{ global const Row* row = (global const Row*)rows$ + i; for (int e = 0; e < row->length; ++e) "
        "MIX(a$[row->begin + e]); }");
  }

  void gather() {
    input("a$", 8 * count_);
    code(random_.among({"MIX(a$[hash * 2654435761u % (8 * n)]);",
                        "{ const uint3 t = vload3(0, a$ + hash * 40503u % (8 * n - 2)); MIX(t.x + t.z); }"}));
  }
  void scatter() {
    array("order$", Use::in, permutation());
    output("b$", 6 * count_);
    code(random_.among(
        {"b$[6 * order$[i]] += hash;", "vstore3((uint3)(hash, 1, i), 2 * order$[i] + (hash & 1), b$);"}));
  }
  void histogram() {
    output("bins$", 8 * count_);
    output("total$", 1);
    code("atomic_inc(total$);");
    code(random_.among({
        "atomic_add(&bins$[hash * 40503u % (8 * n)], hash);",
        "{ global uint* bin = bins$ + hash * 40503u % (8 * n); uint seen = 0, old;"
        " do { old = seen; seen = atomic_cmpxchg(bin, old, old + hash); } while (seen != old); }",
    }));
  }
  void compaction() {
    array("kept$", Use::out, Words(std::size_t{8} * count_)).is_unordered = true;
    array("filled$", Use::inout, {3});
    code(
        "if (hash % 3 != 0) { const uint at = atomic_add(filled$, 7); for (int e = 0; e < 7; ++e) kept$[at + "
        "e] = hash + e; }");
  }
  void pointer_chase() {
    array("next$", Use::in, random_.words(std::size_t{8} * count_, std::size_t{8} * count_));
    code("{ uint at = i; for (int left = 3; left > 0 && at % 4 != 1; --left) at = next$[at]; MIX(at); }");
  }
  void gather_between_barriers() {
    input("a$", 8 * count_);
    code("local uint passed$[GROUP];");
    code("for (int turn = 0; turn < 2; ++turn) {");
    code("  passed$[LANE] = a$[hash * 40503u % (8 * n)];");
    code("  barrier(CLK_LOCAL_MEM_FENCE);");
    code("  MIX(passed$[(LANE + 1) % GROUP]);");
    code("  barrier(CLK_LOCAL_MEM_FENCE);");
    code("}");
  }
  void binary_search() {
    Words sorted = random_.words(std::size_t{8} * count_);
    std::sort(sorted.begin(), sorted.end());
    array("sorted$", Use::in, sorted);
    code("{ int low = 0, high = 8 * n; while (low < high) { const int mid = (low + high) / 2;");
    code("  if (sorted$[mid] < UINT_MAX / n * i) low = mid + 1; else high = mid; } MIX(low); }");
  }
  /// What is loaded decides how often the group meets at a barrier.
  void group_chase() {
    array("next$", Use::in, random_.words(std::size_t{8} * count_, std::size_t{8} * count_));
    code("local uint at$;");
    code("if (LANE == 0) at$ = GROUP_INDEX;");
    code("barrier(CLK_LOCAL_MEM_FENCE);");
    code("for (int left = 3; left > 0 && next$[at$] % 3 != 0; --left) {");
    code("  const uint to = next$[at$];");
    code("  barrier(CLK_LOCAL_MEM_FENCE);");
    code("  if (LANE == GROUP - 1) at$ = to;");
    code("  barrier(CLK_LOCAL_MEM_FENCE);");
    code("  MIX(to);");
    code("}");
  }

  /// A step of a graph search: a loop with atomics that only some work-items enter, between barriers.
  void frontier() {
    const Words starts = offsets();
    array("starts$", Use::in, starts);
    array("edges$", Use::in, random_.words(starts.back(), std::size_t{8} * count_));
    output("marks$", 8 * count_);
    output("counts$", count_ / kernel.group_items());
    code("local uint found$;");
    code("if (LANE == 0) found$ = 0;");
    code("barrier(CLK_LOCAL_MEM_FENCE);");
    code("if (hash % 8 != 0) {");
    code("  const uint own = hash % n;");
    code("  atomic_max(marks$ + own, 5);");
    code("  uint e = starts$[i];");
    code("  const uint end = starts$[i + 1];");
    code("  while (e < end) {");
    code("    const uint other = edges$[e];");
    code("    const uint old = atomic_max(marks$ + other, end);");
    code("    if (other % 3 == 0 || (old < end && other >= 8 * n)) {");
    code("      const uint seen = atomic_max(marks$ + other / 3, e);");
    code(
        "      if (other % 2 == 0 || (seen < e && other >= 8 * n)) { const uint at = atomic_inc(&found$); "
        "MIX(at < 8 * n); }");
    code("    }");
    code("    ++e;");
    code("  }");
    code("}");
    code("barrier(CLK_LOCAL_MEM_FENCE);");
    code("if (LANE == 0) counts$[GROUP_INDEX] = found$;");
    code("barrier(CLK_LOCAL_MEM_FENCE);");
    code("if (LANE < found$) atomic_max(marks$ + hash % (8 * n), found$);");
  }

  KernelArray& same_array(std::string_view name, Use use) {
    KernelArray& second = array(name, use, {});
    second.same_as = kernel.arrays.size() - 2;
    return second;
  }
  void two_inputs() {
    input("a$", count_);
    same_array("c$", Use::in);
    code("MIX(a$[i] - c$[n - 1 - i]);");
  }
  void input_and_output() {
    input("a$", count_);
    same_array("b$", Use::out);
    code(random_.among({"b$[i] = a$[i] + hash;", "if (i > 0) b$[i] = a$[i - 1] + a$[min(i + 1, n - 1)];",
                        "b$[n - 1 - i] = a$[i] ^ hash;"}));
  }
  void device_array_twice() {
    input_and_output();
    kernel.arrays.back().is_on_device = true;
  }

  Random& random_;
  int count_ = 0;
  int number_ = 0;
};

}  // namespace clfit::test
