clfit run smooth.cl --global 2000,3000 --in 'src[y-2:y+3]=in.npy' --out 'dst[y]=out.npy'       --set width=2000 --set height=3000 --memory 4MiB
clfit spmv A.mtx -x x.npy -o y.npy
clfit gemm A.npy B.npy -o C.npy
clfit blur in.tif -o out.tif --sigma 2
