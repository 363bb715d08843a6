/* Which bytes kernels touch. */
#include "case.h"

/* Launches 512 work-items in groups of 64 on `out`, which has 505 ints in the mistake; n is 505. */
static void overrun(const char* helpers, const char* body) {
  char source[1024];
  sprintf(source, "%s\nkernel void fill(global int* out, int n) { %s }", helpers, body);
  run(WITH(build(source, ""), ints(fixed ? 512 : 505), 505), 512, 64);
}
#define OVERRUN(name, helpers, body) \
  CASE(name, "error buffer-overrun", "fill;\"out\";28 bytes past") { overrun(helpers, body); }

OVERRUN(rounded_up, "", "out[get_global_id(0)] = 1;")
OVERRUN(by_group_and_local_id, "#define ID (get_group_id(0) * get_local_size(0) + get_local_id(0))",
        "out[ID] = 1;")
OVERRUN(through_helpers, "void put(global int* p) { *p = 1; } int id(void) { return get_global_id(0); }",
        "put(&out[id()]);")
OVERRUN(through_moved_pointer, "", "out += get_global_id(0); *out++ = 1;")
OVERRUN(through_cast, "", "((global float*)((global char*)out + 4 * get_global_id(0)))[0] = 1;")
OVERRUN(through_vector_store, "", "if (get_global_id(0) < 128) vstore4((int4)1, get_global_id(0), out);")
OVERRUN(through_atomic, "", "atomic_inc(out + get_global_id(0));")
OVERRUN(through_vector_of_ids, "",
        "int2 at = (int2)(get_local_id(0), get_group_id(0)); out[at.y * 64 + at.x] = 1;")
OVERRUN(through_vector_arithmetic_and_table, "constant int2 steps[] = {(int2)(0), (int2)(1, 2)};",
        "int2 at = (int2)(get_local_id(0), get_group_id(0)) + steps[1] - 1; out[select(0, at.y * 64 + at.x - "
        "64, n)] = 1;")
OVERRUN(through_struct, "typedef struct { global int* data; int at; } Place;",
        "Place p = {out, 0}; p.at = get_global_id(0); p.data[p.at] = 1;")
OVERRUN(through_returned_struct,
        "typedef struct { int x, y; } At; At at(void) { At a; a.x = get_local_id(0); a.y = get_group_id(0); "
        "return a; }",
        "At a = at(); out[mad24(a.y, 64, a.x)] = 1;")
OVERRUN(through_out_parameter, "void find(int* i) { *i = get_global_id(0); }", "int i; find(&i); out[i] = 1;")
OVERRUN(through_private_array, "",
        "size_t id[2]; for (int d = 0; d < 1; ++d) id[d] = get_global_id(d); out[id[0]] = 1;")
OVERRUN(guard_on_local_id, "", "if (get_local_id(0) < n) out[get_global_id(0)] = 1;")
OVERRUN(guard_after_access, "",
        "int v = out[get_global_id(0)]; if (get_global_id(0) >= n) return; out[get_global_id(0)] = v;")
OVERRUN(after_unknown_loop, "",
        "float x = n; int k = 0; while (x > 1.5f) { x *= 0.5f; ++k; } out[get_global_id(0)] = k;")
OVERRUN(in_long_loop, "", "if (get_global_id(0) == 0) for (int i = 0; i < 512; ++i) out[i] = i;")
OVERRUN(in_both_arms, "", "size_t i = get_global_id(0); if (sin((float)i) > 0) out[i] = 1; else out[i] = 2;")

