// Both passes at once, shaped for GPUs: a group walks down a band, and each of its items owns one vector of
// every row. Rows pass through local memory, where an item finds its neighbours' samples. Down the column
// nothing is read twice: each filtered row is added at once to all the results that it is a part of, which
// wait in registers. That needs the filter at compile time.
//
// TAPS_X, TAPS_Y              the weights, as lists
// TAP_COUNT_X, TAP_COUNT_Y
// CHANNELS
// GROUP_ITEMS
// BATCH_ROWS                  rows between two barriers; the next batch loads while this one is filtered
// ALIGNED                     whether the results are whole vectors, at multiples of their size in both
//                             images

// A row in local memory is the group's own vectors, with a halo of whole vectors on each side.
#define REACH_SAMPLES (TAP_COUNT_X / 2 * CHANNELS)
#define HALO_VECTORS ((REACH_SAMPLES + LANES - 1) / LANES)
#define HALO_SAMPLES (HALO_VECTORS * LANES)
#define GROUP_SAMPLES (GROUP_ITEMS * LANES)
#define ROW_VECTORS (GROUP_ITEMS + 2 * HALO_VECTORS)
// How many samples of a row's two halos one item may have to fetch.
#define HALO_SHARE (2 * HALO_SAMPLES / GROUP_ITEMS + 1)

/// Where an item fetches from. All of it is worked out once, so that borders cost nothing along the way.
typedef struct {
  global const SAMPLE* window;
  ulong pitch;
  int own[LANES];  // Places in a row of the window.
  int halo[HALO_SHARE];
  bool is_regular;     // The places of `own` are as far apart as its samples.
  int2 adjacent_rows;  // The positions whose rows follow one another in the window,
  int row_shift;       // and what to add to find them there.
} Places;

typedef struct {
  Samples own;
  SAMPLE halo[HALO_SHARE];
} Fetched;

/// Which of the group's samples an item fetches. Without vector loads, neighbours take neighbouring ones.
INLINE int own_sample(int item, int lane) {
  return ALIGNED ? item * LANES + lane : lane * GROUP_ITEMS + item;
}

/// Which sample of the halos an item fetches, counted from the group's first sample.
INLINE int halo_sample(int slot) { return slot - HALO_SAMPLES + (slot < HALO_SAMPLES ? 0 : GROUP_SAMPLES); }

INLINE Places places_of(global const SAMPLE* source, Rows source_rows, Axis x, Axis y, int group_sample,
                        int item) {
  Places places;
  places.window = source + source_rows.start;
  places.pitch = source_rows.pitch;
#pragma unroll
  for (int lane = 0; lane < LANES; ++lane)
    places.own[lane] = sample_in_window(x, CHANNELS, group_sample + own_sample(item, lane));
#pragma unroll
  for (int share = 0; share < HALO_SHARE; ++share) {
    const int slot = share * GROUP_ITEMS + item;
    places.halo[share] =
        slot < 2 * HALO_SAMPLES ? sample_in_window(x, CHANNELS, group_sample + halo_sample(slot)) : -1;
  }
  places.is_regular = group_sample + own_sample(item, LANES - 1) < adjacent_samples(x, CHANNELS).y;
  places.adjacent_rows = adjacent_samples(y, 1) + y.first;
  places.row_shift = place_in_window(y, y.first) - y.first;
  return places;
}

INLINE void fetch_at_border(const Places* places, Axis y, int position, Fetched* batch) {
#pragma unroll
  for (int index = 0; index < BATCH_ROWS; ++index) {
    const int place = place_in_window(y, position + index);
    global const SAMPLE* row = places->window + max(place, 0) * places->pitch;
    SAMPLE lanes[LANES];
#pragma unroll
    for (int lane = 0; lane < LANES; ++lane)
      lanes[lane] = place < 0 ? 0 : sample_or_zero(row, places->own[lane]);
    batch[index].own = LOAD(lanes);
#pragma unroll
    for (int share = 0; share < HALO_SHARE; ++share)
      batch[index].halo[share] = place < 0 ? 0 : sample_or_zero(row, places->halo[share]);
  }
}

/// `from` is the first of a regular item's samples.
INLINE Samples fetch_own(global const SAMPLE* from) {
  if (ALIGNED) return *(global const Samples*)from;
  SAMPLE lanes[LANES];
#pragma unroll
  for (int lane = 0; lane < LANES; ++lane) lanes[lane] = from[lane * GROUP_ITEMS];
  return LOAD(lanes);
}

INLINE void fetch_batch(const Places* places, Axis y, int position, Fetched* batch) {
  if (position < places->adjacent_rows.x || position + BATCH_ROWS > places->adjacent_rows.y) {
    fetch_at_border(places, y, position, batch);
    return;
  }
  global const SAMPLE* first = places->window + (position + places->row_shift) * places->pitch;
  global const SAMPLE* from = first + places->own[0];
  if (places->is_regular) {
#pragma unroll
    for (int index = 0; index < BATCH_ROWS; ++index, from += places->pitch)
      batch[index].own = fetch_own(from);
  } else {
#pragma unroll
    for (int index = 0; index < BATCH_ROWS; ++index) {
      SAMPLE lanes[LANES];
#pragma unroll
      for (int lane = 0; lane < LANES; ++lane)
        lanes[lane] = sample_or_zero(first + index * places->pitch, places->own[lane]);
      batch[index].own = LOAD(lanes);
    }
  }
#pragma unroll
  for (int share = 0; share < HALO_SHARE; ++share) {
#pragma unroll
    for (int index = 0; index < BATCH_ROWS; ++index) batch[index].halo[share] = 0;
    if (places->halo[share] < 0) continue;
    from = first + places->halo[share];
#pragma unroll
    for (int index = 0; index < BATCH_ROWS; ++index, from += places->pitch) batch[index].halo[share] = *from;
  }
}

