/* The order of commands, and the lifetimes of objects and of host memory. */
#include <unistd.h>

#include <sys/mman.h>

#include "case.h"

#define OUT_OF_ORDER CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE

static void open_gate(cl_event* gate) { clSetUserEventStatus(*gate, CL_COMPLETE); }

CASE(read_on_other_queue, "error missing-sync", "clEnqueueReadBuffer;ramp;another queue") {
  cl_mem out = empty(256);
  cl_event* done = run_on(another_queue(0), WITH(ramp(), out), 64, NULL);
  clEnqueueReadBuffer(queue, out, CL_TRUE, 0, 256, host, AFTER_IF_FIXED(done), NULL);
}

CASE(flush_is_no_wait, "error missing-sync", "add_one;clEnqueueWriteBuffer") {
  cl_mem in = empty(256);
  cl_command_queue copier = another_queue(0);
  clEnqueueWriteBuffer(copier, in, CL_FALSE, 0, 256, host, NO_EVENTS);
  fixed ? clFinish(copier) : clFlush(copier);
  run(WITH(add_one(), in, empty(256)), 64, 0);
}

CASE(input_replaced_too_early, "error missing-sync", "writes;\"in\"") {
  cl_mem in = ints(64);
  cl_event* done = run_on(another_queue(0), WITH(add_one(), in, empty(256)), 64, NULL);
  if (fixed) clWaitForEvents(1, done);
  upload(in, 0, 256, host);
}

CASE(kernels_out_of_order, "error missing-sync", "add_one;ramp;out-of-order") {
  cl_mem middle = empty(256);
  cl_command_queue loose = another_queue(OUT_OF_ORDER);
  run_on(loose, WITH(ramp(), middle), 64, NULL);
  fixed ? clEnqueueBarrierWithWaitList(loose, NO_EVENTS) : clEnqueueMarkerWithWaitList(loose, NO_EVENTS);
  run_on(loose, WITH(add_one(), middle, empty(256)), 64, NULL);
}

CASE(stale_event_in_loop, "error missing-sync", "clEnqueueCopyBuffer") {
  cl_mem out = empty(256), copy = empty(256);
  cl_command_queue compute = another_queue(0);
  cl_kernel k = WITH(ramp(), out);
  cl_event* first = NULL;
  for (int step = 0; step < 3; ++step) {
    cl_event* done = run_on(compute, k, 64, NULL);
    if (first == NULL || fixed) first = done;
    clEnqueueCopyBuffer(queue, out, copy, 0, 0, 256, 1, first, NULL);
    clFinish(queue);
  }
}

CASE(parts_overlap_on_two_queues, "error missing-sync", "ramp") {
  cl_mem whole = empty(16384);
  run_on(another_queue(0), WITH(ramp(), part_of(whole, 0, 0, 8192)), 2048, NULL);
  run_on(another_queue(0), WITH(ramp(), part_of(whole, 0, fixed ? 8192 : 4096, 8192)), 2048, NULL);
}

CASE(map_on_other_queue, "error missing-sync", "clEnqueueMapBuffer;clEnqueueFillBuffer") {
  cl_mem memory = empty(256);
  cl_command_queue other = another_queue(0);
  clEnqueueFillBuffer(other, memory, host, 4, 0, 256, NO_EVENTS);
  if (fixed) clFinish(other);
  unmap(memory, map(memory, CL_MAP_READ, 0, 256));
}

CASE(both_behind_one_gate, "error missing-sync", "add_one") {
  cl_mem middle = empty(256);
  cl_event* gate = closed_gate();
  cl_kernel first = WITH(ramp(), middle), second = WITH(add_one(), middle, empty(256));
  cl_event* done = event_slot();
  clEnqueueNDRangeKernel(queue, first, 1, NULL, SIZES(64), NULL, 1, gate, done);
  clEnqueueNDRangeKernel(another_queue(0), second, 1, NULL, SIZES(64), NULL, 1, fixed ? done : gate, NULL);
  open_gate(gate);
  clFlush(queue);
}

SILENT(ordered_in_every_way) {
  cl_mem data = empty(256);
  cl_command_queue second = another_queue(0), third = another_queue(0);
  cl_kernel k = WITH(ramp(), data);
  // Through a third queue.
  cl_event* passed = event_slot();
  clEnqueueMarkerWithWaitList(third, 1, run_on(second, k, 64, NULL), passed);
  clFlush(third);
  clEnqueueBarrierWithWaitList(queue, 1, passed, NULL);
  download(data, 0, 256);
  // By a blocking call on the same queue.
  run_on(second, k, 64, NULL);
  clEnqueueReadBuffer(second, ints(1), CL_TRUE, 0, 4, host, NO_EVENTS);
  download(data, 0, 256);
  // By polling.
  cl_event* done = run_on(second, k, 64, NULL);
  for (cl_int status = CL_QUEUED; status > CL_COMPLETE; usleep(100))
    clGetEventInfo(*done, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof status, &status, NULL);
  download(data, 0, 256);
  // By a user event that is set after the wait.
  cl_event* gate = closed_gate();
  run_on(second, k, 64, NULL);
  clEnqueueCopyBuffer(queue, data, empty(256), 0, 0, 256, 1, gate, NULL);
  clFinish(second);
  open_gate(gate);
}

