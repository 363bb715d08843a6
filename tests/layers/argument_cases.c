/* Arguments, and the data behind them. */
#include "case.h"

static cl_kernel taking(const char* type) {
  char source[256];
  sprintf(source, "kernel void scale(global float* v, %s gain) { v[get_global_id(0)] *= gain; }", type);
  return WITH(build(source, ""), floats(16));
}

static cl_kernel reading(const char* type) {
  char source[256];
  sprintf(source,
          "kernel void twice(global const %s* samples, global %s* out) { out[get_global_id(0)] = "
          "samples[get_global_id(0)] * 2; }",
          type, type);
  cl_kernel k = build(source, "");
  ARG(k, 1, empty(1024));
  return k;
}

/* Sets argument 1 to the mistaken value or the right one, and launches. */
#define TRY_VALUE(type, wrong, right)          \
  cl_kernel k = taking(type);                  \
  fixed ? ARG(k, 1, right) : ARG(k, 1, wrong); \
  run(k, 16, 0)

CASE(size_t_for_int, "error arg-size-mismatch", "scale;gain;8 bytes") { TRY_VALUE("int", (size_t)3, 3); }
CASE(double_for_float, "error arg-size-mismatch", "float gain") { TRY_VALUE("float", 0.5, 0.5f); }
CASE(int_for_long, "error arg-size-mismatch", "4 bytes instead of 8") { TRY_VALUE("ulong", 3, (cl_ulong)3); }
CASE(int_for_float, "warning arg-type-mismatch", "scale;gain;int 3") { TRY_VALUE("float", 3, 3.0f); }
CASE(negative_int_for_float, "warning arg-type-mismatch", "int -2") { TRY_VALUE("float", -2, -2e-30f); }
CASE(float_for_int, "warning arg-type-mismatch", "float 2.5") { TRY_VALUE("int", 2.5f, 1 << 30); }
CASE(long_for_double, "warning arg-type-mismatch", "long 7") { TRY_VALUE("double", (cl_long)7, 7.0); }
CASE(double_for_long, "warning arg-type-mismatch", "double 100") {
  TRY_VALUE("long", 100.0, (cl_long)1 << 40);
}
CASE(buffer_for_value, "error arg-address-space", "gain;a buffer") { TRY_VALUE("long", ints(1), (cl_long)1); }

CASE(ints_for_vector_value, "warning arg-type-mismatch", "float4 shift") {
  cl_kernel k = KERNEL(kernel void k(global float4 * v, float4 shift) { *v += shift; });
  const cl_int4 wrong = {{1, 2, 0, 4}};
  const cl_float4 right = {{1, 2, 0, 4}};
  clSetKernelArg(k, 1, 16, fixed ? (const void*)&right : &wrong);
  run(WITH(k, floats(4)), 1, 0);
}

CASE(wrong_type_in_later_iteration, "warning arg-type-mismatch", "int 9") {
  cl_kernel k = taking("float");
  for (int step = 1; step < 10; ++step) {
    step < 9 || fixed ? ARG(k, 1, (float)step) : ARG(k, 1, step);
    run(k, 16, 0);
  }
}

CASE(three_floats_for_float3, "error arg-size-mismatch", "12 bytes instead of 16") {
  clSetKernelArg(KERNEL(kernel void k(float3 origin){}), 0, fixed ? 16 : 12, host);
}

CASE(data_size_for_buffer, "error arg-size-mismatch", "out;256") {
  cl_mem handles[32] = {empty(256)};
  clSetKernelArg(ramp(), 0, fixed ? sizeof(cl_mem) : 256, handles);
}

CASE(host_array_for_buffer, "error arg-address-space", "out;host data") {
  fixed ? ARG(ramp(), 0, ints(4)) : clSetKernelArg(ramp(), 0, 256, host);
}

CASE(host_pointer_for_buffer, "error arg-address-space", "not a cl_mem") {
  fixed ? ARG(ramp(), 0, ints(4)) : ARG(ramp(), 0, &host[0]);
}

CASE(local_size_for_global, "error arg-address-space", "as local memory") {
  clSetKernelArg(ramp(), 0, fixed ? sizeof(cl_mem) : 256, NULL);
}

