// One vector, shaped for CPUs: a work-item walks through a whole tile.

// Scattered reads of x keep the CPU's own prefetcher from running ahead in the matrix. OpenCL's prefetch()
// does nothing on PoCL, so this uses the compiler's where the target is a real CPU.
#if defined(__clang__) && (defined(__x86_64__) || defined(__aarch64__))
#define FETCH_AHEAD(pointer) __builtin_prefetch((pointer) + 512)
#else
#define FETCH_AHEAD(pointer) (void)0
#endif

__attribute__((always_inline)) static Value sum_products(global const Value* values,
                                                         global const COLUMN* columns, COLUMN first_column,
                                                         global const Value* x, size_t nonzero, size_t end) {
  // Two sums, so that one addition need not wait for the other.
  Value even = 0;
  Value odd = 0;
  for (; nonzero + 2 <= end; nonzero += 2) {
    even += times(values[nonzero], x[x_row_of(columns, first_column, nonzero)]);
    odd += times(values[nonzero + 1], x[x_row_of(columns, first_column, nonzero + 1)]);
  }
  if (nonzero < end) even += times(values[nonzero], x[x_row_of(columns, first_column, nonzero)]);
  return even + odd;
}

kernel void multiply(STEP_PARAMETERS) {
  const size_t tile = get_global_id(0);
  const TileStart begin = tiles[tile];
  const TileStart end = tiles[tile + 1];
  x += x_start;
  y += y_start;
  uint nonzero = begin.nonzero;
  for (uint row = begin.row; row < end.row; ++row) {
    FETCH_AHEAD(values + nonzero);
    if (!GATHERED_X) FETCH_AHEAD(columns + nonzero);
    const uint row_end = row_start_in(row_offsets, first_nonzero, row + 1, begin, end);
    finish_row(y + row, sum_products(values, columns, first_column, x, nonzero, row_end), alpha, beta);
    nonzero = row_end;
  }
  if (nonzero < end.nonzero)
    carries[tile] = sum_products(values, columns, first_column, x, nonzero, end.nonzero);
}
