clfit gemm a.npy b.npy -o o.npy --transpose-b --alpha 2 --add c.npy --beta -1 --memory 6KiB --resume --report report.json
