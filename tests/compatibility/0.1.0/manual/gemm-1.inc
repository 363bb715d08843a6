#include <clfit/gemm.hpp>

clfit::Engine engine;  // or clfit::Engine engine(your_queue);
std::vector<float> a(m * k, 1), b(n * k, 1), c(m * n);
clfit::Report report = clfit::gemm(engine, {a, {m, k}}, {b, {n, k}}, {c, {m, n}}, {.transpose_b = true});
