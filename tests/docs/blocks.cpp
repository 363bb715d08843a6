// Gives each C++ block of the manual its variables, and checks what it computes. test_code.py writes the nth
// block of a page to PAGE-n.inc.
//
//   blocks                   runs them, in a folder that holds the manual's kernels
//   blocks binary FILE.cl    prints a program binary
//   blocks app               makes the mistake that the manual shows clfit check finding
#include <algorithm>
#include <cmath>
#include <cstdint>
#include <iostream>
#include <stdexcept>
#include <string>
#include <vector>

#include "examples/program_binary.hpp"

namespace {

void expect(bool holds, const char* function = __builtin_FUNCTION()) {
  if (!holds) throw std::runtime_error(std::string("a wrong result in ") + function);
}

bool all_near(const std::vector<float>& values, float expected) {
  return std::ranges::all_of(values, [&](float value) { return std::abs(value - expected) < 1e-4F; });
}

namespace first_program {
#include "api-1.inc"
}

#include "windows-3.inc"

void smoothing() {
  const std::size_t width = 2000, height = 600;
  std::ifstream file("smooth.cl");
  const std::string source(std::istreambuf_iterator<char>(file), {});
  const std::vector<float> src(width * height, 5);
  {
    std::vector<float> dst(src.size());
#include "README-1.inc"
    expect(dst == src);
  }
  std::vector<float> dst(src.size());
#include "windows-1.inc"
  expect(dst == src && report.slices == 1);
}

void files() {
  std::ofstream("a.csv") << "1.5,0\n0,-2\n3,4\n";
#include "files-1.inc"
  expect(table.shape == std::vector<std::size_t>{3, 2} && values[3] == -2 &&
         matrix.values.element_count() == 4);
  expect(static_cast<const double*>(clfit::read_array("a.npy").data)[5] == 4);
}

void untyped(const clfit::Engine& engine) {
  const std::vector<float> fives(std::size_t{3000} * 2000, 5);
  clfit::write_array("in.npy", {fives.data(), clfit::numeric_type(clfit::TypeKind::f32), {3000, 2000}});
#include "windows-2.inc"
  const clfit::FileArray result = clfit::read_array("out.npy");
  expect(result.shape == input.shape &&
         std::equal(fives.begin(), fives.end(), static_cast<const float*>(result.data)));
}

void matrix_strips(const clfit::Engine& engine) {
  const auto kernel = clfit::Kernel::from_file(engine, "spmv_channels.cl");
  const clfit::CsrView matrix{2, 2, std::vector{0, 2, 3}, std::vector{0, 1, 1}, std::vector<float>{1, 2, 3}};
  const std::vector<float> x{1, 10};
  std::vector<float> y(2);
#include "strips-1.inc"
  expect(y == std::vector<float>{21, 30});
}

void strips(const clfit::Engine& engine) {
  const std::vector<std::vector<float>> arrays{{1, 2}, {}, {3, 4, 5}};
  std::vector<float> sums(arrays.size());
#include "strips-2.inc"
  expect(sums == std::vector<float>{3, 0, 12});
}

void structs(const clfit::Engine& engine) {
  const clfit::Kernel count(engine, R"(
    typedef struct { char tag; int count; } Tally;
    kernel void k(global Tally* tallies) { tallies[get_global_id(0)].count += tallies[get_global_id(0)].tag; })");
  std::vector<Tally> tallies(9, {2, 40});
  count.run({.global = {tallies.size()}}, clfit::inout(tallies));
  expect(tallies.back().count == 42);
}

void sparse(const clfit::Engine& engine) {
  const std::size_t rows = 2, columns = 3;
  const std::vector<int> row_offsets{0, 2, 3}, column_indices{0, 2, 1};
  const std::vector<float> values{1, 2, 3}, x(columns, 1), xs(columns * 8, 2);
  std::vector<float> y(rows), ys(rows * 8);
#include "sparse-1.inc"
  expect(all_near(y, 9) && all_near(ys, 6));
  {
#include "sparse-3.inc"
    matrix.multiply(x, y);
    expect(all_near(y, 3) && result.seconds >= 0);
  }
}

void products_of_files(const clfit::Engine& engine) {
  const std::vector<float> twos(4, 2);
  for (const char* path : {"a.npy", "b.npy"})
    clfit::write_array(path, {twos.data(), clfit::numeric_type(clfit::TypeKind::f32), {2, 2}});
  std::ofstream("A.mtx") << "%%MatrixMarket matrix coordinate real general\n1 2 2\n1 1 3\n1 2 4\n";
  {
#include "gemm-2.inc"
    expect(static_cast<const float*>(clfit::read_array("c.npy").data)[3] == 8);
  }
#include "sparse-2.inc"
  expect(*static_cast<const double*>(clfit::read_array("y.npy").data) == 7);
}

void tuning(const clfit::Engine& engine) {
#include "gemm-3.inc"
  expect(!in_use.empty());
}

void dense() {
  const std::size_t m = 2, n = 3, k = 4;
#include "gemm-1.inc"
  expect(all_near(c, 4) && report.slices == 1);
}

void blurring() {
  const std::vector<std::uint8_t> pixels(std::size_t{2160} * 3840 * 3, 7);
  std::vector<std::uint8_t> result(pixels.size(), 1);
#include "blur-1.inc"
  // The last filter takes a derivative.
  expect(result == std::vector<std::uint8_t>(result.size(), 0));
}

void jobs() {
  const std::vector<float> twos(std::size_t{400} * 400, 2);
  for (const char* name : {"A.npy", "B.npy"})
    clfit::write_array(name, {twos.data(), clfit::numeric_type(clfit::TypeKind::f32), {400, 400}});
#include "jobs-1.inc"
  const clfit::FileArray product = clfit::read_array("C.npy");
  const auto* const values = static_cast<const float*>(product.data);
  expect(all_near({values, values + twos.size()}, 1600) && plan.step_count() > 1 && !report.trace.empty() &&
         json.find("kernel_seconds") != std::string::npos);
}

void checking() {
  const std::filesystem::path prefix = std::getenv("CLFIT_BUILD_DIR");
  const std::vector<std::string> command{std::filesystem::read_symlink("/proc/self/exe"), "app"};
#include "check-1.inc"
  expect(!is_clean && result.findings.at(0).finding.id == clfit::FindingId::work_dim_mismatch);
}

void listing_devices() {
#include "devices-1.inc"
  expect(clfit::read_profile("profile.json").at(0).name == found.at(0).name);
}

void image_files(const clfit::Engine& engine) {
#include "blur-2.inc"
  const clfit::FileImage soft = clfit::read_image("soft.tif");
  expect(soft.shape == array.shape && std::ranges::count(grey, 7) == 480 * 640 &&
         std::equal(grey.begin(), grey.end(), static_cast<const std::uint8_t*>(soft.data)));
}

void launch_in_one_dimension(const clfit::Engine& engine) {
  const char* text = "kernel void mat_mul(global int* c) { c[get_global_id(1) * 8 + get_global_id(0)] = 1; }";
  const clfit::DeviceArray<int> c(engine, 64);
  cl_mem buffer = c.handle();
  cl_context context = nullptr;
  clGetCommandQueueInfo(engine.queue(), CL_QUEUE_CONTEXT, sizeof(cl_context), &context, nullptr);
  cl_program program = clCreateProgramWithSource(context, 1, &text, nullptr, nullptr);
  clBuildProgram(program, 0, nullptr, "", nullptr, nullptr);
  cl_kernel kernel = clCreateKernel(program, "mat_mul", nullptr);
  clSetKernelArg(kernel, 0, sizeof(cl_mem), &buffer);
  const std::size_t global = 8;
  clEnqueueNDRangeKernel(engine.queue(), kernel, 1, nullptr, &global, nullptr, 0, nullptr, nullptr);
  clFinish(engine.queue());
  clReleaseKernel(kernel);
  clReleaseProgram(program);
}

}  // namespace

int main(int argc, char** argv) try {
  const std::vector<std::string> words(argv + 1, argv + argc);
  const clfit::Engine engine;
  if (words.empty()) {
    smoothing();
    files();
    untyped(engine);
    matrix_strips(engine);
    strips(engine);
    structs(engine);
    sparse(engine);
    dense();
    products_of_files(engine);
    tuning(engine);
    blurring();
    jobs();
    checking();
    listing_devices();
    image_files(engine);
    return first_program::main();
  }
  if (words[0] == "app") {
    launch_in_one_dimension(engine);
  } else {
    for (const std::byte byte : program_binary(engine, words.at(1))) std::cout.put(static_cast<char>(byte));
  }
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
