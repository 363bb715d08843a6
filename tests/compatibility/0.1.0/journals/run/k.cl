kernel void k(global const float* a, global float* b, float gain) {
  const size_t i = get_global_id(0);
  b[i] += gain * a[i] + a[i + STEP];
}
