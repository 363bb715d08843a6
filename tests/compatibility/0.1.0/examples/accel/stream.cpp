// Streams arrays that are larger than an FPGA board's memory through its kernels.
//
//   clfit accel board units.json --memory 64KiB -- accel_stream program.bin
#include <algorithm>
#include <fstream>
#include <iostream>
#include <iterator>
#include <random>
#include <vector>

#include "clfit/clfit.hpp"

namespace {

bool add_with(const clfit::Kernel& kernel, unsigned seed) {
  using clfit::ids::x;
  std::mt19937 random(seed);
  std::vector<int> a(100'000);
  std::vector<int> b(a.size());
  std::vector<int> sums(a.size(), -1);
  for (std::vector<int>* array : {&a, &b}) {
    std::ranges::generate(*array, [&] { return static_cast<int>(random() % 1'000'000); });
  }
  const clfit::Report report =
      kernel.run({.global = {a.size()}}, clfit::in(a, x), clfit::in(b, x), clfit::overwrite(sums, x));

  std::size_t wrong_count = 0;
  for (std::size_t index = 0; index < a.size(); ++index)
    wrong_count += sums[index] != a[index] + b[index] ? 1 : 0;
  std::cout << a.size() << " sums in " << report.slices << " slices; " << wrong_count << " are wrong\n";
  return wrong_count == 0;
}

}  // namespace

int main(int argc, char** argv) try {
  std::ifstream file(argc == 2 ? argv[1] : "", std::ios::binary);
  if (!file) {
    std::cerr << "usage: accel_stream PROGRAM.bin, which clfit accel pack writes\n";
    return 2;
  }
  const std::vector<char> binary(std::istreambuf_iterator<char>(file), {});
  const clfit::Engine engine;
  const auto own = clfit::Kernel::from_binary(engine, std::as_bytes(std::span(binary)), "vector_add");
  return add_with(own, 1) && add_with(clfit::Kernel::built_in(engine, "pocl.add.i32"), 2) ? 0 : 1;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
