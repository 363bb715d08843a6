// Example kernels for the simulated board. The folder verilog has a unit for each.

// Items are numbered x fastest, by their global ids, so an offset moves the part of the arrays that is added.
kernel void vector_add(global const int* a, global const int* b, global int* out) {
  const size_t row = get_global_id(2) * get_global_size(1) + get_global_id(1);
  const size_t index = row * get_global_size(0) + get_global_id(0);
  out[index] = a[index] + b[index];
}

// A binomial blur. The image's edge is repeated.
__attribute__((reqd_work_group_size(8, 8, 1))) kernel void filter3x3(global const uchar* in,
                                                                     global uchar* out, int width,
                                                                     int height) {
  const int x = get_global_id(0);
  const int y = get_global_id(1);
  if (x >= width || y >= height) return;
  int sum = 8;
  for (int dy = -1; dy <= 1; ++dy) {
    for (int dx = -1; dx <= 1; ++dx) {
      const int weight = (dx == 0 ? 2 : 1) * (dy == 0 ? 2 : 1);
      sum += weight * in[clamp(y + dy, 0, height - 1) * width + clamp(x + dx, 0, width - 1)];
    }
  }
  out[y * width + x] = sum / 16;
}

// Group g takes cycles[g] cycles, and counts its run.
__attribute__((reqd_work_group_size(1, 1, 1))) kernel void delay(global const uint* cycles,
                                                                 global uint* runs) {
  const size_t row = get_group_id(2) * get_num_groups(1) + get_group_id(1);
  const size_t group = row * get_num_groups(0) + get_group_id(0);
  for (volatile uint cycle = 0; cycle < cycles[group]; ++cycle) continue;
  ++runs[group];
}

// PoCL's built-in pocl.copy.i8. Its unit is started once for the whole range.
kernel void copy_bytes(global const char* in, global char* out) {
  for (size_t index = 0; index < get_global_size(0); ++index) out[index] = in[index];
}
