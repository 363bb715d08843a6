// What the guards of a rewritten kernel are built from. The rewriter changes the prefix of these names if the
// program uses it too, and defines clfit_READ_SHARED, which reads a word that other work-items may mark.

#pragma clang diagnostic ignored "-Waddress-of-packed-member"
#pragma clang diagnostic ignored "-Wunused-value"

#define clfit_UNLIKELY(condition) __builtin_expect(!!(condition), 0)

// PoCL may send a whole group along the path of its first work-item: if paths from one barrier meet only
// where a path without that barrier also arrives (its BarrierTailReplication pass), or if a branch comes
// right after a barrier that it adds itself (ImplicitConditionalBarriers). So in a kernel with barriers, code
// that branches lies between two statements that the optimizer may neither remove nor copy. Inline assembly
// would be cheaper, but PoCL 5 and 6 crash on it (handleLocalMemAllocas in their WorkitemLoops pass).
#ifdef POCL_DEVICE_ADDRESS_BITS
__attribute__((noinline, noduplicate)) void clfit_join(void) { volatile int kept = 0; }
#define clfit_JOIN clfit_join()
#else
#define clfit_JOIN
#endif

// Clang sends a goto that leaves a variable's scope through a switch, whose unused default leads to the
// function's end. PoCL takes that for a path around the next barrier, and may then miss the exit of a loop.
// Clang makes no such switch in a function that has an indirect goto, even a dead one, nor where it does not
// optimize.
#if defined(POCL_DEVICE_ADDRESS_BITS) && defined(__OPTIMIZE__)
#define clfit_KEEP_GOTOS_DIRECT \
  if (0) {                      \
  clfit_never:                  \
    goto*&& clfit_never;        \
  }
#else
#define clfit_KEEP_GOTOS_DIRECT
#endif

// These match GuardStatus and PageEntry.
typedef struct {
  uint has_missed, fault, site, parameter;
  long begin_bytes;
  ulong size_bytes, array_bytes, item[3];
} clfit_Status;
enum { clfit_outside = 1, clfit_misaligned = 2 };
#define clfit_FRAME_BITS 0x3FFFFFFFU
#define clfit_WRITTEN 0x40000000U
#define clfit_WANTED 0x80000000U

// A variable of the user's may hide the usual names of types.
typedef event_t clfit_Event;
typedef uchar __attribute__((may_alias)) clfit_Bytes1;
typedef ushort __attribute__((may_alias)) clfit_Bytes2;
typedef uint __attribute__((may_alias)) clfit_Bytes4;
typedef ulong __attribute__((may_alias)) clfit_Bytes8;

// The right side is the same for each access of a site, so that this takes one comparison.
clfit_INLINE bool clfit_is_within(ulong offset_bytes, ulong size_bytes, ulong extent_bytes) {
  return offset_bytes < sub_sat(extent_bytes + 1, size_bytes);
}

// How much of an array a buffer holds that has `run_bytes` of it from `start_bytes` on.
clfit_INLINE ulong clfit_held_bytes(ulong start_bytes, ulong run_bytes, ulong array_bytes) {
  return min(run_bytes, sub_sat(array_bytes, start_bytes));
}

clfit_INLINE ulong clfit_offset_in_page(ulong offset_bytes, ulong page_shift) {
  return offset_bytes & ((1UL << page_shift) - 1);
}
clfit_INLINE bool clfit_is_in_one_page(ulong offset_bytes, ulong size_bytes, ulong page_shift) {
  return clfit_offset_in_page(offset_bytes, page_shift) + size_bytes <= 1UL << page_shift;
}

