"""The command on several devices, and on devices that fail, hang or are interrupted."""

import signal

import pytest
from support.jobs import TWO_DEVICES, gemm, update


def test_two_devices_give_the_bytes_of_one_even_if_one_dies(clfit, job, faulty):
    clfit(*job.line())
    alone = job.take_output()
    both_start = faulty(device=1, launches=1, call=1, holds_others=1)
    clfit(*job.line("--device", "all"), env=TWO_DEVICES | both_start)
    assert job.take_output() == alone
    shares = [device["slices"] for device in job.report["devices"]]
    assert sum(shares) == job.report["slices"] and min(shares) > 0

    dying = faulty(device=0, launches=1, call=2, lasts=1, status=-9999, holds_others=1)
    result = clfit(*job.line("--device", "0,1"), env=TWO_DEVICES | dying)
    assert job.take_output() == alone
    assert "warning[device-lost]" in result.stderr
    assert ["failure" in device for device in job.report["devices"]] == [True, False]


def test_mapped_inputs_are_used_in_place_on_a_device_that_checks_their_pages(clfit, job, faulty):
    clfit(*job.line(memory="1GiB"))
    plain, uploaded_bytes = job.take_output(), job.report["uploaded_bytes"]
    assert "warning" not in clfit(*job.line(memory="1GiB"), env=faulty(writable_pages=1)).stderr
    assert (job.take_output(), job.report["uploaded_bytes"]) == (plain, uploaded_bytes)


def test_with_no_device_left_the_old_output_stays(clfit, job, faulty):
    (job.folder / job.output).write_text("old")
    dying = faulty(launches=1, call=3, lasts=1, status=-9999)
    result = clfit(*job.line("--device", "all"), status=1, env=TWO_DEVICES | dying)
    assert "none of the 2 devices is left" in result.stderr
    assert (job.folder / job.output).read_text() == "old"
    assert job.files() == job.inputs | {job.output}


@pytest.mark.parametrize("slow", [0, 1])
@pytest.mark.parametrize("memory", ["1GiB", "2MiB"])
def test_a_far_weaker_device_runs_only_if_the_other_fails(clfit, tmp_path, faulty, slow, memory):
    job = gemm(tmp_path, 520, 530, 540)
    clfit(*job.line(memory=memory))
    alone, slices = job.take_output(), job.report["slices"]
    line = job.line("--device", "all", memory=memory)
    clfit(*line, env=TWO_DEVICES | faulty(slow=slow))
    assert job.take_output() == alone
    assert (job.report["slices"], job.report["devices"][slow]["slices"]) == (slices, 0)

    dying = faulty(slow=slow, device=1 - slow, launches=1, call=1, lasts=1, status=-9999)
    assert "warning[device-lost]" in clfit(*line, env=TWO_DEVICES | dying).stderr
    assert job.take_output() == alone
    assert job.report["devices"][slow]["slices"] == slices


def test_a_first_device_that_cannot_run_the_job_leaves_it_to_the_others(clfit, job, faulty):
    three = {"POCL_DEVICES": "pthread pthread pthread"} | faulty(cramped=0)
    assert "warning[device-lost]" in clfit(*job.line("--device", "all", "--resume"), env=three).stderr
    job.take_output()
    assert len(job.report["devices"]) == 2


def test_if_no_device_can_run_the_job_the_first_says_why(clfit, tmp_path, faulty):
    job = update(tmp_path)
    result = clfit(*job.line("--device", "all", memory="100"), status=2, env=TWO_DEVICES | faulty(cramped=0))
    assert "error[does-not-fit]" in result.stderr and "limit 16 bytes" in result.stderr


def test_an_output_that_fails_at_the_end_leaves_the_other_old(clfit, tmp_path):
    (tmp_path / "k.cl").write_text("kernel void k(global int* a, global int* b) { *a = *b = 1; }")
    (tmp_path / "a.npy").write_text("old")
    line = ["run", "k.cl", "--global", "1", "--out", "a[x]=a.npy", "--out", "b[x]=/dev/full"]
    assert "error[disk-full]" in clfit(*line, status=1).stderr
    assert (tmp_path / "a.npy").read_bytes() == b"old"


