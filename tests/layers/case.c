#include "case.h"

#include <sys/wait.h>
#include <unistd.h>

enum { max_count = 1024 };

int fixed;
char** words;
cl_device_id device;
cl_context context;
cl_command_queue queue;
int host[1 << 16];

static struct {
  const char *name, *finding, *mentions;
  void (*run)(void);
} cases[max_count];
static int case_count;

static cl_context contexts[max_count];
static cl_command_queue queues[max_count];
static cl_program programs[max_count];
static cl_kernel kernels[max_count];
static cl_mem memories[max_count];
static cl_event events[max_count];
static int context_count, queue_count, program_count, kernel_count, memory_count, event_count;

void add_case(const char* name, const char* finding, const char* mentions, void (*body)(void)) {
  cases[case_count++] = (__typeof__(cases[0])){name, finding, mentions, body};
}

cl_program program_of(const char* source) {
  return programs[program_count++] = clCreateProgramWithSource(context, 1, &source, NULL, NULL);
}

static cl_kernel first_kernel(cl_program program, const char* options) {
  char name[256] = "";
  if (clBuildProgram(program, 0, NULL, options, NULL, NULL) != CL_SUCCESS) exit(2);
  clGetProgramInfo(program, CL_PROGRAM_KERNEL_NAMES, sizeof name, name, NULL);
  return kernels[kernel_count++] = clCreateKernel(program, strtok(name, ";"), NULL);
}

cl_kernel build(const char* source, const char* options) { return first_kernel(program_of(source), options); }

cl_kernel reloaded(cl_kernel kernel) {
  cl_program program;
  size_t bytes;
  clGetKernelInfo(kernel, CL_KERNEL_PROGRAM, sizeof program, &program, NULL);
  clGetProgramInfo(program, CL_PROGRAM_BINARY_SIZES, sizeof bytes, &bytes, NULL);
  const unsigned char* binary = malloc(bytes);
  clGetProgramInfo(program, CL_PROGRAM_BINARIES, sizeof binary, &binary, NULL);
  program = programs[program_count++] =
      clCreateProgramWithBinary(context, 1, &device, &bytes, &binary, NULL, NULL);
  free((void*)binary);
  return first_kernel(program, "");
}

cl_kernel add_one(void) {
  return KERNEL(kernel void add_one(global const int* in, global int* out) {
    out[get_global_id(0)] = in[get_global_id(0)] + 1;
  });
}

cl_kernel ramp(void) {
  return KERNEL(kernel void ramp(global int* out) { out[get_global_id(0)] = get_global_id(0); });
}

cl_mem made(cl_mem_flags flags, size_t bytes, const void* data) {
  return memories[memory_count++] = clCreateBuffer(context, flags, bytes, (void*)data, NULL);
}

cl_mem empty(size_t bytes) { return made(0, bytes, NULL); }

cl_mem holding(const void* data, size_t bytes) { return made(CL_MEM_COPY_HOST_PTR, bytes, data); }

cl_mem ints(size_t count) { return holding(host, count * sizeof(int)); }

cl_mem floats(size_t count) {
  float values[count];
  for (size_t i = 0; i < count; ++i) values[i] = i;
  return holding(values, sizeof values);
}

cl_mem part_of(cl_mem whole, cl_mem_flags flags, size_t origin, size_t bytes) {
  const cl_buffer_region region = {origin, bytes};
  return memories[memory_count++] =
             clCreateSubBuffer(whole, flags, CL_BUFFER_CREATE_TYPE_REGION, &region, NULL);
}

cl_mem image(cl_mem_flags flags, cl_channel_type type) {
  const cl_image_format format = {CL_RGBA, type};
  const cl_image_desc description = {CL_MEM_OBJECT_IMAGE2D, 8, 8};
  void* data = (flags & CL_MEM_COPY_HOST_PTR) != 0 ? host : NULL;
  return memories[memory_count++] = clCreateImage(context, flags, &format, &description, data, NULL);
}

cl_command_queue another_queue(cl_command_queue_properties properties) {
  return queues[queue_count++] = clCreateCommandQueue(context, device, properties, NULL);
}

cl_context another_context(void) {
  return contexts[context_count++] = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
}

cl_event* event_slot(void) { return &events[event_count++]; }

