clfit blur a.pgm -o o.pgm --sigma 0.75 --memory 2KiB --resume --report report.json
