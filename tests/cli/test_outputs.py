"""No output replaces an input or another output, gets stray text, or is readable by more than before."""

import io
import json
import os
import signal
import stat
import struct
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import pytest
from support.jobs import floats, gemm, merge, update

KERNEL = """#include "step.h"
kernel void k(global const float* a, global float* o) {
  int x = get_global_id(0); o[x] = a[x] + STEP; if (x == 0) printf("started\\n");
}"""
RUN = "run k.cl --global 64 --in a[x]=a.npy"
ACCESS_LIST = "system.posix_acl_access"


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "k.cl").write_text(KERNEL)
    (tmp_path / "step.h").write_text("#define STEP 1\n")
    np.save(tmp_path / "a.npy", floats(64))
    np.save(tmp_path / "m.npy", floats(4, 4))
    (tmp_path / "text").write_text("%%MatrixMarket matrix array real general\n1 1\n2\n")
    (tmp_path / "p.pgm").write_bytes(b"P5 2 2 255\nabcd")
    (tmp_path / "tuning.txt").write_text("")
    (tmp_path / "here").symlink_to(".")
    for name, target in [("a", "a.npy"), ("k", "k.cl"), ("text", "text"), ("p", "p.pgm"), ("new", "r.json")]:
        (tmp_path / f"link-{name}.npy").symlink_to(target)
    os.link(tmp_path / "a.npy", tmp_path / "hard.npy")
    for name in ("o.npy.unfinished", "o.npy.journal"):
        (tmp_path / name).write_bytes((tmp_path / "m.npy").read_bytes())
    return tmp_path


@pytest.fixture
def shell(build_dir, folder):
    def run(line):
        command = ["bash", "-fc", f'"$0" {line}', build_dir / "bin" / "clfit"]
        return subprocess.run(command, cwd=folder, capture_output=True, timeout=240, check=False)

    return run


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.is_file()}


@pytest.mark.parametrize(
    "line",
    [
        f"{RUN} --out o[x]=k.cl",
        f"{RUN} --out o[x]=link-k.npy",
        f"{RUN} --out o[x]=link-a.npy",
        f"{RUN} --out o[x]=hard.npy",
        f"{RUN} --out o[x]=r.npy --report step.h",
        f"{RUN} --out o[x]=r.npy --trace here/k.cl",
        f"{RUN} --out o[x]=r.npy --report here/a.npy",
        f"{RUN} --out o[x]=r.npy --report tuning.txt",
        f"{RUN} --out o[x]=link-new.npy --report r.json",
        f"{RUN} --out o[x]=r.npy --report r.json --trace here/r.json",
        f"{RUN} --out o[x]=r.npy --resume --report r.npy.journal",
        f"{RUN} --out o[x]=r.npy --resume --report r.npy.unfinished",
        "gemm text text -o text",
        "gemm text text -o link-text.npy",
        "gemm o.npy.unfinished m.npy -o o.npy --resume",
        "gemm o.npy.journal m.npy -o o.npy --resume",
        "gemm m.npy m.npy -o /dev/stdout --report /dev/stdout",
        "gemm m.npy m.npy -o r.npy --report /dev/stdout >> m.npy",
        "gemm m.npy m.npy -o /dev/stdout 1<> m.npy",
        "spmv m.npy -o m.npy",
        "blur p.pgm --sigma 1 -o link-p.npy",
        "blur p.pgm --sigma 1 -o q.pgm --trace p.pgm",
    ],
)
def test_an_output_that_would_replace_another_file_of_the_command_is_refused(
    folder, shell, monkeypatch, line
):
    monkeypatch.setenv("CLFIT_TUNING_FILE", "tuning.txt")
    before = contents(folder)
    result = shell(line)
    assert result.returncode == 2 and b"error[usage]" in result.stderr, result.stderr
    assert contents(folder) == before


@pytest.mark.parametrize("name", ["a.npy", "./a.npy", "here/a.npy"])
def test_an_array_is_updated_in_place_by_its_own_name(folder, shell, name):
    assert shell(f"{RUN} --out o[x]={name}").returncode == 0
    np.testing.assert_array_equal(np.load(folder / "a.npy"), floats(64) + 1)


def test_an_image_is_updated_in_place_by_its_own_name(folder, shell):
    assert shell("blur p.pgm --sigma 9 -o p.pgm").returncode == 0
    assert set((folder / "p.pgm").read_bytes()[-4:]) <= set(b"bc")


