kernel void count_bytes(global const uchar* bytes, global uint* counts) {
  atomic_inc(&counts[bytes[get_global_id(0)]]);
}
