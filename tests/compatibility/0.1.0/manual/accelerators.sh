clfit accel table examples/accel/xvector_add_hw.h --source examples/accel/kernels.cl --units 4 -o units.json
clfit accel pack units.json -o program.bin
clfit accel board units.json --file board.mem -- build/examples/accel_host program.bin
clfit accel board units.json --memory 256KiB -- clfit run program.bin --binary --kernel vector_add     --global 200000 --in 'a[x]=a.npy' --in 'b[x]=b.npy' --out 'out[x]=sum.npy'