SILENT(no_conflict_on_two_queues) {
  cl_mem in = ints(128), out = empty(512);
  cl_kernel k = WITH(add_one(), in, out);
  clEnqueueNDRangeKernel(another_queue(0), k, 1, SIZES(0), SIZES(64), NULL, NO_EVENTS);
  clEnqueueNDRangeKernel(another_queue(0), k, 1, SIZES(64), SIZES(64), NULL, NO_EVENTS);
  download(in, 0, 512);
  cl_mem picture = empty(256);
  for (size_t side = 0; side < 2; ++side) {
    clEnqueueCopyBufferRect(another_queue(0), in, picture, SIZES(0, 0, 0), SIZES(32 * side, 0, 0),
                            SIZES(32, 4, 1), 0, 0, 64, 0, NO_EVENTS);
  }
}

CASE(staging_refilled, "error async-host-memory", "clEnqueueWriteBuffer;800") {
  cl_mem memory = empty(1600);
  for (int half = 0; half < 2; ++half) {
    host[0] = half;
    clEnqueueWriteBuffer(queue, memory, fixed, 800 * half, 800, host, NO_EVENTS);
  }
}

CASE(staging_changed_before_wait, "error async-host-memory", "clEnqueueWriteBufferRect") {
  cl_event* done = event_slot();
  clEnqueueWriteBufferRect(queue, empty(256), CL_FALSE, SIZES(0, 0, 0), SIZES(0, 0, 0), SIZES(64, 4, 1), 0, 0,
                           128, 0, host, 0, NULL, done);
  host[fixed ? 16 : 32] = -1;  // The first lies between two rows.
  clWaitForEvents(1, done);
  host[0] = -1;
}

CASE(large_staging_refilled, "error async-host-memory", "262144") {
  clEnqueueWriteBuffer(queue, empty(sizeof host), CL_FALSE, 0, sizeof host, host, NO_EVENTS);
  if (fixed) clFinish(queue);
  memset(host + 30000, 0, 8192);
}

CASE(waited_on_wrong_queue, "error async-host-memory", "clEnqueueWriteBuffer") {
  cl_command_queue copier = another_queue(0);
  clEnqueueWriteBuffer(copier, empty(256), CL_FALSE, 0, 256, host, NO_EVENTS);
  clFinish(fixed ? copier : queue);
  host[5] = -1;
}

CASE(read_passed_on_before_it_ends, "error async-host-memory", "clCreateBuffer;clEnqueueReadBuffer") {
  clEnqueueReadBuffer(queue, floats(64), fixed, 0, 256, host, NO_EVENTS);
  holding(host, 256);
}

CASE(read_never_waited_for, "warning async-host-memory", "never waited") {
  cl_command_queue own = clCreateCommandQueue(context, device, 0, NULL);
  clEnqueueReadBuffer(own, ints(64), fixed, 0, 256, host, NO_EVENTS);
  clReleaseCommandQueue(own);
}

SILENT(host_memory_in_a_chain) {
  cl_mem first = ints(64), second = empty(256);
  clEnqueueWriteBuffer(queue, second, CL_FALSE, 0, 256, host + 64, NO_EVENTS);
  clEnqueueReadBuffer(queue, first, CL_FALSE, 0, 256, host + 64, NO_EVENTS);
  clEnqueueWriteBuffer(queue, second, CL_FALSE, 0, 256, host + 64, NO_EVENTS);
  clFinish(queue);
  host[64] = -1;
}

CASE(kernel_reads_mapped_buffer, "error mapped-during-use", "add_one;\"in\";writing") {
  cl_mem in = empty(256);
  void* view = memcpy(map(in, CL_MAP_WRITE, 0, 256), host, 256);
  if (fixed) unmap(in, view);
  run(WITH(add_one(), in, empty(256)), 64, 0);
  if (!fixed) unmap(in, view);
}

