// What the GPU kernels share. A work-group of GROUP_ITEMS computes a tile of TILE_ROWS x TILE_COLUMNS
// results, and C is row-major.
//
// Packing cuts each operand into panels of one tile's lines, and each panel into slabs of PACK_DEPTH terms,
// padded with zeros. So the multiply loop sees no edge, stride or transpose. The kernel's own file says how
// a slab is ordered, by defining the two functions below.

#define MOST_LINES (TILE_ROWS > TILE_COLUMNS ? TILE_ROWS : TILE_COLUMNS)
// A slab in local memory lies term after term. The gap spreads a line over the banks, and keeps pairs
// aligned.
#define SLAB_PITCH (MOST_LINES + 2)
#define SLAB_ELEMENTS (PACK_DEPTH * SLAB_PITCH)

// Each writes one position of a packed slab. For B, it writes B_COPIES values.
INLINE void pack_position_of_a(local const REAL* slab, uint position, global REAL* packed);
INLINE void pack_position_of_b(local const REAL* slab, uint position, global REAL* packed);

// The group reads a slab along whichever of its sides is contiguous. A barrier must follow.
INLINE void load_slab(global const REAL* operand, Strides strides, uint line_count, uint depth,
                      const uint tile_lines, uint first_line, uint first_term, local REAL* slab) {
  const uint item = get_local_id(0);
  const bool along_depth = strides.term_stride == 1;
  operand += place_of(strides, first_line, first_term);
#pragma unroll 8
  for (uint done = 0; done < tile_lines * PACK_DEPTH; done += GROUP_ITEMS) {
    const uint line = along_depth ? (done + item) / PACK_DEPTH : (done + item) % tile_lines;
    const uint term = along_depth ? (done + item) % PACK_DEPTH : (done + item) / tile_lines;
    const bool exists = first_line + line < line_count && first_term + term < depth;
    slab[term * SLAB_PITCH + line] =
        exists ? operand[line * strides.line_stride + term * strides.term_stride] : 0;
  }
}

// One work-group for each slab: first those of A, then those of B.
kernel __attribute__((reqd_work_group_size(GROUP_ITEMS, 1, 1))) void pack(PASS_PARAMETERS) {
  local REAL slab[SLAB_ELEMENTS];
  const uint panel_slabs = pass.packed_depth / PACK_DEPTH;
  const uint slabs_of_a = divide_up(pass.rows, TILE_ROWS) * panel_slabs;
  const bool is_of_a = get_group_id(0) < slabs_of_a;
  const uint index = get_group_id(0) - (is_of_a ? 0 : slabs_of_a);
  const uint panel = index / panel_slabs;
  const uint first_term = index % panel_slabs * PACK_DEPTH;
  if (is_of_a) {
    load_slab(a, pass.a, pass.rows, pass.depth, TILE_ROWS, panel * TILE_ROWS, first_term, slab);
  } else {
    load_slab(b, pass.b, pass.columns, pass.depth, TILE_COLUMNS, panel * TILE_COLUMNS, first_term, slab);
  }
  barrier(CLK_LOCAL_MEM_FENCE);
  const uint item = get_local_id(0);
  if (is_of_a) {
    packed_a += (ulong)index * TILE_ROWS * PACK_DEPTH;
#pragma unroll 8
    for (uint done = 0; done < TILE_ROWS * PACK_DEPTH; done += GROUP_ITEMS)
      pack_position_of_a(slab, done + item, packed_a);
  } else {
    packed_b += (ulong)index * TILE_COLUMNS * PACK_DEPTH * B_COPIES;
#pragma unroll 8
    for (uint done = 0; done < TILE_COLUMNS * PACK_DEPTH; done += GROUP_ITEMS)
      pack_position_of_b(slab, done + item, packed_b);
  }
}

// A work-group's share of the product.
typedef struct {
  uint first_row;
  uint first_column;
  uint first_term;
  uint term_count;              // A multiple of PACK_DEPTH.
  global const REAL* packed_a;  // It points at the values for first_term.
  global const REAL* packed_b;
  global REAL* c;
} Tile;

// Groups go down the columns of a band of tiles, so that those that run together read few panels.
INLINE Tile tile_of_group(Pass pass, global const REAL* packed_a, global const REAL* packed_b,
                          global REAL* c) {
  const uint tiles_down = divide_up(pass.rows, TILE_ROWS);
  const uint tiles_across = divide_up(pass.columns, TILE_COLUMNS);
  const uint part = (uint)get_group_id(0) / (tiles_down * tiles_across);
  const uint index = (uint)get_group_id(0) % (tiles_down * tiles_across);
  const uint band_top = index / tiles_across / pass.block_rows * pass.block_rows;
  const uint band_height = min(pass.block_rows, tiles_down - band_top);
  const uint within_band = index - band_top * tiles_across;
  Tile tile;
  tile.first_row = (band_top + within_band % band_height) * TILE_ROWS;
  tile.first_column = within_band / band_height * TILE_COLUMNS;
  tile.first_term = part * pass.part_depth;
  tile.term_count = min(pass.part_depth, pass.packed_depth - tile.first_term);
  tile.packed_a = packed_a + (ulong)tile.first_row * pass.packed_depth + (ulong)tile.first_term * TILE_ROWS;
  tile.packed_b =
      packed_b +
      ((ulong)tile.first_column * pass.packed_depth + (ulong)tile.first_term * TILE_COLUMNS) * B_COPIES;
  tile.c = part_output(c, pass, part);
  return tile;
}

// In each of its rows, a work-item has ITEM_COLUMNS results in runs of RUN_WIDTH adjacent ones.
typedef PASTE(REAL, RUN_WIDTH) Run;
#define ROW_RUNS (ITEM_COLUMNS / RUN_WIDTH)

// Scales and stores one such row, whose runs start `run_pitch` columns apart. All loads of C come before
// the first store, so that they overlap.
INLINE void finish_row(Pass pass, REAL alpha, REAL beta, global REAL* c, uint row, uint column,
                       const uint run_pitch, const REAL* sums) {
  if (row >= pass.rows) return;
  c += pass.c.start + row * pass.c.line_stride + column;
  if (column + (ROW_RUNS - 1) * run_pitch + RUN_WIDTH <= pass.columns && (size_t)c % sizeof(Run) == 0) {
    Run results[ROW_RUNS];
    UNROLLED for (uint run = 0; run < ROW_RUNS; ++run) results[run] =
        alpha * PASTE(vload, RUN_WIDTH)(run, sums);
    if (beta != 0) {
      UNROLLED for (uint run = 0; run < ROW_RUNS; ++run) results[run] +=
          beta * *(global Run*)(c + run * run_pitch);
    }
    UNROLLED for (uint run = 0; run < ROW_RUNS; ++run) * (global Run*)(c + run * run_pitch) = results[run];
    return;
  }
  REAL results[ITEM_COLUMNS];
  UNROLLED for (uint index = 0; index < ITEM_COLUMNS; ++index) {
    const uint offset = index / RUN_WIDTH * run_pitch + index % RUN_WIDTH;
    results[index] = beta != 0 && column + offset < pass.columns ? c[offset] : 0;
  }
  UNROLLED for (uint index = 0; index < ITEM_COLUMNS; ++index) {
    const uint offset = index / RUN_WIDTH * run_pitch + index % RUN_WIDTH;
    const REAL scaled = alpha * sums[index];
    if (column + offset < pass.columns) c[offset] = beta == 0 ? scaled : scaled + beta * results[index];
  }
}
