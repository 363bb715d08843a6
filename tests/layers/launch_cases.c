/* Ranges, work-groups and the device's limits. */
#include "case.h"

CASE(matrix_in_one_dimension, "warning work-dim-mismatch", "mat_fill;get_global_id(1);work_dim 1") {
  cl_kernel k =
      KERNEL(kernel void mat_fill(global int* m) { m[get_global_id(1) * 8 + get_global_id(0)] = 1; });
  launch(WITH(k, empty(256)), fixed ? 2 : 1, SIZES(8, 8), NULL);
}

CASE(dimension_in_macro_and_helper, "warning work-dim-mismatch", "get_global_id(2);work_dim 2") {
  cl_kernel k = build(
      "#define AT(d) id(d)\n int id(uint d) { return get_global_id(d); }\n"
      "kernel void volume(global int* v) { v[(AT(DEPTH) * 4 + AT(1)) * 4 + AT(0)] = 1; }",
      "-DDEPTH=2");
  launch(WITH(k, empty(256)), fixed ? 3 : 2, SIZES(4, 4, 4), NULL);
}

CASE(dimension_by_group_id, "warning work-dim-mismatch", "get_group_id(1)") {
  cl_kernel k = KERNEL(kernel void tiles(global int* m) { m[get_group_id(1) * 8 + get_global_id(0)] = 1; });
  launch(WITH(k, empty(256)), fixed ? 2 : 1, SIZES(8, 8), SIZES(4, 1));
}

CASE(dimension_behind_device_macro, "warning work-dim-mismatch", "get_global_id(1)") {
  cl_kernel k = build(
      "kernel void k(global int* m) {\n#if __OPENCL_VERSION__ >= 110\n m[get_global_id(1) * 8 + "
      "get_global_id(0)] = 1;\n"
      "#else\n m[get_global_id(2)] = 1;\n#endif\n}",
      "");
  launch(WITH(k, empty(256)), fixed ? 2 : 1, SIZES(8, 8), NULL);
}

CASE(dimension_ignored_by_kernel, "warning work-dim-mismatch", "ramp;dimension 1") {
  launch(WITH(ramp(), empty(256)), 2, fixed ? SIZES(64, 1) : SIZES(8, 8), NULL);
}

SILENT(dimension_of_other_code) {
  cl_kernel k = build(
      "int unused(void) { return get_global_id(2); } // get_global_id(1)\n"
      "kernel void k(global int* m) { m[get_global_id(0)] = get_global_size(1); if (0) m[get_global_id(1)] = "
      "1; }",
      "");
  run(WITH(k, empty(256)), 64, 0);
}

SILENT(dimension_asked_for) {
  run(WITH(KERNEL(kernel void k(global int* m) {
             m[get_global_id(0) + (get_work_dim() > 1 ? get_global_id(1) : 0)] = 1;
           }),
           empty(256)),
      64, 0);
}

CASE(local_size_not_dividing, "error local-size-not-dividing", "ramp;1000;64") {
  run(WITH(ramp(), empty(4096)), fixed ? 1024 : 1000, 64);
}

CASE(local_size_array_short, "error local-size-not-dividing", "120;23;dimension 1") {
  cl_kernel k = KERNEL(kernel void rows(global int* m) { m[get_global_id(1) * 4 + get_global_id(0)] = 1; });
  launch(WITH(k, empty(1920)), 2, SIZES(4, 120), SIZES(4, fixed ? 1 : 23));
}

CASE(local_size_zero, "error local-size-not-dividing", "local size 0") {
  cl_kernel k = WITH(ramp(), empty(256));
  run(k, 64, 0);
  launch(k, 1, SIZES(64), SIZES(fixed ? 8 : 0));
}

CASE(last_chunk_not_dividing, "error local-size-not-dividing", "40;16") {
  cl_kernel k = WITH(ramp(), empty(256));
  for (size_t left = fixed ? 1024 : 1000; left != 0; left -= left < 64 ? left : 64)
    run(k, left < 64 ? left : 64, 16);
}

CASE(group_product_too_large, "error work-group-too-large", "board;96 x 96;9216") {
  cl_kernel k =
      KERNEL(kernel void board(global uchar * b) { b[get_global_id(1) * 96 + get_global_id(0)] = 1; });
  launch(WITH(k, empty(9216)), 2, SIZES(96, 96), fixed ? SIZES(8, 8) : SIZES(96, 96));
}

CASE(group_is_whole_range, "error work-group-too-large", "16384") {
  run(WITH(ramp(), empty(65536)), 16384, fixed ? 64 : 16384);
}

static cl_kernel of_required_size(void) {
  return WITH(KERNEL(__attribute__((reqd_work_group_size(16, 1, 1)))
                     kernel void sized(global int* v) { v[get_global_id(0)] = 1; }),
              empty(256));
}

CASE(required_size_differs, "error required-size-mismatch", "sized;16, 1, 1;{8}") {
  run(of_required_size(), 64, fixed ? 16 : 8);
}

