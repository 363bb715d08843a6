// Short rows get a team each, so that neighbouring teams read neighbouring memory. The other rows are
// assigned in tiles.
//
// The host defines:
//   SHORT_ROW_NONZEROS  no row of at most this many is split between tiles

__attribute__((always_inline)) static void sum_products(Value* sums, global const Value* values,
                                                        global const COLUMN* columns, COLUMN first_column,
                                                        global const Value* x, Vectors vectors, uint nonzero,
                                                        uint end) {
  Round round;
  clear(sums);
#pragma unroll 1
  for (; nonzero + ROUND_NONZEROS <= end; nonzero += ROUND_NONZEROS) {
    load_round(&round, values, columns, first_column, x, vectors, nonzero, ROUND_NONZEROS);
#pragma unroll
    for (uint turn = 0; turn < ROUND_NONZEROS; ++turn) add_turn(sums, &round, turn);
  }
  if (nonzero >= end) return;
  const uint count = min(end - nonzero, ROUND_NONZEROS - 1U);
  load_round(&round, values, columns, first_column, x, vectors, nonzero, count);
#pragma unroll
  for (uint turn = 0; turn < ROUND_NONZEROS - 1; ++turn) {
    if (turn == 0 || turn < count) add_turn(sums, &round, turn);
  }
}

// A team for each row.
kernel void multiply_short_rows(STEP_PARAMETERS) {
  const Share share = share_of(vector_count);
  const TileStart step_begin = {0, 0};
  const TileStart step_end = tiles[tile_count];
  if (share.team >= step_end.row) return;
  const uint row = share.team;
  const uint row_begin = row_start_in(row_offsets, first_nonzero, row, step_begin, step_end);
  const uint row_end = row_start_in(row_offsets, first_nonzero, row + 1, step_begin, step_end);
  if (row_end - row_begin > SHORT_ROW_NONZEROS) return;
  Value sums[ITEM_VECTORS];
  sum_products(sums, values, columns, first_column, x,
               vectors_of(share, x_start, x_row_stride, x_vector_stride), row_begin, row_end);
  finish_entries(y, vectors_of(share, y_start, y_row_stride, y_vector_stride), row, sums, alpha, beta);
}

// A team for each tile, which leaves out the short rows.
kernel void multiply(STEP_PARAMETERS) {
  const Share share = share_of(vector_count);
  if (share.team >= tile_count) return;
  const Vectors x_vectors = vectors_of(share, x_start, x_row_stride, x_vector_stride);
  const Vectors y_vectors = vectors_of(share, y_start, y_row_stride, y_vector_stride);
  const TileStart step_begin = {0, 0};
  const TileStart step_end = tiles[tile_count];
  const TileStart begin = tiles[share.team];
  const TileStart end = tiles[share.team + 1];
  uint row_end = row_start_in(row_offsets, first_nonzero, begin.row, step_begin, step_end);
  for (uint row = begin.row; row <= end.row; ++row) {
    // Short rows are passed over in a loop of their own, so that the teams of a warp do their long ones
    // together.
    uint row_begin = row_end;
    for (; row < end.row; ++row, row_begin = row_end) {
      row_end = row_start_in(row_offsets, first_nonzero, row + 1, step_begin, step_end);
      if (row_end - row_begin > SHORT_ROW_NONZEROS) break;
    }
    if (row == end.row && row_begin >= end.nonzero) return;
    Value sums[ITEM_VECTORS];
    sum_products(sums, values, columns, first_column, x, x_vectors, max(row_begin, begin.nonzero),
                 row < end.row ? row_end : end.nonzero);
    if (row < end.row) {
      finish_entries(y, y_vectors, row, sums, alpha, beta);
    } else {
      leave_carries(carries, vector_count, share, sums);
    }
  }
}