static cl_kernel with_local(void) {
  return KERNEL(kernel void rotate_group(local int* staging) { staging[0] = 1; });
}

CASE(buffer_for_local, "error arg-address-space", "rotate_group;staging;a buffer") {
  fixed ? clSetKernelArg(with_local(), 0, 8, NULL) : ARG(with_local(), 0, empty(8));
}

CASE(local_of_no_bytes, "error arg-size-mismatch", "staging;size of 0") {
  clSetKernelArg(with_local(), 0, fixed ? 4 : 0, NULL);
}

CASE(index_counted_from_one, "error arg-count-mismatch", "argument 1;takes 1") {
  ARG(ramp(), fixed ? 0 : 1, empty(4));
}

CASE(index_set_twice, "error arg-unset", "add_one;\"out\"") {
  cl_kernel k = WITH(add_one(), ints(8));
  ARG(k, fixed ? 1 : 0, empty(32));
  run(k, 8, 0);
}

CASE(set_on_other_kernel_object, "error arg-unset", "\"out\"") {
  cl_kernel first = WITH(ramp(), empty(32));
  clEnqueueTask(queue, fixed ? first : ramp(), NO_EVENTS);
}

CASE(buffer_for_image, "error arg-type-mismatch", "picture;a buffer") {
  ARG(KERNEL(kernel void k(read_only image2d_t picture){}), 0,
      fixed ? image(CL_MEM_READ_ONLY, CL_FLOAT) : ints(4));
}

CASE(ints_in_float_buffer, "warning arg-type-mismatch", "twice;samples;like int") {
  run(WITH(reading("float"), fixed ? floats(64) : ints(64)), 64, 0);
}

CASE(floats_in_int_buffer, "warning arg-type-mismatch", "like float") {
  run(WITH(reading("int"), fixed ? ints(64) : floats(64)), 64, 0);
}

CASE(doubles_in_float_buffer, "warning arg-type-mismatch", "like double") {
  double values[64];
  for (int i = 0; i < 64; ++i) values[i] = 0.1 * i;
  run(WITH(reading(fixed ? "double" : "float"), holding(values, sizeof values)), 64, 0);
}

CASE(floats_in_double_buffer, "warning arg-type-mismatch", "like float") {
  run(WITH(reading(fixed ? "float" : "double"), floats(128)), 64, 0);
}

CASE(longs_in_int_buffer, "warning arg-type-mismatch", "like long") {
  cl_long values[64];
  for (int i = 0; i < 64; ++i) values[i] = i;
  run(WITH(reading(fixed ? "long" : "int"), holding(values, sizeof values)), 64, 0);
}

CASE(ints_mapped_into_float_buffer, "warning arg-type-mismatch", "like int") {
  cl_mem samples = empty(256);
  unmap(samples, memcpy(map(samples, CL_MAP_WRITE, 0, 256), host, 256));
  run(WITH(reading(fixed ? "int" : "float"), samples), 64, 0);
}

CASE(int_pattern_in_float_buffer, "warning arg-type-mismatch", "int 1") {
  cl_mem samples = empty(256);
  clEnqueueFillBuffer(queue, samples, fixed ? (void*)&(float){1} : &(int){1}, 4, 0, 256, NO_EVENTS);
  run(WITH(reading("float"), samples), 64, 0);
}

SILENT(bits_used_on_purpose) {
  unsigned noise[256] = {1};
  for (int i = 1; i < 256; ++i) noise[i] = noise[i - 1] * 1664525U + 1013904223U;
  run(WITH(reading("uint"), holding(noise, sizeof noise)), 256, 0);
  run(WITH(KERNEL(kernel void k(global float* v, global int* n) {
             n[get_global_id(0)] = as_int(v[get_global_id(0)]) + 1;
           }),
           ints(64), empty(256)),
      64, 0);
  run(WITH(KERNEL(kernel void k(global int* a, global int* b) { b[get_global_id(0)] = a[get_global_id(0)]; }),
           floats(64), empty(256)),
      64, 0);
  run(WITH(KERNEL(kernel void k(global int* a) { ((global float*)a)[get_global_id(0)] *= 2; }), floats(64)),
      64, 0);
}

