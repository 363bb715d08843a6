// Launches as a binding for another language makes them: from pointers, element types, shapes and text.
#include <gmock/gmock.h>

#include <cstddef>
#include <numeric>
#include <stop_token>

#include "base/bytes.hpp"
#include "clfit/kernel.hpp"
#include "support/binary_kernel.hpp"
#include "support/findings.hpp"

namespace clfit {
namespace {

class Untyped : public testing::Test {
 protected:
  using Ints = std::vector<int>;

  static constexpr std::size_t width = 64;
  static constexpr std::size_t height = 50;
  static constexpr const char* source = R"(
    typedef struct { char tag; int step; } Step;
    kernel void rows(global const int* src, global int* dst, int w, short add) {
      const int x = get_global_id(0), y = get_global_id(1);
      dst[y * w + x] += src[max(y - 1, 0) * w + x] + add;
    }
    kernel void steps(global Step* all, Step by, local int* unused) { all[get_global_id(0)].step += by.step; }
    kernel void ragged(global const int* ptr, global const int* val, global int* sums) {
      for (int i = ptr[get_global_id(0)]; i < ptr[get_global_id(0) + 1]; ++i) sums[get_global_id(0)] += val[i];
    }
    kernel void counted(global int* a, int n) { if (get_global_id(0) == 0) a[0] = n; })";

  Untyped() { std::iota(src.begin(), src.end(), 0); }

  static ArrayView view_of(Ints& numbers, std::vector<std::size_t> shape = {height, width}) {
    return {numbers.data(), numeric_type(TypeKind::i32), std::move(shape)};
  }

  [[nodiscard]] Ints expected(int add) const {
    Ints result(src.size());
    for (std::size_t at = 0; at < src.size(); ++at) result[at] = src[at < width ? at : at - width] + add;
    return result;
  }