cl_event* closed_gate(void) {
  cl_event* gate = event_slot();
  *gate = clCreateUserEvent(context, NULL);
  return gate;
}

size_t device_limit(cl_device_info name) {
  size_t value = 0;
  clGetDeviceInfo(device, name, sizeof value, &value, NULL);
  return value;
}

cl_int launch(cl_kernel kernel, cl_uint dimensions, const size_t* global, const size_t* local) {
  return clEnqueueNDRangeKernel(queue, kernel, dimensions, NULL, global, local, NO_EVENTS);
}

cl_int run(cl_kernel kernel, size_t global, size_t local) {
  return launch(kernel, 1, &global, local != 0 ? &local : NULL);
}

cl_event* run_on(cl_command_queue on, cl_kernel kernel, size_t global, const cl_event* after) {
  cl_event* done = event_slot();
  clEnqueueNDRangeKernel(on, kernel, 1, NULL, &global, NULL, after != NULL, after, done);
  clFlush(on);
  return done;
}

void upload(cl_mem to, size_t offset, size_t bytes, const void* from) {
  clEnqueueWriteBuffer(queue, to, CL_TRUE, offset, bytes, from, NO_EVENTS);
}

void download(cl_mem from, size_t offset, size_t bytes) {
  clEnqueueReadBuffer(queue, from, CL_TRUE, offset, bytes, host, NO_EVENTS);
}

void* map(cl_mem memory, cl_map_flags flags, size_t offset, size_t bytes) {
  return clEnqueueMapBuffer(queue, memory, CL_TRUE, flags, offset, bytes, NO_EVENTS, NULL);
}

void unmap(cl_mem memory, void* pointer) { clEnqueueUnmapMemObject(queue, memory, pointer, NO_EVENTS); }

#define FOR_EACH(list, count, function)       \
  for (int at = count - 1; at >= 0; --at) {   \
    if (list[at] != NULL) function(list[at]); \
  }

static int run_case(int index) {
  cl_platform_id platforms[8];
  const char* chosen = getenv("CLFIT_TEST_PLATFORM");
  alarm(60);
  for (size_t i = 0; i < sizeof host / sizeof *host; ++i) host[i] = i;
  if (clGetPlatformIDs(8, platforms, NULL) != CL_SUCCESS) return 2;
  clGetDeviceIDs(platforms[chosen != NULL ? atoi(chosen) : 0], CL_DEVICE_TYPE_ALL, 1, &device, NULL);
  context = another_context();
  queue = another_queue(0);
  cases[index].run();
  FOR_EACH(queues, queue_count, clFinish)
  FOR_EACH(events, event_count, clReleaseEvent)
  FOR_EACH(kernels, kernel_count, clReleaseKernel)
  FOR_EACH(programs, program_count, clReleaseProgram)
  FOR_EACH(memories, memory_count, clReleaseMemObject)
  FOR_EACH(queues, queue_count, clReleaseCommandQueue)
  FOR_EACH(contexts, context_count, clReleaseContext)
  return 0;
}

static int run_twins(void) {
  int failed_count = 0;
  cl_uint platform_count;
  fixed = 1;
  clGetPlatformIDs(0, NULL, &platform_count); /* The children share the loaded driver. */
  for (int index = 0, status; index < case_count; ++index) {
    if (strcmp(cases[index].finding, "program") == 0) continue;
    if (fork() == 0) exit(run_case(index));
    wait(&status);
    if (status != 0) fprintf(stderr, "%s ended with %#x\n", cases[index].name, status);
    failed_count += status != 0;
  }
  return failed_count != 0;
}

int main(int count, char** arguments) {
  if (count < 2) return 2;
  if (strcmp(arguments[1], "--twins") == 0) return run_twins();
  const int lists = strcmp(arguments[1], "--list") == 0;
  words = arguments + 2;
  fixed = count > 2 && strcmp(words[0], "fixed") == 0;
  for (int index = 0; index < case_count; ++index) {
    if (lists) printf("%s\t%s\t%s\n", cases[index].name, cases[index].finding, cases[index].mentions);
    if (strcmp(arguments[1], cases[index].name) == 0) return run_case(index);
  }
  return lists ? 0 : 2;
}
