"""The files that the manual's commands read."""

import tarfile

import numpy as np
import scipy.io
import scipy.sparse
from manual import ROOT, kernels

rng = np.random.default_rng(1)


def floats(*shape):
    return rng.random(shape, np.float32)


def sparse_matrix():
    places = rng.integers(0, 5000, (2, 20000))
    return scipy.sparse.csr_matrix((floats(20000), places), shape=(5000, 5000))


def save_image(path, clfit):
    np.save(path.with_name("image.npy"), rng.integers(0, 256, (40, 50), np.uint8))
    clfit("blur", "image.npy", "-o", path, "--sigma", 0)


def save_download(path):
    scipy.io.mmwrite(path.with_name("A.mtx"), sparse_matrix())
    with tarfile.open(path, "w:gz") as archive:
        archive.add(path.with_name("A.mtx"), "A/A.mtx")


def arrays_for(page):
    matrix = sparse_matrix()
    arrays = {"ptr": matrix.indptr, "col": matrix.indices, "val": matrix.data, "v": floats(5000)}
    arrays |= {"x": floats(5000), "A": floats(20, 30), "B": floats(30, 10), "in": floats(3000, 2000)}
    if page == "accelerators":
        return dict(zip("ab", rng.integers(0, 10**6, (2, 200_000), np.int32), strict=True))
    if page == "binaries":
        return arrays | {"a": floats(360, 200), "b": floats(200, 280)}
    return arrays | {"a": floats(9, 9), "b": floats(9, 9), "c0": floats(9, 9)}


def write_inputs(page, text, folder, clfit):
    """Writes those that `text` names."""
    for name, array in arrays_for(page).items():
        if f"{name}.npy" in text:
            np.save(folder / f"{name}.npy", array)
    for name, source in kernels().items():
        (folder / f"{name}.cl").write_text(source)
    (folder / "examples").symlink_to(ROOT / "examples")
    makers = {
        "A.mtx": lambda path: scipy.io.mmwrite(path, sparse_matrix()),
        "firmware.img": lambda path: path.write_bytes(rng.bytes(1000)),
        "A.tar.gz": save_download,
        "x.txt": lambda path: np.savetxt(path, floats(5000)),
        "a.csv": lambda path: np.savetxt(path, floats(9, 9), delimiter=","),
        "b.mtx": lambda path: scipy.io.mmwrite(path, floats(9, 9)),
    } | dict.fromkeys(["in.tif", "scan.tif", "photo.png"], lambda path: save_image(path, clfit))
    for name, make in makers.items():
        if name in text:
            make(folder / name)
