// For any GPU, in plain OpenCL C. A work-item sums ITEM_ROWS x ITEM_COLUMNS results in registers. The group
// works on TILE_DEPTH terms in one half of its local memory while the next are on their way to the other.

typedef PASTE(REAL, 4) Quad;
#define ITEMS_DOWN (TILE_ROWS / ITEM_ROWS)
#define ITEMS_ACROSS (TILE_COLUMNS / ITEM_COLUMNS)
// The quads of TILE_DEPTH terms, and each work-item's share of them.
#define QUADS_OF_A (TILE_DEPTH * TILE_ROWS / 4)
#define QUADS_OF_B (TILE_DEPTH * TILE_COLUMNS / 4)
#define LOADS_OF_A (QUADS_OF_A / GROUP_ITEMS)
#define LOADS_OF_B (QUADS_OF_B / GROUP_ITEMS)

// Packed slabs lie term after term.
INLINE void pack_position_of_a(local const REAL* slab, uint position, global REAL* packed) {
  packed[position] = slab[position / TILE_ROWS * SLAB_PITCH + position % TILE_ROWS];
}
INLINE void pack_position_of_b(local const REAL* slab, uint position, global REAL* packed) {
  packed[position] = slab[position / TILE_COLUMNS * SLAB_PITCH + position % TILE_COLUMNS];
}

// What a work-item multiplies in one term.
typedef struct {
  Quad of_a[ITEM_ROWS / 4];
  Quad of_b[ITEM_COLUMNS / 4];
} Factors;

INLINE Factors read_factors(local const Quad* a, local const Quad* b, uint term) {
  Factors factors;
  UNROLLED for (uint quad = 0; quad < ITEM_ROWS / 4; ++quad) factors.of_a[quad] =
      a[term * (TILE_ROWS / 4) + quad * ITEMS_DOWN];
  UNROLLED for (uint quad = 0; quad < ITEM_COLUMNS / 4; ++quad) factors.of_b[quad] =
      b[term * (TILE_COLUMNS / 4) + quad * ITEMS_ACROSS];
  return factors;
}

// What a work-item carries from global to local memory.
typedef struct {
  Quad of_a[LOADS_OF_A];
  Quad of_b[LOADS_OF_B];
} FetchedQuads;

INLINE FetchedQuads fetch_quads(global const Quad* a, global const Quad* b) {
  FetchedQuads fetched;
  UNROLLED for (uint load = 0; load < LOADS_OF_A; ++load) fetched.of_a[load] = a[load * GROUP_ITEMS];
  UNROLLED for (uint load = 0; load < LOADS_OF_B; ++load) fetched.of_b[load] = b[load * GROUP_ITEMS];
  return fetched;
}

INLINE void store_quads(FetchedQuads fetched, local Quad* a, local Quad* b) {
  UNROLLED for (uint load = 0; load < LOADS_OF_A; ++load) a[load * GROUP_ITEMS] = fetched.of_a[load];
  UNROLLED for (uint load = 0; load < LOADS_OF_B; ++load) b[load * GROUP_ITEMS] = fetched.of_b[load];
}

INLINE void add_products(Factors factors, Quad sums[ITEM_ROWS][ITEM_COLUMNS / 4]) {
  UNROLLED for (uint down = 0; down < ITEM_ROWS / 4; ++down) {
    UNROLLED for (uint across = 0; across < ITEM_COLUMNS / 4; ++across) {
      sums[4 * down + 0][across] += factors.of_a[down].x * factors.of_b[across];
      sums[4 * down + 1][across] += factors.of_a[down].y * factors.of_b[across];
      sums[4 * down + 2][across] += factors.of_a[down].z * factors.of_b[across];
      sums[4 * down + 3][across] += factors.of_a[down].w * factors.of_b[across];
    }
  }
}

kernel __attribute__((reqd_work_group_size(GROUP_ITEMS, 1, 1))) void multiply(PASS_PARAMETERS) {
  local Quad local_a[2][QUADS_OF_A];
  local Quad local_b[2][QUADS_OF_B];
  const Tile tile = tile_of_group(pass, packed_a, packed_b, c);
  // Every 32 work-items cover 4 x 8 places in a zigzag, so that they read few different quads at once.
  const uint item = get_local_id(0);
  const uint down = item / 32 / (ITEMS_ACROSS / 8) * 4 + item / 16 % 2 * 2 + item % 2;
  const uint across = item / 32 % (ITEMS_ACROSS / 8) * 8 + item / 2 % 8;

  Quad sums[ITEM_ROWS][ITEM_COLUMNS / 4];
  UNROLLED for (uint row = 0; row < ITEM_ROWS; ++row) {
    UNROLLED for (uint quad = 0; quad < ITEM_COLUMNS / 4; ++quad) sums[row][quad] = 0;
  }
  global const Quad* next_a = (global const Quad*)tile.packed_a + item;
  global const Quad* next_b = (global const Quad*)tile.packed_b + item;
  // Quads are fetched a round before their use, and factors a term before. Both cross the loop's end, so that
  // no compiler can move the loads down to their use.
  FetchedQuads fetched = fetch_quads(next_a, next_b);
  Factors factors = {0};
  for (uint terms_left = tile.term_count, side = 0; terms_left > 0; terms_left -= TILE_DEPTH, side ^= 1) {
    store_quads(fetched, local_a[side] + item, local_b[side] + item);
    // The last round fetches its own terms again, which spares the loop a branch.
    next_a += terms_left > TILE_DEPTH ? QUADS_OF_A : 0;
    next_b += terms_left > TILE_DEPTH ? QUADS_OF_B : 0;
    fetched = fetch_quads(next_a, next_b);
    barrier(CLK_LOCAL_MEM_FENCE);
    UNROLLED for (uint term = 0; term < TILE_DEPTH; ++term) {
      const Factors next = read_factors(local_a[side] + down, local_b[side] + across, term);
      add_products(factors, sums);
      factors = next;
    }
  }
  add_products(factors, sums);

  UNROLLED for (uint row = 0; row < ITEM_ROWS; ++row) {
    REAL row_sums[ITEM_COLUMNS];
    UNROLLED for (uint quad = 0; quad < ITEM_COLUMNS / 4; ++quad) vstore4(sums[row][quad], quad, row_sums);
    finish_row(pass, alpha, beta, tile.c, tile.first_row + (row / 4 * ITEMS_DOWN + down) * 4 + row % 4,
               tile.first_column + across * 4, ITEMS_ACROSS * 4, row_sums);
  }
}
