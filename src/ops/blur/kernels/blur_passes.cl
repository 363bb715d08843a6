// One pass at a time, for any radius on any device: no local memory, and any size of work-group.
//
//   source --pad_rows--> padded --filter_rows--> filtered --filter_columns--> target
//
// Both scratch images hold REALs, in rows of whole vectors. In each kernel, an item owns one vector in
// each of BATCH rows.

/// Copies the rows that y names, with the border that their halos need.
kernel void pad_rows(global const SAMPLE* restrict source, Rows source_rows, global REAL* restrict padded,
                     int padded_pitch, Axis x, Axis y, int channels) {
  const int sample = get_global_id(0) * LANES;
  const int first_row = get_global_id(1) * BATCH;
  if (sample >= padded_pitch) return;
  const int first = sample - x.taps / 2 * channels;
  const int2 adjacent = adjacent_samples(x, channels);
  const bool is_whole = first >= adjacent.x && first + LANES <= adjacent.y;
  int places[LANES];
  for (int lane = 0; lane < (is_whole ? 1 : LANES); ++lane)
    places[lane] = sample_in_window(x, channels, first + lane);

  for (int row = first_row; row < min(first_row + BATCH, y.count); ++row) {
    global const SAMPLE* from =
        source + source_rows.start + place_in_window(y, y.first + row) * source_rows.pitch;
    global REAL* to = padded + (ulong)row * padded_pitch + sample;
    if (is_whole) {
      STORE(to_floats(LOAD(from + places[0])), to);
    } else {
      for (int lane = 0; lane < LANES; ++lane) to[lane] = sample_or_zero(from, places[lane]);
    }
  }
}

kernel void filter_rows(global const REAL* restrict padded, int padded_pitch, global REAL* restrict filtered,
                        Rows filtered_rows, int row_count, global const REAL* restrict taps, int tap_count,
                        int channels) {
  const int sample = get_global_id(0) * LANES;
  const int first_row = get_global_id(1) * BATCH;
  if (sample >= filtered_rows.pitch) return;
  global const REAL* rows[BATCH];
  Floats sums[BATCH];
#pragma unroll
  for (int index = 0; index < BATCH; ++index) {
    rows[index] = padded + (ulong)min(first_row + index, row_count - 1) * padded_pitch + sample;
    sums[index] = 0;
  }
#pragma unroll 4
  for (int tap = 0; tap < tap_count; ++tap) {
    const Floats weight = taps[tap];
#pragma unroll
    for (int index = 0; index < BATCH; ++index)
      sums[index] = fma(weight, LOAD(rows[index] + tap * channels), sums[index]);
  }
  filtered += filtered_rows.start + first_row * filtered_rows.pitch + sample;
#pragma unroll
  for (int index = 0; index < BATCH; ++index) {
    if (first_row + index < row_count) STORE(sums[index], filtered + index * filtered_rows.pitch);
  }
}

INLINE Floats filtered_row(global const REAL* column, int pitch, Axis y, int position) {
  const int place = place_in_window(y, position);
  return place < 0 ? (Floats)0 : LOAD(column + (ulong)place * pitch);
}

/// y's window is the rows that `filtered` holds. Its weights start at `first_tap`.
kernel void filter_columns(global const REAL* restrict filtered, int filtered_pitch,
                           global SAMPLE* restrict target, Rows target_rows, int row_samples, Axis y,
                           global const REAL* restrict taps, int first_tap) {
  const int sample = get_global_id(0) * LANES;
  const int first_row = get_global_id(1) * BATCH;
  if (sample >= row_samples) return;
  const int first_position = y.first + first_row - y.taps / 2;
  Floats rows[BATCH];
  Floats sums[BATCH];
#pragma unroll
  for (int index = 0; index < BATCH; ++index) {
    rows[index] = filtered_row(filtered + sample, filtered_pitch, y, first_position + index);
    sums[index] = 0;
  }
  const int row_shift = place_in_window(y, y.first) - y.first;
  const int2 adjacent = adjacent_samples(y, 1) + y.first - (first_position + BATCH);
  for (int tap = 0; tap < y.taps;) {
    // Away from the borders, four loads are under way at once.
    if (tap >= adjacent.x && tap + 4 <= min(adjacent.y, y.taps)) {
      global const REAL* from =
          filtered + sample + (ulong)(row_shift + first_position + BATCH + tap) * filtered_pitch;
#pragma unroll
      for (int ahead = 0; ahead < 4; ++ahead, ++tap, from += filtered_pitch)
        add_tap(taps[first_tap + tap], LOAD(from), rows, sums);
    } else {
      const Floats next = filtered_row(filtered + sample, filtered_pitch, y, first_position + BATCH + tap);
      add_tap(taps[first_tap + tap++], next, rows, sums);
    }
  }
  target += target_rows.start + first_row * target_rows.pitch + sample;
  store_batch(sums, target, target_rows.pitch, y.count - first_row, row_samples - sample);
}
