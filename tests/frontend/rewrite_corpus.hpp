// Correct kernels with every kind of access and every way to stop.
#pragma once

#include <ostream>
#include <string>
#include <vector>

namespace clfit::frontend::corpus {

/// It runs as 64 work-items in groups of 16, and has no races. Each array has 1024 ints below 1024.
struct Kernel {
  std::string name;
  std::string before;
  std::string body;
  std::string parameters = "global const int* a, global const int* b, global int* out";

  [[nodiscard]] std::string source() const {
    return before + "\nkernel void k(" + parameters +
           ") {\n  const int i = get_global_id(0), l = get_local_id(0), g = get_group_id(0);\n" + body +
           "\n}\n";
  }
  friend std::ostream& operator<<(std::ostream& stream, const Kernel& kernel) {
    return stream << kernel.name;
  }
};

inline const std::vector<Kernel> kernels = {
    {"operators", "", R"(
  global int* mine = out + 16 * i;
  *mine = a[b[a[i]]] + (i + 1)[b] + *(a + (b[i]));
  mine[1] += a[mine[2]++];
  --mine[3];
  (mine[4]) = mine[5] = a[i] > 500 ? b[a[i]] : (a[b[i]] > 9 && b[i + 64]);
  mine[6] = as_int(as_float(a[i] | 0x3F800000) * as_float(b[i] | 0x3F800000) + as_float(((global int*)a)[g] | 0x40000000));
  int list[3] = {a[l], [2] = b[g]}, size = sizeof a[1 << 20];
  mine[7] = list[a[i] % 3] + size + ((int2)(a[i], b[i])).y + ({ int inner = a[b[i]]; inner; });
  switch (a[i] % 3) { case 0: mine[8] = b[l]; case 1: break; default: return; }
  for (int j = a[i], n = 0; b[j] % 4 != 0 && n < 4; j = a[j], ++n) mine[9] += j;
  prefetch(a + b[i], 4);)"},

    {"vectors", "typedef int4 __attribute__((aligned(4))) Loose;", R"(
  global int4* mine = (global int4*)out + 4 * i;
  mine[0].yz = ((global const int4*)a)[b[i] / 4].wx;
  mine->w += ((global const int3*)b)[a[i] / 4].z;
  mine[0][0]++;
  mine[0].z ^= ((global const Loose*)(a + b[i] / 2))->w + (*(global const Loose*)(b + a[i] / 2)).y;
  vstore3(vload3(a[i] / 4, b + 1) + vload8(1, (a + b[i] / 2)).s765, 0, out + 16 * i + 4);
  vstore_half2_rtz(convert_float2(vload2(b[i] / 3, (global const short*)a + 1)), 16 * i + 7, (global half*)out);
  out[16 * i + 8] = as_int(vload_half(a[i], (global const half*)b) + vloada_half3(a[i] / 4, (global const half*)b).z +
                           vload_half4(0, (global const half*)b + a[i]).z);
  out[16 * i + 9] = as_int(fract(a[i] / 8.0f, (global float*)out + 16 * i + 10) + frexp(b[i] + 1.0f, &out[16 * i + 11]) +
                           sincos(0.0f, (global float*)out + 16 * i + 12) + modf(a[i] / 4.0f, (global float*)out + 16 * i + 13) +
                           remquo(a[i] + 0.0f, 8.0f, out + 16 * i + 14) + lgamma_r(1.0f, out + 16 * i + 15));)"},

    {"structs", R"(
typedef struct { int x, y, z; } Point;
struct __attribute__((packed)) Packed { char tag; int value; short more[3]; int2 pair; };
typedef struct { union { int whole; float real; short halves[2]; }; Point points[2]; } Nested;
Point swapped(global const Point* points, int at) { Point point = points[at]; return (Point){point.z, points[at + 1].y, point.x}; }
)",
     R"(
  global Point* mine = (global Point*)out + 5 * i;
  mine[0] = swapped((global const Point*)a, b[i] / 4);
  mine[1] = mine[2] = ((global const Nested*)b)[a[i] / 8].points[i % 2];
  global const struct Packed* packed = (global const struct Packed*)a + b[i] / 8;
  mine[1].y += packed->value + packed->more[l % 3] + packed->pair.y + ((global const Nested*)a + b[i] / 8)->halves[0];
  global struct Packed* own = (global struct Packed*)(mine + 3);
  own->value -= a[i];
  own->pair.x = own->more[1]++;)"},