INLINE void share_row(const Fetched* fetched, int item, local Floats* row) {
  local REAL* samples = (local REAL*)(row + HALO_VECTORS);
  if (ALIGNED) {
    row[HALO_VECTORS + item] = to_floats(fetched->own);
  } else {
    REAL lanes[LANES];
    STORE(to_floats(fetched->own), lanes);
#pragma unroll
    for (int lane = 0; lane < LANES; ++lane) samples[own_sample(item, lane)] = lanes[lane];
  }
#pragma unroll
  for (int share = 0; share < HALO_SHARE; ++share) {
    const int slot = share * GROUP_ITEMS + item;
    if (slot < 2 * HALO_SAMPLES) samples[halo_sample(slot)] = fetched->halo[share];
  }
}

/// `around` is the item's vector with HALO_VECTORS on each side.
INLINE Floats filter_along(local const Floats* around) {
  const REAL taps[TAP_COUNT_X] = {TAPS_X};
  REAL samples[LANES + 2 * HALO_SAMPLES];
#pragma unroll
  for (int index = 0; index <= 2 * HALO_VECTORS; ++index) STORE(around[index], samples + index * LANES);
  Floats sum = 0;
#pragma unroll
  for (int tap = 0; tap < TAP_COUNT_X; ++tap)
    sum = fma((Floats)taps[tap], LOAD(samples + HALO_SAMPLES - REACH_SAMPLES + tap * CHANNELS), sum);
  return sum;
}

/// sums[k] is the result that has had taps 0 to k. This takes in a row, and returns the result that it ends.
INLINE Floats filter_down(Floats row, Floats* sums) {
  const REAL taps[TAP_COUNT_Y] = {TAPS_Y};
#pragma unroll
  for (int tap = TAP_COUNT_Y - 1; tap > 0; --tap) sums[tap] = fma((Floats)taps[tap], row, sums[tap - 1]);
  sums[0] = fma((Floats)taps[0], row, (Floats)0);
  return sums[TAP_COUNT_Y - 1];
}

/// Stores the first `count` results of a vector, or all if it has no more.
INLINE void store_results(Floats sums, global SAMPLE* to, int count) {
  if (ALIGNED) {
    if (count > 0) *(global Samples*)to = to_samples(sums);
    return;
  }
  SAMPLE lanes[LANES];
  STORE(to_samples(sums), lanes);
#pragma unroll
  for (int lane = 0; lane < LANES; ++lane) {
    if (lane < count) to[lane] = lanes[lane];
  }
}

kernel __attribute__((reqd_work_group_size(GROUP_ITEMS, 1, 1))) void filter_fused(FILTER_PARAMETERS,
                                                                                  int band_rows) {
  // Two batches take turns, so that one barrier for each is enough.
  local Floats shared[2][BATCH_ROWS][ROW_VECTORS];
  const int item = get_local_id(0);
  const int group_sample = get_group_id(0) * GROUP_SAMPLES;
  const int first_sample = group_sample + item * LANES;
  const int own_results = x.count * CHANNELS - first_sample;
  const int first_row = get_group_id(1) * band_rows;
  const int rows = min(band_rows, y.count - first_row);
  const int first_position = y.first + first_row - TAP_COUNT_Y / 2;
  const Places places = places_of(source, source_rows, x, y, group_sample, item);
  // The first rows end no result, so this starts above the band.
  ulong result_place = target_rows.start + (first_row - (TAP_COUNT_Y - 1)) * target_rows.pitch + first_sample;

  Floats sums[TAP_COUNT_Y];
#pragma unroll
  for (int tap = 0; tap < TAP_COUNT_Y; ++tap) sums[tap] = 0;
  Fetched fetched[BATCH_ROWS];
  fetch_batch(&places, y, first_position, fetched);
  const int source_row_count = rows + TAP_COUNT_Y - 1;
  for (int row = 0, turn = 0; row < source_row_count; row += BATCH_ROWS, turn ^= 1) {
#pragma unroll
    for (int index = 0; index < BATCH_ROWS; ++index) share_row(&fetched[index], item, shared[turn][index]);
    barrier(CLK_LOCAL_MEM_FENCE);
    if (row + BATCH_ROWS < source_row_count)
      fetch_batch(&places, y, first_position + row + BATCH_ROWS, fetched);
#pragma unroll
    for (int index = 0; index < BATCH_ROWS; ++index) {
      const Floats result = filter_down(filter_along(shared[turn][index] + item), sums);
      const int result_row = row + index - (TAP_COUNT_Y - 1);
      store_results(result, target + result_place, result_row >= 0 && result_row < rows ? own_results : 0);
      result_place += target_rows.pitch;
    }
  }
}
