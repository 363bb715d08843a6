"""Input past each limit in docs/files.md is refused quickly, by a process that may have 1 GiB."""

import functools
import gzip
import io
import os
import resource
import struct
import subprocess
import zipfile

import numpy as np
import pytest

MIB = 1 << 20
GIB = 1 << 30
# The slowest refusal takes 1.5 s on an AMD EPYC. This leaves room for a slower machine that is busy.
MOST_CPU_SECONDS = 5
BANNER = "%%MatrixMarket matrix coordinate real general\n"
KERNEL = "kernel void k(global int* o) { o[0] = 1; }"

MATRIX = "spmv input -o y.npy"
IMAGE = "blur input -o o.pgm --sigma 1"
SOURCE = "run input --global 1 --out o[x]=o.npy"
WINDOW = "run input --global 1 --shape o=1 --out o[{}]=o.npy"
HLS = "accel table input -o table.json"
TABLE = "accel pack input -o program.bin"
PROFILE = "check --like input -- true"


def npy(shape="(1, 1)", descr="'<f8'"):
    header = f"{{'descr': {descr}, 'fortran_order': False, 'shape': {shape}}}".encode()
    return b"\x93NUMPY\2\0" + struct.pack("<I", len(header)) + header


def then_zeros(start, size):
    """A gzipped file, a thousandth as large as what is in it."""
    return gzip.compress(start) + gzip.compress(bytes(MIB)) * (size // MIB)


def npz_that_declares(size):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=0) as archive:
        archive.writestr("a.npy", bytes(size // 1000))
        archive.filelist[0].file_size = size
    return file.getvalue()


def doubling_macros(leaf):
    return f"#define M0 {leaf}\n" + "".join(f"#define M{n + 1} M{n} M{n}\n" for n in range(40)) + "M40"


# The command line, the input or its size, and what the refusal says.
CASES = {
    "sparse rows": (MATRIX, lambda: BANNER + f"{2**28 + 1} 1 1\n1 1 1\n", "too large to be believed"),
    "sparse entries": (MATRIX, lambda: BANNER + f"9 9 {10**8}\n1 1 1\n", "this process can have"),
    "dense size": ("gemm input input -o c.npy", lambda: BANNER + "20000 20000 0\n", "this process can have"),
    "line": (MATRIX, lambda: then_zeros(BANNER.encode(), 8 * GIB), "limit of 4 MiB"),
    "npy header": (MATRIX, lambda: npy(" " * MIB + "()"), "the limit is 1 MiB"),
    "npy axes": (MATRIX, lambda: npy(str((1,) * 65)), "up to 64 numbers"),
    "npy nesting": (MATRIX, lambda: npy(descr="[" * 500_000), "64 deep"),
    "gzipped npy": (MATRIX, lambda: then_zeros(npy(f"({GIB}, {MIB})"), 8 * GIB), "set TMPDIR"),
    "gzipped npy's tail": (MATRIX, lambda: then_zeros(npy(), 8 * GIB), "followed by more"),
    "npz member": (MATRIX, lambda: npz_that_declares(2 * GIB), "does not unpack"),
    "layers": (
        MATRIX,
        lambda: functools.reduce(lambda inner, _: gzip.compress(inner), range(9), b"1"),
        "8 layers",
    ),
    "gzipped zeros": (MATRIX, lambda: then_zeros(b"", 8 * GIB), "not .npy, .npz or text"),
    "image side": (IMAGE, lambda: "P5 1000000001 1 255\n", "limit for a side"),
    "image pixels": (IMAGE, lambda: "P2 1000000000 1000000000 255\n0", "can hold 1"),
    "gzipped junk": (IMAGE, lambda: then_zeros(b"", 8 * GIB), "no image"),
    "whole file": (SOURCE, lambda: 2 * GIB, "512 MiB"),
    "source size": (SOURCE, lambda: " " * (64 * MIB + 1), "64 MiB"),
    "tokens": (SOURCE, lambda: ";" * (32 * MIB), "tokens"),
    "macro tokens": (SOURCE, lambda: doubling_macros("x"), "tokens"),
    "long tokens": (SOURCE, lambda: f'#line 1 "{"x" * 4000}"\n' + doubling_macros("__FILE__"), "tokens"),
    "include depth": (SOURCE, lambda: '#include "input"', "200 deep"),
    "condition depth": (SOURCE, lambda: "#if " + "(" * 100_000 + "\n#endif", "expected value"),
    "unmatched brackets": (SOURCE, lambda: "enum {);" * 100_000, "brackets do not match"),
    "window length": (WINDOW.format("(" * 10_000), lambda: KERNEL, "200 numbers and names"),
    "window depth": (WINDOW.format("x" + "/2" * 90 + "+gx" + "/2" * 90), lambda: KERNEL, "nest 8 deep"),
    "hls size": (HLS, lambda: MIB + 1, "1 MiB"),
    "table size": (TABLE, lambda: MIB, "256 KiB"),
    "table nesting": (TABLE, lambda: "[" * 100_000, "nests deeper than 8"),
    "table list": (TABLE, lambda: "[" + "{}," * 80_000 + "0]", "256 members"),
    "profile size": (PROFILE, lambda: 400 * MIB, "256 KiB"),
    "profile keys": (PROFILE, lambda: "{" + "".join(f'"{n}":0,' for n in range(20_000)), "256 members"),
}


@pytest.fixture
def capped(build_dir, tmp_path):
    """Runs the command, checks its status and its CPU time, and returns its messages."""

    def set_limits():
        # Unlike a limit on the address space, this leaves out the compiler that a runtime maps.
        resource.setrlimit(resource.RLIMIT_DATA, (GIB, GIB))
        resource.setrlimit(resource.RLIMIT_CPU, (10, 10))

    def cpu_seconds():
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        return usage.ru_utime + usage.ru_stime

    def run(line, status=2):
        # A busy machine inflates even CPU time, and the first run of a sound kernel has to compile it.
        for _ in range(3):
            before = cpu_seconds()
            result = subprocess.run(
                [build_dir / "bin" / "clfit", *line.split()],
                cwd=tmp_path,
                # PoCL takes memory for each core.
                env={**os.environ, "POCL_MAX_PTHREAD_COUNT": "1"},
                preexec_fn=set_limits,
                capture_output=True,
                text=True,
                timeout=240,
                check=False,
            )
            assert result.returncode == status, result.stderr[:1000]
            seconds = cpu_seconds() - before
            if seconds < MOST_CPU_SECONDS:
                break
        assert seconds < MOST_CPU_SECONDS
        return result.stderr

    return run


@pytest.mark.parametrize("case", CASES)
def test_input_past_a_limit_is_refused_quickly(capped, tmp_path, case):
    line, make, mention = CASES[case]
    contents = make()
    with open(tmp_path / "input", "wb") as file:
        if isinstance(contents, int):
            file.truncate(contents)
        else:
            file.write(contents.encode() if isinstance(contents, str) else contents)
    message = capped(line)
    (tmp_path / "input").unlink()
    assert mention in message and "fix:" in message


def test_sound_input_runs_under_the_same_cap(capped, tmp_path):
    (tmp_path / "input").write_text(KERNEL)
    capped(SOURCE, status=0)
    assert np.load(tmp_path / "o.npy").tolist() == [1]
