// One vector, and a matrix in sliced ELL (formats/sliced_ell.cpp): a work-item for each row.
//
// The host defines ITEM_LOADS, how many quads of entries each has in flight.

#define SLICE_ROWS 32
#define PADDING 0xffff

// Padding's product is dropped, and not left to be zero, since x may hold an infinity.
static Value product_at(Value value, global const Value* x, uint base, ushort offset) {
  const Value product = times(value, x[base + (offset == PADDING ? 0 : offset)]);
  return offset == PADDING ? (Value)0 : product;
}

kernel void multiply(CONVERTED_PARAMETERS(ulong, ushort4, uint4)) {
  const size_t row = get_global_id(0);
  if (row >= row_count) return;
  // Counted in quads of entries. Those of a row are SLICE_ROWS apart.
  const uint begin = (blocks[row / SLICE_ROWS] - first_entry) / 4 + row % SLICE_ROWS;
  const uint end = (blocks[row / SLICE_ROWS + 1] - first_entry) / 4;
  Value sum = 0;
  for (uint first = begin; first < end; first += ITEM_LOADS * SLICE_ROWS) {
    // Every load is issued before the first is used. Turns past the end repeat the first quad.
    ushort4 offsets[ITEM_LOADS];
    uint4 base_columns[ITEM_LOADS];
    Quad quads[ITEM_LOADS];
#pragma unroll
    for (uint turn = 0; turn < ITEM_LOADS; ++turn) {
      const uint quad = first + turn * SLICE_ROWS < end ? first + turn * SLICE_ROWS : first;
      offsets[turn] = indices[quad];
      base_columns[turn] = bases[quad / SLICE_ROWS];
      quads[turn].packed = ((global const Quad*)values)[quad].packed;
    }
#pragma unroll
    for (uint turn = 0; turn < ITEM_LOADS; ++turn) {
      const ushort4 offset = offsets[turn];
      const uint4 base = base_columns[turn];
      const Value products = (product_at(quads[turn].at[0], x, base.s0, offset.s0) +
                              product_at(quads[turn].at[1], x, base.s1, offset.s1)) +
                             (product_at(quads[turn].at[2], x, base.s2, offset.s2) +
                              product_at(quads[turn].at[3], x, base.s3, offset.s3));
      if (first + turn * SLICE_ROWS < end) sum += products;
    }
  }
  finish_row(y + y_start + row, sum, alpha, beta);
}
