kernel void smooth(global const float* src, global float* dst, int width, int height) {
  const int x = get_global_id(0), y = get_global_id(1);
  for (int k = -2; k <= 2; ++k) dst[y * width + x] += src[clamp(y + k, 0, height - 1) * width + x] / 5;
}
