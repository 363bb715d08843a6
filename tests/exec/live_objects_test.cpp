// What an engine keeps follows the objects that are alive.
#include <map>
#include <numeric>

#include "base/bytes.hpp"
#include "exec/engine_state.hpp"
#include "two_cpus.hpp"

namespace clfit::test {
namespace {

TEST(LiveObjects, KeptWindowsGoWithTheirMatricesOrWhenRoomIsNeeded) {
  constexpr std::size_t rows = 100;
  const Engine engine({.device = "cpu", .memory_bytes = 64_KiB, .transfer = Transfer::copy});
  std::vector<int> counting(rows + 1);
  std::iota(counting.begin(), counting.end(), 0);
  const std::vector<int> columns(counting.begin(), counting.end() - 1);
  const std::vector<float> twos(rows, 2);
  std::vector<float> y(rows);
  std::vector<SparseMatrix<float>> matrices;
  while (matrices.size() < 200) {
    y.assign(rows, -1);
    matrices.emplace_back(engine, CsrView{rows, rows, counting, columns, twos}).multiply(twos, y);
    ASSERT_THAT(y, testing::Each(4));
  }
  EXPECT_EQ(matrices[0].multiply(twos, y).uploaded_bytes, sizeof(float) * rows);
  EXPECT_GT(matrices[100].multiply(twos, y).uploaded_bytes, sizeof(float) * rows);
  matrices.clear();
  device_state(engine).memory.trim_idle(0);
  EXPECT_EQ(device_state(engine).memory.live_bytes(), 0U);
}

TEST(LiveObjects, NoProgramCollectsThousandsOfKernels) {
  const Engine engine({.device = "cpu"});
  std::map<cl_program, int> kernel_counts;
  std::vector<device::KernelHandle> kernels;
  while (kernels.size() < 1500) {
    const device::ProgramHandle program = device_state(engine).programs.from_source("kernel void k() {}", "");
    kernels.push_back(device::make_kernel(program, "k"));
    ++kernel_counts[program()];
  }
  EXPECT_THAT(kernel_counts, testing::Each(testing::Pair(testing::_, testing::Le(512))));
  EXPECT_LE(kernel_counts.size(), 4U);
}

}  // namespace
}  // namespace clfit::test
