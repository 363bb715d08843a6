clfit blur photo.png -o soft.png --sigma 3
clfit blur scan.tif -o soft.tif --sigma-x 8 --sigma-y 0.5 --border nearest --memory 256MiB