SILENT(guarded_in_every_way) {
  const char* const bodies[] = {
      "if (i < n) out[i] = 1;",
      "if (i >= n) return; out[i] = 1;",
      "out[min(i, n - 1)] = 1; out[clamp(i - 3, 0, n - 1)] = 1; out[i % n] = 1;",
      "out[i < n ? i : 0] = i < n && out[i] > 0;",
      "for (int j = i; j < n; j += get_global_size(0)) out[j] = 1;",
      "if ((float)i < n) out[i] = 1;",
      "if (i >= n) goto end; out[i] = 1; end:;",
      "int2 at = (int2)(i, 0); if (all(at < (int2)(n, 1))) out[at.x] = 1;",
      "int2 at = (int2)(i, 0); at = min(at, (int2)(n - 1)); out[at.x] = 1;",
      "int2 at = (int2)(i, 0); at.xy = at.yx; out[at.x] = 1;",
      "int at[2] = {i, 0}; at[(int)sin(0.0f)] = 0; out[at[0]] = 1;",
      "int j = i; int* p = &j; if (sin(1.0f) > 0) *p = 0; out[j] = 1;",
      "int j = i; frexp(1.0f, &j); out[j] = 1;",
      "union { int whole; short half_of[2]; } u; u.whole = i; u.half_of[0] = 0; out[u.whole] = 1;",
      "local int at; at = 999; barrier(CLK_LOCAL_MEM_FENCE); if (get_local_id(0) == 0) at = 0; "
      "barrier(CLK_LOCAL_MEM_FENCE); out[at] = 1;",
      "switch (i / n) { case 0: out[i] = 1; break; default: break; }",
  };
  for (size_t at = 0; at < sizeof bodies / sizeof *bodies; ++at) {
    char source[512];
    sprintf(source, "kernel void guarded_%zu(global int* out, int n) { int i = get_global_id(0); %s }", at,
            bodies[at]);
    run(WITH(build(source, ""), ints(505), 505), 512, 64);
  }
}

CASE(guard_off_by_one, "error buffer-overrun", "4 bytes past;work-item 50000") {
  cl_kernel k = KERNEL(kernel void k(global int* v, int last) {
    if (get_global_id(0) <= last) v[get_global_id(0)] = 1;
  });
  run(WITH(k, ints(50000), fixed ? 49999 : 50000), 50048, 64);
}

CASE(guard_in_struct_too_large, "error buffer-overrun", "\"v\"") {
  cl_kernel k = KERNEL(
      typedef struct { int width, height; } Size; bool inside(Size s, int i) {
        return i < s.width * s.height;
      } kernel void k(global int* v, constant Size* size) {
        if (inside(*size, get_global_id(0))) v[get_global_id(0)] = 1;
      });
  run(WITH(k, ints(100), holding((int[]){10, fixed ? 10 : 11}, 8)), 128, 0);
}

CASE(rows_rounded_up, "error buffer-overrun", "(29, 31)") {
  cl_kernel k = KERNEL(kernel void k(global uchar * v, int2 size) {
    int x = get_global_id(0), y = get_global_id(1);
    if (x < size.x && y < size.y) v[y * size.x + x] = 1;
  });
  clSetKernelArg(k, 1, 8, (int[]){30, fixed ? 30 : 32});
  launch(WITH(k, empty(900)), 2, SIZES(32, 32), SIZES(8, 8));
}

CASE(stencil_before_start, "error buffer-overrun", "byte -4") {
  cl_kernel k = KERNEL(kernel void k(global const float* in, global float* out) {
    out[get_global_id(0)] = in[(int)get_global_id(0) - 1];
  });
  clEnqueueNDRangeKernel(queue, WITH(k, floats(64), empty(256)), 1, SIZES(fixed), SIZES(63), NULL, NO_EVENTS);
}

CASE(offset_in_last_iteration, "error buffer-overrun", "ramp;work-item 16000") {
  cl_kernel k = WITH(ramp(), empty(4 * 16000));
  for (size_t start = 0; start < (fixed ? 16000 : 16001); ++start)
    clEnqueueNDRangeKernel(queue, k, 1, &start, SIZES(1), NULL, NO_EVENTS);
}

/* The range is too large to be followed whole. The driver refuses its local size, which saves the time. */
CASE(untyped_buffer_missed_altogether, "error buffer-overrun", "has 256 bytes") {
  cl_kernel k =
      KERNEL(kernel void k(global void* v, int first) { ((global int*)v)[first + get_global_id(0)] = 1; });
  run(WITH(k, empty(256), fixed ? 0 : 64), fixed ? 64 : 1000001, 64);
}

