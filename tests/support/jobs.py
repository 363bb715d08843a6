"""A small job of each kind for the command, with a judge in higher precision."""

import json
from dataclasses import dataclass

import numpy as np
import scipy.io
import scipy.ndimage
import scipy.sparse

TWO_DEVICES = {"POCL_DEVICES": "pthread pthread"}


@dataclass
class Job:
    folder: object
    arguments: list
    memory: str
    expected: np.ndarray
    tolerance: float = 1e-5
    output: str = "o.npy"
    # By this launch some slices have ended, and as many again are to come.
    early_launch: int = 8

    def __post_init__(self):
        self.inputs = self.files()

    def line(self, *more, memory=None):
        return [*self.arguments, "--memory", memory or self.memory, "--report", "r.json", *more]

    def files(self):
        return {path.name for path in self.folder.iterdir()}

    def load(self):
        path = self.folder / self.output
        if path.suffix == ".npy":
            return np.load(path)
        return np.frombuffer(path.read_bytes()[-self.expected.size :], np.uint8).reshape(self.expected.shape)

    @property
    def report(self):
        return json.loads((self.folder / "r.json").read_text())

    def take_output(self):
        """Judges the output, sees that nothing else was left behind, removes it and returns its bytes."""
        np.testing.assert_allclose(self.load(), self.expected, rtol=0, atol=self.tolerance)
        assert self.files() - self.inputs - {"r.json"} == {self.output}
        path = self.folder / self.output
        content = path.read_bytes()
        path.unlink()
        return content


def floats(*shape):
    return np.random.default_rng(shape).standard_normal(shape).astype(np.float32)


def kernel_job(folder, source, line, expected, items=65536, **arrays):
    (folder / "k.cl").write_text(source)
    for name, array in arrays.items():
        np.save(folder / f"{name}.npy", array)
    return Job(
        folder, ["run", "k.cl", "--global", str(items), "--local", "64", *line.split()], "64KiB", expected
    )


def update(folder):
    a, b = floats(65537), floats(65536)
    return kernel_job(
        folder,
        "kernel void k(global const float* a, global float* b) {"
        "  size_t i = get_global_id(0); b[i] += a[i] + a[i + 1]; }",
        "--in a[x:x+2]=a.npy --in b[x]=b.npy --out b[x]=o.npy",
        b.astype(float) + a[:-1] + a[1:],
        a=a,
        b=b,
    )


def merge(folder):
    keys = np.random.default_rng(1).integers(0, 16, 65536, np.int32)
    bins = np.arange(16, dtype=np.int32)
    return kernel_job(
        folder,
        "kernel void k(global const int* keys, global int* bins) {"
        "  atomic_inc(bins + keys[get_global_id(0)]); }",
        "--in keys[x]=keys.npy --in bins=bins.npy --out bins=o.npy --merge bins=add",
        bins + np.bincount(keys),
        keys=keys,
        bins=bins,
    )


def spmv(folder):
    matrix = scipy.sparse.random(3000, 3000, 0.004, "lil", np.float32, 2)
    matrix[7, :] = floats(3000)
    x = floats(3000)
    scipy.sparse.save_npz(folder / "a.npz", matrix.tocsr())
    np.save(folder / "x.npy", x)
    line = ["spmv", "a.npz", "-x", "x.npy", "-o", "o.npy"]
    return Job(folder, line, "80KiB", matrix.astype(float) @ x, 1e-3)


def gemm(folder, rows=300, depth=200, columns=260):
    a, b = floats(rows, depth), floats(depth, columns)
    np.save(folder / "a.npy", a)
    np.save(folder / "b.npy", b)
    return Job(
        folder,
        ["gemm", "a.npy", "b.npy", "-o", "o.npy"],
        "200KiB",
        a.astype(float) @ b,
        1e-3,
        early_launch=100,
    )


def blur(folder):
    image = floats(400, 160)
    np.save(folder / "a.npy", image)
    expected = scipy.ndimage.gaussian_filter(image.astype(float), 1.5)
    return Job(folder, ["blur", "a.npy", "-o", "o.npy", "--sigma", "1.5"], "32KiB", expected)


def picture(folder):
    image = np.random.default_rng(4).integers(0, 256, (900, 200), np.uint8)
    (folder / "a.pgm").write_bytes(b"P5 200 900 255\n" + image.tobytes())
    expected = scipy.ndimage.gaussian_filter(image.astype(float), 1.5)
    return Job(folder, ["blur", "a.pgm", "-o", "o.pgm", "--sigma", "1.5"], "24KiB", expected, 0.501, "o.pgm")


KINDS = [update, merge, spmv, gemm, blur, picture]
