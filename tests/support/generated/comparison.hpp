// Runs a kernel in slices, and compares the result with that of one launch by plain OpenCL calls.
#pragma once

#include <gtest/gtest.h>

#include "clfit/kernel.hpp"
#include "exec/engine_state.hpp"
#include "support/generated/kernel.hpp"

namespace clfit::test {

/// While this lives, every buffer that clfit creates without contents starts with bytes other than zero.
class PoisonedBuffers {
 public:
  PoisonedBuffers() { device::driver.clCreateBuffer = create; }
  PoisonedBuffers(const PoisonedBuffers&) = delete;
  PoisonedBuffers& operator=(const PoisonedBuffers&) = delete;
  ~PoisonedBuffers() { device::driver.clCreateBuffer = ::clCreateBuffer; }

 private:
  static cl_mem create(cl_context context, cl_mem_flags flags, std::size_t size_bytes, void* host,
                       cl_int* status) {
    if (host != nullptr) return ::clCreateBuffer(context, flags, size_bytes, host, status);
    std::string poison(size_bytes, '\xA5');
    return ::clCreateBuffer(context, flags | CL_MEM_COPY_HOST_PTR, size_bytes, poison.data(), status);
  }
};

class SlicedComparison {
 public:
  /// Runs the plain launch. There, an array that is passed twice is two buffers with equal contents.
  SlicedComparison(const Engine& judge, const TestKernel& kernel) : judge_(judge), kernel_(kernel) {
    const device::KernelHandle plain = device::make_kernel(
        device_state(judge).programs.from_source(kernel.source(), kernel.compiler_flags), "k");
    std::vector<device::BufferHandle> buffers;
    cl_uint position = 0;
    for (const KernelArray& array : kernel.arrays) {
      Words& words =
          expected_.emplace_back(array.same_as ? kernel.arrays[*array.same_as].words : array.words);
      if (array.use == KernelArray::Use::out && !array.same_as) std::fill(words.begin(), words.end(), 0);
      buffers.emplace_back(clCreateBuffer(device_state(judge).device.context(), CL_MEM_COPY_HOST_PTR,
                                          4 * words.size(), words.data(), nullptr));
      EXPECT_EQ(clSetKernelArg(plain(), position++, sizeof(cl_mem), &buffers.back()()), CL_SUCCESS);
    }
    for (const KernelScalar& scalar : kernel.scalars)
      EXPECT_EQ(clSetKernelArg(plain(), position++, sizeof scalar.value, &scalar.value), CL_SUCCESS);
    const Range& range = kernel.range;
    EXPECT_EQ(
        clEnqueueNDRangeKernel(judge.queue(), plain(), range.global.size(),
                               range.offset.empty() ? nullptr : range.offset.data(), range.global.data(),
                               range.local.empty() ? nullptr : range.local.data(), 0, nullptr, nullptr),
        CL_SUCCESS);
    for (std::size_t array = 0; array < buffers.size(); ++array) {
      EXPECT_EQ(clEnqueueReadBuffer(judge.queue(), buffers[array](), CL_TRUE, 0, 4 * expected_[array].size(),
                                    expected_[array].data(), 0, nullptr, nullptr),
                CL_SUCCESS);
    }
  }

  [[nodiscard]] std::uint64_t array_bytes() const {
    std::uint64_t total_bytes = 0;
    for (const Words& words : expected_) total_bytes += 4 * words.size();
    return total_bytes;
  }

  /// Expects every array to end with the bits of the plain launch. A DeviceArray and its copy come on top of
  /// the limits. It throws what clfit throws.
  Report run(std::uint64_t memory_bytes, std::uint64_t max_alloc_bytes) const {
    SCOPED_TRACE(fmt::format("global {}, local {}, offset {}, memory {}, allocations {}",
                             fmt::join(kernel_.range.global, "x"), fmt::join(kernel_.range.local, "x"),
                             fmt::join(kernel_.range.offset, ","), memory_bytes, max_alloc_bytes));
    std::vector<Words> arrays;
    for (const KernelArray& array : kernel_.arrays) {
      arrays.push_back(array.words);
      if (!array.is_on_device) continue;
      const std::uint64_t size_bytes =
          4 * arrays[*array.same_as].size() + judge_.device().limits.alignment_bytes;
      memory_bytes += 2 * size_bytes;
      max_alloc_bytes = std::max(max_alloc_bytes, size_bytes);
    }
    const PoisonedBuffers poison;
    const Engine engine(
        judge_.queue(),
        {.memory_bytes = memory_bytes, .max_alloc_bytes = max_alloc_bytes, .transfer = Transfer::copy});
    // A race detector would report the scratch memory that work-items share once they have stopped.
    if (kernel_.avoids_branches && std::getenv("OCLGRIND_DATA_RACES") == nullptr)
      device_state(engine).device.quirks.fuses_across_statements = true;
    const Report report = launch(engine, arrays);
    EXPECT_LE(report.peak_device_bytes, memory_bytes);
    expect_same_bits(arrays);
    return report;
  }

 private:
  Report launch(const Engine& engine, std::vector<Words>& arrays) const {
    std::vector<Argument> arguments;
    std::vector<std::pair<std::size_t, DeviceArray<std::uint32_t>>> on_device;
    for (const KernelArray& array : kernel_.arrays) {
      const std::size_t owner = array.same_as.value_or(arguments.size());
      Words& words = arrays[owner];
      if (array.is_on_device) {
        arguments.emplace_back(on_device.emplace_back(owner, DeviceArray(engine, words)).second);
        arguments[owner] = arguments.back();
      } else {
        arguments.push_back(array.use == KernelArray::Use::in    ? in(words)
                            : array.use == KernelArray::Use::out ? out(words)
                                                                 : inout(words));
      }
    }
    for (const KernelScalar& scalar : kernel_.scalars) arguments.emplace_back(scalar.value);
    Report report = Kernel(engine, kernel_.source(), "k", {.compiler_flags = kernel_.compiler_flags})
                        .bind(kernel_.range, arguments)
                        .run();
    for (const auto& [owner, array] : on_device) arrays[owner] = array.read();
    return report;
  }

  void expect_same_bits(std::vector<Words>& arrays) const {
    std::vector<Words> expected = expected_;
    for (std::size_t index = 0; index < arrays.size(); ++index)
      if (const auto owner = kernel_.arrays[index].same_as)
        expected[*owner] = std::exchange(expected[index], {});
    for (std::size_t index = 0; index < arrays.size(); ++index) {
      if (kernel_.arrays[index].is_unordered) {
        std::sort(arrays[index].begin(), arrays[index].end());
        std::sort(expected[index].begin(), expected[index].end());
      }
      const auto [found, wanted] =
          std::mismatch(arrays[index].begin(), arrays[index].end(), expected[index].begin());
      if (found == arrays[index].end()) continue;
      ADD_FAILURE() << fmt::format("{}[{}] is {:#x}, and {:#x} after a plain launch",
                                   kernel_.arrays[index].name, found - arrays[index].begin(), *found,
                                   *wanted);
    }
  }

  const Engine& judge_;
  const TestKernel& kernel_;
  std::vector<Words> expected_;
};

}  // namespace clfit::test
