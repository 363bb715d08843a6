// One vector of floats, and a matrix in column-sorted blocks (formats/column_blocks.cpp): a work-group for
// each block. Neighbouring work-items read neighbouring entries of x, and add to their rows' sums in local
// memory.
//
// The host defines:
//   GROUP_ITEMS  work-items in a group
//   ITEM_LOADS   how many entries each of them loads before it uses the first
//   SLOTS        the most sums of a block
//   HAS_PTX      1 on NVIDIA

#define RUN_ENTRIES 32
#define SPARE_SLOTS 512
#define PADDING 0xffffffffu

typedef struct {
  ulong first_entry;
  ulong first_row;
  uint entry_count;
  ushort row_count;
  ushort spare_count;
  ushort spare_owners[SPARE_SLOTS];
} ColumnBlock;

static void add_to_slot(local float* slot, float value) {
#if HAS_PTX
  asm volatile("red.shared.add.f32 [%0], %1;" : : "r"((uint)(size_t)slot), "f"(value) : "memory");
#else
  volatile local uint* bits = (volatile local uint*)slot;
  for (uint expected = 0, seen;
       (seen = atomic_cmpxchg(bits, expected, as_uint(as_float(expected) + value))) != expected;)
    expected = seen;
#endif
}

kernel __attribute__((reqd_work_group_size(GROUP_ITEMS, 1, 1))) void multiply(
    CONVERTED_PARAMETERS(ColumnBlock, uint, uint)) {
  local float sums[SLOTS];
  global const ColumnBlock* block = blocks + get_group_id(0);
  const uint item = get_local_id(0);
  const uint block_rows = block->row_count;
  for (uint slot = item; slot < block_rows + block->spare_count; slot += GROUP_ITEMS) sums[slot] = 0;
  barrier(CLK_LOCAL_MEM_FENCE);

  const uint begin = block->first_entry - first_entry;
  const uint end = begin + block->entry_count;
  for (uint first = begin + item; first < end; first += GROUP_ITEMS * ITEM_LOADS) {
    uint places[ITEM_LOADS];
    uint columns[ITEM_LOADS];
    float products[ITEM_LOADS];
#pragma unroll
    for (uint turn = 0; turn < ITEM_LOADS; ++turn) {
      const uint entry = min(first + turn * GROUP_ITEMS, end - 1);
      places[turn] = indices[entry];
      columns[turn] = bases[entry / RUN_ENTRIES];
      products[turn] = values[entry];
    }
#pragma unroll
    for (uint turn = 0; turn < ITEM_LOADS; ++turn)
      products[turn] *= x[columns[turn] + (places[turn] == PADDING ? 0 : places[turn] & 0xffff)];
#pragma unroll
    for (uint turn = 0; turn < ITEM_LOADS; ++turn) {
      if (places[turn] != PADDING && first + turn * GROUP_ITEMS < end)
        add_to_slot(sums + (places[turn] >> 16), products[turn]);
    }
  }
  barrier(CLK_LOCAL_MEM_FENCE);
  for (uint spare = item; spare < block->spare_count; spare += GROUP_ITEMS) {
    add_to_slot(sums + block->spare_owners[spare], sums[block_rows + spare]);
  }
  barrier(CLK_LOCAL_MEM_FENCE);
  y += y_start + (block->first_row - blocks->first_row);
  for (uint row = item; row < block_rows; row += GROUP_ITEMS) finish_row(y + row, sums[row], alpha, beta);
}
