"""--resume when a run is killed, or meets another, while it puts its outputs in place."""

import os
import signal
import subprocess

import numpy as np
import pytest
from support.jobs import floats, kernel_job, merge, picture, update


@pytest.fixture
def before(build_dir):
    """The environment for a signal just before a call of faulty_files.cpp, such as "rename o.npy"."""

    def environment(call, signal_number=signal.SIGKILL):
        library = str(build_dir / "tests" / "lib" / "libfaulty_files.so")
        return {
            "LD_PRELOAD": library,
            "FAULTY_FILE_CALL": call,
            "FAULTY_FILE_SIGNAL": str(int(signal_number)),
        }

    return environment


@pytest.fixture
def pause(build_dir, before):
    """Runs the job up to that call. Returns a function that lets it go on, and gives its exit status."""
    processes = []

    def start(job, call, env=None):
        process = subprocess.Popen(
            [build_dir / "bin" / "clfit", *job.line("--resume")],
            cwd=job.folder,
            env=os.environ | before(call, signal.SIGSTOP) | (env or {}),
        )
        processes.append(process)
        assert os.WIFSTOPPED(os.waitpid(process.pid, os.WUNTRACED)[1])

        def go_on():
            process.send_signal(signal.SIGCONT)
            return process.wait(240)

        return go_on

    yield start
    for process in processes:
        process.kill()
        process.wait()


@pytest.fixture
def dying(faulty):
    return faulty(launches=1, call=8, signal=int(signal.SIGKILL), pace=2)


def test_a_second_run_does_not_empty_the_file_that_became_the_output(tmp_path, pause, dying):
    job = update(tmp_path)
    first = pause(job, "rename o.npy")
    second = pause(job, "lock o.npy.unfinished", dying)
    assert first() == 0
    assert second() == -signal.SIGKILL
    np.testing.assert_allclose(job.load(), job.expected, atol=1e-5)
    assert {"o.npy.journal", "o.npy.unfinished"} <= job.files()


@pytest.mark.parametrize(("kind", "call"), [(update, "remove o.npy.journal"), (merge, "rename o.npy")])
def test_a_journal_is_one_runs_until_it_is_removed(clfit, tmp_path, pause, kind, call):
    job = kind(tmp_path)
    (tmp_path / "o.npy").touch()
    first = pause(job, call)
    assert "another run" in clfit(*job.line("--resume"), status=2).stderr
    assert first() == 0
    job.take_output()


def test_a_run_that_ends_leaves_the_next_ones_draft_alone(clfit, tmp_path, pause, dying):
    job = picture(tmp_path)
    (tmp_path / "r.json").touch()
    first = pause(job, "rename r.json")
    clfit(*job.line("--resume"), status=-signal.SIGKILL, env=dying)
    assert first() == 0
    assert {"o.pgm.journal", "o.pgm.unfinished"} <= job.files()


def test_a_run_whose_file_was_deleted_does_not_commit_anothers(tmp_path, pause):
    job = update(tmp_path)
    first = pause(job, "lock o.npy.journal")
    (tmp_path / "o.npy.unfinished").unlink()
    (tmp_path / "o.npy.unfinished").write_text("another run's")
    assert first() == 1
    assert "o.npy" not in job.files()


def several_outputs(folder):
    """Replaces a.npy and the merged bins.npy, which it reads, and the merged top.npy."""
    a = floats(65536)
    job = kernel_job(
        folder,
        "kernel void k(global float* a, global int* bins, global int* top) {"
        "  int i = get_global_id(0); a[i] += 1; atomic_inc(bins + i % 16); atomic_max(top, i); }",
        "--in a[x]=a.npy --out a[x]=a.npy --in bins=bins.npy --out bins=bins.npy --merge bins=add"
        " --out top=top.npy --shape top=1 --merge top=max",
        a + 1,
        a=a,
        bins=np.arange(16, dtype=np.int32),
        top=np.array([777], np.int32),
    )
    job.output = "a.npy"
    return job


