#include "device/driver/probe.hpp"

#include "device/driver/calls.hpp"

namespace clfit::device {

std::vector<std::uint64_t> run_probe(cl_context context, cl_command_queue queue, const KernelHandle& kernel,
                                     std::size_t word_count, cl_int (*wait)(const EventHandle&)) {
  constexpr std::string_view action = "ask the device's compiler a question";
  constexpr std::size_t one_item = 1;
  std::vector<std::uint64_t> words(word_count);
  const std::size_t size_bytes = word_count * sizeof words[0];
  cl_int status = CL_SUCCESS;
  const BufferHandle buffer = make_buffer(context, CL_MEM_WRITE_ONLY, size_bytes, nullptr, &status);
  check(status, "allocate a probe's answer");
  check(set_argument(kernel(), 0, sizeof(cl_mem), &buffer()), action);
  EventHandle event;
  check(enqueue_range(queue, kernel(), 1, nullptr, &one_item, &one_item, {}, &event()), action);
  check(flush(queue), action);
  check(wait(event), action);
  check(read_buffer(queue, buffer(), 0, size_bytes, words.data()), "read a probe's answer");
  return words;
}

}  // namespace clfit::device
