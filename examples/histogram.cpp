// An output that any work-item may write stays on the device while the input streams past it.
#include <clfit/clfit.hpp>

#include <iostream>
#include <random>

int main() try {
  std::vector<std::uint8_t> bytes(1'000'003);
  std::vector<std::uint32_t> counts(256), expected(256);
  std::minstd_rand random;
  for (std::uint8_t& byte : bytes) ++expected[byte = random() % 251];

  const clfit::Engine engine({.memory_bytes = 256 << 10});
  const auto count_bytes = clfit::Kernel::from_file(engine, KERNELS "histogram.cl");
  const clfit::Report report =
      count_bytes.run({.global = {bytes.size()}}, clfit::in(bytes), clfit::out(counts));

  std::cout << bytes.size() << " bytes counted in " << report.slices << " slices\n";
  return counts == expected ? 0 : 1;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
