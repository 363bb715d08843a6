// f64 on Hopper's tensor cores, whose arithmetic is that of plain fused multiply-adds. Eight warps stand
// four down and two across a tile of 128 rows. Slabs are packed in the order of the lanes' registers.

#define FRAGMENTS_DOWN 2
#define FRAGMENTS_ACROSS (ITEM_COLUMNS / 2)

// A fragment is two halves, each with a pair of values for every lane.
INLINE void pack_position_of_a(local const double* slab, uint position, global double* packed) {
  const uint value = position / 64 % 2 * 2 + position % 2;
  packed[position] = slab[place_in_slab_of_a(position / 128, position / 2 % 32, value)];
}

// A fragment of B is 8 terms by 8 columns, with a pair of values for every lane.
INLINE void pack_position_of_b(local const double* slab, uint position, global double* packed) {
  const uint fragment = position / 64;
  const uint lane = position / 2 % 32;
  const uint column = fragment % (TILE_COLUMNS / 8) * 8 + lane / 4;
  const uint term = fragment / (TILE_COLUMNS / 8) * 8 + lane % 4 + position % 2 * 4;
  packed[position] = slab[term * SLAB_PITCH + column];
}

// The warp adds 16 x 8 results. A lane has two adjacent ones in each of two rows, 8 apart.
INLINE void add_fragment_product(double4 a, double2 b, double* upper, double* lower) {
  __asm__(
      "mma.sync.aligned.m16n8k8.row.col.f64.f64.f64.f64 "
      "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
      : "+d"(upper[0]), "+d"(upper[1]), "+d"(lower[0]), "+d"(lower[1])
      : "d"(a.x), "d"(a.y), "d"(a.z), "d"(a.w), "d"(b.x), "d"(b.y));
}

kernel __attribute__((reqd_work_group_size(GROUP_ITEMS, 1, 1))) void multiply(PASS_PARAMETERS) {
  local uint4 ring[RING_QUADS] __attribute__((aligned(128)));
  const Tile tile = tile_of_group(pass, packed_a, packed_b, c);
  const uint lane = get_local_id(0) % 32;
  const uint first_down = (uint)get_local_id(0) / 32 % 4 * FRAGMENTS_DOWN;
  const uint first_across = (uint)get_local_id(0) / 128 * FRAGMENTS_ACROSS;
  start_ring(ring, tile);

  double sums[2 * FRAGMENTS_DOWN][ITEM_COLUMNS] = {{0}};
#pragma unroll 1
  for (uint slab = 0; slab < tile.term_count / PACK_DEPTH; ++slab) {
    local const double2* stage = (local const double2*)await_slab(ring, slab) + lane;
    UNROLLED for (uint layer = 0; layer < PACK_DEPTH / 8; ++layer) {
      local const double2* layer_a = stage + (layer * (TILE_ROWS / 16) + first_down) * 64;
      local const double2* layer_b =
          stage + SLAB_BYTES_OF_A / 16 + (layer * (TILE_COLUMNS / 8) + first_across) * 32;
      double4 of_a[FRAGMENTS_DOWN];
      UNROLLED for (uint down = 0; down < FRAGMENTS_DOWN; ++down) of_a[down] =
          (double4)(layer_a[down * 64], layer_a[down * 64 + 32]);
      UNROLLED for (uint across = 0; across < FRAGMENTS_ACROSS; ++across) {
        const double2 of_b = layer_b[across * 32];
        UNROLLED for (uint down = 0; down < FRAGMENTS_DOWN; ++down) add_fragment_product(
            of_a[down], of_b, sums[2 * down] + 2 * across, sums[2 * down + 1] + 2 * across);
      }
    }
    release_slab(ring, slab);
    refill_behind(ring, tile, slab);
  }

  UNROLLED for (uint row = 0; row < 2 * FRAGMENTS_DOWN; ++row) {
    finish_row(pass, alpha, beta, tile.c, tile.first_row + first_down * 16 + row * 8 + lane / 4,
               tile.first_column + first_across * 8 + lane % 4 * 2, 8, sums[row]);
  }
}