@pytest.mark.parametrize("closed", [">&-", "2>&-", "<&- >&- 2>&-"])
def test_text_for_a_closed_stream_reaches_no_file(folder, shell, closed):
    assert shell(f"{RUN} --out o[x]=r.npy --report r.json {closed}").returncode == 0
    np.testing.assert_array_equal(np.load(folder / "r.npy"), floats(64) + 1)
    assert json.loads((folder / "r.json").read_text())["slices"] == 1


def test_what_a_kernel_prints_stays_out_of_a_result_on_standard_output(shell):
    result = shell(f"{RUN} --out o[x]=/dev/stdout")
    np.testing.assert_array_equal(np.load(io.BytesIO(result.stdout)), floats(64) + 1)
    assert len(result.stdout) == 128 + 4 * 64 and b"started" in result.stderr


def test_a_report_on_standard_error_gets_no_closing_line(shell):
    assert json.loads(shell("gemm m.npy m.npy -o r.npy --report /dev/stderr").stderr)["slices"] == 1


def test_a_result_among_the_messages_is_refused(shell):
    result = shell("gemm m.npy m.npy -o /dev/stdout 2>&1")
    assert result.returncode == 2 and result.stdout.startswith(b"error[usage]")


@pytest.mark.parametrize("number", [3, 4, 5])
def test_a_descriptor_that_was_not_given_is_refused(folder, shell, number):
    assert shell(f"gemm m.npy m.npy -o /dev/fd/{number} --report r.json {number}>&-").returncode == 2
    assert not (folder / "r.json").exists()


def access_list(named_user_rights):
    """The owner may read and write, one other user as given, and the group and the rest nothing."""
    entries = [(1, 6, -1), (2, named_user_rights, 4321), (4, 0, -1), (16, named_user_rights, -1), (32, 0, -1)]
    return struct.pack("<I", 2) + b"".join(struct.pack("<HHi", *entry) for entry in entries)


@pytest.mark.parametrize("flags", [[], ["--resume"]])
def test_a_replaced_output_keeps_its_access_list(clfit, tmp_path, flags):
    job = gemm(tmp_path)
    (tmp_path / "o.npy").touch()
    os.setxattr(tmp_path / "o.npy", ACCESS_LIST, access_list(4))
    clfit(*job.line(*flags))
    assert os.getxattr(tmp_path / "o.npy", ACCESS_LIST) == access_list(4)
    job.take_output()


def test_a_replaced_output_gains_no_access_list_from_its_folder(clfit, tmp_path):
    job = gemm(tmp_path)
    (tmp_path / "o.npy").touch(0o640)
    os.setxattr(tmp_path, "system.posix_acl_default", access_list(6))
    clfit(*job.line())
    assert ACCESS_LIST not in os.listxattr(tmp_path / "o.npy")
    assert stat.S_IMODE((tmp_path / "o.npy").stat().st_mode) == 0o640
    assert ACCESS_LIST in os.listxattr(tmp_path / "r.json")


@pytest.mark.parametrize("kind", [update, merge])
def test_nothing_beside_a_private_output_is_readable_by_others(clfit, tmp_path, faulty, kind):
    job = kind(tmp_path)
    (tmp_path / "o.npy").touch()
    os.setxattr(tmp_path / "o.npy", ACCESS_LIST, access_list(6))
    dying = faulty(launches=1, call=job.early_launch, signal=int(signal.SIGKILL), pace=2)
    clfit(*job.line("--resume"), status=-signal.SIGKILL, env=dying)
    left = job.files() - job.inputs - {"o.npy"}
    assert left == {"o.npy.journal", "o.npy.unfinished"}
    assert {stat.S_IMODE((tmp_path / name).stat().st_mode) for name in left} == {0o600}


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can act as two users")
def test_another_users_file_in_a_sticky_folder_is_refused_before_the_work(build_dir):
    with tempfile.TemporaryDirectory(dir="/tmp") as name:
        folder = Path(name)
        folder.chmod(0o1777)
        (folder / "r.json").touch()
        (folder / "r.json").chmod(0o666)
        # The user keeps the right to read everything, since the build may lie in root's home.
        user = "--reuid 4321 --inh-caps +dac_override --ambient-caps +dac_override"
        line = ["setpriv", *user.split(), build_dir / "bin" / "clfit", "check", "--json", "r.json", "true"]
        result = subprocess.run(line, cwd=folder, capture_output=True, timeout=240, check=False)
    assert result.returncode == 2 and b"only its owner" in result.stderr, result.stderr