CASE(past_sub_buffer, "error buffer-overrun", "has 252 bytes") {
  run(WITH(ramp(), part_of(empty(8192), 0, 4096, fixed ? 256 : 252)), 64, 0);
}

CASE(smaller_buffer_set_later, "error buffer-overrun", "has 128 bytes") {
  cl_kernel k = ramp();
  run(WITH(k, empty(256)), 64, 0);
  run(WITH(k, empty(128)), fixed ? 32 : 64, 0);
}

CASE(vectors_counted_as_numbers, "error buffer-overrun", "768 bytes past") {
  run(WITH(KERNEL(kernel void k(global float4 * v) { v[get_global_id(0)] *= 2; }), floats(64)),
      fixed ? 16 : 64, 0);
}

CASE(index_table_counted_from_one, "error buffer-overrun", "\"x\"") {
  cl_kernel k = KERNEL(kernel void k(global const int* at, global const float* x, global float* y) {
    y[get_global_id(0)] = x[at[get_global_id(0)]];
  });
  run(WITH(k, holding(host + !fixed, 256), floats(64), empty(256)), 64, 0);
}

CASE(local_array_smaller_than_group, "error buffer-overrun", "local array \"tile\"") {
  cl_kernel k = KERNEL(kernel void k(global int* v) {
    local int tile[32];
    tile[get_local_id(0)] = 1;
    barrier(CLK_LOCAL_MEM_FENCE);
    v[get_global_id(0)] = tile[0];
  });
  run(WITH(k, empty(256)), 64, fixed ? 32 : 64);
}

CASE(null_buffer_written, "error buffer-overrun", "is NULL") {
  run(WITH(KERNEL(kernel void k(global int* extra, int wanted) {
             if (wanted) *extra = 1;
           }),
           (cl_mem)NULL, !fixed),
      1, 0);
}

CASE(buffer_sized_in_elements, "warning count-not-bytes", "ramp;\"out\";64") {
  run(WITH(ramp(), empty(fixed ? 256 : 64)), 64, 0);
}

CASE(local_sized_in_elements, "warning count-not-bytes", "\"tile\";64") {
  cl_kernel k = KERNEL(kernel void k(local float* tile) { tile[get_local_id(0)] = 1; });
  clSetKernelArg(k, 0, fixed ? 256 : 64, NULL);
  run(k, 64, 64);
}

static void consume(cl_mem in, size_t count) { run(WITH(add_one(), in, empty(4 * count)), count, 0); }

CASE(upload_of_count, "warning count-not-bytes", "add_one;\"in\";600") {
  cl_mem in = empty(2400);
  upload(in, 0, fixed ? 2400 : 600, host);
  consume(in, 600);
}

CASE(upload_of_count_of_shorts, "warning count-not-bytes", "601") {
  cl_mem in = empty(4096);
  upload(in, 0, fixed ? 1202 : 601, host);
  run(WITH(KERNEL(kernel void k(global short* v) { v[get_global_id(0)] += 1; }), in), 601, 0);
}

CASE(copy_of_count, "warning count-not-bytes", "600") {
  cl_mem in = empty(2400);
  clEnqueueCopyBuffer(queue, ints(600), in, 0, 0, fixed ? 2400 : 600, NO_EVENTS);
  consume(in, 600);
}

CASE(fill_of_count, "warning count-not-bytes", "60000") {
  cl_mem in = empty(240000);
  clEnqueueFillBuffer(queue, in, &(int){7}, 4, 0, fixed ? 240000 : 60000, NO_EVENTS);
  consume(in, 60000);
}

CASE(map_of_count, "warning count-not-bytes", "600") {
  cl_mem in = empty(2400);
  const size_t bytes = fixed ? 2400 : 600;
  unmap(in, memcpy(map(in, CL_MAP_WRITE, 0, bytes), host, bytes));
  consume(in, 600);
}

CASE(second_upload_of_count, "warning count-not-bytes", "replaced only the first 600 of the 2400") {
  cl_mem in = ints(600);
  consume(in, 600);
  upload(in, 0, fixed ? 2400 : 600, host + 1);
  consume(in, 600);
}

