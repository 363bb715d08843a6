// A separable filter in two passes, the first through local memory and the second with a halo of rows.
#include <clfit/clfit.hpp>

#include <algorithm>
#include <iostream>
#include <random>

int main() try {
  constexpr std::size_t width = 640, height = 480, group = 64;
  std::vector<float> image(width * height), halfway(image.size()), result(image.size());
  std::generate(image.begin(), image.end(),
                [random = std::minstd_rand()]() mutable { return static_cast<float>(random() % 256); });

  const clfit::Engine engine({.memory_bytes = 512 << 10});
  clfit::Kernel::from_file(engine, KERNELS "row_filter.cl", "filter_rows")
      .run({.global = {width, height}, .local = {group, 1}}, clfit::in(image), clfit::out(halfway),
           clfit::local_memory((group + 2) * sizeof(float)));
  const clfit::Report report = clfit::Kernel::from_file(engine, KERNELS "row_filter.cl", "filter_columns")
                                   .run({.global = {width, height}}, clfit::in(halfway), clfit::out(result));

  std::cout << width << " x " << height << " in " << report.slices << " slices a pass\n";
  const auto along = [&](std::size_t at) {
    return image[at % width > 0 ? at - 1 : at] + 2 * image[at] + image[at % width < width - 1 ? at + 1 : at];
  };
  for (std::size_t at = width; at < image.size() - width; ++at) {
    if (16 * result[at] != along(at - width) + 2 * along(at) + along(at + width)) return 1;
  }
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
