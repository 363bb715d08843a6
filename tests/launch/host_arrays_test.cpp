// What may be passed as an array or a number, and for how long it is valid.
#include <gmock/gmock.h>

#include <array>
#include <cstring>
#include <optional>
#include <string>

#include "base/bytes.hpp"
#include "clfit/kernel.hpp"
#include "device/opencl.hpp"
#include "model/index.hpp"
#include "support/findings.hpp"
#include "support/random_floats.hpp"

namespace clfit::test {
namespace {

using Floats = std::vector<float>;

/// Every `stride`th float. Its data() and size() look like those of any array.
struct StridedFloats {
  [[nodiscard]] float* data() const { return first; }
  [[nodiscard]] std::size_t size() const { return count; }
  float& operator[](std::size_t position) const { return first[position * stride]; }

  float* first;
  std::size_t count;
  std::size_t stride;
};

struct PitchedImage {
  [[nodiscard]] float* data() const;
  [[nodiscard]] std::size_t size() const;
  float* operator[](std::size_t row) const;
};

static_assert(!detail::ShowsItsElements<PitchedImage> && !HostArray<std::vector<bool>>);
static_assert(!detail::SelfContained<Floats> && !detail::SelfContained<std::string> &&
              !detail::SelfContained<const std::span<float>> && !detail::SelfContained<float*> &&
              !detail::SelfContained<float* [2]>);
static_assert(!std::is_constructible_v<Strips<const float>, std::vector<Floats>> &&
              !std::is_constructible_v<Strips<const float>, const std::vector<Floats>>);

/// Doubles 48 floats. `input` declares the parameter `a`, which is read as floats whatever its type.
Kernel doubler_of(const Engine& engine, const std::string& input) {
  return {
      engine,
      "typedef struct { float x, y, z, w; } Point; kernel void k(global const " + input +
          "* a, global float* b) { b[get_global_id(0)] = 2 * ((global const float*)a)[get_global_id(0)]; }"};
}

template <class Element>
std::vector<Element> grouped_as(const Floats& numbers) {
  std::vector<Element> elements(numbers.size() * sizeof(float) / sizeof(Element));
  std::memcpy(static_cast<void*>(elements.data()), numbers.data(), elements.size() * sizeof(Element));
  return elements;
}

struct Point {
  float x, y, z, w;
};

TEST(HostArrays, AnyGroupingOfTheParametersNumbersIsAccepted) {
  const Engine engine({.transfer = Transfer::copy});
  const Floats numbers = random_whole_floats(48);
  float rows[6][8];
  std::memcpy(rows, numbers.data(), sizeof rows);
  const auto expect_doubled = [&](const std::string& input, const auto& array) {
    Floats result(48, -1);
    doubler_of(engine, input).run({.global = {48}}, in(array), overwrite(result, ids::x));
    EXPECT_EQ(result, times(numbers, 2)) << input;
  };
  for (const std::string input : {"float", "float4"}) {
    expect_doubled(input, rows);
    expect_doubled(input, grouped_as<std::array<float, 4>>(numbers));
    expect_doubled(input, grouped_as<std::complex<float>>(numbers));
    expect_doubled(input, grouped_as<cl_float4>(numbers));
    expect_doubled(input, grouped_as<Point>(numbers));
  }
  expect_doubled("Point", grouped_as<std::array<float, 4>>(numbers));
  expect_doubled("float", StridedFloats{&rows[0][0], 48, 1});
}

TEST(HostArrays, AnArrayOfRowsHasTheirAxis) {
  const Kernel kernel(Engine({.max_alloc_bytes = 1_KiB, .transfer = Transfer::copy}), R"(
    kernel void k(global float* a) { a[get_global_id(1) * 50 + get_global_id(0)] *= 2; })");
  const Floats numbers = random_whole_floats(2000);
  auto rows = grouped_as<std::array<float, 50>>(numbers);
  EXPECT_GT(kernel.run({.global = {50, 40}}, inout(rows, ids::y, ids::x)).slices, 7);
  EXPECT_EQ(rows, (grouped_as<std::array<float, 50>>(times(numbers, 2))));
  kernel.run({.global = {50, 40}}, inout(rows, ids::y, ids::x).shaped({40, 50}));
  kernel.run({.global = {50, 40}}, inout(rows, 50 * ids::y + ids::x).shaped({2000}));
  EXPECT_EQ(rows, (grouped_as<std::array<float, 50>>(times(numbers, 8))));
}

TEST(HostArrays, OtherElementsAndGapsAreRefused) {
  const Engine engine;
  Floats result(48, -1);
  const auto expect_refused = [&](const std::string& id, const std::string& mention, const std::string& input,
                                  const auto& array) {
    expect_finding(id, {mention},
                   [&] { doubler_of(engine, input).run({.global = {48}}, in(array), out(result, ids::x)); });
  };
  struct Mixed {
    float weight;
    int id;
  };
  struct Triple {
    float x, y, z;
  };
  enum class Colour { red };
  const double wide[6][8]{};
  Floats numbers(96);
  expect_refused("arg-type-mismatch", "double", "float", wide);
  expect_refused("arg-type-mismatch", "int", "float", std::vector<std::array<int, 2>>(24));
  expect_refused("arg-type-mismatch", "int", "float", std::vector<Colour>(48));
  expect_refused("arg-type-mismatch", "char", "float", std::string(192, ' '));
  expect_refused("arg-type-mismatch", "pointer", "float", std::vector<std::array<float*, 2>>(24));
  expect_refused("layout-mismatch", "from byte 4", "float", std::vector<Mixed>(24));
  expect_refused("layout-mismatch", "cannot be seen", "float", std::vector<long double>(12));
  expect_refused("layout-mismatch", "cannot be seen", "float", std::vector<std::optional<float>>(24));
  expect_refused("layout-mismatch", "cl_float3", "float3", std::vector<std::array<float, 3>>(16));
  expect_refused("layout-mismatch", "cl_float3", "float3", std::vector<Triple>(16));
  expect_refused("layout-mismatch", "from byte 0", "Point", std::vector<std::array<int, 4>>(12));
  expect_refused("shape-mismatch", "not contiguous", "float", StridedFloats{numbers.data(), 48, 2});
  EXPECT_THAT(result, testing::Each(-1));
}

TEST(HostArrays, ALaunchKeepsItsTemporariesItsDeviceArraysAndItsEngine) {
  const Floats numbers = random_whole_floats(48);
  Floats result(48);
  for (const bool is_on_device : {false, true}) {
    std::optional<Launch> launch;
    {
      const Engine engine;
      const Argument input = is_on_device ? Argument(DeviceArray(engine, numbers)) : in(Floats(numbers));
      const DeviceArray same_size(engine, Floats(48, -1));
      launch =
          doubler_of(engine, "float").bind({.global = {48}}, input, overwrite(std::span(result), ids::x));
    }
    const Floats same_size(48, -1);
    std::ranges::fill(result, -1);
    launch->run();
    EXPECT_EQ(result, times(numbers, 2));
  }
}

TEST(HostArrays, StripsAndOffsetTablesKeepTheirTemporaries) {
  const Floats numbers = random_whole_floats(100);
  Strips<const float> strips;
  strips.add(Floats(numbers));
  const Index position = entry(std::vector<int>{5, 7}, ids::x);
  const Floats same_size(100, -1);
  const std::vector<int> same_table_size{0, 0};
  const auto* strip = reinterpret_cast<const float*>(detail::Internals::state_of(strips).at(0).host);
  EXPECT_EQ(Floats(strip, strip + 100), numbers);
  EXPECT_EQ(reinterpret_cast<const int*>(terms_of(position).at(0).table.data)[1], 7);
}

TEST(Numbers, OneThatItsParameterCannotHoldIsRefused) {
  const Kernel kernel(Engine(),
                      "kernel void k(global long* a, long whole, float real) { *a = whole + (real > 0); }");
  std::array<std::int64_t, 1> result{};
  const auto run = [&](auto whole, auto real) { kernel.run({.global = {1}}, out(result), whole, real); };
  run(std::uint64_t{9'007'199'254'740'993}, 1e-30);
  EXPECT_EQ(result[0], 9'007'199'254'740'994);
  expect_finding("arg-out-of-range", {"\"real\"", "1e-50"}, [&] { run(0, 1e-50); });
  EXPECT_NO_THROW(run(0, std::int64_t{3} << 40U));
  expect_finding("arg-out-of-range", {"\"real\"", "16777217"}, [&] { run(0, 16'777'217); });
  expect_finding("arg-out-of-range", {"\"real\""}, [&] { run(0, UINT64_MAX); });
  expect_finding("arg-out-of-range", {"\"real\"", "1e+50"}, [&] { run(0, -1e50); });
  expect_finding("arg-out-of-range", {"\"whole\""}, [&] { run(std::uint64_t{1} << 63U, 0); });
  expect_finding("arg-out-of-range", {"\"whole\""}, [&] { run(0x1p63, 0); });
  expect_finding("arg-out-of-range", {"\"whole\""}, [&] { run(0.5, 0); });
  expect_finding("layout-mismatch", {"\"whole\""}, [&] { run(std::optional<int>(1), 0); });
  expect_finding("bad-window", {"64 bits"}, [] { between(0, SIZE_MAX); });
}

}  // namespace
}  // namespace clfit::test