    {"pointers", R"(
struct View { global const int* data; int step; };
int at(const struct View* view, int index);
int at(const struct View* view, int index) { return view->data[index * view->step]; }
int first(void) { return get_group_id(0) * get_local_size(0) + get_num_groups(0); }
int clfit_state(int uint, int size_t, int clfit1_located) { return uint + size_t + clfit1_located; }
kernel void inner(global int* out, int value) { out[4 * get_global_id(0) + 3] = value + first(); }
)",
     R"(
  global const int* both[3] = {a + i, b + 2 * i, out + 4 * i};
  const struct View views[2] = {{a, 1}, {b, 2}};
  int ulong = *both[a[i] % 3], barrier = at(&views[0], b[i]) + at(views + 1, i);
  global const int* from = (global const int*)((uintptr_t)a + 4 * (b[i] / 2));
  for (global const int* p = from; p != from + 3 && p < a + 1024; ++p) ulong += *p ^ (int)(p - a);
  union { global const int* pointer; uintptr_t number; } pun = {b};
  pun.number += sizeof(at(views, first())) * a[i];
  out[4 * i] = clfit_state(ulong, barrier, *pun.pointer) + (int)((uintptr_t)(a + i) % 64);
  inner(out, b[i]);
}
kernel void outer(global int* out) { k(out, out, out); inner(out, first());)",
     "global const int* const a, global const int b[], global int* restrict out"},

    {"constants", "constant int table[4] = {5, 6, 7, 8};", R"(
  constant int* either = a[i] % 2 ? table : b + a[i] / 2;
  out[i] = either[l % 4] + b[a[b[i]]] + vload2(a[i] / 4, b + 1).y;)",
     "global const int* a, constant int* b, global int* out"},

    {"atomics", R"(
#pragma OPENCL EXTENSION cl_khr_int64_base_atomics : enable
void add(volatile global int* sum, int value) {
  int seen = atomic_or(sum, 0), expected;
  do { expected = seen; } while ((seen = atomic_cmpxchg(sum, expected, expected + value)) != expected);
})",
     R"(
  local int bins[16];
  bins[l] = 0;
  barrier(CLK_LOCAL_MEM_FENCE);
  for (int j = i; j < 256; j += get_global_size(0)) atomic_inc(bins + a[b[j]] % 16);
  barrier(CLK_LOCAL_MEM_FENCE);
  atomic_add(&out[32 * l], bins[l]);
  atomic_max(out + 512 + a[i] / 8, b[i]);
  atom_add((global long*)out + 320 + b[i] / 16, 3L);
  add(out + 768 + a[i] / 64 * 16, b[i]);
  atomic_xchg((global float*)out + 769 + 2 * i, 1.0f);)"},

    {"sparse_rows", "", R"(
  local int sums[16];
  int sum = 0;
  for (int at = a[g] / 2, end = at + b[g] % 70; at < end; at += 16) {
#pragma OPENCL FP_CONTRACT OFF
    sums[l] = at + l < end ? a[at + l] * b[a[at + l]] : 0;
    barrier(CLK_LOCAL_MEM_FENCE);
#pragma unroll 2
    for (int width = 8; width > 0; width /= 2) {
      if (l < width) sums[l] += sums[l + width];
      barrier(CLK_LOCAL_MEM_FENCE);
    }
    sum += sums[0];
    barrier(CLK_LOCAL_MEM_FENCE);
  }
  if (l != 0) return;
  out[g] = sum;)"},

    // Each work-item divides and indexes by what its neighbour loaded.
    {"handed_values", R"(
int total(local int* t, int value) {
  t[get_local_id(0)] = value;
  barrier(CLK_LOCAL_MEM_FENCE);
  int sum = 0;
  for (int j = 0; j < 16; ++j) sum += t[j];
  barrier(CLK_LOCAL_MEM_FENCE);
  return sum;
}
int neighbours(local int* t, global const int* a, int at) {
  t[get_local_id(0)] = a[at] % 16 + 1;
  barrier(CLK_LOCAL_MEM_FENCE);
  const int other = t[get_local_id(0) ^ 1], result = 720 / other + t[other - 1] + a[other * 60];
  barrier(CLK_LOCAL_MEM_FENCE);
  return result;
})",
     R"(
  local int t[16];
  int at = i, turns = 0, first = a[i], sum = b[first] + neighbours(t, a, b[i]), last = a[sum % 1024];
  do {
    if (at % 3 != 0) at = a[at];
    out[i] += total(t, b[at] % 5);
  } while (total(t, at % 3 != 0) > 4 && ++turns < 3);
  out[64 + i] = sum + last;)"},

    {"jumps", "", R"(
  local int t[16];
  int sum = a[b[i]];
  if (b[a[g]] == 1024) return;
  for (int turn = 0;; ++turn) {
    t[l] = a[(sum + turn) % 1024];
    barrier(CLK_LOCAL_MEM_FENCE);
    sum += t[15 - l];
    barrier(CLK_LOCAL_MEM_FENCE);
    if (turn == 1) { sum += b[sum % 1024]; continue; }
    if (turn >= b[g] % 4) { sum += a[sum % 1024]; break; }
  }
  switch (a[g + 500] % 3) {
    case 0: t[l] = b[sum % 1024]; barrier(CLK_LOCAL_MEM_FENCE); sum += t[0]; break;
    case 1: sum += b[sum % 1024];
    default: barrier(CLK_LOCAL_MEM_FENCE);
  }
  if (sum % 2) goto done;
  sum += a[sum % 1024];
done:
  out[i] = sum;)"},

    // PoCL miscompiles its votes unless the branches that follow them are joined.
    {"branches_after_votes", R"(
int total(local int* t, int value) {
  t[get_local_id(0)] = value;
  barrier(CLK_LOCAL_MEM_FENCE);
  const int sum = t[3] + t[9];
  barrier(CLK_LOCAL_MEM_FENCE);
  return sum;
}
int advance(global const int* a, global const int* b, local int* t, int sum) {
  const int g = get_group_id(0);
  sum += total(t, a[b[get_global_id(0)]]);
  int turn = 0;
  while (turn++ < b[g + 7] % 3) {
    if (a[g + 890] % 2) { if (sum % 3) sum += a[sum % 1024]; break; }
  }
  return sum;
})",
     R"(
  local int t[16];
  int sum = i;
  sum += b[(sum + l) % 1024] + advance(a, b, t, sum);
  out[i] = sum + g;)"},

    {"copies", "", R"(
  local int t[40];
  local int2 pairs[16];
  event_t copied = async_work_group_copy(t, a + b[g] / 2, 40, 0);
  copied = async_work_group_strided_copy(pairs, (global const int2*)b + g, 16, 1 + a[g] % 20, copied);
  wait_group_events(1, &copied);
  const int value = t[l + 24] + b[pairs[l].y];
  barrier(CLK_LOCAL_MEM_FENCE);
  t[l] = value;
  barrier(CLK_LOCAL_MEM_FENCE);
  event_t events[1] = {async_work_group_strided_copy(out + g, t, 16, 40, 0)};
  wait_group_events(1, events);)"},
};

}  // namespace clfit::frontend::corpus
