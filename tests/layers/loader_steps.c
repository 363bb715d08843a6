/* Meets OpenCL loaders in the order of its arguments, and makes one mistake through each.
 *
 *   system   opens the system's loader
 *   closed   does so, and closes it afterwards
 *   newer    acts as a loader that starts layers only by clInitLayerWithProperties, and has 77 platforms
 *   child    runs the remaining steps in a child process */
#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl_icd.h>
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static void use(const cl_icd_dispatch* loader) {
  cl_uint platform_count = 0;
  loader->clGetPlatformIDs(0, NULL, &platform_count);
  printf("%u\n", platform_count);
  fflush(stdout);
  loader->clRetainContext(NULL);
}

static void* use_system_loader(void) {
  void* library = dlopen("libOpenCL.so.1", RTLD_NOW);
  cl_icd_dispatch loader = {0};
  *(void**)&loader.clGetPlatformIDs = dlsym(library, "clGetPlatformIDs");
  *(void**)&loader.clRetainContext = dlsym(library, "clRetainContext");
  use(&loader);
  return library;
}

static cl_int count_platforms(cl_uint capacity, cl_platform_id* platforms, cl_uint* count) {
  *count = 77;
  return capacity == 0 && platforms == NULL ? CL_SUCCESS : CL_INVALID_VALUE;
}

static cl_int retain_context(cl_context context) { return context == NULL ? CL_INVALID_CONTEXT : CL_SUCCESS; }

static void act_as_newer_loader(void) {
  static const cl_icd_dispatch own = {.clGetPlatformIDs = count_platforms, .clRetainContext = retain_context};
  const cl_icd_dispatch* table = &own;
  char* layers = strdup(getenv("OPENCL_LAYERS"));
  for (const char* path = strtok(layers, ":"); path != NULL; path = strtok(NULL, ":")) {
    cl_int (*start)(cl_uint, const cl_icd_dispatch*, cl_uint*, const cl_icd_dispatch**, const cl_properties*);
    cl_uint count = 0;
    *(void**)&start = dlsym(dlopen(path, RTLD_NOW), "clInitLayerWithProperties");
    if (start != NULL) start(sizeof own / sizeof(void*), table, &count, &table, NULL);
  }
  free(layers);
  use(table);
}

int main(int count, char** steps) {
  for (int at = 1; at < count; ++at) {
    if (strcmp(steps[at], "system") == 0) use_system_loader();
    if (strcmp(steps[at], "closed") == 0) dlclose(use_system_loader());
    if (strcmp(steps[at], "newer") == 0) act_as_newer_loader();
    if (strcmp(steps[at], "child") != 0) continue;
    steps[at] = steps[0];
    if (fork() == 0) execv(steps[0], steps + at);
    wait(NULL);
    break;
  }
  return 0;
}
