/* A layer that makes a driver seem to have OpenCL 3.1, immutable memory and mipmaps. It moves no pixels. */
#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl_layer.h>
#include <string.h>

static const cl_icd_dispatch* driver;
static cl_uint mip_level_count; /* Of the last image. */

static cl_int answer(const void* from, size_t size_bytes, void* to, size_t* size_result) {
  if (to != NULL) memcpy(to, from, size_bytes);
  if (size_result != NULL) *size_result = size_bytes;
  return CL_SUCCESS;
}

static cl_int get_platform_info(cl_platform_id platform, cl_uint name, size_t capacity, void* to,
                                size_t* size) {
  static const char version[] = "OpenCL 3.1 mock";
  if (name == CL_PLATFORM_VERSION) return answer(version, sizeof version, to, size);
  return driver->clGetPlatformInfo(platform, name, capacity, to, size);
}

static cl_int set_argument(cl_kernel kernel, cl_uint index, size_t size_bytes, const void* value) {
  return driver->clSetKernelArg(kernel, index, size_bytes == 0 ? 1 : size_bytes, value);
}

static cl_mem create_buffer(cl_context context, cl_mem_flags flags, size_t size, void* host, cl_int* status) {
  return driver->clCreateBuffer(context, flags & ~(cl_mem_flags)(1 << 6), size, host, status);
}

static cl_mem create_image(cl_context context, cl_mem_flags flags, const cl_image_format* format,
                           const cl_image_desc* description, void* host, cl_int* status) {
  cl_image_desc plain = *description;
  mip_level_count = plain.num_mip_levels;
  plain.num_mip_levels = 0;
  return driver->clCreateImage(context, flags, format, &plain, host, status);
}

static cl_int get_image_info(cl_mem image, cl_uint name, size_t capacity, void* to, size_t* size) {
  if (name == CL_IMAGE_NUM_MIP_LEVELS) return answer(&mip_level_count, sizeof mip_level_count, to, size);
  return driver->clGetImageInfo(image, name, capacity, to, size);
}

static cl_int accept(void) { return CL_SUCCESS; }

cl_int clGetLayerInfo(cl_layer_info name, size_t capacity, void* to, size_t* size) {
  const cl_layer_api_version version = CL_LAYER_API_VERSION_100;
  return name == CL_LAYER_API_VERSION && capacity >= sizeof version
             ? answer(&version, sizeof version, to, size)
             : CL_INVALID_VALUE;
}

cl_int clInitLayer(cl_uint count, const cl_icd_dispatch* target, cl_uint* own_count,
                   const cl_icd_dispatch** own) {
  static cl_icd_dispatch table = {.clGetPlatformInfo = get_platform_info,
                                  .clSetKernelArg = set_argument,
                                  .clCreateBuffer = create_buffer,
                                  .clCreateImage = create_image,
                                  .clGetImageInfo = get_image_info};
  table.clEnqueueReadImage = (__typeof__(table.clEnqueueReadImage))(void (*)(void))accept;
  table.clEnqueueWriteImage = (__typeof__(table.clEnqueueWriteImage))(void (*)(void))accept;
  driver = target;
  *own_count = count < sizeof table / sizeof(void*) ? count : sizeof table / sizeof(void*);
  *own = &table;
  return CL_SUCCESS;
}
