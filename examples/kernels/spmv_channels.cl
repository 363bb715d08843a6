// As fixed FPGA logic would do it: one task serves 256 channels, and finds each one's nonzeros by its base.
kernel void spmv_channels(global const float* val, global const uint* col, global const uint* row,
                          global const uint* base, global const float* x, global float* y) {
  for (int channel = 0; channel < 256; ++channel) {
    for (uint k = base[channel]; k < base[channel + 1]; ++k) y[row[k]] += val[k] * x[col[k]];
  }
}
