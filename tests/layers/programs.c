/* Programs for the tests of the command itself. */
#include <pthread.h>
#include <signal.h>
#include <sys/resource.h>
#include <unistd.h>

#include "case.h"

static cl_kernel grid(void) {
  return KERNEL(kernel void grid(global int* m, float gain) {
    m[get_global_id(1) * get_global_size(0) + get_global_id(0)] = gain;
  });
}

/* WIDTH HEIGHT LOCAL_WIDTH LOCAL_HEIGHT. It exits with 1 if the driver refuses. */
PROGRAM(launch_sized) {
  const size_t global[] = {atoi(words[0]), atoi(words[1])}, local[] = {atoi(words[2]), atoi(words[3])};
  if (launch(WITH(grid(), empty(4 * global[0] * global[1]), 2.5f), 2, global, local) != CL_SUCCESS) exit(1);
}

/* A mistake 5 times, then the end that is named: a status, "abort" or "wait". */
PROGRAM(warn_and_end) {
  cl_kernel k = WITH(grid(), empty(256), 2.5f);
  for (int step = 0; step < 5; ++step) clEnqueueNDRangeKernel(queue, k, 1, NULL, SIZES(8), NULL, NO_EVENTS);
  clFinish(queue);
  if (strcmp(words[0], "abort") == 0) raise(SIGKILL);
  if (strcmp(words[0], "wait") == 0) pause();
  _exit(atoi(words[0]));
}

PROGRAM(needs_a_large_device) {
  cl_kernel k =
      KERNEL(kernel void wide(global double* v, local float* tile) { tile[0] = v[get_global_id(0)] = 1; });
  clSetKernelArg(k, 1, 8192, NULL);
  empty(1 << 20);
  run(WITH(k, part_of(empty(1 << 20), 0, 512, 2048)), 256, 256);
}

PROGRAM(from_binary) { run(WITH(reloaded(ramp()), empty(256)), 64, 0); }

static void CL_CALLBACK on_complete(cl_event event, cl_int status, void* flag) {
  (void)event;
  __atomic_store_n((int*)flag, status == CL_COMPLETE ? 1 : -1, __ATOMIC_RELEASE);
}

/* Prints what a program can see of its objects, and its result. It would hang if a call behind the gate
 * waited. */
PROGRAM(observe) {
  cl_mem out = empty(256);
  cl_kernel k = WITH(add_one(), ints(64), out);
  cl_event *gate = closed_gate(), *done = run_on(queue, k, 64, gate);
  clEnqueueReadBuffer(queue, out, CL_FALSE, 0, 256, host, 0, NULL, event_slot());
  build("#ifdef cl_khr_fp64\n#endif\nkernel void k() {}", "");
  int flag = 0;
  clSetEventCallback(*done, CL_COMPLETE, on_complete, &flag);
  clSetUserEventStatus(*gate, CL_COMPLETE);
  clFinish(queue);
  while (__atomic_load_n(&flag, __ATOMIC_ACQUIRE) == 0) usleep(100);
  cl_ulong properties = 0, time = 0;
  char options[256] = "", name[64] = "";
  cl_program program;
  clGetCommandQueueInfo(queue, CL_QUEUE_PROPERTIES, sizeof properties, &properties, NULL);
  clGetKernelInfo(k, CL_KERNEL_PROGRAM, sizeof program, &program, NULL);
  clGetProgramBuildInfo(program, device, CL_PROGRAM_BUILD_OPTIONS, sizeof options, options, NULL);
  printf("%d %d %d %lu [%s] %zu\n", flag, host[0], host[63], (unsigned long)properties, options,
         device_limit(CL_DEVICE_MAX_MEM_ALLOC_SIZE));
  printf("%d %d\n", clGetEventProfilingInfo(*done, CL_PROFILING_COMMAND_END, sizeof time, &time, NULL),
         clGetKernelArgInfo(k, 0, CL_KERNEL_ARG_NAME, sizeof name, name, NULL));
}

static void* work_alone(void* program) {
  cl_command_queue own = clCreateCommandQueue(context, device, 0, NULL);
  cl_kernel k = clCreateKernel(program, "ramp", NULL);
  int result[64];
  for (int step = 0; step < 300; ++step) {
    cl_event done;
    cl_mem out = clCreateBuffer(context, 0, sizeof result, NULL, NULL);
    clEnqueueNDRangeKernel(own, WITH(k, out), 1, NULL, SIZES(64), NULL, 0, NULL, &done);
    clFlush(own);
    clEnqueueReadBuffer(queue, out, CL_TRUE, 0, sizeof result, result, 1, &done, NULL);
    if (result[63] != 63) exit(1);
    clReleaseEvent(done);
    clReleaseMemObject(out);
  }
  clReleaseKernel(k);
  clReleaseCommandQueue(own);
  return NULL;
}

PROGRAM(threads) {
  pthread_t workers[4];
  cl_program program;
  clGetKernelInfo(ramp(), CL_KERNEL_PROGRAM, sizeof program, &program, NULL);
  for (int at = 0; at < 4; ++at) pthread_create(&workers[at], NULL, work_alone, program);
  for (int at = 0; at < 4; ++at) pthread_join(workers[at], NULL);
}

/* COUNT launches that all differ. It prints the peak resident KiB after a quarter of them, and after all. */
PROGRAM(many_launches) {
  cl_kernel k = WITH(KERNEL(kernel void k(global int* v, int step) { v[step % 64] = step; }), empty(256));
  for (int step = 1, count = atoi(words[0]); step <= count; ++step) {
    cl_event done;
    struct rusage usage;
    ARG(k, 1, step);
    clEnqueueNDRangeKernel(queue, k, 1, NULL, SIZES(1), NULL, 0, NULL, &done);
    if (step % 100 == 0) clWaitForEvents(1, &done);
    clReleaseEvent(done);
    if ((step == count / 4 || step == count) && getrusage(RUSAGE_SELF, &usage) == 0)
      printf("%ld\n", usage.ru_maxrss);
  }
}

/* One work-item of many, which no sample is likely to meet, writes out of bounds. */
PROGRAM(rare_overrun) {
  cl_kernel k = KERNEL(kernel void k(global int* v) {
    size_t i = get_global_id(0);
    v[i == 31337 ? 60000 : i] = 1;
  });
  run(WITH(k, ints(60000)), 60000, 0);
}

PROGRAM(shared_virtual_memory) {
  int* shared = clSVMAlloc(context, CL_MEM_READ_WRITE, 256, 0);
  cl_kernel k = ramp();
  clSetKernelArgSVMPointer(k, 0, shared);
  run(k, 64, 0);
  clEnqueueSVMMemcpy(queue, CL_TRUE, fixed ? host : shared + 1, shared, 128, NO_EVENTS);
  clSVMFree(context, shared);
  void* queued = clSVMAlloc(context, CL_MEM_READ_WRITE, 256, 0);
  cl_event* freed = event_slot();
  clEnqueueSVMFree(queue, 1, &queued, NULL, NULL, 0, NULL, freed);
  clWaitForEvents(1, freed);
}

/* The exchange fails, and leaves 2 in `seen`. Oclgrind cannot build it. */
PROGRAM(index_from_failed_exchange) {
  const char* const source =
      "kernel void k(global int* out, global atomic_int* slot) {"
      "  int seen = 999; atomic_compare_exchange_strong_explicit(slot, &seen, 0, memory_order_relaxed,"
      "      memory_order_relaxed, memory_scope_work_group); out[seen] = 1; }";
  run(WITH(build(source, "-cl-std=CL3.0"), ints(4), holding((int[]){2}, 4)), 1, 0);
}
