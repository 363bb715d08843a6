"""Runs that release 0.1.0 left unfinished go on, although it described them in the words of its command line.

Each folder in journals/ holds what 0.1.0 left of the command of that name below, when it was killed.
"""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

SOURCE = """
kernel void update(global const uchar* a, global uchar* b, global uchar2* c, int add, local int* unused) {
  size_t i = get_global_id(0); b[i] += a[i + STEP] + add; c[i] = (uchar2)(a[i], 1); }
kernel void tally(global const uchar* a, global int* bins, global int* most, int n) {
  int i = get_global_id(0); if (i < n) { atomic_inc(bins + a[i] % 4); atomic_max(most, a[i] - 300); } }
"""
SHARED = "run k.cl --global 2048 --local 16 -D STEP=1 --max-alloc 256 --resume --report r.json"
LINES = {
    "update": "--kernel update --in a[x:x+2]=a.npy --in b[x]=b.npy --out b[x:x+1]=o.npy --shape b=(2048,)"
    " --out c[x]=c.npy --set add=0x2 --scratch unused=1KiB",
    "tally": "--kernel tally --rebase --in 0:u8[x]=a.npy --in bins=bins.npy --out bins=o.npy --merge bins=add"
    " --out most=c.npy --shape most=1 --merge most=max --set n=count(x,2000)",
}
A = (np.arange(2049) * 7 % 251).astype(np.uint8)


def write_inputs(folder):
    (folder / "k.cl").write_text(SOURCE)
    np.save(folder / "a.npy", A)
    np.save(folder / "b.npy", A[:2048].reshape(32, 64))
    np.save(folder / "bins.npy", np.arange(4, dtype=np.int32))


@pytest.mark.parametrize(
    "name, changes, expected",
    [
        (
            "update",
            [("x:x+2", "x:x+3"), ("0x2", "3"), ("1KiB", "512"), ("c[x]=c.npy", "c[x]=c.npy --shape c=4096")],
            [A[:-1] + A[1:] + 2, np.stack([A[:-1], np.ones(2048)], 1)],
        ),
        (
            "tally",
            [("most=max", "most=min"), ("2000", "2001"), ("most=1", "most=2")],
            [np.arange(4) + np.bincount(A[:2000] % 4), [-50]],
        ),
    ],
)
def test_only_the_same_launch_goes_on(clfit, tmp_path, name, changes, expected):
    shutil.copytree(Path(__file__).parent / "journals" / name, tmp_path, dirs_exist_ok=True)
    write_inputs(tmp_path)
    line = f"{SHARED} {LINES[name]}"
    for old, new in changes:
        assert "error[journal-mismatch]" in clfit(*line.replace(old, new).split(), status=2).stderr
    clfit(*line.split())
    report = json.loads((tmp_path / "r.json").read_text())
    assert report["resumed_slices"] > 0 and report["slices"] > 0
    assert np.array_equal(np.load(tmp_path / "o.npy"), expected[0])
    assert np.array_equal(np.load(tmp_path / "c.npy"), expected[1])
