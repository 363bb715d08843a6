// A block of vectors in any layout, shaped for CPUs: a work-item walks through a tile for some adjacent
// vectors.
//
// The host defines ITEM_VECTORS, the most vectors of one work-item: enough to fill a vector register.

// Adds one nonzero's products to the sums.
static void add_products(Value* sums, Value value, global const Value* x_row, ulong stride, uint count) {
  if (count == ITEM_VECTORS && stride == 1) {
#pragma unroll
    for (uint vector = 0; vector < ITEM_VECTORS; ++vector) sums[vector] += times(value, x_row[vector]);
  } else {
#pragma unroll
    for (uint vector = 0; vector < ITEM_VECTORS; ++vector) {
      if (vector < count) sums[vector] += times(value, x_row[vector * stride]);
    }
  }
}

kernel void multiply(STEP_PARAMETERS) {
  const uint items_per_tile = (vector_count + ITEM_VECTORS - 1) / ITEM_VECTORS;
  const size_t tile = get_global_id(0) / items_per_tile;
  if (tile >= tile_count) return;
  const uint first_vector = get_global_id(0) % items_per_tile * ITEM_VECTORS;
  const uint count = min(vector_count - first_vector, (uint)ITEM_VECTORS);
  const TileStart begin = tiles[tile];
  const TileStart end = tiles[tile + 1];
  x += x_start + first_vector * x_vector_stride;
  y += y_start + first_vector * y_vector_stride;

  uint nonzero = begin.nonzero;
  // The last pass takes what the tile holds of a row that goes on.
  for (uint row = begin.row; row < end.row || nonzero < end.nonzero; ++row) {
    const uint row_end =
        row < end.row ? row_start_in(row_offsets, first_nonzero, row + 1, begin, end) : end.nonzero;
    Value sums[ITEM_VECTORS] = {0};
    for (; nonzero < row_end; ++nonzero) {
      global const Value* x_row = x + x_row_of(columns, first_column, nonzero) * x_row_stride;
      add_products(sums, values[nonzero], x_row, x_vector_stride, count);
    }
#pragma unroll
    for (uint vector = 0; vector < ITEM_VECTORS; ++vector) {
      if (vector >= count) break;
      if (row < end.row) {
        finish_row(y + row * y_row_stride + vector * y_vector_stride, sums[vector], alpha, beta);
      } else {
        carries[tile * vector_count + first_vector + vector] = sums[vector];
      }
    }
  }
}
