clfit gemm a.npy b.npy -o c.npy
clfit gemm a.npy b.mtx -o c.npy --transpose-b --alpha 2 --add c0.npy --beta -1
clfit gemm a.npy b.npy --memory 256MiB --plan
clfit tune                                   # every kernel of the default device, for at most two minutes
clfit tune gemm --precision f32 --seconds 30
clfit tune --show                            # the parameters in use
