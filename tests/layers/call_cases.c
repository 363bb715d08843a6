/* The error conditions of buffers, transfers and programs. */
#include "case.h"

#define ORIGIN SIZES(0, 0, 0)

CASE(buffer_above_limit, "error alloc-above-limit", "CL_DEVICE_MAX_MEM_ALLOC_SIZE") {
  empty(fixed ? 4096 : device_limit(CL_DEVICE_MAX_MEM_ALLOC_SIZE) + 1);
}

CASE(size_through_int, "error size-overflow", "18446744071718551616;-1991000000") {
  empty(fixed ? 4096 : (size_t)-1991000000);
}
CASE(transfer_size_negative, "error size-overflow", "-4") { download(ints(4), 0, fixed ? 4 : -4); }
CASE(buffer_of_no_bytes, "error empty-buffer", "CL_INVALID_BUFFER_SIZE") { empty(fixed); }
CASE(map_of_no_bytes, "error empty-buffer", "clEnqueueMapBuffer") {
  cl_mem memory = ints(4);
  void* pointer = map(memory, CL_MAP_READ, 0, fixed);
  if (fixed) unmap(memory, pointer);
}

CASE(pointer_without_flag, "error host-ptr-flags", "CL_MEM_COPY_HOST_PTR") {
  made(fixed ? CL_MEM_COPY_HOST_PTR : CL_MEM_ALLOC_HOST_PTR, 16, host);
}
CASE(flag_without_pointer, "error host-ptr-flags", "CL_MEM_USE_HOST_PTR;NULL") {
  made(CL_MEM_USE_HOST_PTR, 16, fixed ? host : NULL);
}
CASE(use_and_copy, "error host-ptr-flags", "together") {
  made(CL_MEM_COPY_HOST_PTR | (fixed ? CL_MEM_ALLOC_HOST_PTR : CL_MEM_USE_HOST_PTR), 16, host);
}
CASE(read_only_and_write_only, "error invalid-flags", "0x6") {
  made(CL_MEM_READ_ONLY | (fixed ? CL_MEM_HOST_WRITE_ONLY : CL_MEM_WRITE_ONLY), 16, NULL);
}
CASE(flag_of_another_call, "error invalid-flags", "0x400") {
  made(fixed ? 0 : CL_MEM_SVM_FINE_GRAIN_BUFFER, 16, NULL);
}

CASE(sub_buffer_misaligned, "error sub-buffer-misaligned", "1000") {
  part_of(empty(8192), 0, fixed ? 4096 : 1000, 1000);
}
CASE(sub_buffer_past_end, "error buffer-overrun", "4097;8192") {
  part_of(empty(8192), 0, 4096, fixed ? 4096 : 4097);
}
CASE(sub_buffer_empty, "error empty-buffer", "0 bytes") { part_of(empty(16), 0, 0, fixed); }
CASE(sub_buffer_with_pointer_flag, "error host-ptr-flags", "sub-buffer") {
  part_of(ints(4), fixed ? 0 : CL_MEM_COPY_HOST_PTR, 0, 4);
}
CASE(sub_buffer_allows_more, "error access-flags", "forbid") {
  part_of(made(CL_MEM_READ_ONLY, 16, NULL), fixed ? CL_MEM_READ_ONLY : CL_MEM_READ_WRITE, 0, 4);
}
CASE(sub_buffer_of_sub_buffer, "error invalid-handle", "is a sub-buffer") {
  part_of(fixed ? empty(16) : part_of(empty(16), 0, 0, 8), 0, 0, 4);
}

