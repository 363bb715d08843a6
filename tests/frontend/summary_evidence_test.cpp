// Access summaries, compared with the addresses that kernels touch when they are run on the host.
#include <gtest/gtest.h>

#include <cstring>
#include <set>

#include "frontend/access/summary.hpp"
#include "frontend/clang/client.hpp"
#include "support/generated/program.hpp"

namespace clfit::test {
namespace {

bool has_byte(const ByteRuns& runs, std::int64_t byte) {
  if (byte < runs.begin_bytes || byte >= runs.end_bytes || byte < runs.offset_bytes) return false;
  std::uint64_t rest_bytes = byte - runs.offset_bytes;
  for (const ByteRuns::Level& level : {runs.levels[1], runs.levels[0]})
    if (level.count > 1)
      rest_bytes -= std::min(rest_bytes / level.pitch_bytes, level.count - 1) * level.pitch_bytes;
  return rest_bytes < runs.run_bytes;
}

/// Calls `visit` with each byte until it returns false, and says whether it never did.
template <class Visitor>
bool all_bytes(const ByteRuns& runs, const Visitor& visit) {
  for (std::uint64_t outer = 0; outer < runs.levels[1].count; ++outer) {
    for (std::uint64_t inner = 0; inner < runs.levels[0].count; ++inner) {
      const auto first = runs.offset_bytes + static_cast<std::int64_t>(outer * runs.levels[1].pitch_bytes +
                                                                       inner * runs.levels[0].pitch_bytes);
      const std::int64_t end = std::min(runs.end_bytes, first + static_cast<std::int64_t>(runs.run_bytes));
      for (std::int64_t byte = std::max(first, runs.begin_bytes); byte < end; ++byte)
        if (!visit(byte)) return false;
    }
  }
  return true;
}

std::string footprint_text(const Footprint& footprint) {
  std::string text;
  for (const auto& [site, reads, writes, is_bounded, is_certain, runs] : footprint) {
    text += fmt::format("\n  site {}{}{}{}: ", site, reads ? " reads" : "", writes ? " writes" : "",
                        is_certain ? " certainly" : "");
    text += !is_bounded ? "anywhere"
                        : fmt::format("{} bytes at {}, {} times {} apart, {} times {} apart, within [{}, {})",
                                      runs.run_bytes, runs.offset_bytes, runs.levels[0].count,
                                      runs.levels[0].pitch_bytes, runs.levels[1].count,
                                      runs.levels[1].pitch_bytes, runs.begin_bytes, runs.end_bytes);
  }
  return text;
}

/// Says what is wrong with the footprint of work-items that make exactly `touches`, or nothing.
std::string fault_of(const Footprint& footprint, const std::vector<Touch>& touches) {
  for (const Touch& touch : touches) {
    for (std::int64_t byte = touch.offset_bytes; byte < touch.offset_bytes + touch.size_bytes; ++byte) {
      bool lacks_read = touch.reads;
      bool lacks_write = touch.writes;
      for (const SiteRuns& entry : footprint) {
        if (entry.is_bounded && !has_byte(entry.runs, byte)) continue;
        lacks_read = lacks_read && !entry.reads;
        lacks_write = lacks_write && !entry.writes;
      }
      if (lacks_read || lacks_write)
        return fmt::format("work-item {} {} byte {}", touch.item, lacks_read ? "reads" : "writes", byte);
    }
  }
  for (const SiteRuns& entry : footprint) {
    if (!entry.is_certain) continue;
    if (!entry.is_bounded) return "an entry without bounds is certain";
    std::set<std::int64_t> touched;
    for (const Touch& touch : touches) {
      if (entry.writes && !touch.writes) continue;
      for (int byte = 0; byte < touch.size_bytes; ++byte) touched.insert(touch.offset_bytes + byte);
    }
    if (!all_bytes(entry.runs, [&](std::int64_t byte) { return touched.contains(byte); }))
      return "a byte that is certain is not touched";
  }
  return {};
}

std::optional<frontend::EntryBounds> bounds_in(const TestKernel& kernel, const frontend::TableQuery& query) {
  const Words& words = kernel.arrays.at(query.parameter).words;
  const auto size_bytes = static_cast<std::int64_t>(numeric_type(query.kind).size_bytes);
  const IntegerType type{8 * static_cast<int>(size_bytes), kind_name(query.kind)[0] == 'i'};
  frontend::EntryBounds bounds;
  for (std::int64_t at = 0; at + size_bytes <= 4 * std::ssize(words); at += size_bytes) {
    const std::uint64_t stride_bytes = std::max<std::uint64_t>(query.stride_bytes, 1);
    const std::uint64_t distance_bytes = at - query.offset_bytes;
    if (at < query.offset_bytes || distance_bytes % stride_bytes != 0 ||
        distance_bytes / stride_bytes >= query.count)
      continue;
    const auto value = static_cast<std::int64_t>(type.wrapped(words[at / 4] >> 8 * (at % 4)));
    const bool has_top_bit = value < 0 || value >> (8 * size_bytes - 1) != 0;
    (has_top_bit ? bounds.top_bit_set : bounds.top_bit_clear).include({value, value});
  }
  return bounds;
}

/// A kernel's summary for its own range and scalars.
class SummarisedKernel {
 public:
  explicit SummarisedKernel(const TestKernel& kernel)
      : kernel_(kernel),
        unit_(frontend::parse_with_clang(kernel.source(), {})),
        sites_(frontend::find_sites(*unit_, unit_->functions.at(unit_->functions.size() - 1))),
        summary_(sites_),
        launch(summary_, shape(), values()) {}

