#include <clfit/clfit.hpp>

#include <iostream>
#include <vector>

int main() try {
  using namespace clfit::ids;
  const clfit::Engine engine({.memory_bytes = 1 << 20});
  const clfit::Kernel scale(engine, "kernel void scale(global float* a, float by) { a[get_global_id(0)] *= by; }");
  std::vector<float> a(1'000'000, 2);
  const clfit::Report report = scale.run({.global = {a.size()}}, clfit::inout(a, x), 1.5);
  std::cout << a.back() << " in " << report.slices << " slices\n";
  return 0;
} catch (const clfit::Error& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
