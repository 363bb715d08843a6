kernel void csr(global const int* ptr, global const int* col, global const float* val, global const float* v, global float* w) {
  const int row = get_global_id(0);
  for (int k = ptr[row]; k < ptr[row + 1]; ++k) w[row] += val[k] * v[col[k]];
}
