// Run under mpirun by test_ranks.py: every rank must end with the bits of a job done alone.
#include <numeric>

#include "clfit/mpi.hpp"
#include "support/findings.hpp"
#include "support/scenarios.hpp"

namespace clfit::test {
namespace {

void expect_the_bits_of_one_process(MPI_Comm communicator) {
  int rank_count = 0;
  MPI_Comm_size(communicator, &rank_count);
  for (const Scenario& scenario : scenarios()) {
    std::vector<float> output = scenario.first_output();
    const Report report =
        scenario.run(mpi_engine(communicator, {.memory_bytes = scenario.memory_bytes}), output);
    EXPECT_TRUE(output == scenario.plain_output(scenario.memory_bytes)) << scenario.name;
    EXPECT_EQ(std::ssize(report.devices), rank_count);
  }
}

TEST(Ranks, ShareEachKindOfJob) { expect_the_bits_of_one_process(MPI_COMM_WORLD); }

TEST(Ranks, OfAnotherCommunicatorAreLeftAlone) {
  int rank = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm half = MPI_COMM_NULL;
  MPI_Comm_split(MPI_COMM_WORLD, rank % 2, 0, &half);
  if (rank % 2 == 0) expect_the_bits_of_one_process(half);
  MPI_Comm_free(&half);
}

TEST(Ranks, AllThrowWhenOneIsStoppedAndTheEngineGoesOn) {
  int rank = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  const std::stop_source source;
  if (rank == 1) source.request_stop();
  std::vector<float> output(4096);
  EXPECT_THROW(update_in_place(mpi_engine(MPI_COMM_WORLD, {.stop = source.get_token()}), output), Error);

  const Engine engine = mpi_engine(MPI_COMM_WORLD);
  for (int round = 0; round < 3; ++round) {
    write_every_fourth(engine, output);
    EXPECT_EQ(output[4092], 1023);
  }
}

TEST(Ranks, AllThrowWhenOneHasAnotherInputOrValueAndTheEngineGoesOn) {
  int rank = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  const Engine engine = mpi_engine(MPI_COMM_WORLD);
  const std::vector<float> ones(64, 1);
  std::vector<float> own = ones;
  own.back() = rank == 1 ? 2 : 1;
  std::vector<float> output(64);
  std::vector<int> counting(65);
  std::iota(counting.begin(), counting.end(), 0);
  const Kernel scale(engine,
                     "kernel void k(global const float* a, global float* b, float by) { b[get_global_id(0)] "
                     "= by * a[get_global_id(0)]; }");
  const auto expect_refused = [](const char* name, const std::function<void()>& job) {
    expect_finding("ranks-differ", {name, "on rank 1"}, job);
  };
  expect_refused("\"a\"", [&] { scale.run({.global = {64}}, in(own, ids::x), out(output, ids::x), 3); });
  expect_refused("\"by\"",
                 [&] { scale.run({.global = {64}}, in(ones, ids::x), out(output, ids::x), own.back()); });
  expect_refused("B is", [&] { gemm(engine, {ones, {8, 8}}, {own, {8, 8}}, {output, {8, 8}}); });
  expect_refused("values", [&] { spmv(engine, CsrView{64, 64, counting, counting, own}, ones, output); });
  expect_refused("the source", [&] { blur<float>(engine, {own, {8, 8}}, {output, {8, 8}}, {1, 1}); });

  // Neither an output's old contents nor the gap after an input's last row count.
  output = own;
  gemm(engine, {own, {8, 7, Layout::row_major, 8}}, {ones, {7, 8}}, {output, {8, 8}});
  EXPECT_THAT(output, testing::Each(7));
}

TEST(Ranks, ThrowWhenOneGivesUpItsEngineBeforeAJob) {
  int rank = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  for (const int absent_rank : {0, 1}) {
    const Engine engine = mpi_engine(MPI_COMM_WORLD);
    if (rank == absent_rank) continue;
    std::vector<float> output(4096);
    for (int job = 0; job < 2; ++job)
      expect_finding("ranks-differ", {"destroyed"}, [&] { write_every_fourth(engine, output); });
  }
}

}  // namespace
}  // namespace clfit::test

int main(int argc, char** argv) {
  int provided = 0;
  MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &provided);
  testing::InitGoogleTest(&argc, argv);
  const int status = RUN_ALL_TESTS();
  MPI_Finalize();
  return status;
}