static cl_kernel weigh_bodies(void) {
  cl_kernel k = KERNEL(
      typedef struct {
        int id;
        float4 motion;
      } Body;
      kernel void weigh(global const Body* bodies, global float* weights) {
        weights[get_global_id(0)] = bodies[get_global_id(0)].id + bodies[get_global_id(0)].motion.w;
      });
  ARG(k, 1, empty(256));
  return k;
}

static void weigh_some(int count, int spare_bytes) {
  struct {
    int id;
    float motion[4];
  } tight[64];
  struct {
    int id;
    cl_float4 motion;
  } aligned[64] = {0};
  for (int i = 0; i < 64; ++i) {
    tight[i] = (__typeof__(*tight)){i + 1, {1, 2, 3, 0.5f}};
    aligned[i].id = i + 1;
    aligned[i].motion = (cl_float4){{1, 2, 3, 0.5f}};
  }
  const size_t bytes = count * (fixed ? sizeof *aligned : sizeof *tight);
  cl_mem bodies = empty(bytes + spare_bytes);
  upload(bodies, 0, bytes, fixed ? (void*)aligned : tight);
  run(WITH(weigh_bodies(), bodies), count, 0);
}

CASE(struct_lacks_padding, "warning layout-mismatch", "weigh;bodies;32;20") { weigh_some(50, 0); }
CASE(struct_bytes_divide_evenly, "warning layout-mismatch", "32;20") { weigh_some(64, 0); }
CASE(struct_in_roomy_buffer, "warning layout-mismatch", "32;20") { weigh_some(40, 4096); }

CASE(struct_larger_on_host, "warning layout-mismatch", "items") {
  struct {
    size_t count;
    float weight;
  } wide[32] = {0};
  struct {
    int count;
    float weight;
  } narrow[32];
  for (int i = 0; i < 32; ++i)
    wide[i].count = narrow[i].count = i + 1, wide[i].weight = narrow[i].weight = 1.5f + i;
  cl_kernel k = KERNEL(
      typedef struct {
        int count;
        float weight;
      } Item;
      kernel void k(global const Item* items, global float* out) {
        Item item = items[get_global_id(0)];
        out[get_global_id(0)] = item.count * item.weight;
      });
  run(WITH(k, fixed ? holding(narrow, sizeof narrow) : holding(wide, sizeof wide), empty(128)), 32, 0);
}

CASE(struct_fields_swapped, "warning layout-mismatch", "\"mass\"") {
  struct {
    int id;
    float mass;
  } items[32];
  for (int i = 0; i < 32; ++i) items[i].id = i + 1, items[i].mass = 1.5f * i;
  cl_kernel k = build(
      "typedef struct {\n#if FIXED\n int id; float mass;\n#else\n float mass; int id;\n#endif\n} Item;"
      "kernel void k(global const Item* v, global float* out) { size_t i = get_global_id(0); out[i] = "
      "v[i].id * v[i].mass; }",
      fixed ? "-DFIXED=1" : "");
  run(WITH(k, holding(items, sizeof items), empty(128)), 32, 0);
}

CASE(packed_points_for_float3, "warning layout-mismatch", "16 bytes;12 bytes") {
  cl_kernel k = KERNEL(kernel void k(global const float3* points, global float* out) {
    out[get_global_id(0)] = length(points[get_global_id(0)]);
  });
  run(WITH(k, floats(fixed ? 160 : 120), empty(160)), 40, 0);
}

CASE(struct_by_value_too_short, "error layout-mismatch", "20 bytes on the host;32") {
  clSetKernelArg(KERNEL(typedef struct {
                   int id;
                   float4 motion;
                 } Body;
                        kernel void k(Body body){}),
                 0, fixed ? 32 : 20, host);
}

CASE(array_for_vector_halves_the_struct, "warning layout-mismatch", "48 bytes;24 bytes") {
  cl_kernel k = KERNEL(
      typedef struct {
        char kind;
        float3 place;
        long id;
      } Body;
      kernel void k(global Body * v) { v[get_global_id(0)].id = 1; });
  run(WITH(k, empty(20 * (fixed ? 48 : 24))), 20, 0);
}

