"""--resume after kill -9, a full disk and damaged files."""

import fcntl
import resource
import shutil
import signal
from pathlib import Path

import numpy as np
import pytest
from support.jobs import TWO_DEVICES, floats, gemm, kernel_job, merge, spmv, update


@pytest.fixture
def kill(clfit, faulty):
    """Runs the job until that launch. Slow launches give finished slices time to reach the journal."""

    def run(job, launch=None, **options):
        killing = faulty(launches=1, call=launch or job.early_launch, signal=int(signal.SIGKILL), pace=2)
        clfit(*job.line("--resume", **options), status=-signal.SIGKILL, env=killing)
        assert not (job.folder / job.output).exists()

    return run


def unbroken(clfit, job):
    clfit(*job.line())
    return job.take_output()


def test_a_killed_run_goes_on_and_gives_the_same_bytes(clfit, job, kill):
    expected = unbroken(clfit, job)
    kill(job, 1)
    kill(job)
    clfit(*job.line("--resume"))
    assert job.take_output() == expected
    assert job.report["resumed_slices"] > 0 and job.report["slices"] > 0


def test_other_limits_and_more_devices_move_no_sum(clfit, job, kill):
    expected = unbroken(clfit, job)
    kill(job)
    half = f"{int(job.memory[:-3]) * 2 // 3}KiB"
    kill(job, 2, memory=half)
    clfit(*job.line("--resume", "--device", "all", memory="1GiB"), env=TWO_DEVICES)
    assert job.take_output() == expected
    kill(job)
    clfit(*job.line("--resume", memory=half))
    assert job.take_output() == expected


def test_merged_floats_are_added_in_one_order_on_any_number_of_devices(clfit, tmp_path, faulty):
    a = floats(65536)
    job = kernel_job(
        tmp_path,
        # The basic driver runs one work-item after another.
        "kernel void k(global const float* a, volatile global float* sums) {"
        "  size_t i = get_global_id(0); sums[i % 16] += a[i]; }",
        "--in a[x]=a.npy --out sums=o.npy --shape sums=16 --merge sums=add",
        a.astype(float).reshape(-1, 16).sum(0),
        a=a,
    )
    job.tolerance = 1e-3
    line, basic = job.line("--resume"), {"POCL_DEVICES": "basic basic"}
    clfit(*line, env=basic)
    expected = job.take_output()
    clfit(*line, status=-signal.SIGKILL, env=basic | faulty(launches=1, call=8, signal=int(signal.SIGKILL)))
    clfit(*line, "--device", "all", env=basic)
    assert job.take_output() == expected


def test_a_run_without_the_flag_points_to_the_journal(clfit, tmp_path, kill):
    job = update(tmp_path)
    assert "journal" not in clfit(*job.line()).stderr
    job.take_output()
    kill(job)
    assert "warning[journal-unused]: o.npy.journal" in clfit(*job.line()).stderr


@pytest.mark.parametrize("kind", [gemm, spmv])
def test_a_journal_without_a_finished_slice_binds_no_plan(clfit, tmp_path, faulty, kind):
    job = kind(tmp_path)
    clfit(*job.line(memory="24KiB"))
    expected = job.take_output()
    failing = faulty(launches=1, call=1, lasts=1, status=-9999)
    clfit(*job.line("--resume", memory="1GiB"), status=1, env=failing)
    assert "o.npy.journal" in job.files()
    clfit(*job.line("--resume", memory="24KiB"))
    assert job.take_output() == expected


def test_limits_too_small_for_the_journals_sums_are_refused_with_a_way_out(clfit, tmp_path, kill):
    job = gemm(tmp_path)
    kill(job)
    message = clfit(*job.line("--resume", memory="8KiB"), status=2).stderr
    assert "The journal fixed that order" in message and ".journal and .unfinished" in message
    clfit(*job.line("--resume"))
    job.take_output()
    assert job.report["resumed_slices"] > 0


def test_no_journal_is_kept_beside_a_device(clfit, tmp_path):
    job = merge(tmp_path)
    (tmp_path / "o.npy").symlink_to("/dev/null")
    assert "plain file" in clfit(*job.line("--resume"), status=2).stderr


@pytest.mark.parametrize("kind", [update, merge])
def test_a_kill_at_any_call_applies_no_slice_twice(clfit, tmp_path, faulty, kind):
    job = kind(tmp_path)
    expected = unbroken(clfit, job)
    kills = 0
    for call in range(1, 10_000, 23):
        killing = faulty(call=call, signal=int(signal.SIGKILL))
        if clfit(*job.line("--resume"), status=(0, -signal.SIGKILL), env=killing).returncode == 0:
            break
        kills += 1
    assert kills > 3
    assert job.take_output() == expected