CASE(read_past_end, "error buffer-overrun", "clEnqueueReadBuffer;from byte 8;has 16") {
  download(ints(4), 8, fixed ? 8 : 16);
}
CASE(copy_past_end, "error buffer-overrun", "clEnqueueCopyBuffer") {
  clEnqueueCopyBuffer(queue, ints(8), empty(fixed ? 32 : 16), 0, 0, 32, NO_EVENTS);
}
CASE(fill_past_end, "error buffer-overrun", "clEnqueueFillBuffer") {
  clEnqueueFillBuffer(queue, empty(16), host, 4, fixed ? 0 : 4, 16, NO_EVENTS);
}
CASE(rect_past_end, "error buffer-overrun", "4 rows") {
  clEnqueueReadBufferRect(queue, ints(64), CL_TRUE, SIZES(0, fixed ? 0 : 1, 0), ORIGIN, SIZES(16, 4, 1), 64,
                          0, 0, 0, host, NO_EVENTS);
}
CASE(image_past_end, "error buffer-overrun", "pixels") {
  clEnqueueWriteImage(queue, image(0, CL_FLOAT), CL_TRUE, ORIGIN, SIZES(fixed ? 8 : 128, 8, 1), 0, 0, host,
                      NO_EVENTS);
}
CASE(rect_depth_zero, "error invalid-region", "{16, 4, 0}") {
  clEnqueueReadBufferRect(queue, ints(64), CL_TRUE, ORIGIN, ORIGIN, SIZES(16, 4, fixed), 0, 0, 0, 0, host,
                          NO_EVENTS);
}
CASE(pitch_in_elements, "error invalid-region", "row pitch 16") {
  clEnqueueWriteBufferRect(queue, empty(256), CL_TRUE, ORIGIN, ORIGIN, SIZES(64, 4, 1), 0, 0, fixed ? 64 : 16,
                           0, host, NO_EVENTS);
}

CASE(copy_onto_itself, "error copy-overlap", "CL_MEM_COPY_OVERLAP") {
  cl_mem memory = ints(16);
  clEnqueueCopyBuffer(queue, memory, memory, 0, fixed ? 32 : 28, 32, NO_EVENTS);
}
CASE(copy_between_overlapping_parts, "error copy-overlap", "same memory") {
  cl_mem whole = ints(4096);
  clEnqueueCopyBuffer(queue, part_of(whole, 0, 0, 8192), part_of(whole, 0, fixed ? 8192 : 4096, 8192), 0, 0,
                      8192, NO_EVENTS);
}
CASE(rect_copy_onto_itself, "error copy-overlap", "overlaps") {
  cl_mem memory = ints(64);
  clEnqueueCopyBufferRect(queue, memory, memory, ORIGIN, SIZES(fixed ? 32 : 16, 0, 0), SIZES(32, 4, 1), 64, 0,
                          64, 0, NO_EVENTS);
}

CASE(host_may_not_read, "error access-flags", "CL_MEM_HOST_WRITE_ONLY") {
  download(made(CL_MEM_COPY_HOST_PTR | (fixed ? CL_MEM_HOST_READ_ONLY : CL_MEM_HOST_WRITE_ONLY), 16, host), 0,
           16);
}
CASE(upload_from_null, "error invalid-value", "ptr is NULL") {
  upload(empty(16), 0, 16, fixed ? host : NULL);
}
CASE(pattern_of_three_floats, "error invalid-value", "12 bytes") {
  clEnqueueFillBuffer(queue, empty(48), host, fixed ? 16 : 12, 0, 48, NO_EVENTS);
}
CASE(images_of_two_formats, "error invalid-value", "CL_IMAGE_FORMAT_MISMATCH") {
  clEnqueueCopyImage(queue, image(CL_MEM_COPY_HOST_PTR, CL_FLOAT),
                     image(0, fixed ? CL_FLOAT : CL_SIGNED_INT32), ORIGIN, ORIGIN, SIZES(8, 8, 1), NO_EVENTS);
}
CASE(wait_list_missing, "error invalid-wait-list", "length is 1") {
  clEnqueueMarkerWithWaitList(queue, !fixed, NULL, NULL);
}
CASE(buffer_is_null, "error invalid-handle", "buffer is NULL") { download(fixed ? ints(4) : NULL, 0, 16); }
CASE(kernel_for_buffer, "error invalid-handle", "is a kernel") {
  download(fixed ? ints(4) : (cl_mem)ramp(), 0, 16);
}

CASE(buffer_of_other_context, "error context-mismatch", "buffer;kernel") {
  cl_kernel k = ramp();
  if (!fixed) context = another_context();
  ARG(k, 0, empty(16));
}
CASE(queue_of_other_context, "error context-mismatch", "kernel;command queue") {
  cl_kernel k = WITH(ramp(), empty(16));
  if (!fixed) context = another_context();
  run_on(another_queue(0), k, 4, NULL);
}

static const char* const staircase = "kernel void staircase(global int* h) { h[0] = STEP_SIZE; }";

