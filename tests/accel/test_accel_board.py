"""clfit accel board, with a program that writes to the board's file itself."""

import json
import os
import re
import shlex
import signal
import subprocess
import sys

import pytest

# Launches built-in kernel ARGV[1] on 256 integers, as the driver would, and prints the last sum.
CLIENT = """
import mmap, os, struct, sys, time
file = os.open(os.environ["CLFIT_BOARD_FILE"], os.O_RDWR)
memory = mmap.mmap(file, 0x20000, offset=0x40000000)
queue, data = struct.unpack_from("<Q", memory, 0x328)[0], struct.unpack_from("<Q", memory, 0x338)[0]
struct.pack_into("<II", memory, queue + 40, 0, 0)
struct.pack_into("<I", memory, queue + 48, 0)
struct.pack_into("<I", memory, 0x200, 2)
struct.pack_into("<256i", memory, data + 0x2000, *range(256))
struct.pack_into("<32x3Q", memory, data + 0x1000, 0x2000, 0x2000, 0x3000)
fields = (0x104, 1, 32, 1, 1, 256, 1, 1, int(sys.argv[1]), 0x1020, 0, 0x1000)
struct.pack_into("<5H2x3I8x4Q", memory, queue + 64, *fields)
memory[queue + 40] = 1
while memory[queue + 48] != 1:
    time.sleep(0.001)
print(struct.unpack_from("<i", memory, data + 0x3000 + 4 * 255)[0])
"""


def client(kernel_id=1):
    return [sys.executable, "-c", CLIENT, str(kernel_id)]


@pytest.fixture
def units(clfit, examples, tmp_path):
    """A table of vector_add alone, since each kernel costs a build."""
    source = ["--source", examples / "kernels.cl", "--units", "4", "--built-in", "1"]
    clfit("accel", "table", examples / "xvector_add_hw.h", *source, "-o", "units.json")
    return tmp_path / "units.json"


@pytest.fixture
def board(units, examples):
    return ["accel", "board", units, "--rtl", examples / "verilog"]


def test_the_report_the_timeline_and_the_waveform_agree(clfit, board, tmp_path):
    files = ["--report", "r.json", "--trace", "t.json", "--waveform", "w.vcd"]
    result = clfit(*board, *files, "--", *client(), env={"TMPDIR": str(tmp_path)})
    assert result.stdout == "510\n"
    assert "1 packet and 8 starts" in result.stderr
    assert not list(tmp_path.glob("clfit-board-*"))

    report = json.loads((tmp_path / "r.json").read_text())
    assert [unit["starts"] > 0 for unit in report["units"]] == [True] * 4
    spans = [
        event for event in json.loads((tmp_path / "t.json").read_text())["traceEvents"] if event["ph"] == "X"
    ]
    assert sorted(span["name"] for span in spans) == [f"group ({x}, 0, 0)" for x in range(8)] + ["packet 0"]

    waveform = (tmp_path / "w.vcd").read_text()
    assert re.search(r"\$timescale\s+1ps", waveform) and "\n#5000\n" in waveform
    for index, unit in enumerate(report["units"]):
        assert (
            sum(span["args"]["cycles"] for span in spans if span["tid"] == index + 2) == unit["busy_cycles"]
        )
        assert abs(unit["utilisation"] - unit["busy_cycles"] / report["cycles"]) < 1e-4
        scope = waveform[waveform.index(f"module unit{index}_{unit['kernel']} ") :]
        code = re.search(r"wire +1 (\S+) busy ", scope)[1]
        assert waveform.count(f"\n1{code}\n") == unit["starts"]
        assert (unit["read_bytes"], unit["written_bytes"]) == (256 * unit["starts"], 128 * unit["starts"])
    assert report["memory"]["read_bytes"] == 2048
    assert abs(report["memory"]["utilisation"] - 3072 / 40 / report["cycles"]) < 1e-4
    assert f"vector_add: {report['kernels'][0]['units_worth_building']} unit" in result.stderr


def test_an_error_record_fails_the_run_and_stays_in_the_file(clfit, board):
    result = clfit(*board, "--file", "b.mem", "--quiet", "--", *client(77), status=1)
    assert result.stderr.startswith("error[accel-unknown-kernel]: packet 0: no unit runs kernel 77.")
    listing = clfit("accel", "decode", "b.mem").stdout
    assert (
        "packet 0, finished: dispatch of kernel 77\n  1 dimension, local 32 x 1 x 1, global 256 x 1 x 1"
        in listing
    )
    assert result.stderr in listing
    clfit(*board, "--file", "b.mem", "--", *client())


def test_the_program_s_exit_status_is_passed_on(clfit, board):
    assert "accel-no-driver" in clfit(*board, "--", "sh", "-c", "exit 7", status=7).stderr
    clfit(*board, "--", "sh", "-c", "kill -TERM $$", status=-signal.SIGTERM)
    assert "cannot-start-client" in clfit(*board, "--", "./absent", status=2).stderr


def test_the_board_s_process_is_still_called_clfit(clfit, board):
    assert clfit(*board, "--", "sh", "-c", "cat /proc/$PPID/comm").stdout == "clfit\n"


def test_the_program_cannot_have_the_capability_for_real_memory(clfit, board):
    status = clfit(*board, "--", "cat", "/proc/self/status").stdout
    cap_sys_rawio = 1 << 17
    assert int(re.search(r"CapPrm:\s*(\w+)", status)[1], 16) & cap_sys_rawio == 0
    assert re.search(r"NoNewPrivs:\s*1", status)


def test_no_other_file_is_taken_for_the_board_s_memory(clfit, board, units, tmp_path):
    before = units.read_bytes()
    os.mkfifo(tmp_path / "pipe")
    for path, cause in [
        (units, "would be lost"),
        ("pipe", "not a regular file"),
        (".", "not a regular file"),
    ]:
        assert cause in clfit(*board, "--file", path, "--", "true", status=2).stderr
    assert "also an input" in clfit(*board, "--trace", units, "--", "true", status=2).stderr
    assert units.read_bytes() == before


def test_a_refused_table_leaves_no_file(clfit, board, units, tmp_path):
    units.write_text(units.read_text().replace("vector_add", "mine"))
    result = clfit(*board, "--file", "b.mem", "--trace", "t.json", "--", "true", status=2)
    assert "no-simulated-unit" in result.stderr
    assert list(tmp_path.iterdir()) == [units]


def test_without_a_program_it_serves_one_after_another_until_it_is_stopped(build_dir, clfit, board, tmp_path):
    path = tmp_path / "it's here.mem"
    command = [build_dir / "bin" / "clfit", *board, "--file", path]
    environment = {name: value for name, value in os.environ.items() if name != "CLFIT_ALMAIF_OPENCL"}
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, env=environment
    ) as server:
        try:
            exports = ""
            while "CLFIT_BOARD_FILE" not in exports:
                exports += server.stdout.readline()
            for _ in range(2):
                script = exports + shlex.join(client())
                assert subprocess.check_output(["sh", "-c", script], timeout=60) == b"510\n"
            assert "another board" in clfit(*board, "--file", path, "--", "true", status=2).stderr
        finally:
            server.send_signal(signal.SIGINT)
        assert "2 packets and 16 starts" in server.communicate(timeout=60)[1]
        assert server.returncode == 0


def test_no_unit_is_chosen_by_its_name(clfit, units):
    message = clfit("accel", "board", units, "--", "true", status=2).stderr
    assert re.search(r"no-simulated-unit.*vector_add.*\n.*--rtl .*--source ", message)