CASE(result_still_mapped_in_next_step, "error mapped-during-use", "\"out\";reading") {
  cl_mem in = ints(64), out = empty(256);
  cl_kernel k = WITH(add_one(), in, out);
  void* input_view = map(in, CL_MAP_READ, 0, 256);
  for (int step = 0; step < 2; ++step) {
    run(k, 64, 0);
    void* view = map(out, CL_MAP_READ, 0, 256);
    if (fixed) unmap(out, view);
  }
  unmap(in, input_view);
}

CASE(parent_of_argument_mapped, "error mapped-during-use", "ramp") {
  cl_mem whole = empty(8192);
  void* view = map(whole, CL_MAP_WRITE, 0, 8192);
  if (fixed) unmap(whole, view);
  run(WITH(ramp(), part_of(whole, 0, 4096, 256)), 64, 0);
}

CASE(copy_from_mapped_buffer, "error mapped-during-use", "clEnqueueCopyBuffer") {
  cl_mem from = empty(256);
  void* view = map(from, CL_MAP_WRITE, 0, 256);
  if (fixed) unmap(from, view);
  clEnqueueCopyBuffer(queue, from, empty(256), 0, 0, 256, NO_EVENTS);
}

SILENT(pinned_staging_stays_mapped) {
  cl_mem pinned = made(CL_MEM_ALLOC_HOST_PTR, 256, NULL), data = empty(256);
  int* view = map(pinned, CL_MAP_READ | CL_MAP_WRITE, 0, 256);
  for (int step = 0; step < 3; ++step) {
    view[0] = step;
    clEnqueueWriteBuffer(queue, data, CL_FALSE, 0, 256, view, NO_EVENTS);
    clEnqueueReadBuffer(queue, data, CL_TRUE, 0, 256, view, NO_EVENTS);
  }
  unmap(pinned, view);
}

CASE(unmap_of_advanced_pointer, "error not-mapped", "CL_INVALID_VALUE") {
  cl_mem memory = ints(64);
  unmap(memory, (int*)map(memory, CL_MAP_READ, 0, 256) + !fixed);
}

static cl_mem own_buffer(void) { return clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, 256, host, NULL); }

CASE(argument_released_before_launch, "error use-after-release", "add_one;\"in\"") {
  cl_mem in = own_buffer();
  cl_kernel k = WITH(add_one(), in, empty(256));
  if (fixed) clRetainMemObject(in);
  clReleaseMemObject(in);
  run(k, 64, 0);
  if (fixed) clReleaseMemObject(in);
}

CASE(argument_replaced_but_not_set, "error use-after-release", "\"out\"") {
  cl_kernel k = ramp();
  for (int step = 0; step < 2; ++step) {
    cl_mem out = own_buffer();
    if (step == 0 || fixed) ARG(k, 0, out);
    run(k, 64, 0);
    clFinish(queue);
    clReleaseMemObject(out);
  }
}

CASE(released_twice, "error use-after-release", "buffer") {
  cl_mem memory = own_buffer();
  for (int times = fixed ? 1 : 2; times > 0; --times) clReleaseMemObject(memory);
}

CASE(event_released_before_wait, "error use-after-release", "event;wait list") {
  cl_event done;
  clEnqueueMarkerWithWaitList(queue, 0, NULL, &done);
  clFinish(queue);
  if (!fixed) clReleaseEvent(done);
  clEnqueueBarrierWithWaitList(queue, 1, &done, NULL);
  clFinish(queue);
  if (fixed) clReleaseEvent(done);
}

SILENT(parent_released_before_its_part) {
  cl_mem whole = own_buffer(), part = part_of(whole, 0, 0, 256);
  clReleaseMemObject(whole);
  run(WITH(ramp(), part), 64, 0);
}

CASE(buffer_for_each_frame, "warning leak", "150 buffers") {
  for (int frame = 0; frame < 150; ++frame) {
    cl_mem memory = own_buffer();
    if (fixed) clReleaseMemObject(memory);
  }
}

CASE(event_for_each_step, "warning leak", "40 events") {
  for (int step = 0; step < 40; ++step) {
    cl_event done;
    clEnqueueMarkerWithWaitList(queue, 0, NULL, &done);
    clWaitForEvents(1, &done);
    if (fixed) clReleaseEvent(done);
  }
}

CASE(retained_once_too_often, "warning leak", "1 kernel") {
  cl_kernel k = ramp();
  clRetainKernel(k);
  if (fixed) clReleaseKernel(k);
}

SILENT(few_objects_left_to_the_exit) {
  clRetainContext(context);
  own_buffer();
}

CASE(chunks_read_into_one_array, "warning async-host-memory", "overwrites") {
  cl_mem memory = ints(128);
  for (int half = 0; half < 2; ++half)
    clEnqueueReadBuffer(queue, memory, fixed, 256 * half, 256, host, NO_EVENTS);
}

