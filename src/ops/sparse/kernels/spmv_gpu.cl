// One vector, shaped for GPUs: a work-group takes a tile. Its work-items first compute all of the tile's
// products side by side, whatever rows they belong to, and then add them up by rows from local memory.
//
// The host defines:
//   GROUP_ITEMS    work-items in a group
//   ITEM_QUADS     how many runs of four nonzeros each of them multiplies
//   LOAD_NONZEROS  loads start at a multiple of this, so a tile is that much smaller than the group's reach

typedef VECTOR_OF(COLUMN, 4) ColumnQuad;

static ColumnQuad x_rows_of(global const COLUMN* columns, COLUMN first_column, uint quad) {
  return GATHERED_X ? 4 * quad + (ColumnQuad)(0, 1, 2, 3)
                    : ((global const ColumnQuad*)columns)[quad] - first_column;
}

static Value sum_products(local const Value* products, uint product, uint end) {
  Value sum = 0;
  // The whole group waits for its longest row, so a long one goes four products at a time.
  if (end - product >= 64) {
    for (const uint aligned = (product + 3) / 4 * 4; product < aligned; ++product) sum += products[product];
    Quad sums = {0};
    for (; product + 4 <= end; product += 4) sums.packed += ((local const Quad*)products)[product / 4].packed;
    sum += (sums.at[0] + sums.at[1]) + (sums.at[2] + sums.at[3]);
  }
  for (; product < end; ++product) sum += products[product];
  return sum;
}

kernel __attribute__((reqd_work_group_size(GROUP_ITEMS, 1, 1))) void multiply(STEP_PARAMETERS) {
  local Value products[4 * GROUP_ITEMS * ITEM_QUADS] __attribute__((aligned(sizeof(Quad))));
  const uint tile = get_group_id(0);
  const uint item = get_local_id(0);
  const TileStart begin = tiles[tile];
  const TileStart end = tiles[tile + 1];
  const uint base = begin.nonzero / LOAD_NONZEROS * LOAD_NONZEROS;
  // Quads may reach into the neighbouring tiles, but not past the end of the step.
  const uint end_quad = min((end.nonzero + 3) / 4, tiles[tile_count].nonzero / 4);
  x += x_start;
  y += y_start;

  // Read early, so that they arrive along with the products.
  uint row = begin.row + item;
  uint row_begin = row_start_in(row_offsets, first_nonzero, min(row, end.row), begin, end);
  uint row_end = row_start_in(row_offsets, first_nonzero, min(row + 1, end.row), begin, end);

  if (end_quad > 0) {
    // Every load is issued before the first is used. Work-items past the end repeat the last quad.
    ColumnQuad x_rows[ITEM_QUADS];
    Quad quads[ITEM_QUADS];
#pragma unroll
    for (uint turn = 0; turn < ITEM_QUADS; ++turn) {
      const uint quad = min(base / 4 + turn * GROUP_ITEMS + item, end_quad - 1);
      x_rows[turn] = x_rows_of(columns, first_column, quad);
      quads[turn].packed = ((global const Quad*)values)[quad].packed;
    }
#pragma unroll
    for (uint turn = 0; turn < ITEM_QUADS; ++turn) {
      quads[turn].at[0] = times(quads[turn].at[0], x[x_rows[turn].s0]);
      quads[turn].at[1] = times(quads[turn].at[1], x[x_rows[turn].s1]);
      quads[turn].at[2] = times(quads[turn].at[2], x[x_rows[turn].s2]);
      quads[turn].at[3] = times(quads[turn].at[3], x[x_rows[turn].s3]);
    }
#pragma unroll
    for (uint turn = 0; turn < ITEM_QUADS; ++turn) {
      const uint slot = turn * GROUP_ITEMS + item;
      if (base / 4 + slot < end_quad) ((local Quad*)products)[slot].packed = quads[turn].packed;
    }
  }
  // The step's last one to three nonzeros.
  const uint loose = 4 * end_quad + item;
  if (loose < end.nonzero) {
    products[loose - base] = times(values[loose], x[x_row_of(columns, first_column, loose)]);
  }
  barrier(CLK_LOCAL_MEM_FENCE);

  while (row < end.row) {
    finish_row(y + row, sum_products(products, row_begin - base, row_end - base), alpha, beta);
    row += GROUP_ITEMS;
    if (row > end.row) return;
    row_begin = row_start_in(row_offsets, first_nonzero, row, begin, end);
    row_end = row_start_in(row_offsets, first_nonzero, min(row + 1, end.row), begin, end);
  }
  if (row == end.row && row_begin < end.nonzero) {
    carries[tile] = sum_products(products, row_begin - base, end.nonzero - base);
  }
}
