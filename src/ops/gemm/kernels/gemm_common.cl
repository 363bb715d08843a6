// What every dense kernel file shares. REAL is float or double.
//
// A "line" is a row of A or a column of B, and "depth" is the dimension that they have in common. A product
// with too few results to fill the device is cut along its depth into "parts", each summed into a matrix of
// its own; add_parts then adds those up.

#ifdef cl_khr_fp64
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#endif

// Parameters of these functions are never `restrict`: Oclgrind cannot run what inlining makes of that.
#define INLINE __attribute__((always_inline)) static inline
#define UNROLLED _Pragma("unroll")
#define PASTE_EXPANDED(first, second) first##second
#define PASTE(first, second) PASTE_EXPANDED(first, second)

// Where a matrix lies in its buffer, in elements. For C, a line is a row and a term is a column.
typedef struct {
  ulong start;
  ulong line_stride;
  ulong term_stride;
} Strides;

// The product that one launch works on. It mirrors Pass in ../kernels.cpp.
typedef struct {
  Strides a;
  Strides b;
  Strides c;
  uint rows;
  uint columns;
  uint depth;
  uint packed_depth;  // It includes the zeros that packing appends.
  uint part_count;
  uint part_depth;
  uint block_rows;  // The tiles that run together, so that they share a cache.
  uint block_columns;
} Pass;

#define PASS_PARAMETERS                                                                              \
  const Pass pass, const REAL alpha, const REAL beta, global const REAL *restrict a,                 \
      global const REAL *restrict b, global REAL *restrict packed_a, global REAL *restrict packed_b, \
      global REAL *restrict c

INLINE uint divide_up(uint value, uint divisor) { return (value + divisor - 1) / divisor; }

INLINE ulong place_of(Strides strides, uint line, uint term) {
  return strides.start + line * strides.line_stride + term * strides.term_stride;
}

// The matrix that receives a part's sums: C itself if there is one part.
INLINE global REAL* part_output(global REAL* c, Pass pass, uint part) {
  return c + part * (ulong)pass.rows * pass.columns;
}

INLINE void finish_result(global REAL* result, REAL sum, REAL alpha, REAL beta) {
  *result = beta == 0 ? alpha * sum : alpha * sum + beta * *result;
}

// One work-item for each result.
kernel void add_parts(const Pass pass, const REAL alpha, const REAL beta, global const REAL* restrict parts,
                      global REAL* restrict c) {
  const ulong result = get_global_id(0);
  const ulong result_count = (ulong)pass.rows * pass.columns;
  if (result >= result_count) return;
  REAL sum = 0;
#pragma unroll 8
  for (uint part = 0; part < pass.part_count; ++part) sum += parts[part * result_count + result];
  finish_result(c + place_of(pass.c, result / pass.columns, result % pass.columns), sum, alpha, beta);
}