CASE(queue_released_but_event_kept, "error use-after-release", "command queue") {
  cl_command_queue own = clCreateCommandQueue(context, device, 0, NULL);
  clEnqueueMarkerWithWaitList(own, 0, NULL, event_slot());
  if (!fixed) clReleaseCommandQueue(own);
  clEnqueueBarrierWithWaitList(own, NO_EVENTS);
  if (fixed) clReleaseCommandQueue(own);
}

SILENT(many_chunks_on_two_queues) {
  cl_kernel k = WITH(KERNEL(kernel void k(global int* v, int start) { v[start] = 1; }), empty(4 * 4000));
  cl_command_queue pair[2] = {queue, another_queue(0)};
  for (int start = 0; start < 4000; ++start) {
    ARG(k, 1, start);
    clEnqueueTask(pair[start % 2], k, NO_EVENTS);
  }
}

static void spoil_host(cl_mem memory __attribute__((unused)), void* data) { memset(data, -1, 256); }

SILENT(source_freed_with_its_buffer) {
  cl_mem memory = clCreateBuffer(context, 0, 256, NULL, NULL);
  clSetMemObjectDestructorCallback(memory, spoil_host, host);
  clEnqueueWriteBuffer(queue, memory, CL_FALSE, 0, 256, host, NO_EVENTS);
  clReleaseMemObject(memory);
}

CASE(host_memory_of_buffer_freed, "error use-after-release", "CL_MEM_USE_HOST_PTR;\"unused\"") {
  cl_kernel k = KERNEL(kernel void k(global int* unused){});
  void* pages = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  ARG(k, 0, made(CL_MEM_USE_HOST_PTR, 4096, pages));
  if (!fixed) munmap(pages, 4096);
  run(k, 1, 0);
}

static cl_kernel scatter(cl_mem places) {
  return WITH(KERNEL(kernel void scatter(global const int* places, global int* out) {
                out[places[get_global_id(0)]] = 1;
              }),
              places, empty(4));
}

CASE(table_replaced_as_gate_opens, "error missing-sync", "scatter") {
  static const int zeros[64];
  cl_mem places = ints(64);
  cl_event* gate = closed_gate();
  clEnqueueNDRangeKernel(another_queue(0), scatter(places), 1, NULL, SIZES(64), NULL, 1, gate, NULL);
  clEnqueueWriteBuffer(queue, places, fixed, 0, sizeof zeros, zeros, NO_EVENTS);
  clSetUserEventStatus(*gate, CL_COMPLETE);
}

/* Each launch has valid places. The wrong ones come too late for it, or are replaced in time. */
SILENT(wrong_table_never_seen) {
  const int zero = 0, wrong = -1;
  cl_command_queue other = another_queue(0);
  cl_kernel k = scatter(NULL);
  for (int way = 0; way < 5; ++way) {
    cl_mem places = holding(&zero, 4), staged = holding(&wrong, 4);
    cl_event* gate = closed_gate();
    if (way == 1) {
      clEnqueueFillBuffer(other, places, &wrong, 4, 0, 4, 1, gate, NULL);
    } else if (way == 2 || way == 4) {
      clEnqueueCopyBuffer(other, staged, places, 0, 0, 4, 1, gate, NULL);
    } else {
      clEnqueueWriteBuffer(other, places, CL_FALSE, 0, 4, way == 3 ? &zero : &wrong, 1, gate, NULL);
    }
    if (way < 3) run(WITH(k, places), 1, 0);
    if (way == 3) upload(places, 0, 4, &wrong);
    if (way == 4) upload(staged, 0, 4, &zero);
    clFinish(queue);
    clSetUserEventStatus(*gate, CL_COMPLETE);
    clFinish(other);
    if (way >= 3) run(WITH(k, places), 1, 0);
  }
}

CASE(wrong_table_from_another_queue, "error buffer-overrun", "scatter;byte -4") {
  static const int places[] = {-1, 0};
  cl_mem table = empty(4);
  cl_event* uploaded = event_slot();
  cl_command_queue copier = another_queue(0);
  clEnqueueWriteBuffer(copier, table, CL_FALSE, 0, 4, places + fixed, 0, NULL, uploaded);
  clFlush(copier);
  run_on(queue, scatter(table), 1, uploaded);
}

CASE(mapped_behind_gate, "warning mapped-during-use", "scatter") {
  cl_mem places = holding(&(int){0}, 4);
  cl_event* gate = closed_gate();
  void* view = map(places, CL_MAP_WRITE, 0, 4);
  if (fixed) unmap(places, view);
  clEnqueueNDRangeKernel(queue, scatter(places), 1, NULL, SIZES(1), NULL, 1, gate, NULL);
  clSetUserEventStatus(*gate, CL_COMPLETE);
}