@pytest.mark.parametrize("damage", ["cut journal", "flipped journal", "lost writes", "no output"])
def test_what_did_not_reach_the_disk_is_done_again(clfit, tmp_path, kill, damage):
    job = update(tmp_path)
    expected = unbroken(clfit, job)
    kill(job, 30)
    journal, unfinished = tmp_path / "o.npy.journal", tmp_path / "o.npy.unfinished"
    content = bytearray(journal.read_bytes())
    if damage == "cut journal":
        journal.write_bytes(content[:-150])
    elif damage == "flipped journal":
        content[-300] ^= 1
        journal.write_bytes(content)
    elif damage == "lost writes":
        with unfinished.open("r+b") as file:
            file.write(bytes(20_000))
    else:
        unfinished.unlink()
    clfit(*job.line("--resume"))
    assert job.take_output() == expected
    assert (job.report.get("resumed_slices", 0) > 0) == (damage != "no output")


def test_a_full_disk_is_an_error_and_loses_nothing(clfit, tmp_path):
    job = merge(tmp_path)
    clfit(*job.line("--resume"))
    expected = job.take_output()
    kept = 0
    for limit_bytes in range(2000, 60_000, 3000):

        def limit(size=limit_bytes):
            resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))

        # The runtime writes files too, and may not survive the limit.
        result = clfit(*job.line("--resume"), status=range(-64, 3), preexec_fn=limit)
        if result.returncode == 0:
            break
        assert not (tmp_path / "o.npy").exists()
        kept += "o.npy.journal" in result.stderr
    else:
        clfit(*job.line("--resume"))
    assert kept > 0
    assert job.take_output() == expected


def test_changed_inputs_and_options_are_refused_and_the_journal_kept(clfit, tmp_path, kill):
    job = gemm(tmp_path)
    kill(job)
    journal = (tmp_path / "o.npy.journal").read_bytes()
    message = clfit(*job.line("--resume", "--precision", "f64"), status=2).stderr
    assert "error[journal-mismatch]" in message and "now double" in message
    b = np.load(tmp_path / "b.npy")
    np.save(tmp_path / "b.npy", np.where(b == b.max(), 0, b))
    message = clfit(*job.line("--resume"), status=2).stderr
    assert "error[journal-mismatch]" in message and "content of B" in message
    assert (tmp_path / "o.npy.journal").read_bytes() == journal
    np.save(tmp_path / "b.npy", b)
    clfit(*job.line("--resume"))
    job.take_output()
    assert job.report["resumed_slices"] > 0


@pytest.mark.parametrize("change", ["source", "header", "define", "window"])
def test_a_changed_kernel_is_refused(clfit, tmp_path, kill, change):
    job = update(tmp_path)
    source = tmp_path / "k.cl"
    (tmp_path / "h.h").write_text("#define ONE 1\n")
    source.write_text('#include "h.h"\n' + source.read_text().replace("i + 1", "i + ONE"))
    kill(job)
    if change == "source":
        source.write_text(source.read_text().replace("+=", "-="))
    elif change == "header":
        (tmp_path / "h.h").write_text("#define ONE 0\n")
    elif change == "define":
        job.arguments += ["-D", "TWO=2"]
    else:
        job.arguments[job.arguments.index("a[x:x+2]=a.npy")] = "a[x:x+3]=a.npy"
    assert "error[journal-mismatch]" in clfit(*job.line("--resume"), status=2).stderr


@pytest.mark.parametrize("content", [b"", b"my notes", b"clfit-journal\n\x63" + bytes(99)])
def test_another_file_or_a_later_version_is_left_alone(clfit, tmp_path, content):
    job = update(tmp_path)
    (tmp_path / "o.npy.journal").write_bytes(content)
    assert "error[bad-journal]" in clfit(*job.line("--resume"), status=2).stderr
    assert (tmp_path / "o.npy.journal").read_bytes() == content


def test_two_runs_cannot_share_a_journal(clfit, tmp_path, kill):
    job = update(tmp_path)
    kill(job)
    with (tmp_path / "o.npy.unfinished").open("r+b") as running:
        fcntl.lockf(running, fcntl.LOCK_EX)
        assert "another" in clfit(*job.line("--resume"), status=2).stderr
    clfit(*job.line("--resume"))
    job.take_output()


def test_a_journal_of_the_released_version_opens(clfit, tmp_path):
    job = merge(tmp_path)
    shutil.copy(Path(__file__).with_name("version-2.journal"), tmp_path / "o.npy.journal")
    clfit(*job.line("--resume"))
    job.take_output()
    assert job.report["resumed_slices"] > 0
