// A block of vectors, shaped for GPUs. A team of work-items shares a row, and each takes 16 bytes' worth of
// adjacent vectors. This goes before spmv_team_rows.cl or spmv_team_tiles.cl, which assign the rows to the
// teams; both add a row's products in the same order.
//
// The host defines:
//   ITEM_VECTORS  the most vectors of one work-item
//   PACKED        1 if every work-item has that many, adjacent and aligned in both x and y

// How many rows of x a work-item has in flight.
#define ROUND_NONZEROS 4

// One work-item's entries of a row of x or y. A union would do, but compiles to 128-bit integers, which
// Oclgrind cannot run.
#if ITEM_VECTORS * (1 + COMPLEX) == 4
typedef float4 Entries;
#else
typedef double2 Entries;
#endif

// ENTRIES(at) builds an Entries vector from at(0), at(1) and so on.
#if ITEM_VECTORS == 4
#define ENTRY(all, vector) \
  ((vector) == 0 ? (all).s0 : (vector) == 1 ? (all).s1 : (vector) == 2 ? (all).s2 : (all).s3)
#define ENTRIES(at) (Entries)(at(0), at(1), at(2), at(3))
#elif ITEM_VECTORS == 2
#define ENTRY(all, vector) ((vector) == 0 ? (all).lo : (all).hi)
#define ENTRIES(at) (Entries)(at(0), at(1))
#else
#define ENTRY(all, vector) (all)
#define ENTRIES(at) at(0)
#endif

// What this work-item does.
typedef struct {
  size_t team;
  uint first_vector;
  uint vector_count;
} Share;

static Share share_of(uint vector_count) {
  const uint team_items = (vector_count + ITEM_VECTORS - 1) / ITEM_VECTORS;
  Share share;
  // A division takes several times as long in 64 bits.
  share.team =
      get_global_id(0) <= UINT_MAX ? (uint)get_global_id(0) / team_items : get_global_id(0) / team_items;
  share.first_vector = (get_global_id(0) - share.team * team_items) * ITEM_VECTORS;
  share.vector_count = PACKED ? ITEM_VECTORS : min(vector_count - share.first_vector, (uint)ITEM_VECTORS);
  return share;
}

// This work-item's vectors of x or y, in elements from the start of the buffer.
typedef struct {
  ulong start;
  ulong row_stride;
  ulong vector_stride;
  uint count;
} Vectors;

static Vectors vectors_of(Share share, ulong start, ulong row_stride, ulong vector_stride) {
  const Vectors vectors = {start + share.first_vector * (PACKED ? 1 : vector_stride), row_stride,
                           PACKED ? 1 : vector_stride, share.vector_count};
  return vectors;
}

__attribute__((always_inline)) static Entries entries_of(global const Value* x, Vectors vectors, COLUMN row) {
  x += vectors.start;
#if PACKED
  // The host packs only rows whose stride has 32 bits.
  const uint row_stride_bytes = vectors.row_stride * sizeof(Value);
  return *(global const Entries*)((global const char*)x + row * (ulong)row_stride_bytes);
#else
#define X_AT(vector) \
  x[row * vectors.row_stride + min((uint)vector, vectors.count - 1) * vectors.vector_stride]
  return ENTRIES(X_AT);
#endif
}

// The factors of ROUND_NONZEROS products.
typedef struct {
  Value values[ROUND_NONZEROS];
  Entries entries[ROUND_NONZEROS];
} Round;

// Issues every load before the first is used. Only the first `count` turns mean anything, and there is at
// least one.
__attribute__((always_inline)) static void load_round(Round* round, global const Value* values,
                                                      global const COLUMN* columns, COLUMN first_column,
                                                      global const Value* x, Vectors vectors, uint nonzero,
                                                      uint count) {
  COLUMN x_rows[ROUND_NONZEROS];
#pragma unroll
  for (uint turn = 0; turn < ROUND_NONZEROS; ++turn)
    x_rows[turn] =
        turn == 0 || turn < count ? x_row_of(columns, first_column, (size_t)nonzero + turn) : x_rows[0];
#pragma unroll
  for (uint turn = 0; turn < ROUND_NONZEROS; ++turn) {
    round->entries[turn] = entries_of(x, vectors, x_rows[turn]);
    round->values[turn] = turn == 0 || turn < count ? values[(size_t)nonzero + turn] : 0;
  }
}

__attribute__((always_inline)) static void clear(Value* sums) {
#pragma unroll
  for (uint vector = 0; vector < ITEM_VECTORS; ++vector) sums[vector] = 0;
}

__attribute__((always_inline)) static void add_turn(Value* sums, const Round* round, uint turn) {
#pragma unroll
  for (uint vector = 0; vector < ITEM_VECTORS; ++vector)
    sums[vector] += times(round->values[turn], ENTRY(round->entries[turn], vector));
}

__attribute__((always_inline)) static void finish_entries(global Value* y, Vectors vectors, uint row,
                                                          const Value* sums, Value alpha, Value beta) {
  y += vectors.start + row * vectors.row_stride;
#define SCALED_SUM(vector) scaled(alpha, sums[vector])
  if (PACKED && is_zero(beta)) {
    *(global Entries*)y = ENTRIES(SCALED_SUM);
    return;
  }
#pragma unroll
  for (uint vector = 0; vector < ITEM_VECTORS; ++vector) {
    if (vector < vectors.count) finish_row(y + vector * vectors.vector_stride, sums[vector], alpha, beta);
  }
}

// Only a team that has a tile calls this.
__attribute__((always_inline)) static void leave_carries(global Value* carries, uint vector_count,
                                                         Share share, const Value* sums) {
#pragma unroll
  for (uint vector = 0; vector < ITEM_VECTORS; ++vector) {
    if (vector < share.vector_count)
      carries[share.team * vector_count + share.first_vector + vector] = sums[vector];
  }
}
