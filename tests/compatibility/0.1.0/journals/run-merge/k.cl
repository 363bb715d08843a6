kernel void k(global const int* keys, global int* bins) { atomic_inc(bins + keys[get_global_id(0)]); }