def judge_several(job):
    np.testing.assert_array_equal(job.load(), job.expected)
    np.testing.assert_array_equal(np.load(job.folder / "bins.npy"), np.arange(16) + 4096)
    assert np.load(job.folder / "top.npy") == 65535
    assert job.files() - {"r.json"} == job.inputs


@pytest.mark.parametrize(
    "calls",
    [["rename bins.npy"], ["rename top.npy"], ["rename top.npy", "rename a.npy", "remove a.npy.journal"]],
)
def test_the_same_command_puts_the_rest_of_the_outputs_in_place(clfit, tmp_path, before, calls):
    job = several_outputs(tmp_path)
    for call in calls:
        clfit(*job.line("--resume"), status=-signal.SIGKILL, env=before(call))
    clfit(*job.line("--resume"))
    judge_several(job)
    assert job.report["slices"] == 0


def test_other_options_or_outputs_do_not_finish_a_commit(clfit, tmp_path, before):
    job = several_outputs(tmp_path)
    line = job.line("--resume")
    clfit(*line, status=-signal.SIGKILL, env=before("rename top.npy"))
    assert "defines was" in clfit(*line, "-D", "ONE", status=2).stderr
    assert "not one of its outputs" in clfit(*(w.replace("top.npy", "t.npy") for w in line), status=2).stderr
    clfit(*line)
    judge_several(job)


def test_an_output_that_was_lost_is_made_again_unless_an_input_is_gone(clfit, tmp_path, before):
    job = several_outputs(tmp_path)
    bins = (tmp_path / "bins.npy").read_bytes()
    clfit(*job.line("--resume"), status=-signal.SIGKILL, env=before("rename top.npy"))
    (tmp_path / "top.npy.unfinished").unlink()
    assert "top.npy is lost" in clfit(*job.line("--resume"), status=2).stderr
    (tmp_path / "bins.npy").write_bytes(bins)
    clfit(*job.line("--resume"))
    judge_several(job)


def test_a_result_given_as_the_input_is_another_job(clfit, tmp_path, before):
    job = update(tmp_path)
    clfit(*job.line("--resume"), status=-signal.SIGKILL, env=before("remove o.npy.journal"))
    job.arguments[job.arguments.index("b[x]=b.npy")] = "b[x]=o.npy"
    assert "error[journal-mismatch]" in clfit(*job.line("--resume"), status=2).stderr


def test_a_later_merged_output_may_be_a_device(clfit, tmp_path):
    job = several_outputs(tmp_path)
    clfit(*(word.replace("top.npy", "/dev/null") for word in job.line("--resume")))
    np.testing.assert_array_equal(job.load(), job.expected)
    assert job.files() - {"r.json"} == job.inputs


@pytest.mark.parametrize("name", ["o.pgm", "r.json"])
def test_a_kill_while_a_file_is_replaced_leaves_nothing_after_the_next_run(clfit, tmp_path, before, name):
    job = picture(tmp_path)
    (tmp_path / name).touch()
    clfit(*job.line("--resume"), status=-signal.SIGKILL, env=before(f"rename {name}"))
    clfit(*job.line("--resume"))
    job.take_output()


@pytest.mark.parametrize("call", ["rename o.npy", None])
def test_a_run_is_resumed_where_locks_are_mandatory(clfit, tmp_path, before, dying, network_files, call):
    job = update(tmp_path)
    clfit(*job.line("--resume"), status=-signal.SIGKILL, env=before(call) if call else dying)
    clfit(*job.line("--resume"), env=network_files("smb"))
    job.take_output()
    assert job.report["resumed_slices"] > 0


def test_the_outputs_name_is_on_the_disk_before_the_journal_goes(clfit, tmp_path, network_files):
    (tmp_path / "work").mkdir()
    job = update(tmp_path)
    job.arguments[-1] = "b[x]=work/o.npy"
    clfit(*job.line("--resume"), env=network_files("log") | {"NETWORK_FILES_LOG": str(tmp_path / "log")})
    calls = (tmp_path / "log").read_text().splitlines()
    start = calls.index("rename o.npy")
    assert calls[start : start + 3] == ["rename o.npy", "sync work", "remove o.npy.journal"]