CASE(pointer_in_struct, "error pointer-in-struct", "sum_series;series;items") {
  // The twin holds an offset where the mistake holds an address.
  cl_kernel k = build(
      "#if FIXED\n typedef long Place;\n#define ITEMS(p) (all + p)\n#else\n typedef global const int* "
      "Place;\n#define ITEMS(p) p\n#endif\n"
      "typedef struct { long length; struct { Place items; } inner; } Series;"
      "int first(Series s, global const int* all) { return s.length > 0 ? ITEMS(s.inner.items)[0] : 0; }"
      "kernel void sum_series(global int* all, global const Series* series) { *all = first(*series, all); }",
      fixed ? "-DFIXED=1" : "");
  run(WITH(k, ints(4), holding((cl_long[]){4, fixed ? 2 : (cl_long)host}, 16)), 1, 0);
}

CASE(address_stored_as_integer, "error pointer-in-struct", "addresses") {
  cl_kernel k =
      fixed ? KERNEL(kernel void k(global const ulong* addresses, global int* v) { *v = v[*addresses]; })
            : KERNEL(kernel void k(global const ulong* addresses, global int* v) {
                *v = *(global int*)*addresses;
              });
  run(WITH(k, holding(&(cl_ulong){fixed ? 1 : (cl_ulong)host}, 8), ints(2)), 1, 0);
}

SILENT(pointer_field_unused) {
  cl_kernel k = KERNEL(
      typedef struct {
        global int* owner;
        long length;
      } Series;
      kernel void k(global const Series* s, global int* v) { *v = s->length; });
  run(WITH(k, holding((cl_long[]){(cl_long)host, 4}, 16), empty(4)), 1, 0);
}

typedef struct {
  int steps, gain, weights[2];
} Config;
static const Config model = {9, 5, {1, 2}};

static void run_trials(cl_mem configs) {
  cl_kernel k = KERNEL(
      typedef struct { int steps, gain, weights[2]; } Config;
      kernel void run_trials(global const Config* configs, global int* scores) {
        scores[get_global_id(0)] = configs[get_global_id(0)].steps * configs[get_global_id(0)].weights[1];
      });
  run(WITH(k, configs, empty(256)), 64, 0);
}

static Config* filled(Config* configs) {
  memset(configs, 0, 64 * sizeof model);
  for (int i = 0; i < 64; ++i) configs[fixed ? i : 0] = model;
  return configs;
}

CASE(first_struct_filled, "warning partly-filled-input", "run_trials;configs;63") {
  run_trials(holding(filled((Config[64]){0}), 1024));
}

CASE(first_struct_filled_in_place, "warning partly-filled-input", "configs") {
  static Config configs[64];
  cl_mem memory = made(CL_MEM_USE_HOST_PTR, sizeof configs, filled(configs));
  run_trials(memory);
}

CASE(first_struct_filled_through_map, "warning partly-filled-input", "configs") {
  cl_mem memory = empty(1024);
  unmap(memory, filled(map(memory, CL_MAP_WRITE_INVALIDATE_REGION, 0, 1024)));
  run_trials(memory);
}

CASE(first_struct_filled_then_copied, "warning partly-filled-input", "configs") {
  cl_mem part = part_of(empty(8192), 0, 4096, 1024);
  clEnqueueCopyBuffer(queue, holding(filled((Config[64]){0}), 1024), part, 0, 0, 1024, NO_EVENTS);
  run_trials(part);
}

CASE(first_struct_uploaded_over_zeros, "warning partly-filled-input", "configs") {
  cl_mem memory = empty(1024);
  clEnqueueFillBuffer(queue, memory, &(int){0}, 4, 0, 1024, NO_EVENTS);
  for (int i = 0; i < 64; ++i) upload(memory, fixed ? i * sizeof model : 0, sizeof model, &model);
  run_trials(memory);
}

