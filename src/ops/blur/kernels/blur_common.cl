// What the filter kernels share. Every kernel sums along the row first and then down the column, each from
// the first tap to the last with fma(), so all of them give the same bits.
//
// SAMPLE             the image's type
// LOWEST, HIGHEST    its range, if it is an integer
// REAL               the type of the sums
// LANES              how many adjacent samples make one vector: 1, 2, 4, 8 or 16
// BATCH              where defined, how many sums advance together, so that none waits for its last fma()

#ifdef cl_khr_fp64
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#endif

#define INLINE __attribute__((always_inline)) static
#define PASTE(a, b) a##b
#define JOIN(a, b) PASTE(a, b)

// VECTOR_OF names a type's vector. LOAD and STORE move one at an address that need only suit one lane.
#if LANES == 1
#define VECTOR_OF(type) type
#define LOAD(pointer) (*(pointer))
#define STORE(value, pointer) (*(pointer) = (value))
#else
#define VECTOR_OF(type) JOIN(type, LANES)
#define LOAD(pointer) JOIN(vload, LANES)(0, pointer)
#define STORE(value, pointer) JOIN(vstore, LANES)(value, 0, pointer)
#endif

typedef VECTOR_OF(REAL) Floats;
typedef VECTOR_OF(SAMPLE) Samples;

INLINE Floats to_floats(Samples samples) { return JOIN(convert_, VECTOR_OF(REAL))(samples); }

INLINE Samples to_samples(Floats sums) {
#ifdef HIGHEST
  // Adding 1.5 times the first power of two that has no fraction bits rounds to the nearest whole number.
  // PoCL's own rounding conversions go lane by lane.
  const REAL shift = sizeof(REAL) == 4 ? 0x1.8p23f : 0x1.8p52f;
  sums = sums > (Floats)LOWEST ? sums : (Floats)LOWEST;
  sums = sums < (Floats)HIGHEST ? sums : (Floats)HIGHEST;
  sums = (sums + shift) - shift;
#endif
  return JOIN(convert_, VECTOR_OF(SAMPLE))(sums);
}

#ifdef BATCH
/// Adds one tap to the sums of BATCH results below one another, and moves `rows` down to take in `next`.
INLINE void add_tap(REAL weight, Floats next, Floats* rows, Floats* sums) {
#pragma unroll
  for (int row = 0; row < BATCH; ++row) {
    sums[row] = fma((Floats)weight, rows[row], sums[row]);
    rows[row] = row + 1 < BATCH ? rows[row + 1] : next;
  }
}

/// Stores a vector of results in each of BATCH rows, as far as there are `rows` and `samples`.
INLINE void store_batch(const Floats* sums, global SAMPLE* to, ulong pitch, int rows, int samples) {
  if (rows >= BATCH && samples >= LANES) {
#pragma unroll
    for (int row = 0; row < BATCH; ++row) STORE(to_samples(sums[row]), to + row * pitch);
    return;
  }
  SAMPLE results[BATCH][LANES];
#pragma unroll
  for (int row = 0; row < BATCH; ++row) STORE(to_samples(sums[row]), results[row]);
  for (int row = 0; row < min(rows, BATCH); ++row) {
    for (int lane = 0; lane < min(samples, LANES); ++lane) to[row * pitch + lane] = results[row][lane];
  }
}
#endif

/// These values must match clfit::Border.
enum { BORDER_REFLECT, BORDER_MIRROR, BORDER_NEAREST, BORDER_WRAP, BORDER_CONSTANT };

/// One axis of a launch, in pixels.
typedef struct {
  int size;   // The whole image's extent.
  int first;  // The results to compute.
  int count;
  int window_first;  // What the input buffer holds. It may run past the last pixel, and on from the first.
  int window_count;
  int taps;
  int border;
} Axis;

/// Where rows of pixels lie in a buffer, in samples.
typedef struct {
  ulong start;
  ulong pitch;
} Rows;

#define FILTER_PARAMETERS                                                                                   \
  global const SAMPLE *restrict source, Rows source_rows, global SAMPLE *restrict target, Rows target_rows, \
      Axis x, Axis y, int channels

/// The pixel that stands for a position outside the image, or -1 for a zero.
static int pixel_beyond_edge(int position, int size, int border) {
  if (border == BORDER_CONSTANT) return -1;
  if (border == BORDER_NEAREST || size == 1) return position < 0 ? 0 : size - 1;
  const int period = border == BORDER_WRAP ? size : border == BORDER_REFLECT ? 2 * size : 2 * size - 2;
  int phase = position % period;
  if (phase < 0) phase += period;
  return phase < size ? phase : period - phase - (border == BORDER_REFLECT ? 1 : 0);
}

/// Where the window holds the pixel for a position, or -1 for a zero. Positions that no result needs may
/// lie outside the window, and give -1 too.
INLINE int place_in_window(Axis axis, int position) {
  if (position < 0 || position >= axis.size) position = pixel_beyond_edge(position, axis.size, axis.border);
  if (position < 0) return -1;
  const int place = position - axis.window_first + (position < axis.window_first ? axis.size : 0);
  return place < axis.window_count ? place : -1;
}

/// Where the window holds one sample of a row. Samples count from the launch's first result, and may be
/// negative.
INLINE int sample_in_window(Axis x, int channels, int sample) {
  const int pixel = (sample < 0 ? sample - channels + 1 : sample) / channels;
  const int place = place_in_window(x, x.first + pixel);
  return place < 0 ? -1 : place * channels + (sample - pixel * channels);
}

/// Returns the samples of a row that lie side by side in the window, from .x up to .y, counted as above.
INLINE int2 adjacent_samples(Axis x, int channels) {
  const int place = place_in_window(x, x.first);
  return (int2)(-min(place, x.first), min(x.window_count - place, x.size - x.first)) * channels;
}

INLINE SAMPLE sample_or_zero(global const SAMPLE* row, int place) { return place < 0 ? 0 : row[place]; }
