clfit run k.cl -D STEP=1 --global 1024 --local 32 --in 'a[x:x+2]=a.npy' --in 'b[x]=b.npy' --out 'b[x]=o.npy' --set gain=3 --memory 2KiB --resume --report report.json
