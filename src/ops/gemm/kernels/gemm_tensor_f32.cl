// f32 on Hopper's tensor cores, which multiply only TF32: 11 bits of precision. Each value is split into a
// high part of 11 bits and the low rest, and three products (low x high, high x low, high x high) stand for
// one. B is split when it is packed, and A in registers. Each of eight warps takes 16 rows of the tile.
//
// Tensor cores add by truncation, so their sums start afresh with every slab and are added up outside.
//
// The split holds only for ordinary magnitudes. Packing turns any other value into NaN, which spreads to
// every sum that depends on it; a tile that ends with a NaN is computed again by plain arithmetic.

// OpenCL's compiler cannot target these instructions. They pass through it as comments, which the host
// turns back into code (see ../kernels.cpp).
#define SM_90A(instructions) "\n//sm_90a " instructions "\n"

// Between these, no product of parts is subnormal and no sum overflows.
#define LEAST_ORDINARY 0x1p-50f
#define MOST_ORDINARY 0x1p47f

INLINE float ordinary_or_nan(float value) {
  const bool is_ordinary = value == 0 || (fabs(value) >= LEAST_ORDINARY && fabs(value) <= MOST_ORDINARY);
  return is_ordinary ? value : as_float(0x7fc00000u);
}

// Rounds to the nearest TF32.
INLINE float to_tf32(float value) { return as_float((as_uint(value) + 0x1000u) & 0xffffe000u); }

INLINE void pack_position_of_a(local const float* slab, uint position, global float* packed) {
  packed[position] =
      ordinary_or_nan(slab[place_in_slab_of_a(position / 128, position / 4 % 32, position % 4)]);
}

// The tensor cores read B from local memory, four terms of one column at a time. The low parts follow the
// high.
INLINE void pack_position_of_b(local const float* slab, uint position, global float* packed) {
  const uint term = position / (4 * TILE_COLUMNS) * 4 + position % 4;
  const float value = ordinary_or_nan(slab[term * SLAB_PITCH + position / 4 % TILE_COLUMNS]);
  packed[position] = to_tf32(value);
  packed[position + TILE_COLUMNS * PACK_DEPTH] = to_tf32(value - to_tf32(value));
}

// Tells the tensor cores where 8 terms of B start, and that four terms and 8 columns lie TILE_COLUMNS and 8
// quads apart.
INLINE ulong describe_b(local const uint4* start) {
  return (address_of(start) & 0x3ffff) / 16 | (ulong)TILE_COLUMNS << 16 | 8ul << 32;
}

#define EIGHT(sums, first)                                                                \
  "+f"(sums[first]), "+f"(sums[first + 1]), "+f"(sums[first + 2]), "+f"(sums[first + 3]), \
      "+f"(sums[first + 4]), "+f"(sums[first + 5]), "+f"(sums[first + 6]), "+f"(sums[first + 7])

// Four warps start to multiply 64 rows by 8 terms by the tile's columns. Of each 8 columns, a lane gets two
// adjacent sums in one row and then two in the row 8 below.
INLINE void start_product(float4 a, ulong b, uint accumulates, float* sums) {
#if TILE_COLUMNS == 128
  __asm__ volatile(SM_90A("{ .reg .pred adds; setp.ne.u32 adds, %69, 0; "
                          "wgmma.mma_async.sync.aligned.m64n128k8.f32.tf32.tf32 {"
                          "%0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11, %12, %13, %14, %15, "
                          "%16, %17, %18, %19, %20, %21, %22, %23, %24, %25, %26, %27, %28, %29, %30, %31, "
                          "%32, %33, %34, %35, %36, %37, %38, %39, %40, %41, %42, %43, %44, %45, %46, %47, "
                          "%48, %49, %50, %51, %52, %53, %54, %55, %56, %57, %58, %59, %60, %61, %62, %63"
                          "}, {%64, %65, %66, %67}, %68, adds, 1, 1; }")
                   : EIGHT(sums, 0), EIGHT(sums, 8), EIGHT(sums, 16), EIGHT(sums, 24), EIGHT(sums, 32),
                     EIGHT(sums, 40), EIGHT(sums, 48), EIGHT(sums, 56)
                   : "r"(as_uint(a.x)), "r"(as_uint(a.y)), "r"(as_uint(a.z)), "r"(as_uint(a.w)), "l"(b),
                     "r"(accumulates)
                   : "memory");
#else
  __asm__ volatile(SM_90A("{ .reg .pred adds; setp.ne.u32 adds, %37, 0; "
                          "wgmma.mma_async.sync.aligned.m64n64k8.f32.tf32.tf32 {"
                          "%0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11, %12, %13, %14, %15, "
                          "%16, %17, %18, %19, %20, %21, %22, %23, %24, %25, %26, %27, %28, %29, %30, %31"
                          "}, {%32, %33, %34, %35}, %36, adds, 1, 1; }")
                   : EIGHT(sums, 0), EIGHT(sums, 8), EIGHT(sums, 16), EIGHT(sums, 24)
                   : "r"(as_uint(a.x)), "r"(as_uint(a.y)), "r"(as_uint(a.z)), "r"(as_uint(a.w)), "l"(b),
                     "r"(accumulates)
                   : "memory");
#endif
}