  const Engine engine{{.max_alloc_bytes = 4_KiB}};
  const Kernel rows{engine, source, "rows"};
  const Range range{.global = {width, height}};
  Ints src = Ints(width * height);
  Ints dst = Ints(width * height, -1);
};

TEST_F(Untyped, AKernelTellsItsParameters) {
  using Kind = KernelParameter::Kind;
  const Kernel steps(engine, source, "steps");
  const std::vector<KernelParameter> parameters = steps.parameters();
  EXPECT_EQ(steps.name(), "steps");
  ASSERT_EQ(parameters.size(), 3);
  EXPECT_TRUE(parameters[0].name == "all" && parameters[0].kind == Kind::array && parameters[0].is_written);
  EXPECT_EQ(parameters[1].kind, Kind::value);
  EXPECT_EQ(parameters[1].type.fields.at(1).offset_bytes, 4);
  EXPECT_EQ(parameters[2].kind, Kind::local_memory);
  EXPECT_EQ(steps.position_of("by"), 1);
  EXPECT_EQ(steps.position_of("2"), 2);
}

TEST_F(Untyped, ArgumentsGoByPositionOrByName) {
  const std::int64_t add = 7;
  const std::vector<Subscript> own_row{ids::y};
  const Launch launch =
      rows.bind(range, in(view_of(src), "y-1:y+1"), out(view_of(dst), own_row), width,
                value_from_bytes(std::as_bytes(std::span(&add, 1)), numeric_type(TypeKind::i64)));
  const std::size_t slice_count = launch.plan().slice_count();
  EXPECT_THAT(dst, testing::Each(-1));
  EXPECT_GT(slice_count, 3);
  EXPECT_EQ(launch.run().slices, slice_count);
  EXPECT_EQ(dst, expected(7));

  rows.run(range, value_from_text("0x40").named("w"), value_from_text("-3"), out(dst, "y*w+x").named("1"),
           in(view_of(src, {src.size()}), "(y-1)*w:(y+1)*w").named("src"));
  EXPECT_EQ(dst, expected(-3));
}

TEST_F(Untyped, AnOutputIsMadeOnceWithTheShapeOfItsWindowAndTheRange) {
  std::vector<std::vector<std::size_t>> shapes;
  const MakeArray make = [&](const ConstArrayView& wanted) {
    shapes.push_back(wanted.shape);
    if (wanted.data != nullptr) std::copy_n(static_cast<const int*>(wanted.data), dst.size(), dst.begin());
    return view_of(dst, wanted.shape);
  };
  const Argument input = in(view_of(src), "y-1:y+1");
  const Launch launch = rows.bind(range, input, out(make, "y"), width, 1);
  launch.refresh();
  launch.run();
  EXPECT_EQ(dst, expected(1));
  EXPECT_THAT(shapes, testing::ElementsAre(testing::ElementsAre(height, width)));

  Ints tens(src.size(), 10);
  rows.run(range, input, in(view_of(tens), "y"), out(make, "y:y+1").named("dst"), width, 1);
  EXPECT_EQ(dst, expected(11));
  EXPECT_THAT(tens, testing::Each(10));
}

TEST_F(Untyped, StructsAreMatchedByTheirFieldsNames) {
  const ElementType number = numeric_type(TypeKind::i32);
  const ElementType type{TypeKind::record,
                         12,
                         1,
                         "",
                         {{"step", 0, number}, {"extra", 4, number}, {"tag", 8, numeric_type(TypeKind::i8)}}};
  Ints all{1, 2, 3, 4, 5, 6};
  const Ints by{100, 0, 0};
  Kernel(engine, source, "steps")
      .run({.global = {2}, .local = {1}}, inout(ArrayView{all.data(), type, {2}}, "x"),
           value_from_bytes(std::as_bytes(std::span(by)), type), local_memory(4));
  EXPECT_EQ(all, Ints({101, 2, 3, 104, 5, 6}));
}

TEST_F(Untyped, AJobPlansAgainOnceItsOffsetTableHasChanged) {
  Ints ptr{0, 1, 4};
  Ints sums(2);
  const Launch launch =
      Kernel(engine, source, "ragged")
          .bind({.global = {2}}, in(view_of(ptr, {3}), "x:x+2"), in(src, "ptr[x]:ptr[x+1]"), out(sums, "x"));
  const Job job = launch.job();
  job.run();
  EXPECT_EQ(sums, Ints({0, 6}));
  ptr = {10, 12, 13};
  job.run();
  EXPECT_EQ(sums, Ints({21, 12}));
}

TEST_F(Untyped, BadArgumentsAreRefused) {
  using test::expect_finding;
  const Argument good = in(view_of(src), "y-1:y+1");
  const Argument output = out(view_of(dst), "y");
  const auto refuses = [&](const char* id, const char* mention, const std::vector<Argument>& arguments) {
    expect_finding(id, {mention}, [&] { rows.run(range, arguments); });
  };
  const auto refuses_input = [&](const char* id, const char* mention, const ConstArrayView& view) {
    refuses(id, mention, {in(view, "y-1:y+1"), output, width, 0});
  };
  const ElementType type = numeric_type(TypeKind::i32);
  refuses_input("usage", "null pointer", {nullptr, type, {height, width}});
  refuses_input("wrong-element-type", "0 bytes", {src.data(), {}, {height, width}});
  refuses_input("wrong-element-type", "2 bytes", {src.data(), {TypeKind::i32, 2}, {height, width}});
  refuses_input("wrong-element-type", "4 bytes",
                {src.data(), {TypeKind::record, 4, 1, "", {{"far", 2, type}}}, {1}});
  refuses_input("arg-type-mismatch", "float", {src.data(), numeric_type(TypeKind::f32), {height, width}});
  refuses_input("size-too-large", "no memory", {src.data(), type, {SIZE_MAX, 2}});
  refuses_input("shape-mismatch", "column-major", {src.data(), type, {height, width}, Layout::column_major});
  try {
    rows.run(range, std::vector<Argument>{good, output, value_from_text("many"), 0});
    ADD_FAILURE() << "a word was taken for a number";
  } catch (const Error& error) {
    EXPECT_EQ(error.finding().argument, 2);
  }
  refuses("shape-mismatch", "3200 elements", {good.shaped({7}), output, width, 0});
  refuses("bad-window", "\"row\"", {in(view_of(src), "row"), output, width, 0});
  refuses("arg-out-of-range", "70000", {good, output, width, value_from_text("70000")});
  refuses("arg-type-mismatch", "not a number", {good, output, width, value_from_text("many")});
  refuses("arg-count-mismatch", "\"h\"", {good, output, width, Argument(0).named("h")});
  refuses("arg-count-mismatch", "nothing for \"add\"", {good, output, width});
  refuses("arg-count-mismatch", "given 5", {good, output, width, 0, 0});
  refuses("usage", "more than one", {good, output, width, Argument(0).named("w")});
  const MakeArray too_small = [&](const ConstArrayView&) { return view_of(dst, {3}); };
  refuses("usage", "(50, 64) was asked for", {good, out(too_small, "y"), width, 0});
  refuses("shape-mismatch", "Argument::shaped({D0,D1,...}) for \"dst\"",
          {good, out(too_small, "y+1"), width, 0});
  expect_finding("arg-size-mismatch", {"4 bytes"}, [&] { value_from_bytes({}, type); });
  EXPECT_THAT(dst, testing::Each(-1));
}

TEST_F(Untyped, AVerifiedRunTakesTheOptionsOfAnyJob) {
  const Launch launch = rows.bind(range, in(view_of(src), "y-1:y+1"), out(view_of(dst), "y"), width, 2);
  std::stop_source stop;
  test::expect_finding("stopped", {}, [&] {
    launch.verify(
        {.stop = stop.get_token(), .on_progress = [&](std::size_t, std::size_t) { stop.request_stop(); }});
  });
  std::size_t finished = 0;
  const Report report = launch.verify(
      {.on_progress = [&](std::size_t slices, std::size_t) { finished = slices; }, .trace = true});
  EXPECT_EQ(dst, expected(2));
  const Plan plan = launch.verifying_job().plan();
  EXPECT_EQ(finished, plan.slice_count());
  EXPECT_EQ(std::ranges::count(report.trace, TraceSpan::Lane::kernel, &TraceSpan::lane), plan.step_count());
}

TEST_F(Untyped, AnEnqueuedLaunchHasItsOwnCountAfterATrial) {
  const DeviceArray<int> seen(engine, 1);
  const Launch launch = test::binary_kernel(engine, source, "counted")
                            .bind({.global = {640}, .local = {64}}, seen, value_from_text("count(x)"));
  test::expect_finding("cut-changes-result", {}, [&] { launch.verify(); });
  launch.enqueue().wait();
  EXPECT_EQ(seen.read().at(0), 640);
}

}  // namespace
}  // namespace clfit