  /// `positions` are counted from the range's offset.
  Footprint find(std::size_t array, Box positions, bool reads_tables) {
    for (std::size_t axis = 0; axis < 3; ++axis)
      positions.at(axis) = positions.at(axis).shifted(kernel_.offset(axis));
    const frontend::TableReader tables = [&](const frontend::TableQuery& query) {
      return bounds_in(kernel_, query);
    };
    Footprint footprint;
    launch.find(array, positions, footprint, reads_tables ? &tables : nullptr);
    return footprint;
  }

 private:
  [[nodiscard]] frontend::LaunchShape shape() const {
    frontend::LaunchShape result{.dimensions = kernel_.range.global.size()};
    for (std::size_t axis = 0; axis < 3; ++axis) {
      result.global.at(axis) = kernel_.global(axis);
      result.local.at(axis) = kernel_.local(axis);
      result.offset.at(axis) = kernel_.offset(axis);
    }
    return result;
  }
  [[nodiscard]] std::vector<std::span<const std::byte>> values() const {
    std::vector<std::span<const std::byte>> result(kernel_.arrays.size());
    for (const KernelScalar& scalar : kernel_.scalars)
      result.push_back(std::as_bytes(std::span(&scalar.value, 1)));
    return result;
  }

  const TestKernel& kernel_;
  std::shared_ptr<const tree::Unit> unit_;
  frontend::KernelSites sites_;
  frontend::KernelSummary summary_;

