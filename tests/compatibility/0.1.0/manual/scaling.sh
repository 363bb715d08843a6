clfit gemm A.npy B.npy -o C.npy --device all --timeout 60 --resume
