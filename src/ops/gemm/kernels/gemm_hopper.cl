// What the tensor-core kernels for NVIDIA's Hopper share: the copy engine brings packed slabs into a ring of
// STAGES places in local memory, ahead of their use. A stage holds a slab of A and then one of B, and has
// two barriers: "full" counts the bytes that have arrived, and "free" the warps that have done with them.

// Other compilers abort the process on this assembly, instead of failing the build.
#if !defined(__NV_CL_C_VERSION) && !defined(__NVPTX__)
#error "this compiler does not target PTX"
#endif

#define SLAB_BYTES_OF_A (TILE_ROWS * PACK_DEPTH * (uint)sizeof(REAL))
#define SLAB_BYTES_OF_B (TILE_COLUMNS * PACK_DEPTH * B_COPIES * (uint)sizeof(REAL))
#define STAGE_BYTES (SLAB_BYTES_OF_A + SLAB_BYTES_OF_B)
// The ring as an array of uint4: the stages, then a pair of barriers for each.
#define RING_QUADS (STAGES * (STAGE_BYTES / 16 + 1))

INLINE uint address_of(local const void* pointer) { return (uint)(size_t)pointer; }
INLINE local const uint4* stage_of(local const uint4* ring, uint slab) {
  return ring + slab % STAGES * (STAGE_BYTES / 16);
}
INLINE uint full_barrier(local const uint4* ring, uint slab) {
  return address_of(ring) + STAGES * STAGE_BYTES + slab % STAGES * 16;
}
INLINE uint free_barrier(local const uint4* ring, uint slab) { return full_barrier(ring, slab) + 8; }

// Waits until the barrier has completed its round for this slab.
INLINE void await_round(uint barrier_address, uint slab) {
  __asm__ volatile(
      "{ .reg .pred done;\n"
      "again: mbarrier.try_wait.parity.shared::cta.b64 done, [%0], %1;\n"
      "@!done bra again; }" ::"r"(barrier_address),
      "r"(slab / STAGES % 2)
      : "memory");
}

// The first work-item asks for a slab of each operand. It is chosen by a predicate, because after a branch
// the assembler no longer lets tensor-core instructions overlap.
INLINE void request_slab(local const uint4* ring, Tile tile, uint slab) {
  const uint stage = address_of(stage_of(ring, slab));
  __asm__ volatile(
      "{ .reg .pred first;\n"
      "setp.eq.u32 first, %0, 0;\n"
      "@first mbarrier.arrive.expect_tx.shared::cta.b64 _, [%1], %2;\n"
      "@first cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%3], [%4], %5, [%1];\n"
      "@first cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%6], [%7], %8, [%1]; }" ::
          "r"((uint)get_local_id(0)),
      "r"(full_barrier(ring, slab)), "r"(STAGE_BYTES), "r"(stage),
      "l"((global const char*)tile.packed_a + (ulong)slab * SLAB_BYTES_OF_A), "r"(SLAB_BYTES_OF_A),
      "r"(stage + SLAB_BYTES_OF_A), "l"((global const char*)tile.packed_b + (ulong)slab * SLAB_BYTES_OF_B),
      "r"(SLAB_BYTES_OF_B)
      : "memory");
}

INLINE void start_ring(local const uint4* ring, Tile tile) {
  if (get_local_id(0) == 0) {
    UNROLLED for (uint slab = 0; slab < STAGES; ++slab) {
      __asm__ volatile(
          "mbarrier.init.shared::cta.b64 [%0], 1;\n"
          "mbarrier.init.shared::cta.b64 [%1], %2;" ::"r"(full_barrier(ring, slab)),
          "r"(free_barrier(ring, slab)), "r"(GROUP_ITEMS / 32)
          : "memory");
    }
    __asm__ volatile("fence.proxy.async;" ::: "memory");
  }
  barrier(CLK_LOCAL_MEM_FENCE);
  UNROLLED for (uint slab = 0; slab < STAGES; ++slab) {
    if (slab < tile.term_count / PACK_DEPTH) request_slab(ring, tile, slab);
  }
}

INLINE void converge_warp() { __asm__ volatile("bar.warp.sync -1;" ::: "memory"); }

// Returns the stage, once the slab is in it.
INLINE local const uint4* await_slab(local const uint4* ring, uint slab) {
  await_round(full_barrier(ring, slab), slab);
  converge_warp();
  return stage_of(ring, slab);
}

// This warp has read all that it needs of the slab.
INLINE void release_slab(local const uint4* ring, uint slab) {
  converge_warp();
  __asm__ volatile(
      "{ .reg .pred first;\n"
      "setp.eq.u32 first, %0, 0;\n"
      "@first mbarrier.arrive.shared::cta.b64 _, [%1]; }" ::"r"((uint)get_local_id(0) % 32),
      "r"(free_barrier(ring, slab))
      : "memory");
}

// Refills the stage of the slab before this one, which the other warps have most likely left by now.
INLINE void refill_behind(local const uint4* ring, Tile tile, uint slab) {
  if (slab == 0 || slab - 1 + STAGES >= tile.term_count / PACK_DEPTH) return;
  await_round(free_barrier(ring, slab - 1), slab - 1);
  request_slab(ring, tile, slab - 1 + STAGES);
}

// The tensor cores take A in fragments of 16 rows by 8 terms, of which each lane of a warp holds four
// values. This is where `value` of `lane` lies in a slab; fragments are counted down the rows first.
INLINE uint place_in_slab_of_a(uint fragment, uint lane, uint value) {
  const uint row = fragment % (TILE_ROWS / 16) * 16 + lane / 4 + value % 2 * 8;
  const uint term = fragment / (TILE_ROWS / 16) * 8 + lane % 4 + value / 2 * 4;
  return term * SLAB_PITCH + row;
}