// Tells the host of a miss or a fault. `table` is null unless the array is paged.
__attribute__((noinline)) void clfit_record_failure(__global clfit_Status* status, __global uint* table,
                                                    ulong page_shift, uint site, uint parameter,
                                                    ulong offset_bytes, ulong size_bytes, ulong array_bytes,
                                                    ulong x, ulong y, ulong z) {
  const bool is_in_pages = table != 0 && clfit_is_within(offset_bytes, size_bytes, array_bytes);
  if (is_in_pages && clfit_is_in_one_page(offset_bytes, size_bytes, page_shift)) {
    __global uint* const entry = table + (offset_bytes >> page_shift);
    if ((clfit_READ_SHARED(entry) & clfit_WANTED) == 0) atomic_or(entry, clfit_WANTED);
    if (clfit_READ_SHARED(&status->has_missed) == 0) atomic_or(&status->has_missed, 1U);
    return;
  }
  const uint fault = is_in_pages ? clfit_misaligned : clfit_outside;
  if (atomic_cmpxchg(&status->fault, 0U, fault) != 0) return;
  status->site = site;
  status->parameter = parameter;
  // A pointer of 32 bits that lies before its array has wrapped around.
  const ulong distance_before = (size_t)(0 - offset_bytes);
  const bool is_before = distance_before < sub_sat(offset_bytes, array_bytes);
  status->begin_bytes = (long)(is_before ? 0 - distance_before : offset_bytes);
  status->size_bytes = size_bytes;
  status->array_bytes = array_bytes;
  status->item[0] = x;
  status->item[1] = y;
  status->item[2] = z;
}

// Until an access has failed, it describes the last one.
typedef struct {
  bool has_failed;
  uint site, parameter;
  ulong offset_bytes, size_bytes;
} clfit_Failure;

clfit_INLINE void clfit_note_access(__private clfit_Failure* first, bool fails, uint site, uint parameter,
                                    ulong offset_bytes, ulong size_bytes) {
  const clfit_Failure old = *first;
  first->site = old.has_failed ? old.site : site;
  first->parameter = old.has_failed ? old.parameter : parameter;
  first->offset_bytes = old.has_failed ? old.offset_bytes : offset_bytes;
  first->size_bytes = old.has_failed ? old.size_bytes : size_bytes;
  first->has_failed = old.has_failed | fails;
}

// Returns one more than the frame of the page that holds the bytes, or zero if there is none.
clfit_INLINE ulong clfit_find_page(__global uint* table, ulong page_shift, ulong offset_bytes,
                                   ulong size_bytes, ulong array_bytes, bool writes) {
  const bool is_valid = (int)clfit_is_within(offset_bytes, size_bytes, array_bytes) &
                        (int)clfit_is_in_one_page(offset_bytes, size_bytes, page_shift);
  const ulong page = offset_bytes >> page_shift;
  __global uint* const entry = table + (is_valid ? page : 0);
  const uint bits = clfit_READ_SHARED(entry);
  const uint frame = bits & (is_valid ? clfit_FRAME_BITS : 0);
  if (writes && clfit_UNLIKELY((frame != 0) & ((bits & clfit_WRITTEN) == 0))) atomic_or(entry, clfit_WRITTEN);
  return frame;
}

// A loop may be waiting for a work-item that has stopped, so it asks now and then whether any has.
clfit_INLINE bool clfit_has_any_stopped(__global clfit_Status* status, __private uint* poll_count) {
  return clfit_UNLIKELY(++*poll_count % 1024 == 0) &&
         (atomic_or(&status->has_missed, 0U) | atomic_or(&status->fault, 0U)) != 0;
}

// A vote is cast before a barrier and counted after it. Two flags take turns, since with one a fast
// work-item's next vote would reach a slow one's count. No flag is ever cleared, because a group that stops
// stays stopped.
clfit_INLINE void clfit_cast_vote(__local uint* flags, uint turn, bool is_stopped) {
  clfit_JOIN;
  if (clfit_UNLIKELY(is_stopped)) atomic_or(flags + turn, 1U);
}
clfit_INLINE bool clfit_count_votes(__local uint* flags, __private uint* turn) {
  const bool is_stopped = flags[*turn] != 0;
  *turn ^= 1;
  return is_stopped;
}

clfit_INLINE void clfit_local_barrier(void) { barrier(CLK_LOCAL_MEM_FENCE); }
clfit_INLINE void clfit_full_barrier(void) { barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE); }

clfit_INLINE ulong clfit_items_in_group(void) {
  return get_local_size(0) * get_local_size(1) * get_local_size(2);
}
clfit_INLINE ulong clfit_place_in_group(void) {
  return (get_local_id(2) * get_local_size(1) + get_local_id(1)) * get_local_size(0) + get_local_id(0);
}

clfit_INLINE void clfit_prepare_votes(__local uint* flags) {
  if (clfit_place_in_group() == 0) flags[0] = flags[1] = 0;
  barrier(CLK_LOCAL_MEM_FENCE);
}
