// The first pass, along rows: a group shares its stretch of the row, with a pixel more on either side.
kernel void filter_rows(global const float* source, global float* result, local float* stretch) {
  const int width = get_global_size(0);
  const int x = get_global_id(0);
  const int place = get_local_id(0) + 1;
  global const float* row = source + get_global_id(1) * width;
  stretch[place] = row[x];
  if (place == 1) stretch[0] = row[max(x - 1, 0)];
  if (place == get_local_size(0)) stretch[place + 1] = row[min(x + 1, width - 1)];
  barrier(CLK_LOCAL_MEM_FENCE);
  result[get_global_id(1) * width + x] = (stretch[place - 1] + 2 * stretch[place] + stretch[place + 1]) / 4;
}

// The second, across them.
kernel void filter_columns(global const float* source, global float* result) {
  const int width = get_global_size(0);
  const int x = get_global_id(0);
  const int y = get_global_id(1);
  const float above = source[max(y - 1, 0) * width + x];
  const float below = source[min(y + 1, (int)get_global_size(1) - 1) * width + x];
  result[y * width + x] = (above + 2 * source[y * width + x] + below) / 4;
}
