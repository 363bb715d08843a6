// Both passes at once, shaped for CPUs: a work-item walks down a band of one block of columns, and keeps the
// rows that it has filtered in a ring that stays in the cache. One build serves every filter.
//
// LINE_SAMPLES    the capacity for one row of a block, with its halo
// RING_VECTORS    the capacity of the ring

#if defined(__clang__) && (defined(__x86_64__) || defined(__aarch64__))
#define FETCH(pointer) __builtin_prefetch(pointer)
#else
#define FETCH(pointer) (void)0
#endif

/// Where the samples of a line are in every row of the window.
typedef struct {
  int2 adjacent;  // From .x up to .y they lie side by side,
  int shift;      // this much further on.
  int other_count;
  int others[LINE_SAMPLES];
} LinePlaces;

/// Returns the place in the line of a sample that is not among the adjacent ones.
INLINE int other_index(const LinePlaces* places, int other) {
  return other < places->adjacent.x ? other : other + places->adjacent.y - places->adjacent.x;
}

INLINE void find_line(Axis x, int channels, int first, int count, LinePlaces* places) {
  // The bounds are vectors, since Oclgrind misreads scalar ones.
  places->adjacent = clamp(adjacent_samples(x, channels) - first, (int2)0, (int2)count);
  // Only whole vectors are read directly. The rest is read sample by sample, like the border.
  places->adjacent.y -= (places->adjacent.y - places->adjacent.x) % LANES;
  places->other_count = count - (places->adjacent.y - places->adjacent.x);
  places->shift = sample_in_window(x, channels, 0) + first;
#pragma nounroll
  for (int index = 0; index < places->other_count; ++index)
    places->others[index] = sample_in_window(x, channels, first + other_index(places, index));
}

INLINE void read_line(global const SAMPLE* row, const LinePlaces* places, REAL* line) {
  for (int index = places->adjacent.x; index < places->adjacent.y; index += LANES)
    STORE(to_floats(LOAD(row + (places->shift + index))), line + index);
#pragma nounroll
  for (int index = 0; index < places->other_count; ++index)
    line[other_index(places, index)] = sample_or_zero(row, places->others[index]);
}

/// Filters BATCH vectors of a line, and stores them `pitch` apart.
INLINE void filter_along(const REAL* line, global const REAL* taps, int tap_count, int channels, Floats* to,
                         int pitch) {
  Floats sums[BATCH];
#pragma unroll
  for (int index = 0; index < BATCH; ++index) sums[index] = 0;
  for (int tap = 0; tap < tap_count; ++tap, line += channels) {
    const Floats weight = taps[tap];
#pragma unroll
    for (int index = 0; index < BATCH; ++index)
      sums[index] = fma(weight, LOAD(line + index * LANES), sums[index]);
  }
#pragma unroll
  for (int index = 0; index < BATCH; ++index) to[index * pitch] = sums[index];
}

/// Filters one column of the ring, for BATCH rows of results from `first_row` on.
INLINE void filter_down(const Floats* column, int row_mask, int first_row, global const REAL* taps,
                        int tap_count, Floats* sums) {
  Floats rows[BATCH];
#pragma unroll
  for (int index = 0; index < BATCH; ++index) {
    sums[index] = 0;
    rows[index] = column[(first_row + index) & row_mask];
  }
#pragma unroll 4
  for (int tap = 0; tap < tap_count; ++tap)
    add_tap(taps[tap], column[(first_row + tap + BATCH) & row_mask], rows, sums);
}

/// `ring_rows` is a power of two, and at least y.taps + BATCH - 1.
kernel void filter_fused(FILTER_PARAMETERS, int band_rows, global const REAL* taps, int block_samples,
                         int ring_rows) {
  REAL line[LINE_SAMPLES];
  // The ring is stored column by column. Its odd pitch spreads a row over the cache's sets.
  Floats ring[RING_VECTORS];
  const int ring_pitch = ring_rows + 1;

  const int first_sample = get_global_id(0) * block_samples;
  const int samples = min(block_samples, x.count * channels - first_sample);
  const int first_row = get_global_id(1) * band_rows;
  const int rows = min(band_rows, y.count - first_row);
  const int line_count = samples + (x.taps - 1) * channels;
  const int halo_samples = x.taps / 2 * channels;
  LinePlaces places;
  find_line(x, channels, first_sample - halo_samples, line_count, &places);
  source += source_rows.start;
  target += target_rows.start + first_row * target_rows.pitch + first_sample;
  // Lanes past the last result compute on these zeros, since stale bits might be slow denormals.
  for (int index = 0; index < BATCH * LANES; ++index) line[line_count + index] = 0;

  int filtered_rows = 0;
  for (int row = 0; row < rows; row += BATCH) {
    for (; filtered_rows < row + BATCH + y.taps - 1; ++filtered_rows) {
      const int place = place_in_window(y, y.first + first_row + filtered_rows - y.taps / 2);
      global const SAMPLE* from = source + max(place, 0) * source_rows.pitch;
      if (place >= 0) {
        read_line(from, &places, line);
      } else {
        for (int index = 0; index < line_count; ++index) line[index] = 0;
      }
      for (int sample = 0; sample < samples; sample += BATCH * LANES) {
#pragma unroll
        for (int ahead = 0; ahead < BATCH * LANES; ahead += 64 / sizeof(SAMPLE))
          FETCH(from + source_rows.pitch + places.shift + halo_samples + sample + ahead);
        filter_along(line + sample, taps, x.taps, channels,
                     ring + sample / LANES * ring_pitch + (filtered_rows & (ring_rows - 1)), ring_pitch);
      }
    }
    for (int sample = 0; sample < samples; sample += LANES) {
      Floats sums[BATCH];
      filter_down(ring + sample / LANES * ring_pitch, ring_rows - 1, row, taps + x.taps, y.taps, sums);
      global SAMPLE* to = target + row * target_rows.pitch + sample;
      store_batch(sums, to, target_rows.pitch, rows - row, samples - sample);
    }
  }
}