// The compiler does not know that the products run in the background. This keeps it from moving work on
// their registers across the fence or the wait.
INLINE float pinned(float value) {
  __asm__ volatile("" : "+f"(value)::"memory");
  return value;
}
INLINE float4 pinned_tf32(float4 value) {
  return (float4)(pinned(to_tf32(value.x)), pinned(to_tf32(value.y)), pinned(to_tf32(value.z)),
                  pinned(to_tf32(value.w)));
}

#define LAYERS (PACK_DEPTH / 8)
#define ITEM_SUMS (2 * ITEM_COLUMNS)

INLINE void multiply_slab(local const uint4* stage, float* slab_sums) {
  float4 high_a[LAYERS];
  float4 low_a[LAYERS];
  UNROLLED for (uint layer = 0; layer < LAYERS; ++layer) {
    const float4 values = as_float4(stage[layer * GROUP_ITEMS + get_local_id(0)]);
    high_a[layer] = pinned_tf32(values);
    low_a[layer] = pinned_tf32(values - high_a[layer]);
  }
  const ulong high_b = describe_b(stage + SLAB_BYTES_OF_A / 16);
  const ulong low_b = high_b + SLAB_BYTES_OF_B / 2 / 16;
  const uint layer_quads = 2 * TILE_COLUMNS;

  __asm__ volatile(SM_90A("wgmma.fence.sync.aligned;")::: "memory");
  // The small products go first, while the sum is small enough to keep their bits.
  UNROLLED for (uint layer = 0; layer < LAYERS; ++layer) {
    start_product(low_a[layer], high_b + layer * layer_quads, layer > 0, slab_sums);
    start_product(high_a[layer], low_b + layer * layer_quads, true, slab_sums);
  }
  UNROLLED for (uint layer = 0; layer < LAYERS; ++layer)
      start_product(high_a[layer], high_b + layer * layer_quads, true, slab_sums);
  __asm__ volatile(SM_90A("wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 0;")::: "memory");
  UNROLLED for (uint index = 0; index < ITEM_SUMS; ++index) slab_sums[index] = pinned(slab_sums[index]);
}

// The same sums from the original operands, by fused multiply-adds. `slabs` holds two slabs.
INLINE void multiply_plainly(Pass pass, Tile tile, global const float* a, global const float* b, uint row,
                             uint column, local float* slabs, float sums[2][ITEM_COLUMNS]) {
  local float* slab_a = slabs;
  local float* slab_b = slabs + SLAB_ELEMENTS;
  UNROLLED for (uint index = 0; index < ITEM_COLUMNS; ++index) sums[0][index] = sums[1][index] = 0;
  for (uint first = tile.first_term; first < tile.first_term + tile.term_count; first += PACK_DEPTH) {
    load_slab(a, pass.a, pass.rows, pass.depth, TILE_ROWS, tile.first_row, first, slab_a);
    load_slab(b, pass.b, pass.columns, pass.depth, TILE_COLUMNS, tile.first_column, first, slab_b);
    barrier(CLK_LOCAL_MEM_FENCE);
#pragma unroll 2
    for (uint term = 0; term < PACK_DEPTH; ++term) {
      UNROLLED for (uint run = 0; run < ROW_RUNS; ++run) {
        const float2 of_b = *(local const float2*)(slab_b + term * SLAB_PITCH + run * 8 + column);
        UNROLLED for (uint lower = 0; lower < 2; ++lower) {
          const float of_a = slab_a[term * SLAB_PITCH + row + lower * 8];
          sums[lower][2 * run] = fma(of_a, of_b.x, sums[lower][2 * run]);
          sums[lower][2 * run + 1] = fma(of_a, of_b.y, sums[lower][2 * run + 1]);
        }
      }
    }
    barrier(CLK_LOCAL_MEM_FENCE);
  }
}

kernel __attribute__((reqd_work_group_size(GROUP_ITEMS, 1, 1))) void multiply(PASS_PARAMETERS) {
  local uint4 ring[RING_QUADS] __attribute__((aligned(128)));
  local uint has_nan;
  const Tile tile = tile_of_group(pass, packed_a, packed_b, c);
  const uint item = get_local_id(0);
  if (item == 0) has_nan = false;
  start_ring(ring, tile);

  float sums[2][ITEM_COLUMNS] = {{0}};
  float slab_sums[ITEM_SUMS] = {0};
#pragma unroll 1
  for (uint slab = 0; slab < tile.term_count / PACK_DEPTH; ++slab) {
    multiply_slab(await_slab(ring, slab), slab_sums);
    release_slab(ring, slab);
    UNROLLED for (uint index = 0; index < ITEM_SUMS; ++index)
        sums[index / 2 % 2][index / 4 * 2 + index % 2] += slab_sums[index];
    refill_behind(ring, tile, slab);
  }

  float total = 0;
  UNROLLED for (uint index = 0; index < ITEM_COLUMNS; ++index) total += sums[0][index] + sums[1][index];
  if (isnan(total)) has_nan = true;
  barrier(CLK_LOCAL_MEM_FENCE);
  const uint row = item / 32 * 16 + item % 32 / 4;
  const uint column = item % 4 * 2;
  if (has_nan) multiply_plainly(pass, tile, a, b, row, column, (local float*)ring, sums);

  UNROLLED for (uint lower = 0; lower < 2; ++lower)
      finish_row(pass, alpha, beta, tile.c, tile.first_row + row + lower * 8, tile.first_column + column, 8,
                 sums[lower]);
}
