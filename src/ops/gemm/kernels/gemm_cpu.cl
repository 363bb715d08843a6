// For CPUs: a work-group is one work-item, which holds a tile of TILE_ROWS x TILE_COLUMNS sums in vector
// registers of LANES elements. C is row-major.
//
// Packing cuts each operand into panels of one tile's lines, and stores a panel term after term, so that
// the inner loop reads two plain streams. Without PACKS_A, the rows of A are contiguous and are read in
// place.

typedef PASTE(REAL, LANES) Vector;
#define LOAD_VECTOR PASTE(vload, LANES)
#define STORE_VECTOR PASTE(vstore, LANES)
#define TILE_VECTORS (TILE_COLUMNS / LANES)

// OpenCL's prefetch() does nothing on PoCL, so this uses the compiler's where the target is a real CPU.
#if defined(__clang__) && (defined(__x86_64__) || defined(__aarch64__))
#define FETCH(pointer) __builtin_prefetch(pointer)
#else
#define FETCH(pointer) (void)0
#endif

INLINE void copy_run(global const REAL* from, const uint count, global REAL* to) {
  UNROLLED for (uint vector = 0; vector < count / LANES; ++vector)
      STORE_VECTOR(LOAD_VECTOR(vector, from), vector, to);
  UNROLLED for (uint index = count / LANES * LANES; index < count; ++index) to[index] = from[index];
}

// Packs a patch of PACK_LINES lines, rounded up to whole panels, by PACK_DEPTH terms, reading along whichever
// side is contiguous. Lines past the operand's edge become zeros.
INLINE void pack_patch(global const REAL* operand, Strides strides, uint line_count, uint depth,
                       const uint tile_lines, ulong patch, global REAL* packed) {
  const uint patch_lines = divide_up(PACK_LINES, tile_lines) * tile_lines;
  const uint first_term = patch % divide_up(depth, PACK_DEPTH) * PACK_DEPTH;
  const uint end_term = min(first_term + PACK_DEPTH, depth);
  const uint first_line = patch / divide_up(depth, PACK_DEPTH) * patch_lines;
  const uint end_line = min(first_line + patch_lines, divide_up(line_count, tile_lines) * tile_lines);
  const uint end_of_runs =
      strides.line_stride == 1 ? min(end_line, line_count / tile_lines * tile_lines) : first_line;
  for (uint term = first_term; term < end_term; ++term) {
    for (uint panel_line = first_line; panel_line < end_of_runs; panel_line += tile_lines) {
      copy_run(operand + place_of(strides, panel_line, term), tile_lines,
               packed + (ulong)panel_line * depth + (ulong)term * tile_lines);
    }
  }
  for (uint line = end_of_runs; line < end_line; ++line) {
    global const REAL* from = operand + place_of(strides, line, 0);
    global REAL* to = packed + (ulong)(line - line % tile_lines) * depth + line % tile_lines;
    for (ulong term = first_term; term < end_term; ++term)
      to[term * tile_lines] = line < line_count ? from[term * strides.term_stride] : 0;
  }
}

// One work-item for each patch: first those of A, then those of B.
kernel void pack(PASS_PARAMETERS) {
  const ulong patch = get_global_id(0);
  const ulong patches_of_a = !PACKS_A
                                 ? 0
                                 : (ulong)divide_up(pass.rows, divide_up(PACK_LINES, TILE_ROWS) * TILE_ROWS) *
                                       divide_up(pass.depth, PACK_DEPTH);
  if (patch < patches_of_a) {
    pack_patch(a, pass.a, pass.rows, pass.depth, TILE_ROWS, patch, packed_a);
  } else {
    pack_patch(b, pass.b, pass.columns, pass.depth, TILE_COLUMNS, patch - patches_of_a, packed_b);
  }
}

