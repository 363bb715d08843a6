"""The command and the library under mpirun, on shared memory."""

import os
import shutil
import signal
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from support.jobs import TWO_DEVICES, gemm, update


@pytest.fixture
def mpirun(build_dir, tmp_path):
    """Each of `ranks` is a command line and its own environment."""

    def run(ranks, status=0, program=build_dir / "bin" / "clfit"):
        line = [os.environ["CLFIT_MPIRUN"], "--allow-run-as-root", "--oversubscribe", "--bind-to", "none"]
        for setting in ("btl self,vader", "pml ob1", "oob_tcp_if_include lo", "odls_base_sigkill_timeout 0"):
            line += ["--mca", *setting.split()]
        for arguments, environment in ranks:
            line += [
                "-np",
                "1",
                "env",
                *(f"{k}={v}" for k, v in environment.items()),
                program,
                *arguments,
                ":",
            ]
        result = subprocess.run(
            line[:-1], cwd=tmp_path, capture_output=True, text=True, timeout=200, check=False
        )
        assert result.returncode == status, result.stdout + result.stderr
        return result

    return run


@pytest.mark.parametrize("count", [2, 4])
def test_ranks_share_a_job_and_one_prints(clfit, mpirun, job, faulty, count):
    clfit(*job.line())
    alone = job.take_output()
    result = mpirun([(job.line(), faulty(pace=20))] * count)
    assert job.take_output() == alone
    assert len(result.stderr.splitlines()) == 1
    devices = job.report["devices"]
    assert len(devices) == count and sum(device["slices"] > 0 for device in devices) > 1
    assert sum(device["slices"] for device in devices) == job.report["slices"]


def test_a_dead_rank_ends_the_job_and_any_number_resume_it(clfit, mpirun, job, faulty):
    clfit(*job.line())
    alone = job.take_output()
    line = job.line("--resume")
    dying = faulty(launches=1, call=job.early_launch, signal=int(signal.SIGKILL), pace=5)
    mpirun([(line, faulty(pace=200)), (line, dying)], status=128 + signal.SIGKILL)
    assert not (job.folder / job.output).exists()
    if job.arguments[0] == "run":
        clfit(*line)
    else:
        mpirun([(line, {})] * 3)
    assert job.take_output() == alone
    assert job.report["resumed_slices"] > 0


def test_a_slow_rank_gets_less_and_a_failed_device_nothing(mpirun, tmp_path, faulty):
    job = update(tmp_path)
    failing = faulty(launches=1, call=1, lasts=1, status=-9999)
    result = mpirun([(job.line(), failing), (job.line(), faulty(pace=300)), (job.line(), faulty(pace=5))])
    job.take_output()
    failed, slow, fast = job.report["devices"]
    assert 0 == failed["slices"] < slow["slices"] < fast["slices"]
    assert "warning[device-lost]" in result.stderr


def test_ranks_of_a_machine_take_different_devices(mpirun, tmp_path, faulty):
    job = update(tmp_path)
    first_fails = TWO_DEVICES | faulty(device=0, launches=1, call=1, lasts=1, status=-9999)
    mpirun([(job.line(), first_fails)] * 2)
    job.take_output()
    assert job.report["devices"][1]["slices"] == job.report["slices"]


@pytest.mark.parametrize("failing_rank", [0, 1])
def test_one_ranks_error_is_told_once_and_leaves_nothing(mpirun, tmp_path, failing_rank):
    job = gemm(tmp_path)
    ranks = [(job.line(), {}), (job.line(), {})]
    ranks[failing_rank] = (job.line("--device", "no such"), {})
    assert mpirun(ranks, status=2).stderr.count("error[") == 1
    assert job.files() == job.inputs


@pytest.mark.parametrize("first_fails_too", [False, True])
def test_long_messages_that_cross_do_not_wait_for_each_other(mpirun, tmp_path, first_fails_too):
    job = update(tmp_path)
    failing = job.line("--resume", "--device", "x" * 10000)
    first = failing if first_fails_too else job.line("--resume")
    assert mpirun([(first, {}), (failing, {})], status=2).stderr.count("x" * 10000) >= 1


def test_different_commands_are_refused(mpirun, tmp_path):
    job = gemm(tmp_path)
    result = mpirun([(job.line(), {}), (job.line("--precision", "f64"), {})], status=2)
    assert "CLFIT_MPI=0" in result.stderr