 public:
  frontend::LaunchSummary launch;
};

/// Along each axis it is everything, one position, whole groups or any interval.
Box random_box(Random& random, const TestKernel& kernel) {
  Box box;
  for (std::size_t axis = 0; axis < 3; ++axis) {
    const int kind = random.between(0, 3);
    const int unit = kind == 0 ? kernel.global(axis) : kind == 1 ? kernel.local(axis) : 1;
    const int begin = random.between(0, kernel.global(axis) / unit - 1);
    const int end = kind == 2 ? begin + 1 : random.between(begin + 1, kernel.global(axis) / unit);
    box.at(axis) = {std::uint64_t{1} * begin * unit, std::uint64_t{1} * end * unit};
  }
  return box;
}

std::vector<std::vector<Touch>> touches_by_array(const RandomProgram& program, const Box& box) {
  std::vector<bool> is_inside(program.kernel.item_count(), true);
  for (int item = 0; item < program.kernel.item_count(); ++item) {
    for (std::size_t axis = 0; axis < 3; ++axis) {
      const std::uint64_t at = program.position_of(item).at(axis);
      if (!box.at(axis).overlaps({at, at + 1})) is_inside[item] = false;
    }
  }
  std::vector<std::vector<Touch>> result(program.kernel.arrays.size());
  for (const Touch& touch : program.touches)
    if (is_inside[touch.item]) result[touch.array].push_back(touch);
  return result;
}

struct EntryCounts {
  std::size_t all = 0;
  std::size_t bounded = 0;
  std::size_t certain = 0;
};

void check_random_program(std::uint64_t seed, EntryCounts& counts) {
  Random random(seed);
  const RandomProgram program(random, {.item_count = random.among({40, 100, 300}),
                                       .array_count = random.among({6U, 12U, 30U}),
                                       .most_array_bytes = 1LL << 40});
  const TestKernel& kernel = program.kernel;
  std::string scalars;
  for (const KernelScalar& scalar : kernel.scalars)
    scalars += fmt::format(" {}={}", scalar.name, scalar.value);
  SCOPED_TRACE(fmt::format("seed {}, local {}, offset {},{}:\n{}", seed, fmt::join(kernel.range.local, "x"),
                           fmt::join(kernel.range.offset, ","), scalars, kernel.source()));
  SummarisedKernel summary(kernel);
  std::vector<std::uint64_t> size_bytes = program.size_bytes;
  size_bytes.resize(kernel.arrays.size() + kernel.scalars.size());
  if (const auto stray = summary.launch.find_stray_access(size_bytes))
    FAIL() << fmt::format("work-item {} is said to stray to byte {} of {}", fmt::join(stray->item, ","),
                          stray->begin_bytes, stray->array->name);
  for (int round = 0; round < 12; ++round) {
    const Box box = random_box(random, kernel);
    const bool reads_tables = round % 2 == 0;
    const std::vector<std::vector<Touch>> touches = touches_by_array(program, box);
    for (std::size_t array = 0; array < touches.size(); ++array) {
      const Footprint footprint = summary.find(array, box, reads_tables);
      ASSERT_EQ(fault_of(footprint, touches[array]), "")
          << fmt::format("{} for x {}:{}, y {}:{}, z {}:{}, {} tables:{}", kernel.arrays[array].name,
                         box[0].begin, box[0].end, box[1].begin, box[1].end, box[2].begin, box[2].end,
                         reads_tables ? "with" : "without", footprint_text(footprint));
      for (const SiteRuns& entry : footprint) {
        ++counts.all;
        counts.bounded += entry.is_bounded ? 1 : 0;
        counts.certain += entry.is_certain ? 1 : 0;
      }
    }
  }
}

TEST(SummaryEvidence, RandomKernelsTouchOnlyTheirFootprintsAndAllThatIsCertain) {
  EntryCounts counts;
  for (const std::uint64_t seed : case_seeds(80)) check_random_program(seed, counts);
  // A summary that says "anywhere" and "perhaps" would pass the rest.
  EXPECT_GT(counts.bounded, counts.all * 3 / 4);
  EXPECT_GT(counts.certain, counts.all / 50);
}

/// Code that is valid both in a kernel and here, where `a` records what is read.
struct OrdinaryIndex {
  struct Recorder {
    std::set<int>* words;
    int operator[](int index) const { return *words->insert(index).first; }
  };
  struct Scope {
    int x, y, i, w, h, n;
    const std::uint32_t* starts;
    Recorder a;
  };

  const char* text;
  int (*run)(const Scope&);
};

// clang-format off
#define CLFIT_ORDINARY_INDEX(...) OrdinaryIndex{#__VA_ARGS__, [](const OrdinaryIndex::Scope& scope) { \
  using std::clamp, std::max, std::min; \
  [[maybe_unused]] const auto [x, y, i, w, h, n, starts, a] = scope; \
  int sum = 0; __VA_ARGS__; return sum; }}

