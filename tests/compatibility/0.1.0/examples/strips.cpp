// Hundreds of arrays reach a kernel as two arguments, some strips in each launch.
// Try: POCL_MEMORY_LIMIT=1 strips 2400
#include <clfit/clfit.hpp>

#include <iostream>

#include "random_strips.hpp"

int main(int argc, char** argv) try {
  using namespace clfit::ids;
  const RandomStrips data(argc, argv);
  std::vector<std::uint64_t> sums(data.strips.size());

  const clfit::Engine engine;
  const auto kernel = clfit::Kernel::from_file(engine, KERNELS "strips.cl", "sum_strips");
  const clfit::Report report =
      kernel.run({.global = {sums.size()}}, clfit::in(clfit::Strips(data.strips), x), clfit::out(sums, x));

  std::cout << sums.size() << " strips of " << (data.total_bytes >> 20U) << " MiB in " << report.slices
            << " slices, under an allocation limit of " << (engine.device().limits.max_alloc_bytes >> 20U)
            << " MiB\n";
  return sums == data.sums ? 0 : 1;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
