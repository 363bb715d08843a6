"""The code of 0.1.0's manual still builds, runs and computes what that manual says."""

import re
import shutil
import sys

import numpy as np
import PIL.Image
import pytest
import scipy.io
import scipy.sparse
from release import RELEASE, upgraded
from scipy.ndimage import gaussian_filter, uniform_filter1d
from support.jobs import floats
from support.shell_blocks import runnable

MANUAL = RELEASE / "manual"
SPARSE = scipy.sparse.csr_matrix(
    (floats(20000), np.random.default_rng(1).integers(0, 5000, (2, 20000))), shape=(5000, 5000)
)
X, TALL, A, B, C = floats(5000), floats(3000, 2000), floats(360, 200), floats(200, 280), floats(360, 280)
PICTURE = np.random.default_rng(2).integers(0, 256, (40, 50), np.uint8)
INTEGERS = np.random.default_rng(3).integers(0, 10**6, 200_000, np.int32)
SMOOTHED = uniform_filter1d(TALL, 5, axis=0, mode="nearest")


def blurred(sigma, mode="reflect"):
    return gaussian_filter(PICTURE.astype(float), sigma, mode=mode)


# For each page with commands, the files that they read and the files that they must leave.
PAGES = {
    "README": (
        {"in.npy": TALL, "A.mtx": SPARSE, "x.npy": X, "A.npy": A, "B.npy": B, "in.tif": PICTURE},
        {"out.npy": SMOOTHED, "y.npy": SPARSE @ X, "C.npy": A @ B, "out.tif": blurred(2)},
    ),
    "accelerators": ({"a.npy": INTEGERS, "b.npy": INTEGERS[::-1]}, {"sum.npy": INTEGERS + INTEGERS[::-1]}),
    "blur": (
        {"photo.png": PICTURE, "scan.tif": PICTURE},
        {"soft.png": blurred(3), "soft.tif": blurred((0.5, 8), "nearest")},
    ),
    "check": ({}, {}),
    "gemm": ({"a.npy": A, "b.npy": B, "b.mtx": B.T, "c0.npy": C}, {"c.npy": 2 * A @ B - C}),
    "scaling": ({"A.npy": A, "B.npy": B}, {"C.npy": A @ B}),
    "sparse": ({"A.mtx": SPARSE, "x.npy": X}, {"y.npy": SPARSE @ X, "row_sums.npy": SPARSE @ np.ones(5000)}),
    "windows": (
        {"in.npy": TALL, "a.npy": A, "b.npy": B, "v.npy": X}
        | {"ptr.npy": SPARSE.indptr, "col.npy": SPARSE.indices, "val.npy": SPARSE.data},
        {"out.npy": SMOOTHED, "w.npy": SPARSE @ X, "c.npy": A @ B},
    ),
}


@pytest.fixture(autouse=True)
def manual(tmp_path):
    shutil.copytree(MANUAL, tmp_path, dirs_exist_ok=True)


def save(path, array):
    if path.suffix == ".npy":
        np.save(path, array)
    elif path.suffix == ".mtx":
        scipy.io.mmwrite(path, array)
    else:
        PIL.Image.fromarray(array).save(path)


@pytest.mark.parametrize("page", sorted({path.stem for path in MANUAL.glob("*.sh")} - {"port"}))
def test_the_commands_of_a_page(bash, tmp_path, page):
    inputs, results = PAGES[page]
    for name, array in inputs.items():
        save(tmp_path / name, array)
    if page == "windows":
        bash("blocks binary examples/kernels/matrix_product.cl >product.bin")
    for command in (MANUAL / f"{page}.sh").read_text().splitlines():
        messages = bash(runnable(upgraded(command), "blocks app")).stderr
        assert set(re.findall(r"warning\[(.*?)\]", messages)) <= {"work-dim-mismatch"}
    for name, expected in results.items():
        if name.endswith(".npy"):
            np.testing.assert_allclose(np.load(tmp_path / name), expected, rtol=0, atol=1e-3, err_msg=name)
        else:
            np.testing.assert_allclose(
                PIL.Image.open(tmp_path / name), expected, rtol=0, atol=0.501, err_msg=name
            )


def test_the_cpp_blocks(bash):
    assert int(re.fullmatch(r"3 in (\d+) slices\n", bash("blocks").stdout)[1]) >= 4


def test_a_wrong_result_of_the_cpp_blocks_would_be_noticed(bash):
    assert "a wrong result" in bash("sed -i 's|/ 5|/ 4|' smooth.cl; blocks", check=False).stderr


def test_the_firmware_port_builds_with_the_manual_s_table(bash, tmp_path):
    (tmp_path / "firmware").symlink_to(RELEASE.parents[2] / "firmware")
    bash("clfit accel embed accelerators.json -o my_board.hpp; cp accelerators-1.inc port.cpp; . ./port.sh")
    assert (tmp_path / "a.out").read_bytes().startswith(b"\x7fELF")


def test_the_example_that_blurs_a_picture(bash, tmp_path):
    bash(f"'{sys.executable}' examples/blur_picture.py clfit .")
    before, after = (
        np.asarray(PIL.Image.open(tmp_path / f"blur-{n}.png"), float) for n in ("before", "after")
    )
    np.testing.assert_allclose(after, gaussian_filter(before, (3, 3, 0)), rtol=0, atol=0.501)