static void make_kernel(cl_program program, const char* name) {
  cl_kernel k = clCreateKernel(program, name, NULL);
  if (k != NULL) clReleaseKernel(k);
}

static cl_program built(const char* options) {
  cl_program program = program_of(staircase);
  clBuildProgram(program, 0, NULL, options, NULL, NULL);
  return program;
}

CASE(build_log_ignored, "error build-error", "STEP_SIZE") {
  make_kernel(built(fixed ? "-DSTEP_SIZE=6" : ""), "staircase");
}
CASE(compile_log_ignored, "error build-error", "STEP_SIZE") {
  clCompileProgram(program_of(staircase), 0, NULL, fixed ? "-DSTEP_SIZE=6" : "", 0, NULL, NULL, NULL, NULL);
}
CASE(header_missing, "error build-error", "absent.h") {
  clBuildProgram(program_of("#ifndef FIXED\n#include \"absent.h\"\n#endif\nkernel void k() {}"), 0, NULL,
                 fixed ? "-DFIXED" : "", NULL, NULL);
}
CASE(kernel_misspelt, "error kernel-not-found", "stair_case") {
  make_kernel(built("-DSTEP_SIZE=6"), fixed ? "staircase" : "stair_case");
}
CASE(never_built, "error invalid-build", "not been built") {
  make_kernel(fixed ? built("-DSTEP_SIZE=6") : program_of(staircase), "staircase");
}
CASE(built_again_with_kernel_alive, "error invalid-build", "1 kernel") {
  cl_program program = built("-DSTEP_SIZE=6");
  cl_kernel k = clCreateKernel(program, "staircase", NULL);
  if (fixed) clReleaseKernel(k);
  clBuildProgram(program, 0, NULL, "-DSTEP_SIZE=7", NULL, NULL);
  if (!fixed) clReleaseKernel(k);
}
CASE(linked_without_compiling, "error invalid-build", "not been compiled") {
  cl_program input = program_of(staircase);
  if (fixed) clCompileProgram(input, 0, NULL, "-DSTEP_SIZE=6", 0, NULL, NULL, NULL, NULL);
  cl_program linked = clLinkProgram(context, 0, NULL, "", 1, &input, NULL, NULL, NULL);
  if (linked != NULL) clReleaseProgram(linked);
}
CASE(device_count_without_list, "error invalid-value", "device list") {
  clBuildProgram(program_of("kernel void k() {}"), !fixed, NULL, "", NULL, NULL);
}
CASE(source_is_null, "error invalid-value", "source") { program_of(fixed ? "" : NULL); }

CASE(other_call_fails, "error call-failed", "clCreateContext(;num_devices = 0;CL_INVALID_VALUE") {
  cl_context other = clCreateContext(NULL, fixed, &device, NULL, NULL, NULL);
  if (other != NULL) clReleaseContext(other);
}
CASE(answer_does_not_fit, "warning call-failed", "param_value_size = 1") {
  clGetDeviceInfo(device, CL_DEVICE_NAME, fixed ? 256 : 1, host, NULL);
}

SILENT(looks_for_another_device_first) {
  cl_platform_id platform;
  clGetDeviceInfo(device, CL_DEVICE_PLATFORM, sizeof platform, &platform, NULL);
  clGetDeviceIDs(platform, CL_DEVICE_TYPE_CUSTOM, 0, NULL, &(cl_uint){0});
}

CASE(image_above_limit, "error alloc-above-limit", "an image") {
  const size_t side = 4096, layer_bytes = side * side * 16;
  const size_t layers = device_limit(CL_DEVICE_MAX_MEM_ALLOC_SIZE) / layer_bytes + 1;
  const cl_image_desc small = {CL_MEM_OBJECT_IMAGE2D, 8, 8},
                      large = {CL_MEM_OBJECT_IMAGE2D_ARRAY, side, side, 0, layers};
  cl_mem memory =
      clCreateImage(context, 0, &(cl_image_format){CL_RGBA, CL_FLOAT}, fixed ? &small : &large, NULL, NULL);
  if (memory != NULL) clReleaseMemObject(memory);
}

/* NVIDIA's compute capability, which other devices do not know. */
SILENT(vendor_property_probed) { device_limit(0x4000); }
