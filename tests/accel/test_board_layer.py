"""What clfit's layer offers host programs beyond the real almaif driver, and what it refuses."""

import json
import signal
import subprocess

import numpy as np
import pytest


@pytest.fixture
def arrays(files):
    """The arguments of vector_add. Its output is poisoned."""
    a, b = np.random.default_rng(2).integers(-(2**30), 2**30, (2, 256), dtype=np.int32)
    return files.save(a=a, b=b, out=np.full_like(a, -1))


@pytest.mark.parametrize("case", ["transfers", "events", "failed_gate", "threads"])
def test_commands_work_as_on_any_device(on_board, host, case):
    result, report = on_board(host, case)
    assert result.stdout == "right\n" and report["packets"] > 0
    assert ("warning[accel-memory-full]" in result.stderr) == (case == "transfers")


def test_arguments_take_slots_as_later_drivers_have_them(on_board, host):
    on_board(host, "built_ins", argument_stride=128)


@pytest.mark.parametrize(
    "settings",
    [
        {"unit_data_address": "0x7ffffdc00"},
        {"external_address": "0x800000000", "external_bytes": "16GiB"},
        {"external_address": "0x100000", "external_bytes": "1MiB", "unit_external_address": "0xfffffe00"},
        {"external_address": 0, "external_bytes": "1MiB", "pointer_bytes": 4, "data_bytes": "16KiB"},
    ],
)
def test_buffers_lie_in_external_memory_and_above_4_gib(
    run_board, units, examples, host, files, arrays, settings
):
    rtl, source = ["--rtl", examples / "verilog"], ["--source", examples / "kernels.cl"]
    for flags in rtl, source, [*rtl, *source, "--memory", "64KiB"]:
        files.save(**files.saved)
        launch = [host, "launch", "program.bin", "vector_add", "256", "-", "-", *arrays]
        run_board(units, flags, *launch, absolute_addresses=True, **settings)
        assert (files.load("out") == files.load("a") + files.load("b")).all()


def test_a_memory_too_large_to_compare_is_refused(clfit, units, examples):
    table = json.loads(units.read_text())
    table["board"] |= {
        "absolute_addresses": True,
        "external_address": "0x800000000",
        "external_bytes": "1TiB",
    }
    units.write_text(json.dumps(table))
    flags = ["--rtl", examples / "verilog", "--source", examples / "kernels.cl"]
    assert "no more --memory than" in clfit("accel", "board", units, *flags, "--", "true", status=2).stderr


def test_xilinx_s_platform_aligns_buffers_to_4_kib(on_board, host):
    packets = on_board(host, "packets", flags=["--platform", "Xilinx"])[0].stdout
    assert "3000 0 5000 0 7000 0 |" in packets


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("add.xclbin", "xclbin2\0"),
        # This source would give other sums, if it ran.
        ("add.cl", "kernel void vector_add(global int* a, global int* b, global int* c) { *c = 0; }"),
    ],
)
def test_a_kernel_is_matched_by_its_name(on_board, host, files, arrays, tmp_path, name, content):
    (tmp_path / name).write_text(content)
    on_board(host, "launch", name, "vector_add", "256", "-", "-", *arrays)
    assert (files.load("out") == files.load("a") + files.load("b")).all()


@pytest.mark.parametrize(
    ("line", "status", "cause"),
    [
        ("k.cl mine 256 - - out", -46, 'asked for kernel "mine", and the board has only vector_add, '),
        ("k.cl vector_add 256 - - out", -47, "has 1 parameters in the program's source, and 3 in the unit"),
        (
            "program.bin vector_add 256 128 - a b out",
            -54,
            "groups of 128 x 1 x 1, and the almaif driver allows",
        ),
        ("program.bin delay 256 2 - a out", -54, "but is built for 1 x 1 x 1"),
        ("program.bin vector_add 256 - - a b =out", -51, 'is given 1024 bytes, but is "int* out"'),
        ("program.bin vector_add 256 - - a b out a", -49, "argument 3 of kernel"),
        ("program.bin pocl.add.i32 128 - 128 a b out", -56, "with an offset, which its packet cannot carry"),
    ],
)
@pytest.mark.usefixtures("arrays")
def test_a_refused_call_fails_the_run_even_if_the_program_succeeds(
    on_board, host, tmp_path, line, status, cause
):
    source = "kernel void mine(global int* c) { *c = 0; }\nkernel void vector_add(global int* c) { *c = 0; }"
    (tmp_path / "k.cl").write_text(source)
    result, report = on_board("sh", "-c", f'"$0" launch {line}; true', host, status=1)
    assert result.stdout.endswith(f" gave {status}\n") and cause in result.stderr
    assert report["packets"] == 0 and len(report["errors"]) == 1


@pytest.mark.parametrize("device_type", [1, 8, 16, 0xFFFFFFFF])
def test_the_board_is_the_default_device_an_accelerator_and_a_custom_one(on_board, host, device_type):
    assert on_board(host, "find", device_type, data_bytes=65536)[0].stdout == "clfit 65536\nright\n"


def test_a_program_finds_the_platform_that_it_looks_for(on_board, host):
    assert on_board(host, "find", 8, "k.xclbin")[0].stdout.startswith("Xilinx ")
    assert on_board(host, "find", 8, flags=["--platform", 'A "b"'])[0].stdout.startswith('A "b" ')


def test_a_program_that_never_reaches_the_board_is_reported(on_board, host):
    result, _ = on_board(host, "find", 4)
    assert result.stdout == "right\n" and "the program asked for a GPU" in result.stderr
    assert "never reached the board" in on_board("true")[0].stderr


def test_one_process_after_another_uses_the_board(on_board, host):
    assert on_board("sh", "-c", '"$0" times && "$0" times', host)[1]["packets"] == 2


def test_a_launch_that_was_left_running_does_not_reach_the_next_process(
    on_board, host, files, arrays, examples
):
    line = '"$0" abandon && "$0" launch program.bin vector_add 256 - - "$@"'
    on_board("sh", "-c", line, host, *arrays, flags=["--source", examples / "kernels.cl"])
    assert (files.load("out") == files.load("a") + files.load("b")).all()


def test_a_runtime_that_would_not_wait_for_the_board_is_refused(on_board, host):
    result, _ = on_board("env", "POCL_DEVICES=basic", host, "transfers", status=3)
    assert "no OpenCL runtime has a device that can serve" in result.stderr


def test_a_board_without_a_program_serves_one_that_has_its_variables(
    build_dir, clfit, units, examples, host, tmp_path
):
    clfit("accel", "pack", units, "-o", "program.bin")
    command = [build_dir / "bin" / "clfit", "accel", "board", units, "--rtl", examples / "verilog"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as board:
        try:
            exports = "export ASAN_OPTIONS=detect_leaks=0\n"
            while "CLFIT_BOARD_FILE" not in exports and board.poll() is None:
                exports += board.stdout.readline()
            subprocess.run(["sh", "-c", exports + '"$0" times', host], cwd=tmp_path, timeout=60, check=True)
        finally:
            board.send_signal(signal.SIGINT)
        assert "1 packet and 1 start" in board.communicate(timeout=60)[1]
