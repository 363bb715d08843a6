// Kernels with the usual shapes of access, on an array of `height` rows of `width` floats.
#define SHAPED global const float *from, global const int *table, global float *to, int width, int height

kernel void halo(SHAPED) {
  const int x = get_global_id(0), y = get_global_id(1);
  float sum = 0;
  for (int d = -2; d <= 2; ++d)
    sum += from[clamp(y + d, 0, height - 1) * width + x] + from[y * width + clamp(x + d, 0, width - 1)];
  to[y * width + x] = sum;
}

kernel void periodic(SHAPED) {
  const int x = get_global_id(0), y = get_global_id(1);
  to[y * width + x] = from[(y + height - 1) % height * width + x] + from[(y + 1) % height * width + x] +
                      from[y * width + (x + width - 1) % width] + from[y * width + (x + 1) % width];
}

kernel void transpose(SHAPED) {
  const int x = get_global_id(0), y = get_global_id(1);
  to[x * height + y] = from[y * width + x];
}

// The array is taken as 32 long rows.
kernel void columns(SHAPED) {
  const int x = get_global_id(0), length = width * height / 32;
  float sum = 0;
  for (int row = 0; row < 32; ++row) sum += from[row * length + x];
  to[x] = sum;
}

kernel void grid_stride(SHAPED) {
  for (int i = get_global_id(0); i < width * height; i += get_global_size(0)) to[i] = 3 * from[i];
}

kernel void ragged_rows(SHAPED) {
  const int row = get_global_id(0);
  float sum = 0;
  for (int i = table[row]; i < table[row + 1]; ++i) sum += from[i];
  to[row] = sum;
}

kernel void neighbours(SHAPED) {
  const int i = get_global_id(0);
  to[i] = from[table[i]];
}