def test_memory_that_another_process_took_shrinks_the_budget(clfit, job, faulty):
    clfit(*job.line(memory="1GiB"))
    unlimited = job.take_output()
    result = clfit(*job.line(memory="1GiB"), env=faulty(memory=job.report["peak_device_bytes"] // 2))
    assert "warning[budget-shrunk]" in result.stderr
    assert job.take_output() == unlimited


def test_a_hung_device_is_abandoned_and_the_slice_named(clfit, job, faulty):
    result = clfit(*job.line("--timeout", "1"), status=1, env=faulty(launches=1, call=1, stall=1))
    assert "error[device-timeout]" in result.stderr and "slice 0 of" in result.stderr
    assert job.files() == job.inputs


def test_compiling_at_the_first_launch_does_not_count_against_the_timeout(clfit, tmp_path, tmp_path_factory):
    job = gemm(tmp_path)
    cold = {"POCL_CACHE_DIR": str(tmp_path_factory.mktemp("cache"))}
    result = clfit(*job.line("--timeout", "1"), status=(0, 1), env=cold)
    # A very busy machine may exceed the compiler's own allowance.
    assert result.returncode == 0 or "did not get ready" in result.stderr


@pytest.mark.parametrize("driver", ["pthread", "basic"])
def test_a_kernel_that_never_ends_meets_the_timeout(clfit, tmp_path, driver):
    job = update(tmp_path)
    (tmp_path / "k.cl").write_text(
        "kernel void k(global const float* a, volatile global float* b) {"
        "  size_t i = get_global_id(0); while (i == 40000) b[i] += a[i]; }"
    )
    result = clfit(*job.line("--timeout", "2"), status=1, env={"POCL_DEVICES": driver})
    begin, end = map(int, result.stderr.split("(x ")[1].split(")")[0].split(":"))
    assert begin <= 40000 < end
    assert job.files() == job.inputs


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_ends_a_run_at_once_and_leaves_nothing(clfit, job, faulty, number):
    interrupted = faulty(launches=1, call=2, signal=int(number), stall=1)
    result = clfit(*job.line(), status=-number, env=interrupted)
    assert "No output was written" in result.stderr
    assert job.files() == job.inputs


def test_a_hung_device_leaves_its_slices_to_the_other_after_the_timeout(clfit, tmp_path, faulty):
    job = update(tmp_path)
    hung = faulty(device=1, launches=1, call=1, stall=1)
    result = clfit(*job.line("--device", "all", "--timeout", "2"), env=TWO_DEVICES | hung)
    job.take_output()
    assert "warning[device-lost]" in result.stderr
    assert job.report["devices"][1]["slices"] == 0


def test_a_whole_output_without_a_merge_stays_on_one_device(clfit, tmp_path):
    (tmp_path / "k.cl").write_text("kernel void k(global int* n) { atomic_inc(n); }")
    line = ["run", "k.cl", "--global", "65536", "--out", "n=o.npy", "--shape", "n=1", "--device", "all"]
    message = clfit(*line, env=TWO_DEVICES).stderr
    assert "stays-on-one-device" in message and "--merge" in message
    assert "stays-on-one-device" not in clfit(*line, "--merge", "n=add", env=TWO_DEVICES).stderr


def test_a_job_whose_outputs_overlap_says_why_it_is_not_shared(clfit, tmp_path):
    source = "kernel void k(global int* n) { n += get_global_id(0); atomic_inc(n); atomic_inc(n + 1); }"
    (tmp_path / "k.cl").write_text(source)
    line = "run k.cl --global 2000000 --out n=o.npy --shape n=2000001 --device all --resume"
    message = clfit(*line.split(), env=TWO_DEVICES).stderr
    assert "stays-on-one-device" in message and "not-resumable" in message and "no cut" in message


@pytest.mark.parametrize(
    "flags", ["--timeout 0", "--timeout -1", "--timeout nan", "--max-launch 0", "--device 0,7", "--device 0,"]
)
def test_bad_flags_are_refused(clfit, tmp_path, flags):
    job = update(tmp_path)
    assert "fix:" in clfit(*job.line(*flags.split()), status=2).stderr
    assert job.files() == job.inputs
