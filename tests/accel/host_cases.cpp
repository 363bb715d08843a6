// OpenCL host programs for the simulated board. The first argument names the case. It prints "right" if all
// of its checks hold.
#define CL_HPP_ENABLE_EXCEPTIONS
#define CL_HPP_MINIMUM_OPENCL_VERSION 120
#define CL_HPP_TARGET_OPENCL_VERSION 120
#define CL_USE_DEPRECATED_OPENCL_1_2_APIS
#include <CL/opencl.hpp>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <future>
#include <map>
#include <random>
#include <sstream>
#include <thread>

namespace {

using Numbers = std::vector<cl_int>;
using Words = std::vector<std::string>;

#define EXPECT(condition) ((condition) ? void() : throw std::runtime_error("not so: " #condition))

cl::Context context;
cl::Device device;
cl::CommandQueue queue;

std::string file_bytes(const std::string& path) {
  std::ostringstream bytes;
  bytes << std::ifstream(path, std::ios::binary).rdbuf();
  return bytes.str();
}

cl::Kernel kernel_named(const std::string& name, const std::string& path = "program.bin") {
  const std::string bytes = file_bytes(path);
  const cl::Program program = name.starts_with("pocl.") ? cl::Program(context, {device}, name)
                              : path.ends_with(".cl")
                                  ? cl::Program(context, bytes)
                                  : cl::Program(context, {device}, {{bytes.begin(), bytes.end()}});
  program.build();
  return {program, name.c_str()};
}

Numbers random_numbers(std::size_t count) {
  static thread_local std::mt19937 random(std::random_device{}());
  Numbers numbers(count);
  std::ranges::generate(numbers, [] { return static_cast<cl_int>(random() % 1'000'000); });
  return numbers;
}

Numbers sums_of(Numbers a, const Numbers& b, int times = 1) {
  for (std::size_t index = 0; index < a.size(); ++index) a[index] += times * b[index];
  return a;
}

template <class Values = Numbers>
cl::Buffer upload(const Values& values) {
  const std::size_t bytes = values.size() * sizeof values[0];
  cl::Buffer buffer(context, CL_MEM_READ_WRITE, bytes);
  queue.enqueueWriteBuffer(buffer, CL_TRUE, 0, bytes, values.data());
  return buffer;
}

Numbers download(const cl::Buffer& buffer, const cl::CommandQueue& from = queue) {
  Numbers numbers(buffer.getInfo<CL_MEM_SIZE>() / sizeof(cl_int));
  from.enqueueReadBuffer(buffer, CL_TRUE, 0, numbers.size() * sizeof(cl_int), numbers.data());
  return numbers;
}

cl::Kernel bound(cl::Kernel kernel, const auto&... arguments) {
  cl_uint index = 0;
  (kernel.setArg(index++, arguments), ...);
  return kernel;
}

cl::Event launch(const cl::Kernel& kernel, const cl::NDRange& global, const cl::NDRange& local = {},
                 const cl::NDRange& offset = {}, const std::vector<cl::Event>& after = {},
                 const cl::CommandQueue& on = queue) {
  cl::Event event;
  on.enqueueNDRangeKernel(kernel, offset, global, local, &after, &event);
  return event;
}

cl_int status_of(const auto& call) try {
  call();
  return CL_SUCCESS;
} catch (const cl::Error& error) {
  return error.err();
}

cl::NDRange range_in(const std::string& text) {
  std::array<std::size_t, 3> size{};
  const int count = std::sscanf(text.c_str(), "%zu,%zu,%zu", size.data(), &size[1], &size[2]);
  if (count == 3) return {size[0], size[1], size[2]};
  return count == 2 ? cl::NDRange(size[0], size[1]) : count == 1 ? cl::NDRange(size[0]) : cl::NDRange();
}

/// Its words are PROGRAM KERNEL GLOBAL LOCAL OFFSET, and then the arguments' files: a buffer's, which is
/// updated, or with "=" before it a value's. "-" is a range that is left out, or a null buffer.
void launch_files(const Words& words) {
  cl::Kernel kernel = kernel_named(words[1], words[0]);
  std::map<std::string, cl::Buffer> buffers;
  for (cl_uint index = 0; index + 5 < words.size(); ++index) {
    const std::string& word = words[index + 5];
    if (word.starts_with('=')) {
      const std::string value = file_bytes(word.substr(1));
      kernel.setArg(index, value.size(), value.data());
    } else {
      if (word != "-" && !buffers.contains(word)) buffers[word] = upload(file_bytes(word));
      kernel.setArg(index, word != "-" ? buffers[word] : cl::Buffer());
    }
  }
  launch(kernel, range_in(words[2]), range_in(words[3]), range_in(words[4]));
  for (const auto& [path, buffer] : buffers) {
    std::string bytes(buffer.getInfo<CL_MEM_SIZE>(), '\0');
    queue.enqueueReadBuffer(buffer, CL_TRUE, 0, bytes.size(), bytes.data());
    std::ofstream(path, std::ios::binary) << bytes;
  }
}

/// After each launch it prints the packet, the metadata without its times, the arguments and the context.
void packets(const Words& /*words*/) {
  const cl::Buffer a = upload(random_numbers(2000));
  const cl::Buffer b = upload(random_numbers(2001));
  const cl::Buffer c = upload(random_numbers(2000));
  auto show = [index = 0](const cl::Event& event, std::size_t pointer_count = 3,
                          std::size_t value_bytes = 0) mutable {
    event.wait();
    std::ifstream memory(std::getenv("CLFIT_BOARD_FILE"), std::ios::binary);
    const auto read = [&](std::int64_t offset, std::size_t count) {
      std::vector<std::uint32_t> words(count / 4);
      memory.seekg(0x4000'0000 + offset).read(reinterpret_cast<char*>(words.data()), static_cast<int>(count));
      return words;
    };
    const std::size_t pointer_bytes = read(0x348, 4)[0];
    const std::int64_t data = 0x10000 - (read(0x340, 4)[0] != 0 ? 0x4001'0000 : 0);
    auto packet = read(read(0x328, 4)[0] % 0x4000'0000 + 64 + 64 * index++, 64);
    packet[0] >>= 16U;  // The scheduler is clearing the header.
    auto block = read(data + packet[14], 32 + pointer_count * pointer_bytes + value_bytes);
    block.erase(block.begin() + 2, block.begin() + 6);
    for (const auto& words : {packet, block, read(data + packet[12], packet[12] != 0 ? 56 : 0)}) {
      for (const std::uint32_t word : words) std::printf("%x ", word);
      std::printf("|");
    }
    std::printf("\n");
  };
  const cl::Kernel add = bound(kernel_named("vector_add"), a, b, c);
  show(launch(add, {8, 6, 4}, {4, 3, 2}, {1, 2, 3}));
  show(launch(add, 1000));
  show(launch(add, 126));
  show(launch(bound(kernel_named("pocl.add.i32"), c, a, b), {8, 6, 4}, {4, 3, 2}));
  const cl_buffer_region part{1024, 2048};
  const cl::Buffer within =
      cl::Buffer(c).createSubBuffer(CL_MEM_READ_WRITE, CL_BUFFER_CREATE_TYPE_REGION, &part);
  show(launch(bound(kernel_named("filter3x3"), a, within, 32, 17), {16, 8}, {8, 8}, {5, 7}), 2, 8);
}

/// A long chain of dependent launches, then a copy of the whole range in one start.
void built_ins(const Words& /*words*/) {
  const Numbers step = random_numbers(96);
  const Numbers start = random_numbers(96);
  const cl::Buffer steps = upload(step);
  const cl::Buffer total = upload(start);
  const cl::Buffer copy = upload(step);
  const cl::Kernel add = bound(kernel_named("pocl.add.i32"), total, steps, total);
  for (int round = 0; round < 200; ++round) launch(add, {8, 6, 2}, {4, 3, 2});
  launch(bound(kernel_named("pocl.copy.i8"), total, copy), 96 * sizeof(cl_int));
  EXPECT(download(copy) == sums_of(start, step, 200));
}

void transfers(const Words& /*words*/) {
  constexpr std::size_t count = 256;
  constexpr std::size_t bytes = count * sizeof(cl_int);
  const cl::Kernel add = kernel_named("vector_add");
  Numbers a = random_numbers(count);
  Numbers own = random_numbers(count);
  const Numbers b = own;
  const cl::Buffer copied(context, CL_MEM_COPY_HOST_PTR | CL_MEM_READ_ONLY | CL_MEM_HOST_NO_ACCESS, bytes,
                          a.data());
  const cl::Buffer in_place(context, CL_MEM_USE_HOST_PTR, bytes, own.data());
  EXPECT(copied.getInfo<CL_MEM_HOST_PTR>() == nullptr && in_place.getInfo<CL_MEM_HOST_PTR>() == own.data());
  launch(bound(add, copied, in_place, in_place), count);
  queue.enqueueMigrateMemObjects({in_place}, CL_MIGRATE_MEM_OBJECT_HOST);
  queue.finish();
  EXPECT(own == sums_of(a, b));

  cl::Buffer large(context, CL_MEM_ALLOC_HOST_PTR, 3 * bytes);
  std::vector<cl::Buffer> thirds;
  for (cl_buffer_region part{0, bytes}; part.origin < 3 * bytes; part.origin += bytes)
    thirds.push_back(large.createSubBuffer(0, CL_BUFFER_CREATE_TYPE_REGION, &part));
  queue.enqueueFillBuffer(large, cl_int{7}, 0, 3 * bytes);
  queue.enqueueCopyBuffer(copied, large, 0, 0, bytes);
  queue.enqueueWriteBufferRect(large, CL_FALSE, {bytes, 0, 0}, {0, 0, 0}, {8, 2, 1}, 16, 0, 8, 0, b.data());
  auto* mapped = static_cast<cl_int*>(queue.enqueueMapBuffer(large, CL_TRUE, CL_MAP_WRITE, bytes + 40, 4));
  *mapped = -5;
  queue.enqueueUnmapMemObject(large, mapped);
  launch(bound(add, thirds[0], thirds[1], thirds[2]), count);
  Numbers middle{b[0], b[1], 7, 7, b[2], b[3], 7, 7, 7, 7, -5};
  middle.resize(count, 7);
  mapped = static_cast<cl_int*>(queue.enqueueMapBuffer(large, CL_TRUE, CL_MAP_READ, 2 * bytes, bytes));
  EXPECT(Numbers(mapped, mapped + count) == sums_of(a, middle));
  queue.enqueueUnmapMemObject(large, mapped);

  // The memory of released buffers serves again.
  const auto memory_bytes = device.getInfo<CL_DEVICE_GLOBAL_MEM_SIZE>();
  for (int round = 0; round < 20; ++round) {
    const cl::Buffer most(context, 0, memory_bytes * 2 / 3);
    launch(bound(add, copied, copied, most), 8).wait();
  }
  EXPECT(status_of([&] { cl::Buffer(context, 0, memory_bytes); }) == CL_MEM_OBJECT_ALLOCATION_FAILURE);
}

void events(const Words& /*words*/) {
  const Numbers a = random_numbers(64);
  const Numbers b = random_numbers(64);
  const cl::Buffer first = upload(b);
  const cl::Buffer second = upload(b);
  const cl::Buffer out = upload(b);
  const cl::Buffer other = upload(b);
  const cl::CommandQueue unordered(context, device, CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE);
  cl::UserEvent gate(context);
  const std::vector<cl::Event> after_gate{gate};
  cl::Event written;
  unordered.enqueueWriteBuffer(first, CL_FALSE, 0, 64 * sizeof(cl_int), a.data(), &after_gate, &written);
  const cl::Kernel add = kernel_named("vector_add");
  cl::Event held = launch(bound(add, first, second, out), 64, 8, {}, {written});
  std::promise<cl_int> called;
  held.setCallback(
      CL_COMPLETE,
      [](cl_event, cl_int status, void* data) { static_cast<decltype(called)*>(data)->set_value(status); },
      &called);

  // A launch that is held back keeps its arguments, and does not hold back one that shares a buffer with it.
  launch(bound(add, second, second, other), 64, 8, {}, {}, unordered).wait();
  EXPECT(held.getInfo<CL_EVENT_COMMAND_EXECUTION_STATUS>() > CL_COMPLETE);
  gate.setStatus(CL_COMPLETE);
  EXPECT(download(out) == sums_of(a, b) && download(other) == sums_of(b, b));
  EXPECT(called.get_future().get() == CL_COMPLETE);
  EXPECT(held.getInfo<CL_EVENT_COMMAND_TYPE>() == CL_COMMAND_NDRANGE_KERNEL);
}

/// A launch whose wait list fails must not run.
void failed_gate(const Words& /*words*/) {
  const cl::Buffer numbers = upload(Numbers(8, 1));
  const cl::CommandQueue doomed(context, device);
  cl::UserEvent gate(context);
  const cl::Kernel add = bound(kernel_named("vector_add"), numbers, numbers, numbers);
  const cl::Event event = launch(add, 8, 8, {}, {gate}, doomed);
  gate.setStatus(-1);
  EXPECT(status_of([&] { event.wait(); }) != CL_SUCCESS);
  launch(add, 8);
  EXPECT(download(numbers) == Numbers(8, 2));
}

void threads(const Words& /*words*/) {
  std::array<std::future<void>, 4> runs;
  for (std::size_t offset = 0; offset < runs.size(); ++offset) {
    runs.at(offset) = std::async(std::launch::async, [offset] {
      const cl::CommandQueue on = offset < 2 ? queue : cl::CommandQueue(context, device);
      Numbers step = random_numbers(32 + offset);
      const Numbers start = random_numbers(step.size());
      const cl::Buffer steps = upload(step);
      const cl::Buffer total = upload(start);
      const cl::Kernel add = bound(kernel_named("vector_add"), total, steps, total);
      for (int round = 0; round < 50; ++round) launch(add, 32, 16, offset, {}, on);
      std::fill_n(step.begin(), offset, 0);
      EXPECT(download(total, on) == sums_of(start, step, 50));
    });
  }
  for (std::future<void>& run : runs) run.get();
}

/// One group takes 5,000 cycles, which are 50 microseconds on the board's clock.
void times(const Words& /*words*/) {
  const cl::Buffer cycles = upload({5000});
  const cl::Buffer runs = upload({0});
  cl::Event event;
  queue.enqueueTask(bound(kernel_named("delay"), cycles, runs), nullptr, &event);
  event.wait();
  const auto taken = event.getProfilingInfo<CL_PROFILING_COMMAND_END>() -
                     event.getProfilingInfo<CL_PROFILING_COMMAND_START>();
  EXPECT(taken > 50'000 && taken < 100'000);
}

/// With the word "driver", only the launch's times are expected to tell of its failure.
void stuck_unit(const Words& words) {
  const cl_int told = words.empty() ? CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST : CL_SUCCESS;
  const cl::Buffer sound = upload(Numbers(8, 100));
  const cl::Buffer endless = upload({100, 100, 100, 100, 100, -1, 100, 100});
  const cl::Buffer lost = upload(Numbers(8));
  const cl::Buffer runs = upload(Numbers(8));
  const cl::Kernel delay = bound(kernel_named("delay"), endless, lost);
  const cl::Event failed = launch(delay, 8, 1);
  EXPECT(status_of([&] { failed.wait(); }) == told);
  EXPECT(failed.getInfo<CL_EVENT_COMMAND_EXECUTION_STATUS>() == told);
  EXPECT(failed.getProfilingInfo<CL_PROFILING_COMMAND_END>() == 0xFA11ED00'00000007);
  launch(delay, 8, 1);
  EXPECT(status_of([&] { download(lost); }) == told);
  launch(delay, 8, 1);
  EXPECT(status_of([&] { queue.finish(); }) == told);
  launch(bound(delay, sound, runs), 8, 1).wait();
  EXPECT(download(runs) == Numbers(8, 1));
}

/// The program ends while its launch is running.
void abandon(const Words& /*words*/) {
  const cl::Buffer cycles = upload(Numbers(8, 200'000));
  const cl::Buffer runs = upload(Numbers(8));
  launch(bound(kernel_named("delay"), cycles, runs), 8, 1);
  std::this_thread::sleep_for(std::chrono::milliseconds(20));
  std::_Exit(0);
}

/// Its word is the type of device to ask for. It prints what it finds.
void find_device(const Words& words) {
  const cl::Platform platform = cl::Platform::getDefault();
  cl_device_id found = nullptr;
  if (clGetDeviceIDs(platform(), std::stoul(words[0]), 1, &found, nullptr) != CL_SUCCESS) return;
  std::printf("%s %llu\n", platform.getInfo<CL_PLATFORM_NAME>().c_str(),
              static_cast<unsigned long long>(cl::Device(found).getInfo<CL_DEVICE_GLOBAL_MEM_SIZE>()));
}

}  // namespace

int main(int argc, char** argv) try {
  const std::map<std::string, void (*)(const Words&)> cases{
      {"launch", launch_files}, {"packets", packets},         {"built_ins", built_ins},
      {"transfers", transfers}, {"events", events},           {"threads", threads},
      {"times", times},         {"failed_gate", failed_gate}, {"stuck_unit", stuck_unit},
      {"find", find_device},    {"abandon", abandon}};
  const auto run = cases.at(argv[1]);
  if (run != find_device) {
    context = cl::Context(CL_DEVICE_TYPE_ACCELERATOR | CL_DEVICE_TYPE_CUSTOM);
    device = context.getInfo<CL_CONTEXT_DEVICES>().front();
    queue = cl::CommandQueue(context, device, CL_QUEUE_PROFILING_ENABLE);
  }
  run({argv + 2, argv + argc});
  std::puts("right");
  return 0;
} catch (const cl::Error& error) {
  std::printf("%s gave %d\n", error.what(), error.err());
  return 3;
} catch (const std::exception& error) {
  std::puts(error.what());
  return 3;
}