CASE(rect_width_in_elements, "warning count-not-bytes", "\"in\";16") {
  cl_mem in = empty(1024);
  clEnqueueWriteBufferRect(queue, in, CL_TRUE, SIZES(0, 0, 0), SIZES(0, 0, 0), SIZES(fixed ? 64 : 16, 16, 1),
                           64, 0, 64, 0, host, NO_EVENTS);
  consume(in, 256);
}

CASE(download_of_count, "warning count-not-bytes", "ramp;600;2400") {
  cl_mem out = empty(2400);
  run(WITH(ramp(), out), 600, 0);
  download(out, 0, 600);
  if (fixed) download(out, 600, 1800);
}

CASE(read_map_of_count, "warning count-not-bytes", "600") {
  cl_mem out = empty(2400);
  run(WITH(ramp(), out), 600, 0);
  unmap(out, map(out, CL_MAP_READ, 0, fixed ? 2400 : 600));
}

SILENT(quarters_on_purpose) {
  cl_mem in = ints(600);
  cl_kernel k = WITH(add_one(), in, empty(2400));
  for (int quarter = 0; quarter < 4; ++quarter) {
    upload(in, 600 * (3 - quarter), 600, host);
    run(k, 600, 0);
  }
  cl_mem roomy = empty(2400);
  upload(roomy, 0, 600, host);
  consume(roomy, 150);
}

CASE(input_never_uploaded, "warning read-before-write", "add_one;\"in\";any of its 256") {
  consume(fixed ? ints(64) : empty(256), 64);
}

CASE(sum_never_zeroed, "warning read-before-write", "total") {
  run(WITH(KERNEL(kernel void k(global int* total) { atomic_add(total, 1); }), fixed ? ints(1) : empty(4)),
      64, 0);
}

CASE(histogram_never_zeroed, "warning read-before-write", "bins") {
  cl_kernel k = KERNEL(kernel void k(global const float* v, global int* bins) {
    atomic_inc(&bins[(int)v[get_global_id(0)] % 8]);
  });
  run(WITH(k, floats(64), fixed ? ints(8) : empty(32)), 64, 0);
}

CASE(chunk_left_out, "warning read-before-write", "120000 to 120400") {
  cl_mem in = empty(240000);
  upload(in, 0, fixed ? 120400 : 120000, host);
  upload(in, 120400, 119600, host);
  consume(in, 60000);
}

CASE(other_sub_buffer_uploaded, "warning read-before-write", "\"in\"") {
  cl_mem whole = empty(8192);
  upload(part_of(whole, 0, fixed ? 4096 : 0, 256), 0, 256, host);
  consume(part_of(whole, 0, 4096, 256), 64);
}

CASE(rect_misses_last_row, "warning read-before-write", "960 to 1024") {
  cl_mem in = empty(1024);
  clEnqueueCopyBufferRect(queue, ints(1024), in, SIZES(0, 0, 0), SIZES(0, 0, 0),
                          SIZES(64, fixed ? 16 : 15, 1), 128, 0, 64, 0, NO_EVENTS);
  consume(in, 256);
}

CASE(copy_the_wrong_way, "warning read-before-write", "\"in\"") {
  cl_mem full = ints(64), in = empty(256);
  clEnqueueCopyBuffer(queue, fixed ? full : in, fixed ? in : full, 0, 0, 256, NO_EVENTS);
  consume(in, 64);
}

CASE(producer_covers_half, "warning read-before-write", "120000 to 240000") {
  cl_mem middle = empty(240000);
  run(WITH(ramp(), middle), fixed ? 60000 : 30000, 0);
  consume(middle, 60000);
}

CASE(wrong_buffer_downloaded, "warning read-before-write", "clEnqueueReadBuffer") {
  cl_mem out = empty(256);
  run(WITH(ramp(), out), 64, 0);
  download(fixed ? out : empty(256), 0, 256);
}

static void download_after(cl_kernel kernel, size_t global, size_t local, size_t out_count) {
  cl_mem out = empty(4 * out_count);
  ARG(kernel, 1, out);
  run(kernel, global, local);
  download(out, 0, 4 * out_count);
}

