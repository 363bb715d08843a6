clfit spmv A.mtx -x x.npy -o y.npy
clfit spmv A.mtx -o row_sums.npy --precision f32 --max-alloc 64KiB
