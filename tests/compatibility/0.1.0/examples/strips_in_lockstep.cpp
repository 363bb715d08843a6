// A single-work-item binary with 512 channels has no range to cut, so each launch gets a piece of every
// strip. Try: POCL_MEMORY_LIMIT=1 strips_in_lockstep 2400
#include <clfit/clfit.hpp>

#include <iostream>

#include "program_binary.hpp"
#include "random_strips.hpp"

int main(int argc, char** argv) try {
  const RandomStrips data(argc, argv);
  std::vector<std::uint64_t> sums(data.strips.size());

  const clfit::Engine engine;
  const auto kernel =
      clfit::Kernel::from_binary(engine, program_binary(engine, KERNELS "strips.cl"), "sum_channels");
  const clfit::Report report = kernel.run(
      {.global = {1}}, clfit::in(clfit::Strips(data.strips), clfit::Lockstep{.record_elements = 4}),
      clfit::out(sums), static_cast<int>(sums.size()));

  std::cout << sums.size() << " strips of " << (data.total_bytes >> 20U) << " MiB in " << report.slices
            << " launches, under an allocation limit of " << (engine.device().limits.max_alloc_bytes >> 20U)
            << " MiB\n";
  return sums == data.sums ? 0 : 1;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