CASE(range_rounded_down, "warning read-before-write", "fetches 400;first 384;\"out\";groups of 32") {
  download_after(WITH(add_one(), ints(100)), fixed ? 100 : 96, fixed ? 0 : 32, 100);
}

CASE(range_of_one_item, "warning read-before-write", "100 elements;1 work-item") {
  download_after(WITH(add_one(), ints(100)), fixed ? 100 : 1, 0, 100);
}

CASE(result_copied_by_count, "warning read-before-write", "fetches 400;first 100;ramp") {
  cl_mem out = empty(400), copy = empty(400);
  run(WITH(ramp(), out), 100, 0);
  clEnqueueCopyBuffer(queue, out, copy, 0, 0, fixed ? 400 : 100, NO_EVENTS);
  download(copy, 0, 400);
}

SILENT(spare_room_downloaded) {
  cl_kernel k = KERNEL(kernel void k(global const int* in, global int* out, int n, int reach) {
    if (get_global_id(0) < n) out[get_global_id(0)] = in[get_global_id(0) + reach];
  });
  download_after(WITH(k, ints(96), NULL, 999, 0), 96, 32, 99);   /* Padding. */
  download_after(WITH(k, ints(99), NULL, 999, 3), 96, 32, 99);   /* A stencil's border. */
  download_after(WITH(k, ints(99), NULL, 96, 0), 96, 32, 99);    /* A count below the capacity. */
  download_after(WITH(k, ints(128), NULL, 999, 0), 64, 32, 128); /* Whole groups to spare. */
  download_after(WITH(k, ints(99), NULL, 999, 98), 1, 0, 99);    /* One result of all the input. */
}

SILENT(scratch_written_first) {
  run(WITH(KERNEL(kernel void k(global int* s) {
             size_t i = get_global_id(0);
             s[i] = 0;
             for (int j = 0; j < 9; ++j) s[i] += j;
           }),
           empty(256)),
      64, 0);
  run(WITH(KERNEL(kernel void k(global int* s, global int* out) {
             s[get_global_id(0)] = 1;
             barrier(CLK_GLOBAL_MEM_FENCE);
             out[get_global_id(0)] = s[get_global_id(0) ^ 1];
           }),
           empty(256), empty(256)),
      64, 8);
  run(WITH(KERNEL(kernel void k(global float* c, int adds) {
             c[get_global_id(0)] = adds ? c[get_global_id(0)] + 1 : 1;
           }),
           empty(256), 0),
      64, 0);
  run(WITH(KERNEL(kernel void k(global float* c, float beta) {
             c[get_global_id(0)] = beta != 0 ? beta * c[get_global_id(0)] : 1;
           }),
           empty(256), 0.0f),
      64, 0);
}

static void write_to_read_only(const char* helpers, const char* body) {
  char source[512];
  sprintf(source, "%s\nkernel void triple(global int* tripled) { size_t i = get_global_id(0); %s }", helpers,
          body);
  run(WITH(build(source, ""),
           made((fixed ? CL_MEM_READ_WRITE : CL_MEM_READ_ONLY) | CL_MEM_COPY_HOST_PTR, 256, host)),
      16, 0);
}

CASE(read_only_written, "error access-flags", "triple;tripled;CL_MEM_READ_ONLY") {
  write_to_read_only("", "tripled[i] = 3;");
}
CASE(read_only_written_by_helper, "error access-flags", "tripled") {
  write_to_read_only("void put(global int* p) { vstore4(3, 0, p); }", "put(tripled + 4 * i);");
}
CASE(read_only_written_for_some_data, "warning access-flags", "tripled") {
  write_to_read_only("", "if (tripled[i] > 3) tripled[i]++;");
}

CASE(write_only_read, "error access-flags", "CL_MEM_WRITE_ONLY;reads") {
  consume(made((fixed ? CL_MEM_READ_ONLY : CL_MEM_WRITE_ONLY) | CL_MEM_COPY_HOST_PTR, 256, host), 64);
}

