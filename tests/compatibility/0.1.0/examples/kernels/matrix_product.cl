// C = A B, with a work-item for each element of C.
kernel void multiply(global const float* a, global const float* b, global float* c, int columns, int depth) {
  const int column = get_global_id(0);
  const int row = get_global_id(1);
  float sum = 0;
  for (int k = 0; k < depth; ++k) sum += a[row * depth + k] * b[k * columns + column];
  c[row * columns + column] = sum;
}
