clfit run k.cl --global 1024 --local 32 --in 'keys[x]=keys.npy' --out bins=o.npy --shape bins=16 --merge bins=add --memory 2KiB --resume --report report.json
