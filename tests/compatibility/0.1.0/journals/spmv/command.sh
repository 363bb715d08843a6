clfit spmv a.npz -x x.npy -o o.npy --memory 6KiB --resume --report report.json
