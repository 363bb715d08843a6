#include "device/driver/calls.hpp"

#include <fmt/format.h>

#include "base/error.hpp"
#include "base/opencl_names.hpp"

namespace clfit::device {

void fail_call(cl_int status, std::string_view action, bool means_no_memory) {
  const std::string message = fmt::format("could not {}: {}.", action, describe_status(status));
  if (means_no_memory || status == CL_MEM_OBJECT_ALLOCATION_FAILURE || status == CL_OUT_OF_HOST_MEMORY) {
    fail(FindingId::device_out_of_memory, message,
         {"something else may hold the device's memory; give a smaller {}.", {{Option::memory}}});
  }
  fail(FindingId::device_failure, message, fmt::format("clfit explain {} lists the causes.", status));
}

QueueHandle make_queue(cl_context context, cl_device_id device, bool profiling) {
  return call_checked<QueueHandle>("create a command queue", driver.clCreateCommandQueue, context, device,
                                   profiling ? CL_QUEUE_PROFILING_ENABLE : 0);
}

ProgramHandle make_program(cl_context context, std::string_view source, cl_int* status) {
  const char* text = source.data();
  const std::size_t size_bytes = source.size();
  return ProgramHandle(driver.clCreateProgramWithSource(context, 1, &text, &size_bytes, status));
}

KernelHandle make_kernel(const ProgramHandle& program, const std::string& name) {
  return call_checked<KernelHandle>("create kernel " + name, driver.clCreateKernel, program(), name.c_str());
}

std::vector<std::uint64_t> run_probe(cl_context context, cl_command_queue queue, const KernelHandle& kernel,
                                     std::size_t word_count, cl_int (*wait)(const EventHandle&)) {
  constexpr std::string_view action = "ask the device's compiler a question";
  constexpr std::size_t one_item = 1;
  std::vector<std::uint64_t> words(word_count);
  const std::size_t size_bytes = word_count * sizeof words[0];
  const auto buffer = call_checked<BufferHandle>("allocate a probe's answer", make_buffer, context,
                                                 CL_MEM_WRITE_ONLY, size_bytes, nullptr);
  check(set_argument(kernel(), 0, sizeof(cl_mem), &buffer()), action);
  EventHandle event;
  check(enqueue_range(queue, kernel(), 1, nullptr, &one_item, &one_item, {}, &event()), action);
  check(flush(queue), action);
  check(wait(event), action);
  check(read_buffer(queue, buffer(), 0, size_bytes, words.data()), "read a probe's answer");
  return words;
}

}  // namespace clfit::device
