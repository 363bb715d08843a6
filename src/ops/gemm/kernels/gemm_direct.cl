// Reads A and B where they lie, on any device. It serves products that are too small or too thin to repay
// packing, and budgets too small for it. A work-item sums 4 x 4 results over one part of the depth.
//
// With INTERLEAVED_PARTS, as suits a GPU, the parts take turns term by term, so that neighbouring work-items
// read neighbouring elements. Otherwise a part is one stretch.

typedef PASTE(REAL, 4) Quad;

// Sums start afresh this often, so that rounding errors grow slowly with the depth.
#define STRETCH_TERMS 256

kernel void multiply(PASS_PARAMETERS) {
  const uint tiles_across = divide_up(pass.columns, 4);
  const ulong tile_count = (ulong)divide_up(pass.rows, 4) * tiles_across;
  const ulong item = get_global_id(0);
  if (item >= tile_count * pass.part_count) return;
  const bool parts_are_neighbours = INTERLEAVED_PARTS && pass.a.term_stride == 1;
  const uint part = parts_are_neighbours ? item % pass.part_count : item / tile_count;
  const ulong tile = parts_are_neighbours ? item / pass.part_count : item % tile_count;
  const uint first_row = tile / tiles_across * 4;
  const uint first_column = tile % tiles_across * 4;

  // Lines past the edge repeat the last one, and their sums are dropped.
  ulong row_place[4];
  ulong column_place[4];
  Quad sums[4];
  UNROLLED for (uint line = 0; line < 4; ++line) {
    row_place[line] = place_of(pass.a, min(first_row + line, pass.rows - 1), 0);
    column_place[line] = place_of(pass.b, min(first_column + line, pass.columns - 1), 0);
    sums[line] = 0;
  }

  const uint jump = INTERLEAVED_PARTS ? pass.part_count : 1;
  uint term = INTERLEAVED_PARTS ? part : part * pass.part_depth;
  const uint end = INTERLEAVED_PARTS ? pass.depth : min(term + pass.part_depth, pass.depth);
  while (term < end) {
    Quad recent[4] = {0, 0, 0, 0};
    const uint term_count = min(divide_up(end - term, jump), (uint)STRETCH_TERMS);
#pragma unroll 4
    for (uint done = 0; done < term_count; ++done, term += jump) {
      global const REAL* a_term = a + term * pass.a.term_stride;
      global const REAL* b_term = b + term * pass.b.term_stride;
      const Quad of_b = (Quad)(b_term[column_place[0]], b_term[column_place[1]], b_term[column_place[2]],
                               b_term[column_place[3]]);
      UNROLLED for (uint row = 0; row < 4; ++row) recent[row] += a_term[row_place[row]] * of_b;
    }
    UNROLLED for (uint row = 0; row < 4; ++row) sums[row] += recent[row];
  }

  c = part_output(c, pass, part);
  UNROLLED for (uint row = 0; row < 4; ++row) {
    const REAL row_sums[4] = {sums[row].x, sums[row].y, sums[row].z, sums[row].w};
    UNROLLED for (uint column = 0; column < 4; ++column) {
      if (first_row + row >= pass.rows || first_column + column >= pass.columns) continue;
      finish_result(c + place_of(pass.c, first_row + row, first_column + column), row_sums[column], alpha,
                    beta);
    }
  }
}
