// An ordinary OpenCL host program. It runs vector_add from a program binary, over a 3-D range with an offset.
//
//   clfit accel board units.json --rtl verilog -- accel_host program.bin
#define CL_HPP_ENABLE_EXCEPTIONS
#define CL_HPP_MINIMUM_OPENCL_VERSION 120
#define CL_HPP_TARGET_OPENCL_VERSION 120
#include <CL/opencl.hpp>

#include <algorithm>
#include <fstream>
#include <iostream>
#include <iterator>
#include <random>
#include <vector>

namespace {

bool add_on_accelerator(const std::vector<unsigned char>& binary) {
  const cl::Context context(CL_DEVICE_TYPE_ACCELERATOR);
  const cl::Device device = context.getInfo<CL_CONTEXT_DEVICES>().front();
  // The driver keeps one range for each device, so all kernels go through one in-order queue.
  const cl::CommandQueue queue(context, device, CL_QUEUE_PROFILING_ENABLE);
  const cl::Program program(context, {device}, {binary});
  program.build();

  const cl::NDRange global(32, 12, 8);
  const cl::NDRange local(8, 4, 2);
  const cl::NDRange offset(5, 3, 2);
  const std::size_t first = (offset[2] * global[1] + offset[1]) * global[0] + offset[0];
  const std::size_t end = first + global[0] * global[1] * global[2];

  std::mt19937 random(1);
  const auto draw = [&] { return static_cast<cl_int>(random() % 1'000'000); };
  std::vector<cl_int> a(end + 100);
  std::vector<cl_int> b(a.size());
  std::vector<cl_int> sums(a.size(), -1);
  std::generate(a.begin(), a.end(), draw);
  std::generate(b.begin(), b.end(), draw);

  const std::size_t bytes = a.size() * sizeof(cl_int);
  cl::Kernel kernel(program, "vector_add");
  std::vector<cl::Buffer> buffers;
  for (std::vector<cl_int>* array : {&a, &b, &sums}) {
    // Not CL_MEM_COPY_HOST_PTR, on which the almaif driver of PoCL 6.0 hangs.
    buffers.emplace_back(context, CL_MEM_READ_WRITE, bytes);
    queue.enqueueWriteBuffer(buffers.back(), CL_TRUE, 0, bytes, array->data());
    kernel.setArg(buffers.size() - 1, buffers.back());
  }
  cl::Event launch;
  queue.enqueueNDRangeKernel(kernel, offset, global, local, nullptr, &launch);
  queue.enqueueReadBuffer(buffers.back(), CL_TRUE, 0, bytes, sums.data());

  // A failed launch completes like any other, and is known by its timestamps.
  const cl_ulong finish = launch.getProfilingInfo<CL_PROFILING_COMMAND_END>();
  if (finish >> 32U == 0xFA11ED00) {
    std::cerr << "the launch failed with fault " << (finish & 0xFFFFFFFF) << '\n';
    return false;
  }
  std::size_t wrong_count = 0;
  for (std::size_t index = 0; index < sums.size(); ++index) {
    if (sums[index] != (index >= first && index < end ? a[index] + b[index] : -1)) ++wrong_count;
  }
  std::cout << end - first << " sums in " << finish - launch.getProfilingInfo<CL_PROFILING_COMMAND_START>()
            << " ns of the device's time; " << wrong_count << " elements are wrong\n";
  return wrong_count == 0;
}

}  // namespace

int main(int argc, char** argv) try {
  std::ifstream file(argc == 2 ? argv[1] : "", std::ios::binary);
  if (!file) {
    std::cerr << "usage: accel_host PROGRAM.bin, which clfit accel pack writes\n";
    return 2;
  }
  return add_on_accelerator({std::istreambuf_iterator<char>(file), {}}) ? 0 : 1;
} catch (const cl::Error& error) {
  std::cerr << error.what() << " failed with " << error.err() << '\n';
  return 1;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
