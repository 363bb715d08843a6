// A team walks through all of a tile's nonzeros, whatever rows they belong to, so every team has as many rows
// of x in flight. That suits rows of mixed lengths, if teams are wide: each reads another part of the matrix,
// and many narrow ones would push each other's parts out of the cache.

kernel void multiply(STEP_PARAMETERS) {
  const Share share = share_of(vector_count);
  if (share.team >= tile_count) return;
  const Vectors x_vectors = vectors_of(share, x_start, x_row_stride, x_vector_stride);
  const Vectors y_vectors = vectors_of(share, y_start, y_row_stride, y_vector_stride);
  const TileStart begin = tiles[share.team];
  const TileStart end = tiles[share.team + 1];
  // The loop never comes to the end of a row that goes on in the next tile.
#define END_OF(row) \
  (row < end.row ? row_start_in(row_offsets, first_nonzero, row + 1, begin, end) : end.nonzero)
  uint row = begin.row;
  uint row_end = END_OF(row);
  Value sums[ITEM_VECTORS];
  clear(sums);
#pragma unroll 1
  for (uint nonzero = begin.nonzero; nonzero < end.nonzero; nonzero += ROUND_NONZEROS) {
    Round round;
    load_round(&round, values, columns, first_column, x, x_vectors, nonzero, end.nonzero - nonzero);
#pragma unroll
    for (uint turn = 0; turn < ROUND_NONZEROS; ++turn) {
      if (turn >= end.nonzero - nonzero) break;
#pragma unroll 1
      while (nonzero + turn == row_end) {
        finish_entries(y, y_vectors, row++, sums, alpha, beta);
        clear(sums);
        row_end = END_OF(row);
      }
      add_turn(sums, &round, turn);
    }
  }
#pragma unroll 1
  for (; row < end.row; ++row) {
    finish_entries(y, y_vectors, row, sums, alpha, beta);
    clear(sums);
  }
  if (row_start_in(row_offsets, first_nonzero, row, begin, end) < end.nonzero)
    leave_carries(carries, vector_count, share, sums);
}