CASE(flag_inherited_by_sub_buffer, "error access-flags", "CL_MEM_READ_ONLY") {
  run(WITH(ramp(), part_of(made(fixed ? 0 : CL_MEM_READ_ONLY, 256, NULL), 0, 0, 256)), 64, 0);
}

CASE(flags_forgotten_in_ping_pong, "error access-flags", "\"out\"") {
  cl_mem pair[2] = {made((fixed ? 0 : CL_MEM_READ_ONLY) | CL_MEM_COPY_HOST_PTR, 256, host), empty(256)};
  cl_kernel k = add_one();
  for (int step = 0; step < 4; ++step) run(WITH(k, pair[step % 2], pair[1 - step % 2]), 64, 0);
}

CASE(read_only_image_written, "error access-flags", "picture") {
  cl_kernel k =
      KERNEL(kernel void k(write_only image2d_t picture) { write_imagef(picture, (int2)(0, 0), (float4)1); });
  run(WITH(k, image(fixed ? CL_MEM_WRITE_ONLY : CL_MEM_READ_ONLY, CL_FLOAT)), 1, 0);
}

SILENT(read_only_and_not_written) {
  cl_mem table = made(CL_MEM_READ_ONLY | CL_MEM_COPY_HOST_PTR, 256, host);
  run(WITH(KERNEL(kernel void k(global int* v, global int* out, int updates) {
             global int* p = updates ? v : out;
             p[get_global_id(0)] = v[0];
           }),
           table, empty(256), 0),
      64, 0);
}

CASE(read_only_written_through_struct, "error access-flags", "tripled") {
  write_to_read_only("typedef struct { global int* data; } View;", "View v = {tripled}; v.data[i] = 3;");
}

CASE(counter_never_zeroed, "warning read-before-write", "count") {
  cl_kernel k = KERNEL(kernel void k(global const float* v, global int* count) {
    if (v[get_global_id(0)] > 9) atomic_inc(count);
  });
  run(WITH(k, floats(64), fixed ? ints(1) : empty(4)), 64, 0);
}

CASE(last_element_not_uploaded, "warning read-before-write", "2044 to 2048") {
  cl_mem in = empty(2048);
  // The twin leaves only the padding of its last group unwritten.
  upload(in, 0, 4 * (fixed ? 505 : 511), host);
  run(WITH(add_one(), in, empty(2048)), 512, 64);
}

SILENT(flag_set_by_exchange) {
  run(WITH(KERNEL(kernel void k(global int* flag) { atomic_xchg(flag, 1); }), empty(4)), 64, 0);
}

CASE(ids_of_groups_that_the_driver_sizes, "error buffer-overrun", "28 bytes past") {
  cl_kernel k =
      KERNEL(kernel void k(global int* v) { v[get_group_id(0) * get_local_size(0) + get_local_id(0)] = 1; });
  run(WITH(k, empty(4 * (fixed ? 512 : 505))), 512, 0);
}

CASE(upload_skipped_in_late_iteration, "warning read-before-write", "\"in\"") {
  cl_kernel k = KERNEL(kernel void k(global int* out, global const int* in, int step) { *out = *in + step; });
  cl_mem full = ints(1), never_filled = empty(4);
  ARG(k, 0, empty(4));
  for (int step = 0; step < 4000; ++step) {
    ARG(k, 1, step == 3990 && !fixed ? never_filled : full);
    ARG(k, 2, step);
    run(k, 1, 0);
  }
}

CASE(upload_of_count_of_lanes, "warning count-not-bytes", "400;1600") {
  cl_mem values = empty(1600);
  upload(values, 0, fixed ? 1600 : 400, host);
  run(WITH(KERNEL(kernel void k(global int4 * values) { values[get_global_id(0)] += 1; }), values), 100, 0);
}

SILENT(stride_behind_limit_macros) {
  const char* source =
      "#if UCHAR_MAX == 255 && USHRT_MAX == 65535 && SCHAR_MAX == 127\n#define STRIDE 1\n"
      "#else\n#define STRIDE 9\n#endif\n"
      "kernel void k(global int* out) { out[get_global_id(0) * STRIDE] = 1; }";
  run(WITH(build(source, ""), empty(256)), 64, 0);
}