CASE(required_size_of_binary, "error required-size-mismatch", "sized;{8}") {
  run(WITH(reloaded(of_required_size()), empty(256)), 64, fixed ? 16 : 8);
}

CASE(range_rounded_down_to_zero, "any empty-range", "ramp;{0}") {
  run(WITH(ramp(), empty(256)), (fixed ? 50 + 63 : 50) / 64 * 64, 64);
}

CASE(range_empty_in_second_dimension, "any empty-range", "{64, 0}") {
  launch(WITH(ramp(), empty(256)), 2, SIZES(64, fixed), NULL);
}

CASE(count_given_as_work_dim, "error invalid-range", "work_dim 64") {
  launch(WITH(ramp(), empty(256)), fixed ? 1 : 64, SIZES(64, 1, 1), NULL);
}

CASE(negative_global_offset, "error size-overflow", "offset;-1") {
  clEnqueueNDRangeKernel(queue, WITH(ramp(), empty(256)), 1, SIZES(fixed ? 1 : -1), SIZES(8), NULL,
                         NO_EVENTS);
}

static cl_kernel with_two_tiles(void) {
  return KERNEL(kernel void tiled(global int* v, local int* left, local int* right) {
    local int own[256];
    size_t i = get_local_id(0);
    own[i] = left[i] = right[i] = i;
    barrier(CLK_LOCAL_MEM_FENCE);
    v[get_global_id(0)] = own[i ^ 1] + left[i ^ 1] + right[i ^ 1];
  });
}

static void run_with_tiles(cl_kernel k, size_t bytes) {
  clSetKernelArg(k, 1, bytes, NULL);
  clSetKernelArg(k, 2, bytes, NULL);
  run(WITH(k, empty(256)), 64, 16);
}

CASE(local_sized_for_all_data, "error local-memory-overflow", "tiled;5120000;left") {
  run_with_tiles(with_two_tiles(), fixed ? 64 : 5120000);
}

CASE(local_sum_too_large, "error local-memory-overflow", "1024 for its own") {
  run_with_tiles(with_two_tiles(), device_limit(CL_DEVICE_LOCAL_MEM_SIZE) / (fixed ? 4 : 2));
}

CASE(local_of_binary_too_large, "error local-memory-overflow", "5120000") {
  run_with_tiles(reloaded(with_two_tiles()), fixed ? 64 : 5120000);
}

CASE(local_array_too_large, "error local-memory-overflow", "8000000") {
  cl_kernel k = build(
      "kernel void k(global int* v) { local int tile[COUNT]; tile[get_local_id(0)] = 1; "
      "barrier(CLK_LOCAL_MEM_FENCE);"
      "v[get_global_id(0)] = tile[get_local_id(0) ^ 1]; }",
      fixed ? "-D COUNT=16" : "-D COUNT=2000000");
  run(WITH(k, empty(256)), 64, 16);
}

CASE(constant_buffer_too_large, "error constant-memory-overflow", "table") {
  const size_t bytes = device_limit(CL_DEVICE_MAX_CONSTANT_BUFFER_SIZE) + (fixed ? 0 : 4);
  cl_mem table = empty(bytes);
  upload(table, 0, 4, host);
  run(WITH(KERNEL(kernel void k(constant int* table, global int* v) { *v = *table; }), table, empty(4)), 1,
      0);
}

static void build_with_parameters(const char* type, int count) {
  static char source[32768];
  char* end = source + sprintf(source, "kernel void sum_strips(global int* total");
  for (int i = 0; i < count; ++i) end += sprintf(end, ", %s s%d", type, i);
  sprintf(end, ") { *total = 1; }");
  build(source, "");
}

CASE(pointer_for_each_strip, "error too-many-args", "sum_strips;600 arguments") {
  build_with_parameters("global int*", fixed ? 100 : 599);
}

CASE(wide_values_as_arguments, "error too-many-args", "5128 bytes") {
  build_with_parameters("long16", fixed ? 4 : 40);
}

CASE(large_struct_by_value, "error too-many-args", "40008 bytes") {
  build("typedef struct { float w[COUNT]; } Table; kernel void k(global float* v, Table t) { *v = t.w[1]; }",
        fixed ? "-DCOUNT=10" : "-DCOUNT=10000");
}

CASE(dimension_in_linked_function, "warning work-dim-mismatch", "get_global_id(1)") {
  const cl_program parts[] = {
      program_of("static int step(void) { return 800; } int row(void) { return get_global_id(1) % step(); }"),
      program_of("static int step(void) { return 8; } int row(void);"
                 "kernel void k(global int* out) { out[row() * step() + get_global_id(0)] = 1; }")};
  for (int i = 0; i < 2; ++i) clCompileProgram(parts[i], 0, NULL, "", 0, NULL, NULL, NULL, NULL);
  cl_program linked = clLinkProgram(context, 0, NULL, "", 2, parts, NULL, NULL, NULL);
  cl_kernel k = clCreateKernel(linked, "k", NULL);
  launch(WITH(k, empty(256)), fixed ? 2 : 1, SIZES(8, 8), NULL);
  clReleaseKernel(k);
  clReleaseProgram(linked);
}