def copy_of(folder):
    """A copy of the folder, as on a machine with its own disk."""
    other = folder / "other"
    shutil.copytree(folder, other)
    return other


def run_in_two_folders(mpirun, build_dir, job, other, status):
    line = [argument.replace("o.npy", str(job.folder / "o.npy")) for argument in job.line()]
    ranks = [(["-C", folder, build_dir / "bin" / "clfit", *line], {}) for folder in (job.folder, other)]
    return mpirun(ranks, status=status, program="env")


@pytest.mark.parametrize("name", ["a.npy", "k.cl", "step.h"])
def test_ranks_whose_copies_differ_are_refused(mpirun, build_dir, tmp_path, name):
    job = update(tmp_path)
    (tmp_path / "k.cl").write_text(
        '#include "step.h"\n' + (tmp_path / "k.cl").read_text().replace("+ 1", "+ STEP")
    )
    (tmp_path / "step.h").write_text("#define STEP 1\n")
    other = copy_of(tmp_path)
    old, new = {"a.npy": (b"\x3f", b"\x3e"), "k.cl": (b"+=", b"-="), "step.h": (b"1", b"0")}[name]
    (other / name).write_bytes(new.join((other / name).read_bytes().rsplit(old, 1)))
    assert run_in_two_folders(mpirun, build_dir, job, other, 2).stderr.count("error[ranks-differ]") == 1
    assert not any(name.startswith("o.npy") for name in job.files())


def test_ranks_may_have_equal_copies(mpirun, build_dir, tmp_path):
    job = update(tmp_path)
    run_in_two_folders(mpirun, build_dir, job, copy_of(tmp_path), 0)
    job.inputs.add("other")
    job.take_output()


def test_a_rank_does_not_write_into_an_unfinished_file_on_its_own_disk(
    clfit, mpirun, build_dir, tmp_path, faulty
):
    job = update(tmp_path)
    line = job.line("--resume")
    clfit(*line, status=-signal.SIGKILL, env=faulty(launches=1, call=8, signal=int(signal.SIGKILL), pace=2))
    folders = (tmp_path, copy_of(tmp_path))
    ranks = [(["-C", folder, build_dir / "bin" / "clfit", *line], faulty(pace=5)) for folder in folders]
    assert "every rank must see" in mpirun(ranks, status=2, program="env").stderr
    assert job.files() - job.inputs == {"other", "o.npy.journal", "o.npy.unfinished"}


def test_a_change_that_another_rank_finds_at_the_end_spoils_the_journal(mpirun, tmp_path, faulty):
    job = update(tmp_path)
    mapped = np.load(tmp_path / "a.npy", mmap_mode="r+")
    mapped += 0
    with ThreadPoolExecutor() as pool:
        run = pool.submit(mpirun, [(job.line("--resume"), faulty(pace=40))] * 2, status=1)
        while not (tmp_path / "o.npy.journal").exists() and not run.done():
            time.sleep(0.01)
        mapped.fill(7)
        assert "input-changed" in run.result().stderr
    assert not job.files() & {"o.npy", "o.npy.journal"}


def test_ranks_update_an_array_in_place(mpirun, tmp_path, faulty):
    job = update(tmp_path)
    job.arguments[-1], job.output = "b[x]=b.npy", "b.npy"
    job.inputs.remove("b.npy")
    mpirun([(job.line(), faulty(pace=5))] * 2)
    job.take_output()


@pytest.mark.parametrize("kind", [update, gemm])
def test_ranks_keep_each_others_bytes_where_whole_pages_are_written_back(
    mpirun, tmp_path, faulty, network_files, kind
):
    job = kind(tmp_path)
    mpirun([(job.line(), faulty(pace=5) | network_files("nfs"))] * 3)
    job.take_output()
    assert sum(device["slices"] > 0 for device in job.report["devices"]) > 1


def test_a_plan_is_printed_once(mpirun, tmp_path):
    job = gemm(tmp_path)
    assert mpirun([(job.line("--plan"), {})] * 2).stdout.count("On ") == 1
    assert job.files() == job.inputs


@pytest.mark.parametrize("count", [2, 4])
def test_the_library_shares_jobs_over_a_communicator(mpirun, build_dir, count):
    result = mpirun([([], {})] * count, program=build_dir / "tests" / "bin" / "library_ranks")
    assert result.stdout.count("[  PASSED  ]") == count
