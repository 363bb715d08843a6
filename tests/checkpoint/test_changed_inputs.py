"""An input that changes during a run ends it with a message and no output."""

import os
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import pytest
from support.jobs import update


@pytest.fixture
def meanwhile(build_dir, faulty):
    """Stops the job at a launch, calls `act`, and lets it go on. Returns its status and messages."""

    def run(job, act, *flags):
        process = subprocess.Popen(
            [build_dir / "bin" / "clfit", *job.line(*flags)],
            cwd=job.folder,
            env=os.environ | faulty(launches=1, call=job.early_launch, signal=int(signal.SIGSTOP)),
            stderr=subprocess.PIPE,
            text=True,
        )
        try:
            assert os.WIFSTOPPED(os.waitpid(process.pid, os.WUNTRACED)[1])
            act()
            process.send_signal(signal.SIGCONT)
            text = process.communicate(timeout=240)[1]
        finally:
            process.kill()
        return process.returncode, text

    return run


def first_input(job):
    return next(path for path in sorted(job.folder.iterdir()) if path.suffix in (".npy", ".npz", ".pgm"))


def overwrite_end(path):
    with path.open("r+b") as file:
        file.seek(-4, os.SEEK_END)
        file.write(b"\1\0\0\0")


def overwrite_and_put_time_back(path):
    before = path.stat()
    overwrite_end(path)
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


def replace(path):
    shutil.copy(path, path.with_suffix(".new"))
    path.with_suffix(".new").replace(path)


def expect_refusal(job, outcome, name):
    status, text = outcome
    assert status == 1 and f"error[input-changed]: {name}" in text, text
    assert job.files() == job.inputs


@pytest.mark.parametrize("change", [overwrite_end, lambda path: os.truncate(path, 128)])
def test_each_command_notices(job, meanwhile, change):
    path = first_input(job)
    expect_refusal(job, meanwhile(job, lambda: change(path)), path.name)


@pytest.mark.parametrize("change", [overwrite_and_put_time_back, replace])
def test_a_change_that_keeps_size_and_time_is_noticed(tmp_path, meanwhile, change):
    job = update(tmp_path)
    expect_refusal(job, meanwhile(job, lambda: change(tmp_path / "a.npy")), "a.npy")


@pytest.mark.parametrize("flags", [[], ["--resume"]])
def test_a_writer_that_mapped_the_file_earlier_is_noticed(tmp_path, meanwhile, flags):
    job = update(tmp_path)
    mapped = np.load(tmp_path / "a.npy", mmap_mode="r+")
    mapped += 0
    status, text = meanwhile(job, lambda: mapped.fill(7), *flags)
    assert status == 1 and "input-changed" in text
    assert not job.files() & {"o.npy", "o.npy.journal"}


def test_a_writer_on_tmpfs_is_noticed(meanwhile):
    with tempfile.TemporaryDirectory(dir="/dev/shm") as folder:
        job = update(Path(folder))

        def double():
            mapped = np.load(job.folder / "a.npy", mmap_mode="r+")
            mapped[:] = mapped * 2

        expect_refusal(job, meanwhile(job, double), "a.npy")


def test_what_leaves_the_contents_alone_does_not_end_the_job(tmp_path, meanwhile):
    job = update(tmp_path)
    mapped = np.load(tmp_path / "b.npy", mmap_mode="r+")

    def act():
        (tmp_path / "a.npy").chmod(0o400)
        (tmp_path / "k.cl").write_text("The kernel was read whole, and may be edited.")
        assert mapped.any()

    assert meanwhile(job, act)[0] == 0
    job.take_output()


def test_resuming_with_the_old_input_trusts_no_slice_of_the_changed_one(clfit, tmp_path, meanwhile):
    job = update(tmp_path)
    path = tmp_path / "a.npy"
    old = np.load(path)
    assert meanwhile(job, lambda: np.load(path, mmap_mode="r+").fill(7), "--resume")[0] == 1
    np.save(path, old)
    clfit(*job.line("--resume"))
    job.take_output()


def test_a_change_whose_times_come_late_spoils_the_journal(tmp_path, meanwhile):
    job = update(tmp_path)
    mapped = np.load(tmp_path / "a.npy", mmap_mode="r+")
    mapped += 0
    status, text = meanwhile(job, lambda: overwrite_end(tmp_path / "a.npy"), "--resume")
    assert status == 1 and "input-changed" in text
    assert not job.files() & {"o.npy", "o.npy.journal"}
