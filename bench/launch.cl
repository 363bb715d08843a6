// Kernels with little work in each item, where the cost of rewriting would show most.

kernel void scale(global const float* from, global float* to) {
  to[get_global_id(0)] = 3 * from[get_global_id(0)];
}

kernel void stencil(global const float* from, global float* to) {
  const int width = get_global_size(0);
  const int x = get_global_id(0);
  const int y = get_global_id(1);
  const int above = max(y - 1, 0);
  const int below = min(y + 1, (int)get_global_size(1) - 1);
  to[y * width + x] = from[above * width + x] + from[y * width + x] + from[below * width + x];
}

// Indexes by group id, through local memory.
kernel void reverse_groups(global const float* from, global float* to) {
  local float shared[256];
  const size_t first = get_group_id(0) * get_local_size(0);
  shared[get_local_id(0)] = from[first + get_local_id(0)];
  barrier(CLK_LOCAL_MEM_FENCE);
  to[first + get_local_id(0)] = shared[255 - get_local_id(0)];
}

// The rest have one signature, so that the same code can time them all.
#define INDEXED global const float *from, global const int *indices, global float *to, float factor, int n

kernel void axpy(INDEXED) {
  const int i = get_global_id(0);
  if (i < n) to[i] = factor * from[i] + indices[i];
}

kernel void gather(INDEXED) {
  const int i = get_global_id(0);
  if (i < n) to[i] = factor * from[indices[i]];
}

kernel void gather_sum(INDEXED) {
  const int i = get_global_id(0);
  float sum = 0;
  for (int k = 0; k < 16; ++k) sum += from[k * n + i] * from[indices[k * n + i]];
  to[i] = factor * sum;
}

kernel void scatter(INDEXED) {
  const int i = get_global_id(0);
  if (i < n) to[indices[i]] = factor * from[i];
}

// The numbers are not negative, so they have the order of their bits.
kernel void atomic_scatter(INDEXED) {
  const int i = get_global_id(0);
  if (i < n) atomic_max((global int*)to + indices[i] / 4, as_int(fabs(from[i])));
}
