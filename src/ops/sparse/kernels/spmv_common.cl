// Shared by the sparse kernels, and placed before each of them. plan/sparse/spec.hpp explains tiles and
// carries. Rows and nonzeros count from the start of the step.
//
// The host defines:
//   REAL        float or double
//   COMPLEX     1 if a value is a pair of REAL
//   OFFSET      the type of the row offsets
//   COLUMN      the type of the column indices
//   GATHERED_X  1 if x has a row for each nonzero, in place of the column indices

#ifdef cl_khr_fp64
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#endif

#define PASTE(a, b) a##b
#define VECTOR_OF(type, lanes) PASTE(type, lanes)

#if COMPLEX
typedef VECTOR_OF(REAL, 2) Value;
static Value times(Value a, Value b) { return (Value)(a.x * b.x - a.y * b.y, a.x * b.y + a.y * b.x); }
static bool is_zero(Value a) { return a.x == 0 && a.y == 0; }
// A real factor scales each part alone, since its imaginary zero times an infinite part would be NaN.
static Value scaled(Value factor, Value a) { return factor.y == 0 ? factor.x * a : times(factor, a); }
#else
typedef REAL Value;
static Value times(Value a, Value b) { return a * b; }
static bool is_zero(Value a) { return a == 0; }
static Value scaled(Value factor, Value a) { return factor * a; }
#endif

// Four values, loaded and stored as one vector.
typedef union {
#if COMPLEX
  VECTOR_OF(REAL, 8) packed;
#else
  VECTOR_OF(REAL, 4) packed;
#endif
  Value at[4];
} Quad;

typedef struct {
  uint row;
  uint nonzero;
} TileStart;

typedef struct {
  uint row;
  uint first_tile;
  uint tile_count;
} SplitRow;

// The parameters of every multiply kernel for CSR. Entry (row, vector) of x is at
// x_start + row * x_row_stride + vector * x_vector_stride, and likewise for y.
#define STEP_PARAMETERS                                                                                  \
  global const OFFSET *restrict row_offsets, ulong first_nonzero, global const COLUMN *restrict columns, \
      ulong first_column, global const Value *restrict values, global const TileStart *restrict tiles,   \
      uint tile_count, global Value *restrict carries, uint vector_count, Value alpha, Value beta,       \
      global const Value *restrict x, ulong x_start, ulong x_row_stride, ulong x_vector_stride,          \
      global Value *restrict y, ulong y_start, ulong y_row_stride, ulong y_vector_stride

// Likewise for a converted matrix (plan/sparse/plan.hpp). The arrays start at the step's first
// block.
#define CONVERTED_PARAMETERS(Block, Index, Base)                                                          \
  global const Block *restrict blocks, global const Index *restrict indices,                              \
      global const Base *restrict bases, global const Value *restrict values, ulong first_entry,          \
      ulong row_count, Value alpha, Value beta, global const Value *restrict x, global Value *restrict y, \
      ulong y_start

// The row of x that a nonzero multiplies.
static COLUMN x_row_of(global const COLUMN* columns, COLUMN first_column, size_t nonzero) {
  return GATHERED_X ? nonzero : columns[nonzero] - first_column;
}

// Where a row starts, kept inside the tile's nonzeros: a split row starts or ends outside them.
static uint row_start_in(global const OFFSET* row_offsets, OFFSET first_nonzero, uint row, TileStart begin,
                         TileStart end) {
  return clamp(row_offsets[row], first_nonzero + begin.nonzero, first_nonzero + end.nonzero) - first_nonzero;
}

// With beta zero, y is not read: it may hold NaN.
static void finish_row(global Value* y, Value sum, Value alpha, Value beta) {
  *y = is_zero(beta) ? scaled(alpha, sum) : scaled(alpha, sum) + scaled(beta, *y);
}

// One work-item for each vector of each split row.
kernel void add_carries(global const SplitRow* restrict split_rows, uint split_count,
                        global const Value* restrict carries, uint vector_count, Value alpha,
                        global Value* restrict y, ulong y_start, ulong y_row_stride, ulong y_vector_stride) {
  const size_t index = get_global_id(0) / vector_count;
  const size_t vector = get_global_id(0) % vector_count;
  if (index >= split_count) return;
  const SplitRow split = split_rows[index];
  carries += (size_t)split.first_tile * vector_count + vector;
  Value sum = 0;
#pragma unroll 16
  for (size_t tile = 0; tile < split.tile_count; ++tile) sum += carries[tile * vector_count];
  y[y_start + split.row * y_row_stride + vector * y_vector_stride] += scaled(alpha, sum);
}
