// A time-stepping loop on arrays that stay on the device: two launches are bound once and enqueued in turn.
#include <clfit/clfit.hpp>

#include <cmath>
#include <iostream>
#include <numbers>

int main() try {
  constexpr std::size_t points = 101, steps = 2000;
  constexpr double angle = std::numbers::pi / (points - 1);
  std::vector<float> rod(points);
  for (std::size_t x = 0; x < points; ++x)
    rod[x] = static_cast<float>(std::sin(angle * static_cast<double>(x)));

  const clfit::Engine engine;
  const clfit::DeviceArray even(engine, rod), odd(engine, rod);
  const auto diffuse = clfit::Kernel::from_file(engine, KERNELS "heat.cl");
  const clfit::Range inside{.global = {points - 2}, .offset = {1}};
  const std::array launches{diffuse.bind(inside, even, odd), diffuse.bind(inside, odd, even)};
  for (std::size_t step = 0; step < steps; ++step) launches.at(step % 2).enqueue();

  // A sine keeps its shape, and shrinks by the same factor in every step.
  const double middle = even.read()[points / 2], expected = std::pow((1 + std::cos(angle)) / 2, steps);
  std::cout << "after " << steps << " steps the middle is at " << middle << ", and should be at " << expected
            << '\n';
  return std::abs(middle - expected) < 1e-4 ? 0 : 1;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
