// An array of structs, checked field by field against the kernel's, and a writable 8 KiB copy of another
// struct for each work-item. Try a million of them: structs 1000000
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl_platform.h>
#include <clfit/clfit.hpp>

#include <algorithm>
#include <cstdlib>
#include <iostream>

struct Particle {
  cl_float3 position;  // Make this float[3] to see what a mismatch looks like.
  float mass;
  std::uint8_t steps;
};
CLFIT_STRUCT(Particle, position, mass, steps);

struct Workspace {
  float wind;
  std::array<float, 2047> history;
};
CLFIT_STRUCT(Workspace, wind, history);

int main(int argc, char** argv) try {
  std::vector<Particle> particles(argc > 1 ? std::strtoull(argv[1], nullptr, 10) : 10'000);
  for (std::size_t index = 0; index < particles.size(); ++index) {
    particles[index] = {{{0, 0, 1}}, static_cast<float>(index % 7), static_cast<std::uint8_t>(index % 10)};
  }

  const clfit::Engine engine({.memory_bytes = 16 << 20});
  const auto drift = clfit::Kernel::from_file(engine, KERNELS "particles.cl");
  const clfit::Report report = drift.run({.global = {particles.size()}}, clfit::inout(particles),
                                         clfit::replicate(Workspace{.wind = 0.5}));

  std::cout << particles.size() << " particles in " << report.slices << " slices\n";
  const auto has_moved = [](const Particle& particle) {
    return particle.position.s[2] == 1 + 0.5 * particle.mass * particle.steps;
  };
  return std::all_of(particles.begin(), particles.end(), has_moved) ? 0 : 1;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
