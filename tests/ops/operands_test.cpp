// The operands of the built-in operations: their overlaps, their engine and their lifetime.
#include <gmock/gmock.h>

#include <numeric>
#include <random>
#include <set>

#include "clfit/clfit.hpp"
#include "exec/operands.hpp"
#include "support/buffers.hpp"
#include "support/findings.hpp"
#include "support/random_floats.hpp"

namespace clfit::test {
namespace {

constexpr std::size_t operand_side = 64;
constexpr std::size_t operand_size = operand_side * operand_side;

std::vector<int> first_integers(std::size_t count) {
  std::vector<int> integers(count);
  std::iota(integers.begin(), integers.end(), 0);
  return integers;
}

TEST(Operands, OverlapExactlyIfTheyShareAByte) {
  const Engine engine;
  const std::array<char, 256> memory{};
  std::minstd_rand random(5);
  for (int trial = 0; trial < 3000; ++trial) {
    std::array<exec::Operand, 3> operands;
    std::array<std::set<std::uint64_t>, 3> bytes;
    bool overlaps = false;
    for (std::size_t at = 0; at < operands.size(); ++at) {
      const Region region = Region{random() % 60, random() % 4}.repeated(random() % 6, 4 + random() % 4);
      operands.at(at) = {"an operand", memory.data(), nullptr, region, random() % 2 == 0};
      for_each_row(region, false, [&](std::uint64_t first, std::uint64_t) {
        for (std::uint64_t byte = first; byte < first + region.row_bytes; ++byte) {
          bytes.at(at).insert(byte);
          for (std::size_t other = 0; other < at; ++other)
            overlaps |= bytes.at(other).contains(byte) &&
                        (operands.at(at).is_written || operands.at(other).is_written);
        }
      });
    }
    bool is_found = false;
    exec::check_operands(engine, operands, [&](std::size_t, std::size_t) { return is_found = true; });
    ASSERT_EQ(is_found, overlaps) << trial;
  }
}

TEST(Operands, EveryOperationRefusesAnOverlapAndAnotherEnginesArray) {
  const Engine engine;
  const std::vector<int> integers = first_integers(operand_size + 1);
  const std::vector<float> ones(operand_size, 1);
  std::vector<float> host = random_whole_floats(2 * operand_size);
  const std::vector<float> before = host;
  const DeviceArray whole(engine, host);
  const auto expect_refused = [&](const std::string& id, const auto& input, auto&& output) {
    const DenseShape square{operand_side, operand_side};
    const ImageShape image{operand_side, operand_side};
    const CsrView identity{operand_size, operand_size, integers, integers, ones};
    expect_finding(id, {"C"}, [&] { gemm(engine, {ones, square}, {input, square}, {output, square}); });
    expect_finding(id, {"y"}, [&] {
      spmv(engine, identity, {input, {operand_size}}, {output, {operand_size}});
    });
    expect_finding(id, {"the target"}, [&] {
      blur(engine, ImageView(input, image), ImageView(output, image), {1, 1});
    });
  };
  expect_refused("aliased-arrays", whole, sub_buffer(engine, whole, 1024, operand_size));
  expect_refused("aliased-arrays", sub_buffer(engine, whole, 2048, operand_size),
                 sub_buffer(engine, whole, 1024, operand_size));
  expect_refused("aliased-arrays", buffer_over(engine, std::span(host)), host);
  expect_refused("usage", whole, DeviceArray(Engine(), host));
  EXPECT_EQ(whole.read(), before);
  EXPECT_EQ(host, before);
}

TEST(Operands, YMayLieBesideXAndTheMatrixButNotInThem) {
  const Engine engine;
  std::vector<int> offsets = first_integers(operand_size + 1);
  std::vector<int> columns = offsets;
  std::vector<float> values(2 * operand_size, 2);
  const std::vector<float> x = random_whole_floats(operand_size);
  const SparseMatrix matrix(engine, CsrView{operand_size, operand_size, offsets, columns, values});
  const auto within = [](auto& array) {
    return std::span(reinterpret_cast<float*>(&array[1]), operand_size);
  };
  expect_finding("aliased-arrays", {"values", "y"}, [&] { matrix.multiply(x, within(values)); });
  expect_finding("aliased-arrays", {"row offsets"}, [&] { matrix.multiply(x, within(offsets)); });
  expect_finding("aliased-arrays", {"column indices"}, [&] { matrix.multiply(x, within(columns)); });

  const DeviceArray<float> both(engine, 2 * operand_size);
  both.write(x);
  const auto y = sub_buffer(engine, both, operand_size, operand_size);
  matrix.multiply(sub_buffer(engine, both, 0, operand_size), y);
  EXPECT_EQ(y.read(), times(x, 2));
  const std::span unused = std::span(values).last(operand_size);
  matrix.multiply(x, unused);
  EXPECT_THAT(unused, testing::ElementsAreArray(times(x, 2)));
}

TEST(Operands, ViewsKeepTemporaries) {
  const Engine engine;
  const std::vector<float> numbers = random_whole_floats(operand_size);
  const SparseMatrix<float> matrix(
      engine, {operand_size, operand_size, first_integers(operand_size + 1), first_integers(operand_size),
               std::vector<float>(operand_size, 3)});
  const DenseView<const float> on_host = times(numbers, 2);
  const DenseView<const float> on_device = DeviceArray(engine, times(numbers, 2));
  const std::vector<std::vector<float>> same_size(4, std::vector<float>(operand_size, -1));
  const DeviceArray same_size_on_device(engine, same_size[0]);
  std::vector<float> y(operand_size);
  const DenseView<float> y_view = y;
  for (const DenseView<const float>& x : {on_host, on_device}) {
    std::ranges::fill(y, -1);
    matrix.multiply(x, y_view);
    EXPECT_EQ(y, times(numbers, 6));
  }
}

}  // namespace
}  // namespace clfit::test