// Of the tile at `c`, only `row_count` rows and `column_count` columns exist.
INLINE void multiply_tile(global const REAL* a, ulong a_row_stride, global const Vector* b, uint term_count,
                          REAL alpha, REAL beta, global REAL* c, ulong row_stride, uint row_count,
                          uint column_count) {
  Vector sums[TILE_ROWS][TILE_VECTORS];
  ulong row_place[TILE_ROWS];
  UNROLLED for (uint row = 0; row < TILE_ROWS; ++row) {
    row_place[row] = PACKS_A ? row : min(row, row_count - 1) * a_row_stride;
    UNROLLED for (uint vector = 0; vector < TILE_VECTORS; ++vector) {
      sums[row][vector] = 0;
      FETCH(c + row * row_stride + vector * LANES);
    }
  }
#pragma unroll 2
  for (uint term = 0; term < term_count; ++term, a += PACKS_A ? TILE_ROWS : 1, b += TILE_VECTORS) {
    UNROLLED for (uint row = 0; row < TILE_ROWS; ++row) {
      UNROLLED for (uint vector = 0; vector < TILE_VECTORS; ++vector) sums[row][vector] +=
          a[row_place[row]] * b[vector];
    }
  }

  if (row_count >= TILE_ROWS && column_count >= TILE_COLUMNS) {
    UNROLLED for (uint row = 0; row < TILE_ROWS; ++row, c += row_stride) {
      UNROLLED for (uint vector = 0; vector < TILE_VECTORS; ++vector) {
        const Vector scaled = alpha * sums[row][vector];
        STORE_VECTOR(beta == 0 ? scaled : scaled + beta * LOAD_VECTOR(vector, c), vector, c);
      }
    }
    return;
  }
  REAL edge[TILE_ROWS][TILE_COLUMNS];
  UNROLLED for (uint row = 0; row < TILE_ROWS; ++row) {
    UNROLLED for (uint vector = 0; vector < TILE_VECTORS; ++vector)
        STORE_VECTOR(sums[row][vector], vector, edge[row]);
  }
  for (uint row = 0; row < min(row_count, (uint)TILE_ROWS); ++row, c += row_stride) {
    for (uint column = 0; column < min(column_count, (uint)TILE_COLUMNS); ++column)
      finish_result(c + column, edge[row][column], alpha, beta);
  }
}

// One work-item for each part of each block of tiles. It takes TILE_DEPTH terms at a time, so that a
// stretch of A's panel stays in the first cache while the block's panels of B pass by from the second.
kernel void multiply(PASS_PARAMETERS) {
  const uint blocks_across = divide_up(pass.columns, pass.block_columns * TILE_COLUMNS);
  const ulong block = get_global_id(0) / pass.part_count;
  const uint part = get_global_id(0) % pass.part_count;
  const uint first_row = block / blocks_across * pass.block_rows * TILE_ROWS;
  const uint first_column = block % blocks_across * pass.block_columns * TILE_COLUMNS;
  const uint end_row = min(first_row + pass.block_rows * TILE_ROWS, pass.rows);
  const uint end_column = min(first_column + pass.block_columns * TILE_COLUMNS, pass.columns);
  const uint first_term = part * pass.part_depth;
  const uint end_term = min(first_term + pass.part_depth, pass.depth);
  c = part_output(c, pass, part);

  for (uint term = first_term; term < end_term; term += TILE_DEPTH) {
    for (uint row = first_row; row < end_row; row += TILE_ROWS) {
      global const REAL* stretch_of_a = PACKS_A ? packed_a + (ulong)row * pass.depth + (ulong)term * TILE_ROWS
                                                : a + place_of(pass.a, row, term);
      for (uint column = first_column; column < end_column; column += TILE_COLUMNS) {
        multiply_tile(
            stretch_of_a, pass.a.line_stride,
            (global const Vector*)(packed_b + (ulong)column * pass.depth + (ulong)term * TILE_COLUMNS),
            min(end_term - term, (uint)TILE_DEPTH), alpha, term == first_term ? beta : 1,
            c + place_of(pass.c, row, column), pass.c.line_stride, end_row - row, end_column - column);
      }
    }
  }
}