CASE(first_struct_uploaded, "warning read-before-write", "run_trials;configs;16 to 1024") {
  cl_mem memory = empty(1024);
  for (int i = 0; i < 64; ++i) upload(memory, fixed ? i * sizeof model : 0, sizeof model, &model);
  run_trials(memory);
}

SILENT(zeros_and_impulses) {
  float impulse[64] = {1};
  run_trials(holding((Config[64]){0}, 1024));
  run(WITH(reading("float"), holding(impulse, sizeof impulse)), 64, 0);
}

CASE(struct_has_extra_field, "warning layout-mismatch", "12 bytes;16 bytes") {
  int fields[48 * 4];
  for (int i = 0, at = 0; i < 48; ++i) {
    fields[at++] = 3, fields[at++] = 2500 + i, fields[at++] = 80;
    if (!fixed) fields[at++] = 1 << 20;
  }
  cl_kernel k = KERNEL(
      typedef struct { int units, price, shipping; } Order;
      kernel void k(global Order * v) { v[get_global_id(0)].price += v[get_global_id(0)].shipping; });
  // The twin has room for 64, and uses 48.
  if (fixed) memcpy(fields + 144, fields, 48 * sizeof(int));
  run(WITH(k, holding(fields, sizeof fields)), 48, 0);
}

SILENT(unusual_values_on_purpose) {
  const float reals[] = {1e-37f, 1e-38f, CL_FLT_MIN, CL_NAN, -CL_INFINITY, -0.0f};
  const int integers[] = {1200000000, CL_INT_MAX, CL_INT_MIN, -1, 0x3f3f3f3f};
  run(WITH(reading("float"), holding((float[]){0, 1, CL_NAN, 0.5f, CL_FLT_MAX, 2, 3, 4}, 32)), 8, 0);
  cl_kernel real = taking("float"), integer = taking("int");
  for (int at = 0; at < 6; ++at) {
    clSetKernelArg(real, 1, 4, &reals[at]);
    clSetKernelArg(integer, 1, 4, &integers[at % 5]);
    run(real, 16, 0);
    run(integer, 16, 0);
  }
}

CASE(row_pointers_for_matrix, "warning pointer-in-struct", "matrix;host address") {
  int* rows[8];
  for (int i = 0; i < 8; ++i) rows[i] = host + 2 * i;
  cl_kernel k = KERNEL(kernel void k(global int* matrix) { matrix[get_global_id(0)] += 1; });
  run(WITH(k, holding(fixed ? (void*)host : rows, 64)), 16, 0);
}

CASE(pointer_for_array_field, "warning pointer-in-struct", "\"counts\"") {
  cl_kernel k = KERNEL(
      typedef struct {
        long id;
        int counts[2];
      } Entry;
      kernel void k(global const Entry* entry, global int* sum) {
        *sum = entry->counts[0] + entry->counts[1];
      });
  run(WITH(k, holding((cl_long[]){(cl_long)host, fixed ? 3 : (cl_long)host}, 16), empty(4)), 1, 0);
}

SILENT(structs_in_pool_and_behind_header) {
  cl_kernel move = KERNEL(
      typedef struct { float x, y, z; } Point;
      kernel void move(global Point * points) { points[get_global_id(0)].x += 1; });
  run(WITH(move, floats(1024)), 64, 0);
  cl_kernel sum = KERNEL(
      typedef struct {
        int count;
        float values[1];
      } List;
      kernel void sum(global List * list) {
        for (int i = 1; i < list->count; ++i) list->values[0] += list->values[i];
      });
  cl_mem list = floats(41);
  upload(list, 0, 4, &(int){40});
  run(WITH(sum, list), 1, 0);
}

CASE(buffer_without_ampersand, "error arg-address-space", "a cl_mem in place of an address") {
  cl_mem out = empty(4);
  clSetKernelArg(ramp(), 0, sizeof out, fixed ? (void*)&out : out);
}

CASE(number_without_ampersand, "error arg-address-space", "\"count\";number 1000") {
  const cl_long count = 1000;
  clSetKernelArg(KERNEL(kernel void k(long count){}), 0, sizeof count, fixed ? &count : (void*)count);
}
