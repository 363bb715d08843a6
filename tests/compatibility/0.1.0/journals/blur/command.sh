clfit blur a.npy -o o.npy --sigma-x 1 --sigma-y 0.5 --border nearest --memory 4KiB --resume --report report.json
