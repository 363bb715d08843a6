"""The manual's C++ is compiled and run, and so are its commands."""

import os
import re
import shlex
import subprocess
from pathlib import Path

import numpy as np
import pytest
import scipy.io
import scipy.ndimage
import scipy.sparse
from inputs import write_inputs
from manual import PAGES, ROOT, blocks, commands, kernels
from support.shell_blocks import runnable

HARNESS = Path(__file__).with_name("blocks.cpp")
CPP = {f"{page}-{n}": code for page in PAGES for n, code in enumerate(blocks(page, "cpp"), 1)}
# The blocks that cannot be part of one ordinary program, and the test that has each.
ELSEWHERE = {"firmware-1": "tests/accel/test_firmware_ports.py"}


@pytest.fixture(scope="module")
def program(build_dir, tmp_path_factory):
    folder = tmp_path_factory.mktemp("blocks")
    for name, code in CPP.items():
        (folder / f"{name}.inc").write_text(code)
    flags = ["-std=c++20", "-g1", "-Wall", "-Werror", "-pthread", "-I.", f"-I{ROOT}", f"-I{ROOT}/include"]
    # The library finds clfit-clang through the run path.
    libraries = [*os.environ["CLFIT_LIBRARIES"].split(":"), f"-Wl,-rpath,{build_dir}/lib/clfit"]
    subprocess.run(
        [os.environ["CLFIT_CXX"], *flags, HARNESS, *libraries, "-o", "blocks"], cwd=folder, check=True
    )
    return folder / "blocks"


def test_every_cpp_block_has_a_setting():
    included = re.findall(r'#include "(.*)\.inc"', HARNESS.read_text())
    assert sorted(CPP) == sorted([*included, *ELSEWHERE]), "add the new block to blocks.cpp"


def test_the_cpp_blocks_compute_what_they_say(program, tmp_path):
    for name, source in kernels().items():
        (tmp_path / f"{name}.cl").write_text(source)
    output = subprocess.check_output([program], cwd=tmp_path, text=True)
    assert int(re.fullmatch(r"3 in (\d+) slices\n", output)[1]) >= 4


def app(program):
    return f"{shlex.quote(str(program))} app"


def shell(command, build_dir, folder):
    path = {"PATH": f"{build_dir / 'bin'}:{os.environ['PATH']}"}
    result = subprocess.run(
        ["bash", "-c", command],
        cwd=folder,
        env=os.environ | path,
        capture_output=True,
        text=True,
        check=False,
    )
    assert result.returncode == 0, f"{command}\n{result.stderr}"
    return result.stderr


def smoothed(load):
    return scipy.ndimage.uniform_filter1d(load("in"), 5, axis=0, mode="nearest")


# What the kernels that a page shows must compute, by the output's name.
RESULTS = {
    "accelerators": {"sum": lambda load: load("a") + load("b")},
    "strips": {
        "y": lambda load: load("A") @ load("x"),
        "z": lambda load: load("A") @ load("x"),
        "sums": lambda load: (load("x") * load("v")).reshape(8, -1).sum(axis=1),
    },
    "README": {"out": smoothed},
    "windows": {
        "out": smoothed,
        "w": lambda load: (
            scipy.sparse.csr_matrix((load("val"), load("col"), load("ptr")), (5000, 5000)) @ load("v")
        ),
    },
    "binaries": dict.fromkeys("cd", lambda load: load("a") @ load("b")),
}


@pytest.mark.parametrize("page", [page for page in PAGES if commands(page)])
def test_the_commands_run(page, program, build_dir, clfit, tmp_path):
    write_inputs(page, "\n".join(commands(page)), tmp_path, clfit)
    if page == "binaries":
        source = ROOT / "examples" / "kernels" / "matrix_product.cl"
        (tmp_path / "product.bin").write_bytes(subprocess.check_output([program, "binary", source]))
    if page == "strips":
        binary = subprocess.check_output([program, "binary", tmp_path / "spmv_channels.cl"])
        (tmp_path / "spmv_channels.bin").write_bytes(binary)
    for command in commands(page):
        messages = shell(runnable(command, app(program)), build_dir, tmp_path)
        assert set(re.findall(r"warning\[(.*?)\]", messages)) <= {"work-dim-mismatch"}

    def load(name):
        if name == "A":
            return scipy.io.mmread(tmp_path / "A.mtx")
        return np.load(tmp_path / f"{name}.npy")

    for name, expected in RESULTS.get(page, {}).items():
        assert np.allclose(load(name), expected(load), rtol=1e-4, atol=1e-5), name


@pytest.mark.parametrize("page", ["README", "check"])
def test_the_finding_is_the_one_that_is_printed(page, program, build_dir, tmp_path):
    (transcript,) = (text for text in blocks(page, "text") if text.startswith("$ "))
    command, shown = transcript.removeprefix("$ ").split("\n", 1)
    printed = shell(runnable(command, app(program)), build_dir, tmp_path)
    assert re.sub(r"at .*blocks\.cpp:\d+", "at main.c:41", printed).startswith(shown)