const std::vector<OrdinaryIndex> ordinary_indices{
    CLFIT_ORDINARY_INDEX(sum = a[n - 1 - i]),
    CLFIT_ORDINARY_INDEX(sum = a[x * h + y]),
    CLFIT_ORDINARY_INDEX(sum = a[3 * i] + a[3 * i + 2]),
    CLFIT_ORDINARY_INDEX(sum = a[y / 2 * (w / 2) + (x >> 1)]),
    CLFIT_ORDINARY_INDEX(for (int e = -2; e <= 2; ++e) sum += a[clamp(y + e, 0, h - 1) * w + x]),
    CLFIT_ORDINARY_INDEX(if (y > 0 && y < h - 1) sum = a[i - w] + a[i + w]),
    CLFIT_ORDINARY_INDEX(for (int e = max(x - 3, 0); e < min(x + 4, w); ++e) sum += a[y * w + e]),
    CLFIT_ORDINARY_INDEX(sum = a[(y + 1) % h * w + x] + a[(y + h - 1) % h * w + x]),
    CLFIT_ORDINARY_INDEX(sum = a[(y == 0 ? h - 1 : y - 1) * w + x]),
    CLFIT_ORDINARY_INDEX(for (int e = 0; e < h; ++e) sum += a[e * w + x]),
    CLFIT_ORDINARY_INDEX(for (int e = 0; e < 5; ++e) sum += a[e * n + i]),
    CLFIT_ORDINARY_INDEX(for (int e = i; e < 4 * n - 9; e += n) sum += a[e]),
    CLFIT_ORDINARY_INDEX(for (int e = starts[y]; e < (int)starts[y + 1]; ++e) sum += a[e]),
};
// clang-format on

TEST(SummaryEvidence, OrdinaryIndicesHaveTightFootprints) {
  constexpr int width = 96;
  constexpr int height = 80;
  Words starts;
  for (int row = 0; row <= height; ++row) starts.push_back(40 * row + row % 7);
  for (const OrdinaryIndex& index : ordinary_indices) {
    TestKernel kernel{.arrays = {{.name = "a"}, {.name = "starts", .words = starts}},
                      .body = fmt::format("int sum = 0; {};\n", index.text)};
    kernel.set_range({.global = {width, height}});
    SummarisedKernel summary(kernel);
    for (const Box& box : {Box{{{0, width}, {0, 8}, {0, 1}}}, Box{{{0, width}, {72, height}, {0, 1}}},
                           Box{{{32, 64}, {24, 48}, {0, 1}}}}) {
      std::set<int> words;
      for (auto y = static_cast<int>(box[1].begin); y < static_cast<int>(box[1].end); ++y)
        for (auto x = static_cast<int>(box[0].begin); x < static_cast<int>(box[0].end); ++x)
          index.run({x, y, y * width + x, width, height, width * height, starts.data(), {&words}});
      const Footprint footprint = summary.find(0, box, true);
      SCOPED_TRACE(fmt::format("{} from row {}:{}", index.text, box[1].begin, footprint_text(footprint)));
      std::vector<Touch> touches;
      touches.reserve(words.size());
      for (const std::int64_t word : words)
        touches.push_back({.offset_bytes = 4 * word, .size_bytes = 4, .reads = true});
      EXPECT_EQ(fault_of(footprint, touches), "");
      std::set<std::int64_t> claimed;
      const auto is_few_enough = [&](std::int64_t byte) {
        claimed.insert(byte / 4);
        return 20 * claimed.size() <= 21 * words.size();
      };
      EXPECT_TRUE(std::all_of(
          footprint.begin(), footprint.end(),
          [&](const SiteRuns& entry) { return entry.is_bounded && all_bytes(entry.runs, is_few_enough); }))
          << "it has over 5% more than the " << words.size() << " words that are read";
    }
  }
}

}  // namespace
}  // namespace clfit::test
