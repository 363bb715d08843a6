// One work-item adds up one strip.
kernel void sum_strips(global const uint* data, global const ulong2* bounds, global ulong* sums) {
  const size_t strip = get_global_id(0);
  ulong sum = 0;
  for (ulong at = bounds[strip].x; at < bounds[strip].y; ++at) sum += data[at];
  sums[strip] = sum;
}

// As FPGA logic would do it: a single work-item serves every channel, and keeps running totals.
kernel void sum_channels(global const uint* data, global const ulong2* bounds, global ulong* sums,
                         int channels) {
  for (int channel = 0; channel < channels; ++channel) {
    ulong sum = sums[channel];
    for (ulong at = bounds[channel].x; at < bounds[channel].y; ++at) sum += data[at];
    sums[channel] = sum;
  }
}
