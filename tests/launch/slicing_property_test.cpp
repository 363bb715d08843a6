// Generated kernels, windows and limits. The judge is the unpatched kernel, launched whole by plain OpenCL
// calls.
#include <gmock/gmock.h>

#include <random>

#include "clfit/kernel.hpp"
#include "exec/engine_state.hpp"
#include "support/cut_again.hpp"
#include "support/effort.hpp"
#include "support/plan_promises.hpp"
#include "support/random_launch.hpp"

namespace clfit {
namespace {

using Words = std::vector<std::uint32_t>;

/// Runs the launch on `arrays`, which are in the order of the parameters.
void run_unsliced(const Engine& engine, const test::RandomLaunch& launch, std::vector<Words>& arrays) {
  const device::Device& opened = device_state(engine).device;
  const device::KernelHandle kernel =
      device::make_kernel(device_state(engine).programs.from_source(launch.source(), ""), "k");
  std::vector<device::BufferHandle> buffers;
  cl_uint index = 0;
  for (Words& array : arrays) {
    buffers.emplace_back(
        clCreateBuffer(opened.context(), CL_MEM_COPY_HOST_PTR, 4 * array.size(), array.data(), nullptr));
    RC_ASSERT(clSetKernelArg(kernel(), index++, sizeof(cl_mem), &buffers.back()()) == CL_SUCCESS);
  }
  for (const std::int64_t items : launch.global) {
    const auto length = static_cast<cl_int>(items);
    RC_ASSERT(clSetKernelArg(kernel(), index++, sizeof length, &length) == CL_SUCCESS);
  }
  const Range range = launch.range();
  RC_ASSERT(clEnqueueNDRangeKernel(engine.queue(), kernel(), launch.dimensions, range.offset.data(),
                                   range.global.data(), launch.uses_groups ? range.local.data() : nullptr, 0,
                                   nullptr, nullptr) == CL_SUCCESS);
  for (std::size_t array = arrays.size() - 2; array < arrays.size(); ++array) {
    RC_ASSERT(clEnqueueReadBuffer(engine.queue(), buffers[array](), CL_TRUE, 0, 4 * arrays[array].size(),
                                  arrays[array].data(), 0, nullptr, nullptr) == CL_SUCCESS);
  }
}

std::vector<Argument> arguments_for(const test::RandomLaunch& launch, std::vector<Words>& arrays,
                                    bool updates) {
  std::vector<Argument> arguments{in(launch.table, launch.table_window()).shaped({launch.table.size()})};
  for (const test::RandomArray& input : launch.inputs)
    arguments.push_back(in(arrays[arguments.size()], launch.window(input)).shaped(input.shape()));
  Words& output = arrays[arguments.size()];
  const std::vector<Subscript> window = launch.window(launch.output);
  arguments.push_back((updates ? inout(output, window) : out(output, window)).shaped(launch.output.shape()));
  arguments.push_back(inout(arrays.back()));
  for (std::size_t d = 0; d < 3; ++d)
    arguments.push_back(launch.rebased && d < launch.dimensions ? count(Id{d})
                                                                : Argument(launch.global.at(d)));
  return arguments;
}

TEST(Slicing, GivesTheBitsOfTheUnslicedKernel) {
  const Engine judge;
  // A compilation takes PoCL a second, and a simulator a hundredth of that.
  const char* asked = std::getenv("CLFIT_TEST_KERNELS");
  const int kernel_count = asked != nullptr       ? static_cast<int>(std::strtol(asked, nullptr, 10))
                           : test::is_simulated() ? 30
                                                  : 5;
  int cut_count = 0;
  test::check_property(kernel_count, [&] {
    const test::RandomLaunch launch(test::is_simulated() ? 300 : 3000);
    RC_LOG() << launch.source();
    std::minstd_rand random(test::draw(1, 1000));
    std::vector<Words> start{launch.table};
    for (const test::RandomArray& input : launch.inputs) start.emplace_back(input.size());
    start.emplace_back(launch.output.size());
    start.emplace_back(16);
    for (Words& array : std::span(start).subspan(1))
      std::generate(array.begin(), array.end(), std::ref(random));
    const bool updates = test::draw(0, 1) == 0;
    std::vector<Words> expected = start;
    if (!updates) expected[expected.size() - 2].assign(launch.output.size(), 0);
    run_unsliced(judge, launch, expected);

    for (const bool verifies : {false, true}) {
      std::vector<Words> arrays = start;
      const auto limit_bytes = test::draw<std::uint64_t>(1, 4 * launch.output.size());
      EngineOptions options{.memory_bytes = test::draw(2, 8) * limit_bytes,
                            .max_alloc_bytes = limit_bytes,
                            .transfer = test::draw(0, 1) == 0 ? Transfer::copy : Transfer::automatic};
      std::size_t step_count = 0;
      const auto run = [&] {
        const Engine engine(judge.queue(), options);
        // Oclgrind cannot be called from several threads.
        if (!test::is_simulated() && test::draw(0, 1) == 0)
          device_state(engine).staging = {.bytes_until_worthwhile = 0};
        const Kernel kernel(engine, launch.source(), "k", {.rebase = launch.rebased});
        const Launch bound = kernel.bind(launch.range(), arguments_for(launch, arrays, updates));
        step_count = (verifies ? bound.verifying_job().plan() : bound.plan()).step_count();
        return verifies ? bound.verify() : bound.run();
      };
      std::optional<Report> report;
      // Verification needs more room than binding does, so there may be two refusals.
      for (int refusals = 0; !report; ++refusals) {
        try {
          report = run();
        } catch (const Error& error) {
          RC_LOG() << error.what() << '\n';
          RC_ASSERT(refusals < (verifies ? 2 : 1));
          const plan::Budget enough = test::recommended_budget(error, {});
          options.memory_bytes = std::max(options.memory_bytes, enough.memory_bytes);
          options.max_alloc_bytes = std::max(options.max_alloc_bytes, enough.max_alloc_bytes);
        }
      }
      std::erase_if(report->warnings,
                    [](const Finding& warning) { return warning.id == FindingId::thrashing; });
      RC_ASSERT(report->warnings.empty() && report->peak_device_bytes <= options.memory_bytes);
      if (arrays != expected) RC_FAIL(verifies ? "the verified run differs" : "the sliced run differs");
      cut_count += step_count > 1 ? 1 : 0;
      if (verifies) continue;
      const std::size_t output = start.size() - 2;
      test::assert_same_bits_when_cut_again(judge, options, expected[output], [&](const Engine& other) {
        arrays = start;
        const Kernel kernel(other, launch.source(), "k", {.rebase = launch.rebased});
        kernel.bind(launch.range(), arguments_for(launch, arrays, updates)).run();
        RC_ASSERT(arrays.back() == expected.back());
        return arrays[output];
      });
    }
  });
  EXPECT_GT(cut_count, kernel_count);
}

}  // namespace
}  // namespace clfit
