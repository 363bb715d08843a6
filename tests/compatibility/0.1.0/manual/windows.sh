clfit run smooth.cl --global 2000,3000 --in 'src[y-2:y+3]=in.npy' --out 'dst[y]=out.npy'       --set width=2000 --set height=3000 --memory 4MiB
clfit run csr.cl --global 5000 --max-alloc 32KiB --in 'ptr[x:x+2]=ptr.npy' --in 'col[ptr[x]:ptr[x+1]]=col.npy'       --in 'val[ptr[x]:ptr[x+1]]=val.npy' --in v=v.npy --out 'w[x]=w.npy'
clfit run product.bin --binary --global 280,360 --max-alloc 128KiB       --in '0[y]=a.npy' --in '1[:,x]=b.npy' --out '2:float[y,x]=c.npy' --set '3:int=count(x)' --set 4:int=200
